"""The scalar functions. Null in gives null out, and input that does not parse is an error."""

import base64
import json
import string
from collections.abc import Callable
from typing import Any

from kubewright.language.functions.declaration import declare
from kubewright.language.values.basic import (
    MAX_INTEGER,
    POINTER,
    SMALL_OBJECT,
    TEXT_COPIES,
    BadValue,
    GraphNode,
    as_number,
    as_quantity,
    sized,
    stored,
    to_text,
    weight,
    width,
)
from kubewright.language.values.times import Duration, StatementTime, Time
from kubewright.model.limits.pacing import paced, reserve
from kubewright.model.values.patches import digest
from kubewright.model.values.quantities import Quantity

_MAX_TOKEN = 4096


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


@declare("size", {"x": object}, int, "The length of a string, list or map", reads="identity")
def _size(value: Any) -> int:
    if type(value) not in (str, list, dict):
        raise BadValue("size() needs a string, a list or a map, not", value)
    return len(value)


@declare("keys", {"map": object}, list, "The keys, sorted")
def _keys(value: Any) -> list[str]:
    if type(value) not in (dict, GraphNode):
        raise BadValue("keys() needs a map, not", value)
    fields = value.obj if type(value) is GraphNode else value
    reserve(POINTER * len(fields))
    return sorted(fields)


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


declare("toString", {"x": object}, str, "As text. A list or map becomes JSON")(to_text)
declare("toLower", {"s": str}, str, "In lower case")(lambda text: _recased(str.lower, text))
declare("toUpper", {"s": str}, str, "In upper case")(lambda text: _recased(str.upper, text))
declare("toFloat", {"x": object}, float, "As a decimal")(lambda value: float(_number(value)))


@declare("toInteger", {"x": object}, int, "As an integer, without its fraction")
def _integer(value: Any) -> int:
    number = int(_number(value))
    if abs(number) > MAX_INTEGER:
        raise BadValue("this is too large for an integer:", value)
    return number


@declare("split", {"s": str, "sep": str}, list, "The parts between the separators")
def _split(text: str, separator: str) -> list[str]:
    parts = text.count(separator) + 1
    reserve(SMALL_OBJECT * parts + len(text) * width(text))
    return text.split(separator) if separator else list(text)


@declare("join", {"list": list, "sep": str}, str, "The elements as text, with `sep` between them")
def _join(items: list[Any], separator: str) -> str:
    texts = [to_text(item) for item in paced(items) if item is not None]
    sized(sum(map(len, texts)) + len(separator) * len(texts), width(separator, *texts))
    return separator.join(texts)


@declare("replace", {"s": str, "old": str, "new": str}, str, "With `new` for each `old`")
def _replace(text: str, old: str, new: str) -> str:
    sized(len(text) + text.count(old) * (len(new) - len(old)), width(text, new))
    return text.replace(old, new)


@declare("base64Encode", {"s": str}, str, "The base64 of UTF-8 text")
def _base64_encode(text: str) -> str:
    sized(len(text) * 4 // 3, TEXT_COPIES * width(text))
    return base64.b64encode(text.encode(errors="replace")).decode()


def _recased(change: Callable[[str], str], text: str) -> str:
    reserve(len(text) * width(text) ** 2)  # beyond ASCII, a letter may become several
    return change(text)


@declare("base64Decode", {"s": str}, str, "The UTF-8 text that base64 stands for")
def _base64_decode(text: str) -> str:
    reserve(TEXT_COPIES * len(text) + SMALL_OBJECT * sum(map(text.count, string.whitespace)))
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode()
    except ValueError:
        raise BadValue("base64Decode() needs base64 of UTF-8 text, not", text) from None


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


@declare("duration", {"s": object}, Duration, "A length of time such as `90m`", purity="clock")
def _duration(clock: StatementTime, value: Any) -> Duration:
    """Not pure: compared with a time, a duration means that long before now."""
    length = Duration.parse(value.strip()) if type(value) is str else value
    if type(length) is not Duration:
        raise BadValue('a duration looks like "90m", "1.5h", "7d", "2w" or "P1DT12H", not', value)
    return length
