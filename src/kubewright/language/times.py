"""Moments and lengths of time, in whole seconds, that know how they move with the clock."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII | re.I)
_N = r"(\d{1,12})"
_ISO_LENGTH = re.compile(
    rf"P(?=.)(?:{_N}Y)?(?:{_N}M)?(?:{_N}D)?(?:T(?=.)(?:{_N}H)?(?:{_N}M)?(?:{_N}S)?)?",
    re.ASCII | re.I,
)
_SHORT_LENGTH = re.compile(rf"(?=.)(?:{_N}d)?(?:{_N}h)?(?:{_N}m)?(?:{_N}s)?", re.ASCII)
_DAY = 86400
_SECONDS = (365 * _DAY, 30 * _DAY, _DAY, 3600, 60, 1)
LAST_SECOND = 253402300799 - _DAY
"""A day before the year 10000, which RFC 3339 cannot spell in any time zone."""
FIRST_SECOND = -62135596800


@dataclass(frozen=True, slots=True)
class Time:
    seconds: int
    drift: float = field(default=0, compare=False)
    """Seconds that it gains with each second of the clock: 1 for `datetime()`."""

    @classmethod
    def parse(cls, text: str) -> "Time | None":
        if not _RFC_3339.fullmatch(text):
            return None
        try:
            seconds = int(datetime.fromisoformat(text.upper()).replace(microsecond=0).timestamp())
        except ValueError:
            return None
        return cls(seconds) if FIRST_SECOND <= seconds <= LAST_SECOND else None

    def __str__(self) -> str:
        return datetime.fromtimestamp(self.seconds, UTC).isoformat().replace("+00:00", "Z")


@dataclass(frozen=True, slots=True)
class Duration:
    seconds: int
    drift: float = field(default=0, compare=False)

    @classmethod
    def parse(cls, text: str) -> "Duration | None":
        found = _ISO_LENGTH.fullmatch(text) or _SHORT_LENGTH.fullmatch(text)
        if not found:
            return None
        counts = reversed(found.groups("0"))
        return cls(sum(int(n) * unit for n, unit in zip(counts, reversed(_SECONDS), strict=False)))

    def __str__(self) -> str:
        days, rest = divmod(abs(self.seconds), _DAY)
        parts = zip((rest // 3600, rest // 60 % 60, rest % 60), "HMS", strict=True)
        time = "".join(f"{n}{unit}" for n, unit in parts if n)
        text = "P" + (f"{days}D" if days else "") + (f"T{time}" if time else "")
        return "-" * (self.seconds < 0) + (text if self.seconds else "PT0S")


@dataclass(slots=True)
class Clock:
    """One statement's present, and the next second at which it might decide differently."""

    now: int
    zone: tzinfo = UTC
    wake_at: int | None = None

    def wake(self, at: int) -> None:
        if at > self.now and (self.wake_at is None or at < self.wake_at):
            self.wake_at = at

    def local(self, time: Time) -> datetime:
        """In the clock's zone. Hours and days turn on the hour, so a moving time wakes then."""
        local = datetime.fromtimestamp(max(time.seconds, FIRST_SECOND + _DAY), self.zone)
        if time.drift:
            self.wake(self.now + 3600 - local.minute * 60 - local.second)
        return local
