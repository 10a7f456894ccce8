"""Reads and decides: runs a plan's clauses over rows, and writes nothing."""

import time
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import partial
from typing import Any

from kubewright.graph.intents import Intent, Intents
from kubewright.graph.matcher import Matcher, check_row_count
from kubewright.graph.plan import Plan
from kubewright.graph.projection import project
from kubewright.graph.results import Result, RowSet, shape_result
from kubewright.graph.sources import Tables
from kubewright.graph.subgraph import Subgraph
from kubewright.language import syntax as s
from kubewright.language.evaluator import Env, Row, evaluate, holds
from kubewright.language.times import Clock
from kubewright.language.values import Node
from kubewright.model.objects import Obj, Ref
from kubewright.model.pacing import paced
from kubewright.model.reader import Reader

MAX_ROWS = 1_000_000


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
        self.clock = Clock(int(time.time()), inputs.zone)
        self._max_rows = inputs.max_rows
        self._first: Row = {}
        if plan.statement.has_self and plan.watched and watched:
            self._first[s.SELF] = Node(plan.watched, watched)
        self._env = Env(self.clock, inputs.parameters, watched, plan.sensitive or inputs.conceal)
        self.tables = Tables(plan, reader, inputs.namespace, self._first, self._env)
        self._graph = Subgraph() if inputs.graph else None
        self._matcher = Matcher(self.tables, self._env, inputs.max_rows, self._graph)
        # Weakly, here and in `sources`: a cycle would keep all that was read until a collection.
        matcher = weakref.proxy(self._matcher)
        self._env.exists = lambda test, row: matcher.exists(test, row)
        self._asked = Intents(plan, self._env, inputs.namespace)
        self._sets = [RowSet([self._first], set(self._first))]
        self._ordered = False

    @property
    def awaited(self) -> list[Ref]:
        return list(self._matcher.awaited)

    @property
    def notices(self) -> list[str]:
        """What the user must be told although the statement did not fail, one sentence each."""
        return list(self._env.notices)

    def following(self, earlier: "Decision | None") -> "Decision":
        """Keeps the random tokens of an earlier pass, some of which may be written already."""
        if earlier:
            self._env.tokens = earlier._env.tokens
        return self

    def decide(self) -> None:
        self.tables.fetch_ahead()
        for clause in self.plan.statement.clauses:
            self._clause(clause)
        if self.plan.statement.writes:
            self._matcher.check_relationships()
        self.intents = self._asked.all()

    def result(self, written: Mapping[Ref, Obj]) -> Result:
        """What RETURN gives, with these objects as they stand after the statement's writes."""
        if written and self.plan.statement.returns:
            for each in self._sets:
                current = partial(_as_written, written, {})
                each.rows = [{k: current(v) for k, v in row.items()} for row in paced(each.rows)]
        result = shape_result(
            self.plan.statement,
            self._sets,
            self._first,
            self._env,
            self._graph,
            ordered=self._ordered,
        )
        self._matcher.check_relationships()  # only now, since RETURN may hold a pattern
        result.notices = self.notices
        return result

    def _holding(self, slot: str) -> RowSet:
        return next((each for each in self._sets if slot in each.slots), self._sets[0])

    def _clause(self, clause: s.Clause) -> None:
        match clause:
            case s.Match():
                self._match(clause)
            case s.Unwind():
                self._unwind(clause, self._sets[0])
            case s.With():
                self._with(clause, self._sets[0])
            case s.Create():
                for chain in clause.chains:
                    self._create(chain, merge=clause.merge)
            case s.Set():
                for assignment in clause.assignments:
                    for row in paced(self._holding(assignment.variable).rows):
                        self._asked.assign(assignment, row, keep=clause.keep)
            case s.Delete():
                for variable in clause.variables:
                    for row in paced(self._holding(variable.name).rows):
                        self._asked.delete(variable, row)

    def _match(self, clause: s.Match) -> None:
        before, self._sets = self._sets[0], []
        for search in self.plan.searches[clause]:
            if clause.optional:
                rows, nulls = [], dict.fromkeys(search.new_slots)
                for row in before.rows:
                    rows += self._matcher.search(search, [row]) or [row | nulls]
                    check_row_count(len(rows), self._max_rows)
            else:
                rows = self._matcher.search(search, before.rows)
            self._sets.append(RowSet(rows, before.slots | set(search.new_slots)))

    def _unwind(self, clause: s.Unwind, current: RowSet) -> None:
        rows: list[Row] = []
        for row in paced(current.rows):
            value = evaluate(clause.source, row, self._env)
            items = value if type(value) is list else [] if value is None else [value]
            check_row_count(len(rows) + len(items), self._max_rows)
            rows += [{**row, clause.variable.name: item} for item in paced(items)]
        current.rows = rows

    def _with(self, clause: s.With, current: RowSet) -> None:
        projection, env = clause.projection, self._env
        names = [item.column for item in projection.items]
        lines = project(projection, current.rows, self._first, env, ordered=self._ordered)
        current.rows = []
        for cells, row in paced(lines):
            columns = dict(zip(names, cells, strict=True))
            if not clause.where or holds(clause.where, row | columns, env):
                current.rows.append(self._first | columns)
        self._ordered |= bool(projection.order)

    def _create(self, chain: s.Chain, *, merge: bool) -> None:
        making = self.plan.makings[chain]
        if making.beside or not self.plan.statement.classic:
            current = self._holding(making.beside.name if making.beside else "")
        else:
            current = RowSet([{}] if any(each.rows for each in self._sets) else [], set())
            self._sets.append(current)
        slot = making.node.slot
        current.slots.add(slot)
        current.rows = [
            {**row, slot: self._asked.create(making, row, merge=merge)}
            for row in paced(current.rows)
        ]


def _as_written(written: Mapping[Ref, Obj], lists: dict[int, list[Any]], value: Any) -> Any:
    """`lists` holds those that are done, since many rows may share one."""
    if type(value) is Node:
        return Node(value.kind, written.get(value.ref, value.obj))
    if type(value) is not list:
        return value
    if id(value) not in lists:
        lists[id(value)] = [_as_written(written, lists, item) for item in value]
    return lists[id(value)]
