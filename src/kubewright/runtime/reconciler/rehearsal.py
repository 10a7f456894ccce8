"""Runs reconcilers once for each object, against a preview of the cluster, and stores nothing.

Unlike in a dry run, each run sees what the earlier ones wrote, and goes on past an effect.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from subprocess import CompletedProcess
from typing import Any, TypeVar

from msgspec.structs import replace
from prometheus_client import CollectorRegistry

from kubewright.kube.api.client import Client
from kubewright.model.changes import Apply, Change, Patch, Writer, Written
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj, Ref
from kubewright.model.preview import Difference, Preview
from kubewright.model.reader import Reader
from kubewright.model.values.patches import merge_patch, patch_between
from kubewright.runtime.cache.caches import Caches
from kubewright.runtime.controller.outcomes import Outcome, Waiting
from kubewright.runtime.controller.status import status_after, write_status
from kubewright.runtime.election.leadership import Leadership
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.reconciler.cluster import Cluster
from kubewright.runtime.reconciler.declaration import Reconciler
from kubewright.runtime.reconciler.effects import EffectWriter
from kubewright.runtime.reconciler.prune_guard import PruneGuard
from kubewright.runtime.reconciler.reconciliation import ControllerConfig, Reconciliation
from kubewright.runtime.resources.models import served_as
from kubewright.runtime.telemetry.events import Events

R = TypeVar("R")


class NotRehearsed(KubewrightError):
    """An effect, whose result only the real run can know."""


@dataclass
class Rehearsed:
    """One run. `outcome` is None for an object that would go."""

    ref: Ref
    outcome: Outcome[Any] | None = None
    differences: list[Difference] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)
    """By name. A command's has its arguments."""


class Rehearsal:
    def __init__(self, client: Client, namespace: str) -> None:
        """The namespace "" means all of them."""
        self.namespace = namespace
        self._caches = _PreviewCaches(client)
        events = Events(client, "kubewright", 0)
        context = OperatorContext(client, self._caches, events, Leadership(), CollectorRegistry())
        self._writer = _RehearsingWriter(context)

    def cluster(self, namespace: str) -> Cluster:
        """A view of the cluster as the runs so far would leave it."""
        return Cluster(self._caches.reader(), self._writer, namespace)

    async def runs_of(self, reconciler: Reconciler[Any]) -> AsyncIterator[Rehearsed]:
        reader, writer, made = self._caches.reader(), self._writer, self._caches.made
        if (kind := served_as(reconciler.kind, await reader.catalog())) is None:
            return  # an earlier release of the other operator has fewer kinds
        config = ControllerConfig(reconciler, kind, self.namespace, self._caches, writer)
        guard = PruneGuard(kind, list, _no_children, lambda key: None)
        for obj in (await reader.open(config.selection_of(kind))).all():
            run, start = Rehearsed(Ref.to(kind, obj)), len(made.differences)
            writer.effects = run.effects
            try:
                run.outcome = await Reconciliation(config, obj, reader, guard).run(orphaning=False)
            except KubewrightError as error:
                run.outcome = Waiting("ReconcileFailed", str(error))
            if run.outcome:
                generation = obj["metadata"]["generation"]
                status = status_after(run.outcome, obj.get("status", {}), generation)
                await write_status(made, kind, obj, status)
            run.differences = made.differences[start:]
            yield run


async def _no_children(owner: Obj) -> dict[Ref, Obj]:
    return {}


class _PreviewCaches(Caches):
    """Every read is of one snapshot, with the previewed changes."""

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        snapshot = super().live()
        self.made = Preview(lambda: snapshot, _DryRunWriter(client))

    def reader(self, *_: object, **__: object) -> Reader:
        return self.made.fresh_view()

    live = reader

    def writer(self, *_: object, **__: object) -> Writer:
        return self.made


class _DryRunWriter:
    """Asks the API server, but for two things that its dry run would get wrong."""

    def __init__(self, client: Client) -> None:
        self._server = client.writer(dry_run=True)
        self._adopted: set[Ref] = set()

    async def write(self, change: Change) -> Written:
        if isinstance(change, Patch) and "status" in change.patch:
            # The installed CRD may be another operator's, with another status.
            return Written(change, "patched", merge_patch(change.before, change.patch))
        if isinstance(change, Patch) and "managedFields" in change.patch.get("metadata", ()):
            self._adopted.add(change.ref)
        if isinstance(change, Apply) and change.before and change.ref in self._adopted:
            # The server has not stored the adoption, and so would keep what is no longer stated.
            before, stated = (_content(each) for each in (change.before, change.body))
            patch = patch_between(before, stated) | {"metadata": change.body["metadata"]}
            as_patch = Patch(
                ref=change.ref, patch=patch, before=change.before, manager=change.manager
            )
            return replace(await self._server.write(as_patch), change=change)
        return await self._server.write(change)


def _content(obj: Obj) -> Obj:
    return {key: value for key, value in obj.items() if key not in ("metadata", "status")}


class _RehearsingWriter(EffectWriter):
    def __init__(self, context: OperatorContext) -> None:
        super().__init__(context)
        self.effects: list[str] = []

    async def write(self, change: Change) -> Written:
        return await self._writer.write(change)

    async def perform(self, name: str, action: Callable[[], Awaitable[R]]) -> R:
        raise self._noted(name)

    async def execute(
        self, pod: Ref, container: str, command: Sequence[str]
    ) -> CompletedProcess[str]:
        raise self._noted(f"{' '.join(command)} in {pod.name}")

    def event(self, obj: Obj, reason: str, note: str, *, warning: bool = False) -> None:
        return

    def _noted(self, effect: str) -> NotRehearsed:
        if effect not in self.effects:  # a run may start again, on live reads
            self.effects.append(effect)
        return NotRehearsed(f"what follows from `{effect}` is not known")
