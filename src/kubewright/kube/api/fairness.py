"""Shares one process's requests among its rules and reconcilers."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_AT_ONCE = 64

_current_flow: ContextVar[tuple[Hashable, int] | None] = ContextVar("flow", default=None)


@contextmanager
def flow(name: Hashable, at_most: int = _AT_ONCE) -> Iterator[None]:
    """The requests made within, also by tasks started there, count against this flow's share."""
    token = _current_flow.set((name, at_most))
    try:
        yield
    finally:
        _current_flow.reset(token)


@dataclass(slots=True)
class _Flow:
    at_most: int
    sending: int = 0
    waiting: deque[asyncio.Future[None]] = field(default_factory=deque)


class FairShares:
    """Each busy flow may have an equal part of 64 requests under way, and always at least one.

    So a flow waits only for its own requests, never for another's, however many or slow those
    are. A request outside any flow, such as a Lease renewal, does not wait at all.
    """

    def __init__(self) -> None:
        self._flows: dict[Hashable, _Flow] = {}

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if (current := _current_flow.get()) is None:
            yield
            return
        name, at_most = current
        own = self._flows.get(name) or self._flows.setdefault(name, _Flow(at_most))
        admitted = None
        if not own.waiting and self._has_room(own):
            own.sending += 1
        else:
            own.waiting.append(admitted := asyncio.get_running_loop().create_future())
            self._admit(own)
        try:
            if admitted:
                await admitted
            yield
        finally:
            if not (admitted and admitted.cancelled()):
                own.sending -= 1
            self._admit(own)
            if not own.sending and self._flows.get(name) is own:
                del self._flows[name]

    def _has_room(self, own: _Flow) -> bool:
        return own.sending < min(_AT_ONCE // (len(self._flows) or 1) or 1, own.at_most)

    def _admit(self, own: _Flow) -> None:
        while own.waiting and self._has_room(own):
            if not (admitted := own.waiting.popleft()).cancelled():
                own.sending += 1
                admitted.set_result(None)
