"""Results and diffs as the front end shows them. What is cut short says how much there was."""

import asyncio
import json
from typing import Any

from kubewright.engine.execute.results import Result
from kubewright.kube.diffs.objects import diff_lines
from kubewright.language.values.basic import to_text
from kubewright.model.documents.csv_text import to_csv
from kubewright.model.documents.json_text import to_json
from kubewright.model.documents.yaml_text import to_yaml
from kubewright.model.objects import Obj, Ref, name_of, namespace_of
from kubewright.model.preview import Difference
from kubewright.model.reader import Reader
from kubewright.model.values.text import printable
from kubewright.web.views.graph import graph_view, ref_view

MAX_ROWS = 10_000
MAX_CELL = 500
MAX_DOCUMENT = 256 * 1024
_LARGEST_ENTRY = 2 * 1024 * 1024
"""Any one object fits; a `collect` of thousands does not."""


async def result_view(result: Result, reader: Reader, *, at_home: bool) -> Obj:
    """Only a result from the console's own cluster has links and a graph: clicks look there."""
    view = await asyncio.to_thread(_table_and_document, result, at_home)
    graph = await graph_view(result.graph, reader) if result.graph and at_home else None
    return view | {"graph": graph}


def _table_and_document(result: Result, links: bool) -> Obj:
    data, shown, total = _first_entries(result.data)
    return {
        "columns": result.columns,
        "rows": rows_view(result, links),
        "total": len(result.rows),
        "document": {
            "json": to_json(data),
            "yaml": to_yaml(data),
            "shown": shown,
            "total": total,
        },
    }


def rows_view(result: Result, links: bool) -> list[list[str | Obj | None]]:
    return [[_cell(value, links) for value in row] for row in result.for_people()[:MAX_ROWS]]


def exported(result: Result, form: str, *, as_rows: bool) -> str:
    """All of it, with exact values. Unless `as_rows`, JSON and YAML are the command line's."""
    if form == "csv":
        return to_csv(result.as_text())
    rows = (dict(zip(result.columns, row, strict=True)) for row in result.rows)
    data = {"rows": list(rows)} if as_rows else result.data
    return to_yaml(data) if form == "yaml" else to_json(data) + "\n"


def _cell(value: Any, links: bool) -> str | Obj | None:
    match value:
        case None:
            return None
        case {"apiVersion": str(version), "kind": str(kind), "metadata": {"uid": str()}} if links:
            place = {"namespace": str(namespace_of(value)), "name": str(name_of(value))}
            return {"apiVersion": version, "kind": kind} | place
    text = to_text(value)
    return printable(text[:MAX_CELL]) + "…" * (len(text) > MAX_CELL)


def _first_entries(data: Obj) -> tuple[Obj, int, int]:
    """Each list keeps the entries that begin within its share of the room."""
    lists = {key: value for key, value in data.items() if isinstance(value, list)}
    kept: dict[str, list[Any]] = {key: [] for key in lists}
    for key, entries in lists.items():
        room = MAX_DOCUMENT // len(lists)
        for entry in entries:
            if room <= 0 or (size := len(json.dumps(entry))) > _LARGEST_ENTRY:
                break
            kept[key].append(entry)
            room -= size
    return data | kept, sum(map(len, kept.values())), sum(map(len, lists.values()))


def change_view(ref: Ref, action: str) -> Obj:
    return ref_view(ref) | {"action": action}


def difference_view(difference: Difference, *, conceal: bool) -> Obj:
    lines = diff_lines(difference.before, difference.after, conceal=conceal)
    return change_view(difference.ref, difference.action) | {"lines": lines, "hidden": conceal}
