"""The part of a result that is drawn as a graph, and an object's neighbours."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from kubewright.engine.compile.compiler import parse
from kubewright.engine.execute.decision import Inputs
from kubewright.engine.execute.subgraph import Subgraph
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.engine.session import Session
from kubewright.model.errors import ApiError, Forbidden
from kubewright.model.objects import Obj, Ref
from kubewright.model.overlay import Overlay
from kubewright.model.reader import ListTable, Reader, Selection, Table, read_one
from kubewright.web.views import health

MAX_NODES = 300


def ref_view(ref: Ref) -> Obj:
    kind, namespace, name = ref
    return {"apiVersion": kind.api_version, "kind": kind.name, "namespace": namespace, "name": name}


async def graph_view(graph: Subgraph, reader: Reader) -> Obj:
    """Edges name their ends by position among the nodes."""
    edges = graph.edges
    drawn = {ref: n for n, ref in enumerate(islice(_neighbours_first(graph), MAX_NODES))}
    states = await asyncio.gather(*(_health(ref, reader) for ref in drawn))
    return {
        "nodes": [ref_view(ref) | each._asdict() for ref, each in zip(drawn, states, strict=True)],
        "edges": [
            {"from": drawn[start], "to": drawn[end], "rule": rule}
            for start, end, rule in edges
            if start in drawn and end in drawn
        ],
        "total": len(graph.nodes),
    }


def _neighbours_first(graph: Subgraph) -> Iterator[Ref]:
    """So that a part of a large graph is whole clusters, not one kind with no edges."""
    beside: dict[Ref, list[Ref]] = defaultdict(list)
    for start, end, _ in graph.edges:
        beside[start].append(end)
        beside[end].append(start)
    seen = set()
    pending = list(reversed(graph.nodes))
    while pending:
        if (ref := pending.pop()) not in seen:
            seen.add(ref)
            yield ref
            pending += reversed(beside[ref])


async def _health(ref: Ref, reader: Reader) -> health.ObjectHealth:
    with suppress(ApiError):  # the query had its answer; only the colour is missing
        if ref.kind.has_status and (obj := await read_one(reader, ref, health.FIELDS)):
            return health.health_of(ref.kind, obj)
    return health.ObjectHealth("none")


class _Permitted(Overlay):
    """Passes over the kinds that the user may not read, and notes them."""

    def __init__(self, base: Reader) -> None:
        super().__init__(base, {})
        self.forbidden: set[str] = set()

    async def open(self, selection: Selection) -> Table:
        try:
            return await super().open(selection)
        except Forbidden:
            self.forbidden.add(selection.kind.resource)
            return ListTable(())


async def neighbours(ref: Ref, reader: Reader, custom: Sequence[CustomRelationship]) -> Obj:
    (statement,) = parse(
        f"MATCH (a:`{ref.kind.qualified}` {{name: $name}})->(b) RETURN a.name, b.name"
    )
    permitted = _Permitted(reader)
    inputs = Inputs(ref.namespace, {"name": ref.name}, graph=True)
    result = await Session(lambda: permitted, custom=custom).run(statement, inputs)
    drawn = await graph_view(result.graph or Subgraph(), reader)
    return drawn | {"forbidden": sorted(permitted.forbidden)}
