"""The memory that the runs of all statements share, so that one cannot get the process killed.

Nothing is estimated value by value. Runs take turns on one thread, so what the process grows by
during a run's turn is that run's, be it rows, strings or writes. Once the process would pass its
part of the container's limit, the largest run of the statement that holds the most fails, and the
other runs wait until it has gone.
"""

import asyncio
import sys
from collections import Counter
from collections.abc import Awaitable, Hashable
from fractions import Fraction
from threading import get_ident
from time import monotonic
from types import TracebackType
from typing import Self

from kubewright.model.errors import KubewrightError, LimitExceeded
from kubewright.model.limits.container import memory_in_use, memory_limit, return_free_memory
from kubewright.model.values.quantities import Quantity

_USABLE = 0.85
"""Of the limit. The rest is for the program's code, the kernel, and growth between two checks."""
_LEFT_FREE = 0.5
"""Of its own size, what a run must leave free.

Python can return little of what a failed run held, though it reuses it. So the larger a run, the
sooner it has to stop, or those that it failed for would find the process at the limit for good.
"""
_SMALL_RUNS_PER_LIMIT = 256
_BYTES_PER_OBJECT = 64
_POLL_SECONDS = 0.02
_REST_SECONDS = 5
"""For this long after a failure, that statement's runs fail as soon as they stop being small."""

_measured: list["RunMemory"] = []
_turns: dict[Hashable, asyncio.Event] = {}
"""For each statement that has a large run computing, the end of that."""
_resting: dict[Hashable, float] = {}


class RunMemory:
    """What one run holds, from `with` to its end. All runs of one `statement` count together.

    It measures nothing until `delay` is first called, which a short run never gets to.
    """

    def __init__(self, statement: Hashable) -> None:
        self._statement = (statement, get_ident())  # an Event works within one thread
        self._turn: asyncio.Event | None = None
        self._limit: int | None = None
        self._queued_for: asyncio.Event | None = None
        self._began = False
        self._in_use = self._objects = 0
        """Of the process, when it was last measured."""
        self._grown = self._made = self._kept = self._asked = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._began and trace and isinstance(error, KubewrightError | asyncio.CancelledError):
            # The error may be kept for long, and the frames that it passed hold all the rows.
            trace.tb_next = None
            while error and error.__suppress_context__ and (error := error.__context__):
                error.__traceback__ = None
        if self._limit:
            _measured.remove(self)
            if self._is_large:
                return_free_memory()

    @property
    def _size(self) -> int:
        # Objects that fill gaps in the heap do not grow the process, but take the room of others.
        return max(self._grown, self._made * _BYTES_PER_OBJECT) + self._kept + self._asked

    @property
    def _is_large(self) -> bool:
        return self._size * _SMALL_RUNS_PER_LIMIT > (self._limit or sys.maxsize)

    def measure(self, *, ran: bool) -> None:
        """`ran` says that nothing but this run has had the thread since the last call."""
        if not self._limit:
            return
        in_use = memory_in_use()
        # Counting them takes longer the larger the heap, and matters only when room is short.
        objects = sys.getallocatedblocks() if in_use > self._limit / 3 else 0
        if ran:
            self._grown = max(0, self._grown + in_use - self._in_use)
            if objects and self._objects:
                self._made = max(0, self._made + objects - self._objects)
        self._in_use, self._objects = in_use, objects

    def keep(self, size: int) -> bool:
        """Counts bytes that came to it outside its turns. True if they are enough to matter."""
        self._kept += size
        return self._kept * _SMALL_RUNS_PER_LIMIT > (memory_limit() or sys.maxsize)

    def delay(self, size: int = 0, *, in_turn: bool = True) -> Awaitable[object] | None:
        """None if the run may go on and take `size` more bytes, else what to await before asking.

        Raises LimitExceeded if this is the run that must fail. With `in_turn`, it also waits for
        another large run of its statement: one after another they may fit, where together not.
        """
        if not self._began:
            self._began, self._limit = True, memory_limit()
            if self._limit:
                _measured.append(self)
                self.measure(ran=False)
        if not self._limit:
            return None
        self._asked, self._queued_for = size, None
        if in_turn and self._is_large:
            if _resting.get(self._statement, 0) > monotonic():
                raise self._exceeded()
            if self._statement not in _turns:
                self._turn = _turns[self._statement] = asyncio.Event()
            if not self._turn:
                self._asked, self._queued_for = 0, _turns[self._statement]
                return self._queued_for.wait()
        if self._fail_if_largest():
            return asyncio.sleep(_POLL_SECONDS)
        self._asked = 0
        return None

    def end_turn(self) -> None:
        """Lets the next large run of its statement compute, while this one writes."""
        if self._turn:
            self._turn = None
            _turns.pop(self._statement).set()

    def _fail_if_largest(self) -> bool:
        """True if room is short and another run must give way."""
        largest = _largest()
        if largest is None or not self._is_short(largest):
            return False
        if largest is not self:
            return True
        return_free_memory()
        self.measure(ran=False)
        if not self._is_short(self):
            return False
        now = monotonic()
        for statement in [each for each, until in _resting.items() if until < now]:
            del _resting[statement]
        _resting[self._statement] = now + _REST_SECONDS
        raise self._exceeded()

    def _is_short(self, largest: "RunMemory") -> bool:
        assert self._limit
        wanted = sum(run._asked for run in _measured) + largest._size * _LEFT_FREE
        return self._in_use + wanted > self._limit * _USABLE

    def _exceeded(self) -> LimitExceeded:
        limit = Quantity(Fraction(self._limit or 0), is_bytes=True)
        return LimitExceeded(
            f"this statement needs more memory than is free within the limit of {limit};"
            " match fewer objects, build smaller values, or raise the container's memory limit"
        )


def _largest() -> RunMemory | None:
    """By statement first: many runs of one rule may together hold more than another's one."""
    large = [run for run in _measured if run._is_large]
    if not large:
        return None
    totals: Counter[Hashable] = Counter()
    for run in large:
        totals[run._statement] += run._size
    active = [run for run in large if not run._queued_for or run._queued_for.is_set()]
    return max(active, key=lambda run: (totals[run._statement], run._size), default=None)
