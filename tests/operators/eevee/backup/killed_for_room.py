"""Run on a small volume: kills a restore before each write in turn, and sees what can be had."""

import os
import random
import shutil
import signal
import sys
from itertools import count

import pytest

from kubewright.operators.eevee.backup.__main__ import _backups
from kubewright.operators.eevee.backup.restoring import take_back
from kubewright.operators.eevee.backup.volume import BackupError, displaced_to
from kubewright.operators.s3.program import flag
from tests.operators.eevee.backup.helpers import contents, fill

OLD = {"big": random.Random(1).randbytes(150_000), "d/both": b"old", "d/mine": b"old"}
NEW = {"big": random.Random(2).randbytes(150_000), "d/both": b"new", "theirs": b"new"}
WRITES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.symlink")

backups, clean = _backups("RESTORE"), flag("RESTORE_CLEAN")
volume, restored = backups.volume, NEW if clean else OLD | NEW


def refill(files):
    for each in volume.iterdir():
        shutil.rmtree(each) if each.is_dir() else each.unlink()
    fill(volume, files)


def restore(backup_id):
    _backups("RESTORE").restore(backup_id, clean, lambda: None)


def is_killed_at(number, backup_id):
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, -signal.SIGKILL)
        return bool(code)
    writes = count()

    def kill(event, _):
        if event in WRITES and next(writes) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(kill)
    restore(backup_id)
    return os._exit(0)


refill(NEW)
new = backups.back_up()
for number in count():
    refill(OLD)
    if not is_killed_at(number, new):
        assert contents(volume) == restored
        sys.exit()
    if saved := displaced_to(volume):
        print("it was displaced", flush=True)
        with pytest.raises(BackupError, match="killed half-way"):
            backups.back_up()
        with pytest.raises(BackupError, match=saved):
            take_back(volume)
        goes_on = number % 2
        restore(new if goes_on else saved)
        assert contents(volume) == (restored if goes_on else OLD)
    else:
        take_back(volume)
        assert contents(volume) in (OLD, restored)
    assert not any(volume.glob(".kubewright*"))
