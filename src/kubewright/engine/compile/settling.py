"""Tells whether a query would come to rest if it ran again after each of its own writes."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.statement import Statement

_Field: TypeAlias = tuple[object, ...]
"""A variable, and the steps of a path below it."""

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def why_unsettled(statement: Statement) -> str | None:
    """Names a write that differs on each run, with no condition that its own result could end.

    It errs on the side of None: the operator still slows down a rule that keeps writing.
    """
    nodes = list(statement.tree.walk())
    fields = _Fields(nodes)
    for each in nodes:
        if isinstance(each, s.Assignment) and each.value and (target := fields.of(each.target)):
            cause = fields.cause_of_change(each.value, target)
            if cause and not fields.can_end(target, _direction(each.value)):
                return f"{_quoted(each)} {cause}"
    for value in () if fields.tests_for_absence else _stated(nodes):
        if cause := fields.cause_of_change(value, ()):
            return f"{_quoted(value)} {cause}"
    return None


def _quoted(node: s.Syntax) -> str:
    return f"`{' '.join(node.span.text.split())}`"


def _stated(nodes: Sequence[s.Syntax]) -> Iterator[s.Expr]:
    """All that a MERGE states. Of a CREATE only the name, since it skips an object that exists."""
    for clause in (each for each in nodes if isinstance(each, s.CreateClause)):
        for made in (e.properties for chain in clause.chains for e in chain.nodes if e.properties):
            entries = {s.constant(key): value for key, value in made.entries}
            if isinstance(metadata := entries.get("metadata"), s.MapOf):
                entries |= {s.constant(k): v for k, v in metadata.entries if not clause.merge}
            yield from (value for key, value in entries.items() if clause.merge or key == "name")


class _Fields:
    """The fields that one statement names, seen through the names that WITH gives them."""

    def __init__(self, nodes: Sequence[s.Syntax]) -> None:
        self._aliases = {e.alias: e.expr for e in nodes if isinstance(e, s.Item) and e.alias}
        self._written = {self.of(e.target) for e in nodes if isinstance(e, s.Assignment)} - {None}
        filters = (e.where for e in nodes if isinstance(e, s.MatchClause | s.WithClause))
        self._conditions = [each for where in filters for each in s.conjuncts(where)]
        self.tests_for_absence = any(
            isinstance(part, s.PatternTest | s.Subquery | s.IsNull)
            for each in self._conditions
            for part in each.walk()
        )
        """Whether making an object could turn one of its conditions false."""
        self._selectors = {
            (node.slot, s.constant(key))
            for node in nodes
            if isinstance(node, s.NodePattern) and node.properties
            for key, _ in node.properties.entries
        }

    def _meaning(self, expr: s.Expr) -> s.Expr:
        """Only an alias that was written earlier counts, so that `x + 1 AS x` ends."""
        meant = self._aliases.get(expr.name) if isinstance(expr, s.Identifier) else None
        return self._meaning(meant) if meant and meant.span.end <= expr.span.start else expr

    def of(self, expr: s.Expr) -> _Field | None:
        match self._meaning(expr):
            case s.Identifier(name=name):
                return (name,)
            case s.Path(base=base, steps=steps) if above := self.of(base):
                keys = (s.constant(e) or e.span.text if isinstance(e, s.Expr) else e for e in steps)
                return *above, *keys
        return None

    def _read_by(self, expr: s.Expr) -> Iterator[_Field]:
        if field := self.of(expr):
            yield field
        else:
            for operand in s.operands(self._meaning(expr)):
                yield from self._read_by(operand)

    def cause_of_change(self, value: s.Expr, target: _Field) -> str | None:
        match value := self._meaning(value):
            case s.Case() if target in self._read_by(value):
                return None
            case s.Call(arguments=(first, *_)) if value.function.name == "coalesce":
                if target in self._read_by(first):  # the rest counts only until the field is set
                    return self.cause_of_change(first, target)
            case s.Call() if value.function.purity == "random" or _is_the_time(value):
                return "has another value on each run"
            case s.Compare() | s.Path():
                return None  # a part of the time, such as its weekday, lasts
            case s.Not() | s.Arithmetic() if target in self._read_by(value) and _moves(value):
                return "changes the value that it reads"
        causes = (self.cause_of_change(each, target) for each in s.operands(value))
        return next(filter(None, causes), None)

    def can_end(self, target: _Field, direction: int) -> bool:
        """Whether a write of the statement could make one of its conditions false."""
        if any(each and (each[0], each[-1]) in self._selectors for each in self._written):
            return True
        return any(
            not self._only_gets_truer(condition, target, direction)
            for condition in self._conditions
            for read in self._read_by(condition)
            if any(written and written[: len(read)] == read for written in self._written)
            and len(read) > 1
        )

    def _only_gets_truer(self, condition: s.Expr, target: _Field, direction: int) -> bool:
        match condition:
            case s.IsNull(operand=operand, negated=True):
                return self.of(operand) == target
            case s.Compare(operator=operator, left=left, right=right) if operator in _MIRRORED:
                if self.of(right) == target:
                    operator, left = _MIRRORED[operator], right
                return self.of(left) == target and direction == (1 if ">" in operator else -1)
        return False


def _is_the_time(call: s.Call) -> bool:
    return call.function.purity == "clock" and (not call.arguments or call.function.name == "age")


def _moves(value: s.Not | s.Arithmetic) -> bool:
    """Adding a map's keys again changes nothing, and neither does taking the same remainder."""
    if isinstance(value, s.Not):
        return True
    merges = any(isinstance(each, s.MapOf) for each in s.operands(value))
    return not merges and all(operator != "%" for operator, _ in value.rest)


def _direction(value: s.Expr) -> int:
    """1 for `x + 2`, -1 for `x - 2`, and 0 where it is not that plain."""
    match value:
        case s.Arithmetic(rest=((sign, s.Literal(value=int(n) | float(n))),)) if n > 0:
            return {"+": 1, "-": -1}.get(sign, 0)
    return 0
