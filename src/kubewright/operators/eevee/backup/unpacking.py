"""From an archive to a private, empty folder."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from kubewright.operators.eevee.backup.archive import FOLDER, HARD_LINK, PIPE, SYMLINK, TarMember
from kubewright.operators.eevee.backup.attributes import Attributes
from kubewright.operators.eevee.backup.volume import (
    BackupError,
    NoRoom,
    inside,
    is_folder,
    relative,
)


def unpack(members: Iterable[TarMember], root: Path) -> dict[PurePosixPath, Attributes]:
    """Returns the folders' attributes, which can be set only once nothing more moves in them."""
    folders = {}
    for member in members:
        with reporting_no_room(member.path):
            _create(member, root)
        if member.type == FOLDER:
            folders[member.path] = member.attributes
    return folders


@contextmanager
def reporting_no_room(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        failure = NoRoom if error.errno in (errno.ENOSPC, errno.EDQUOT) else BackupError
        raise failure(f"cannot unpack {path}: {error.strerror}") from None


def stored_bytes(member: TarMember) -> int:
    """How much of the volume it will take, at the least. This uses up its content."""
    return sum(len(chunk) for chunk in member.content if not _is_hole(chunk))


def _is_hole(chunk: bytes) -> bool:
    return chunk == bytes(len(chunk))


def _create(member: TarMember, root: Path) -> None:
    path = inside(root, member.path)
    if member.type == FOLDER and is_folder(path):
        return
    if member.type == HARD_LINK and relative(member.target) == member.path:
        return  # how tar stores a file that it was given twice
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    if member.type == FOLDER:
        path.mkdir()
        return
    if member.type == HARD_LINK:
        os.link(inside(root, relative(member.target)), path, follow_symlinks=False)
        return
    if member.type == SYMLINK:
        path.symlink_to(member.target)
    elif member.type == PIPE:
        os.mkfifo(path)
    else:
        _write(path, member.content)
    member.attributes.give_to(path)


def _write(path: Path, content: Iterable[bytes]) -> None:
    with path.open("xb") as file:
        for chunk in content:
            if _is_hole(chunk):  # a sparse file may be larger than its volume
                file.seek(len(chunk), os.SEEK_CUR)
            else:
                file.write(chunk)
        file.truncate()
        os.fsync(file)
