"""WAIT UNTIL: whether a statement may go on."""

from collections.abc import Container
from typing import Any, NamedTuple

from kubewright.engine.compile.steps import WaitStep
from kubewright.engine.execute.intents import Intents
from kubewright.engine.execute.rowsets import RowSets
from kubewright.engine.execute.tables import Tables
from kubewright.language.environment import Env
from kubewright.language.syntax.source import Span
from kubewright.language.values.basic import GraphNode
from kubewright.model.limits.pacing import paced
from kubewright.model.objects import Ref
from kubewright.model.reader import Selection


class Stop(NamedTuple):
    """The condition at which a statement ended."""

    condition: Span
    is_false: bool
    """Otherwise it cannot be judged until the objects that are stated before it are written."""


class Waits:
    """For one attempt at a statement. A decision makes no write, so a wait may need two.

    `written_until` is the offset up to which earlier attempts have written what is stated.
    `unsettled` are the objects that could not be written. No condition about one of them holds.
    """

    def __init__(
        self,
        tables: Tables,
        intents: Intents,
        env: Env,
        written_until: int,
        unsettled: Container[Ref],
    ) -> None:
        self._tables = tables
        self._intents = intents
        self._env = env
        self._written_until = written_until
        self._unsettled = unsettled
        self._written = 0
        self._absent: set[Ref] = set()

    def check(self, step: WaitStep, rows: RowSets) -> Stop | None:
        condition = step.condition
        if len(self._intents.stated) > self._written:
            if condition.span.start > self._written_until:
                return Stop(condition.span, is_false=False)
            self._written = len(self._intents.stated)
            for each in rows.sets:
                names = step.variables & each.slots
                each.rows = [r | {n: self._stored(r[n]) for n in names} for r in paced(each.rows)]
        holds = not rows.empty and all(
            self._is_settled([row.get(name) for name in condition.variables])
            and condition.holds(row, self._env)
            for row in paced(rows.having(condition.variables).rows)
        )
        return None if holds else Stop(condition.span, is_false=True)

    def _stored(self, value: Any) -> Any:
        """With each stated object as the server has it, status included."""
        if type(value) is list:
            return list(map(self._stored, paced(value)))
        if type(value) is not GraphNode or value.ref not in self._intents.stated:
            return value
        fields = self._tables.program.fields_of(value.kind)
        if found := self._tables.table(Selection.one(value.ref, fields)).all():
            return GraphNode(value.kind, found[0])
        self._absent.add(value.ref)
        return value

    def _is_settled(self, value: Any) -> bool:
        if type(value) is list:
            return all(map(self._is_settled, paced(value)))
        return type(value) is not GraphNode or not (
            value.ref in self._unsettled or value.ref in self._absent
        )
