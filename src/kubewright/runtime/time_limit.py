"""Time limits that leave out the time spent in a queue behind other runs' writes.

If that counted, then on a slow cluster each run would reach the head of a long queue with no
time left, be cut off in the middle of its write, and queue again.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Self

_SOONEST = 0.1
"""Or a run that queues with almost no time left would be checked without pause."""


class Waited:
    """For how long at least one task of a run has stood in a queue.

    It counts within its `with` block, for that task and for those that it starts.
    """

    def __init__(self) -> None:
        self._tasks = 0
        self._past = 0.0
        self._since = 0.0

    def __enter__(self) -> Self:
        self._outer = _counting.get()
        _counting.set((*self._outer, self))
        return self

    def __exit__(self, *_: object) -> None:
        _counting.set(self._outer)

    @property
    def seconds(self) -> float:
        return self._past + (time.monotonic() - self._since if self._tasks else 0)

    def count(self, tasks: int) -> None:
        """That many more are waiting from now on, or fewer."""
        self._past, self._since = self.seconds, time.monotonic()
        self._tasks += tasks


_counting: ContextVar[tuple[Waited, ...]] = ContextVar("counting", default=())


@contextmanager
def queued() -> Iterator[None]:
    counting = _counting.get()
    for waited in counting:
        waited.count(+1)
    try:
        yield
    finally:
        for waited in counting:
            waited.count(-1)


@asynccontextmanager
async def time_limit(timeout: asyncio.Timeout, seconds: float) -> AsyncIterator[None]:
    """Enters `timeout`, which has no deadline, and expires it after that many seconds of work."""
    loop = asyncio.get_running_loop()
    async with timeout:
        with Waited() as waited:
            limit = _Limit(timeout, loop.time() + seconds, waited)
            try:
                yield
            finally:
                limit.timer.cancel()


class _Limit:
    """Expires a timeout at `due`, which moves back by the time that the run spends in queues."""

    def __init__(self, timeout: asyncio.Timeout, due: float, waited: Waited) -> None:
        self._loop = asyncio.get_running_loop()
        self._timeout = timeout
        self._due = due
        self._waited = waited
        self.timer = self._loop.call_at(due, self._check)

    def _check(self) -> None:
        due = self._due + self._waited.seconds
        if due > self._loop.time():
            self.timer = self._loop.call_at(max(due, self._loop.time() + _SOONEST), self._check)
        else:
            self._timeout.reschedule(0)
