"""WITH and RETURN: columns, grouping, DISTINCT, order and paging."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from kubewright.language.evaluator import Env, Row, compiled, evaluate, located
from kubewright.language.functions.aggregates import AGGREGATES, sum_path
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import SMALL_OBJECT, BadValue, GraphNode, identity, sort_key
from kubewright.model.limits.pacing import pace, paced, reserve

T = TypeVar("T")


class OutputRow(NamedTuple):
    """One row of output, and the row that it came from."""

    cells: list[Any]
    row: Row


def project(
    projection: s.Projection, rows: list[Row], first: Row, env: Env, *, ordered: bool
) -> list[OutputRow]:
    """`first` holds what every row has. `ordered` is whether an ORDER BY arranged `rows`."""
    items = projection.items
    if projection.groups:
        rows = _grouped(items, rows, first, env, ordered)
    lines = lines_of(items, rows, env)
    if projection.distinct:
        lines = unique((identity(line.cells), line) for line in paced(lines))
    return page(projection, sort(projection, lines, env), first, env)


def lines_of(items: Sequence[s.Item], rows: list[Row], env: Env) -> list[OutputRow]:
    evaluators = [compiled(item.expr) for item in items]
    return [OutputRow([each(row, env) for each in evaluators], row) for row in paced(rows)]


def unique(keyed: Iterable[tuple[Hashable, T]]) -> list[T]:
    """The first value for each key."""
    seen: dict[Hashable, T] = {}
    for key, value in keyed:
        seen.setdefault(key, value)
    return list(seen.values())


def sort(projection: s.Projection, lines: list[OutputRow], env: Env) -> list[OutputRow]:
    columns = [item.column for item in projection.items]
    for key in reversed(projection.order):
        position = projection.item_for(key)
        if position is not None:
            values = [line.cells[position] for line in lines]
        else:
            scopes = (row | dict(zip(columns, cells, strict=True)) for cells, row in paced(lines))
            values = [evaluate(key.expr, scope, env) for scope in scopes]
        keys = [sort_key(value) for value in paced(values)]
        reserve(SMALL_OBJECT * len(lines))
        ranks = sorted(range(len(lines)), key=keys.__getitem__, reverse=key.descending)
        lines = [lines[rank] for rank in ranks]
    return lines


def page(projection: s.Projection, lines: list[OutputRow], first: Row, env: Env) -> list[OutputRow]:
    def count(expr: s.Expr) -> int:
        value = evaluate(expr, first, env)
        if type(value) is not int or value < 0:
            raise located(BadValue("expected a whole number, 0 or more, not", value), expr, env)
        return value

    lines = lines[count(projection.skip) :] if projection.skip else lines
    return lines[: count(projection.limit)] if projection.limit else lines


def _grouped(
    items: Sequence[s.Item], rows: list[Row], first: Row, env: Env, ordered: bool
) -> list[Row]:
    keys = [compiled(item.expr) for item in items if not s.aggregates_in(item)]
    groups: dict[Hashable, list[Row]] = {} if keys else {identity([]): []}
    for row in paced(rows):
        groups.setdefault(identity([key(row, env) for key in keys]), []).append(row)
    nodes = [node for item in items for node in s.aggregates_in(item)]
    return [
        (group[0] if group else first) | {n: aggregate(n, group, env, ordered) for n in nodes}
        for group in paced(groups.values())
    ]


def _order_of(names: list[str], row: Row) -> list[Any]:
    pace()
    return [sort_key(row[name]) for name in names]


def aggregate(node: s.Aggregate | s.Total, rows: list[Row], env: Env, ordered: bool = True) -> Any:
    if node.argument is None:
        return len(rows)
    try:
        if isinstance(node, s.Total):
            name = node.variable.name
            rows = unique(
                (identity(row[name]), row) for row in paced(rows) if row[name] is not None
            )
            if node.name == "count":
                return len(rows)
            return sum_path(
                [evaluate(node.argument, row, env) for row in paced(rows)], node.argument
            )
        if node.name == "collect" and not ordered and len(rows) > 1:
            # So that a hash of the list does not depend on how its objects were reached.
            names = sorted(s.variables_in(node.argument))
            names = [name for name in names if any(type(row[name]) is GraphNode for row in rows)]
            rows = sorted(rows, key=partial(_order_of, names))
        values = [v for row in paced(rows) if (v := evaluate(node.argument, row, env)) is not None]
        if node.distinct:
            values = unique((identity(value), value) for value in paced(values))
        return AGGREGATES[node.name](values)
    except BadValue as error:
        raise located(error, node, env) from None
