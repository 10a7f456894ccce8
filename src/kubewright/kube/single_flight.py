"""Sharing one run of some work among the callers that want it at the same time."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from kubewright.model.errors import KubewrightError

T = TypeVar("T")


class SingleFlight(Generic[T]):
    """Callers that arrive during a run get its result or its error.

    The work runs in a caller's own task. If that caller is cancelled, the next takes over.
    """

    _outcome: T | KubewrightError

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._finished = 0

    async def share(self, work: Callable[[], Awaitable[T]]) -> T:
        finished_on_arrival = self._finished
        async with self._lock:
            if self._finished == finished_on_arrival:
                try:
                    self._outcome = await work()
                except KubewrightError as error:
                    self._outcome = error
                self._finished += 1
            if isinstance(self._outcome, KubewrightError):
                raise self._outcome
            return self._outcome
