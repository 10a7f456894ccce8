"""Turns the relationships that a user declares into relationships, for one cluster's kinds."""

import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from kubewright.engine.relationships.builtin import nest_in_lists
from kubewright.engine.relationships.custom_file import Criterion, CustomRelationship, DefaultProp
from kubewright.engine.relationships.forms import Compares, Side, values_at
from kubewright.engine.relationships.links import Keys, Relationship
from kubewright.language.values.basic import printed
from kubewright.language.values.graph import REFERENCES, SELECTS
from kubewright.model.errors import UnknownKind
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj
from kubewright.model.values.patches import blend

_STEP = re.compile(r"""\[[\d*]*\]|\[['"](?P<quoted>[^'"]+)['"]\]|(?P<plain>(?:\\\.|[^.\[])+)""")


def custom_relationships(declared: CustomRelationship, catalog: Catalog) -> Iterator[Relationship]:
    """None if the cluster lacks one of its kinds: one file serves many clusters."""
    for a in _kinds(declared.kind_a, catalog):
        name = declared.relationship + (f"_{a.plural.upper()}" if _is_glob(declared.kind_a) else "")
        for b in _kinds(declared.kind_b, catalog):
            for criterion in declared.match_criteria:
                yield _relationship(name, a, b, criterion)


def _is_glob(spelling: str) -> bool:
    return any(character in spelling for character in "*?[")


def _kinds(spelling: str, catalog: Catalog) -> list[Kind]:
    if _is_glob(spelling):
        return [
            kind
            for kind in catalog
            if kind.listable
            and any(fnmatchcase(name, spelling.lower()) for name in (kind.plural, kind.resource))
        ]
    try:
        return [catalog.resolve(spelling)]
    except UnknownKind:
        return []


def _steps(path: str) -> Keys:
    """Keys, with "[]" wherever the path marks a list."""
    return tuple(
        found["quoted"] or (found["plain"] or "[]").replace("\\.", ".")
        for found in _STEP.finditer(path.removeprefix("$"))
    )


def _keys(path: str) -> Keys:
    return tuple(step for step in _steps(path) if step != "[]")


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for below in value.values() if isinstance(value, dict) else value:
            yield from _scalars(below)
    elif value is not None and value != "":
        yield printed(value)


def _maps(value: Any) -> Iterator[Obj]:
    if isinstance(value, dict) and value:
        yield value


_COMPARISONS: dict[str, tuple[Callable[[Any], Iterator[Any]], Any]] = {
    "ExactMatch": (_scalars, None),
    "ContainsAll": (_maps, lambda a, b: all(a.get(key) == value for key, value in b.items())),
    "StringContains": (_scalars, lambda a, b: b in a),
}


def _relationship(name: str, a: Kind, b: Kind, criterion: Criterion) -> Relationship:
    pick, test = _COMPARISONS[criterion.comparison_type]
    copied = [DefaultProp(criterion.field_a, criterion.field_b), *(criterion.default_props or ())]

    def side(path: str) -> Side:
        keys = _keys(path)
        return Side(keys, lambda obj: [v for found in values_at(obj, keys) for v in pick(found)])

    def initial_fields(bound: Obj, bound_is_a: bool) -> Obj:
        initial: Obj = {}
        for pair in copied:
            theirs, ours = (pair.field_a, pair.field_b)[:: 1 if bound_is_a else -1]
            value = next(values_at(bound, _keys(theirs)), pair.default) if theirs else pair.default
            if ours and value is not None:
                initial = blend(initial, nest_in_lists(_steps(ours), value))
        return initial

    # A tracking annotation, such as Argo CD's, names its owner wherever that lives.
    across = criterion.comparison_type == "StringContains"
    selects = criterion.comparison_type == "ContainsAll"
    return Compares(
        name,
        a,
        b,
        side(criterion.field_a),
        side(criterion.field_b),
        test,
        across,
        initial_fields=initial_fields,
        type=SELECTS if selects else REFERENCES,
        points_to_a=selects,
    )
