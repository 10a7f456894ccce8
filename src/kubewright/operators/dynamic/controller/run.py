"""One run of one of a rule's queries, for one watched object."""

import asyncio
from collections.abc import Iterator
from functools import cached_property
from typing import get_args

from msgspec.structs import replace

from kubewright.engine.compile.compiler import compile_statement
from kubewright.engine.compile.program import Program
from kubewright.engine.execute.decision import Decision, Inputs
from kubewright.engine.execute.executor import Executor, View
from kubewright.engine.execute.intents import Intent, Keep, Merge, Override
from kubewright.engine.execute.results import Result
from kubewright.engine.execute.write_rows import WriteRows
from kubewright.kube.api.errors import Absent
from kubewright.model.changes import Change, Create, Delete, Patch, Writer, Written
from kubewright.model.errors import Forbidden, Invalid, Stale
from kubewright.model.fields import Fields
from kubewright.model.objects import Obj, Ref, is_terminating, uid_of
from kubewright.model.overlay import Overlay
from kubewright.model.reader import Reader, read_one
from kubewright.model.values.patches import leaves
from kubewright.operators.dynamic.controller.context import RunContext
from kubewright.operators.dynamic.controller.troubles import Troubles
from kubewright.operators.dynamic.controller.unowned_writes import UnownedWrites
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.rule import CompiledRule
from kubewright.operators.dynamic.state.kept_conditions import conditions_in
from kubewright.operators.dynamic.state.owner import Owner, OwnerContext, key_for
from kubewright.operators.dynamic.state.ownership import Ownership
from kubewright.operators.dynamic.triggers.base import Trigger
from kubewright.operators.dynamic.triggers.reconcile import Reconcile
from kubewright.runtime.cache.live import Reads
from kubewright.runtime.controller.outcomes import State
from kubewright.runtime.ownership.namespaces import is_namespace
from kubewright.runtime.telemetry.notifications import Rows
from kubewright.runtime.time_limit import time_limit

_WRITES_AT_ONCE = 16


class _Recorder:
    """A writer that lists the writes that changed something."""

    def __init__(self, writer: Writer) -> None:
        self.written: list[Written] = []
        self._writer = writer

    async def write(self, change: Change) -> Written:
        written = await self._writer.write(change)
        if written.action != "unchanged":
            self.written.append(written)
        return written


class Run(Executor):
    """Carries out the trigger's query, statement by statement, and then prunes.

    `gone` says that `watched` is only the last that was seen of it.
    """

    def __init__(
        self,
        rule: CompiledRule,
        trigger: type[Trigger],
        watched: Obj,
        context: RunContext,
        *,
        gone: bool = False,
    ) -> None:
        self.field = trigger.field
        self._trigger = trigger
        self._reconciles = trigger.reconciles
        self._writer = _Recorder(context.writer)
        self.written = self._writer.written
        self.wake_at: int | None = None
        """The next second at which the same objects could give another decision."""
        self.notices: list[str] = []
        """What its statements had to say without failing, also if a later one failed."""
        self.rows = Rows()
        """What a handler's statements returned, without what may be secret."""
        self._rule = rule
        self._context = context
        self._watched = watched
        self._ref = Ref.to(rule.kind, watched)
        self._fields = rule.viewed_fields[trigger.field]
        self._gone = gone
        self._troubles = Troubles(trigger.field, reconciles=trigger.reconciles)
        self._write_rows: WriteRows | None = None
        self._has_created = self._always_live = False
        self._is_live = False
        """Whether the decision that is being carried out read from the API server itself."""
        self._program: Program

    @classmethod
    def for_departed(cls, rule: CompiledRule, ref: Ref, context: RunContext) -> "Run":
        """To `abandon` an object that is gone or no longer selected."""
        name = {"metadata": {"namespace": ref.namespace, "name": ref.name}}
        return cls(rule, Reconcile, name, context, gone=True)

    def _new_owner(self) -> Owner:
        context, target = self._context, self._rule.target
        needs = OwnerContext(
            context.records,
            self._writer,
            context.live,
            context.announce,
            context.rule_exists if target.spec.adopt else None,
            context.finalizer_for,
            target.spec.report_status,
        )
        return Owner(target.name, key_for(self._ref), needs)

    @cached_property
    def _ownership(self) -> Ownership:
        return Ownership(self._new_owner())

    @cached_property
    def _unowned(self) -> UnownedWrites:
        """On a deletion, the garbage collector would take a new object at once."""
        target, reconciles = self._rule.target, self._reconciles
        collected = not (self._trigger.on_deletion or reconciles or target.watches_itself)
        return UnownedWrites(
            self._new_owner(),
            target.manager,
            self._ref,
            self._watched,
            reconciles=reconciles,
            collected=collected,
        )

    async def run(self) -> None:
        """Raises Stale to be run again at once, or a Problem."""
        timeout = asyncio.timeout(None)
        try:
            async with time_limit(timeout, self._rule.timeout):
                with self._troubles.as_problem():
                    await self._statements()
                    if self._reconciles:
                        await self._prune()
        except TimeoutError:
            if not timeout.expired():
                raise
            limit = self._rule.target.spec.timeout
            raise Problem(
                "Timeout", f"{self.field}: ran for more than {limit} (spec.timeout)"
            ) from None

    @property
    def troubles(self) -> list[Problem]:
        """What it waits for, and what a `reconcile` had to leave alone."""
        waits = self._troubles.waits(self._watched)
        return waits + self._troubles.left_open(self._ownership) if self._reconciles else waits

    @property
    def is_waiting(self) -> bool:
        """Whether it waits for anything. Then its prunes are not yet known."""
        return any(each.reason == "Waiting" for each in self.troubles)

    async def abandon(self) -> None:
        """Prunes all that is owned for an object, once the server confirms that it has left."""
        target, live = self._rule.target, self._context.live()
        with self._troubles.as_problem():
            if target.covers(self._ref.namespace):
                current = await read_one(live, self._ref, target.selector_fields)
                if current and target.selects(current):
                    raise Stale(f"{self._ref} is watched after all")
            await self._ownership.prune()

    async def _statements(self) -> None:
        rule, context, troubles = self._rule, self._context, self._troubles
        for statement in rule.queries[self.field]:
            self._program = program = rule.programs.get(statement) or await compile_statement(
                statement, context.cached, rule.custom, rule.kind, self._watched
            )
            troubles.begin(program)
            decision, result = await self._execute_in_stages(program)
            self.notices += [each for each in decision.notices if each not in self.notices]
            self.wake_at = min(filter(None, (self.wake_at, decision.clock.wake_at)), default=None)
            troubles.awaited |= dict.fromkeys(decision.awaited)
            troubles.raise_refusals()
            if decision.stop:
                troubles.stop = decision.stop
                break
            if result.rows and not self._reconciles:
                self.rows.add(_masked_rows(program, result), len(result.rows))
            if context.statement_delay:
                await asyncio.sleep(context.statement_delay)
        if self._reconciles:
            troubles.raise_failures(self._ownership)

    async def _execute_in_stages(self, program: Program) -> tuple[Decision, Result]:
        """What is stated before a WAIT UNTIL is written before its condition is judged."""
        written_until = 0
        while True:
            inputs = Inputs(
                self._rule.namespace_for(self._trigger, self._watched),
                zone=self._rule.zone,
                max_rows=self._context.max_rows,
                write_rows=self._reconciles,
                written_until=written_until,
                unsettled=self._troubles.unsettled,
            )
            decision, result = await self.execute(program, inputs)
            if not decision.stop or decision.stop.is_false:
                return decision, result
            written_until = decision.stop.condition.start

    async def _prune(self) -> None:
        if (
            self._troubles.awaited
            or self._troubles.stop
            or self._gone
            or not self._ownership.has_surplus
        ):
            return
        if self._always_live:
            if self._context.before_prune:
                self._context.before_prune()
            await self._ownership.prune()
            return
        # "No longer stated" may be the cache's lag, so the whole run is made again without it.
        self._always_live = True
        del self._ownership
        self.notices.clear()
        await self._statements()
        await self._prune()

    async def view(self, *, live: bool) -> View:
        self._is_live = live or self._always_live
        reader = self._context.live() if self._is_live else self._context.cached
        if self._rule.target.watches_itself:
            return View(reader, self._watched)
        if self._reconciles and (ended := self._ownership.objects.ended_jobs):
            reader = Overlay(reader, ended)
        if not self._gone:
            current = await read_one(reader, self._ref, self._fields)
            if current and uid_of(current) == uid_of(self._watched):
                if not self._rule.target.selects(current) and not self._wrote_watched():
                    raise Stale(f"{self._ref} is no longer selected")
                self._watched = current
                return View(reader, current)
            if self._reconciles and not self._wrote_watched():
                raise Stale(f"{self._ref} is gone")
            self._gone = True
        # Another object may have its name by now, and this event is not about that one.
        return View(Overlay(reader, {self._ref: None}), self._watched)

    def _wrote_watched(self, action: str | None = None) -> bool:
        return any(w.change.ref == self._ref and action in (None, w.action) for w in self.written)

    def needs_live_check(self, decision: Decision) -> bool:
        if self._always_live:
            return False
        if decision.tables.missed and not self._reconciles:
            return True  # an event is handled once, so it must not miss what was just created
        deletes = [i for i in decision.intents if isinstance(i, Delete)]
        deletes = [each for each in deletes if not is_terminating(each.before)]
        if not deletes:
            return False
        program = decision.program
        about_another = program.uses_watched and any(each.ref != self._ref for each in deletes)
        return about_another or not program.deletes_rest_on_target

    async def before_writes(self, decision: Decision) -> None:
        self._write_rows = decision.write_rows
        self._troubles.forget_refusals()

    def concurrency(self, verb: type[Intent]) -> int:
        return _WRITES_AT_ONCE if self._reconciles and verb in (Merge, Keep) else 1

    async def commit(self, intent: Intent, reader: Reader) -> Written | None:
        """In `reconcile`, a refusal holds up only its own rows, and fails the statement later."""
        ref, rows, troubles = intent.ref, self._write_rows, self._troubles
        if self._gone and self._is_too_late(intent):
            return None
        if is_stated := isinstance(intent, Create | Merge):
            troubles.unsettled.add(ref)
        if rows and rows.is_held_up(ref, is_stated=is_stated):
            return None
        troubles.writing(ref)
        try:
            if not self._may_write(intent):
                return None
            written = await self._write(intent, reader)
        except (Invalid, Forbidden, Absent) as error:
            if any(cause.reason == "NamespaceTerminating" for cause in error.causes):
                return None
            troubles.refused(ref, error)
            if rows:
                rows.refuse(ref)
            else:
                troubles.raise_refusals()
            return None
        if is_stated and not (self._reconciles and self._ownership.objects.is_unsettled(ref)):
            troubles.unsettled.discard(ref)
        return written

    async def _write(self, intent: Intent, reader: Reader) -> Written | None:
        reads, statement = Reads(reader, self._is_live, self._context.live), self._program.statement
        match intent:
            case Merge() if self._reconciles:
                return await self._ownership.objects.merge(intent, self._watched, reads, statement)
            case _ if self._reconciles and intent.ref in self._ownership.objects.ended_jobs:
                return None  # it is only remembered
            case Override():
                return await self._ownership.override(intent, self._read_of(intent.ref), reader)
            case Keep():
                self._check_conditions(intent)
                return await self._ownership.keep(
                    intent, self._read_of(intent.ref), reads, statement
                )
            case Merge():
                return await self._unowned.merge(intent, reader, self._read_of(intent.ref))
            case Create():
                self._has_created = True
                return await self._unowned.create(intent, reader, self._program)
            case Patch():
                named = Fields.of(*(path for path, _ in leaves(intent.patch) if path))
                read = self._read_of(intent.ref) | named
                intent = replace(intent, manager=self._rule.target.manager, read=read)
        return await self._writer.write(intent)

    def _check_conditions(self, intent: Keep) -> None:
        if intent.ref == self._ref and self._rule.target.spec.report_status:
            types = {each["type"] for each in conditions_in(intent.fields) or ()}
            if taken := sorted(types.intersection(get_args(State))):
                message = f"reconcile: reportStatus writes the condition {taken[0]}"
                raise Problem("InvalidSpec", message)

    def _may_write(self, intent: Intent) -> bool:
        """Once `reconcile` has met someone else's Namespace, it only sees to those that it owns.

        Anything else, such as a ClusterRoleBinding, may have been meant for the one that it lacks.
        """
        ref = intent.ref
        if self._has_created:
            self._unowned.created.check(ref)
        namespaces = (
            self._ownership.objects.namespaces if self._reconciles else self._unowned.merged
        )
        if self._reconciles and namespaces.taken:
            return ref.namespace in namespaces.owned or (
                is_namespace(ref) and type(intent) is Merge
            )
        namespaces.check(ref)
        return True

    def _read_of(self, ref: Ref) -> Fields:
        read = self._program.fields_of(ref.kind)
        return read | self._rule.target.selector_fields if ref == self._ref else read

    def _is_too_late(self, intent: Intent) -> bool:
        """An object that is gone is no reason to delete anything, unless that is the event."""
        expected = self._trigger.on_deletion or self._wrote_watched("deleted")
        return intent.ref == self._ref or (isinstance(intent, Delete) and not expected)


def _masked_rows(program: Program, result: Result) -> Iterator[Obj]:
    shown = program.plain_columns if program.sensitive else result.columns
    for row in result.rows:
        cells = zip(result.columns, row, strict=True)
        yield {name: cell if name in shown else "(hidden)" for name, cell in cells}
