"""Settings with which the servers would not work. They are refused before any is restarted."""

import re
from calendar import monthrange
from typing import NamedTuple
from urllib.parse import urlsplit

import kubewright as kw
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server.kanidmd.config import Replica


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
_SHORTHANDS = ("@hourly", "@daily", "@weekly", "@monthly", "@yearly")
_ITEM = re.compile(r"(\*|\d{1,9}(?:-\d{1,9})?|[a-z]+-[a-z]+|[a-z]+$)(?:/(\d{1,9}))?", re.ASCII)


def check_settings(it: Kanidm, replicas: list[Replica]) -> None:
    """Raises Stalled."""
    if not _is_within(it.origin, it.spec.domain):
        message = f"origin must be a URL of {it.spec.domain}, or of a name under it"
        raise kw.Stalled("InvalidOrigin", message)
    if it.spec.backup and (fault := fault_in_schedule(it.spec.backup.schedule)):
        raise kw.Stalled("InvalidSchedule", f"backup.schedule {fault}")
    if len({each.host for each in replicas}) < len(replicas):
        message = "replicationHostnameTemplate gives two servers one name; put {pod_name} in it"
        raise kw.Stalled("InvalidHostnames", message)


def fault_in_schedule(schedule: str) -> str | None:
    fields = schedule.lower().split()
    if schedule.strip() in _SHORTHANDS:
        return None
    if len(fields) not in (5, 6, 7):
        return f"needs 5 to 7 fields, or one of {', '.join(_SHORTHANDS)}"
    fields = [*(["0"] if len(fields) == 5 else []), *fields, "*"]
    allowed = []
    for field, unit in zip(fields, _UNITS, strict=False):
        items = [_values(item, unit) for item in field.split(",")]
        if not all(items):
            sunday = ", where 1 is Sunday" if "sun" in unit.words else ""
            return f"has {field} as its {unit.name}, which is {unit.least} to {unit.most}{sunday}"
        allowed.append({value for each in items for value in each})
    *_, days, months, _, years = allowed
    coming = (year for year in years if year >= kw.now().year)
    if not any(min(days) <= monthrange(year, month)[1] for year in coming for month in months):
        return "names no date that is yet to come"
    return None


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


def _is_within(origin: str, domain: str) -> bool:
    try:
        url = urlsplit(origin.strip())
        return url.port != 0 and f".{url.hostname or ''}".endswith(f".{domain}")
    except ValueError:
        return False
