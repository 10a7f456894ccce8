"""What backing up and restoring both know about a volume."""

import errno
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import kubewright as kw

WORK = ".kubewright-restore"
"""A restore's own folder, at the root of the volume so that renames reach everywhere."""
JOURNAL = f"{WORK}/journal"
"""Exists only while a restore is exchanging files."""
DISPLACED = ".kubewright-displaced"
"""While a restore has removed files to make room: a link whose text is the backup that has them."""
LOST_AND_FOUND = "lost+found"
NOT_DATA = (LOST_AND_FOUND, WORK, DISPLACED)
"""Names at the root that are never backed up, restored or cleaned."""


class BackupError(kw.KubewrightError):
    """The volume or the archive does not allow the backup or the restore."""


class NoRoom(BackupError):
    pass


def displaced_to(volume: Path) -> str | None:
    return str((volume / DISPLACED).readlink()) if (volume / DISPLACED).is_symlink() else None


@contextmanager
def claimed(volume: Path, lock: int) -> Iterator[int]:
    """The volume's descriptor, under a `flock` that keeps a restore apart from any other run."""
    with closing_descriptor(os.open(volume, os.O_RDONLY | os.O_DIRECTORY)) as root:
        try:
            fcntl.flock(root, lock | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BackupError(f"another backup or restore is using {volume}") from None
        yield root


@contextmanager
def closing_descriptor(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def opened(name: str | Path, folder: int | None = None) -> Iterator[int | None]:
    """A regular file's descriptor, or None if there is no such file. It follows no link."""
    try:
        regular = stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode)
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        file = os.open(name, flags, dir_fd=folder) if regular else None
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENAMETOOLONG):
            raise
        file = None
    if file is None:
        yield None
    else:
        with closing_descriptor(file):
            yield file


def relative(name: str) -> PurePosixPath:
    """Raises unless `name` is the volume's root or lies below it."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or "\0" in name:
        raise BackupError(f"the path {name} leads out of the volume")
    return path


def inside(root: Path, path: PurePosixPath) -> Path:
    """`root / path`, unless a symbolic link lies on the way to it."""
    if any((root / parent).is_symlink() for parent in path.parents[:-1]):
        raise BackupError(f"the path {path} leads through a symbolic link")
    return root / path


def is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()
