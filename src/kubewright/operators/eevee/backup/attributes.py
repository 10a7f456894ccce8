"""A file's mode, owner and time."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self


class Attributes(NamedTuple):
    mode: int
    uid: int
    gid: int
    mtime_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, status.st_mtime_ns)

    def give_to(self, path: Path) -> None:
        """Follows no link. A user other than root sets as much as that user may."""
        user, found = os.geteuid(), path.lstat()
        mode = self.mode
        if user == 0:
            if (found.st_uid, found.st_gid) != (self.uid, self.gid):
                os.lchown(path, self.uid, self.gid)
        elif found.st_uid == user:
            with suppress(OSError):
                os.lchown(path, -1, self.gid)
            found = path.lstat()
            if stat.S_ISREG(found.st_mode) and (user, found.st_gid) != (self.uid, self.gid):
                mode &= ~(stat.S_ISUID | stat.S_ISGID)  # they would grant another's rights
        else:
            return
        if not stat.S_ISLNK(found.st_mode):
            path.chmod(mode)
        os.utime(path, ns=(self.mtime_ns, self.mtime_ns), follow_symlinks=False)


def open_up(folder: Path) -> None:
    """Lets its owner change, or move, a folder that is read-only."""
    found = folder.lstat()
    ours = stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid()
    if ours and ~found.st_mode & stat.S_IRWXU:
        folder.chmod(stat.S_IMODE(found.st_mode) | stat.S_IRWXU)
