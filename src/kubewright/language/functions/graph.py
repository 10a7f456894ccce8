"""Functions of nodes, edges and paths."""

from typing import Any

from kubewright.language.functions.declaration import declare
from kubewright.language.values.basic import BadValue, GraphNode
from kubewright.language.values.graph import EDGE_TYPES, GraphEdge, GraphPath
from kubewright.model.objects import Obj, uid_of
from kubewright.model.schema.types import Schema


@declare(
    "type",
    {"edge": GraphEdge},
    str,
    "Such as `OWNS`",
    reads="identity",
    schema=Schema("string", enum=EDGE_TYPES),
)
def _type(edge: GraphEdge) -> str:
    return edge.type


@declare("startNode", {"edge": GraphEdge}, "an object", "Where it comes from", reads="nothing")
def _start(edge: GraphEdge) -> GraphNode:
    return edge.start


@declare("endNode", {"edge": GraphEdge}, "an object", "Where it points", reads="nothing")
def _end(edge: GraphEdge) -> GraphNode:
    return edge.end


@declare(
    "nodes", {"path": GraphPath}, "a list of objects", "In the pattern's order", reads="nothing"
)
def _nodes(path: GraphPath) -> list[GraphNode]:
    return list(path.nodes)


@declare(
    "relationships",
    {"path": GraphPath},
    "a list of edges",
    "In the pattern's order",
    reads="nothing",
)
def _relationships(path: GraphPath) -> list[GraphEdge]:
    return list(path.edges)


@declare("length", {"path": object}, int, "How many edges it has", reads="identity")
def _length(path: Any) -> int:
    if type(path) is not GraphPath:
        raise BadValue("size() measures a string or a list; length() needs a path, not", path)
    return len(path.edges)


@declare(
    "labels",
    {"node": GraphNode},
    list,
    "Its kind, in a list, as in Cypher. Kubernetes' labels are `x.metadata.labels`",
    reads="identity",
    schema=Schema("array", rest=Schema("string")),
)
def _labels(node: GraphNode) -> list[str]:
    return [node.kind.name]


@declare("id", {"node": GraphNode}, str, "Its uid; in a file, its kind and name", reads="identity")
def _id(node: GraphNode) -> str:
    return uid_of(node.obj) or str(node.ref)


@declare("properties", {"x": object}, dict, "An object's or an edge's fields, as a map")
def _properties(value: Any) -> Obj:
    if type(value) is GraphNode:
        return value.obj
    if type(value) is GraphEdge:
        return value.members()
    if type(value) is not dict:
        raise BadValue("properties() needs an object, an edge or a map, not", value)
    return value
