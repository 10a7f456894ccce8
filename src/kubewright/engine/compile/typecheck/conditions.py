"""Refuses a comparison that no value of the field could pass. With `!=`, all would match it."""

from collections.abc import Iterator
from typing import Any

from kubewright.engine.compile.typecheck import types as t
from kubewright.engine.compile.typecheck.paths import SchemaMismatch
from kubewright.language import messages
from kubewright.language.values.basic import BadValue, as_number, as_quantity
from kubewright.language.values.comparisons import COMPARISONS
from kubewright.language.values.times import StatementTime, Time
from kubewright.model.errors import did_you_mean
from kubewright.model.kinds import Catalog
from kubewright.model.limits.pacing import paced
from kubewright.model.schema.types import Schema

_ORDERINGS = ("<", "<=", ">", ">=")
_A_TIME = "2030-01-01T00:00:00Z"
_SAMPLES: dict[str, tuple[Any, ...]] = {
    "integer": (1,),
    "number": (1,),
    "quantity": ("1",),
    "array": ([],),
    "object": ({},),
}
_ANY_TEXT = ("a", "1", "1h", _A_TIME)
_A_LIST = Schema("array")


def comparison_errors(
    name: str, field: t.Type, operator: str, other: t.Type, catalog: Catalog
) -> Iterator[SchemaMismatch]:
    """For `field operator other`, where `name` is how the query spells the field."""
    constants = [each for each in other if isinstance(each, t.Constant) and not each.is_fallback]
    schemas = list(_schemas(field))
    if len(constants) < len(other) or not schemas or any(map(t.is_open, field)):
        return
    fallbacks = [each.value for each in field if isinstance(each, t.Constant)]
    for constant in paced(sorted(constants, key=lambda each: each.span.start)):
        value = constant.value
        if schemas == [t.KIND_NAME] and operator in ("=", "!="):
            yield from _kind_errors(constant, catalog)
        # `!= ""` is a common way to ask whether a field is set.
        if value == "" or any(_passes(each, operator, value) for each in fallbacks):
            continue
        if not any(_can_pass(schema, operator, value) for schema in schemas):
            yield SchemaMismatch(messages.impossible(name, schemas, value), constant.span)


def written_errors(name: str, field: t.Type, constant: t.Constant) -> Iterator[SchemaMismatch]:
    """Only for closed sets of values. The server tells of any other fault in a write."""
    if field and all(isinstance(each, Schema) and each.enum for each in field):
        certain = t.Constant(constant.value, constant.span)
        yield from comparison_errors(name, field, "=", frozenset([certain]), Catalog(()))


def _schemas(field: t.Type) -> Iterator[Schema]:
    for each in field:
        if isinstance(each, Schema):
            yield each
        elif isinstance(each, t.ListType) and any(_schemas(each.items)):
            yield _A_LIST


def _kind_errors(constant: t.Constant, catalog: Catalog) -> Iterator[SchemaMismatch]:
    names = {kind.name for kind in catalog}
    if isinstance(name := constant.value, str) and name not in names and catalog.is_typo(name):
        yield SchemaMismatch(messages.NO_SUCH_KIND.format(did_you_mean(name, names)), constant.span)


def _passes(candidate: Any, operator: str, value: Any) -> bool:
    """An ordering passes for some value of the candidate's type if it has an answer for one."""
    try:
        answer = COMPARISONS["=" if operator == "!=" else operator](
            candidate, value, StatementTime(0)
        )
    except BadValue:
        return True  # running the statement reports it
    return answer is not None if operator in _ORDERINGS else bool(answer)


def _can_pass(schema: Schema, operator: str, value: Any) -> bool:
    if closed := schema.enum or ((True, False) if schema.type == "boolean" else ()):
        return any(_passes(each, operator, value) for each in closed)
    if operator in _ORDERINGS:
        samples = (_A_TIME,) if schema.format == "date-time" else _ANY_TEXT
        return any(_passes(each, operator, value) for each in _SAMPLES.get(schema.type, samples))
    if operator not in ("=", "!="):
        return True  # the others search the printed value
    match schema.type:
        case "integer" | "number":
            number = as_number(value)
            return number is not None and (schema.type == "number" or number == int(number))
        case "quantity":
            return as_quantity(value) is not None
        case "array" | "object":  # which equal their printed form
            return isinstance(value, str) and value.startswith(("[", "map["))
    if schema.format == "date-time" and isinstance(value, str | int | float):
        return isinstance(value, str) and Time.parse(value) is not None
    return True
