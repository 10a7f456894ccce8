"""One generation of one rule at work: its watch, its queue, and what it does for each object."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from kubewright.kube.api.fairness import flow
from kubewright.kube.api.writer import ApiWriter
from kubewright.model.changes import Change
from kubewright.model.errors import NotFound, Stale
from kubewright.model.objects import Obj, Ref, finalizers_of, is_terminating, key_of, uid_of
from kubewright.model.preview import Preview
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.controller.edits import EditCheck, is_waiting
from kubewright.operators.dynamic.controller.limits import (
    LimitedWriter,
    LoopThrottle,
    limit_reached,
    note_loop,
)
from kubewright.operators.dynamic.controller.report import Report
from kubewright.operators.dynamic.controller.run import Run, RunContext
from kubewright.operators.dynamic.problems import Problem, problem_from
from kubewright.operators.dynamic.rule import Rule
from kubewright.operators.dynamic.settings import Settings
from kubewright.operators.dynamic.state.finalizers import UPSTREAM_FINALIZER, Finalizers
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites
from kubewright.operators.dynamic.state.ownership import KEEPS, OWNS
from kubewright.operators.dynamic.state.records import Records
from kubewright.operators.dynamic.triggers.delivery import SEEN, Delivery
from kubewright.runtime.cache.caches import Caches, Subscription, Tracker
from kubewright.runtime.cache.tracking import Transition
from kubewright.runtime.controller.lineage import (
    Causes,
    Lineage,
    LoopError,
    LoopWriter,
    Maker,
    lineages_in,
)
from kubewright.runtime.controller.queue import WorkQueue
from kubewright.runtime.health import bounded
from kubewright.runtime.telemetry.traces import span

Key = tuple[str, str]

_OBJECTS_AT_ONCE = 16
_GRACE_SECONDS = 3


@dataclass(slots=True)
class _Reconciled:
    """What the last `reconcile` of one object read, and what it left open."""

    uid: str
    tracker: Tracker
    due: float = 0
    """When it must run again; at once if anything that it read has changed."""
    troubles: list[Problem] = field(default_factory=list)
    triggers: Causes | None = None
    """What has changed since, if anything."""


class RuleLoop:
    def __init__(
        self,
        rule: Rule,
        edit: EditCheck,
        records: Records,
        holds: Finalizers,
        report: Report,
        caches: Caches,
        own_writes: OwnFinalizerWrites,
        settings: Settings,
    ) -> None:
        self._rule = rule
        self._target = target = rule.target
        self._dry_run = target.spec.dry_run
        self._records = records.copy() if self._dry_run else records
        if self._records.fact("watches") != rule.kind.resource:
            # What it owned for another kind stays, as it would if the rule were deleted.
            for group in self._records.groups(SEEN, OWNS, KEEPS):
                self._records.drop(group)
            self._records.note("updatesSince", None)
            self._records.note("watches", rule.kind.resource)
            holds.review_all()
        self._holds = holds
        self._edit = edit
        metadata = target.resource.metadata
        self._maker = Maker(target.name, metadata.uid or "", metadata.generation or 0)
        self._lineages = lineages_in(caches)
        self._loop: list[Maker] = []
        self._report = report
        self._caches = caches
        self._settings = settings
        self._texts = target.spec.to_dict()
        self._live = partial(caches.live, target.identity)
        self._cluster = RunContext(
            caches.reader(target.identity),
            self._live,
            LimitedWriter(caches.writer(target.identity), target, self._records),
            self._records,
            partial(holds.finalizer_for, usual_namespace=target.spec.namespace or ""),
            settings.max_rows,
            settings.statement_delay,
            announce=report.announce,
        )
        self._delivery = Delivery(
            rule,
            self._records,
            own_writes,
            self._live,
            self._handle,
            self._fail,
            settings.max_hold,
        )
        self._damper = LoopThrottle()
        self._paused: dict[Key, tuple[float, Problem]] = {}
        self._reconciled: dict[Key, _Reconciled] = {}
        self._queue = WorkQueue(
            self._work, concurrency=_OBJECTS_AT_ONCE, name="objects", owner=target.name
        )
        self._watch: Subscription | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._on_lost: Callable[[Exception], None] = lambda error: None
        self._started = False
        self._only_changes = rule.queries.keys() <= {"onCreate", "onUpdate"}
        """Then the records show all that is due at the start, and the rest needs no visit."""

    async def start(
        self, on_lost: Callable[[Exception], None], missed: Iterable[Transition]
    ) -> None:
        """`missed` is what this process saw of the time when nobody led."""
        rule, records, self._on_lost = self._rule, self._records, on_lost
        self._lineages.on_loop[self._maker] = self._looped
        for old, new in missed:
            self._saw(old, new, False)
        self._watch = await self._caches.subscribe(
            rule.selection, self._saw, on_lost, self._target.identity
        )
        self._delivery.started()
        await records.flush()
        for section, namespace, name in records.groups(SEEN, OWNS, KEEPS):
            if section != SEEN or not self._is_up_to_date(self._watch.get(namespace, name)):
                self._queue.add((namespace, name), backlog=True)
        if rule.schedule:
            self._tick()
        self._started = True
        self._queue.start()

    async def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        await self._queue.stop(_GRACE_SECONDS)
        self._lineages.on_loop.pop(self._maker, None)
        if self._loop:
            self._edit.exempt(partial(self._lineages.is_from_loop, makers=self._loop))
        if self._watch:
            self._watch.close()
        for reconciled in self._reconciled.values():
            reconciled.tracker.clear()

    def _looped(self, error: LoopError) -> None:
        self._loop = error.makers
        note_loop(self._records, error)
        self._on_lost(error)

    def _before_prune(self, key: Key) -> None:
        if not self._edit.may_prune(key):
            stale = Stale("the prunes of the rule's last edit must be counted again")
            self._on_lost(stale)
            raise stale

    def _is_up_to_date(self, obj: Obj | None) -> bool:
        if not obj or not self._only_changes or UPSTREAM_FINALIZER in finalizers_of(obj):
            return False
        return self._delivery.is_up_to_date(obj)

    def _saw(self, old: Obj | None, new: Obj | None, listed: bool) -> None:
        self._delivery.saw(old, new, listed)
        if self._only_changes and not self._started:
            return
        for obj in (new, old):
            if obj and self._target.selects(obj):
                self._queue.add(key_of(obj), backlog=not self._started)
                break

    def _tick(self) -> None:
        assert self._rule.schedule and self._watch
        now = time.time()
        if (latest := self._rule.schedule.latest(now)) != self._delivery.tick:
            self._delivery.tick = latest
            for _, namespace, name in self._records.groups(SEEN):
                self._queue.add((namespace, name), backlog=True)
        # Timers do not follow the wall clock, so a long wait is made in parts.
        wait = min(self._rule.schedule.after(now) - now, 600)
        self._timer = asyncio.get_running_loop().call_later(wait, self._tick)

    async def _work(self, key: Key) -> None:
        ref = Ref(self._rule.kind, *key)
        until, _ = self._paused.get(key, (0, None))
        if until > time.monotonic():
            return self._queue.add_after(key, until - time.monotonic())
        self._paused.pop(key, None)
        failure = None
        try:
            with flow(self._maker.uid):
                await self._visit(ref)
        except Stale:
            raise  # no failure: the retry sees what changed
        except Exception as error:
            if self._loop:
                return None  # the whole rule is being stopped, and will say why
            failure = problem_from(error)
            self._fail(ref, failure)
            if isinstance(error.__cause__, NotFound) and await self._kinds_have_changed():
                self._on_lost(error)
            if not failure.lasting:
                raise
        finally:
            reconciled, paused = self._reconciled.get(key), self._paused.get(key)
            troubles = [failure, paused and paused[1], *(reconciled.troubles if reconciled else ())]
            self._report.troubles(ref, [each for each in troubles if each])
        return None

    async def _kinds_have_changed(self) -> bool:
        """A CRD that goes, or drops a version, leaves the rule's plans out of date."""
        catalog = await self._live().catalog(refresh=True)
        return not self._rule.is_served_by(catalog)

    async def _visit(self, ref: Ref) -> None:
        assert self._watch
        obj = self._watch.get(ref.namespace, ref.name)
        await self._delivery.handle_deleted(ref, obj)
        if obj is None or not self._target.selects(obj):
            return await self._abandon(ref, deleted=not obj and self._target.covers(ref.namespace))
        if "onDelete" in self._rule.queries and not self._dry_run:
            namespace = self._rule.selection.namespace
            await self._holds.hold(ref.kind, obj, namespace, self._target.identity)
        failure = None
        try:
            await self._delivery.deliver(obj)
        except Problem as problem:  # a failing handler does not suspend `reconcile`
            failure = problem
        if is_terminating(obj):
            self._holds.review(ref)
        elif "reconcile" in self._rule.queries:
            await self._reconcile(ref, obj)
        if failure:
            raise failure
        if UPSTREAM_FINALIZER in finalizers_of(obj) and not self._dry_run:
            await self._holds.release(ref.kind, obj, UPSTREAM_FINALIZER)
        return None

    async def _reconcile(self, ref: Ref, obj: Obj) -> None:
        key = key_of(obj)
        state = self._reconciled.get(key)
        if state is None:
            state = self._reconciled[key] = _Reconciled("", Tracker(partial(self._wake, key)))
        if state.uid != uid_of(obj) or state.due <= time.time():
            state.tracker.clear()
            state.uid, state.due = uid_of(obj), float("inf")
            triggers, state.triggers = state.triggers, None
            try:
                run = await self._handle("reconcile", obj, tracker=state.tracker, triggers=triggers)
            except BaseException:
                state.due, state.triggers = 0, triggers or state.triggers
                raise
            if self._edit.undecided and not is_waiting(run):
                self._edit.prunes_nothing(key)
            state.due = min(state.due, run.wake_at or state.due)
            state.troubles = run.troubles
        if state.due != float("inf"):
            self._queue.add_after(key, min(state.due - time.time(), 3600))

    def _wake(self, key: Key) -> None:
        state = self._reconciled[key]
        state.due = 0
        if state.tracker.cause:
            state.triggers = state.triggers or Causes()
            state.triggers.note(state.tracker.cause, self._lineages)
        self._queue.add(key)

    async def _abandon(self, ref: Ref, *, deleted: bool) -> None:
        key = (ref.namespace, ref.name)
        if deleted:
            self._edit.prunes_nothing(key)
        self._before_prune(key)
        self._report.forget_notices(ref)
        if state := self._reconciled.pop(key, None):
            state.tracker.clear()
        owns = self._records.group((OWNS, *key)) or self._records.group((KEEPS, *key))
        if owns and "reconcile" in self._rule.queries:
            run = Run.for_departed(self._rule, ref, self._context(ref))
            await self._reporting(ref, run, run.abandon())
        self._queue.forget(key)

    async def _handle(
        self,
        field: str,
        obj: Obj,
        *,
        gone: bool = False,
        tracker: Tracker | None = None,
        triggers: Causes | None = None,
    ) -> Run:
        ref = Ref.to(self._rule.kind, obj)
        context = self._context(ref, tracker)
        if not self._dry_run:
            cause = partial(self._cause, field, obj, triggers)
            context = context._replace(
                writer=LoopWriter(context.writer, self._lineages, self._maker, cause),
                before_prune=partial(self._before_prune, key_of(obj)),
            )
        run = Run(self._rule, field, obj, context, gone=gone)
        try:
            await self._reporting(ref, run, run.run())
        finally:
            self._report.notices(ref, field, run.notices)
        return run

    def _cause(self, field: str, obj: Obj, triggers: Causes | None, change: Change) -> Lineage:
        """The lineage of what made a run create something. A deletion has none."""
        if field == "onDelete" or (triggers and change.ref.name in triggers.deleted):
            return ()
        read = (triggers.alone(), triggers.namesake(change.ref.name)) if triggers else ()
        return max((self._lineages.of(obj), *read), key=len)

    async def _reporting(self, ref: Ref, run: Run, work: Awaitable[None]) -> None:
        began = time.monotonic()
        name = self._target.name
        with span(run.field, rule=name, object=str(ref)):
            try:
                with bounded(f"a run of {name}", self._rule.timeout):
                    await work
            finally:
                # Counting a run on a rule changes that rule, which would cause another run.
                if run.written or ref.kind != RULES:
                    self._report.ran(self._texts[run.field], time.monotonic() - began)
                for written in run.written:
                    self._report.changed(ref, written)
                self._damp(ref, run)

    def _fail(self, ref: Ref, problem: Problem) -> None:
        if stalled := limit_reached(self._target, self._records):
            self._report.blocked(stalled, watching=True)
        if not problem.lasting:
            self._report.failed(ref, problem)

    def _damp(self, ref: Ref, run: Run) -> None:
        key = (ref.namespace, ref.name)
        if not self._dry_run and (pause := self._damper.pause_after(key, run.written)):
            message = f"slowed down, since it keeps writing {pause[1]}; is something undoing that?"
            self._paused[key] = time.monotonic() + pause[0], Problem("Slowed", message)
            self._queue.add_after(key, pause[0])

    def _context(self, ref: Ref, tracker: Tracker | None = None) -> RunContext:
        identity, caches, context = self._target.identity, self._caches, self._cluster
        if tracker:
            context = context._replace(cached=caches.reader(identity, tracker))
        if not self._dry_run:
            return context
        preview = Preview(self._live, ApiWriter(caches.client(identity), dry_run=True))
        return context._replace(
            cached=preview.over(context.cached),
            live=lambda: preview.over(self._live()),
            writer=preview,
            records=self._records.copy((part, ref.namespace, ref.name) for part in (OWNS, KEEPS)),
            finalizer_for=None,
        )
