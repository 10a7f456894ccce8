"""Kubernetes quantities, such as `250m` and `1.5Gi`."""

import math
import re
from dataclasses import dataclass, field
from fractions import Fraction

_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
_DECIMAL = {letter: 1000**power for power, letter in enumerate("kMGTPE", 1)}
_SMALL = {letter: Fraction(1, 1000**power) for power, letter in enumerate("mun", 1)}
_UNITS: dict[str, Fraction | int] = {"": 1, **_BINARY, **_DECIMAL, **_SMALL}
QUANTITY_PATTERN = (
    r"([+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30}))(?:([eE][+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE])?)"
)
_QUANTITY = re.compile(QUANTITY_PATTERN, re.ASCII)


@dataclass(frozen=True, slots=True)
class Quantity:
    amount: Fraction
    is_bytes: bool = field(default=False, compare=False)
    """Prints as memory does; otherwise as CPU does."""

    @classmethod
    def parse(cls, text: str) -> "Quantity | None":
        found = _QUANTITY.fullmatch(text)
        if not found:
            return None
        number, exponent, unit = found.groups("")
        return cls(Fraction(number + exponent) * _UNITS[unit], _UNITS[unit] > 1)

    def __str__(self) -> str:
        """Exact, down to the nano that Kubernetes keeps. The short form wherever that is."""
        text = self.rounded()
        if Quantity.parse(text) == self:
            return text
        nanos = math.ceil(self.amount * 10**9)
        if not self.is_bytes:
            return f"{nanos}n"
        return _decimal(nanos, 9) if nanos % 10**9 else _whole_bytes(nanos // 10**9)

    def stored(self) -> str:
        """For writing to an object, which cannot have a part of a byte. `hash()` uses this too."""
        if not self.is_bytes or self.amount.denominator == 1:
            return str(self)
        text = self.rounded()
        return text if Quantity.parse(text) == self else _whole_bytes(math.ceil(self.amount))

    def rounded(self) -> str:
        """For a table: CPU to a milli, and memory to one decimal of its largest binary unit."""
        if not self.is_bytes:
            return self._cores()
        size = abs(self.amount)
        for unit, scale in _DECIMAL.items():
            if size == scale:
                return f"{self.amount / scale}{unit}"
        for unit, scale in [*reversed(_BINARY.items()), ("k", 1000)]:
            if size >= scale:
                return f"{float(self.amount / scale):.1f}".removesuffix(".0") + unit
        return str(math.ceil(self.amount))

    def _cores(self) -> str:
        millis = math.ceil(self.amount * 1000)  # Kubernetes rounds up too
        return f"{millis}m" if 0 < abs(millis) < 1000 else _decimal(millis, 3)


def _decimal(scaled: int, places: int) -> str:
    whole, part = divmod(abs(scaled), 10**places)
    return f"{'-' * (scaled < 0)}{whole}.{part:0{places}}".rstrip("0").removesuffix(".")


def _whole_bytes(size: int) -> str:
    for unit, scale in [*reversed(_BINARY.items()), *reversed(_DECIMAL.items())]:
        if size % scale == 0:
            return f"{size // scale}{unit}"
    return str(size)
