"""Gives the objects that could satisfy a join for one row, through indexes."""

from collections.abc import Hashable, Sequence
from typing import Any, NoReturn

from kubewright.engine.compile.steps import Join, JoinSide
from kubewright.engine.execute.tables import StepCandidates
from kubewright.language.environment import Env, Row
from kubewright.language.syntax.source import QueryError
from kubewright.language.values.basic import BadValue, GraphNode
from kubewright.language.values.comparisons import equality_key
from kubewright.language.values.times import StatementTime
from kubewright.model.limits.pacing import paced, unpaced
from kubewright.model.objects import Obj, key_of
from kubewright.model.reader import Index

_UNKNOWN = ()
"""The key of objects that only the comparison itself can judge. Every row is given those."""
_MOST_LOOKUPS = 1000
"""For one row. A cache tracks each, so with more it is cheaper to go through all objects."""
_FAILURES = (QueryError, BadValue, RecursionError)


class _NoTime(StatementTime):
    """Runs share an index for long, so no key may rest on the present or on one rule's zone."""

    def __getattribute__(self, name: str) -> NoReturn:
        raise BadValue("an index knows no time")


_TIMELESS = _NoTime(0)


class JoinLookup:
    """For one join and one source of objects, during one run."""

    def __init__(self, join: Join, source: StepCandidates, env: Env) -> None:
        self._table = source.table(source.scope)
        self._env = env
        self._sides = [other for _, other in join.equalities]
        self._indexes = [_index(own, source) for own, _ in join.equalities]
        self._unknown = [self._table.find(index, _UNKNOWN) for index in self._indexes]
        self._last: tuple[list[list[Any]], Sequence[Obj] | None] | None = None

    def find(self, row: Row) -> Sequence[Obj] | None:
        """In namespace and name order. None if no index can tell."""
        try:
            values = [side.values(row, self._env) for side in self._sides]
            # Rows often share one list, as after a collect().
            if not self._last or any(
                a is not b for a, b in zip(values, self._last[0], strict=True)
            ):
                self._last = values, self._equal_to(values)
        except _FAILURES:  # the comparison reports it, if a row gets that far
            return None
        return self._last[1]

    def _equal_to(self, values: list[list[Any]]) -> Sequence[Obj] | None:
        if sum(map(len, values)) > _MOST_LOOKUPS:
            return None
        buckets = [each for each in self._unknown if each]
        for index, own in zip(self._indexes, values, strict=True):
            keys = _keys(own)
            if _UNKNOWN in keys:
                return None
            buckets += filter(None, (self._table.find(index, key) for key in keys))
        if len(buckets) < 2:
            return buckets[0] if buckets else ()
        by_key = {key_of(obj): obj for bucket in buckets for obj in paced(bucket)}
        return [by_key[key] for key in sorted(by_key)]


def _keys(values: list[Any]) -> dict[Hashable, None]:
    keys = (equality_key(value) for value in values if value is not None)
    return dict.fromkeys(_UNKNOWN if key is None else key for key in keys)


def _index(side: JoinSide, source: StepCandidates) -> Index:
    kind, (slot,) = source.kind, side.variables

    @unpaced
    def keys(obj: Obj) -> dict[Hashable, None]:
        try:
            return _keys(side.values({slot: GraphNode(kind, obj)}, Env(_TIMELESS)))
        except _FAILURES:
            return {_UNKNOWN: None}

    return Index(("equal", side.identity), keys)
