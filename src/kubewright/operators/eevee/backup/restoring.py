"""Changes a volume completely or not at all.

The backup is unpacked beside the present files, and then exchanged with them by renames.
A journal lists those beforehand, so that this run, or the next after a kill, can take them back.
"""

import fcntl
import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec

from kubewright.operators.eevee.backup import sqlite
from kubewright.operators.eevee.backup.archive import TarMember
from kubewright.operators.eevee.backup.attributes import Attributes, open_up
from kubewright.operators.eevee.backup.unpacking import reporting_no_room, unpack
from kubewright.operators.eevee.backup.volume import (
    DISPLACED,
    JOURNAL,
    LOST_AND_FOUND,
    NOT_DATA,
    WORK,
    BackupError,
    claimed,
    closing_descriptor,
    displaced_to,
    inside,
    is_folder,
    opened,
    relative,
)

_ROOT = PurePosixPath()


class _JournalStep(NamedTuple):
    """One line of the journal. No step moves anything that lies below what another moves."""

    path: str
    leaves: bool
    """Whether what is there goes to the work folder."""
    arrives: bool
    """Whether the backup's file or folder takes the place."""
    folder: Attributes | None
    """How it was, if a folder is there."""


@contextmanager
def restoring(volume: Path) -> Iterator["VolumeRestore"]:
    """Unless the block commits, the volume stays as it was before any unfinished restore.

    If a module has run on what an unfinished restore left, it stays as the module left it.
    """
    with claimed(volume, fcntl.LOCK_EX):
        restore = VolumeRestore(volume.resolve())
        if restore.written_since_killed():
            restore.set_aside()
        restore.tidy()
        restore.accept_if_used_since_displaced()
        try:
            yield restore
        finally:
            restore.finish()


def take_back(volume: Path) -> bool:
    """Leaves the volume whole, and returns whether a killed restore had left it mixed."""
    with claimed(volume, fcntl.LOCK_EX):
        restore = VolumeRestore(volume.resolve())
        if written := restore.written_since_killed():
            raise BackupError(
                f"a restore was killed half-way, and taking it back would lose what has since been"
                f" written to {written}; run a restore"
            )
        was_mixed = restore.is_unfinished()
        restore.tidy()
        if saved := displaced_to(volume):
            raise BackupError(
                f"a restore removed files to make room, and did not end; they are in the backup"
                f" {saved}, so restore that or another"
            )
        return was_mixed


class VolumeRestore:
    """Stages an archive in a work folder on the volume, then commits it by renames."""

    def __init__(self, volume: Path) -> None:
        self._volume = volume
        self._work = volume / WORK
        self._new, self._old = PurePosixPath(WORK, "new"), PurePosixPath(WORK, "old")
        self._journal = volume / JOURNAL
        self._root = Attributes.of(volume.stat())
        self._folders: dict[PurePosixPath, Attributes] = {}
        self._committed = False

    def stage(self, members: Iterable[TarMember]) -> None:
        self.tidy()
        self._committed = False
        for folder in (self._work, self._volume / self._new, self._volume / self._old):
            with reporting_no_room(WORK):
                folder.mkdir(mode=0o700)
        self._folders = unpack(members, self._volume / self._new)

    def commit(self, clean: bool) -> None:
        """With `clean`, what the backup does not have is removed."""
        draft = self._journal.with_suffix(".draft")
        with draft.open("x") as file:
            file.writelines(f"{json.dumps(step)}\n" for step in self._plan(_ROOT, clean))
        _sync(draft)
        draft.rename(self._journal)
        _sync(self._work)
        for step, place, new, old in self._steps():
            if step.folder:
                open_up(place)
            if step.leaves:
                place.rename(old)
            if step.arrives:
                new.rename(place)
        root = self._folders.pop(_ROOT, self._root)
        for path in sorted(self._folders, reverse=True):  # each before the folder it is in
            _sync(self._volume / path)
            self._folders[path].give_to(self._volume / path)
        _sync(self._volume)
        self._journal.unlink()
        self._root, self._committed = root, True
        with suppress(OSError):  # too late to report a failure
            _sync(self._work)
        if displaced_to(self._volume):
            (self._volume / DISPLACED).unlink()

    def displace(self, saved: str, files: Iterable[PurePosixPath] | None) -> None:
        """Removes these files, or with None all data. Until a commit, `saved` must hold them."""
        self.tidy()
        if not displaced_to(self._volume):
            (self._volume / DISPLACED).symlink_to(saved)  # it takes no block, and is whole at once
            _sync(self._volume)
        if files is None:
            for each in list(self._volume.iterdir()):
                if each.name not in NOT_DATA:
                    _remove(each)
        for path in files or ():
            with suppress(BackupError, FileNotFoundError, NotADirectoryError):
                if stat.S_ISREG((place := inside(self._volume, path)).lstat().st_mode):
                    open_up(place.parent)
                    place.unlink()

    def accept_if_used_since_displaced(self) -> None:
        """Putting back what was removed would lose what a module has written since."""
        if saved := displaced_to(self._volume):
            marker = self._volume / DISPLACED
            data = (each for each in self._volume.iterdir() if each.name not in NOT_DATA)
            began = marker.lstat().st_mtime_ns
            if any(path for each in data for path in _written_after(began, each)):
                marker.unlink()
                print(
                    f"The volume was used after a restore was killed; its old files are in {saved}"
                )

    def finish(self) -> None:
        try:
            self.tidy()
        except OSError as error:
            if not self._committed:
                raise
            print(f"Restored, but could not remove {self._work}: {error}", file=sys.stderr)
        with suppress(OSError):  # many file systems let nobody change a mount point
            if Attributes.of(self._volume.stat()) != self._root:
                self._root.give_to(self._volume)

    def is_unfinished(self) -> bool:
        return is_folder(self._work) and self._journal.is_file()

    def tidy(self) -> None:
        """Takes back an unfinished exchange, and removes the work folder."""
        if self.is_unfinished():
            with self._reading_journal():
                self._undo()
        if os.path.lexists(self._work):
            _remove(self._work)

    def written_since_killed(self) -> Path | None:
        """A file that an unfinished exchange concerns, and that is newer than its journal."""
        if not self.is_unfinished():
            return None
        began = self._journal.stat().st_mtime_ns
        with self._reading_journal():
            moved = [place for step, place, _, _ in self._steps() if step.leaves or step.arrives]
            return next((path for each in moved for path in _written_after(began, each)), None)

    def set_aside(self) -> None:
        """Gives up an unfinished exchange. The files that it had moved out are kept."""
        lost = self._volume / LOST_AND_FOUND
        lost.mkdir(mode=0o700, exist_ok=True)
        name = f"kubewright-restore-{self._journal.stat().st_mtime_ns}"
        kept = self._work.rename(inside(self._volume, PurePosixPath(LOST_AND_FOUND, name)))
        print(f"The volume was used after a restore was killed; its old files are in {kept}")

    @contextmanager
    def _reading_journal(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, BackupError) as error:
            raise BackupError(
                f"cannot take back an unfinished restore, whose old files are in "
                f"{self._volume / self._old}: {error}"
            ) from None

    def _plan(self, folder: PurePosixPath, clean: bool) -> Iterator[_JournalStep]:
        here, staged = self._volume / folder, self._volume / self._new / folder
        present = {each.name for each in here.iterdir()}
        arriving = {each.name for each in staged.iterdir()}
        if folder == _ROOT:
            present -= set(NOT_DATA)
        unwanted = present if clean else _stale_companions(here, present, staged, arriving)
        for name in sorted(arriving | unwanted):
            path, place = folder / name, here / name
            before = Attributes.of(place.lstat()) if is_folder(place) else None
            if before and not clean:
                if is_folder(staged / name):
                    yield _JournalStep(str(path), leaves=False, arrives=False, folder=before)
                    yield from self._plan(path, clean)
                    continue
                if any(place.iterdir()):
                    raise BackupError(
                        f"{path} is a folder with files on the volume, but no folder in the "
                        f"backup; only a clean restore replaces it"
                    )
            yield _JournalStep(str(path), name in present, name in arriving, before)

    def _undo(self) -> None:
        """Goes by what it finds, so it may itself be interrupted and run again."""
        for step, place, new, old in self._steps():
            if step.arrives and not os.path.lexists(new) and os.path.lexists(place):
                open_up(place)
                place.rename(new)
            if step.leaves and os.path.lexists(old):
                old.rename(place)
            if step.folder and is_folder(place):
                open_up(place)
        for step, place, _, _ in self._steps():
            if step.folder and is_folder(place) and Attributes.of(place.lstat()) != step.folder:
                step.folder.give_to(place)
        _sync(self._volume)
        self._journal.unlink()

    def _steps(self) -> Iterator[tuple[_JournalStep, Path, Path, Path]]:
        """Each with its place, and those of its new and old content.

        The module can write to the volume, so a journal is trusted no more than an archive.
        """
        with self._journal.open() as journal:
            for number, line in enumerate(journal):
                # Only `json` keeps a file name that is not UTF-8.
                step = msgspec.convert(json.loads(line), _JournalStep)
                path = relative(step.path)
                places = (path, self._new / path, self._old / str(number))
                place, new, old = (inside(self._volume, each) for each in places)
                yield step, place, new, old


def _stale_companions(here: Path, present: set[str], staged: Path, arriving: set[str]) -> set[str]:
    """The logs of the databases being replaced, which SQLite would replay into the new ones."""
    stale = set()
    for name in present - arriving:
        database, dash, suffix = name.rpartition("-")
        if dash + suffix in sqlite.COMPANIONS and database in arriving:
            with opened(staged / database) as new, opened(here / name) as companion:
                # An empty or encrypted database is known only by its log.
                if companion and (sqlite.is_log(companion) or (new and sqlite.is_database(new))):
                    stale.add(name)
    return stale


def _written_after(nanoseconds: int, top: Path) -> Iterator[Path]:
    """Only a write counts: renames change folders' times, and an archive can hold any time."""
    waiting = [top] if os.path.lexists(top) else []
    while waiting:
        path = waiting.pop()
        found = path.lstat()
        if stat.S_ISDIR(found.st_mode):
            with suppress(PermissionError):  # a restore that is not root's can shut itself out
                waiting += list(path.iterdir())
        elif nanoseconds < found.st_mtime_ns <= found.st_ctime_ns:
            yield path


def _sync(path: Path) -> None:
    with closing_descriptor(os.open(path, os.O_RDONLY)) as descriptor:
        os.fsync(descriptor)


def _remove(path: Path) -> None:
    """Unlike `shutil.rmtree`, also through read-only folders and to any depth."""
    waiting = [path]
    while waiting:
        last = waiting[-1]
        if not is_folder(last):
            waiting.pop().unlink()
            continue
        open_up(last)
        if children := list(last.iterdir()):
            waiting += children
        else:
            waiting.pop().rmdir()
