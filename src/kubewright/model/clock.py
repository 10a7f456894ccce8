"""The time that queries, rules and reconcilers decide by. Tests can move it forward.

Leases, credentials and timeouts do not use it: they must follow the machine's real time.
"""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from weakref import WeakSet


class Timer:
    """Calls a function once, when its clock's `monotonic` reaches `due`."""

    __slots__ = ("__weakref__", "_callback", "_handle", "due")

    def __init__(self, due: float, callback: Callable[[], None]) -> None:
        self.due = due
        self._callback = callback
        self._handle: asyncio.TimerHandle | None = None

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()
            self._handle = None

    def start(self, now: float) -> None:
        self.cancel()
        self._handle = asyncio.get_running_loop().call_later(self.due - now, self._fire)

    @property
    def is_pending(self) -> bool:
        return self._handle is not None

    def _fire(self) -> None:
        self._handle = None
        self._callback()


class Clock:
    """The machine's time, plus whatever a test has advanced it by."""

    def __init__(self) -> None:
        self.ahead = 0.0
        self._timers: WeakSet[Timer] = WeakSet()

    def now(self) -> float:
        """Seconds since 1970."""
        return time.time() + self.ahead

    def monotonic(self) -> float:
        """For lengths of time: it does not jump when the machine's time is set."""
        return time.monotonic() + self.ahead

    def call_later(self, seconds: float, callback: Callable[[], None]) -> Timer:
        now = self.monotonic()
        timer = Timer(now + seconds, callback)
        timer.start(now)
        self._timers.add(timer)
        return timer

    def advance(self, seconds: float) -> None:
        """Timers that this makes due fire next on the event loop, the earliest first."""
        self.ahead += seconds
        now = self.monotonic()
        for timer in sorted(self._timers, key=lambda each: each.due):
            if timer.is_pending:
                timer.start(now)


clock = Clock()


def now() -> datetime:
    """The present by that clock, in UTC."""
    return datetime.fromtimestamp(clock.now(), UTC)


def timestamp() -> str:
    """Now, as Kubernetes writes times."""
    return _formatted(int(clock.now()))


@lru_cache(maxsize=1)
def _formatted(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))
