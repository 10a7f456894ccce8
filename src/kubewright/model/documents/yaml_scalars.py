"""What an unquoted YAML scalar means to Kubernetes, which is neither YAML 1.1 nor 1.2."""

import base64
import math
import re
import struct
from contextlib import suppress
from decimal import Decimal
from typing import Any

_WORDS: dict[str, Any] = {"": None, "~": None} | {
    spelling: value
    for words, value in (("null", None), ("y yes true on", True), ("n no false off", False))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER_STARTS = frozenset("+-.0123456789")
_BETWEEN_DIGITS = re.compile(r"(?<=[0-9])_(?=[0-9])")
_INTEGER = re.compile(
    r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]{0,19})"
)
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_TAG = "tag:yaml.org,2002:"
_TYPES = {"null": (type(None),), "bool": (bool,), "int": (int,), "float": (int, float)}


def unquoted(text: str) -> Any:
    """Dates, `1:30` and `=` stay text. Infinity and NaN come back as floats."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_STARTS:
        return text
    digits = _BETWEEN_DIGITS.sub("", text) if text[0] == "." else text.replace("_", "")
    if found := _INTEGER.fullmatch(digits):
        number = int(digits, 8 if found[1] else 0)
        if -(2**63) <= number < 2**64:
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(fraction := float(digits)):
        return fraction
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text


def tagged(text: str, tag: str) -> Any:
    """Raises ValueError if the text does not fit the tag. An unknown tag leaves it as text."""
    name = tag.removeprefix(_TAG)
    if name == "binary":
        with suppress(ValueError):
            return base64.b64decode("".join(text.split()), validate=True).decode(errors="replace")
    elif name not in _TYPES:
        return text
    elif type(value := unquoted(text)) in _TYPES[name]:
        return value
    raise ValueError(f"this value is not a !!{name}")


def as_number(value: float) -> int | float:
    """Kubernetes passes YAML through JSON, where `1e3` and `1000.0` are the integer 1000."""
    if not math.isfinite(value):
        raise ValueError("infinity and NaN are not valid values; quote it to mean text")
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def as_key(value: Any) -> str:
    """Keys are always text: `80` is "80" and `on` is "true"."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return _single_precision(value)
    if isinstance(value, int | str):
        return str(value)
    raise ValueError("a key must be text; if this is a {{ template }}, render it first")


def _single_precision(value: float) -> str:
    """The shortest text that names the nearest 32-bit float, as Go prints it."""
    if not math.isfinite(value) or abs(value) > 3.4e38:
        return ".nan" if math.isnan(value) else "-.inf" if value < 0 else ".inf"
    nearest = struct.pack("f", value)
    spellings = (f"{value:.{digits}e}" for digits in range(17))
    text = next(each for each in spellings if struct.pack("f", float(each)) == nearest)
    return f"{Decimal(text):f}" if -4 <= int(text.partition("e")[2]) < 6 else text
