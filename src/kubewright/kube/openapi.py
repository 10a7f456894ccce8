"""Reducing OpenAPI schemas to the field names that they declare. No I/O."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

from kubewright.model.kinds import Kind, Shape

Packed: TypeAlias = list[dict[str, int]]
"""Each distinct subtree once, after those that it refers to by position. The root is last."""


def shape_of_schema(
    schema: Mapping[str, Any], definitions: Mapping[str, Any] = MappingProxyType({})
) -> Shape:
    """`definitions` holds what `$ref`s name. A schema that contains itself is cut there."""
    return _shape(schema, definitions, {})


def shapes_of_document(definitions: Mapping[str, Any], like: Kind) -> Shape:
    """The shape of each kind in the group and version of `like`, by the kind's name."""
    known: dict[str, Shape] = {}
    return {
        served["kind"]: _shape({"$ref": name}, definitions, known)
        for name, schema in definitions.items()
        for served in schema.get("x-kubernetes-group-version-kind", ())
        if (served.get("group", ""), served.get("version")) == (like.group, like.version)
    }


def _shape(schema: Any, definitions: Mapping[str, Any], known: dict[str, Shape]) -> Shape:
    if not isinstance(schema, Mapping):
        return {}
    if isinstance(ref := schema.get("$ref"), str):
        name = ref.rpartition("/")[2]
        if name not in known:
            known[name] = {}  # what a reference back to it finds
            known[name] = _shape(definitions.get(name), definitions, known)
        return known[name]
    properties = schema.get("properties") or {}
    shape = {key: _shape(below, definitions, known) for key, below in properties.items()}
    for part in (schema.get("items"), *(schema.get("allOf") or ())):
        shape = _union(shape, _shape(part, definitions, known))
    return shape


def _union(a: Shape, b: Shape) -> Shape:
    if a is b or not (a and b):
        return a or b
    return a | {key: _union(a.get(key, {}), below) for key, below in b.items()}


def pack(root: Shape) -> Packed:
    positions: dict[tuple[tuple[str, int], ...], int] = {}
    visited: dict[int, int] = {}

    def place(shape: Shape) -> int:
        if id(shape) not in visited:
            node = tuple((key, place(below)) for key, below in shape.items())
            visited[id(shape)] = positions.setdefault(node, len(positions))
        return visited[id(shape)]

    place(root)
    return [dict(node) for node in positions]


def unpack(packed: Packed) -> Shape:
    """Raises IndexError for what `pack` cannot have made."""
    shapes: list[Shape] = []
    for node in packed:
        shapes.append({key: shapes[position] for key, position in node.items()})
    return shapes[-1]
