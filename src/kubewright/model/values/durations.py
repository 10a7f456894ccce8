"""Lengths of time as Kubernetes' users write them: `90m`, `1.5h`, `2w`, `P1DT12H`."""

import re
from fractions import Fraction

DAY = 86400
_UNITS: dict[str, int | Fraction] = {
    "ns": Fraction(1, 10**9),
    **dict.fromkeys(("us", "\u00b5s", "\u03bcs"), Fraction(1, 10**6)),
    "ms": Fraction(1, 1000),
    "s": 1,
    "m": 60,
    "h": 3600,
    "d": DAY,
    "w": 7 * DAY,
}
_LONGEST_TEXT = 120
_GO_PART = re.compile(rf"(\d{{1,18}}+(?:\.\d*+)?|\.\d++)({'|'.join(_UNITS)})", re.ASCII)
_GO = re.compile(rf"0|(?:{_GO_PART.pattern})++", re.ASCII)
_N = r"(\d{1,12}(?:[.,]\d+)?)"
_ISO = re.compile(
    rf"P(?=.)(?:{_N}Y)?(?:{_N}M)?(?:{_N}W)?(?:{_N}D)?(?:T(?=.)(?:{_N}H)?(?:{_N}M)?(?:{_N}S)?)?",
    re.ASCII | re.IGNORECASE,
)
_ISO_UNITS = (365 * DAY, 30 * DAY, 7 * DAY, DAY, 3600, 60, 1)


def seconds_in(text: str) -> int | Fraction | None:
    """Of a Go duration, also with `d` and `w`, or of an ISO 8601 one. None if it is neither."""
    if len(text) > _LONGEST_TEXT:
        return None
    length = text[1:] if text.startswith(("+", "-")) else text
    if _GO.fullmatch(length):
        parts = [(count, _UNITS[unit]) for count, unit in _GO_PART.findall(length)]
    elif found := _ISO.fullmatch(length):
        parts = list(zip(found.groups("0"), _ISO_UNITS, strict=True))
    else:
        return None
    seconds = sum(_number(count) * unit for count, unit in parts)
    return to_the_nanosecond(-seconds if text[0] == "-" else seconds)


def to_the_nanosecond(seconds: int | Fraction) -> int | Fraction:
    """An integer wherever it is a whole number of seconds."""
    if type(seconds) is int:
        return seconds
    exact = Fraction(round(seconds * 10**9), 10**9)
    return exact.numerator if exact.denominator == 1 else exact


def _number(text: str) -> int | Fraction:
    return int(text) if text.isdigit() else Fraction(text.replace(",", "."))
