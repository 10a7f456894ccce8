"""SQLite's files and locks, as its file format describes them.

The library is not used: on a read-only mount it cannot open a closed WAL database, nor one that
a crash left a journal for, and its copy would need scratch space.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kubewright.operators.eevee.backup.volume import opened

WAL, JOURNAL, INDEX = COMPANIONS = ("-wal", "-journal", "-shm")
WAL_HEADER_BYTES = 32

_DATABASE_MAGIC = b"SQLite format 3\0"
_LOG_MAGIC = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83", b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7")
# Locked bytes, as length and start. The first two are in the database, the third in its index.
_PENDING = (1, 0x4000_0000)
_SHARED = (510, 0x4000_0002)
_FIRST_TWO_READERS = (2, 123)
_PATIENCE_SECONDS = 2


def is_database(file: int) -> bool:
    return os.pread(file, len(_DATABASE_MAGIC), 0) == _DATABASE_MAGIC


def is_log(file: int) -> bool:
    """Whether this is a WAL or a rollback journal that SQLite might replay."""
    return os.pread(file, 8, 0).startswith(_LOG_MAGIC)


@contextmanager
def held_still(database: int, name: str, folder: int) -> Iterator[None]:
    """Takes a reader's locks, which need no write access, until `database` is closed.

    With a rollback journal, they make commits wait. With a WAL, commits go on: reader 0's lock
    keeps checkpoints out of the database, and reader 1's keeps the WAL from starting over.
    A writer may never give way, and locks may not reach it, so the caller must check its copy.
    """
    if _share(database, _PENDING):
        _share(database, _SHARED)
        fcntl.lockf(database, fcntl.LOCK_UN, *_PENDING)
    with opened(name + INDEX, folder) as index:
        if index is not None:
            _share(index, _FIRST_TWO_READERS)
        yield


def _share(file: int, span: tuple[int, int]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, *span)
        except (BlockingIOError, PermissionError):
            time.sleep(0.001)
        except OSError:  # a file system without locks
            return False
        else:
            return True
    return False
