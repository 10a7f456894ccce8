"""Moments, in whole seconds, and lengths of time, that know how they move with the clock."""

import re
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

    def local(self, time: Time) -> datetime:
        """In the clock's zone. Hours and days turn on the hour, so a moving time wakes then."""
        local = datetime.fromtimestamp(max(time.seconds, FIRST_SECOND + DAY), self.zone)
        if time.drift:
            self.wake(self.now + 3600 - local.minute * 60 - local.second)
        return local
