"""Stops a script that writes between two writes, and has it say how far it got."""

import asyncio
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from kubewright.cli.output.streams import OutputError
from kubewright.cli.output.terminal import Interrupted
from kubewright.engine.tally import Tally
from kubewright.model.changes import Written

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_ANSWER_SECONDS = 5
"""Within the time that Docker and the kubelet leave between SIGTERM and SIGKILL."""


class StoppableTally(Tally):
    """After a signal no write starts. One that has been sent gets a moment for its answer."""

    def __init__(self, deadline: asyncio.Timeout) -> None:
        super().__init__()
        self.signals: list[int] = []
        self._deadline: asyncio.Timeout | None = deadline
        self._loop = asyncio.get_running_loop()
        self._in_flight = 0
        self._is_printing = False

    def check(self) -> None:
        if self.signals:
            raise Interrupted(self.signals[0])

    async def send(self, write: Callable[[], Awaitable[Written]]) -> Written:
        self.check()
        self._in_flight += 1
        try:
            return await write()
        finally:
            self._in_flight -= 1
            if self.signals and not self._in_flight:
                self._cancel_soon()

    @contextmanager
    def printing(self) -> Iterator[None]:
        """Printing blocks the event loop for as long as a pager likes, so a signal raises here."""
        self._is_printing = True
        try:
            yield
        finally:
            self._is_printing = False

    def on_signal(self, number: int, frame: object) -> None:
        self.signals.append(number)
        if len(self.signals) > 1:  # if even this one does not end it, the next does
            signal.signal(number, signal.SIG_DFL)
        if self._is_printing:
            self.check()
        self._loop.call_soon_threadsafe(self._cancel_soon)

    def close(self) -> None:
        self._deadline = None

    def _cancel_soon(self) -> None:
        if self._deadline and not self._deadline.expired():
            waits = self._in_flight and len(self.signals) == 1
            self._deadline.reschedule(self._loop.time() + _ANSWER_SECONDS if waits else 0)


@asynccontextmanager
async def stoppable() -> AsyncIterator[StoppableTally]:
    """A signal ends the block with `Interrupted`. What ends it early gets the tally as a note."""
    deadline = asyncio.timeout(None)
    tally = StoppableTally(deadline)
    # One that is ignored, as under nohup, stays so.
    heeded = [each for each in _SIGNALS if signal.getsignal(each) is not signal.SIG_IGN]
    handlers = {each: signal.signal(each, tally.on_signal) for each in heeded}
    try:
        try:
            async with deadline:
                yield tally
        except TimeoutError:
            if not deadline.expired():
                raise
        tally.check()
    except Exception as error:
        left_out = isinstance(error, OutputError) and tally.has_statements_left
        if (tally.signals and tally.expects_writes) or left_out or tally.is_worth_telling:
            error.add_note(f"Stopped: {tally.summary()}")
        raise
    finally:
        tally.close()
        for each, handler in handlers.items():
            signal.signal(each, handler)
