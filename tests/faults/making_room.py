"""Run on a small volume: strikes a restore at each write or request, and sees what can be had."""

import os
import random
import shutil
import signal
import sys
from functools import partial
from itertools import count
from types import SimpleNamespace
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest

from kubewright.model.errors import KubewrightError
from kubewright.operators.eevee.backup.__main__ import _backups
from kubewright.operators.eevee.backup.restoring import take_back
from kubewright.operators.eevee.backup.volume import BackupError, displaced_to
from kubewright.operators.s3.program import flag
from tests.operators.eevee.backup.helpers import contents, fill
from tests.operators.eevee.backup.test_real_stores import gateway

OLD = {"big": random.Random(1).randbytes(150_000), "d/both": b"old", "d/mine": b"old"}
NEW = {"big": random.Random(2).randbytes(150_000), "d/both": b"new", "theirs": b"new"}
WRITES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.symlink")
MINIO = SimpleNamespace(port=urlsplit(os.environ["S3_ENDPOINT"]).port)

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


def fails_at(number, backup_id, *, for_good):
    """The store refuses that request, or every one from it on. False if there are fewer."""
    requests = count()

    def decide(request):
        place = next(requests)
        return 403 if place == number or (for_good and place > number) else None

    with gateway(MINIO, decide) as endpoint, patch.dict(os.environ, S3_ENDPOINT=endpoint):
        try:
            restore(backup_id)
        except KubewrightError:
            assert for_good or contents(volume) == OLD, "it did not put the files back"
        else:
            assert contents(volume) == restored
    return next(requests) > number


FAULTS = {
    "kill": is_killed_at,
    "refusal": partial(fails_at, for_good=False),
    "outage": partial(fails_at, for_good=True),
}

refill(NEW)
new = backups.back_up()
for number in count():
    refill(OLD)
    if not FAULTS[sys.argv[1]](number, new):
        assert contents(volume) == restored
        print(f"{number} cases")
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
