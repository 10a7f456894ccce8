"""The time that queries, rules and reconcilers decide by. Tests can move it forward.

Leases, credentials and timeouts do not use it: they must follow the machine's real time.
"""

import asyncio
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from weakref import WeakSet

_SHORTEST_WAIT = 0.001
_LONGEST_WAIT = 600
"""The event loop does not follow the wall clock, so a long wait is made in parts."""


class Timer:
    """Calls a function once, when `read` reaches `due`."""

    __slots__ = ("__weakref__", "_callback", "_handle", "due", "read")

    def __init__(self, read: Callable[[], float], due: float, callback: Callable[[], None]) -> None:
        self.read = read
        self.due = due
        self._callback = callback
        self._handle: asyncio.TimerHandle | None = None

    @property
    def remaining(self) -> float:
        return self.due - self.read()

    @property
    def is_pending(self) -> bool:
        return self._handle is not None

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()
            self._handle = None

    def start(self, least: float = _SHORTEST_WAIT) -> None:
        self.cancel()
        seconds = min(max(self.remaining, least), _LONGEST_WAIT)
        self._handle = asyncio.get_running_loop().call_later(seconds, self._fire)

    def _fire(self) -> None:
        self._handle = None
        if self.remaining > 0:
            self.start()
        else:
            self._callback()


class Clock:
    """The machine's time, plus whatever a test has advanced it by."""

    def __init__(self) -> None:
        self.ahead = 0.0
        self._stopped_at: float | None = None
        self._timers: WeakSet[Timer] = WeakSet()

    def now(self) -> float:
        """Seconds since 1970."""
        return time.time() + self.ahead if self._stopped_at is None else self._stopped_at

    def monotonic(self) -> float:
        """For lengths of time: it does not jump when the machine's time is set."""
        return time.monotonic() + self.ahead

    def call_later(self, seconds: float, callback: Callable[[], None]) -> Timer:
        return self._started(Timer(self.monotonic, self.monotonic() + seconds, callback))

    def call_at(self, when: float, callback: Callable[[], None]) -> Timer:
        """`when` is in seconds since 1970."""
        return self._started(Timer(self.now, when, callback))

    def next_deadline(self) -> float:
        """The earliest time that `call_at` is waiting for."""
        waiting = (each for each in self._timers if each.is_pending and each.read == self.now)
        return min((each.due for each in waiting), default=math.inf)

    def advance(self, seconds: float) -> None:
        """Timers that this makes due fire next on the event loop, the earliest first."""
        self.ahead += seconds
        for timer in sorted(self._timers, key=lambda each: each.remaining):
            if timer.is_pending:
                timer.start(least=-math.inf)

    @contextmanager
    def stopped(self, when: float) -> Iterator[None]:
        """Within it, only `set` changes `now`. `monotonic` runs on, and `advance` moves that."""
        ahead, self._stopped_at = self.ahead, when
        try:
            yield
        finally:
            self.ahead, self._stopped_at = ahead, None

    def set(self, when: float) -> None:
        """Moves a stopped clock forward."""
        seconds, self._stopped_at = when - self.now(), when
        self.advance(seconds)

    def _started(self, timer: Timer) -> Timer:
        timer.start()
        self._timers.add(timer)
        return timer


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
