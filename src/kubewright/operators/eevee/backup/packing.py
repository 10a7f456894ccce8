"""From a volume to an archive. It writes no file, so the volume may be mounted read-only."""

import fcntl
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from kubewright.operators.eevee.backup.archive import (
    FOLDER,
    HARD_LINK,
    PIPE,
    SYMLINK,
    TarMember,
    TarWriter,
)
from kubewright.operators.eevee.backup.attributes import Attributes
from kubewright.operators.eevee.backup.copies import TRIES, Copy
from kubewright.operators.eevee.backup.volume import (
    JOURNAL,
    NOT_DATA,
    BackupError,
    claimed,
    closing_descriptor,
    displaced_to,
)

# What a restore can still reach below its own folder.
_DEEPEST = 200
_LONGEST_PATH = 3500


def pack(volume: Path, write: Callable[[bytes], object]) -> None:
    """Raises if anything cannot be read, and what was written is then no archive."""
    with claimed(volume, fcntl.LOCK_SH):
        if os.path.lexists(volume / JOURNAL) or displaced_to(volume):
            raise BackupError("a restore of this volume was killed half-way; run a restore first")
        pack_claimed(volume, write)


def pack_claimed(volume: Path, write: Callable[[bytes], object]) -> None:
    archive = TarWriter(write)
    with closing_descriptor(os.open(volume, os.O_RDONLY | os.O_DIRECTORY)) as root:
        _Walk(archive).folder(root, PurePosixPath())
    archive.finish()


def most_bytes(volume: Path) -> int:
    """That its archive could have, if each file were read as often as one may be."""
    total = 0
    for folder, below, names in os.walk(volume):
        below[:] = below if folder.count("/") < _DEEPEST else []
        for name in names:
            with suppress(OSError):
                total += Path(folder, name).lstat().st_size
    return total * TRIES


class _Walk:
    """Goes by descriptors, so that a folder swapped for a link cannot lead it off the volume."""

    def __init__(self, archive: TarWriter) -> None:
        self._archive = archive
        self._first_names: dict[tuple[int, int], str] = {}

    def folder(self, folder: int, path: PurePosixPath) -> None:
        self._archive.add(TarMember(path, FOLDER, Attributes.of(os.fstat(folder))))
        names = sorted(os.listdir(folder))  # a database sorts before its logs
        done = set() if path.parts else set(NOT_DATA)
        for name in names:
            try:
                if name not in done:
                    done.update(self._entry(folder, path / name))
            except FileNotFoundError:
                pass  # removed since it was listed
            except OSError as error:
                raise BackupError(f"cannot read {path / name}: {error.strerror}") from None

    def _entry(self, folder: int, path: PurePosixPath) -> list[str]:
        """Returns the names of the companions that went into the archive with it."""
        if len(path.parts) > _DEEPEST or len(bytes(path)) > _LONGEST_PATH:
            raise BackupError(
                f"a path is over {_DEEPEST} folders deep or {_LONGEST_PATH} bytes long: {path}"
            )
        status = os.lstat(path.name, dir_fd=folder)
        attributes, inode = Attributes.of(status), (status.st_dev, status.st_ino)
        match stat.S_IFMT(status.st_mode):
            case stat.S_IFDIR:
                flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
                with closing_descriptor(os.open(path.name, flags, dir_fd=folder)) as child:
                    self.folder(child, path)
            case stat.S_IFREG if status.st_nlink > 1 and inode in self._first_names:
                self._archive.add(TarMember(path, HARD_LINK, attributes, self._first_names[inode]))
            case stat.S_IFREG:
                names = Copy(self._archive, folder, path).run()
                if names and status.st_nlink > 1:
                    self._first_names[inode] = str(path)
                return names[1:]
            case stat.S_IFLNK:
                target = os.readlink(path.name, dir_fd=folder)
                self._archive.add(TarMember(path, SYMLINK, attributes, target))
            case stat.S_IFIFO:
                self._archive.add(TarMember(path, PIPE, attributes))
            case _:
                print(f"Left out the socket or device {str(path)!r}", file=sys.stderr)
        return []
