"""The control loop of one rule for one kind: it runs the queries that are due for each object."""

import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import NamedTuple

from kubewright.model.changes import Change
from kubewright.model.clock import clock
from kubewright.model.errors import ApiError, NotFound, Stale
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj, Ref, finalizers_of, is_terminating, key_of, uid_of
from kubewright.model.reader import Reader, read_one
from kubewright.operators.dynamic.api import RULES, rule_ref
from kubewright.operators.dynamic.controller.context import RunContext
from kubewright.operators.dynamic.controller.delivery import Delivery
from kubewright.operators.dynamic.controller.edits import EditCheck
from kubewright.operators.dynamic.controller.limits import (
    LimitedWriter,
    limit_reached,
    pause_after,
)
from kubewright.operators.dynamic.controller.object_report import ObjectReport
from kubewright.operators.dynamic.controller.outbox import Outbox
from kubewright.operators.dynamic.controller.report import Report
from kubewright.operators.dynamic.controller.run import Run
from kubewright.operators.dynamic.problems import Problem, problem_from
from kubewright.operators.dynamic.rule import CompiledRule
from kubewright.operators.dynamic.settings import Settings
from kubewright.operators.dynamic.state.finalizers import UPSTREAM_FINALIZER, Finalizers
from kubewright.operators.dynamic.state.ownership import SECTIONS, groups_for, trial_records
from kubewright.operators.dynamic.state.progress import SEEN
from kubewright.operators.dynamic.state.records import Records
from kubewright.operators.dynamic.triggers.base import Trigger
from kubewright.operators.dynamic.triggers.registry import TRIGGERS
from kubewright.runtime.cache.indexes import Key
from kubewright.runtime.cache.tracking import Tracker, Transition
from kubewright.runtime.controller.fights import UNDOING
from kubewright.runtime.controller.finalizers import deletion_began, remove_finalizers
from kubewright.runtime.controller.lineage import Causes, Lineage, Maker
from kubewright.runtime.controller.loop import ControlLoop
from kubewright.runtime.health import bounded
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.telemetry.traces import span

_OBJECTS_AT_ONCE = 16
_GRACE_SECONDS = 3


class LoopContext(NamedTuple):
    """What the loops of one version of a rule share."""

    maker: Maker
    edit: EditCheck
    """Says whether an object's prunes were counted after the rule's last edit."""
    records: Records
    finalizers: Finalizers
    report: Report
    operator: OperatorContext
    settings: Settings
    restart: Callable[[], None]
    outbox: Outbox | None
    looping: list[Maker]
    """The rules that feed each other, once this one is found to be among them."""


class RuleLoop(ControlLoop):
    """For each object: puts on the finalizer, delivers the events that are due, then reconciles."""

    def __init__(self, rule: CompiledRule, context: LoopContext) -> None:
        maker, edit, records, finalizers, report, operator, settings, *_ = context
        target, caches = rule.target, operator.caches
        super().__init__(
            caches,
            rule.selection,
            maker,
            identity=target.identity,
            concurrency=_OBJECTS_AT_ONCE,
            queue_name="objects",
        )
        self.watch_identity = target.watch_identity
        self._rule = rule
        self._target = target
        self._dry_run = target.spec.dry_run
        self._records = records
        self._finalizers = finalizers
        self._edit = edit
        self._report = report
        self._restart = context.restart
        self._outbox = context.outbox
        self._looping = context.looping
        self._texts = target.spec.to_dict()
        self._context = RunContext(
            caches.reader(target.identity),
            partial(caches.live, target.identity),
            LimitedWriter(caches.writer(target.identity), target, records),
            records,
            partial(finalizers.finalizer_for, usual_namespace=target.spec.namespace or ""),
            settings.max_rows,
            settings.statement_delay,
            announce=report.announce,
        )
        self._authors = ObjectReport(rule, operator.events, caches.writer(target.identity))
        shared = rule.trigger_context(
            records, self._context.live, finalizers.own_writes, self, report.show
        )
        for absent in set(TRIGGERS).difference(rule.triggers):
            absent.absent(shared)
        self._triggers = [each(shared) for each in rule.triggers]
        self._reconcile = next((each for each in self._triggers if each.reconciles), None)
        self._holds_objects = rule.handles_deletion and not self._dry_run
        events = [each for each in self._triggers if not each.reconciles]
        self._max_hold = target.max_hold(settings.max_hold)
        self._delivery = Delivery(
            rule, events, records, self._handle_event, self._fail, self._max_hold
        )
        self._waiting_handlers: dict[Key, Tracker] = {}
        self._has_started = False
        self._slowed: dict[Key, Problem] = {}
        self._left_open: dict[Key, list[Problem]] = {}
        """What an object's last `reconcile` waits for, and what it had to leave alone."""

    async def start(self, missed: Iterable[Transition]) -> None:
        catalog = await self._context.cached.catalog()
        for old, new in missed:
            obj = new or old or {}
            if catalog.find(obj["apiVersion"], obj["kind"]) == self._rule.kind:
                self._delivery.saw(old, new, False)
        if not self._triggers:  # it is only a policy, which has an audit of its own
            await self._records.flush()
            return
        await self.subscribe()
        if not any(each.counts_versions for each in self._triggers):
            self.watch.heeds = self.selection.needs
        for trigger in self._triggers:
            trigger.start()
        await self._records.flush()
        selected = {key: obj for key, obj in self.watch.items() if self._target.selects(obj)}
        self._has_started = True
        recorded = self._records.watched(self._rule.kind.resource, SEEN, *SECTIONS)
        for key in dict.fromkeys((*selected, *recorded)):
            if key not in selected or self._needs_sync(selected[key]):
                self.queue.add(key, backlog=True)
        self.queue.start()

    async def stop(self, grace: float = _GRACE_SECONDS) -> None:
        for trigger in self._triggers:
            trigger.stop()
        await super().stop(grace)
        for tracker in self._waiting_handlers.values():
            tracker.clear()

    def _needs_sync(self, obj: Obj) -> bool:
        """At a start. What the ledger shows to be handled is passed over."""
        held = finalizers_of(obj)
        unheld = self._holds_objects and self._finalizers.finalizer not in held
        due = self._reconcile or self._authors.writes_status or self._delivery.is_due(obj)
        return bool(due or unheld or UPSTREAM_FINALIZER in held)

    def changed(self, old: Obj | None, new: Obj | None, listed: bool) -> None:
        is_selected = self._delivery.saw(old, new, listed)
        if not self._has_started or not (is_selected or (old and self._target.selects(old))):
            return
        key = key_of(new or old or {})
        # A failure changes a rule's status, which must not cut short the wait for its retry.
        is_rule = old and new and self._rule.kind == RULES and not is_terminating(new)
        if not (is_rule and self.queue.is_failing(key)):
            self.queue.add(key)

    def watch_lost(self, error: ApiError) -> None:
        self._restart()

    def lineage_of_run(self, obj: Obj, causes: Causes) -> Lineage:
        return max(self.lineages.of(obj), causes.alone(), key=len)

    def undoing(self, obj: Obj, note: str) -> None:
        self._report.failed(Ref.to(self._rule.kind, obj), Problem(UNDOING, note))

    async def sync(self, key: Key, obj: Obj | None) -> None:
        ref, errors = Ref(self._rule.kind, *key), []
        self.watch.heeds_all_of.add(key)  # any edit may be the one that mends a failure
        self._slowed.pop(key, None)
        self._stop_waiting(key)
        selected = obj if obj and self._target.selects(obj) else None
        try:
            await self._delivery.handle_deleted(ref, obj)
            if selected:
                await self._sync_selected(ref, selected)
            else:
                await self._abandon(ref, deleted=not obj and self._target.covers(ref.namespace))
        except Stale:
            raise  # no failure: the retry sees what changed
        except Exception as error:
            if self._looping:
                return  # the whole rule is being stopped, and will say why
            errors.append(error)
        await self._conclude(ref, selected, errors)

    async def _conclude(self, ref: Ref, obj: Obj | None, errors: list[Exception]) -> None:
        """Tells the rule and the object's author how the runs went, and raises to be retried."""
        key = ref.namespace, ref.name
        problems = list(map(problem_from, errors))
        for each in problems:
            self._fail(ref, each)
        if slowed := self._slowed.get(key):
            problems.append(slowed)
        if not (obj and is_terminating(obj)):
            problems += self._left_open.get(key, ())
        self._authors.tell(ref, obj, problems)
        try:
            if obj and self._authors.writes_status and (problems or not is_terminating(obj)):
                await self._write_status(ref, obj, problems)
        except ApiError as error:
            errors.append(error)
            if not isinstance(error, Stale):
                problems.insert(0, problem_from(error, "reportStatus"))
                problems[0].is_objects = False
                self._fail(ref, problems[0])
        self._report.troubles(ref, problems)
        if not (obj and errors):
            self.watch.heeds_all_of.discard(key)
        for failure in errors:
            # A CRD that goes, or drops a version, leaves the compiled queries out of date.
            if isinstance(failure.__cause__, NotFound) and not self._rule.is_served_by(
                await self._context.live().catalog(refresh=True)
            ):
                self._restart()
            if not problem_from(failure).lasting:
                raise failure

    async def _write_status(self, ref: Ref, seen: Obj, problems: list[Problem]) -> None:
        latest = self.watch.get(ref.namespace, ref.name)  # a run may have written to it
        if latest and uid_of(latest) == uid_of(seen):
            await self._authors.write_status(ref, latest, seen["metadata"]["generation"], problems)

    async def _sync_selected(self, ref: Ref, obj: Obj) -> None:
        if self._holds_objects:
            await self._finalizers.hold(ref.kind, obj, self.selection.namespace)
        failure = None
        try:
            await self._delivery.deliver(obj)
        except Problem as problem:  # a failing handler does not suspend `reconcile`
            failure = problem
        if is_terminating(obj):
            self._finalizers.review(ref)
        elif self._reconcile and self._reconcile.is_due(obj, None):
            await self._run_tracked(self._reconcile, obj)
        if UPSTREAM_FINALIZER in finalizers_of(obj) and not self._dry_run:
            await self._release_from_cyphernetes(ref, obj, has_failed=failure is not None)
        if failure:
            raise failure

    async def _release_from_cyphernetes(self, ref: Ref, obj: Obj, *, has_failed: bool) -> None:
        """Its finalizer stands in for ours on an object that was deleted before ours could be."""
        until = deletion_began(obj) + self._max_hold if has_failed and is_terminating(obj) else 0
        if clock.now() < until:
            self.queue.add_at(key_of(obj), until)
        elif latest := self.watch.get(*key_of(obj)):
            await remove_finalizers(self._finalizers, ref.kind, latest, [UPSTREAM_FINALIZER])

    async def _run_tracked(self, trigger: Trigger, obj: Obj) -> None:
        key = key_of(obj)
        self._left_open.pop(key, None)
        with self.tracking(obj) as (reader, causes):
            run = await self._handle(trigger, obj, reader=reader, causes=causes)
        if self._edit.undecided and not run.is_waiting:
            self._edit.prunes_nothing(Ref(self._rule.kind, *key))
        if run.wake_at:
            self.run_again_at(key, run.wake_at)
        self.track_cheaply(key)
        if troubles := run.troubles:
            self._left_open[key] = troubles

    async def _handle_event(self, trigger: Trigger, obj: Obj, *, gone: bool) -> None:
        """A handler that waits raises, so that its event stays due. What it read wakes it."""
        key, reader = key_of(obj), None
        if trigger.field in self._rule.waiting_queries:
            tracker = self._waiting_handlers.setdefault(key, Tracker(partial(self.queue.add, key)))
            reader = self.caches.reader(self.identity, tracker)
        run = await self._handle(trigger, obj, gone=gone, reader=reader)
        if reader and (waits := run.troubles):
            gives_up_at = deletion_began(obj) + self._max_hold if gone else None
            for when in filter(None, (run.wake_at, gives_up_at)):
                self.queue.add_at(key, when)
            raise waits[0]
        self._stop_waiting(key)
        if run.rows.total:
            ref = Ref.to(self._rule.kind, obj)
            self._report.returned(ref, trigger.field, run.rows)
            if self._outbox:
                await self._outbox.add(ref, trigger.field, run.rows)

    def _stop_waiting(self, key: Key) -> None:
        if tracker := self._waiting_handlers.pop(key, None):
            tracker.clear()

    async def _rule_exists(self, key: Key, rule: str) -> bool:
        """Its deletion runs this object's `reconcile` again."""
        ref, cached = rule_ref(rule), self.caches.reader("", self.tracker_of(key))
        return bool(
            await read_one(cached, ref, IDENTITY)
            or await read_one(self.caches.live(), ref, IDENTITY)
        )

    async def _abandon(self, ref: Ref, *, deleted: bool) -> None:
        """The object has gone or left the selector, so all that is owned for it is pruned."""
        key = (ref.namespace, ref.name)
        if deleted:
            self._edit.prunes_nothing(ref)
        self._before_prune(ref)
        self._report.forget_notices(ref, but=[t.field for t in self._triggers if t.on_deletion])
        self._left_open.pop(key, None)
        self.stop_tracking(key)
        self._stop_waiting(key)
        if self._reconcile and any(map(self._records.group, groups_for(ref))):
            run = Run.for_departed(self._rule, ref, self._context_for(ref, self._context))
            await self._reporting(ref, run, run.abandon())
        self.queue.forget(key)

    def _before_prune(self, ref: Ref) -> None:
        if not self._edit.may_prune(ref):
            self._restart()
            raise Stale("the prunes of the rule's last edit must be counted again")

    async def _handle(
        self,
        trigger: Trigger,
        obj: Obj,
        *,
        gone: bool = False,
        reader: Reader | None = None,
        causes: Causes | None = None,
    ) -> Run:
        ref, context = Ref.to(self._rule.kind, obj), self._context
        context = context._replace(
            cached=reader or context.cached,
            writer=self.guarded(
                obj, causes or Causes(), context.writer, deleted=trigger.on_deletion
            ),
            before_prune=partial(self._before_prune, ref),
            rule_exists=partial(self._rule_exists, key_of(obj)),
        )
        run = Run(self._rule, type(trigger), obj, self._context_for(ref, context), gone=gone)
        try:
            await self._reporting(ref, run, run.run())
        finally:
            self._report.notices(ref, trigger.field, run.notices)
        return run

    def _context_for(self, ref: Ref, context: RunContext) -> RunContext:
        """Under `dryRun`, one that changes neither the cluster nor the ledger."""
        if not self._dry_run:
            return context
        records = trial_records(self._records, ref)
        preview = RunContext.previewing(self.caches.preview(self.identity), context.cached, records)
        return preview._replace(
            max_rows=context.max_rows,
            statement_delay=context.statement_delay,
            rule_exists=context.rule_exists,
        )

    async def _reporting(self, ref: Ref, run: Run, work: Awaitable[None]) -> None:
        began, name = time.monotonic(), self._target.name
        with span(run.field, rule=name, object=str(ref)):
            try:
                with bounded(f"a run of {name}", self._rule.timeout):
                    await work
            finally:
                # Counting a run on a rule changes that rule, which would cause another run.
                if run.written or ref.kind != RULES or self._target.watches_itself:
                    self._report.ran(self._texts[run.field], time.monotonic() - began)
                for written in run.written:
                    self._report.changed(ref, run.field, written)
                    if not self._dry_run:
                        self._count_write((ref.namespace, ref.name), written.change)

    def _count_write(self, key: Key, change: Change) -> None:
        if pause := pause_after(change, key, self.throttle):
            message = (
                f"slowed down, since it keeps writing {change.ref}; is something undoing that?"
            )
            self._slowed[key] = Problem("Slowed", message, public="its writes keep being undone")
            self.queue.add_after(key, pause)  # to take that out of the status again

    def _fail(self, ref: Ref, problem: Problem) -> None:
        if stalled := limit_reached(self._target, self._records):
            self._report.blocked(stalled, watching=True)
        if not problem.lasting:
            self._report.failed(ref, problem)
