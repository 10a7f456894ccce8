"""The tasks that queues and batched writes start for themselves, and whether any is left."""

import asyncio
from collections.abc import Coroutine
from contextvars import Context
from typing import Any

_unfinished: set[asyncio.Task[None]] = set()
_pauses: set[asyncio.Future[None]] = set()


def start_work(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """For work that ends by itself. It inherits neither the caller's log fields nor its trace."""
    task = asyncio.create_task(work, context=Context())
    _unfinished.add(task)
    task.add_done_callback(_unfinished.discard)
    return task


async def pause(seconds: float) -> None:
    """A sleep that only spares the server, and that `end_pauses` may cut short."""
    _pauses.add(ended := asyncio.get_running_loop().create_future())
    try:
        await asyncio.wait([ended], timeout=seconds)
    finally:
        _pauses.discard(ended)


def end_pauses() -> None:
    while _pauses:
        _pauses.pop().set_result(None)


def is_idle() -> bool:
    """Whether nothing is queued, running or waiting to be written. Timers may still be set."""
    loop = asyncio.get_running_loop()
    return not any(task.get_loop() is loop for task in _unfinished)
