"""Cron schedules."""

from datetime import datetime, tzinfo

from cronsim import CronSim, CronSimError

from kubewright.model.errors import KubewrightError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Schedule:
    """Five fields as in a CronJob, or six with seconds first. Times are seconds since 1970."""

    def __init__(self, expression: str, zone: tzinfo) -> None:
        self._expression = _SHORTHANDS.get(expression.strip().lower(), expression)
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
        ticks = CronSim(self._expression, datetime.fromtimestamp(start, self._zone), reverse)
        return int(next(ticks).timestamp())
