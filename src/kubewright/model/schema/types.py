"""What a kind's objects may hold: the part of an OpenAPI schema that queries are checked by."""

from collections.abc import Iterator
from typing import Any, Generic, Literal, TypeAlias, TypeVar

import msgspec

from kubewright.model.errors import did_you_mean

FieldType: TypeAlias = Literal[
    "any", "object", "array", "string", "integer", "number", "boolean", "int-or-string", "quantity"
]

_DESCRIPTIONS = {
    "any": "anything",
    "object": "a map",
    "array": "a list",
    "integer": "an integer",
    "int-or-string": "an integer or a string",
}

Below = TypeVar("Below")


class _Described(msgspec.Struct, Generic[Below], eq=False, omit_defaults=True):
    type: FieldType = "any"
    fields: dict[str, Below] = {}
    """The fields that an object declares."""
    rest: Below | None = None
    """An array's items, or the values under an object's other keys. None closes an object."""
    enum: tuple[str | int | float | bool, ...] = ()
    """The only values that it may have, unless this is empty."""
    format: str = ""
    default: Any = None
    nullable: bool = False
    """Whether a written null stays, in place of the default."""
    name: str = ""
    """The name of a built-in definition, such as `core.v1.Container`."""
    description: str = ""
    """Only an editor's schemas have them."""


class Schema(_Described["Schema"], eq=False, weakref=True):
    """One value's schema. They are shared, compare by identity, and never contain themselves."""

    @property
    def described(self) -> str:
        """Its type, as a message names it."""
        return _DESCRIPTIONS.get(self.type, f"a {self.type}")

    @property
    def is_scalar(self) -> bool:
        return self.type not in ("any", "object", "array")

    @property
    def is_flat_map(self) -> bool:
        """Whether it takes any key, and has nothing below one: labels, `data`, `limits`."""
        return self.type == "object" and not self.fields and bool(self.rest and self.rest.is_scalar)

    @property
    def element(self) -> "Schema":
        """Itself, or what its lists hold at any depth."""
        return self.rest.element if self.type == "array" and self.rest else self

    def field(self, key: str) -> "Schema | None":
        """The schema of the value under this key; None if there can be none."""
        if self.type == "any":
            return ANY
        return self.fields.get(key, self.rest if self.type == "object" else None)


ANY = Schema()
"""An open part: nothing is known of it, so nothing below it is checked."""


def either(a: Schema, b: Schema) -> Schema:
    """A schema that allows whatever one of the two does."""
    if a is b:
        return a
    if a.type != b.type:
        return ANY
    shared = {key: either(a.fields[key], b.fields[key]) for key in a.fields if key in b.fields}
    return Schema(
        a.type,
        a.fields | b.fields | shared,
        either(a.rest, b.rest) if a.rest and b.rest else a.rest or b.rest,
        tuple(dict.fromkeys(a.enum + b.enum)) if a.enum and b.enum else (),
        a.format if a.format == b.format else "",
    )


def unknown_fields(value: Any, schema: Schema, path: str = "") -> Iterator[str]:
    """A message for each."""
    schema = schema.element
    for item in value if isinstance(value, list) else [value]:
        for key, below in item.items() if schema.fields and isinstance(item, dict) else ():
            place = f"{path}.{key}".removeprefix(".")
            if field := schema.field(key):
                yield from unknown_fields(below, field, place)
            else:
                yield f"unknown field {place}{did_you_mean(key, schema.fields)}"


class PackedSchemas(msgspec.Struct):
    """Named schemas in a form for storing: each distinct part once, after those that it holds."""

    parts: list[_Described[int]]
    roots: dict[str, int]

    @classmethod
    def of(cls, schemas: dict[str, Schema]) -> "PackedSchemas":
        parts: list[_Described[int]] = []
        by_content: dict[bytes, int] = {}
        visited: dict[Schema, int] = {}

        def place(schema: Schema) -> int:
            if schema not in visited:
                fields = {key: place(below) for key, below in schema.fields.items()}
                rest = None if schema.rest is None else place(schema.rest)
                part = _Described(schema.type, fields, rest, *msgspec.structs.astuple(schema)[3:])
                visited[schema] = by_content.setdefault(msgspec.json.encode(part), len(parts))
                if visited[schema] == len(parts):
                    parts.append(part)
            return visited[schema]

        return cls(parts, {name: place(schema) for name, schema in schemas.items()})

    def unpack(self) -> dict[str, Schema]:
        """Raises IndexError for what `of` cannot have made."""
        made: list[Schema] = []
        for part in self.parts:
            fields = {key: made[position] for key, position in part.fields.items()}
            rest = None if part.rest is None else made[part.rest]
            made.append(Schema(part.type, fields, rest, *msgspec.structs.astuple(part)[3:]))
        return {name: made[position] for name, position in self.roots.items()}
