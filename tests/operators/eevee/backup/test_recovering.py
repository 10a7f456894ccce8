"""Volumes that a restore left when it was killed."""

import io
import json
import os
import signal
import subprocess
import sys
from itertools import count

import pytest

from kubewright.operators.eevee.backup.archive import members
from kubewright.operators.eevee.backup.restoring import restoring, take_back
from kubewright.operators.eevee.backup.volume import JOURNAL, WORK, BackupError
from tests.operators.eevee.backup.helpers import PROGRAM, contents, fill, packed, restore, state
from tests.support import wait_for

OLD = {"a": b"old", "d/both": b"old", "d/mine": b"old", "z": b"old"}
NEW = {"a": b"new", "d/both": b"new", "e/theirs": b"new", "z": b"new"}

# An audit hook hears of each rename and removal just before it happens.
KILLED_RESTORE = """
import os, signal, sys
from itertools import count
from pathlib import Path
from kubewright.operators.eevee.backup.archive import members
from kubewright.operators.eevee.backup.restoring import restoring

archive, clean, *volumes = sys.argv[1:]
for last, volume in enumerate(volumes):
    if pid := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
        continue
    with restoring(Path(volume)) as change, open(archive, "rb") as file:
        change.stage(members(file.read))
        steps = count()
        def kill(event, _):
            if event in ("os.rename", "os.remove", "os.rmdir") and next(steps) == last:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        change.commit(clean == "True")
    os._exit(0)
"""


@pytest.fixture
def archive(tmp_path):
    source = fill(tmp_path / "source", NEW)
    os.utime(source / "a", (2**32, 2**32))  # a time to come is not a write since the kill
    return packed(source)


def half_way(volume):
    """As 0.1.0 leaves it: `a` is exchanged, `d` has left and not arrived, and `z` is untouched."""
    folder = [0o755, os.getuid(), os.getgid(), 10**18]
    steps = [["a", True, True, None], ["d", True, True, folder], ["z", True, True, None]]
    fill(volume, {"a": b"new", "z": b"old"})
    moved = {"old/0": b"old", "old/1/both": b"old", "old/1/mine": b"old"}
    fill(volume / WORK, moved | {"new/d/both": b"new", "new/z": b"new"})
    (volume / JOURNAL).write_text("".join(f"{json.dumps(step)}\n" for step in steps))
    return volume


def recover(volume):
    """The program, with no store to turn to."""
    settings = {"BACKUP_PVC_PATH": str(volume)}
    return subprocess.run([*PROGRAM, "recover"], env=settings, capture_output=True, text=True)


@pytest.mark.parametrize("clean", [False, True])
def test_a_kill_at_each_rename_ends_in_the_old_files_or_the_new(archive, tmp_path, clean):
    (tmp_path / "archive").write_bytes(archive)
    volumes = [fill(tmp_path / str(number), OLD) for number in range(30)]
    before = [state(each) | {".": None} for each in volumes]
    command = [sys.executable, "-c", KILLED_RESTORE, tmp_path / "archive", str(clean), *volumes]
    ends = list(map(int, subprocess.check_output(command).split()))
    assert set(ends) == {-signal.SIGKILL, 0}

    restored, mixed = NEW if clean else OLD | NEW, 0
    for number, volume, was in zip(count(), volumes, before):
        seen = {name: data for name, data in contents(volume).items() if WORK not in name}
        mixed += seen not in (OLD, restored)
        if take_back(volume) or number == 0:  # the first is killed before it has a journal
            assert state(volume) | {".": None} == was
        else:
            assert contents(volume) == restored
        assert not (volume / WORK).exists() and packed(volume)
    assert mixed >= 6


def test_the_program_takes_back_what_the_first_release_left(tmp_path):
    volume = half_way(tmp_path / "volume")
    first, second = recover(volume), recover(volume)
    assert (first.returncode, first.stdout) == (0, "Took back an unfinished restore\n")
    assert (second.returncode, second.stdout) == (0, "The volume is whole\n")
    assert contents(volume) == OLD


@pytest.mark.parametrize("written", ["a", "d/made-again"])
def test_what_a_module_has_written_since_the_kill_is_not_lost(archive, tmp_path, written):
    volume = half_way(tmp_path / "volume")
    killed = (volume / JOURNAL).stat().st_mtime_ns
    wait_for(lambda: (fill(volume, {written: b"since"}) / written).stat().st_mtime_ns > killed)
    before = state(volume)
    refused = recover(volume)
    assert refused.returncode == 1 and f"{written}; run a restore" in refused.stderr
    assert state(volume) == before

    with pytest.raises(BackupError, match="cut short"), restoring(volume) as change:
        change.stage(members(io.BytesIO(archive[:-4]).read))
    assert contents(volume)[written] == b"since"
    [kept] = (restore(archive, volume, clean=True) / "lost+found").iterdir()
    assert contents(kept / "old") == {"0": b"old", "1/both": b"old", "1/mine": b"old"}
    assert contents(volume).items() > NEW.items()
