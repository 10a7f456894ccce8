"""What was typed before, one entry on each line, as Cyphernetes keeps it."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.history import History

_LINE_BREAK = "\u2028"
_WRITES = re.compile(r"\b(create|merge|set)\b", re.IGNORECASE)
_SECRET = re.compile("secret|stringData", re.IGNORECASE)


class PrivateHistory(History):
    """Only its owner can read the file. A file that cannot be used is no reason to stop."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def load_history_strings(self) -> Iterable[str]:
        with suppress(OSError):
            lines = self._path.read_text("utf-8-sig", "replace").split("\n")
            return [line.replace(_LINE_BREAK, "\n") for line in reversed(lines) if line]
        return []

    def store_string(self, string: str) -> None:
        if string.startswith(" ") or (_WRITES.search(string) and _SECRET.search(string)):
            return
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            with os.fdopen(descriptor, "a", encoding="utf-8", errors="replace") as file:
                file.write(string.replace("\n", _LINE_BREAK) + "\n")
