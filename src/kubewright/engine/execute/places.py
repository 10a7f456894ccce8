"""Remembers where in its object a map lies, so that `SET c.image = ...` can write there."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from kubewright.language.values.basic import SMALL_OBJECT, GraphNode
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import reserve
from kubewright.model.objects import Obj, Ref


class Place(NamedTuple):
    """An object, and the keys and indexes that lead to a part of it."""

    node: GraphNode
    steps: tuple[str | int, ...]


class Places:
    """Knows a map by its identity, so it gives each object copies that no other object shares.

    `parts` are the Program's `written_parts`. Only those were read whole, and a list that is
    written back from less would lose fields.
    """

    def __init__(self, parts: Mapping[Kind, Collection[tuple[str, ...]]]) -> None:
        self._parts = parts
        self._nodes: dict[Ref, GraphNode] = {}
        self._places: dict[int, tuple[Obj, Place]] = {}
        """With the map itself, or its id could pass to another."""

    def node(self, kind: Kind, obj: Obj) -> GraphNode:
        node = GraphNode(kind, obj)
        if kind not in self._parts:
            return node
        if node.ref not in self._nodes:
            self._nodes[node.ref] = node
            node.obj = copy = obj | {"metadata": dict(obj["metadata"])}
            for *above, key in sorted(self._parts[kind], key=len, reverse=True):
                holder = copy["metadata"] if above else copy
                if key in holder:
                    holder[key] = self._copy(holder[key], Place(node, (*above, key)))
        return self._nodes[node.ref]

    def of(self, value: Any) -> Place | None:
        if type(value) is GraphNode:
            return Place(value, ())
        found = self._places.get(id(value))
        return found[1] if found else None

    def _copy(self, value: Any, place: Place) -> Any:
        if type(value) not in (dict, list):
            return value
        reserve(SMALL_OBJECT * (len(value) + len(place.steps)))
        node, steps = place
        if type(value) is list:
            return [self._copy(item, Place(node, (*steps, n))) for n, item in enumerate(value)]
        copy = {key: self._copy(item, Place(node, (*steps, key))) for key, item in value.items()}
        self._places[id(copy)] = copy, place
        return copy
