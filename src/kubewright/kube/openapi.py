"""Reads schemas from the server's OpenAPI v3 documents, and from CRDs. No I/O."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from kubewright.kube.decoding import decode
from kubewright.model.kinds import Kind
from kubewright.model.schema.types import ANY, FieldType, Schema

_TYPES: dict[str, FieldType] = {
    "string": "string",
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
}
_BUILT_IN = "io.k8s."
_TEXT = Schema("string")


class _Served(msgspec.Struct):
    kind: str
    version: str
    group: str = ""


_SPELLINGS = {
    "ref": "$ref",
    "all_of": "allOf",
    "additional": "additionalProperties",
    "int_or_string": "x-kubernetes-int-or-string",
    "keeps_unknown": "x-kubernetes-preserve-unknown-fields",
    "embedded": "x-kubernetes-embedded-resource",
    "served": "x-kubernetes-group-version-kind",
}


class _JsonSchema(msgspec.Struct, rename=_SPELLINGS):
    """Descriptions are most of a document, and are never decoded."""

    type: str = ""
    ref: str = ""
    all_of: tuple["_JsonSchema", ...] = ()
    properties: dict[str, "_JsonSchema"] | None = None
    additional: "_JsonSchema | bool | None" = None
    items: "_JsonSchema | None" = None
    enum: list[Any] | None = None
    format: str = ""
    default: Any = None
    nullable: bool = False
    int_or_string: bool = False
    keeps_unknown: bool = False
    embedded: bool = False
    served: tuple[_Served, ...] = ()


class _Components(msgspec.Struct):
    schemas: dict[str, _JsonSchema] = {}


class _OpenApiDocument(msgspec.Struct):
    components: _Components = msgspec.field(default_factory=_Components)


def schemas_in_document(document: bytes, like: Kind) -> dict[str, Schema]:
    """The schema of each kind in the group and version of `like`, by the kind's name."""
    definitions = decode(document, _OpenApiDocument).components.schemas
    converter = _Converter(definitions, ANY)
    return {
        served.kind: converter.named(name)
        for name, definition in definitions.items()
        for served in definition.served
        if (served.group, served.version) == (like.group, like.version)
    }


def schema_in_crd(written: Mapping[str, Any] | None, metadata: Schema) -> Schema:
    """From one version's `openAPIV3Schema`, with the fields that the server adds to any object.

    With none, all but `metadata` is open. Raises msgspec.ValidationError.
    """
    definition = msgspec.convert(written or {}, _JsonSchema)
    definition.embedded = True
    return _Converter({}, metadata).convert(definition)


class _Converter:
    def __init__(self, definitions: Mapping[str, _JsonSchema], metadata: Schema) -> None:
        self._definitions = definitions
        self._metadata = metadata
        self._named: dict[str, Schema] = {}

    def named(self, name: str) -> Schema:
        if name not in self._named:
            self._named[name] = ANY  # so a definition that contains itself is open from there
            if name.endswith(".resource.Quantity"):
                self._named[name] = Schema("quantity")
            elif definition := self._definitions.get(name):
                schema = self.convert(definition)
                if name.startswith(_BUILT_IN) and schema.fields:
                    schema = replace(schema, name=".".join(name.split(".")[-3:]))
                self._named[name] = schema
        return self._named[name]

    def convert(self, definition: _JsonSchema) -> Schema:
        # A reference that has a description beside it is wrapped in `allOf`. In a CRD, `allOf`
        # and its like can only narrow what is declared outside them.
        if reference := definition.ref or next((d.ref for d in definition.all_of if d.ref), ""):
            return self.named(reference.rpartition("/")[2])
        schema = self._typed(definition)
        if definition.default is None:
            return schema
        return replace(schema, default=definition.default, nullable=definition.nullable)

    def _typed(self, definition: _JsonSchema) -> Schema:
        if definition.int_or_string or definition.format == "int-or-string":
            return Schema("int-or-string")
        if definition.type in _TYPES:
            enum = tuple(
                each for each in definition.enum or () if isinstance(each, str | int | float)
            )
            kind = _TYPES[definition.type]
            return Schema(kind, enum=enum, format=definition.format)
        if definition.type == "array":
            items = self.convert(definition.items) if definition.items else ANY
            return Schema("array", rest=items)
        if definition.type == "object" or definition.properties or definition.embedded:
            return self._object(definition)
        return ANY

    def _object(self, definition: _JsonSchema) -> Schema:
        fields = {key: self.convert(each) for key, each in (definition.properties or {}).items()}
        rest = ANY if definition.additional or definition.keeps_unknown or not fields else None
        if isinstance(definition.additional, _JsonSchema):
            rest = self.convert(definition.additional)
        if definition.embedded and self._metadata is not ANY:
            fields |= {"apiVersion": _TEXT, "kind": _TEXT, "metadata": self._metadata}
        return Schema("object", fields, rest)
