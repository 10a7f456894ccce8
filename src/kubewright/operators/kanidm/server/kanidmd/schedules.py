"""Kanidm's cron, in which a backup's schedule is written."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from itertools import product, starmap
from typing import NamedTuple

import kubewright as kw


class _Unit(NamedTuple):
    name: str
    least: int
    most: int
    words: str = ""


_MONTHS = "january february march april may june july august september october november december"
_DAYS = "sunday monday tuesday wednesday thursday friday saturday"
# Kanidm's cron is not Kubernetes': it has seconds and years, and counts the days from Sunday as 1.
_UNITS = (
    _Unit("second", 0, 59),
    _Unit("minute", 0, 59),
    _Unit("hour", 0, 23),
    _Unit("day of the month", 1, 31),
    _Unit("month", 1, 12, _MONTHS),
    _Unit("day of the week", 1, 7, _DAYS),
    _Unit("year", 1970, 2100),
)
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 1",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_ITEM = re.compile(r"(\*|\d{1,9}(?:-\d{1,9})?|[a-z]+-[a-z]+|[a-z]+$)(?:/(\d{1,9}))?", re.ASCII)


class BackupCron:
    """A day has to fit both of the day fields. Raises Invalid, with the schedule's fault."""

    def __init__(self, schedule: str) -> None:
        fields = _SHORTHANDS.get(schedule.strip(), schedule).lower().split()
        if len(fields) not in (5, 6, 7):
            raise kw.Invalid(f"needs 5 to 7 fields, or one of {', '.join(_SHORTHANDS)}")
        fields = [*(["0"] if len(fields) == 5 else []), *fields, "*"]
        self._allowed = list(starmap(_field, zip(fields, _UNITS, strict=False)))

    def after(self, start: datetime) -> datetime | None:
        """The next backup's time, if there is to be one."""
        seconds, minutes, hours, *_ = self._allowed
        start = start.astimezone(UTC)
        for day in self._days_from(start.date()):
            for clock in product(hours, minutes, seconds):
                if (tick := datetime.combine(day, time(*clock), UTC)) > start:
                    return tick
        return None

    def _days_from(self, first: date) -> Iterator[date]:
        *_, days, months, weekdays, years = self._allowed
        for year, month in product((each for each in years if each >= first.year), months):
            dates = (date(year, month, day) for day in days if day <= monthrange(year, month)[1])
            yield from (d for d in dates if d >= first and d.isoweekday() % 7 + 1 in weekdays)


def fault_in_schedule(schedule: str) -> str | None:
    try:
        return None if BackupCron(schedule).after(kw.now()) else "names no date that is yet to come"
    except kw.Invalid as fault:
        return str(fault)


def _field(field: str, unit: _Unit) -> list[int]:
    items = [_values(item, unit) for item in field.split(",")]
    if not all(items):
        sunday = ", where 1 is Sunday" if "sun" in unit.words else ""
        raise kw.Invalid(
            f"has {field} as its {unit.name}, which is {unit.least} to {unit.most}{sunday}"
        )
    return sorted({value for each in items for value in each})


def _values(item: str, unit: _Unit) -> range:
    """Empty if it is malformed."""
    found = _ITEM.fullmatch(item.replace("?", "*") if unit.name.startswith("day") else item)
    if found is None:
        return range(0)
    first, _, last = found[1].strip("*").partition("-")
    step = found[2]
    start = _number(first, unit) if first else unit.least
    end = _number(last, unit) if last else unit.most if step or not first else start
    if not (unit.least <= start <= end <= unit.most and 1 <= int(step or 1) <= unit.most):
        return range(0)
    return range(start, end + 1, int(step or 1))


def _number(word: str, unit: _Unit) -> int:
    if word.isdigit():
        return int(word)
    short = word[:3] if word in ("tues", "thurs") else word
    named = (n for n, each in enumerate(unit.words.split(), 1) if short in (each, each[:3]))
    return next(named, -1)
