"""The control loop of one Python reconciler: it runs the function, and reports how that went."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any, Self

import structlog

from kubewright.model.clock import clock
from kubewright.model.errors import AlreadyExists, ApiError, KubewrightError, Stale
from kubewright.model.objects import Obj, Ref, finalizers_of, is_terminating, key_of, uid_of
from kubewright.model.reader import Reader
from kubewright.model.values.patches import merge_patch
from kubewright.runtime.cache.indexes import Key
from kubewright.runtime.controller.fights import UNDOING
from kubewright.runtime.controller.finalizers import deletion_began
from kubewright.runtime.controller.lineage import (
    LOOP,
    Causes,
    Lineage,
    Maker,
    stored_lineage,
)
from kubewright.runtime.controller.loop import ControlLoop
from kubewright.runtime.controller.outcomes import Outcome, Ready, Stalled, Waiting
from kubewright.runtime.controller.status import status_after, write_status
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.rate_limits import Rate, backoff
from kubewright.runtime.reconciler.effects import EffectWriter, PreviewEnded
from kubewright.runtime.reconciler.prune_guard import PruneGuard, Undecided
from kubewright.runtime.reconciler.reconciliation import ControllerConfig, Reconciliation
from kubewright.runtime.resources.models import Resource, served_as
from kubewright.runtime.telemetry import metrics
from kubewright.runtime.telemetry.traces import span

log = structlog.get_logger()

_GRACE_SECONDS = 10
_CHANGING_RUNS = Rate(20, 10, refill=20)
"""An object whose children change in 20 runs within 10 s waits out the rest of that time."""


@dataclass(slots=True)
class _History:
    """How the runs for one object have gone."""

    running: bool = False
    failing: bool = False
    has_run: bool = False
    said: tuple[str, str] = ("Ready", "")
    """The state and reason of its last Event, for a kind whose status is not ours to write."""


class ReconcilerLoop(ControlLoop):
    """An async context manager. Entering fills the caches, `queue.start` begins the runs, and
    leaving ends them.
    """

    stores_lineage = True

    def __init__(self, context: OperatorContext, config: ControllerConfig) -> None:
        self._name = name = config.reconciler.name
        super().__init__(
            config.caches,
            config.selection_of(config.kind),
            Maker(name),
            concurrency=config.reconciler.concurrency,
            queue_name=name,
        )
        self._context = context
        self._config = config
        # The status of anyone else's kind is for that kind's own controller to write.
        kind = config.reconciler.kind
        self._writes_status = issubclass(kind, Resource) and kind.kind_info.has_status
        self._histories: dict[Key, _History] = defaultdict(_History)
        self._orphaning: set[str] = set()
        """The uids of objects deleted with `--cascade=orphan`, which shows only for a moment."""
        self._guard = PruneGuard(
            config.kind, lambda: self.watch.all(), self._children, self.queue.add
        )
        self._active = metrics.RUNS_ACTIVE.labels(name)
        metrics.OBJECTS_FAILING.labels(name).set_function(
            lambda: sum(each.failing for each in self._histories.values())
        )
        self._resubscribing: asyncio.Task[object] | None = None

    async def __aenter__(self) -> Self:
        # One list of each owned kind now, in place of one for each namespace later.
        reader = self.caches.reader()
        catalog = await reader.catalog()
        for kind in filter(None, (served_as(k, catalog) for k in self._config.reconciler.owns)):
            await reader.open(self._config.selection_of(kind))
        await self.subscribe()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._resubscribing:
            self._resubscribing.cancel()
        await self.stop(_GRACE_SECONDS)

    def watch_lost(self, error: ApiError) -> None:
        log.warning("cannot watch", reconciler=self._name, error=str(error))
        self._resubscribing = self._context.spawn(self._subscribe_again())

    async def _subscribe_again(self) -> None:
        for failures in count(1):
            await asyncio.sleep(backoff(failures, 0.25, 30))
            with suppress(KubewrightError):
                await self.subscribe()
                break
        for key in self._histories:  # some may have gone meanwhile
            self.queue.add(key, backlog=True)

    def changed(self, old: Obj | None, new: Obj | None, listed: bool) -> None:
        key = key_of(new or old or {})
        if new and "orphan" in finalizers_of(new):
            self._orphaning.add(uid_of(new))
        elif old and not new:
            self._orphaning.discard(uid_of(old))
        history = self._histories.get(key)
        if old and new and history and history.running:
            ours: Obj = {"metadata": dict.fromkeys(("resourceVersion", "managedFields"))}
            ours |= {"status": None} if self._writes_status else {}
            if merge_patch(old, ours) == merge_patch(new, ours):
                return
        metrics.TRIGGERS.labels(self._name, "changed" if new else "deleted").inc()
        self.queue.add(key, backlog=listed)

    def read_changed(self, key: Key) -> None:
        metrics.TRIGGERS.labels(self._name, "read").inc()
        super().read_changed(key)

    def lineage_of_run(self, obj: Obj, causes: Causes) -> Lineage:
        """`causes` do not count: a reconciler may well make each child when it sees the last."""
        return self.lineages.of(obj) or stored_lineage(obj)

    def undoing(self, obj: Obj, note: str) -> None:
        self._config.writer.event(obj, UNDOING, note, warning=True)

    def throttled(self, key: Key) -> None:
        if obj := self.watch.get(*key):
            note = "children keep changing: another writer, or a value that differs in each run?"
            self._config.writer.event(obj, "Slowed", note, warning=True)

    async def _children(self, owner: Obj) -> dict[Ref, Obj]:
        return await self._config.children_of(owner, self.caches.reader()).surplus({})

    async def sync(self, key: Key, obj: Obj | None) -> None:
        if obj is None:
            self._histories.pop(key, None)
            self.stop_tracking(key)
            self.queue.forget(key)
            self._guard.forget(key)
            return
        history, name = self._histories[key], str(Ref.to(self._config.kind, obj))
        history.running = True
        try:
            with (
                structlog.contextvars.bound_contextvars(object=name),
                span("reconcile", reconciler=self._name, object=name),
                self._active.track_inprogress(),
                suppress(PreviewEnded, Undecided),
                self.tracking(obj) as (reader, causes),
            ):
                await self._run(obj, history, reader, causes)
        finally:
            history.running = False
            self._wake_when_hold_expires(obj)
            self._guard.after(key)

    def _wake_when_hold_expires(self, obj: Obj) -> None:
        limit = self._config.reconciler.max_hold
        if (
            limit
            and is_terminating(obj)
            and (left := deletion_began(obj) + limit - clock.now()) > 0
        ):
            self.queue.add_after(key_of(obj), left)

    async def _run(self, obj: Obj, history: _History, reader: Reader, causes: Causes) -> None:
        key = key_of(obj)
        writer = self._config.writer.for_one_run(partial(self.guarded, obj, causes))
        run = Reconciliation(replace(self._config, writer=writer), obj, reader, self._guard)
        try:
            await self._guard.before(obj)
            if not history.has_run:
                causes.recall((await self._children(obj)).values())
            if outcome := await run.run(orphaning=uid_of(obj) in self._orphaning):
                await self._report(obj, history, outcome, writer)
        except (Undecided, Stale, AlreadyExists):
            raise  # it is too early, or the cache was behind, which is nothing to report
        except Exception as error:
            metrics.RUNS.labels(self._name, "failed").inc()
            history.failing = True
            # Anyone else's message may quote a secret, so only the log has it.
            message = str(error) if isinstance(error, KubewrightError) else type(error).__name__
            log.warning("reconcile failed", error=message)
            with suppress(ApiError):
                failure: Outcome[None] = Waiting("ReconcileFailed", message)
                await self._report(obj, history, failure, writer, failed=True)
            raise
        finally:
            if writer.changed:
                metrics.RUNS_CHANGING.labels(self._name).inc()
            if run.children.changed:
                self.throttle.count(key, uid_of(obj), _CHANGING_RUNS)
        history.failing = False
        # One that loops starts from its children's annotations each time, as after a restart.
        history.has_run = not outcome or outcome.reason != LOOP
        if outcome is None:
            return
        metrics.RUNS.labels(self._name, type(outcome).__name__.lower()).inc()
        self.queue.forget(key)
        if (recheck := outcome.recheck) is not None:
            now = clock.now()
            at = (
                recheck.timestamp()
                if isinstance(recheck, datetime)
                else now + recheck.total_seconds()
            )
            self.run_again_at(key, max(at, now + 0.1))

    async def _report(
        self,
        seen: Obj,
        history: _History,
        outcome: Outcome[Any],
        writer: EffectWriter,
        *,
        failed: bool = False,
    ) -> None:
        """Writes the status if it differs, and an Event if the state or its reason does."""
        obj = self.watch.get(*key_of(seen))  # the run may have saved a status
        if obj is None or uid_of(obj) != uid_of(seen):
            return
        saying: tuple[str, str] = (outcome.state, outcome.reason)
        if self._writes_status:
            before = obj.get("status", {})
            after = status_after(outcome, before, seen["metadata"]["generation"])
            await write_status(writer, self._config.kind, obj, after)
            is_news = _reasons(before) != _reasons(after)
        else:
            saying = ("Ready", "") if isinstance(outcome, Ready) else saying
            is_news, history.said = saying != history.said, saying
        if is_news:
            warning = failed or isinstance(outcome, Stalled)
            note = outcome.message or outcome.state
            writer.event(obj, outcome.reason, note, warning=warning)


def _reasons(status: Obj) -> list[tuple[str, str]]:
    ready = (each for each in status.get("conditions", ()) if each.get("type") == "Ready")
    return [(each.get("status"), each.get("reason")) for each in ready]
