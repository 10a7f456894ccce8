"""What can go wrong at a write. Each takes the process's Link and `send`, and gives the answer."""

import asyncio

from tests.faults.proxy import refusal

LAG_SECONDS = 1.5
"""Longer than the operator waits before it saves its progress or tries again."""

_under_way = set()


async def error_500(link, send):
    return refusal(500)


async def throttled_429(link, send):
    return refusal(429)


async def answer_lost(link, send):
    await send()


async def crash_before(link, send):
    link.cut()


async def crash_after(link, send):
    link.cut()
    await send()


async def reads_fail(link, send):
    link.failing_reads += [500, 429, 500]
    return await send()


async def watches_dropped(link, send):
    for watch in link.watches:
        watch.drop()
    return await send()


async def watches_expired_410(link, send):
    """The events that were held back never come, so only a new list can tell of them."""
    _hold_back(link, lambda watch: watch.expire())
    return await send()


async def stale_reads(link, send):
    async def resume(watch):
        watch.flowing.set()

    _hold_back(link, resume)
    return await send()


async def silence(link, send):
    """Every open connection stays open, and carries nothing more."""
    for watch in link.watches:
        watch.flowing.clear()
    await send()
    await asyncio.Event().wait()


def _hold_back(link, then):
    watches = list(link.watches)
    for watch in watches:
        watch.flowing.clear()

    async def later():
        await asyncio.sleep(LAG_SECONDS)
        await asyncio.gather(*map(then, watches))

    task = asyncio.create_task(later())
    _under_way.add(task)
    task.add_done_callback(_under_way.discard)


OF_THE_WRITE = (crash_after, crash_before, answer_lost, error_500)
AROUND_IT = (throttled_429, reads_fail, watches_dropped, watches_expired_410, stale_reads)
"""Those for which the write only marks the moment. The client itself repeats after a 429."""
