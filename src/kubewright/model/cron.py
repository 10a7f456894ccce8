"""Cron schedules, read as a CronJob reads them."""

import re
from datetime import UTC, datetime, tzinfo

from cronsim import CronSim, CronSimError

from kubewright.model.clock import clock
from kubewright.model.errors import KubewrightError
from kubewright.model.values.durations import seconds_in

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_STEP_FROM_WEEKDAY = re.compile(r"^(0*[0-6]|[a-z]{3})/")
_EVERY_DAY = re.compile(r"\*(/0*1)?")


class Schedule:
    """Five fields as in a CronJob, or six with seconds first. Times are seconds since 1970."""

    def __init__(self, expression: str, zone: tzinfo) -> None:
        text = expression.strip().lower()
        if text.startswith(("tz=", "cron_tz=")):
            raise KubewrightError("a schedule's time zone goes in timeZone")
        self._interval = _interval(expression) if text.startswith("@every") else 0
        self._expression = _for_cronsim(_SHORTHANDS.get(text, text))
        self._zone = zone
        try:
            self.after(0)
        except (CronSimError, StopIteration) as error:
            detail = str(error).lower() or "it never ticks"
            raise KubewrightError(
                f'{expression!r} is not a cron expression like "0 3 * * *": {detail}'
            ) from None

    def after(self, now: float) -> int:
        return self._tick(int(now), reverse=False)

    def latest(self, now: float) -> int:
        """The last tick, which may be this very second."""
        return self._tick(int(now) + 1, reverse=True)

    def _tick(self, start: int, *, reverse: bool) -> int:
        if every := self._interval:
            return (start - 1) // every * every if reverse else (start // every + 1) * every
        ticks = CronSim(self._expression, datetime.fromtimestamp(start, self._zone), reverse)
        return int(next(ticks).timestamp())


def next_tick(schedule: str, zone: tzinfo = UTC) -> datetime:
    """When a cron schedule next ticks, for a reconciler's `recheck`."""
    return datetime.fromtimestamp(Schedule(schedule, zone).after(clock.now()), zone)


def _interval(expression: str) -> int:
    """Of `@every 90m`, in whole seconds."""
    seconds = seconds_in(expression.strip()[len("@every") :].strip())
    if seconds is None or seconds <= 0:
        raise KubewrightError(f'{expression!r} is not an interval like "@every 90m"')
    return max(1, int(seconds))


def _for_cronsim(expression: str) -> str:
    """The same ticks in the dialect of Debian's cron, which is what cronsim reads."""
    fields = [list(filter(None, each.replace("?", "*").split(","))) for each in expression.split()]
    if len(fields) in (5, 6):
        # A CronJob's week ends on Saturday. Debian's goes on to 7, a second Sunday.
        weekdays = [_STEP_FROM_WEEKDAY.sub(r"\1-6/", term) for term in fields[-1]]
        fields[-3], fields[-1] = _days(fields[-3], "1-31"), _days(weekdays, "0-6")
    return " ".join(",".join(terms) or "," for terms in fields)


def _days(terms: list[str], whole: str) -> list[str]:
    """A day must fit only one of the two day fields, unless one is `*`. To Debian, `*/2` is too."""
    if any(map(_EVERY_DAY.fullmatch, terms)):
        return ["*", *terms]
    return [term.replace("*/", f"{whole}/") for term in terms]
