"""Follows the links of one object, and keeps which of them led where."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from kubewright.engine.compile.steps import PathSlots
from kubewright.engine.relationships.links import Candidates, Link
from kubewright.language.environment import Row
from kubewright.language.values.basic import GraphNode, sort_key
from kubewright.language.values.graph import GraphEdge, GraphPath
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj

MakeNode: TypeAlias = Callable[[Kind, Obj], GraphNode]


class Hop(NamedTuple):
    """One edge as a search takes it. Its links all have one type and direction."""

    near: GraphNode
    far: GraphNode
    links: list[Link]

    @property
    def edge(self) -> GraphEdge:
        first = self.links[0]
        ends = (self.near, self.far) if first.direction > 0 else (self.far, self.near)
        return GraphEdge(first.relationship.type, *ends, self._paths)

    def _paths(self) -> list[str]:
        found = (path for link in self.links for path in link.fields(self.near.obj, self.far.obj))
        return list(dict.fromkeys(".".join(path) for path in found))


def hops_from(
    near: GraphNode,
    links: Mapping[Kind, Sequence[Link]],
    source: Callable[[Kind], Candidates],
    make_node: MakeNode,
) -> list[Hop]:
    """In the order of the far objects."""
    hops: dict[tuple[GraphNode, str, int], Hop] = {}
    for kind, each in links.items():
        candidates = source(kind)
        for link in each:
            label = link.relationship.type, link.direction
            for obj in link.follow(near.obj, candidates):
                far = make_node(kind, obj)
                hops.setdefault((far, *label), Hop(near, far, [])).links.append(link)
    return sorted(hops.values(), key=lambda hop: sort_key(hop.far))


def path_in(row: Row, slots: PathSlots) -> GraphPath:
    """The path that a row's nodes and edges make."""
    nodes, edges = [row[slots.nodes[0]]], []
    for slot in slots.edges:
        held: Any = row[slot]
        for edge in held if type(held) is list else [held]:
            nodes.append(edge.start if edge.end == nodes[-1] else edge.end)
            edges.append(edge)
    return GraphPath(nodes, edges)
