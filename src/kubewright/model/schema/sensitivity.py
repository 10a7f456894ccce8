"""Which fields of a kind hold values that must not be shown, logged or hashed.

OpenAPI has no mark for this, so it is declared here, for the fields of each kind's schema.
Whatever decides what may be shown asks this module, and names no kind itself.
"""

from typing import Any, NamedTuple

from kubewright.model.kinds import Kind
from kubewright.model.objects import LAST_APPLIED, Obj
from kubewright.model.values.patches import merge_patch, value_at


class SensitiveField(NamedTuple):
    """Its value is sensitive. If it is a map, the values are, and the keys are not."""

    path: tuple[str, ...]
    write_only: bool = False
    """The server never returns it, though a manifest or a write can hold it."""


# kubectl keeps a copy of the whole manifest in this annotation.
_MANIFEST_COPY = SensitiveField(("metadata", "annotations", LAST_APPLIED))
_BY_RESOURCE = {
    "secrets": (
        SensitiveField(("data",)),
        SensitiveField(("stringData",), write_only=True),
        _MANIFEST_COPY,
    ),
}


def sensitive_fields(kind: Kind) -> tuple[SensitiveField, ...]:
    return _BY_RESOURCE.get(kind.resource, ())


def is_sensitive(kind: Kind) -> bool:
    """Whether any of its fields is."""
    return kind.resource in _BY_RESOURCE


def redacted(kind: Kind, obj: Obj, placeholder: str) -> Obj:
    """With the placeholder for each sensitive value. The keys of a map stay."""
    for field in sensitive_fields(kind):
        if (value := value_at(obj, field.path)) is not None:
            patch: Any = dict.fromkeys(value, placeholder) if type(value) is dict else placeholder
            for key in reversed(field.path):
                patch = {key: patch}
            obj = merge_patch(obj, patch)
    return obj
