import errno
import io
import json
import os
from contextlib import suppress
from itertools import count
from tarfile import BLKTYPE, CHRTYPE, DIRTYPE, LNKTYPE, SYMTYPE

import pytest

from kubewright.operators.eevee.backup.archive import members
from kubewright.operators.eevee.backup.restoring import VolumeRestore, restoring, take_back
from kubewright.operators.eevee.backup.volume import JOURNAL, WORK, BackupError
from tests.operators.eevee.backup.helpers import (
    archive_of,
    contents,
    entry,
    fill,
    packed,
    restore,
    state,
)

OLD = {"both": b"old", ".dot": b"old", "d/both": b"old", "d/mine": b"old", "lost+found/1": b"old"}
NEW = {"both": b"new", "d/both": b"new", "d/e/theirs": b"new", "theirs": b"new"}


@pytest.fixture
def volume(tmp_path):
    return fill(tmp_path / "volume", OLD)


@pytest.fixture
def archive(tmp_path):
    source = fill(tmp_path / "source", NEW)
    (source / "d").chmod(0o750)
    return packed(source)


@pytest.fixture
def outside(tmp_path):
    """A folder beside the volume, which no test may change."""
    folder = fill(tmp_path / "outside", {"both": b"precious"})
    before = state(folder)
    yield folder
    assert state(folder) == before
    assert (folder / "both").stat().st_nlink == 1


def test_a_restore_overlays_the_volume(archive, volume):
    assert contents(restore(archive, volume)) == OLD | NEW


def test_a_clean_restore_removes_dotfiles_too_but_not_lost_and_found(archive, volume):
    assert contents(restore(archive, volume, clean=True)) == NEW | {"lost+found/1": b"old"}


def test_an_archives_lost_and_found_and_work_folder_are_ignored(volume):
    restore(archive_of(entry("./lost+found/1"), entry(JOURNAL)), volume)
    assert contents(volume) == OLD


def test_only_a_clean_restore_replaces_a_folder_with_a_file(volume):
    archive, before = archive_of(entry("both"), entry("d", content=b"new")), state(volume)
    with pytest.raises(BackupError, match="d is a folder with files"):
        restore(archive, volume)
    assert state(volume) == before
    assert contents(restore(archive, volume, clean=True))["d"] == b"new"


ESCAPES = {
    "dots": lambda out: [entry("../../../outside/both")],
    "inner dots": lambda out: [entry("./d/../../../../outside/both")],
    "absolute": lambda out: [entry(str(out / "both"))],
    "symlink": lambda out: [entry("l", SYMTYPE, out), entry("l/both")],
    "folder in symlink": lambda out: [entry("l", SYMTYPE, out), entry("./l//x", DIRTYPE)],
    "linked symlink": lambda out: [
        entry("l", SYMTYPE, out),
        entry("m", LNKTYPE, "l"),
        entry("m/x"),
    ],
    "absolute hard link": lambda out: [entry("h", LNKTYPE, out / "both")],
    "dotted hard link": lambda out: [entry("h", LNKTYPE, "../../../outside/both")],
    "hard link via symlink": lambda out: [entry("l", SYMTYPE, out), entry("h", LNKTYPE, "l/both")],
    "root as symlink": lambda out: [entry(".", SYMTYPE, out), entry("both")],
    "character device": lambda out: [entry("device", CHRTYPE)],
    "block device": lambda out: [entry("device", BLKTYPE)],
}


@pytest.mark.parametrize("escape", ESCAPES)
def test_an_archive_that_reaches_outside_is_refused(volume, outside, escape):
    archive, before = archive_of(entry("both"), *ESCAPES[escape](outside)), state(volume)
    with pytest.raises(BackupError, match=r"leads|device|root"):
        list(members(io.BytesIO(archive).read))
    with pytest.raises(BackupError):
        restore(archive, volume, clean=True)
    assert state(volume) == before


def test_a_member_replaces_an_earlier_symlink_and_does_not_follow_it(volume, outside):
    links = entry("f", SYMTYPE, outside / "both"), entry("g", SYMTYPE, outside)
    restore(archive_of(*links, entry("f", content=b"new"), entry("g", DIRTYPE)), volume)
    assert contents(volume) == OLD | {"f": b"new"}


@pytest.mark.parametrize("clean", [False, True])
def test_links_on_the_volume_are_replaced_and_not_followed(archive, tmp_path, outside, clean):
    volume = fill(tmp_path / "linked", {})
    (volume / "d").symlink_to(outside)
    (volume / WORK).symlink_to(outside)
    (volume / "both").symlink_to(outside / "both")
    (volume / "theirs").hardlink_to(outside / "both")
    assert state(restore(archive, volume, clean)) == state(tmp_path / "source")


@pytest.mark.parametrize("path", ["../outside/both", "link/both", 7])
def test_a_planted_journal_cannot_reach_outside(archive, volume, outside, path):
    (volume / "link").symlink_to(outside)
    fill(volume, {JOURNAL: json.dumps([path, True, False, None]).encode(), f"{WORK}/old/0": b"x"})
    with pytest.raises(BackupError, match="cannot take back an unfinished restore"):
        restore(archive, volume)


def failing_call(patch, number, error):
    """Fails the call of this number, of those that change or flush a file. Returns the counter."""
    calls = count()

    def failing(real):
        def call(*arguments, **options):
            if next(calls) == number:
                raise error
            return real(*arguments, **options)

        return call

    for name in ("rename", "mkdir", "fsync", "chmod", "utime"):
        patch.setattr(os, name, failing((lambda _: None) if name == "fsync" else getattr(os, name)))
    return calls


@pytest.mark.parametrize("clean", [False, True])
def test_a_failure_at_any_step_leaves_the_volume_as_it_was(archive, tmp_path, clean):
    restored = contents(restore(archive, fill(tmp_path / "undisturbed", OLD), clean))
    failures = 0
    for number in count():
        volume = fill(tmp_path / str(number), OLD)
        before = state(volume)
        try:
            with pytest.MonkeyPatch.context() as patch:
                calls = failing_call(patch, number, OSError(errno.EIO, "Input/output error"))
                restore(archive, volume, clean)
        except (OSError, BackupError):
            failures += 1
            assert state(volume) == before
        else:
            assert contents(volume) == restored
        if next(calls) <= number:
            break
    assert failures > 20


def begin_a_restore(volume):
    with restoring(volume):
        pass


@pytest.mark.parametrize("next_run", [begin_a_restore, take_back])
@pytest.mark.parametrize("clean", [False, True])
def test_the_next_run_takes_back_a_restore_that_was_killed_at_any_step(
    archive, volume, clean, next_run
):
    before, half_done = state(volume), 0
    for number in count():
        killed = VolumeRestore(volume)  # outside `restoring`, nothing cleans up after it
        try:
            with pytest.MonkeyPatch.context() as patch:
                failing_call(patch, number, SystemExit())
                killed.stage(members(io.BytesIO(archive).read))
                killed.commit(clean)
        except SystemExit:
            if half_done and not (volume / JOURNAL).exists():
                break
        if (volume / JOURNAL).exists():
            half_done += 1
            with pytest.raises(BackupError, match="killed half-way"):
                packed(volume)
        for again in count():  # the taking back is killed at each step too
            with pytest.MonkeyPatch.context() as patch, suppress(SystemExit):
                failing_call(patch, again, SystemExit())
                next_run(volume)
                break
        assert state(volume) | {".": None} == before | {".": None}
    assert half_done > 5
    assert contents(restore(archive, volume, clean)).items() >= NEW.items()
    assert not (volume / WORK).exists()


def test_a_restore_excludes_backups_and_other_restores(archive, volume):
    with restoring(volume):
        for run in (lambda: packed(volume), lambda: restore(archive, volume)):
            with pytest.raises(BackupError, match="another backup or restore"):
                run()
