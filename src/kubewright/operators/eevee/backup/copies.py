"""Puts a file that may be in use into an archive, in a state that it really had."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack
from hashlib import sha256
from pathlib import PurePosixPath

from kubewright.operators.eevee.backup import sqlite
from kubewright.operators.eevee.backup.archive import CHUNK, FILE, TarMember, TarWriter
from kubewright.operators.eevee.backup.attributes import Attributes
from kubewright.operators.eevee.backup.volume import BackupError, opened

_MEMORY_BYTES = 64 << 20
_PAUSES = (0, 0.05, 0.1, 0.2, 0.4, 0.8)
TRIES = len(_PAUSES)
_PATIENT_TRIES = 3
_SETTLING_SECONDS = 0.02
_COARSEST_CLOCK_SECONDS = 2


class _Reading:
    """One pass over a file, as long as the file was when the pass began."""

    def __init__(self, file: int) -> None:
        self._file = file
        self.status = os.fstat(file)
        self.age = time.time() - self.status.st_ctime
        self._digest = sha256()
        self._whole = True

    def chunks(self) -> Iterator[bytes]:
        """Padded if the file shrinks, since a tar header has already promised the size."""
        for chunk, wanted in self._read():
            self._digest.update(chunk)
            self._whole &= len(chunk) == wanted
            yield chunk.ljust(wanted, b"\0")

    def still_holds(self, may_grow: bool = False) -> bool:
        now = os.fstat(self._file)
        if not self._whole or (now.st_size != self.status.st_size and not may_grow):
            return False
        # Two writes within one tick of the file system's clock leave the same time.
        if now.st_ctime_ns == self.status.st_ctime_ns and self.age > _COARSEST_CLOCK_SECONDS:
            return True
        again = sha256()
        for chunk, _ in self._read():
            again.update(chunk)
        return again.digest() == self._digest.digest()

    def _read(self) -> Iterator[tuple[bytes, int]]:
        for offset in range(0, self.status.st_size, CHUNK):
            wanted = min(CHUNK, self.status.st_size - offset)
            yield os.pread(self._file, wanted, offset), wanted


class Copy:
    """Copies one file, with its logs if it is a database, and tries again while it changes.

    What fits in memory enters the archive only once it is known to be good, and after the
    database's locks are released. More is streamed, and a later try supersedes it.
    """

    def __init__(self, archive: TarWriter, folder: int, path: PurePosixPath) -> None:
        self._archive = archive
        self._folder = folder
        self._path = path
        self._streamed: dict[PurePosixPath, Attributes] = {}
        self._taken: dict[PurePosixPath, TarMember | None] = {}
        self._is_database = False

    def run(self) -> list[str]:
        """The names in the folder that are now dealt with: none if the file is gone."""
        for number, pause in enumerate(_PAUSES):
            if pause:
                time.sleep(pause)
            self._taken.clear()
            with opened(self._path.name, self._folder) as file:
                if file is None and not self._streamed:
                    return []
                if file is None or not self._try(file, patient=number < _PATIENT_TRIES):
                    continue
            for member in filter(None, self._taken.values()):
                self._archive.add(member)
            for path, attributes in self._streamed.items():
                if path not in self._taken:  # a log from a failed try must not be replayed
                    self._archive.add(TarMember(path, FILE, attributes))
            suffixes = ("", *sqlite.COMPANIONS) if self._is_database else ("",)
            return [self._path.name + suffix for suffix in suffixes]
        raise BackupError(f"{self._path} changed during each of {len(_PAUSES)} tries to read it")

    def _try(self, file: int, patient: bool) -> bool:
        self._is_database = sqlite.is_database(file)
        if self._is_database:
            return self._try_database(file)
        reading = self._take(file)
        # Waiting shows up a rewrite that is under way. A log that never rests is cut where it was.
        patient = patient and not self._streamed
        if patient and reading.age < _SETTLING_SECONDS:
            time.sleep(_SETTLING_SECONDS)
        return reading.still_holds(may_grow=not patient) and not sqlite.is_database(file)

    def _try_database(self, file: int) -> bool:
        """A database that stood still while its logs were read is what a power cut would leave."""
        name = self._path.name
        with sqlite.held_still(file, name, self._folder), ExitStack() as logs:
            database = self._take(file)
            # Only now, or the logs could be older than the database.
            wal = logs.enter_context(opened(name + sqlite.WAL, self._folder))
            if wal is not None:
                # Under one header, commits are only appended, and checksums void a torn tail.
                header = os.pread(wal, sqlite.WAL_HEADER_BYTES, 0)
                self._take(wal, sqlite.WAL)
                if os.pread(wal, sqlite.WAL_HEADER_BYTES, 0) != header:
                    return False
            journal = logs.enter_context(opened(name + sqlite.JOURNAL, self._folder))
            if journal is not None and sqlite.is_log(journal):
                return self._take(journal, sqlite.JOURNAL).still_holds() and database.still_holds()
            return database.still_holds()

    def _take(self, file: int, suffix: str = "") -> _Reading:
        reading = _Reading(file)
        path, size = self._path.with_name(self._path.name + suffix), reading.status.st_size
        member = TarMember(path, FILE, Attributes.of(reading.status), size=size)
        if size + sum(each.size for each in self._taken.values() if each) <= _MEMORY_BYTES:
            self._taken[path] = member._replace(content=list(reading.chunks()))
        else:
            self._archive.add(member._replace(content=reading.chunks()))
            self._taken[path] = None
            self._streamed[path] = member.attributes
        return reading
