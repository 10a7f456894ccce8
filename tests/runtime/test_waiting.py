"""A time limit does not count the wait for other runs' writes."""

import asyncio

import pytest

from kubewright.runtime.time_limit import queued, time_limit


async def test_a_limit_outlasts_a_longer_wait_and_still_ends_the_work_after_it():
    timeout, waited = asyncio.timeout(None), []

    async def wait():
        with queued():
            await asyncio.sleep(0.6)
        waited.append(True)

    with pytest.raises(TimeoutError):
        async with time_limit(timeout, 0.3):
            await asyncio.gather(wait(), wait())
            await asyncio.Event().wait()
    assert waited == [True, True] and timeout.expired()
