"""The right to write, and its end.

A Lease fences nothing by itself, so two things here do. Each write checks the deadline as it
leaves. And since a process can be frozen between that check and the wire, a kernel timer ends a
process that outlives its term, before it runs again.
"""

import asyncio
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kubewright.model.errors import Unavailable


class NotLeader(Unavailable):
    """A write was not sent, because this process does not hold the Lease."""


class Leadership:
    """Whether this process may write. Without an election it leads from the start, and for ever."""

    def __init__(self, *, elected: bool = False) -> None:
        self.elected = elected
        self.leading = not elected
        """Whether work has been told to start."""
        self.deadline = -math.inf if elected else math.inf
        """On the monotonic clock. The elector's thread sets it."""
        self.gap_began = math.inf
        """From when on, by the same clock, the last leader may have left things unhandled."""
        self._loop = asyncio.get_running_loop()
        self._waiting: list[Callable[[], None]] = []
        self._withdrawn = False
        self._lost: asyncio.Future[Exception] = self._loop.create_future()

    def check(self) -> None:
        if time.monotonic() >= self.deadline:
            raise NotLeader("this process is not the leader")

    def when_leading(self, start: Callable[[], None]) -> None:
        """Calls `start` now, or when this standby takes over."""
        if self.leading:
            start()
        else:
            self._waiting.append(start)

    def withdraw(self) -> None:
        """The process is stopping, so a Lease that it wins now starts nothing."""
        self._withdrawn = True

    async def wait_for_loss(self) -> None:
        raise await asyncio.shield(self._lost)

    def won(self, gap_began: float) -> None:
        """For the elector's thread."""
        self.gap_began = gap_began
        self._loop.call_soon_threadsafe(self._start)

    def lost(self, why: Exception) -> None:
        """For the elector's thread."""
        self.deadline = -math.inf
        self._loop.call_soon_threadsafe(self._lost.set_result, why)

    def _start(self) -> None:
        self.leading = not self._withdrawn
        while self.leading and self._waiting:
            self._waiting.pop(0)()


class Alarm:
    """Ends the process with status 14 at the earliest of the times that are set."""

    def __init__(self) -> None:
        self._times: dict[str, float] = {}
        self._lock = threading.Lock()

    def set(self, lease: str, at: float) -> None:
        """`at` is on the monotonic clock; infinity for never."""
        with self._lock:
            self._times[lease] = at
            left = min(self._times.values()) - time.monotonic()
            signal.setitimer(signal.ITIMER_REAL, 0 if left == math.inf else max(left, 1e-6))


@contextmanager
def deadly_alarm() -> Iterator[Alarm]:
    import ctypes

    # A Python handler would run too late, and PID 1 is spared a signal's default action.
    libc = ctypes.CDLL(None)
    libc.signal(signal.SIGALRM, libc._exit)
    try:
        yield Alarm()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
