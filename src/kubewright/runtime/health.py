"""Whether the process is stuck, so that only a restart can help. An outage is not that."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kubewright.runtime.cache.caches import Caches
from kubewright.runtime.telemetry.metrics import LOOP_LAG
from kubewright.runtime.time_limit import Waited

_BEAT_SECONDS = 1
_BLOCKED_SECONDS = 30
_OVERDUE_SECONDS = 60

_deadlines: dict[object, tuple[float, Waited, str]] = {}


@contextmanager
def bounded(what: str, timeout: float) -> Iterator[None]:
    """For work that its own timeout should end. If that fails, the process counts as stuck."""
    token = object()
    with Waited() as waited:
        _deadlines[token] = time.monotonic() + timeout + _OVERDUE_SECONDS, waited, what
        try:
            yield
        finally:
            del _deadlines[token]


class Health:
    """What the probes answer. The event loop keeps it up to date, and any thread may read it."""

    def __init__(self) -> None:
        self.caches: list[Caches] = []
        self.ready = False
        self._beat = time.monotonic()
        self._fault = ""

    def fault(self) -> str:
        """Why the process is stuck; empty if it is not."""
        if (silence := time.monotonic() - self._beat) > _BLOCKED_SECONDS:
            return f"the event loop has been blocked for {silence:.0f} s"
        return self._fault

    async def monitor(self) -> None:
        while True:
            self._beat = time.monotonic()
            self._fault = next(self._faults(), "")
            await asyncio.sleep(_BEAT_SECONDS)
            LOOP_LAG.observe(max(0, time.monotonic() - self._beat - _BEAT_SECONDS))

    def _faults(self) -> Iterator[str]:
        for caches in self.caches:
            for cache in caches.kinds():
                if any(reflector.is_dead for reflector in cache.reflectors):
                    yield f"the watch of {cache.kind.resource} has died"
        for deadline, waited, what in _deadlines.values():
            if self._beat > deadline + waited.seconds:
                yield f"{what} is far past its timeout"
