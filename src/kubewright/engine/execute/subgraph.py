"""The objects that a statement returned, and the relationships that it followed between them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct, field

from kubewright.engine.execute.projection import OutputRow
from kubewright.language.values.basic import GraphNode
from kubewright.language.values.graph import GraphEdge, GraphPath
from kubewright.model.limits.pacing import paced
from kubewright.model.objects import Ref


class Edge(NamedTuple):
    """`start` is the end that the query names first."""

    start: Ref
    end: Ref
    relationship: str


class Subgraph(Struct):
    """What the console and the shell draw of a result."""

    nodes: dict[Ref, str] = field(default_factory=dict)
    """Each object, with the first variable that returned it."""
    followed: dict[Edge, None] = field(default_factory=dict)
    """Also those that led to no result."""
    paths: dict[Edge, list[Ref]] = field(default_factory=dict)
    """Each path of several edges as one, with the objects between its ends."""

    @property
    def edges(self) -> list[Edge]:
        shown = self.nodes.keys()
        broken = (edge for edge, between in self.paths.items() if not shown >= {*between})
        return [edge for edge in (*self.followed, *broken) if {edge.start, edge.end} <= shown]

    def include(self, variables: Iterable[str], lines: list[OutputRow]) -> None:
        for variable in variables:
            for line in paced(lines):
                for node in _nodes_in(line.row.get(variable)):
                    self.nodes.setdefault(node.ref, variable)


def _nodes_in(value: Any) -> Iterator[GraphNode]:
    for item in value if type(value) is list else [value]:
        if type(item) is GraphNode:
            yield item
        elif type(item) is GraphEdge:
            yield from (item.start, item.end)
        elif type(item) is GraphPath:
            yield from item.nodes
