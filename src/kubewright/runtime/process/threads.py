"""A way to keep something out of the queue of a busy or blocked event loop."""

import asyncio
import signal
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager


@asynccontextmanager
async def in_own_thread(manager: AbstractAsyncContextManager[object]) -> AsyncIterator[None]:
    """Enters and leaves `manager` on an event loop of its own."""
    entered: Future[None] = Future()
    leave: Future[None] = Future()

    async def hold() -> None:
        # The alarm that ends a deposed leader must interrupt the thread that writes.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        async with manager:
            entered.set_result(None)
            await asyncio.wrap_future(leave)

    thread = ThreadPoolExecutor(1)
    ended = asyncio.wrap_future(thread.submit(asyncio.run, hold()))
    thread.shutdown(wait=False)
    try:
        await asyncio.wait([asyncio.wrap_future(entered), ended], return_when="FIRST_COMPLETED")
        if ended.done():
            ended.result()
        yield
    finally:
        leave.set_result(None)
        await ended
