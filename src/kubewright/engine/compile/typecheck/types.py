"""What is known of an expression's value before anything is read: a set of possibilities."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from kubewright.language.syntax.source import Span
from kubewright.language.values.basic import SHORTHANDS
from kubewright.model.errors import ApiError
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import pace
from kubewright.model.schema.types import ANY, Schema

_DEEPEST = 12
"""Lists and maps that a query nests deeper than this are not followed."""


class NodeType(NamedTuple):
    """A whole object of this kind."""

    kind: Kind
    version: str


class ListType:
    """A list that the query makes, or that a path collects from the elements of another."""

    def __init__(self, items: "Type") -> None:
        self.items = items
        self.depth = _depth(items) + 1


class MapType:
    """A map that the query spells out, with the place of each key."""

    def __init__(self, entries: dict[str, tuple[Span, "Type"]]) -> None:
        self.entries = entries
        self.depth = max((_depth(below) for _, below in entries.values()), default=0) + 1


class Constant:
    """A literal or a parameter. Any time or duration stands for all, since they compare alike."""

    def __init__(self, value: Any, span: Span, *, is_fallback: bool = False) -> None:
        self.value = value
        self.span = span
        self.is_fallback = is_fallback
        """It is a branch of CASE or coalesce(), and so may be meant to match nothing."""


class Unreadable(NamedTuple):
    """Some part of an object whose schema could not be had."""

    kind: Kind
    error: ApiError | None
    """None where the server publishes no schema."""


class GraphType(NamedTuple):
    """An edge or a path, and the objects that it may hold."""

    schema: Schema
    nodes: "Type"


Possibility: TypeAlias = Schema | NodeType | GraphType | ListType | MapType | Constant | Unreadable
Type: TypeAlias = frozenset[Possibility]
SchemaOf: TypeAlias = Callable[[NodeType], Schema | Unreadable]

NULL: Type = frozenset()
UNKNOWN: Type = frozenset([ANY])
TEXT = Schema("string")
KIND_NAME = Schema("string")
"""An object's `kind`."""
EDGE = Schema("object", {"field": TEXT, "fields": Schema("array", rest=TEXT)})
PATH = Schema("object")
REQUEST = Schema(
    "object",
    {
        "operation": Schema("string", enum=("CREATE", "UPDATE", "DELETE")),
        "user": TEXT,
        "groups": Schema("array", rest=TEXT),
        "dryRun": Schema("boolean"),
    },
)
"""What a policy is told of an admission request."""


def _depth(type_: Type) -> int:
    return max((each.depth for each in type_ if isinstance(each, ListType | MapType)), default=0)


def nodes_of(kinds: Iterable[Kind]) -> Type:
    return frozenset(NodeType(kind, kind.version) for kind in kinds)


def graph_of(schema: Schema, nodes: Type) -> Type:
    return frozenset([GraphType(schema, nodes)])


def nodes_in(type_: Type) -> Type:
    """The objects of an edge or a path."""
    return union(each.nodes if isinstance(each, GraphType) else UNKNOWN for each in type_)


def overridden(possibility: Possibility, by: Schema) -> Possibility:
    """With the fields of `by` in place of its own."""
    if not isinstance(possibility, Schema):
        return possibility
    if possibility.type != "object":
        return by
    return Schema("object", possibility.fields | by.fields, possibility.rest)


def container(made: ListType | MapType) -> Type:
    return frozenset([made]) if made.depth <= _DEEPEST else UNKNOWN


def list_of(items: Type) -> Type:
    return container(ListType(items))


def union(types: Iterable[Type]) -> Type:
    """With its lists merged into one, so that a type cannot double at each clause."""
    pace()
    merged = NULL.union(*types)
    lists = {each for each in merged if isinstance(each, ListType)}
    if len(lists) < 2:
        return merged
    return (merged - lists) | list_of(union(each.items for each in lists))


def items_of(possibility: Possibility) -> Type | None:
    """None unless it is known to be a list."""
    if isinstance(possibility, ListType):
        return possibility.items
    if isinstance(possibility, Schema) and possibility.type == "array":
        return frozenset([possibility.rest or ANY])
    return None


def is_open(possibility: Possibility) -> bool:
    return isinstance(possibility, Unreadable) or (
        isinstance(possibility, Schema) and possibility.type == "any"
    )


def elements(type_: Type) -> Type:
    """What an index or `[*]` gives."""
    return union(frozenset([each]) if is_open(each) else items_of(each) or NULL for each in type_)


def unwound(type_: Type) -> Type:
    """What UNWIND gives: a list's elements, and any other value itself."""
    return union(
        frozenset([each]) if (items := items_of(each)) is None else items for each in type_
    )


def innermost(type_: Type) -> Iterator[Possibility]:
    """Looks through lists, as a path does."""
    for each in type_:
        if (items := items_of(each)) is None:
            yield each
        else:
            yield from innermost(items)


def field(type_: Type, key: str, schema_of: SchemaOf) -> Type:
    """What `.key` gives. Empty if no possibility has such a field."""
    return union(_field(each, key, schema_of) for each in type_)


def _field(holder: Possibility, key: str, schema_of: SchemaOf) -> Type:
    if isinstance(holder, NodeType):
        if key in (*SHORTHANDS, "apiVersion", "kind"):
            return frozenset([KIND_NAME if key == "kind" else TEXT])
        holder = schema_of(holder)
    elif isinstance(holder, GraphType):
        holder = holder.schema
    if (items := items_of(holder)) is not None:
        return list_of(below) if (below := field(items, key, schema_of)) else NULL
    if isinstance(holder, Schema):
        return frozenset(filter(None, [holder.field(key)]))
    if isinstance(holder, MapType):
        return holder.entries[key][1] or UNKNOWN if key in holder.entries else NULL
    return frozenset([holder]) if isinstance(holder, Unreadable) else NULL
