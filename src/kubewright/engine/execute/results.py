"""What a RETURN gives: a document for JSON and YAML, and a table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kubewright.engine.compile.chains import sort_variables
from kubewright.engine.compile.steps import Plan
from kubewright.engine.execute.projection import (
    OutputRow,
    aggregate,
    lines_of,
    page,
    project,
    sort,
    unique,
)
from kubewright.engine.execute.rowsets import RowSet, RowSets
from kubewright.engine.execute.subgraph import Subgraph
from kubewright.language.evaluator import Env, Row
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import GraphNode, plain, sort_key
from kubewright.model.changes import Written
from kubewright.model.limits.pacing import paced
from kubewright.model.objects import Obj, name_of
from kubewright.model.quantities import Quantity

_BLANK: Any = object()
"""In a row that is about other variables than the column is."""


@dataclass(slots=True)
class Result:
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
    cells: list[list[Any]] | None = field(default=None, compare=False, repr=False)
    """The values that `rows` spells as JSON, if they are known."""

    def for_people(self) -> list[list[Any]]:
        """`rows` for a table: quantities are rounded, and a cell that does not apply is blank."""
        if self.cells is None:
            return self.rows
        return [list(map(_shown, *pair)) for pair in zip(self.cells, self.rows, strict=True)]


def _shown(cell: Any, exact: Any) -> Any:
    return cell.rounded() if type(cell) is Quantity else "" if cell is _BLANK else exact


def shape_result(
    plan: Plan, found: RowSets, first: Row, env: Env, graph: Subgraph | None, *, ordered: bool
) -> Result:
    projection = plan.statement.returns
    if projection is None:
        return Result(matched=not found.empty)
    columns = [item.column for item in projection.items]
    if projection.by_variable:
        result = Result(columns=columns, graph=graph)
        sets = _listed_sets(projection, found, independent=plan.independent)
        _by_variable(plan.statement, projection, sets, first, env, result)
        return result
    matches = found.combined().rows
    lines = project(projection, matches, first, env, ordered=ordered)
    rows = [plain(line.cells) for line in paced(lines)]
    data = {"rows": [dict(zip(columns, row, strict=True)) for row in paced(rows)]}
    if graph:
        graph.include(_shown_variables(projection), lines)
    cells = [line.cells for line in lines]
    return Result(data, columns, rows, bool(matches and rows), graph=graph, cells=cells)


def _listed_sets(projection: s.Projection, found: RowSets, *, independent: bool) -> list[RowSet]:
    """The sets to list, each on its own. One that nothing is returned from has done its part."""
    if len(found.sets) == 1:
        return found.sets
    keys = [sort_variables(projection, key) for key in projection.order]
    if not independent:
        return [found.having({str(item.variable) for item in projection.items}.union(*keys))]
    for variables in keys:
        found.having(variables)
    return found.sets


def _shown_variables(projection: s.Projection) -> list[str]:
    """A line that stands for several rows shows no one object, unless it returns it whole."""
    exprs = [item.expr for item in projection.items]
    if projection.distinct or any(map(s.aggregates_in, exprs)):
        exprs = [expr for expr in exprs if isinstance(expr, s.Identifier)]
    return [name for expr in exprs for name in sorted(s.variables_in(expr))]


def _by_variable(
    statement: s.Statement,
    projection: s.Projection,
    sets: list[RowSet],
    first: Row,
    env: Env,
    result: Result,
) -> None:
    totals: dict[s.Item, Any] = {}
    # A total is the same for every row, so it orders nothing.
    sums = {item.column for item in projection.items if isinstance(item.expr, s.Total)}
    keys = [k for k in projection.order if not (s.aggregates_in(k) or s.variables_in(k) & sums)]
    cells: list[list[Any]] = []
    for each in sets:
        items, order = list(projection.items), keys
        if len(sets) > 1:
            known = each.slots | first.keys()
            items = [item for item in items if item.variable in each.slots]
            order = [key for key in keys if sort_variables(projection, key) <= known]
        for item in items:
            if isinstance(item.expr, s.Total):
                totals[item] = aggregate(item.expr, each.rows, env)
        listed = [item for item in items if item not in totals]
        names = list(dict.fromkeys(str(item.variable) for item in items))
        mine = replace(projection, items=tuple(listed), order=tuple(order))
        lines = _distinct(names, sort(mine, lines_of(listed, each.rows, env), env))
        lines = page(projection, lines, first, env)
        result.matched |= bool(lines)
        if result.graph:
            result.graph.include(names, lines)
        for name in names:
            result.data[name] = _entries(name, listed, lines, in_row_order=bool(order))
        if not listed:
            continue
        if len(listed) == len(projection.items):
            cells += [line.cells for line in lines]
            continue
        positions = list(map({item: n for n, item in enumerate(listed)}.get, projection.items))
        cells += [
            [_BLANK if position is None else line.cells[position] for position in positions]
            for line in paced(_distinct({str(item.variable) for item in listed}, lines))
        ]
    if totals:
        result.data["aggregate"] = {_total_key(i, statement): plain(v) for i, v in totals.items()}
        # On a row of its own: beside an object, a total would read as that object's.
        cells.append([totals.get(item, _BLANK) for item in projection.items])
    result.cells = cells
    result.rows = [[None if c is _BLANK else plain(c) for c in row] for row in paced(cells)]


def _distinct(names: Collection[str], lines: list[OutputRow]) -> list[OutputRow]:
    return unique((tuple(line.row[name] for name in names), line) for line in paced(lines))


def _entries(
    name: str, items: Sequence[s.Item], lines: list[OutputRow], *, in_row_order: bool
) -> list[Obj]:
    found = unique((line.row[name], line) for line in paced(lines) if line.row[name] is not None)
    if not in_row_order:
        found.sort(key=lambda line: sort_key(line.row[name]))
    places = [(n, _keys(item)) for n, item in enumerate(items) if item.variable == name]
    entries = []
    for cells, row in paced(found):
        entry: Obj = {}
        for position, keys in places:
            entry = _with(entry, keys, plain(cells[position]))
        node: GraphNode = row[name]
        entry["name"] = name_of(node.obj)
        entries.append(entry)
    return entries


def _keys(item: s.Item) -> list[str]:
    """Where an item's value goes in its entry. An index stays in its key: `ports[0]`."""
    if item.alias or not isinstance(item.expr, s.Path):
        return [item.alias or "$"]
    keys: list[str] = []
    for step in item.expr.steps:
        if isinstance(step, str):
            keys.append(step)
        else:
            index = step.value if isinstance(step, s.Wildcard) else f"[{step}]"
            keys.append((keys.pop() if keys else "$") + index)
    return keys


def _with(entry: Any, keys: list[str], value: Any) -> Any:
    """Copies on the way down, since a value placed earlier may be part of a shared object."""
    if not keys:
        return value
    if entry is not None and not isinstance(entry, dict):
        return entry
    entry = entry or {}
    return entry | {keys[0]: _with(entry.get(keys[0]), keys[1:], value)}


def _total_key(item: s.Item, statement: s.Statement) -> str:
    assert isinstance(item.expr, s.Total)
    if item.alias:
        return item.alias
    total = item.expr
    path = total.argument.span.text
    nodes = [
        node
        for clause in statement.clauses
        if isinstance(clause, s.MatchClause)
        for chain in clause.chains
        for node in chain.nodes
    ]
    typed = {node.slot for node in nodes if node.kind}
    if any(node.slot not in typed for node in nodes):
        return f"{total.name}_{path.replace('.', '_')}"
    return f"{total.name}:{path}" + (".$" if total.argument is total.variable else "")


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
        merged.written += result.written
        merged.notices += [f"{context}: {notice}" for notice in result.notices]
        if result.graph:
            merged.graph = merged.graph or Subgraph()
            merged.graph.nodes |= result.graph.nodes
            merged.graph.followed |= result.graph.followed
    return merged
