"""Relationships that a kind's schema reveals: fields such as `secretName` or `configMapRef`."""

import re
from collections import defaultdict
from collections.abc import Iterator

from kubewright.engine.relationships.forms import Names, Spot
from kubewright.engine.relationships.links import Keys, Rule
from kubewright.model.errors import AmbiguousKind
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.limits.pacing import pace
from kubewright.model.schemas import Schema

_REFERENCE = re.compile(r"(.+?)(?:Key)?Refs?")
# Schemas qualify these two freely (`imagePullSecrets`, `tlsSecretName`), and a missed use
# would make one look unused.
_QUALIFIED = re.compile(r".+(Secret|ConfigMap)s?")


def derived_rules(kind: Kind, schema: Schema, catalog: Catalog) -> list[Rule]:
    spots: dict[Kind, list[Spot]] = defaultdict(list)
    names = {name for each in catalog for name in (each.name.lower(), each.plural, each.singular)}
    for word, spot in _candidates(schema, ()):
        qualified = _QUALIFIED.fullmatch(word)
        if word.lower() not in names and qualified:
            word = qualified[1]
        if word.lower() in names and (target := _resolve(word, kind, catalog)):
            spots[target].append(spot)
    return [
        Names(f"{target.name}_INSPEC_{kind.name}".upper(), kind, target, tuple(found))
        for target, found in spots.items()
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


def _candidates(schema: Schema, above: Keys) -> Iterator[tuple[str, Spot]]:
    """Each place that names something, with the word that would have to be its kind."""
    pace()
    fields = schema.element.fields
    for key, field in fields.items():
        if key == "metadata":
            continue
        below = field.element.fields
        reference = _REFERENCE.fullmatch(key)
        if "name" in below or (reference and not below):
            namespace = "namespace" if "namespace" in below else None
            spot = Spot((*above, key), "name", namespace, typed="kind" in below)
            yield reference[1] if reference else key, spot
        if not below and (reference or key.endswith("Name")):
            word = reference[1] if reference else key.removesuffix("Name")
            namespace = f"{word}Namespace" if f"{word}Namespace" in fields else None
            yield word, Spot(above, key, namespace)
        yield from _candidates(field, (*above, key))
