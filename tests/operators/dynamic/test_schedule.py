from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from kubewright.operators.dynamic.state.ledger import Ledger
from kubewright.operators.dynamic.triggers.schedule import Schedule
from kubewright.runtime.cache.caches import Caches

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


async def test_ticks_missed_during_downtime_run_once(lab, monkeypatch):
    await lab.create("secret", "a")
    rule = await lab.rule(resourceKind="secrets", schedule="@yearly", onSchedule=COUNT)
    await lab.at_rest()
    await lab.stop()
    assert "labels" not in (await lab.get("secret", "a"))["metadata"]

    # As if the rule and the object were both three years old.
    monkeypatch.setattr("kubewright.operators.dynamic.triggers.delivery._born", lambda obj: 0)
    async with Caches(lab.client) as caches:
        ledger = await Ledger.load(caches, rule["metadata"]["uid"], f"{lab.namespace}/rule")
        *schedule, since = ledger.fact("schedule")
        ledger.note("schedule", [*schedule, since - 3 * 365 * 86400])
        await ledger.close()
    await lab.start()
    await lab.runs(1)
    await lab.restart()
    await lab.at_rest()
    assert (await lab.get("secret", "a"))["metadata"]["labels"] == {"ticks": "1"}
