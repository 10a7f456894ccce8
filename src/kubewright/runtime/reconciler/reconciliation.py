"""One run of a reconciler for one object: call it, then make its outcome true."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any, TypeVar

from kubewright.model.clock import clock
from kubewright.model.errors import AlreadyExists, Invalid, KubewrightError, Stale
from kubewright.model.kinds import Kind
from kubewright.model.objects import (
    Obj,
    Ref,
    finalizers_of,
    is_terminating,
    namespace_of,
    uid_of,
)
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.runtime.cache.caches import Caches
from kubewright.runtime.cache.live import FreshReader, NeedsLiveReads, Reads
from kubewright.runtime.controller.finalizers import (
    add_finalizer,
    deletion_began,
    remove_finalizers,
)
from kubewright.runtime.controller.lineage import LOOP, LoopError
from kubewright.runtime.controller.outcomes import (
    Outcome,
    Ready,
    Stalled,
    Unready,
    Waiting,
    awaiting,
)
from kubewright.runtime.ownership.inventory import is_job
from kubewright.runtime.ownership.marks import NameTaken
from kubewright.runtime.ownership.overrides import stated_fields
from kubewright.runtime.reconciler.children import Children, ChildTerminating, Stated
from kubewright.runtime.reconciler.cluster import Cluster
from kubewright.runtime.reconciler.declaration import Reconciler
from kubewright.runtime.reconciler.effects import EffectWriter
from kubewright.runtime.reconciler.job_results import JobResults
from kubewright.runtime.reconciler.overrides import AnnotatedOverrides
from kubewright.runtime.reconciler.prune_guard import PruneGuard
from kubewright.runtime.resources.models import Typed, served_as
from kubewright.runtime.resources.objects import Object

R = TypeVar("R")

_FAULTS_NAMED = 5


@dataclass(frozen=True)
class ControllerConfig:
    """What all runs of one reconciler share."""

    reconciler: Reconciler[Any]
    kind: Kind
    namespace: str
    caches: Caches
    writer: EffectWriter

    def selection_of(self, kind: Kind) -> Selection:
        return Selection(kind, self.namespace if kind.namespaced else "")

    def children_of(self, owner: Obj, reader: Reader) -> Children:
        reconciler = self.reconciler

        def adopts(existing: Obj) -> bool:
            it = reconciler.kind.from_dict(owner)
            return bool(reconciler.adopts and reconciler.adopts(it, Object.from_dict(existing)))

        return Children(
            owner,
            reader,
            self.writer,
            JobResults(self.kind, owner, self.writer, reconciler.name),
            manager=reconciler.name,
            kinds=reconciler.owns,
            namespace=self.namespace,
            adopts=adopts,
        )


class Reconciliation:
    """Lives for one run. A change in what `reader` has answered causes the next."""

    def __init__(
        self, config: ControllerConfig, obj: Obj, reader: Reader, guard: PruneGuard
    ) -> None:
        self._config = config
        self._guard = guard
        self._reconciler = reconciler = config.reconciler
        self._finalizer = f"{reconciler.name}/finalizer"
        self._obj = obj
        self._ref = Ref.to(config.kind, obj)
        self._reader = reader
        self._reads = Reads(reader, False, config.caches.live)
        self._fresh = FreshReader(config.caches, reader)
        self._applied: Stated = {}
        """The children that the function has applied itself."""
        self.children = config.children_of(obj, reader)
        self.overrides = tuple(reconciler.overrides)
        self._overrides = AnnotatedOverrides(
            reconciler.name, self._ref, config.writer, config.caches.live
        )

    async def run(self, *, orphaning: bool) -> Outcome[Any] | None:
        """What to report; None once a deleted object needs nothing more. Raises to be retried.

        `orphaning` says that the object was deleted with `--cascade=orphan`.
        """
        try:
            await self.children.collect_job_results()
            if is_terminating(self._obj):
                return await self._finalize(orphaning=orphaning)
            return await self._reconcile()
        except Invalid as error:  # trying again would not help; a change in what was read may
            return Stalled("Invalid", str(error))
        except LoopError as error:
            return Stalled(LOOP, str(error))
        except (NameTaken, ChildTerminating) as fault:
            return _in_spite_of([fault], Ready())

    async def _reconcile(self, *, live: bool = False) -> Outcome[Any]:
        if self._reconciler.cleanup:
            await self._hold()
        outcome = await self._decide(live=live)
        stated = await self._state(outcome.children)
        if isinstance(outcome, Ready) and self._guard.is_watching(self._obj):
            # Before the apply, so that an edit that renames every child makes none either.
            surplus = await self.children.surplus(stated | self._applied)
            if stalled := self._guard.check(self._obj, surplus.values()):
                return stalled
        try:
            faults = await self._apply(stated)
        except NeedsLiveReads:  # a child is to be replaced, which a lagging cache must not cause
            return await self._reconcile(live=True)
        # One name that is taken for good must not keep every other child from being pruned.
        if isinstance(outcome, Ready) and all(isinstance(each, NameTaken) for each in faults):
            await self._prune(stated)
        return _in_spite_of(faults, outcome) if faults else self._once_children_are_ready(outcome)

    def _once_children_are_ready(self, outcome: Outcome[Any]) -> Outcome[Any]:
        waits = self._reconciler.wait_for_children and isinstance(outcome, Ready)
        if waits and (unready := awaiting(self.children.readiness.items())):
            return replace(unready, status=outcome.status, recheck=outcome.recheck)
        return outcome

    async def _decide(self, *, live: bool = False) -> Outcome[Any]:
        outcome = await self._call(self._reconciler.reconcile, live=live)
        if not isinstance(outcome, Ready | Unready):
            raise Invalid(f"{self._reconciler.name} must return an outcome, such as Ready")
        return outcome

    async def _call(
        self, function: Callable[[Any, Cluster], Awaitable[R]], *, live: bool
    ) -> R | Unready[Any]:
        if live:
            now = await read_one(self._config.caches.live(), self._ref)
            if now is None or _identity(now) != _identity(self._obj):
                raise Stale(f"{self._ref} changed after it was read")
            self._obj = now
        reader = self._fresh if live else self._reader
        writer, namespace = self._config.writer, namespace_of(self._obj)
        read = self.children.secrets_read
        read.clear()
        self._reads = self._reads._replace(is_live=live)
        cluster = Cluster(reader, writer, namespace, live=live, owned=self, secrets_read=read)
        try:
            async with asyncio.timeout(self._reconciler.timeout):
                return await function(self._reconciler.kind.from_dict(self._obj), cluster)
        except Unready as raised:
            return raised
        except NeedsLiveReads:
            return await self._call(function, live=True)

    async def _state(self, children: Iterable[Typed]) -> Stated:
        stated = await self.children.state(children)
        if any(starmap(self.children.outlives_owner, stated.items())):
            await self._hold()
        return stated

    async def apply_now(self, child: Typed, *, runs_once: bool = False) -> Obj:
        [(ref, body)] = (await self._state([child])).items()
        if runs_once:
            if not is_job(ref.kind):
                raise Invalid(f"only a Job runs once, not {ref}")
            await self._hold()  # to release the Job when the owner goes
            self.children.run_once.add(ref)
        self._applied[ref] = body
        return await self.children.apply(ref, body, self._reads)

    async def override(self, ref: Ref, obj: Obj, fields: Obj) -> Obj:
        if not self._config.selection_of(ref.kind).matches(obj):
            raise Invalid(f"{ref} is outside the watched namespace {self._config.namespace}")
        if is_terminating(self._obj):
            raise Invalid("an object that is being deleted can override nothing")
        await self._hold()
        written = await self._overrides.hold(ref, obj, stated_fields(ref, fields))
        if rival := self._overrides.contested.get(ref):
            raise Stalled("Conflict", rival)
        return (await read_one(self._reader, ref) if written else None) or obj

    async def _overridable(self) -> list[Selection]:
        catalog = await self._reader.catalog()
        served = filter(None, (served_as(kind, catalog) for kind in self.overrides))
        return list(map(self._config.selection_of, served))

    async def _hold(self) -> None:
        if self._finalizer not in finalizers_of(self._obj):
            writer, kind = self._config.writer, self._config.kind
            self._obj = await add_finalizer(writer, kind, self._obj, self._finalizer)

    async def _apply(self, stated: Stated) -> list[KubewrightError]:
        """A child that fails holds up no other."""
        faults = []
        for ref, body in stated.items():
            try:
                await self.children.apply(ref, body, self._reads)
            except KubewrightError as fault:
                faults.append(fault)
        return faults

    async def _prune(self, stated: Stated) -> None:
        """Only what the reconciler also leaves out when it reads from the server itself."""
        job_results, overridable = self.children.job_results, await self._overridable()
        if not (
            job_results.has_surplus(self.children.run_once)
            or await self.children.surplus(stated | self._applied)
            or await self._overrides.surplus(self._reader, overridable)
        ):
            return
        confirmed = await self._decide(live=True)
        if isinstance(confirmed, Ready):
            wanted = stated | self._applied | await self.children.state(confirmed.children)
            await self.children.prune(await self.children.surplus(wanted), self._reads)
            await self._overrides.give_back_surplus(self._reader, overridable)
            await job_results.keep_only(self.children.run_once)

    async def _finalize(self, *, orphaning: bool) -> Outcome[Any] | None:
        if self._finalizer not in finalizers_of(self._obj):
            return None
        # It cannot be run again once the object has gone, so it gets no cache's answers.
        cleanup, limit = self._reconciler.cleanup, self._reconciler.max_hold
        if limit is not None and clock.now() >= deletion_began(self._obj) + limit:
            note = f"released after {limit:g}s although its cleanup has not succeeded"
            self._config.writer.event(self._obj, "HoldExpired", note, warning=True)
        elif cleanup and (unfinished := await self._call(cleanup, live=True)):
            await self._apply_all(unfinished)
            return unfinished
        await self._overrides.give_back_surplus(self._reader, await self._overridable())
        await self.children.collect_job_results(release_all=True)
        if not orphaning:
            # No cache can be wrong about an owner's deletion, which is never undone.
            children = (await self.children.surplus({})).items()
            left_to_us = [ref for ref, obj in children if self.children.outlives_owner(ref, obj)]
            await self.children.prune(left_to_us, self._reads._replace(is_live=True))
        writer, kind = self._config.writer, self._config.kind
        now = await read_one(self._reader, self._ref)  # the cleanup may have written to it
        if now and uid_of(now) == uid_of(self._obj):
            await remove_finalizers(writer, kind, now, [self._finalizer])
        return None

    async def _apply_all(self, outcome: Outcome[Any]) -> None:
        for fault in await self._apply(await self.children.state(outcome.children)):
            raise fault


def _identity(obj: Obj) -> tuple[object, ...]:
    return uid_of(obj), obj["metadata"].get("generation"), is_terminating(obj)


def _in_spite_of(faults: list[KubewrightError], outcome: Outcome[Any]) -> Outcome[Any]:
    """The outcome when children were not applied. Raises a fault that a retry may cure."""
    passing = [f for f in faults if not isinstance(f, Invalid | NameTaken | ChildTerminating)]
    if passing:
        raise min(passing, key=lambda fault: isinstance(fault, Stale | AlreadyExists))
    worst = min(faults, key=lambda fault: isinstance(fault, ChildTerminating))
    message = "; ".join(map(str, faults[:_FAULTS_NAMED]))
    if len(faults) > _FAULTS_NAMED:
        message += f"; and {len(faults) - _FAULTS_NAMED} more"
    state = Waiting if isinstance(worst, ChildTerminating) else Stalled
    reason = "Invalid" if isinstance(worst, Invalid) else type(worst).__name__
    return state(reason, message, status=outcome.status, recheck=outcome.recheck)
