"""Runs plain, possibly long, Python code on the event loop without stalling it.

Matching is deep recursive code over data that the loop keeps changing, which rules out both
coroutines at every level and a thread. So it runs in a greenlet: `wait` awaits something for it,
and `pace` lets other tasks run every few milliseconds. Cancellation arrives at either.
These pauses are also where a run is held to the memory budget.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from time import monotonic
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from greenlet import getcurrent, greenlet

from kubewright.model.limits.memory import RunMemory

A = TypeVar("A")
T = TypeVar("T")

_SLICE_SECONDS = 0.002
_CALLS_PER_CLOCK_READ = 32
_FREE_SLICES = 10
_FREE_CLOCK_READS = 8
"""A run that ends before this many is too short to be worth measuring."""
_BYTES_PER_CHECK = 1 << 18
_calls = 0
_unchecked_bytes = 0
_slow_lanes: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


class _Paced(greenlet):
    slice_ends = 0.0
    held = False
    slices = 0
    clock_reads = 0
    memory: RunMemory | None = None


async def run_paced(function: Callable[[], T], memory: RunMemory | None = None) -> T:
    """With `memory`, what the function allocates counts against the budget."""
    runner = _Paced(function)
    runner.slice_ends = monotonic() + _SLICE_SECONDS
    runner.memory = memory
    resume: Callable[[], Any] = runner.switch
    try:
        while True:
            if memory:
                memory.measure(ran=False)
            outcome: Any = resume()
            if memory:
                memory.measure(ran=True)
            if runner.dead:
                result: T = outcome
                return result
            try:
                resume = partial(runner.switch, await outcome)
            except BaseException as error:
                resume = partial(runner.throw, type(error), error, error.__traceback__)
    finally:
        del resume  # or an error that was thrown in would be part of a cycle
        if memory:
            memory.end_turn()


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
    if not isinstance(runner, _Paced) or runner.held:
        return
    runner.clock_reads += 1
    if monotonic() > runner.slice_ends:
        runner.slices += 1
        wait(_take_turn() if runner.slices > _FREE_SLICES else asyncio.sleep(0))
        runner.slice_ends = monotonic() + _SLICE_SECONDS
    elif runner.clock_reads != _FREE_CLOCK_READS:
        return
    if runner.memory and runner.clock_reads >= _FREE_CLOCK_READS:
        _await_room(runner.memory, 0)


def reserve(size: int) -> None:
    """`pace`, for a step that is about to allocate up to `size` bytes at once."""
    global _unchecked_bytes
    pace()
    _unchecked_bytes += size
    if _unchecked_bytes < _BYTES_PER_CHECK:
        return
    _unchecked_bytes = 0
    runner = getcurrent()
    if isinstance(runner, _Paced) and runner.memory and not runner.held:
        runner.memory.measure(ran=True)
        _await_room(runner.memory, size)


def _await_room(memory: RunMemory, size: int) -> None:
    while delay := memory.delay(size):
        wait(delay)


async def keep(memory: RunMemory, size: int) -> None:
    """Holds to the budget what a run gets from elsewhere, such as the answers to its writes."""
    if memory.keep(size):
        memory.measure(ran=False)
        while delay := memory.delay(in_turn=False):
            await delay
            memory.measure(ran=False)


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
