"""Writing to people. Text from objects is never taken for markup or for terminal commands."""

import os
import shutil
import sys
import time
from enum import StrEnum
from typing import TextIO

from kubewright.model.values.text import printable

_QUIET_SECONDS = 0.5


class Interrupted(Exception):
    """Ctrl-C or another signal stopped a script, in good order."""

    def __init__(self, signal: int) -> None:
        super().__init__()
        self.signal = signal


class Style(StrEnum):
    BOLD = "1"
    DIM = "2"
    RED = "31"
    GREEN = "32"
    YELLOW = "33"
    BLUE = "34"
    CYAN = "36"

    def on(self, text: str, colour: bool = True) -> str:
        return f"\x1b[{self}m{text}\x1b[0m" if colour else text


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def has_colour(stream: TextIO) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def say(text: str, style: Style | None = None) -> None:
    """Tells the user something that is not a result."""
    PROGRESS.clear()
    text = printable_lines(text)
    print(style.on(text, has_colour(sys.stderr)) if style else text, file=sys.stderr, flush=True)


def say_error(error: object) -> None:
    say(f"error: {error}", Style.RED)
    say_notes(error)


def notes_of(error: object) -> list[str]:
    """What was added to an exception on its way up, such as how far a script had got."""
    return list(getattr(error, "__notes__", ()))


def say_notes(error: object) -> None:
    for note in notes_of(error):
        say(note, Style.YELLOW)


class _ProgressLine:
    """One line on a terminal's stderr that rewrites itself, for work that takes a while."""

    def __init__(self) -> None:
        self._parts: dict[str, str] = {}
        self._since: float | None = None
        self._shown = False

    def start(self) -> None:
        self._since = time.monotonic() if is_terminal(sys.stderr) else None

    def stop(self) -> None:
        self._since = None
        self._parts.clear()
        self.clear()

    def note(self, what: str, count: int) -> None:
        self._parts[what] = f"{count:,} {what}"
        self.draw()

    def draw(self) -> None:
        if self._since is None or (seconds := time.monotonic() - self._since) < _QUIET_SECONDS:
            return
        read = f": read {', '.join(self._parts.values())}" if self._parts else ""
        line = printable(f"Working for {seconds:.0f} s{read}")
        self._write(line[: shutil.get_terminal_size().columns - 1])

    def clear(self) -> None:
        if self._shown:
            self._write("")

    def _write(self, line: str) -> None:
        self._shown = bool(line)
        print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)


PROGRESS = _ProgressLine()
