import asyncio
import random

import pytest

from kubewright.model.clock import Clock
from kubewright.runtime.rate_limits import Rate, TokenBucket
from tests.support import eventually


@pytest.mark.parametrize("rate", [Rate(1, 1), Rate(11, 5), Rate(20, 10, refill=20)])
def test_a_bucket_allows_its_burst_and_then_its_rate(rate):
    bucket = TokenBucket(rate)
    for _ in range(rate.burst):
        assert bucket.wait(100) == 0
        bucket.take(100)
    assert bucket.wait(100) == rate.seconds

    chance, now, taken = random.Random(1), 100, rate.burst
    for _ in range(1000):
        now += bucket.wait(now) + chance.choice([0, 0, 0, 0.25])
        assert bucket.wait(now) == 0
        bucket.take(now)
        taken += 1
        assert taken <= rate.burst + (now - 100) // rate.seconds * rate.refill
    assert bucket.is_full(now + rate.burst * rate.seconds)


async def test_advancing_a_clock_fires_the_timers_that_become_due_in_order():
    clock, fired = Clock(), []
    began = clock.now()
    for hours in (3, 1, 9, 2):
        timer = clock.call_later(hours * 3600, lambda hours=hours: fired.append(hours))
    timer.cancel()
    clock.advance(4 * 3600)
    await eventually(lambda: fired == [1, 3])
    assert clock.now() - began >= 4 * 3600
    clock.advance(5 * 3600)
    await eventually(lambda: len(fired) > 2)
    await asyncio.sleep(0)
    assert fired == [1, 3, 9]
