"""Relationships that a user declares, in the format of Cyphernetes' `relationships.yaml`."""

from typing import Annotated, Any, Literal

import msgspec

from kubewright.model.errors import KubewrightError

_Text = Annotated[str, msgspec.Meta(min_length=1)]


class _CamelCase(msgspec.Struct, rename="camel", forbid_unknown_fields=True, frozen=True):
    """A part of the file: its keys are in camelCase, and an unknown one is an error."""


class DefaultProp(_CamelCase, frozen=True):
    """A field that CREATE copies from the bound object to the new one."""

    field_a: str = ""
    field_b: str = ""
    default: Any = None


class Criterion(_CamelCase, frozen=True):
    """A comparison of a field of A with a field of B."""

    field_a: _Text
    field_b: _Text
    comparison_type: Literal["ExactMatch", "ContainsAll", "StringContains"]
    default_props: tuple[DefaultProp, ...] | None = None


class CustomRelationship(_CamelCase, frozen=True):
    """Relates objects of two kinds if any criterion holds. A kind may be a glob."""

    kind_a: _Text
    kind_b: _Text
    relationship: _Text
    match_criteria: Annotated[tuple[Criterion, ...], msgspec.Meta(min_length=1)]


class _RelationshipsFile(_CamelCase, frozen=True):
    """The whole document."""

    relationships: tuple[CustomRelationship, ...] | None = None


def parse_custom_relationships(document: Any, origin: str) -> tuple[CustomRelationship, ...]:
    """`document` is the file's parsed YAML; `origin` names it in errors."""
    try:
        return msgspec.convert(document or {}, _RelationshipsFile).relationships or ()
    except msgspec.ValidationError as error:
        raise KubewrightError(f"{origin}: {error}") from None
