"""Runs a Program's steps: it reads objects and works out the writes, but makes none."""

import weakref
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import partial
from typing import Any, assert_never

from kubewright.engine.compile.program import Program
from kubewright.engine.compile.steps import (
    AssignStep,
    ClauseStep,
    CreateStep,
    DeleteStep,
    MatchStep,
    ProjectStep,
    Search,
    UnwindStep,
)
from kubewright.engine.execute.intents import Intent, Intents, Keep, Merge
from kubewright.engine.execute.matcher import Matcher
from kubewright.engine.execute.projection import project
from kubewright.engine.execute.results import Result, shape_result
from kubewright.engine.execute.rowsets import RowSet, RowSets, check_row_count
from kubewright.engine.execute.subgraph import Subgraph
from kubewright.engine.execute.tables import Tables
from kubewright.language.evaluator import Env, Row
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.values.basic import TEXT_COPIES, GraphNode, weight
from kubewright.language.values.times import StatementTime
from kubewright.model.changes import Create, Patch
from kubewright.model.clock import clock
from kubewright.model.errors import KubewrightError
from kubewright.model.limits.container import memory_limit
from kubewright.model.limits.pacing import paced, reserve
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import Reader

MAX_ROWS = 1_000_000
_MOST_NOTICES = 100
_LONGEST_EXCERPT = 100


@dataclass(frozen=True, slots=True)
class Inputs:
    """What one run of a statement is given, besides the objects that it reads."""

    namespace: str = "default"
    """Empty for all namespaces."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    zone: tzinfo = UTC
    max_rows: int = MAX_ROWS
    conceal: bool = False
    """Treat every value as secret, whatever the statement reads."""
    graph: bool = False
    """Also give `Result.graph`, which costs a note for each relationship that is followed."""


class Decision:
    """One attempt at a statement: `decide` fills `intents`, and `result` gives what RETURN shows.

    Both wait for reads, so they must be called under `run_paced`.
    """

    def __init__(
        self, program: Program, reader: Reader, inputs: Inputs, watched: Obj | None
    ) -> None:
        self.program = program
        self.intents: list[Intent] = []
        self.clock = StatementTime(int(clock.now()), inputs.zone)
        self._max_rows = inputs.max_rows
        self._constants: Row = {}
        if (variable := program.statement.watched_variable) and program.watched and watched:
            self._constants[variable] = GraphNode(program.watched, watched)
        self._env = Env(self.clock, inputs.parameters, watched, program.sensitive or inputs.conceal)
        self.tables = Tables(program, reader, inputs.namespace, self._constants, self._env)
        self._graph = Subgraph() if inputs.graph else None
        self._matcher = Matcher(self.tables, self._env, inputs.max_rows, self._graph)
        # Weakly: a reference cycle would keep all that was read until a collection.
        matcher = weakref.proxy(self._matcher)
        self._env.exists = lambda pattern, row: matcher.exists(pattern, row)
        self._intents = Intents(program, self._env, inputs.namespace)
        self._rows = RowSets(self._constants, inputs.max_rows)
        self._all_or_none = program.statement.writes or not (
            program.returns and program.returns.independent
        )
        self._partial_match: str | None = None
        self._ordered = False

    @property
    def awaited(self) -> list[Ref]:
        """The objects that a MATCH which is not optional names, and that do not exist."""
        return list(self._matcher.awaited)

    @property
    def notices(self) -> list[str]:
        """What the user must be told although the statement did not fail, one sentence each."""
        notices = [*self.program.notices, *self._env.notices]
        if (more := len(notices) - _MOST_NOTICES) > 1:
            return [*notices[:_MOST_NOTICES], f"{more:,} more notices are left out"]
        return notices

    def with_tokens_of(self, earlier: "Decision | None") -> "Decision":
        """Keeps the random tokens of an earlier attempt, some of which may be written already."""
        if earlier:
            self._env.tokens = earlier._env.tokens
        return self

    def decide(self) -> None:
        self.tables.prefetch()
        for clause in self.program.clauses:
            for step in clause.steps:
                self._step(step)
            if self._all_or_none and self._rows.empty:
                self._rows.clear()
        if self.program.statement.writes:
            self._matcher.check_relationships()
        self.intents = self._intents.all()
        if self.intents and memory_limit():
            reserve(TEXT_COPIES * max(weight(_sent(each)) for each in paced(self.intents)))
        if self._partial_match and self._rows.empty:
            outcome = "nothing more was written" if self.intents else "nothing was written"
            advice = "to act on each alone, write two statements"
            self._env.notices = {
                f"{outcome}: {self._partial_match}; {advice}": None
            } | self._env.notices

    def result(self, written: Mapping[Ref, Obj]) -> Result:
        """What RETURN gives, with these objects as they stand after the statement's writes."""
        if written and self.program.returns:
            for each in self._rows.sets:
                current = partial(_as_written, written, {})
                each.rows = [{k: current(v) for k, v in row.items()} for row in paced(each.rows)]
        result = shape_result(
            self.program,
            self._rows,
            self._constants,
            self._env,
            self._graph,
            ordered=self._ordered,
        )
        self._matcher.check_relationships()  # only now, since RETURN may hold a pattern
        result.notices = self.notices
        self._rows.clear()  # callers keep the decision while their next statement runs
        return result

    def _step(self, step: ClauseStep) -> None:
        rows = self._rows
        match step:
            case MatchStep():
                self._match(step)
            case UnwindStep():
                self._unwind(step, rows.having(step.variables))
            case ProjectStep():
                self._with(step, rows.combined())
            case CreateStep():
                current, create = rows.having(step.variables), self._intents.create
                current.slots.add(step.slot)
                current.rows = [
                    {**row, step.slot: create(step, row)} for row in paced(current.rows)
                ]
            case AssignStep():
                for row in paced(rows.having(step.variables).rows):
                    self._intents.assign(step, row)
            case DeleteStep():
                for row in paced(rows.having(step.variables).rows):
                    self._intents.delete(step.target, row)
            case _:
                assert_never(step)

    def _match(self, step: MatchStep) -> None:
        rows, failure = self._rows, None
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
        if len(rows.sets) > 1 and self.program.statement.writes:
            self._partial_match = _partial_match(rows.sets) or self._partial_match

    def _search(self, search: Search, *, optional: bool) -> None:
        variables = search.variables
        current = self._rows.combined() if variables is None else self._rows.to_extend(variables)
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
        sets = self._rows.sets
        if not self.program.statement.writes or any(each.rows and each.chains for each in sets):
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

    def _with(self, step: ProjectStep, current: RowSet) -> None:
        env = self._env
        names = [column.name for column in step.columns]
        lines = project(step, current.rows, self._constants, env, ordered=self._ordered)
        current.rows, current.slots = [], set(names) - self._constants.keys()
        for cells, row in paced(lines):
            columns = dict(zip(names, cells, strict=True))
            if not step.where or step.where.holds(row | columns, env):
                current.rows.append(self._constants | columns)
        self._ordered |= bool(step.order)


def _sent(intent: Intent) -> Obj:
    """What its request spells out. A string that is held once may be there many times."""
    if isinstance(intent, Create | Merge):
        return intent.body
    if isinstance(intent, Patch):
        return intent.patch
    return intent.fields if isinstance(intent, Keep) else {}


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


def _as_written(written: Mapping[Ref, Obj], lists: dict[int, list[Any]], value: Any) -> Any:
    """`lists` holds those that are done, since many rows may share one."""
    if type(value) is GraphNode:
        return GraphNode(value.kind, written.get(value.ref, value.obj))
    if type(value) is not list:
        return value
    if id(value) not in lists:
        lists[id(value)] = [_as_written(written, lists, item) for item in paced(value)]
    return lists[id(value)]
