"""Runs plain, possibly long, Python code on the event loop without stalling it.

Matching is deep recursive code over data that the loop keeps changing, which rules out both
coroutines at every level and a thread. So it runs in a greenlet: `wait` awaits something for it,
and `pace` lets other tasks run every few milliseconds. Cancellation arrives at either.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from time import monotonic
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from greenlet import getcurrent, greenlet

A = TypeVar("A")
T = TypeVar("T")

_SLICE_SECONDS = 0.002
_CALLS_PER_CLOCK_READ = 32
_FREE_SLICES = 10
_calls = 0
_slow_lanes: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


class _Paced(greenlet):
    slice_ends = 0.0
    held = False
    slices = 0


async def run_paced(function: Callable[[], T]) -> T:
    runner = _Paced(function)
    runner.slice_ends = monotonic() + _SLICE_SECONDS
    outcome: Any = runner.switch()
    while not runner.dead:
        try:
            answer = await outcome
        except BaseException as error:
            outcome = runner.throw(type(error), error, error.__traceback__)
        else:
            outcome = runner.switch(answer)
    result: T = outcome
    return result


def wait(awaitable: Awaitable[T]) -> T:
    """Awaits on behalf of code under `run_paced`."""
    parent = getcurrent().parent
    assert parent is not None, "wait() needs run_paced()"
    answer: T = parent.switch(awaitable)
    return answer


def pace() -> None:
    """Call from every loop whose length users control. Does nothing outside `run_paced`."""
    global _calls
    _calls += 1
    if _calls % _CALLS_PER_CLOCK_READ:
        return
    runner = getcurrent()
    if isinstance(runner, _Paced) and not runner.held and monotonic() > runner.slice_ends:
        runner.slices += 1
        wait(_take_turn() if runner.slices > _FREE_SLICES else asyncio.sleep(0))
        runner.slice_ends = monotonic() + _SLICE_SECONDS


async def _take_turn() -> None:
    """Long runs queue up, so that a hundred of them delay other tasks no more than one does."""
    async with _slow_lanes.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        await asyncio.sleep(0)


def unpaced(function: Callable[[A], T]) -> Callable[[A], T]:
    """For callbacks of code that must not be interrupted, such as the building of an index."""

    def run(argument: A) -> T:
        runner = getcurrent()
        if not isinstance(runner, _Paced):
            return function(argument)
        held, runner.held = runner.held, True
        try:
            return function(argument)
        finally:
            runner.held = held

    return run


def paced(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        pace()
        yield item
