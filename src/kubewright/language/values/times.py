"""Moments, in whole seconds, and lengths of time, that know how they move with the clock."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from fractions import Fraction

from kubewright.model.values.durations import DAY, seconds_in

_ISO_8601 = re.compile(
    r"(\d{4}-\d\d-\d\d|\d{8})"
    r"([T ]\d\d:?\d\d(:?\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)
LAST_SECOND = 253402300799 - DAY
"""A day before the year 10000, which RFC 3339 cannot spell in any time zone."""
FIRST_SECOND = -62135596800


def _day_of_quarter(local: datetime) -> int:
    first = local.date().replace(month=local.month - (local.month - 1) % 3, day=1)
    return (local.date() - first).days + 1


TIME_PARTS: dict[str, tuple[Callable[[datetime], int], int]] = {
    "year": (lambda local: local.year, 3600),
    "quarter": (lambda local: (local.month + 2) // 3, 3600),
    "month": (lambda local: local.month, 3600),
    "week": (lambda local: local.isocalendar().week, 3600),
    "weekYear": (lambda local: local.isocalendar().year, 3600),
    "day": (lambda local: local.day, 3600),
    "ordinalDay": (lambda local: local.timetuple().tm_yday, 3600),
    "dayOfQuarter": (_day_of_quarter, 3600),
    "dayOfWeek": (datetime.isoweekday, 3600),
    "hour": (lambda local: local.hour, 3600),
    "minute": (lambda local: local.minute, 60),
    "second": (lambda local: local.second, 1),
    "epochSeconds": (lambda local: int(local.timestamp()), 1),
}
"""How to read each, and the seconds at whose multiples it may turn."""


@dataclass(frozen=True, slots=True)
class Time:
    """A moment, in seconds since 1970."""

    seconds: int
    drift: float = field(default=0, compare=False)
    """Seconds that it gains with each second of the clock: 1 for `datetime()`."""

    @classmethod
    def parse(cls, text: str, zone: tzinfo = UTC) -> "Time | None":
        """`zone` is that of a time that names none, and of a date, which means its midnight."""
        if not _ISO_8601.fullmatch(text):
            return None
        try:
            moment = datetime.fromisoformat(text.upper())
        except ValueError:
            return None
        seconds = int(moment.replace(microsecond=0, tzinfo=moment.tzinfo or zone).timestamp())
        return cls(seconds) if FIRST_SECOND <= seconds <= LAST_SECOND else None

    def __str__(self) -> str:
        return datetime.fromtimestamp(self.seconds, UTC).isoformat().replace("+00:00", "Z")


@dataclass(frozen=True, slots=True)
class Duration:
    """A length of time. `drift` is how much it grows with each second of the clock."""

    seconds: int | Fraction
    drift: float = field(default=0, compare=False)

    @classmethod
    def parse(cls, text: str) -> "Duration | None":
        seconds = seconds_in(text)
        return None if seconds is None else cls(seconds)

    def __str__(self) -> str:
        days, rest = divmod(abs(Fraction(self.seconds)), DAY)
        seconds = f"{float(rest % 60):.9f}".rstrip("0").removesuffix(".")
        parts = zip((str(rest // 3600), str(rest // 60 % 60), seconds), "HMS", strict=True)
        time = "".join(n + unit for n, unit in parts if n != "0")
        text = "P" + (f"{days}D" if days else "") + (f"T{time}" if time else "")
        return "-" * (self.seconds < 0) + (text if self.seconds else "PT0S")


@dataclass(slots=True)
class StatementTime:
    """One statement's present, and the next second at which it might decide differently."""

    now: int
    zone: tzinfo = UTC
    wake_at: int | None = None

    def wake(self, at: int) -> None:
        if at > self.now and (self.wake_at is None or at < self.wake_at):
            self.wake_at = at

    def part_of(self, time: Time, name: str) -> int:
        """One of TIME_PARTS, in the clock's zone. A moving time wakes when that may turn."""
        local = datetime.fromtimestamp(max(time.seconds, FIRST_SECOND + DAY), self.zone)
        read, period = TIME_PARTS[name]
        if time.drift:
            self.wake(self.now + period - (local.minute * 60 + local.second) % period)
        return read(local)

    def wake_at_next_whole(self, a: Duration, b: Duration) -> None:
        """For `a / b`, which changes each second, though few of those can change a decision."""
        quotient = Fraction(a.seconds) / b.seconds
        for whole in (math.floor(quotient), math.floor(quotient) + 1):
            if closing := a.drift - whole * b.drift:
                crossing = self.now + float(whole * b.seconds - a.seconds) / closing
                self.wake(math.ceil(crossing))
                self.wake(math.floor(crossing) + 1)
