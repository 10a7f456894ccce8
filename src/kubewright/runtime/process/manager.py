"""The operator process. `serve` runs several operators, each with its own client, caches and Lease.

They share the health probes, the metrics endpoint and the handling of signals.
"""

import asyncio
import gc
import signal
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import structlog
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from structlog.typing import FilteringBoundLogger

from kubewright.kube.api.client import Client
from kubewright.kube.auth.config import Config
from kubewright.model.limits.container import return_free_memory
from kubewright.runtime.cache.caches import Caches, measure_caches
from kubewright.runtime.controller.finalizers import Holder
from kubewright.runtime.election.leadership import Alarm, Leadership, deadly_alarm
from kubewright.runtime.election.leases import Election, Elector
from kubewright.runtime.health import Health
from kubewright.runtime.process.endpoints import metrics_route, probe_routes, self_signed, serving
from kubewright.runtime.process.installation import Installation
from kubewright.runtime.process.threads import in_own_thread
from kubewright.runtime.process.uninstall import Uninstaller
from kubewright.runtime.telemetry import metrics
from kubewright.runtime.telemetry.events import Events
from kubewright.runtime.telemetry.traces import trace_request, tracing

log = structlog.get_logger()

_TRIM_SECONDS = 10
_COLLECTING = 0.002
"""The share of its time that a process may spend on full collections that it starts itself."""


@dataclass(frozen=True, kw_only=True)
class ProcessOptions:
    """What the process serves, and how it was installed.

    An address is `host:port`, `:port` for every interface, or `0` for off.
    """

    health_probe_bind_address: str = ":8081"
    metrics_bind_address: str = "0"
    plain_bind_address: str = "0"
    """The probes and the metrics together, over HTTP and to anyone."""
    metrics_secure: bool = True
    """HTTPS, and only for callers whom RBAC allows to get `/metrics`."""
    installation: Installation | None = field(default_factory=Installation.from_environment)
    """When it is deleted, the operators stop and release their finalizers."""


class OperatorContext:
    """One operator's client, caches, Event recorder and background tasks.

    The client refuses to write unless `leadership` says that this replica holds the Lease.
    """

    def __init__(
        self,
        client: Client,
        caches: Caches,
        events: Events,
        leadership: Leadership,
        registry: CollectorRegistry,
    ) -> None:
        self.client = client
        self.caches = caches
        self.events = events
        self.leadership = leadership
        self.registry = registry
        self.holders: list[Holder] = []
        """Each is asked to release its finalizers if the installation is deleted."""
        self.revocations: list[Callable[[str], AbstractAsyncContextManager[None]]] = []
        """Entered while the grants of a namespace go, or with "" the cluster-wide ones."""
        self._tasks: set[asyncio.Task[object]] = set()
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """Runs `work` until the operators have stopped. If it raises, the process fails."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def wait_for_failure(self) -> None:
        """Raises what the first background task to fail raised."""
        raise await asyncio.shield(self._failure)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._failure.done():
            raise self._failure.result()

    def _ended(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._failure.done():
            self._failure.set_result(error)


Operator: TypeAlias = Callable[[OperatorContext], AbstractAsyncContextManager[object]]
"""Makes a context manager: the operator is ready once entered, and has stopped writing once left.

It is entered on standbys too, and leaves all work to `context.leadership.when_leading`.
"""


class Elected(NamedTuple):
    """An operator that works only while it holds the Lease of this name."""

    operator: Operator
    lease: str
    election: Election


@asynccontextmanager
async def connected(
    config: Config, leadership: Leadership | None = None, registry: CollectorRegistry | None = None
) -> AsyncIterator[OperatorContext]:
    """A context for the length of the block. Leaving raises what a background task raised."""
    fence = leadership.check if leadership else None
    async with (
        Client(config, on_request=partial(_observe, log.bind()), fence=fence) as client,
        context_for(client, leadership, registry) as context,
    ):
        yield context


@asynccontextmanager
async def context_for(
    client: Client, leadership: Leadership | None = None, registry: CollectorRegistry | None = None
) -> AsyncIterator[OperatorContext]:
    flush_seconds = 0.25 if leadership else 3  # a standby must not wait for a backlog of Events
    async with Events(client, "kubewright", flush_seconds) as events, Caches(client) as caches:
        context = OperatorContext(
            client, caches, events, leadership or Leadership(), registry or CollectorRegistry()
        )
        try:
            yield context
        finally:
            await context.close()


@cache
def _series(method: str, resource: str, status: int) -> tuple[Counter, Histogram]:
    requests = metrics.API_REQUESTS.labels(method, resource, status)
    return requests, metrics.API_SECONDS.labels(method, resource)


def _count(method: str, resource: str, status: int, seconds: float) -> None:
    requests, durations = _series(method, resource, status)
    requests.inc()
    durations.observe(seconds)
    if not status:
        metrics.API_UNANSWERED_SECONDS.observe(seconds)


def _observe(
    log: FilteringBoundLogger, method: str, resource: str, status: int, seconds: float
) -> None:
    _count(method, resource, status, seconds)
    trace_request(method, resource, status, seconds)
    log.debug("request", method=method, resource=resource, code=status, seconds=round(seconds, 4))


async def serve(
    operators: Sequence[Operator | Elected], config: Config, options: ProcessOptions
) -> None:
    """Runs the operators until SIGTERM, SIGINT, cancellation, or their installation is deleted.

    Raises if a background task fails or a Lease is lost.
    """
    health = Health()
    async with AsyncExitStack() as stack:
        stack.enter_context(tracing())
        own = await stack.enter_async_context(connected(config))
        own.spawn(health.monitor())
        own.spawn(_return_free_memory_for_ever())
        await stack.enter_async_context(_endpoints(own, health, options))
        contexts = [own]
        uninstaller = None
        if options.installation:
            uninstaller = Uninstaller(options.installation, own.caches, contexts)
            # Deleting the RBAC stops the operators, and the pod's SIGTERM may come at any time.
            stack.callback(asyncio.get_running_loop().remove_signal_handler, signal.SIGTERM)
            stack.push_async_callback(uninstaller.release_if_deleted)
        elected = any(isinstance(each, Elected) for each in operators)
        alarm = stack.enter_context(deadly_alarm()) if elected else Alarm()
        async with _until_signalled(ignore_sigterm_after=bool(uninstaller)):
            try:
                for each in operators:
                    await stack.enter_async_context(_mounted(each, contexts, health, alarm))
                health.ready = True
                log.info("ready")
                await _first_to_end(contexts, uninstaller)
            finally:
                health.ready = False
                for context in contexts:
                    context.leadership.withdraw()
        log.info("stopping")


@asynccontextmanager
async def _endpoints(
    own: OperatorContext, health: Health, options: ProcessOptions
) -> AsyncIterator[None]:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    ProcessCollector(registry=own.registry)
    own.registry.register(metrics.OWN)
    scrape = partial(metrics_route, own.registry, partial(measure_caches, health.caches))
    reviewer, tls = (own.client, self_signed) if options.metrics_secure else (None, None)
    async with (
        in_own_thread(serving(options.health_probe_bind_address, probe_routes(health))),
        serving(options.metrics_bind_address, [scrape(reviewer)], tls),
        serving(options.plain_bind_address, [*probe_routes(health), scrape(None)]),
    ):
        yield


@asynccontextmanager
async def _mounted(
    operator: Operator | Elected, contexts: list[OperatorContext], health: Health, alarm: Alarm
) -> AsyncIterator[None]:
    """Adds the operator's context to `contexts`, whose first is the process's own.

    The Lease is released last, once work has stopped and its Events have been sent.
    """
    own = contexts[0]
    config, leadership = own.client.config, None
    async with AsyncExitStack() as stack:
        if isinstance(operator, Elected):
            operator, lease, election = operator
            leadership = Leadership(elected=True)
            elector = Elector(lease, election, leadership, health, partial(alarm.set, lease))
            # Its own thread and connections, so that no amount of work delays a renewal.
            campaign = elector.campaigning(Client(config, on_request=_count))
            await stack.enter_async_context(in_own_thread(campaign))
        context = await stack.enter_async_context(connected(config, leadership, own.registry))
        contexts.append(context)
        context.spawn(context.leadership.wait_for_loss())
        health.caches.append(context.caches)
        stack.callback(health.caches.remove, context.caches)
        await stack.enter_async_context(operator(context))
        yield


async def _return_free_memory_for_ever() -> None:
    """Rules and connections come and go, and what they leave would count as in use for long.

    Python by itself looks for old cycles only every few minutes, and keeps the room that they took
    meanwhile.
    """
    due = 0.0
    while True:
        await asyncio.sleep(_TRIM_SECONDS)
        if time.monotonic() >= due:
            began = time.thread_time()
            gc.collect()
            due = time.monotonic() + (time.thread_time() - began) / _COLLECTING
        return_free_memory()


async def _first_to_end(contexts: list[OperatorContext], uninstaller: Uninstaller | None) -> None:
    """Raises the first failure of a background task, or returns if the installation is deleted."""
    waits = [asyncio.create_task(each.wait_for_failure()) for each in contexts]
    if uninstaller:
        waits.append(asyncio.create_task(uninstaller.until_deleted()))
    try:
        ended, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.gather(*ended)
    finally:
        for wait in waits:
            wait.cancel()


@asynccontextmanager
async def _until_signalled(*, ignore_sigterm_after: bool) -> AsyncIterator[None]:
    """A signal ends the block quietly. After that, signals have their usual effect again."""
    loop = asyncio.get_running_loop()
    signals = (signal.SIGTERM, signal.SIGINT)
    deadline = asyncio.timeout(None)

    def end() -> None:
        if not deadline.expired():
            deadline.reschedule(0)

    try:
        async with deadline:
            for each in signals:
                loop.add_signal_handler(each, end)
            yield
    except TimeoutError:
        if not deadline.expired():
            raise
    finally:
        for each in signals:
            if each == signal.SIGTERM and ignore_sigterm_after:
                loop.add_signal_handler(each, lambda: None)
            else:
                loop.remove_signal_handler(each)
