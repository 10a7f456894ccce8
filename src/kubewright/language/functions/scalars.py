"""Conversions, times and tokens. Input that does not parse is an error."""

import json
import operator
import string
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import partial, reduce
from typing import Any

from kubewright.language.functions.declaration import Function, declare
from kubewright.language.values.arithmetic import calculate
from kubewright.language.values.basic import (
    MAX_INTEGER,
    TEXT_COPIES,
    BadValue,
    as_number,
    as_quantity,
    is_number,
    stored,
    to_text,
    weight,
)
from kubewright.language.values.times import Duration, StatementTime, Time
from kubewright.model.limits.pacing import reserve
from kubewright.model.values.durations import DAY
from kubewright.model.values.patches import digest
from kubewright.model.values.quantities import Quantity

_MAX_TOKEN = 4096
_SECONDS_IN = {"years": 365 * DAY, "months": 30 * DAY, "weeks": 7 * DAY, "days": DAY} | {
    "hours": 3600,
    "minutes": 60,
    "seconds": 1,
}


@declare(
    "coalesce",
    {"a": object},
    "an argument",
    "The first argument that is not null",
    reads="nothing",
    variadic=True,
    takes_null=True,
)
def _coalesce(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


@declare(
    "exists",
    {"x": object},
    bool,
    "Whether a path is set, or a pattern has a match",
    form="null test",
)
def _exists(value: Any) -> bool:
    return value is not None


def _number(value: Any) -> Any:
    if type(value) is Quantity:
        return value.amount
    if type(value) in (Time, Duration):
        return value.seconds
    if type(value) is bool:
        return value
    number = as_number(value.strip() if type(value) is str else value)
    if number is None:
        raise BadValue("cannot read a number from", value)
    return number


declare("toString", {"x": object}, str, "As text. A list or map becomes JSON")(lambda x: to_text(x))
declare("toFloat", {"x": object}, float, "As a decimal")(lambda value: float(_number(value)))


@declare("toInteger", {"x": object}, int, "As an integer, without its fraction")
def _integer(value: Any) -> int:
    number = int(_number(value))
    if abs(number) > MAX_INTEGER:
        raise BadValue("this is too large for an integer:", value)
    return number


@declare("toBoolean", {"x": object}, bool, "From `true` or `false` in any case, or an integer")
def _boolean(value: Any) -> bool:
    if type(value) in (bool, int):
        return bool(value)
    if type(value) is not str or value.strip().lower() not in ("true", "false"):
        raise BadValue("cannot read a boolean from", value)
    return value.strip().lower() == "true"


def _declare_lenient(name: str, result: type, convert: Callable[[Any], Any]) -> None:
    @declare(f"{name}OrNull", {"x": object}, result, f"As `{name}`, with null in place of an error")
    def lenient(value: Any) -> Any:
        with suppress(BadValue):
            return convert(value)
        return None


_declare_lenient("toBoolean", bool, _boolean)
_declare_lenient("toFloat", float, lambda value: float(_number(value)))
_declare_lenient("toInteger", int, _integer)

XOR = Function("XOR", {"a": bool, "b": bool}, bool, "", operator.xor)
"""What `a XOR b` calls."""


@declare("randomToken", {"n": int}, str, "1 to 4,096 random letters and digits", purity="random")
def _random_token(length: int) -> str:
    if not 1 <= length <= _MAX_TOKEN:
        raise BadValue(f"randomToken() needs a length from 1 to {_MAX_TOKEN}, not", length)
    import secrets  # few queries need it

    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(length))


@declare("hash", {"x": object}, str, "32 hex digits that will never change for this value")
def _hash(value: Any) -> str:
    """`1.0` hashes as `1`, which is how a server would store it."""

    def number(text: str) -> float:
        return int(float(text)) if float(text).is_integer() else float(text)

    value = stored(value)
    reserve(TEXT_COPIES * weight([value]))
    return digest(json.loads(json.dumps(value), parse_float=number))


@declare("quantity", {"x": object}, Quantity, "A quantity such as `250m`, which adds and sorts")
def _quantity(value: Any) -> Quantity:
    quantity = as_quantity(value)
    if quantity is None:
        raise BadValue('a quantity looks like "250m" or "1Gi", not', value)
    return quantity


@declare("datetime", {"s": object}, Time, "Now, or an ISO 8601 time", purity="clock", optional=1)
def _datetime(clock: StatementTime, value: Any = None) -> Time:
    if value is None:
        return Time(clock.now, drift=1)
    time = Time.parse(value.strip(), clock.zone) if type(value) is str else value
    if type(time) is not Time:
        raise BadValue('a time looks like "2030-01-01" or "2030-01-01T12:00:00Z", not', value)
    return time


@declare("timestamp", {}, int, "Now, in milliseconds since 1970", purity="clock")
def _timestamp(clock: StatementTime) -> int:
    return 1000 * clock.now


@declare(
    "duration",
    {"x": object},
    Duration,
    "A length of time such as `90m` or `{days: 30}`",
    purity="clock",
)
def _duration(clock: StatementTime, value: Any) -> Duration:
    """Not pure: compared with a time, a duration means that long before now."""
    if type(value) is dict:
        return reduce(partial(calculate, "+"), map(_units, value.items()), Duration(0))
    length = Duration.parse(value.strip()) if type(value) is str else value
    if type(length) is not Duration:
        raise BadValue('a duration looks like "90m", "1.5h", "7d", "2w" or "P1DT12H", not', value)
    return length


def _units(entry: tuple[str, Any]) -> Duration:
    unit, count = entry
    if unit not in _SECONDS_IN:
        raise BadValue(f"a duration has {', '.join(_SECONDS_IN)}, not", unit)
    if not is_number(count):
        raise BadValue(f"a duration's {unit} are a number, not", count)
    length: Duration = calculate("*", Duration(Fraction(_SECONDS_IN[unit])), count)
    return length
