"""Schedules tick when a CronJob's would."""

from datetime import UTC, datetime

import pytest

from kubewright.model.cron import Schedule
from kubewright.model.errors import KubewrightError

START = datetime(2030, 3, 31, 23, 59, tzinfo=UTC).timestamp()
"""The next day, the first of April, is a Monday."""


@pytest.mark.parametrize(
    ("expression", "days"),
    [
        ("0 0 * * 1/2", [1, 3, 5, 8, 10]),
        ("0 0 * * mon/3", [1, 4, 8, 11, 15]),
        ("0 0 * * 5/1,2", [2, 5, 6, 9, 12]),
        ("0 0 0 * * 1/2", [1, 3, 5, 8, 10]),
        ("0 0 */2 * 1", [1, 3, 5, 7, 8]),
        ("0 0 3 * */5", [3, 5, 7, 12, 14]),
        ("0 0 */1 * 1", [1, 8, 15, 22, 29]),
        ("0 0 2,* * 1", [1, 8, 15, 22, 29]),
        ("0 0 */2 * *", [1, 3, 5, 7, 9]),
        ("0 3 ? * MON", [1, 8, 15, 22, 29]),
        ("0 3 ?/7 ? ?", [1, 8, 15, 22, 29]),
        ("0 0 2,,4, * 6-7", [2, 4, 6, 7, 13]),
        ("@every 48h", [2, 4, 6, 8, 10]),
    ],
)
def test_a_schedule_ticks_on_the_days_of_a_cronjob(expression, days):
    schedule, ticks = Schedule(expression, UTC), [START]
    for _ in days:
        ticks.append(schedule.after(ticks[-1]))
    assert [datetime.fromtimestamp(tick, UTC).day for tick in ticks[1:]] == days
    assert [schedule.latest(tick) for tick in ticks[1:]] == ticks[1:]
    assert [schedule.latest(tick - 1) for tick in ticks[2:]] == ticks[1:-1]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("CRON_TZ=Asia/Tokyo 0 3 * * *", "goes in timeZone"),
        ("@every day", "not an interval"),
        ("@every -1h", "not an interval"),
        ("0 0 , * *", "bad day-of-month"),
        ("0 0 * * 1/0", "bad day-of-week"),
        ("0 0 * *", "wrong number of fields"),
    ],
)
def test_a_schedule_that_cannot_tick_is_refused(expression, message):
    with pytest.raises(KubewrightError, match=message):
        Schedule(expression, UTC)
