from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from kubewright.model.cron import Schedule

COUNT = 'SET self.metadata.labels.ticks = toInteger(coalesce(self.metadata.labels.ticks, "0")) + 1'


def seconds(text):
    return int(datetime.fromisoformat(text).timestamp())


@pytest.mark.parametrize(
    ("expression", "now", "latest", "after"),
    [
        ("0 20 * * *", "2030-07-01T19:00:00Z", "2030-07-01T19:00:00Z", "2030-07-02T19:00:00Z"),
        ("0 20 * * *", "2030-07-01T19:00:30Z", "2030-07-01T19:00:00Z", "2030-07-02T19:00:00Z"),
        ("0 20 * * *", "2030-01-01T19:59:59Z", "2029-12-31T20:00:00Z", "2030-01-01T20:00:00Z"),
        ("@Daily", "2030-01-01T12:00:00Z", "2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z"),
        ("0 8 * * mon-fri", "2030-01-05T12:00:00Z", "2030-01-04T08:00:00Z", "2030-01-07T08:00:00Z"),
    ],
)
def test_ticks_follow_the_time_zone(expression, now, latest, after):
    schedule = Schedule(expression, ZoneInfo("Europe/Lisbon"))
    assert schedule.latest(seconds(now)) == seconds(latest)
    assert schedule.after(seconds(now)) == seconds(after)


async def test_it_runs_for_each_object_at_each_tick(lab):
    for name in "ab":
        await lab.create("secret", name)
    await lab.rule(resourceKind="secrets", schedule="* * * * * *", onSchedule=COUNT)
    for name in "ab":
        await lab.until(
            "secret", name, lambda found: int(found["metadata"]["labels"]["ticks"]) >= 2
        )


async def test_ticks_missed_during_downtime_run_once(lab, clock):
    await lab.create("secret", "a")
    await lab.rule(resourceKind="secrets", schedule="@yearly", onSchedule=COUNT)
    await lab.at_rest()
    await lab.stop()
    assert "labels" not in (await lab.get("secret", "a"))["metadata"]

    clock.advance(3 * 365 * 86400)
    await lab.start()
    await lab.runs(1)
    await lab.restart()
    await lab.at_rest()
    assert (await lab.get("secret", "a"))["metadata"]["labels"] == {"ticks": "1"}


async def test_advancing_the_clock_brings_ticks_and_deadlines(lab, clock):
    await lab.create("secret", "a")
    old = 'MATCH (self) WHERE self.metadata.creationTimestamp < datetime() - duration("500d")'
    spec = {"schedule": "@yearly", "onSchedule": COUNT, "reconcile": f"{old} DELETE self"}
    await lab.rule(resourceKind="secrets", **spec)
    await lab.runs(1)

    clock.advance(367 * 86400)
    await lab.until("secret", "a", lambda found: found["metadata"]["labels"] == {"ticks": "1"})
    await lab.at_rest()
    assert await lab.get("secret", "a")
    clock.advance(134 * 86400)
    await lab.gone("secret", "a")
