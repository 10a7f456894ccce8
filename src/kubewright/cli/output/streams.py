"""Standard output that is written whole or fails, and a standard error that never fails.

Python's own stdout drops the rest of a short write when it is unbuffered, as in a container, so
a full disk would cut a backup short in silence. And a notice that nobody is left to read is no
reason to abandon a bulk write half-way.
"""

import errno
import io
import os
import select
import sys
from typing import Any, TextIO


class OutputError(Exception):
    """Not an OSError, so that no handler of network or file errors can take it for one of those."""

    def __init__(self, cause: OSError) -> None:
        self.is_broken_pipe = cause.errno == errno.EPIPE
        is_closed = self.is_broken_pipe or cause.errno == errno.EBADF
        super().__init__("stdout is closed" if is_closed else cause.strerror)


class _Descriptor(io.FileIO):
    """Writes all that it is given. What it cannot write is dropped."""

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest:
                if (count := super().write(rest)) is None:  # its other user made it non-blocking
                    select.select([], [self], [])
                rest = rest[count:]
        except OSError as error:
            self.failed(error)
        return size

    def failed(self, error: OSError) -> None:
        pass


class _Output(_Descriptor):
    def failed(self, error: OSError) -> None:
        raise OutputError(error) from None


def guard_streams() -> None:
    """Leaves a stream alone that a program which embeds this one has replaced."""
    if sys.stdout is sys.__stdout__:
        # With no buffer, nothing is left to fail or to block when the process exits.
        raw = _Output(_held(1, sys.stdout), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(raw, "utf-8", "replace", write_through=True)
    if sys.stderr is sys.__stderr__:
        quiet = _Descriptor(_held(2, sys.stderr), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(quiet, "utf-8", "backslashreplace", line_buffering=True)


def _held(number: int, stream: TextIO | None) -> int:
    """One that was closed at the start would go to the next socket. Writes to it still fail."""
    if stream is None:
        os.dup2(os.open(os.devnull, os.O_RDONLY), number)
    return number
