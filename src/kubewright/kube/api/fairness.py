"""Shares one process's requests among its rules and reconcilers."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

from msgspec import Struct, field

BYTES_PER_SHARE = 24 * 1024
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


class _Flow(Struct):
    at_most: int
    sending: int = 0
    waiting: deque[tuple[asyncio.Future[None], int]] = field(default_factory=deque)


class FairShares:
    """Each busy flow may have an equal part of 64 requests under way, and always at least one.

    So a flow waits only for its own requests, never for another's, however many or slow those
    are. A request outside any flow, such as a Lease renewal, does not wait at all. A large
    request counts as many, since it is in memory several times over until its answer is decoded.
    """

    def __init__(self) -> None:
        self._flows: dict[Hashable, _Flow] = {}

    @asynccontextmanager
    async def turn(self, size: int = 0) -> AsyncIterator[None]:
        if (current := _current_flow.get()) is None:
            yield
            return
        name, at_most = current
        own = self._flows.get(name) or self._flows.setdefault(name, _Flow(at_most))
        admitted, weight = None, 1 + size // BYTES_PER_SHARE
        if not own.waiting and self._has_room(own):
            own.sending += weight
        else:
            own.waiting.append((admitted := asyncio.get_running_loop().create_future(), weight))
            self._admit(own)
        try:
            if admitted:
                await admitted
            yield
        finally:
            if not (admitted and admitted.cancelled()):
                own.sending -= weight
            self._admit(own)
            if not own.sending and self._flows.get(name) is own:
                del self._flows[name]

    def _has_room(self, own: _Flow) -> bool:
        return own.sending < min(_AT_ONCE // (len(self._flows) or 1) or 1, own.at_most)

    def _admit(self, own: _Flow) -> None:
        while own.waiting and self._has_room(own):
            admitted, weight = own.waiting.popleft()
            if not admitted.cancelled():
                own.sending += weight
                admitted.set_result(None)
