"""`onSchedule` runs for each object at each tick of `schedule`. Missed ticks run once.

It records the last tick that it ran for, in seconds since 1970.
"""

from datetime import tzinfo
from typing import Any

from kubewright.language.syntax.statement import Dialect
from kubewright.language.values.times import Time
from kubewright.model.clock import Timer, clock
from kubewright.model.cron import Schedule
from kubewright.model.objects import Obj
from kubewright.operators.dynamic.api import NEEDS_A_SCHEDULE, DynamicOperatorSpec
from kubewright.operators.dynamic.problems import Problem, checking
from kubewright.operators.dynamic.triggers.base import Trigger, TriggerContext, created_at

_SCHEDULE = "schedule"
"""A fact in the ledger: the schedule, its time zone, and the second since when they have held."""


class OnSchedule(Trigger):
    """Keeps a timer, and at each tick queues every object that the rule has seen."""

    dialect = Dialect.SCHEDULE

    def __init__(self, context: TriggerContext) -> None:
        super().__init__(context)
        self._schedule = Schedule(context.spec.schedule or "", context.zone)
        self._since = self._latest = 0
        self._timer: Timer | None = None

    @classmethod
    def check(cls, spec: DynamicOperatorSpec, zone: tzinfo) -> None:
        # The API server checks this too, but `check` and `plan` have none to ask.
        if (spec.on_schedule is None) != (spec.schedule is None):
            raise Problem("InvalidSpec", NEEDS_A_SCHEDULE, lasting=True)
        if spec.schedule is not None:
            with checking("schedule"):
                Schedule(spec.schedule, zone)

    @classmethod
    def absent(cls, context: TriggerContext) -> None:
        context.records.note(_SCHEDULE, None)

    def start(self) -> None:
        records, spec = self.context.records, self.context.spec
        schedule = [spec.schedule, spec.time_zone]
        if (records.fact(_SCHEDULE) or [])[:2] != schedule:
            records.note(_SCHEDULE, [*schedule, int(clock.now())])
        self._since = records.fact(_SCHEDULE)[2]
        self._latest = self._schedule.latest(clock.now())
        self._tick()

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def is_due(self, obj: Obj, recorded: Any) -> bool:
        return self._latest > max(recorded or 0, self._since, created_at(obj))

    def done(self, obj: Obj) -> int:
        return self._latest

    def _tick(self) -> None:
        assert self.context.loop
        now = clock.now()
        if (latest := self._schedule.latest(now)) != self._latest:
            self._latest = latest
            for key in self.context.progress.names():
                self.context.loop.queue.add(key, backlog=True)
        following = self._schedule.after(now)
        last = {"lastScheduleTime": str(Time(latest))} if latest > self._since else {}
        self.context.show(last | {"nextScheduleTime": str(Time(following))})
        self._timer = clock.call_at(following, self._tick)


TRIGGER = OnSchedule
