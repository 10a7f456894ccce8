"""Relationships that a kind's schema reveals: fields such as `secretName` or `configMapRef`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from kubewright.engine.relationships.forms import ReferenceField, RefersTo
from kubewright.engine.relationships.links import Keys, Relationship
from kubewright.model.errors import AmbiguousKind
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.limits.pacing import pace, paced
from kubewright.model.schema.types import Schema

_REFERENCE = re.compile(r"(.+?)(?:Key)?Refs?")
# Schemas qualify these two freely (`imagePullSecrets`, `tlsSecretName`), and a missed use
# would make one look unused.
_QUALIFIED = re.compile(r".+(Secret|ConfigMap)s?")
_references: WeakKeyDictionary[Schema, list[tuple[str, ReferenceField]]] = WeakKeyDictionary()
"""Kept, since a node with no kind makes each compile ask about every kind."""


def derived_relationships(kind: Kind, schema: Schema, catalog: Catalog) -> list[Relationship]:
    references: dict[Kind, list[ReferenceField]] = defaultdict(list)
    names = {name for each in catalog for name in (each.name.lower(), each.plural, each.singular)}
    if schema not in _references:
        _references[schema] = list(_reference_fields(schema, ()))
    for word, field in paced(_references[schema]):
        qualified = _QUALIFIED.fullmatch(word)
        if word.lower() not in names and qualified:
            word = qualified[1]
        if word.lower() in names and (target := _resolve(word, kind, catalog)):
            references[target].append(field)
    return [
        RefersTo(f"{target.name}_INSPEC_{kind.name}".upper(), kind, target, tuple(found))
        for target, found in references.items()
    ]


def _resolve(word: str, holder: Kind, catalog: Catalog) -> Kind | None:
    try:
        return catalog.resolve(word)
    except AmbiguousKind:
        spelled = word.lower()
        siblings = (each for each in catalog if each.group == holder.group)
        return next(
            (each for each in siblings if spelled in (each.name.lower(), each.plural)), None
        )


def _reference_fields(schema: Schema, above: Keys) -> Iterator[tuple[str, ReferenceField]]:
    """Each place that names something, with the word that would have to be its kind."""
    pace()
    fields = schema.element.fields
    for key, value in fields.items():
        if key == "metadata":
            continue
        below = value.element.fields
        reference = _REFERENCE.fullmatch(key)
        if "name" in below or (reference and not below):
            namespace = "namespace" if "namespace" in below else None
            field = ReferenceField((*above, key), "name", namespace, typed="kind" in below)
            yield reference[1] if reference else key, field
        if not below and (reference or key.endswith("Name")):
            word = reference[1] if reference else key.removesuffix("Name")
            namespace = f"{word}Namespace" if f"{word}Namespace" in fields else None
            yield word, ReferenceField(above, key, namespace)
        yield from _reference_fields(value, (*above, key))
