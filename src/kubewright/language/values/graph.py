"""Edges and paths, as the variables of `-[r]->` and `p = (a)-[*]->(b)` hold them."""

from collections.abc import Callable, Sequence
from typing import Any

from kubewright.language.values.basic import GraphNode, TypedValue, sort_key
from kubewright.model.objects import Obj

EDGE_TYPES = OWNS, SELECTS, REFERENCES, CONTAINS = "OWNS", "SELECTS", "REFERENCES", "CONTAINS"


class GraphEdge(TypedValue, described="an edge"):
    """All that links two objects by one type, from `start` to `end`."""

    __slots__ = ("_fields", "end", "start", "type")

    def __init__(
        self, type: str, start: GraphNode, end: GraphNode, fields: Callable[[], list[str]]
    ) -> None:
        """`fields` gives the paths that make the link. Few queries ask."""
        self.type = type
        self.start = start
        self.end = end
        self._fields = fields

    @property
    def order(self) -> tuple[Any, ...]:
        return sort_key(self.start), sort_key(self.end), self.type

    def members(self) -> Obj:
        fields = self._fields()
        return {"field": next(iter(fields), None), "fields": fields}

    def as_json(self) -> Obj:
        ends = {"from": _named(self.start), "to": _named(self.end)}
        return {"type": self.type} | ends | self.members()

    def __str__(self) -> str:
        return str(GraphPath([self.start, self.end], [self]))


class GraphPath(TypedValue, described="a path"):
    """Objects in the order of the pattern, and the edge between each two."""

    __slots__ = ("edges", "nodes")

    def __init__(self, nodes: Sequence[GraphNode], edges: Sequence[GraphEdge]) -> None:
        self.nodes = nodes
        self.edges = edges

    @property
    def order(self) -> tuple[Any, ...]:
        return tuple(map(sort_key, self.nodes)), tuple(edge.order for edge in self.edges)

    def as_json(self) -> Obj:
        edges = [edge.as_json() for edge in self.edges]
        return {"nodes": list(map(_named, self.nodes)), "relationships": edges}

    def __str__(self) -> str:
        parts = [str(self.nodes[0].ref)]
        for edge, node in zip(self.edges, self.nodes[1:], strict=True):
            arrow = "-[:{}]->" if edge.end == node else "<-[:{}]-"
            parts += [arrow.format(edge.type), str(node.ref)]
        return " ".join(parts)


def _named(node: GraphNode) -> Obj:
    kind, namespace, name = node.ref
    return {"kind": kind.name, "name": name} | ({"namespace": namespace} if namespace else {})
