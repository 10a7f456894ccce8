"""Keeps one rule running across edits of its spec, and cleans up when it is deleted."""

import time
from collections.abc import Callable, Container, Iterable
from functools import partial
from typing import NamedTuple

from kubewright.kube.api.fairness import flow
from kubewright.model.clock import Timer, clock
from kubewright.model.errors import Forbidden, NotFound
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, annotations_of, uid_of
from kubewright.operators.dynamic.api import RULES, DynamicOperator
from kubewright.operators.dynamic.controller.edits import EditCheck
from kubewright.operators.dynamic.controller.limits import LimitedWriter, limit_reached, loop_stall
from kubewright.operators.dynamic.controller.loops import RuleLoops
from kubewright.operators.dynamic.controller.object_report import tell_author
from kubewright.operators.dynamic.controller.rechecks import Rechecks
from kubewright.operators.dynamic.controller.report import Report, RuleMetrics
from kubewright.operators.dynamic.problems import Problem, problem_from
from kubewright.operators.dynamic.rule import CompiledRule, RuleTarget, kinds_used, prepare
from kubewright.operators.dynamic.settings import Settings
from kubewright.operators.dynamic.state.finalizers import Finalizers
from kubewright.operators.dynamic.state.ledger import Ledger
from kubewright.operators.dynamic.state.overridden_fields import OVERRIDES
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites
from kubewright.operators.dynamic.state.owner import Owner, OwnerContext
from kubewright.operators.dynamic.state.ownership import SECTIONS, Ownership
from kubewright.operators.dynamic.state.progress import DELETED, Progress
from kubewright.operators.dynamic.state.records import Key, Records
from kubewright.operators.dynamic.triggers.registry import TRIGGERS
from kubewright.runtime.cache.tracking import Transition
from kubewright.runtime.controller.finalizers import deletion_began
from kubewright.runtime.ownership.mass_prunes import CONFIRM
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.rate_limits import backoff


class SharedState(NamedTuple):
    """What all the rules of a process have in common."""

    context: OperatorContext
    settings: Settings
    metrics: RuleMetrics
    own_writes: OwnFinalizerWrites
    reports_behind: set[Report]


class RuleController:
    """Holds what outlasts an edit: the rule's ledger, its finalizers and its status.

    For each version of the spec it compiles the queries, checks what the edit would prune, and
    starts a control loop for each watched kind.
    """

    def __init__(self, rule: Obj, shared: SharedState) -> None:
        self.uid = uid_of(rule)
        self.report = Report(rule, shared.context, shared.metrics, shared.reports_behind)
        self._name = "/".join(Ref.to(RULES, rule)[1:])
        self._shared = shared
        self._caches = shared.context.caches
        self._opened: tuple[Ledger, Finalizers] | None = None
        self._target: RuleTarget | None = None
        self._loops: RuleLoops | None = None
        self._absent: list[Problem] = []
        """For each watched kind that the cluster does not serve."""
        self._failed_starts = 0
        self._retry: Timer | None = None
        self._must_restart = False
        self._again: Callable[[], None] = lambda: None
        self._rechecks = Rechecks(self._caches, lambda: self._again())

    @property
    def records(self) -> Records | None:
        """The ledger as this process knows it, which outlasts the RuleLedger objects."""
        return self._opened[0] if self._opened else None

    async def ledger(self) -> Ledger:
        return (await self._open())[0]

    async def _open(self) -> tuple[Ledger, Finalizers]:
        if self._opened is None:
            shared = self._shared
            ledger = await Ledger.load(self._caches, self.uid, self._name)
            finalizers = Finalizers(
                self.uid, ledger, self._caches, shared.own_writes, self._hold_expired
            )
            self._opened = ledger, finalizers
        return self._opened

    def _hold_expired(self, ref: Ref, obj: Obj, problem: Problem) -> None:
        self.report.failed(ref, problem)
        tell_author(self._shared.context.events, self._name, obj, problem)

    async def observe(self, rule: Obj) -> RuleTarget:
        """Takes in a spec. From now on its finalizers are released, even if it cannot run."""
        generation = rule["metadata"]["generation"]
        if self._target and self._target.resource.metadata.generation == generation:
            return self._target
        await self.stop_loop()
        self.report.restart(generation, rule["spec"])
        target = RuleTarget(DynamicOperator.from_dict(rule | {"status": {}}))
        ledger, finalizers = await self._open()

        spec = target.spec.to_dict()
        handles_deletion = any(each.on_deletion and spec.get(each.field) for each in TRIGGERS)

        def is_needed(kind: Kind, obj: Obj) -> bool:
            if not handles_deletion or target.spec.dry_run or not ledger.is_watched(kind):
                return False
            return target.selects(obj) and not (Progress(ledger, kind).of(obj) or {}).get(DELETED)

        max_hold = target.max_hold(self._shared.settings.max_hold)
        finalizers.configure(target.identity, target.selector_fields, is_needed, max_hold)
        self._target = target
        return target

    async def run(
        self, target: RuleTarget, again: Callable[[], None], missed: Iterable[Transition]
    ) -> None:
        """Starts the control loops that are not running, or says in the status why they may not.

        `again` is called when this should be called again. `missed` are the events that this
        process saw, as a standby, while nobody led.
        """
        self._again, rechecks = again, self._rechecks
        if not self._loops or self._must_restart or rechecks.schemas_changed:
            await self.stop_loop()
            if not rechecks.awaits_schemas:
                rechecks.clear()
                self._loops = await self._new_loops(target)
        if (loops := self._loops) and len(loops.running) < len(loops.rules):
            try:
                await self._start(target, loops, missed)
            except BaseException as error:
                await self.stop_loop()
                if isinstance(error, NotFound):  # discovery is out of date, and will say how
                    reader = self._caches.reader(target.identity)
                    await reader.catalog(refresh=True)
                    await prepare(target, reader, self._shared.settings.relationships)
                raise

    async def _new_loops(self, target: RuleTarget) -> RuleLoops | None:
        """None if the rule may not run, which its status then says."""
        shared, spec = self._shared, target.spec
        ledger, finalizers = await self._open()
        rules = await self._prepare(target)
        if spec.suspend:
            self.report.ready("Suspended", "runs nothing until it is resumed", watching=False)
            return None
        edit = EditCheck(rules, ledger)
        if not spec.dry_run and (
            stalled := await loop_stall(ledger, self._rechecks.rule)
            or await self._check_prunes(edit, target)
        ):
            await ledger.flush()
            self.report.blocked(stalled)
            return None
        if not spec.dry_run:
            kept = [each.kind.resource for each in rules if each.reconciles]
            await self._give_back_overrides(target, ledger, but_for=kept)
        for warning in rules[0].warnings:
            self.report.warn(warning)
        records = ledger.copy() if spec.dry_run else ledger
        # A kind that is not found may be a slip of the pen for one that the rule has records of.
        if records.watch_only([each.kind for each in rules], forget=not self._absent):
            finalizers.review_all()

        def restart() -> None:
            self._must_restart = True
            self._again()

        return RuleLoops(
            rules, edit, records, finalizers, self.report, shared.context, shared.settings, restart
        )

    async def _start(
        self, target: RuleTarget, loops: RuleLoops, missed: Iterable[Transition]
    ) -> None:
        failures, spec = await loops.start(missed), target.spec
        if not loops.running:
            raise failures[0]
        self._failed_starts = self._failed_starts + 1 if failures else 0
        if failures:  # nothing tells of a right that is granted
            self._retry = clock.call_later(backoff(self._failed_starts, 0.25, 60), self._again)
        stalled = None if spec.dry_run else limit_reached(target, await self.ledger())
        if problem := stalled or next(map(problem_from, (*failures, *self._absent)), None):
            return self.report.blocked(problem, watching=True)
        namespace = max(each.selection.namespace for each in loops.rules)
        kinds = ", ".join(kind.resource for kind in loops.running)
        doing = f"watching {kinds}" + f" in {namespace}" * bool(namespace)
        reason = "DryRun" if spec.dry_run else "Watching"
        return self.report.ready(
            reason, "on schedule" if target.watches_itself else doing, watching=True
        )

    async def _prepare(self, target: RuleTarget) -> list[CompiledRule]:
        reader, rechecks = self._caches.reader(target.identity), self._rechecks
        if rechecks.schemas_changed:
            await reader.catalog(refresh=True)
            rechecks.schemas_changed = False
        self._absent = []
        try:
            rules = await prepare(target, reader, self._shared.settings.relationships, self._absent)
        except Problem as problem:
            # A CRD may gain the field or the subresource that it lacks.
            if problem.reason == "InvalidQuery" or target.spec.report_status:
                await rechecks.follow_crds(None)
            raise
        await rechecks.follow_crds(None if self._absent else kinds_used(rules))
        return rules

    async def _check_prunes(self, edit: EditCheck, target: RuleTarget) -> Problem | None:
        """None if the spec may prune what it leaves out; otherwise why the rule is stalled."""
        rechecks, began = self._rechecks, time.monotonic()
        live = partial(self._caches.live, target.identity)
        with flow(self.uid):
            await edit.count(rechecks.reader(target.identity), live, self._shared.settings.max_rows)
        # Labelling the objects can also make an edit harmless, so it is counted again then.
        rechecks.recount_delay = 10 * (time.monotonic() - began)
        if edit.is_mass_prune:
            stored = await rechecks.rule(target.name)
            if not stored or annotations_of(stored).get(CONFIRM) != edit.token:
                return edit.stall()
        rechecks.forget_objects()
        edit.accept(confirmed=edit.is_mass_prune)
        return None

    async def stop_loop(self) -> None:
        loops, self._loops, self._must_restart = self._loops, None, False
        if self._retry:
            self._retry.cancel()
        if loops:
            await loops.stop()
            if self._target:
                generation = self._target.resource.metadata.generation
                self.report.restart(generation, self._target.spec.to_dict())

    async def clean_up(self, rule: Obj | None) -> None:
        """Releases the rule's finalizers, prunes if its policy says so, and deletes its ledger.

        `rule` is the rule that is being deleted, or None if it has already gone.
        """
        target = await self.observe(rule) if rule else None
        await self.stop_loop()
        ledger, finalizers = await self._open()
        await finalizers.stop()
        try:
            await finalizers.release_all()
            if target:
                await self._give_back_overrides(target, ledger)
                await self._prune_all(target, ledger)
        except (Forbidden, Problem) as error:
            # A namespace that is being deleted may have taken the rule's rights with it.
            if not rule or clock.now() < deletion_began(rule) + self._shared.settings.max_hold:
                raise
            message = f"gave up cleaning up after the rule: {problem_from(error)}"
            message += f"; objects may keep the finalizer {finalizers.finalizer}"
            message += ", see `Stuck in Terminating` in docs/tasks/install.md"
            message += "; some fields stay overridden" if ledger.groups(OVERRIDES) else ""
            self.report.failed(Ref.to(RULES, rule), Problem("HoldExpired", message))
        await ledger.erase()

    async def _prune_all(self, target: RuleTarget, ledger: Ledger) -> None:
        spec = target.spec
        if spec.deletion_policy != "Delete" or spec.suspend or spec.dry_run:
            return
        for watched in dict.fromkeys(group[1:] for group in ledger.groups(*SECTIONS)):
            await self._ownership(target, watched, ledger).prune()

    async def _give_back_overrides(
        self, target: RuleTarget, ledger: Ledger, but_for: Container[str] = ()
    ) -> None:
        """Unlike all else that a rule owns, they never stay when no `reconcile` looks after them.

        `but_for` are the watched resources that still have one.
        """
        for group in ledger.groups(OVERRIDES):
            if group[1] not in but_for:
                overrides = self._ownership(target, group[1:], ledger).overrides
                await overrides.give_back_surplus(self._caches.live(target.identity))

    def _ownership(self, target: RuleTarget, watched: Key, ledger: Ledger) -> Ownership:
        writer = LimitedWriter(self._caches.writer(target.identity), target, ledger)
        live = partial(self._caches.live, target.identity)
        context = OwnerContext(ledger, writer, live, self.report.announce)
        return Ownership(Owner(target.name, watched, context))

    async def save(self) -> None:
        """Stops all work, and raises unless its progress is stored."""
        await self.stop_loop()
        if self._opened:
            await self._opened[1].stop()
            await self._opened[0].flush()

    async def close(self) -> None:
        self._rechecks.close()
        await self.stop_loop()
        if self._opened:
            await self._opened[1].stop()
            await self._opened[0].close()
        await self.report.close()
