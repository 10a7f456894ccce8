"""Functions of all the values in a group. They never see nulls."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import Any

from kubewright.language.functions.declaration import declare
from kubewright.language.values.arithmetic import calculate
from kubewright.language.values.basic import BadValue, as_number, as_quantity, is_number, sort_key
from kubewright.language.values.times import Duration
from kubewright.model.limits.pacing import pace, paced
from kubewright.model.values.quantities import Quantity

_IN_BYTES = ("memory", "storage", "ephemeral-storage")


def _addend(value: Any) -> Any:
    if type(value) is Duration:
        return value
    number: Any = as_number(value)
    number = as_quantity(value) if number is None else number
    if number is None:
        raise BadValue("only numbers, quantities and durations add up, not", value)
    return number


def _flatten(value: Any) -> list[Any]:
    if type(value) is list:
        return [each for item in value for each in paced(_flatten(item))]
    return [] if value is None else [value]


def _sum_path(rows: list[Any], read: Callable[[Any], Any], field: object) -> Any:
    """`SUM{path}`: looks inside lists, and the field's name says if it is CPU or memory."""
    found = _flatten([read(row) for row in paced(rows)])
    if len(found) < 2:
        return found[0] if found else None
    if field != "cpu" and field not in _IN_BYTES:
        return _sum(found)
    total = _sum([as_quantity(value) or value for value in paced(found)])
    return replace(total, is_bytes=field != "cpu") if type(total) is Quantity else total


@declare(
    "count",
    {"x": object},
    int,
    "How many values there are. `count(*)` counts rows",
    form="aggregate",
    reads="identity",
    takes_star=True,
    total=lambda rows, read, field: len(rows),
)
def _count(values: list[Any]) -> int:
    return len(values)


@declare(
    "sum",
    {"x": object},
    object,
    "The sum of numbers, quantities or durations",
    form="aggregate",
    total=_sum_path,
)
def _sum(values: list[Any]) -> Any:
    def add(total: Any, value: Any) -> Any:
        pace()
        return calculate("+", total, _addend(value))

    return reduce(add, values[1:], _addend(values[0])) if values else 0


@declare(
    "min",
    {"x": object},
    "an argument",
    "The first in the order of `ORDER BY`",
    form="aggregate",
    reads="identity",
)
def _min(values: list[Any]) -> Any:
    return min(values, key=sort_key, default=None)


@declare(
    "max",
    {"x": object},
    "an argument",
    "The last in the order of `ORDER BY`",
    form="aggregate",
    reads="identity",
)
def _max(values: list[Any]) -> Any:
    return max(values, key=sort_key, default=None)


@declare(
    "avg", {"x": object}, object, "The mean of numbers, quantities or durations", form="aggregate"
)
def _average(values: list[Any]) -> Any:
    return calculate("/", _sum(values), float(len(values))) if values else None


@declare(
    "collect",
    {"x": object},
    "a list of arguments",
    "The values",
    form="aggregate",
    reads="nothing",
    keeps_order=True,
)
def _collect(values: list[Any]) -> list[Any]:
    return values


def _numbers(name: str, values: list[Any]) -> list[Any]:
    for value in paced(values):
        if not is_number(value):
            raise BadValue(f"{name}() needs numbers, not", value)
    return values


def _declare_deviation(name: str, of: str, lost: int) -> None:
    @declare(name, {"x": object}, float, f"The standard deviation of {of}", form="aggregate")
    def deviation(values: list[Any]) -> float:
        if len(_numbers(name, values)) < 2:
            return 0.0
        mean = _average(values)
        spread = math.hypot(*(calculate("-", value, mean) for value in paced(values)))
        result: float = calculate("/", spread, math.sqrt(len(values) - lost))
        return result


_declare_deviation("stDev", "a sample", 1)
_declare_deviation("stDevP", "a whole population", 0)


def _ranked(values: list[Any], share: Any) -> list[Any]:
    if not is_number(share) or not 0 <= share <= 1:
        raise BadValue("a percentile is a number from 0 to 1, not", share)
    return sorted(map(_addend, paced(values)), key=sort_key)


@declare(
    "percentileDisc",
    {"x": object, "p": object},
    object,
    "The least value that a share `p` of all, from 0 to 1, do not exceed",
    form="aggregate",
)
def _percentile_among(values: list[Any], share: Any) -> Any:
    if not values:
        return None
    ranked = _ranked(values, share)
    return ranked[max(0, math.ceil(Fraction(str(share)) * len(ranked)) - 1)]


@declare(
    "percentileCont",
    {"x": object, "p": object},
    object,
    "As `percentileDisc`, but between the two nearest values",
    form="aggregate",
)
def _percentile_between(values: list[Any], share: Any) -> Any:
    if not values:
        return None
    ranked = _ranked(values, share)
    position = share * (len(ranked) - 1)
    low, high = ranked[math.floor(position)], ranked[math.ceil(position)]
    return calculate("+", low, calculate("*", calculate("-", high, low), float(position % 1)))
