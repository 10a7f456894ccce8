"""What a RETURN gives: a document for JSON and YAML, and a table."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from kubewright.engine.compile.program import Program
from kubewright.engine.compile.steps import ProjectStep, ResultColumn
from kubewright.engine.execute.projection import (
    OutputRow,
    lines_of,
    page,
    project,
    sort,
)
from kubewright.engine.execute.rowsets import RowSet, RowSets
from kubewright.engine.execute.subgraph import Subgraph
from kubewright.language.environment import Env, Row
from kubewright.language.values.basic import GraphNode, TypedValue, plain, sort_key, to_text, unique
from kubewright.model.changes import Written
from kubewright.model.limits.pacing import paced
from kubewright.model.objects import Obj, name_of
from kubewright.model.values.quantities import Quantity

_BLANK: Any = object()
"""In a row that is about other variables than the column is."""


@dataclass(slots=True)
class Result:
    """The outcome of one statement: what it returns, in both forms, and what it wrote."""

    data: Obj = field(default_factory=dict)
    """One list of objects for each variable, or `{"rows": [...]}`; empty with no RETURN."""
    columns: list[str] = field(default_factory=list)
    rows: list[list[Any]] = field(default_factory=list)
    matched: bool = False
    """Whether any row reached the end. A count of nothing is not a match."""
    written: list[Written] = field(default_factory=list)
    graph: Subgraph | None = None
    """Only where `Inputs.graph` asked for it."""
    notices: list[str] = field(default_factory=list)
    """What the user must be told although the statement did not fail, one sentence each."""
    wake_at: int | None = field(default=None, compare=False)
    """The next second at which the same objects could give another result."""
    cells: list[list[Any]] | None = field(default=None, compare=False, repr=False)
    """The values that `rows` spells as JSON, if they are known."""

    def for_people(self) -> list[list[Any]]:
        """`rows` for a table: quantities are rounded, and a cell that does not apply is blank."""
        if self.cells is None:
            return self.rows
        return [list(map(_shown, *pair)) for pair in zip(self.cells, self.rows, strict=True)]

    def as_text(self) -> Iterator[list[str]]:
        """The column names and then the rows, exact, for CSV."""
        for row in (self.columns, *self.rows):
            yield ["" if value is None else to_text(value) for value in row]


def _shown(cell: Any, exact: Any) -> Any:
    if isinstance(cell, TypedValue):
        return str(cell)
    return cell.rounded() if type(cell) is Quantity else "" if cell is _BLANK else exact


def shape_result(
    program: Program,
    found: RowSets,
    constants: Row,
    env: Env,
    graph: Subgraph | None,
    *,
    ordered: bool,
) -> Result:
    projection = program.returns
    if projection is None:
        return Result(matched=not found.empty)
    names = program.columns
    if projection.by_variable:
        result = Result(columns=names, graph=graph)
        _by_variable(projection, _listed_sets(projection, found), constants, env, result)
        return result
    matches = found.combined().rows
    lines = project(projection, matches, constants, env, ordered=ordered)
    rows = [plain(line.cells) for line in paced(lines)]
    data = {"rows": [dict(zip(names, row, strict=True)) for row in paced(rows)]}
    if graph:
        graph.include(_shown_variables(projection), lines)
    cells = [line.cells for line in lines]
    return Result(data, names, rows, bool(matches and rows), graph=graph, cells=cells)


def _listed_sets(projection: ProjectStep, found: RowSets) -> list[RowSet]:
    """The sets to list, each on its own. One that nothing is returned from has done its part."""
    if len(found.sets) == 1:
        return found.sets
    keys = [key.variables for key in projection.order]
    if not projection.independent:
        return [found.having({str(column.variable) for column in projection.columns}.union(*keys))]
    for variables in keys:
        found.having(variables)
    return found.sets


def _shown_variables(projection: ProjectStep) -> list[str]:
    """A line that stands for several rows shows no one object, unless it returns it whole."""
    columns = projection.columns
    if projection.distinct or projection.groups:
        columns = [column for column in columns if column.is_variable]
    return [name for column in columns for name in sorted(column.value.variables)]


def _by_variable(
    projection: ProjectStep, sets: list[RowSet], constants: Row, env: Env, result: Result
) -> None:
    """Fills `result` in Cyphernetes' shape: a list of objects for each variable, and totals."""
    totals: dict[ResultColumn, Any] = {}
    keys = [key for key in projection.order if not key.is_total]
    cells: list[list[Any]] = []
    for each in sets:
        columns, order = list(projection.columns), keys
        if len(sets) > 1:
            known = each.slots | constants.keys()
            columns = [column for column in columns if column.variable in each.slots]
            order = [key for key in keys if key.variables <= known]
        for column in columns:
            for total in column.aggregates.values():
                totals[column] = total(each.rows, env, True)
        listed = [column for column in columns if column not in totals]
        names = list(dict.fromkeys(str(column.variable) for column in columns))
        mine = replace(projection, columns=listed, order=order)
        lines = _distinct(names, sort(mine, lines_of(listed, each.rows, env), env))
        lines = page(projection, lines, constants, env)
        result.matched |= bool(lines)
        if result.graph:
            result.graph.include(names, lines)
        for name in names:
            result.data[name] = _entries(name, listed, lines, in_row_order=bool(order))
        if not listed:
            continue
        if len(listed) == len(projection.columns):
            cells += [line.cells for line in lines]
            continue
        positions = list(
            map({column: n for n, column in enumerate(listed)}.get, projection.columns)
        )
        cells += [
            [_BLANK if position is None else line.cells[position] for position in positions]
            for line in paced(_distinct({str(column.variable) for column in listed}, lines))
        ]
    if totals:
        result.data["aggregate"] = {c.document_keys[0]: plain(v) for c, v in totals.items()}
        # On a row of its own: beside an object, a total would read as that object's.
        cells.append([totals.get(column, _BLANK) for column in projection.columns])
    result.cells = cells
    result.rows = [[None if c is _BLANK else plain(c) for c in row] for row in paced(cells)]


def _distinct(names: Collection[str], lines: list[OutputRow]) -> list[OutputRow]:
    return unique((tuple(line.row[name] for name in names), line) for line in paced(lines))


def _entries(
    name: str, columns: Sequence[ResultColumn], lines: list[OutputRow], *, in_row_order: bool
) -> list[Obj]:
    found = unique((line.row[name], line) for line in paced(lines) if line.row[name] is not None)
    if not in_row_order:
        found.sort(key=lambda line: sort_key(line.row[name]))
    places = [
        (n, column.document_keys) for n, column in enumerate(columns) if column.variable == name
    ]
    entries = []
    for cells, row in paced(found):
        entry: Obj = {}
        for position, keys in places:
            entry = _with(entry, keys, plain(cells[position]))
        node: GraphNode = row[name]
        entry["name"] = name_of(node.obj)
        entries.append(entry)
    return entries


def _with(entry: Any, keys: list[str], value: Any) -> Any:
    """Copies on the way down, since a value placed earlier may be part of a shared object."""
    if not keys:
        return value
    if entry is not None and not isinstance(entry, dict):
        return entry
    entry = entry or {}
    return entry | {keys[0]: _with(entry.get(keys[0]), keys[1:], value)}


def merge_contexts(results: dict[str, Result]) -> Result:
    """The results of one statement in several clusters, as one."""
    cells: list[list[Any]] = []
    merged = Result(cells=cells)
    for context, result in results.items():
        merged.data |= {f"{context}_{key}": value for key, value in result.data.items()}
        merged.columns = ["context", *result.columns] if result.columns else []
        merged.rows += [[context, *row] for row in result.rows]
        cells += [[context, *row] for row in result.cells or result.rows]
        merged.matched |= result.matched
        merged.wake_at = min(filter(None, (merged.wake_at, result.wake_at)), default=None)
        merged.written += result.written
        merged.notices += [f"{context}: {notice}" for notice in result.notices]
        if result.graph:
            merged.graph = merged.graph or Subgraph()
            merged.graph.nodes |= result.graph.nodes
            merged.graph.followed |= result.graph.followed
            merged.graph.paths |= result.graph.paths
    return merged
