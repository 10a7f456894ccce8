"""The scalar functions. Null in gives null out, and input that does not parse is an error."""

import base64
import json
import string
from collections.abc import Callable
from datetime import tzinfo
from functools import partial
from typing import Any

from msgspec import Struct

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
    type_name,
    weight,
    width,
)
from kubewright.language.values.times import Duration, StatementTime, Time
from kubewright.model.limits.pacing import paced, reserve
from kubewright.model.patches import digest
from kubewright.model.quantities import Quantity

_MAX_TOKEN = 4096


class Function(Struct, frozen=True):
    name: str
    parameters: tuple[type, ...]
    body: Callable[..., Any]

    @property
    def arity(self) -> range:
        if self.name == "coalesce":
            return range(1, MAX_INTEGER)
        most = len(self.parameters)
        return range(0 if self.name == "datetime" else most, most + 1)

    @property
    def takes(self) -> str:
        if self.name == "coalesce":
            return "at least 1 argument"
        return " or ".join(map(str, self.arity)) + " argument" + "s" * (len(self.parameters) > 1)

    def call(self, clock: StatementTime, arguments: list[Any]) -> Any:
        if not arguments:
            return Time(clock.now, drift=1)
        if self.name != "coalesce" and any(argument is None for argument in arguments):
            return None
        for argument, wanted in zip(arguments, self.parameters, strict=False):
            if wanted is not object and type(argument) is not wanted:
                raise BadValue(f"{self.name}() needs {type_name(wanted())}, not", argument)
        if self.name == "datetime":
            return self.body(*arguments, clock.zone)
        return self.body(*arguments)


def _size(value: Any) -> int:
    if type(value) not in (str, list, dict):
        raise BadValue("size() needs a string, a list or a map, not", value)
    return len(value)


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


def _integer(value: Any) -> int:
    number = int(_number(value))
    if abs(number) > MAX_INTEGER:
        raise BadValue("this is too large for an integer:", value)
    return number


def _split(text: str, separator: str) -> list[str]:
    parts = text.count(separator) + 1
    reserve(SMALL_OBJECT * parts + len(text) * width(text))
    return text.split(separator) if separator else list(text)


def _join(items: list[Any], separator: str) -> str:
    texts = [to_text(item) for item in paced(items) if item is not None]
    sized(sum(map(len, texts)) + len(separator) * len(texts), width(separator, *texts))
    return separator.join(texts)


def _replace(text: str, old: str, new: str) -> str:
    sized(len(text) + text.count(old) * (len(new) - len(old)), width(text, new))
    return text.replace(old, new)


def _base64_encode(text: str) -> str:
    sized(len(text) * 4 // 3, TEXT_COPIES * width(text))
    return base64.b64encode(text.encode(errors="replace")).decode()


def _recased(change: Callable[[str], str], text: str) -> str:
    reserve(len(text) * width(text) ** 2)  # beyond ASCII, a letter may become several
    return change(text)


def _base64_decode(text: str) -> str:
    reserve(TEXT_COPIES * len(text) + SMALL_OBJECT * sum(map(text.count, string.whitespace)))
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode()
    except ValueError:
        raise BadValue("base64Decode() needs base64 of UTF-8 text, not", text) from None


def _random_token(length: int) -> str:
    if not 1 <= length <= _MAX_TOKEN:
        raise BadValue(f"randomToken() needs a length from 1 to {_MAX_TOKEN}, not", length)
    import secrets  # few queries need it

    return "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(length))


def _hash(value: Any) -> str:
    """`1.0` hashes as `1`, which is how a server would store it."""

    def number(text: str) -> float:
        return int(float(text)) if float(text).is_integer() else float(text)

    value = stored(value)
    reserve(TEXT_COPIES * weight([value]))
    return digest(json.loads(json.dumps(value), parse_float=number))


def _quantity(value: Any) -> Quantity:
    quantity = as_quantity(value)
    if quantity is None:
        raise BadValue('a quantity looks like "250m" or "1Gi", not', value)
    return quantity


def _datetime(value: Any, zone: tzinfo) -> Time:
    time = Time.parse(value.strip(), zone) if type(value) is str else value
    if type(time) is not Time:
        raise BadValue('a time looks like "2030-01-01" or "2030-01-01T12:00:00Z", not', value)
    return time


def _duration(value: Any) -> Duration:
    length = Duration.parse(value.strip()) if type(value) is str else value
    if type(length) is not Duration:
        raise BadValue('a duration looks like "90m", "1.5h", "7d", "2w" or "P1DT12H", not', value)
    return length


FUNCTIONS = {
    function.name.lower(): function
    for function in (
        Function("coalesce", (), lambda *values: next((v for v in values if v is not None), None)),
        Function("size", (object,), _size),
        Function("keys", (object,), _keys),
        Function("toString", (object,), to_text),
        Function("toInteger", (object,), _integer),
        Function("toFloat", (object,), lambda value: float(_number(value))),
        Function("toLower", (str,), partial(_recased, str.lower)),
        Function("toUpper", (str,), partial(_recased, str.upper)),
        Function("split", (str, str), _split),
        Function("join", (list, str), _join),
        Function("replace", (str, str, str), _replace),
        Function("base64Encode", (str,), _base64_encode),
        Function("base64Decode", (str,), _base64_decode),
        Function("randomToken", (int,), _random_token),
        Function("quantity", (object,), _quantity),
        Function("hash", (object,), _hash),
        Function("datetime", (object,), _datetime),
        Function("duration", (object,), _duration),
    )
}
