"""Compiles an aggregate, such as `count(x)` or `SUM{p.path}`, into a function of a group's rows."""

from collections.abc import Callable
from typing import Any, TypeAlias

from kubewright.language.environment import Env, Row, located
from kubewright.language.evaluator import compiled
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import BadValue, GraphNode, identity, sort_key, unique
from kubewright.model.limits.pacing import pace, paced

Aggregator: TypeAlias = Callable[[list[Row], Env, bool], Any]
"""The last argument is whether an ORDER BY has arranged the rows."""


def aggregator(node: s.Aggregate | s.Total) -> Aggregator:
    function, argument = node.function, node.argument
    if argument is None:
        return lambda rows, env, ordered: function.body(rows)
    read = compiled(argument)
    options = list(map(compiled, node.options if isinstance(node, s.Aggregate) else ()))

    def run(rows: list[Row], env: Env, ordered: bool) -> Any:
        try:
            if isinstance(node, s.Total):
                assert function.total
                name = node.variable.name
                present = (row for row in paced(rows) if row[name] is not None)
                rows = unique((identity(row[name]), row) for row in present)
                field = argument.steps[-1] if isinstance(argument, s.Path) else None
                return function.total(rows, lambda row: read(row, env), field)
            if function.keeps_order and not ordered and len(rows) > 1:
                rows = _by_object(rows, s.variables_in(argument))
            values = [value for row in paced(rows) if (value := read(row, env)) is not None]
            if node.distinct:
                values = unique((identity(value), value) for value in paced(values))
            given = (option(rows[0], env) if rows else None for option in options)
            return function.body(values, *given)
        except BadValue as error:
            raise located(error, node.span, env) from None

    return run


def _by_object(rows: list[Row], variables: set[str]) -> list[Row]:
    """So that a hash of a collected list does not depend on how its objects were reached."""
    names = [name for name in sorted(variables) if any(type(r[name]) is GraphNode for r in rows)]

    def key(row: Row) -> list[Any]:
        pace()
        return [sort_key(row[name]) for name in names]

    return sorted(rows, key=key)
