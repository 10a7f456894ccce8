"""Keeps an answer current: it is worked out again when anything that it read has changed."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from math import inf
from typing import TypeVar

from kubewright.model.clock import clock
from kubewright.runtime.cache.tracking import Tracker

T = TypeVar("T")

_LEAST_PAUSE = 0.25
_PATIENCE = 3
"""A watch that breaks wakes nobody, so after about this many seconds the caches are asked again."""


async def on_each_change(
    run: Callable[[Tracker], Awaitable[tuple[T, float | None]]],
) -> AsyncGenerator[T]:
    """The answer now, and again whenever it differs.

    `run` reads from caches with the tracker. It gives the answer, and the second at which the
    clock alone could change it.
    """
    changed = asyncio.Event()
    tracker = Tracker(changed.set)
    last: list[T] = []
    try:
        while True:
            tracker.clear()
            changed.clear()
            started = time.monotonic()
            answer, wake_at = await run(tracker)
            if [answer] != last:
                last = [answer]
                yield answer
            # However busy the cluster is, one answer takes at most half of the time.
            took = time.monotonic() - started
            await asyncio.sleep(max(_LEAST_PAUSE, took))
            longest = min(_PATIENCE + 10 * took, (wake_at or inf) - clock.now())
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), longest)
    finally:
        tracker.clear()
