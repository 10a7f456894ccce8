"""The operator process: what operators share, and how they start and stop."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import structlog
from prometheus_client import CollectorRegistry, ProcessCollector

from kubewright.kube.client import Client
from kubewright.kube.config import Config
from kubewright.runtime.cache import Caches
from kubewright.runtime.endpoints import serving_metrics, serving_probes
from kubewright.runtime.events import Events

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class Options:
    """An address is `host:port`, `:port` for every interface, or `0` for off."""

    health_probe_bind_address: str = ":8081"
    metrics_bind_address: str = "0"
    metrics_secure: bool = True
    """HTTPS, and only for callers whom RBAC allows to get `/metrics`."""


class Context:
    """What the operators of one process share."""

    def __init__(self, client: Client, caches: Caches, events: Events) -> None:
        self.client = client
        self.caches = caches
        self.events = events
        self.registry = CollectorRegistry()
        self._tasks: set[asyncio.Task[object]] = set()
        self._death: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """Runs `work` until the operators have stopped. If it raises, the process fails."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def wait_for_failure(self) -> None:
        """Raises what the first background task to fail raised."""
        raise await asyncio.shield(self._death)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._death.done():
            raise self._death.result()

    def _ended(self, task: asyncio.Task[object]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._death.done():
            self._death.set_result(error)


Operator: TypeAlias = Callable[[Context], AbstractAsyncContextManager[object]]
"""It is ready once entered, and has stopped writing once left."""


@asynccontextmanager
async def connected(config: Config) -> AsyncIterator[Context]:
    """Leaving raises what a background task raised, if one did."""
    async with (
        Client(config) as client,
        Events(client, "kubewright") as events,
        Caches(client) as caches,
    ):
        context = Context(client, caches, events)
        try:
            yield context
        finally:
            await context.close()


async def serve(operators: Sequence[Operator], config: Config, options: Options) -> None:
    """Runs the operators until SIGTERM, SIGINT, cancellation or a background task's failure."""
    ready = asyncio.Event()
    async with connected(config) as context, AsyncExitStack() as stack:
        ProcessCollector(registry=context.registry)
        await stack.enter_async_context(
            serving_probes(options.health_probe_bind_address, ready.is_set)
        )
        reviewer = context.client if options.metrics_secure else None
        await stack.enter_async_context(
            serving_metrics(options.metrics_bind_address, context.registry, reviewer)
        )
        async with _until_signalled():
            for operator in operators:
                await stack.enter_async_context(operator(context))
            ready.set()
            stack.callback(ready.clear)
            log.info("ready")
            await context.wait_for_failure()
        log.info("stopping")


@asynccontextmanager
async def _until_signalled() -> AsyncIterator[None]:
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
            loop.remove_signal_handler(each)
