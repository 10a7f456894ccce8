"""Files that several processes share."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TypeVar

import msgspec

T = TypeVar("T")

TTL_SECONDS = 3600


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, never a part. Only its owner can read the file."""
    with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as draft:
        try:
            draft.write(content)
            draft.close()
            Path(draft.name).replace(path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


class DiskCache:
    """What one server said before. An entry that is corrupt or unreadable is a miss."""

    def __init__(self, root: Path | None, server: str) -> None:
        self._folder = root / _file_name(server) if root else None

    def is_recent(self, key: str) -> bool:
        """Whether the server said or confirmed it lately enough to use it without asking."""
        if path := self._path(key):
            with suppress(OSError):
                return abs(time.time() - path.stat().st_mtime) < TTL_SECONDS
        return False

    def read(self, key: str, model: type[T]) -> T | None:
        if path := self._path(key):
            with suppress(OSError, ValueError):
                return msgspec.json.decode(path.read_bytes(), type=model)
        return None

    def write(self, key: str, value: object) -> None:
        if path := self._path(key):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                replace_file(path, msgspec.json.encode(value))

    def renew(self, key: str) -> None:
        if path := self._path(key):
            with suppress(OSError):
                os.utime(path)

    def _path(self, key: str) -> Path | None:
        return self._folder / f"{_file_name(key)}.json" if self._folder else None


def _file_name(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
