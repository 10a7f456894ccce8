"""Turns many small changes into few writes."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog

from kubewright.model.errors import KubewrightError
from kubewright.runtime.rate_limits import backoff
from kubewright.runtime.tasks import pause, start_work

log = structlog.get_logger()


class Batcher:
    """Calls `write` a while after being told of a change, never twice at once, until it works."""

    def __init__(self, write: Callable[[], Awaitable[None]], seconds: float, what: str) -> None:
        self._write = write
        self._seconds = seconds
        self._what = what
        self._due = False
        self._lock = asyncio.Lock()
        self._task: asyncio.Task[None] | None = None

    def soon(self) -> None:
        self._due = True
        if self._task is None:
            self._task = start_work(self._keep_writing())

    async def now(self) -> None:
        """Callers who wait together share one write."""
        async with self._lock:
            if self._due:
                self._due = False
                try:
                    await self._write()
                except BaseException:
                    self._due = True
                    raise

    async def close(self) -> None:
        """One last try, whose failure is only logged."""
        try:
            await self._attempt()
        finally:
            if self._task:
                self._task.cancel()

    async def _attempt(self) -> bool:
        try:
            await self.now()
        except Exception as error:
            unexpected = not isinstance(error, KubewrightError)
            log.warning("cannot write", what=self._what, error=str(error), exc_info=unexpected)
            return False
        return True

    async def _keep_writing(self) -> None:
        failures = 0
        try:
            # Also while `now` is writing for someone else, since that may fail.
            while self._due or self._lock.locked():
                await pause(backoff(failures + 1, self._seconds, 30))
                failures = 0 if await self._attempt() else failures + 1
        finally:
            self._task = None
