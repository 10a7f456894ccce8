"""Runs one reconciler: decides when each object is due, and reports how its run went."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any, Self

import structlog

from kubewright.kube.api.fairness import flow
from kubewright.model.changes import Change, Patch, Writer
from kubewright.model.errors import AlreadyExists, ApiError, KubewrightError, Stale
from kubewright.model.objects import Obj, Ref, finalizers_of, key_of, uid_of
from kubewright.model.patches import merge_patch, patch_between
from kubewright.model.reader import Selection
from kubewright.runtime.cache.caches import Subscription, Tracker
from kubewright.runtime.cache.indexes import Key
from kubewright.runtime.controller.lineage import (
    LOOP,
    Causes,
    Lineage,
    LoopWriter,
    Maker,
    lineages_in,
    stored_lineage,
)
from kubewright.runtime.controller.outcomes import Outcome, Ready, Stalled, Waiting
from kubewright.runtime.controller.queue import WorkQueue
from kubewright.runtime.controller.status import status_after
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.rate_limits import backoff
from kubewright.runtime.reconciler.effects import EffectWriter, PreviewEnded
from kubewright.runtime.reconciler.prune_guard import PruneGuard, Undecided
from kubewright.runtime.reconciler.reconciliation import ControllerConfig, Reconciliation
from kubewright.runtime.resources.models import Resource, served_as
from kubewright.runtime.telemetry import metrics
from kubewright.runtime.telemetry.traces import span

log = structlog.get_logger()

_GRACE_SECONDS = 10
_BUSY_RUNS = 20
_BUSY_SECONDS = 10
"""An object whose children change in `_BUSY_RUNS` runs within this time waits it out."""


@dataclass(slots=True)
class _Memory:
    tracker: Tracker
    running: bool = False
    failing: bool = False
    has_run: bool = False
    said: tuple[str, str] = ("Ready", "")
    changes: deque[float] = field(default_factory=lambda: deque(maxlen=_BUSY_RUNS))
    triggers: Causes | None = None
    """What has changed since the last run, if anything."""


class ReconcilerLoop:
    """An async context manager: synced once entered, and quiet once left."""

    def __init__(self, context: OperatorContext, config: ControllerConfig) -> None:
        self._context = context
        self._config = config
        self._name = config.reconciler.name
        # The status of anyone else's kind is for that kind's own controller to write.
        kind = config.reconciler.kind
        self._writes_status = issubclass(kind, Resource) and kind.kind_info.has_status
        self._memories: dict[Key, _Memory] = {}
        self._orphaning: set[str] = set()
        """The uids of objects deleted with `--cascade=orphan`, which shows only for a moment."""
        self._queue = WorkQueue(
            self._work, concurrency=config.reconciler.concurrency, name=self._name
        )
        self._lineages = lineages_in(config.caches)
        self._guard = PruneGuard(
            config.kind, lambda: self._subscription.all(), self._children, self._queue.add
        )
        self._active = metrics.RUNS_ACTIVE.labels(self._name)
        metrics.OBJECTS_FAILING.labels(self._name).set_function(
            lambda: sum(memory.failing for memory in self._memories.values())
        )
        self._subscription: Subscription
        self._resubscribing: asyncio.Task[object] | None = None

    async def __aenter__(self) -> Self:
        # One list of each owned kind now, in place of one for each namespace later.
        reader = self._config.caches.reader()
        catalog = await reader.catalog()
        for kind in filter(None, (served_as(k, catalog) for k in self._config.reconciler.owns)):
            await reader.open(Selection(kind, self._config.namespace if kind.namespaced else ""))
        await self._subscribe()
        self._context.leadership.when_leading(self._queue.start)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._queue.stop(_GRACE_SECONDS)
        if self._resubscribing:
            self._resubscribing.cancel()
        self._subscription.close()
        for memory in self._memories.values():
            memory.tracker.clear()

    async def _subscribe(self) -> None:
        kind = self._config.kind
        selection = Selection(kind, self._config.namespace if kind.namespaced else "")
        self._subscription = await self._config.caches.subscribe(selection, self._hear, self._lost)

    def _lost(self, error: ApiError) -> None:
        log.warning("cannot watch", reconciler=self._name, error=str(error))
        self._resubscribing = self._context.spawn(self._subscribe_again())

    async def _subscribe_again(self) -> None:
        for failures in count(1):
            await asyncio.sleep(backoff(failures, 0.25, 30))
            with suppress(KubewrightError):
                await self._subscribe()
                break
        for key in self._memories:  # some may have gone meanwhile
            self._queue.add(key, backlog=True)

    def _hear(self, old: Obj | None, new: Obj | None, listed: bool) -> None:
        key = key_of(new or old or {})
        if new and "orphan" in finalizers_of(new):
            self._orphaning.add(uid_of(new))
        elif old and not new:
            self._orphaning.discard(uid_of(old))
        memory = self._memories.get(key)
        if old and new and memory and memory.running:
            ours: Obj = {"metadata": dict.fromkeys(("resourceVersion", "managedFields"))}
            ours |= {"status": None} if self._writes_status else {}
            if merge_patch(old, ours) == merge_patch(new, ours):
                return
        metrics.TRIGGERS.labels(self._name, "changed" if new else "deleted").inc()
        self._queue.add(key, backlog=listed)

    def _wake(self, key: Key) -> None:
        metrics.TRIGGERS.labels(self._name, "read").inc()
        memory = self._memories[key]
        if memory.tracker.cause:
            memory.triggers = memory.triggers or Causes()
            memory.triggers.note(memory.tracker.cause, self._lineages)
        self._queue.add(key)

    async def _children(self, owner: Obj) -> dict[Ref, Obj]:
        return await self._config.children_of(owner, self._config.caches.reader()).surplus({})

    def _stopping_loops(self, obj: Obj, triggers: Causes, writer: Writer) -> Writer:
        """A reconciler may well make its children one by one, each time that it sees the last.

        So among what it read, only an object whose name a new one lengthens counts as a cause.
        """

        def cause(change: Change) -> Lineage:
            if change.ref.name in triggers.deleted:
                return ()
            watched = self._lineages.of(obj) or stored_lineage(obj)
            return max(watched, triggers.namesake(change.ref.name), key=len)

        return LoopWriter(writer, self._lineages, Maker(self._name), cause, store=True)

    async def _work(self, key: Key) -> None:
        obj = self._subscription.get(*key)
        if obj is None:
            if gone := self._memories.pop(key, None):
                gone.tracker.clear()
            self._queue.forget(key)
            self._guard.forget(key)
            return
        if key not in self._memories:
            self._memories[key] = _Memory(Tracker(partial(self._wake, key)))
        memory = self._memories[key]
        pause = memory.changes[0] + _BUSY_SECONDS - time.monotonic() if memory.changes else 0
        if len(memory.changes) == _BUSY_RUNS and pause > 0:
            note = "children keep changing: another writer, or a value that differs in each run?"
            self._config.writer.event(obj, "Slowed", note, warning=True)
            self._queue.add_after(key, pause)
            return
        ref = Ref.to(self._config.kind, obj)
        memory.running = True
        try:
            with (
                structlog.contextvars.bound_contextvars(object=str(ref)),
                span("reconcile", reconciler=self._name, object=str(ref)),
                self._active.track_inprogress(),
                flow(self._name),
                suppress(PreviewEnded),
            ):
                await self._run(obj, memory)
        finally:
            memory.running = False
            self._guard.after(key)

    async def _run(self, obj: Obj, memory: _Memory) -> None:
        memory.tracker.clear()
        triggers, memory.triggers = memory.triggers or Causes(), None
        writer = self._config.writer.for_one_run(partial(self._stopping_loops, obj, triggers))
        config = replace(self._config, writer=writer)
        run = Reconciliation(config, obj, config.caches.reader("", memory.tracker), self._guard)
        try:
            await self._guard.before(obj)
            if not memory.has_run:
                triggers.recall((await self._children(obj)).values())
            if outcome := await run.run(orphaning=uid_of(obj) in self._orphaning):
                await self._report(obj, memory, outcome, writer)
        except Undecided:
            return
        except (Stale, AlreadyExists):
            raise  # the cache was behind, which is nothing to report
        except Exception as error:
            metrics.RUNS.labels(self._name, "failed").inc()
            memory.failing = True
            # Anyone else's message may quote a secret, so only the log has it.
            message = str(error) if isinstance(error, KubewrightError) else type(error).__name__
            log.warning("reconcile failed", error=message)
            with suppress(ApiError):
                failure: Outcome[None] = Waiting("ReconcileFailed", message)
                await self._report(obj, memory, failure, writer, failed=True)
            raise
        finally:
            if writer.changed:
                metrics.RUNS_CHANGING.labels(self._name).inc()
            if run.children.changed:
                memory.changes.append(time.monotonic())
        memory.failing = False
        # One that loops starts from its children's annotations each time, as after a restart.
        memory.has_run = not outcome or outcome.reason != LOOP
        if outcome is None:
            return
        metrics.RUNS.labels(self._name, type(outcome).__name__.lower()).inc()
        self._queue.forget(key_of(obj))
        if (recheck := outcome.recheck) is not None:
            if isinstance(recheck, datetime):
                recheck = recheck - datetime.now(recheck.tzinfo)
            self._queue.add_after(key_of(obj), max(recheck.total_seconds(), 0.1))

    async def _report(
        self,
        seen: Obj,
        memory: _Memory,
        outcome: Outcome[Any],
        writer: EffectWriter,
        *,
        failed: bool = False,
    ) -> None:
        """Writes the status if it differs, and an Event if the state or its reason does."""
        obj = self._subscription.get(*key_of(seen))  # the run may have saved a status
        if obj is None or uid_of(obj) != uid_of(seen):
            return
        saying: tuple[str, str] = (outcome.state, outcome.reason)
        if self._writes_status:
            before = obj.get("status", {})
            after = status_after(outcome, before, seen["metadata"]["generation"])
            patch = {"status": patch_between(before, after)}
            ref = Ref.to(self._config.kind, obj)
            await writer.write(Patch(ref=ref, patch=patch, before=obj, any_version=True))
            is_news = _reasons(before) != _reasons(after)
        else:
            saying = ("Ready", "") if isinstance(outcome, Ready) else saying
            is_news, memory.said = saying != memory.said, saying
        if is_news:
            warning = failed or isinstance(outcome, Stalled)
            note = outcome.message or outcome.state
            writer.event(obj, outcome.reason, note, warning=warning)


def _reasons(status: Obj) -> list[tuple[str, str]]:
    ready = (each for each in status.get("conditions", ()) if each.get("type") == "Ready")
    return [(each.get("status"), each.get("reason")) for each in ready]
