"""What a RETURN gives: a document for JSON and YAML, and a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kubewright.graph.projection import Line, aggregate, lines_of, page, project, sort, unique
from kubewright.graph.subgraph import Subgraph
from kubewright.language import syntax as s
from kubewright.language.evaluator import Env, Row
from kubewright.language.values import Node, plain, sort_key
from kubewright.model.changes import Written
from kubewright.model.objects import Obj, name_of
from kubewright.model.pacing import paced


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


@dataclass(slots=True)
class RowSet:
    """Rows over some variables. Only a classic statement has several, one for each chain."""

    rows: list[Row]
    slots: set[str]


def shape_result(
    statement: s.Statement,
    sets: list[RowSet],
    first: Row,
    env: Env,
    graph: Subgraph | None,
    *,
    ordered: bool,
) -> Result:
    projection = statement.returns
    matched = any(each.rows for each in sets)
    if projection is None:
        return Result(matched=matched)
    columns = [item.column for item in projection.items]
    if projection.by_variable:
        result = Result(columns=columns, graph=graph)
        _by_variable(statement, projection, sets, first, env, result)
        return result
    lines = project(projection, sets[0].rows, first, env, ordered=ordered)
    rows = [plain(line.cells) for line in lines]
    data = {"rows": [dict(zip(columns, row, strict=True)) for row in rows]}
    if graph:
        graph.include(_shown_variables(projection), lines)
    return Result(data, columns, rows, matched and bool(rows), graph=graph)


def _shown_variables(projection: s.Projection) -> list[str]:
    """A line that stands for several rows shows no one object, unless it returns it whole."""
    exprs = [item.expr for item in projection.items]
    if projection.distinct or any(map(s.aggregates_in, exprs)):
        exprs = [expr for expr in exprs if isinstance(expr, s.Variable)]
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
    keys = {k: s.variables_in(k.expr) for k in projection.order if not s.aggregates_in(k.expr)}
    for each in sets:
        items = [item for item in projection.items if item.variable in each.slots]
        if not items:
            continue
        for item in items:
            if isinstance(item.expr, s.Total):
                totals[item] = plain(aggregate(item.expr, each.rows, env))
        listed = [item for item in items if item not in totals]
        names = list(dict.fromkeys(str(item.variable) for item in items))
        known = each.slots | {item.column for item in listed}
        order = tuple(key for key, needs in keys.items() if needs <= known)
        mine = replace(projection, items=tuple(listed), order=order)
        lines = sort(mine, lines_of(listed, each.rows, env), env)
        if statement.classic:
            lines = unique((tuple(line.row[n] for n in names), line) for line in paced(lines))
        lines = page(projection, lines, first, env)
        result.matched |= bool(lines)
        if result.graph:
            result.graph.include(names, lines)
        for name in names:
            result.data[name] = _entries(name, listed, lines, in_row_order=bool(order))
        positions = list(map({item: n for n, item in enumerate(listed)}.get, projection.items))
        result.rows += [
            [None if position is None else plain(line.cells[position]) for position in positions]
            for line in paced(lines if listed else ())
        ]
    if totals:
        result.data["aggregate"] = {_total_key(i, statement): value for i, value in totals.items()}
        result.rows = result.rows or [[None] * len(projection.items)]
        for position, item in enumerate(projection.items):
            for row in result.rows if item in totals else ():
                row[position] = totals[item]


def _entries(
    name: str, items: Sequence[s.Item], lines: list[Line], *, in_row_order: bool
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
        node: Node = row[name]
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
        if isinstance(clause, s.Match)
        for chain in clause.chains
        for node in chain.nodes
    ]
    typed = {node.slot for node in nodes if node.kind}
    if any(node.slot not in typed for node in nodes):
        return f"{total.name}_{path.replace('.', '_')}"
    return f"{total.name}:{path}" + (".$" if total.argument is total.variable else "")


def merge_contexts(results: dict[str, Result]) -> Result:
    """The results of one statement in several clusters, as one."""
    merged = Result()
    for context, result in results.items():
        merged.data |= {f"{context}_{key}": value for key, value in result.data.items()}
        merged.columns = ["context", *result.columns] if result.columns else []
        merged.rows += [[context, *row] for row in result.rows]
        merged.matched |= result.matched
        merged.written += result.written
        merged.notices += [f"{context}: {notice}" for notice in result.notices]
        if result.graph:
            merged.graph = merged.graph or Subgraph()
            merged.graph.nodes |= result.graph.nodes
            merged.graph.followed |= result.graph.followed
    return merged
