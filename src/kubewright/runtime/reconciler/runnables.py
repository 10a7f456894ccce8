"""Runnables: the parts of an operator that are not reconcilers, such as a server or a timer.

A runnable is a function from a `Manager` to an async context manager. The process enters it at the
start, on a standby too, and leaves it when it stops.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, closing
from typing import Any, TypeAlias

from prometheus_client import CollectorRegistry
from prometheus_client.registry import Collector

from kubewright.model.errors import ApiError, Invalid, UnknownKind
from kubewright.model.objects import Obj
from kubewright.model.reader import Selection
from kubewright.model.schema.types import ANY
from kubewright.runtime.cache.live import FreshReader
from kubewright.runtime.controller.finalizers import KindHolder
from kubewright.runtime.ownership.inventory import is_job
from kubewright.runtime.process.manager import Operator, OperatorContext
from kubewright.runtime.reconciler.cluster import Cluster
from kubewright.runtime.reconciler.declaration import Reconciler
from kubewright.runtime.reconciler.effects import EffectWriter
from kubewright.runtime.reconciler.loop import ReconcilerLoop
from kubewright.runtime.reconciler.reconciliation import ControllerConfig
from kubewright.runtime.resources.models import Resource, Typed, kind_of, served_as
from kubewright.runtime.resources.objects import Object
from kubewright.runtime.telemetry import metrics


class Manager:
    """What a runnable gets of the operator's process: its connection, caches, tasks and metrics.

    Where a method's `namespace` is left out, it is the one that the operator was started with.
    """

    def __init__(
        self, context: OperatorContext, namespace: str = "", *, dry_run: bool = False
    ) -> None:
        self._context = context
        self._namespace = namespace
        self._dry_run = dry_run
        self._reconciler_names: set[str] = set()
        self.metrics: CollectorRegistry = context.registry
        """What is registered here is served at `/metrics`."""
        self.builtin_metrics: Collector = metrics.OWN
        """The `kubewright_` metrics of reconcilers, caches and requests, for reading."""

    def cluster(self, namespace: str | None = None) -> Cluster:
        """A view that asks the API server each time. On a standby, its writes raise ApiError."""
        context = self._context
        default = namespace or self._namespace or context.client.config.namespace or "default"
        return Cluster(FreshReader(context.caches), EffectWriter(context), default)

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """Runs `work` until it is cancelled or the operator stops. If it raises, that fails."""
        return self._context.spawn(work)

    async def elected(self) -> None:
        """Returns once this replica leads; at once if there is no election."""
        leading = asyncio.Event()
        self._context.leadership.when_leading(leading.set)
        await leading.wait()

    @asynccontextmanager
    async def reconciling(
        self, *reconcilers: Reconciler[Any], namespace: str | None = None
    ) -> AsyncIterator[None]:
        """Fills the reconcilers' caches, then runs them during the block while this replica leads.

        The namespace "" means all of them.
        """
        context, namespace = self._context, self._namespace if namespace is None else namespace
        writer = EffectWriter(context, dry_run=self._dry_run)
        async with AsyncExitStack() as stack:
            for each in reconcilers:
                if each.name in self._reconciler_names:
                    raise Invalid(f"two reconcilers are named {each.name}")
                self._reconciler_names.add(each.name)
                stack.callback(self._reconciler_names.remove, each.name)
            kinds = [await kind_of(each.kind, context.caches.reader()) for each in reconcilers]
            loops = []
            for each, kind in zip(reconcilers, kinds, strict=True):
                if not self._dry_run:
                    catalog = await context.caches.reader().catalog()
                    owned = filter(None, (served_as(child, catalog) for child in each.owns))
                    context.holders.extend(
                        KindHolder(held, namespace, f"{each.name}/finalizer")
                        for held in (kind, *filter(is_job, owned))
                    )
                config = ControllerConfig(each, kind, namespace, context.caches, writer)
                loops.append(await stack.enter_async_context(ReconcilerLoop(context, config)))
            # Only now, so that an operator which cannot start has changed nothing.
            for loop in loops:
                context.leadership.when_leading(loop.queue.start)
            yield

    @asynccontextmanager
    async def watching(
        self, kind: type[Typed], namespace: str | None = None
    ) -> AsyncIterator[AsyncIterator[tuple[str, Object]]]:
        """Yields ADDED for each object that exists, then each ADDED, MODIFIED or DELETED.

        It shares the reconcilers' watch. A broken connection is retried; the iterator raises
        ApiError if the kind or the right to watch it goes.
        """
        heard: asyncio.Queue[tuple[str, Obj] | ApiError] = asyncio.Queue()

        def hear(old: Obj | None, new: Obj | None, listed: bool) -> None:
            change = "MODIFIED" if old and new else "ADDED" if new else "DELETED"
            heard.put_nowait((change, new or old or {}))

        async def events() -> AsyncIterator[tuple[str, Object]]:
            while not isinstance(event := await heard.get(), ApiError):
                yield event[0], Object.from_dict(event[1])
            raise event

        caches, where = self._context.caches, self._namespace if namespace is None else namespace
        served = await kind_of(kind, caches.reader())
        selection = Selection(served, where if served.namespaced else "")
        with closing(await caches.subscribe(selection, hear, heard.put_nowait)):
            yield events()

    async def require_crds(
        self, kinds: Iterable[type[Resource[Any, Any]]], *, advice: str = "apply the operator's"
    ) -> None:
        """Raises UnknownKind if a CRD is missing, or is that of an operator which this replaces.

        Such a CRD would drop the parts of a status that it does not know. It is recognised by
        having no `status.observedGeneration`, and its error ends with `advice`.
        """
        reader = self._context.caches.reader()
        await reader.catalog(refresh=True)  # or the schemas may come from an earlier start
        for each in kinds:
            fields = (await reader.schema(await kind_of(each, reader)) or ANY).fields
            status = fields.get("status", ANY).fields
            if (
                each.kind_info.has_status
                and "spec" in fields
                and "observedGeneration" not in status
            ):
                crd = each.kind_info.resource
                raise UnknownKind(f"the CRD {crd} is not Kubewright's; {advice}")


Runnable: TypeAlias = Callable[[Manager], AbstractAsyncContextManager[object]]


def as_operator(runnable: Runnable, namespace: str = "") -> Operator:
    """In the form that the process's `serve` mounts."""
    return lambda context: runnable(Manager(context, namespace))
