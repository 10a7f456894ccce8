"""Files that several processes share."""

import hashlib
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
    """What one server said lately. An entry that is old, corrupt or unreadable is a miss."""

    def __init__(self, root: Path | None, server: str) -> None:
        self._folder = root / _file_name(server) if root else None

    def read(self, key: str, model: type[T]) -> T | None:
        if self._folder:
            path = self._folder / f"{_file_name(key)}.json"
            with suppress(OSError, ValueError):
                if abs(time.time() - path.stat().st_mtime) < TTL_SECONDS:
                    return msgspec.json.decode(path.read_bytes(), type=model)
        return None

    def write(self, key: str, value: object) -> None:
        if self._folder:
            with suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                replace_file(self._folder / f"{_file_name(key)}.json", msgspec.json.encode(value))

    def clear(self) -> None:
        if self._folder:
            with suppress(OSError):
                for path in self._folder.glob("*.json"):
                    path.unlink(missing_ok=True)


def _file_name(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
