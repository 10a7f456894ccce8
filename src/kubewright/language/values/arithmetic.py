"""`+ - * / % ^` on numbers, quantities and times; `+` also joins strings, lists and maps."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from kubewright.language.values.basic import (
    MAX_INTEGER,
    POINTER,
    SMALL_OBJECT,
    BadValue,
    as_quantity,
    bounded,
    is_number,
    sized,
    to_text,
    type_name,
    width,
)
from kubewright.language.values.times import (
    FIRST_SECOND,
    LAST_SECOND,
    Duration,
    StatementTime,
    Time,
)
from kubewright.model.limits.pacing import reserve
from kubewright.model.values.durations import to_the_nanosecond
from kubewright.model.values.quantities import Quantity

_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": math.fmod,
}


def calculate(symbol: str, a: Any, b: Any, clock: StatementTime | None = None) -> Any:
    """`clock` gives the zone for text that spells a time, and hears when a result will move."""
    if a is None or b is None:
        return None
    kinds = {type(a), type(b)}
    try:
        if symbol == "^":
            result = _power(a, b) if kinds <= {int, float} else None
        elif kinds <= {int, float}:
            result = _numbers(symbol, a, b)
        elif symbol == "+" and (kinds & {list, dict} or (str in kinds and kinds <= _TEXT)):
            result = _join(a, b)
        elif kinds & {Time, Duration}:
            result = _temporal(symbol, a, b, clock or StatementTime(0))
        else:
            result = _quantities(symbol, a, b) if Quantity in kinds else None
    except (ZeroDivisionError, ValueError):
        raise BadValue("division by zero") from None
    except OverflowError:
        raise BadValue("the result is too large") from None
    if result is None:
        hint = "; convert with toInteger(), quantity() or datetime()" if str in kinds else ""
        raise BadValue(f"{symbol} does not work on {type_name(a)} and {type_name(b)}{hint}")
    return result


_TEXT = {str, int, float, bool}


def _numbers(symbol: str, a: Any, b: Any) -> Any:
    if type(a) is int and type(b) is int and symbol in "/%":
        quotient = math.trunc(Fraction(a, b))
        return quotient if symbol == "/" else a - quotient * b
    result = _OPERATIONS[symbol](a, b)
    if math.isinf(result) or (type(result) is int and abs(result) > MAX_INTEGER):
        raise OverflowError
    return result


def _power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except ValueError:
        raise BadValue("this power has no finite value") from None


def _join(a: Any, b: Any) -> Any:
    if type(a) is list or type(b) is list:
        a, b = (side if type(side) is list else [side] for side in (a, b))
    elif type(a) is dict or type(b) is dict:
        if type(a) is not type(b):
            return None
        reserve(SMALL_OBJECT * (len(a) + len(b)))
        return a | b
    else:
        a, b = to_text(a), to_text(b)
    sized(len(a) + len(b), POINTER if type(a) is list else width(a, b))
    return bounded(a + b) if type(a) is list else a + b


def _temporal(symbol: str, a: Any, b: Any, clock: StatementTime) -> Any:
    operation = _OPERATIONS[symbol]
    if symbol == "*" and is_number(a):
        a, b = b, a
    if symbol in "*/" and type(a) is Duration and is_number(b):
        scaled = operation(a.seconds, b)
        seconds = int(scaled) if type(a.seconds) is int else to_the_nanosecond(Fraction(scaled))
        return _in_range(Duration(seconds, operation(a.drift, b)))
    if symbol == "/" and type(a) is type(b) is Duration:
        clock.wake_at_next_whole(a, b)
        return float(Fraction(a.seconds) / b.seconds)
    a, b = (
        (Time.parse(side, clock.zone) or side) if type(side) is str else side for side in (a, b)
    )
    makes = {
        ("+", Time, Duration): Time,
        ("+", Duration, Time): Time,
        ("-", Time, Duration): Time,
        ("-", Time, Time): Duration,
        ("+", Duration, Duration): Duration,
        ("-", Duration, Duration): Duration,
    }.get((symbol, type(a), type(b)))
    if makes is None:
        return None
    exact, drift = operation(a.seconds, b.seconds), operation(a.drift, b.drift)
    if makes is Time:
        return _in_range(Time(math.floor(exact), drift))
    return _in_range(Duration(to_the_nanosecond(exact), drift))


def _in_range(value: Any) -> Any:
    least = FIRST_SECOND if type(value) is Time else -LAST_SECOND
    if not least <= value.seconds <= LAST_SECOND:
        raise OverflowError
    return value


def _quantities(symbol: str, a: Any, b: Any) -> Any:
    left, right = as_quantity(a), as_quantity(b)
    if left is None or right is None or symbol == "%":
        return None
    amount = _OPERATIONS[symbol](left.amount, right.amount)
    if symbol == "/" and not is_number(b):
        return float(amount)
    if abs(amount) > MAX_INTEGER:
        raise OverflowError
    return Quantity(amount.limit_denominator(10**9), left.is_bytes or right.is_bytes)
