"""Runs the clauses of a statement, or of a subquery, over rows. Runs under `run_paced`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, assert_never

from kubewright.engine.compile.steps import (
    AssignStep,
    Block,
    CallStep,
    ClauseStep,
    CompiledClause,
    CreateStep,
    DeleteStep,
    MatchStep,
    ProjectStep,
    Search,
    SubqueryPlan,
    UnwindStep,
    WaitStep,
)
from kubewright.engine.execute.intents import Intents
from kubewright.engine.execute.matcher import Matcher
from kubewright.engine.execute.projection import project
from kubewright.engine.execute.rowsets import RowSet, RowSets, check_row_count
from kubewright.engine.execute.tables import FunctionReads, Tables
from kubewright.engine.execute.waits import Stop, Waits
from kubewright.engine.execute.write_rows import WriteRows
from kubewright.language.environment import Env, Row
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.values.basic import identity, unique
from kubewright.model.errors import KubewrightError
from kubewright.model.limits.pacing import paced

_LONGEST_EXCERPT = 100


class StatementRun:
    """What the clauses of one attempt at a statement share, and what its expressions read through.

    `constants` holds the variables that every row of every subquery has.
    """

    def __init__(
        self,
        tables: Tables,
        matcher: Matcher,
        intents: Intents,
        env: Env,
        constants: Row,
        max_rows: int,
        write_rows: WriteRows | None,
    ) -> None:
        self.write_rows = write_rows
        self.matcher = matcher
        self.intents = intents
        self.env = env
        self.max_rows = max_rows
        self.objects = FunctionReads(tables)
        self.exists = matcher.exists
        self._program = tables.program
        self._constants = constants
        self._known: dict[SubqueryPlan, list[list[Any]]] = {}

    def subquery(self, written: Span, row: Row) -> list[list[Any]]:
        return self.rows_of(self._program.subqueries[written.start], row)

    def rows_of(self, plan: SubqueryPlan, outer: Row) -> list[list[Any]]:
        """The cells of each, in the order of the first part's columns."""
        if plan in self._known:
            return self._known[plan]
        first = plan.blocks[0].returns
        names = [column.name for column in first.columns] if first else []
        rows: list[list[Any]] = []
        for block in plan.blocks:
            rows += self._block(block, outer, names)
            check_row_count(len(rows), self.max_rows)
        if plan.distinct and names:
            rows = unique((identity(cells), cells) for cells in paced(rows))
        if plan.is_constant:
            self._known[plan] = rows
        return rows

    def _block(self, block: Block, outer: Row, names: list[str]) -> list[list[Any]]:
        start = self._constants | {name: outer[name] for name in block.imports}
        constants = start if block.keeps_imports else self._constants
        runner = ClauseRunner(self, constants, start=start)
        runner.run(block.clauses)
        rows = runner.rows.combined().rows
        if not block.returns:
            return [[] for _ in rows]
        lines = project(block.returns, rows, constants, self.env, ordered=runner.ordered)
        own = [column.name for column in block.returns.columns]
        positions = list(map(own.index, names))
        return [[line.cells[position] for position in positions] for line in paced(lines)]


class ClauseRunner:
    """The rows of a statement or of one part of a subquery, as each clause leaves them.

    Without `all_or_none`, a chain that matches nothing leaves the others' rows. With `explains`,
    it finds out which chains matched when another did not.
    """

    def __init__(
        self,
        run: StatementRun,
        constants: Row,
        *,
        start: Row | None = None,
        all_or_none: bool = True,
        explains: bool = False,
        waits: Waits | None = None,
    ) -> None:
        self.rows = RowSets(constants, run.max_rows)
        self.rows.sets[0].rows = [start or constants]
        self.ordered = False
        """Whether an ORDER BY has arranged the rows."""
        self.partial_match: str | None = None
        self.stop: Stop | None = None
        self._waits = waits
        self._run = run
        self._matcher, self._intents, self._env = run.matcher, run.intents, run.env
        self._max_rows = run.max_rows
        self._constants = constants
        self._all_or_none = all_or_none
        self._explains = explains

    def run(self, clauses: Sequence[CompiledClause]) -> None:
        for clause in clauses:
            for step in clause.steps:
                self._step(step)
            if self.stop:
                return
            if self._all_or_none and self.rows.empty:
                self.rows.clear()

    def _step(self, step: ClauseStep) -> None:
        rows, write_rows = self.rows, self._run.write_rows
        match step:
            case MatchStep():
                self._match(step)
            case UnwindStep():
                self._unwind(step, rows.having(step.variables))
            case ProjectStep():
                self._with(step, rows.combined())
            case CallStep():
                self._call(step, rows.combined())
            case CreateStep():
                current, create = rows.having(step.variables), self._intents.create
                current.slots.add(step.slot)
                current.rows = [
                    {**row, step.slot: create(step, row)} for row in paced(current.rows)
                ]
                if write_rows:
                    write_rows.note_stated(step, current.rows)
            case AssignStep():
                for row in paced(rows.having(step.variables).rows):
                    if (ref := self._intents.assign(step, row)) and write_rows:
                        write_rows.note(step.span, row, ref)
            case DeleteStep():
                for row in paced(rows.having(step.variables).rows):
                    if (ref := self._intents.delete(step, row)) and write_rows:
                        write_rows.note(step.target.span, row, ref)
            case WaitStep():
                assert self._waits
                self.stop = self._waits.check(step, rows)
            case _:
                assert_never(step)

    def _match(self, step: MatchStep) -> None:
        rows, failure = self.rows, None
        if self._all_or_none and rows.empty:
            return
        for search in step.searches:
            if self._all_or_none and rows.empty:
                self._note_partial_match(search)
                continue
            try:
                self._search(search, optional=step.optional)
            except QueryError as error:
                failure = failure or error
        # A condition can fail only on a complete match, and there is none if a chain is empty.
        if failure and not (self._all_or_none and rows.empty):
            raise failure
        if len(rows.sets) > 1 and self._explains:
            self.partial_match = _partial_match(rows.sets) or self.partial_match

    def _search(self, search: Search, *, optional: bool) -> None:
        variables = search.variables
        current = self.rows.combined() if variables is None else self.rows.to_extend(variables)
        new_slots = search.new_slots
        current.slots.update(new_slots)
        if optional:
            found, nulls = [], dict.fromkeys(new_slots)
            for row in current.rows:
                found += self._matcher.search(search, [row]) or [row | nulls]
                check_row_count(len(found), self._max_rows)
            current.rows = found
        else:
            current.rows = self._matcher.search(search, current.rows)
            current.chains += search.chains if new_slots else ()

    def _note_partial_match(self, search: Search) -> None:
        """Another chain found nothing. If this one matches, a notice says why nothing changed."""
        sets = self.rows.sets
        if not self._explains or any(each.rows and each.chains for each in sets):
            return
        if search.variables is None or not search.variables <= set(search.new_slots):
            return
        awaited = dict(self._matcher.awaited)
        with suppress(KubewrightError):
            found = self._matcher.search(search, [self._constants])
            if found and search.new_slots:
                sets.append(RowSet(found[:1], chains=search.chains))
        self._matcher.awaited = awaited

    def _unwind(self, step: UnwindStep, current: RowSet) -> None:
        rows: list[Row] = []
        for row in paced(current.rows):
            value = step.source.evaluate(row, self._env)
            items = value if type(value) is list else [] if value is None else [value]
            check_row_count(len(rows) + len(items), self._max_rows)
            rows += [{**row, step.slot: item} for item in paced(items)]
        current.rows = rows
        current.slots.add(step.slot)

    def _call(self, step: CallStep, current: RowSet) -> None:
        rows: list[Row] = []
        nothing = [[None] * len(step.columns)] * (step.optional or not step.columns)
        for row in paced(current.rows):
            returned = self._run.rows_of(step.subquery, row)
            found = returned if returned and step.columns else nothing
            check_row_count(len(rows) + len(found), self._max_rows)
            rows += (row | dict(zip(step.columns, cells, strict=True)) for cells in paced(found))
        current.rows = rows
        current.slots.update(step.columns)

    def _with(self, step: ProjectStep, current: RowSet) -> None:
        env = self._env
        names = [column.name for column in step.columns]
        lines = project(step, current.rows, self._constants, env, ordered=self.ordered)
        current.rows, current.slots = [], set(names) - self._constants.keys()
        marked = None if step.groups or step.distinct else self._run.write_rows
        for cells, row in paced(lines):
            columns = dict(zip(names, cells, strict=True))
            if not step.where or step.where.holds(row | columns, env):
                current.rows.append(self._constants | columns)
                if marked:
                    current.rows[-1] |= marked.marks_of(row)
        self.ordered |= bool(step.order)


def _partial_match(sets: list[RowSet]) -> str | None:
    """Says which chains matched and which did not, if there are both."""
    found, missing = (
        [chain for each in sets if bool(each.rows) is has_rows for chain in each.chains]
        for has_rows in (True, False)
    )
    if not found or not missing:
        return None
    return f"{_excerpt(found)} matched, but {_excerpt(missing)} did not"


def _excerpt(chains: list[Span]) -> str:
    text = " ".join(", ".join(chain.text for chain in chains).split())
    return text if len(text) <= _LONGEST_EXCERPT else text[: _LONGEST_EXCERPT - 3] + "..."
