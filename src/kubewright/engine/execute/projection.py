"""WITH and RETURN: columns, grouping, DISTINCT, order and paging."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from kubewright.engine.compile.steps import ProjectStep, ResultColumn
from kubewright.language.environment import Env, Row, located
from kubewright.language.evaluator import Expression
from kubewright.language.values.basic import SMALL_OBJECT, BadValue, identity, sort_key, unique
from kubewright.model.limits.pacing import paced, reserve


class OutputRow(NamedTuple):
    """One row of output, and the row that it came from."""

    cells: list[Any]
    row: Row


def project(
    projection: ProjectStep, rows: list[Row], constants: Row, env: Env, *, ordered: bool
) -> list[OutputRow]:
    """`constants` holds what every row has. `ordered` is whether an ORDER BY arranged `rows`."""
    columns = projection.columns
    if projection.groups:
        rows = _grouped(columns, rows, constants, env, ordered)
    lines = lines_of(columns, rows, env)
    if projection.distinct:
        lines = unique((identity(line.cells), line) for line in paced(lines))
    return page(projection, sort(projection, lines, env), constants, env)


def lines_of(columns: Sequence[ResultColumn], rows: list[Row], env: Env) -> list[OutputRow]:
    evaluators = [column.value.evaluate for column in columns]
    return [OutputRow([each(row, env) for each in evaluators], row) for row in paced(rows)]


def sort(projection: ProjectStep, lines: list[OutputRow], env: Env) -> list[OutputRow]:
    names = [column.name for column in projection.columns]
    for key in reversed(projection.order):
        if key.column in projection.columns:
            position = projection.columns.index(key.column)
            values = [line.cells[position] for line in lines]
        else:
            scopes = (row | dict(zip(names, cells, strict=True)) for cells, row in paced(lines))
            values = [key.value.evaluate(scope, env) for scope in scopes]
        keys = [sort_key(value) for value in paced(values)]
        reserve(SMALL_OBJECT * len(lines))
        ranks = sorted(range(len(lines)), key=keys.__getitem__, reverse=key.descending)
        lines = [lines[rank] for rank in ranks]
    return lines


def page(
    projection: ProjectStep, lines: list[OutputRow], constants: Row, env: Env
) -> list[OutputRow]:
    def count(expr: Expression) -> int:
        value = expr.evaluate(constants, env)
        if type(value) is not int or value < 0:
            raise located(
                BadValue("expected a whole number, 0 or more, not", value), expr.span, env
            )
        return value

    lines = lines[count(projection.skip) :] if projection.skip else lines
    return lines[: count(projection.limit)] if projection.limit else lines


def _grouped(
    columns: Sequence[ResultColumn], rows: list[Row], constants: Row, env: Env, ordered: bool
) -> list[Row]:
    keys = [column.value.evaluate for column in columns if not column.aggregates]
    groups: dict[Hashable, list[Row]] = {} if keys else {identity([]): []}
    for row in paced(rows):
        groups.setdefault(identity([key(row, env) for key in keys]), []).append(row)
    aggregates = [each for column in columns for each in column.aggregates.items()]
    return [
        (group[0] if group else constants)
        | {at: run(group, env, ordered) for at, run in aggregates}
        for group in paced(groups.values())
    ]
