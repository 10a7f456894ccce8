"""Reads and decides: runs a plan's clauses over rows, and writes nothing."""

import weakref
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import partial
from typing import Any

from kubewright.engine.compile.steps import Plan, Search
from kubewright.engine.execute.intents import Intent, Intents, Keep, Merge
from kubewright.engine.execute.matcher import Matcher
from kubewright.engine.execute.projection import project
from kubewright.engine.execute.results import Result, shape_result
from kubewright.engine.execute.rowsets import RowSet, RowSets, check_row_count
from kubewright.engine.execute.subgraph import Subgraph
from kubewright.engine.execute.tables import Tables
from kubewright.language.evaluator import Env, Row, evaluate, holds
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import QueryError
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
    """One pass over one statement. Its methods run under `run_paced`."""

    def __init__(self, plan: Plan, reader: Reader, inputs: Inputs, watched: Obj | None) -> None:
        self.plan = plan
        self.intents: list[Intent] = []
        self.clock = StatementTime(int(clock.now()), inputs.zone)
        self._max_rows = inputs.max_rows
        self._first: Row = {}
        if plan.statement.has_self and plan.watched and watched:
            self._first[s.SELF] = GraphNode(plan.watched, watched)
        self._env = Env(self.clock, inputs.parameters, watched, plan.sensitive or inputs.conceal)
        self.tables = Tables(plan, reader, inputs.namespace, self._first, self._env)
        self._graph = Subgraph() if inputs.graph else None
        self._matcher = Matcher(self.tables, self._env, inputs.max_rows, self._graph)
        # Weakly, here and in `sources`: a cycle would keep all that was read until a collection.
        matcher = weakref.proxy(self._matcher)
        self._env.exists = lambda test, row: matcher.exists(test, row)
        self._asked = Intents(plan, self._env, inputs.namespace)
        self._rows = RowSets(self._first, inputs.max_rows)
        self._all_or_none = plan.statement.writes or not plan.independent
        self._unmatched: str | None = None
        self._ordered = False

    @property
    def awaited(self) -> list[Ref]:
        return list(self._matcher.awaited)

    @property
    def notices(self) -> list[str]:
        """What the user must be told although the statement did not fail, one sentence each."""
        notices = [*self.plan.notices, *self._env.notices]
        if (more := len(notices) - _MOST_NOTICES) > 1:
            return [*notices[:_MOST_NOTICES], f"{more:,} more notices are left out"]
        return notices

    def following(self, earlier: "Decision | None") -> "Decision":
        """Keeps the random tokens of an earlier pass, some of which may be written already."""
        if earlier:
            self._env.tokens = earlier._env.tokens
        return self

    def decide(self) -> None:
        self.tables.fetch_ahead()
        for clause in self.plan.statement.clauses:
            self._clause(clause)
            if self._all_or_none and self._rows.empty:
                self._rows.clear()
        if self.plan.statement.writes:
            self._matcher.check_relationships()
        self.intents = self._asked.all()
        if self.intents and memory_limit():
            reserve(TEXT_COPIES * max(weight(_sent(each)) for each in paced(self.intents)))
        if self._unmatched and self._rows.empty:
            outcome = "nothing more was written" if self.intents else "nothing was written"
            advice = "to act on each alone, write two statements"
            self._env.notices = {
                f"{outcome}: {self._unmatched}; {advice}": None
            } | self._env.notices

    def result(self, written: Mapping[Ref, Obj]) -> Result:
        """What RETURN gives, with these objects as they stand after the statement's writes."""
        if written and self.plan.statement.returns:
            for each in self._rows.sets:
                current = partial(_as_written, written, {})
                each.rows = [{k: current(v) for k, v in row.items()} for row in paced(each.rows)]
        result = shape_result(
            self.plan,
            self._rows,
            self._first,
            self._env,
            self._graph,
            ordered=self._ordered,
        )
        self._matcher.check_relationships()  # only now, since RETURN may hold a pattern
        result.notices = self.notices
        self._rows.clear()  # callers keep the decision while their next statement runs
        return result

    def _clause(self, clause: s.Clause) -> None:
        rows = self._rows
        match clause:
            case s.MatchClause():
                self._match(clause)
            case s.UnwindClause():
                self._unwind(clause, self._rows_for(clause))
            case s.WithClause():
                self._with(clause, rows.combined())
            case s.CreateClause():
                for chain in clause.chains:
                    self._create(chain, self._rows_for(chain), merge=clause.merge)
            case s.SetClause():
                for assignment in clause.assignments:
                    for row in paced(rows.read_by(assignment).rows):
                        self._asked.assign(assignment, row, keep=clause.keep)
            case s.DeleteClause():
                for variable in clause.variables:
                    for row in paced(rows.read_by(variable).rows):
                        self._asked.delete(variable, row)

    def _rows_for(self, node: s.Syntax) -> RowSet:
        """A random token differs for each combination of rows, whatever else is read."""
        if len(self._rows.sets) > 1 and s.is_random(node):
            return self._rows.combined()
        return self._rows.read_by(node)

    def _match(self, clause: s.MatchClause) -> None:
        rows, failure = self._rows, None
        if self._all_or_none and rows.empty:
            return
        for search in self.plan.searches[clause]:
            if self._all_or_none and rows.empty:
                self._probe(search)
                continue
            try:
                self._search(search, optional=clause.optional)
            except QueryError as error:
                failure = failure or error
        # A condition can fail only on a complete match, and there is none if a chain is empty.
        if failure and not (self._all_or_none and rows.empty):
            raise failure
        if len(rows.sets) > 1 and self.plan.statement.writes:
            self._unmatched = _partial_match(rows.sets) or self._unmatched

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

    def _probe(self, search: Search) -> None:
        """No row is left, so this only finds out whether the user should hear of a near miss."""
        sets = self._rows.sets
        if not self.plan.statement.writes or any(each.rows and each.chains for each in sets):
            return
        if search.variables is None or not search.variables <= set(search.new_slots):
            return
        awaited = dict(self._matcher.awaited)
        with suppress(KubewrightError):
            found = self._matcher.search(search, [self._first])
            if found and search.new_slots:
                sets.append(RowSet(found[:1], chains=search.chains))
        self._matcher.awaited = awaited

    def _unwind(self, clause: s.UnwindClause, current: RowSet) -> None:
        rows: list[Row] = []
        for row in paced(current.rows):
            value = evaluate(clause.source, row, self._env)
            items = value if type(value) is list else [] if value is None else [value]
            check_row_count(len(rows) + len(items), self._max_rows)
            rows += [{**row, clause.variable.name: item} for item in paced(items)]
        current.rows = rows
        current.slots.add(clause.variable.name)

    def _with(self, clause: s.WithClause, current: RowSet) -> None:
        projection, env = clause.projection, self._env
        names = [item.column for item in projection.items]
        lines = project(projection, current.rows, self._first, env, ordered=self._ordered)
        current.rows, current.slots = [], set(names) - self._first.keys()
        for cells, row in paced(lines):
            columns = dict(zip(names, cells, strict=True))
            if not clause.where or holds(clause.where, row | columns, env):
                current.rows.append(self._first | columns)
        self._ordered |= bool(projection.order)

    def _create(self, chain: s.Chain, current: RowSet, *, merge: bool) -> None:
        making = self.plan.creates[chain]
        slot = making.node.slot
        current.slots.add(slot)
        current.rows = [
            {**row, slot: self._asked.create(making, row, merge=merge)}
            for row in paced(current.rows)
        ]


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


def _excerpt(chains: list[s.Chain]) -> str:
    text = " ".join(", ".join(chain.span.text for chain in chains).split())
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
