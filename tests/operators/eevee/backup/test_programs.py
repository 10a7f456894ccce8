"""The two programs as a Job runs them, against a real MinIO."""

import random
import re
import signal
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from tests.operators.eevee.backup.helpers import (
    PROGRAM,
    contents,
    fill,
    packed,
    read_only,
    restore,
    settings,
    state,
    unprivileged,
    with_mounts,
)
from tests.support import wait_for

NOISE = random.Random(1).randbytes(9 << 20)  # more than one part


@pytest.fixture
def volume(tmp_path):
    return fill(tmp_path / "volume", {"file": b"old", "d/.more": b"old"})


@pytest.fixture
def start(minio, bucket, volume):
    def start(program, prefix=(), **changes):
        return subprocess.Popen(
            [*prefix, *PROGRAM, program],
            env=settings(minio, bucket, volume, **changes),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


@pytest.fixture
def stored(minio, bucket):
    """Lists the keys of the bucket's objects and unfinished uploads."""

    def stored():
        objects = minio.s3.list_objects_v2(Bucket=bucket).get("Contents", [])
        uploads = minio.s3.list_multipart_uploads(Bucket=bucket).get("Uploads", [])
        return [each["Key"] for each in objects], [each["Key"] for each in uploads]

    return stored


@pytest.fixture
def give(minio, bucket, tmp_path):
    """Stores the backup that a restore takes by default."""

    def give(files, length=None):
        archive = packed(fill(tmp_path / "source", files))[:length]
        minio.s3.put_object(Bucket=bucket, Key="prod/bot/echo/given.tar.gz", Body=archive)
        return len(archive)

    return give


def success(process):
    """The id of the backup that it stored or restored."""
    output, errors = process.communicate()
    assert (process.returncode, errors) == (0, "")
    return output.splitlines()[-1].split()[2]


def failure(process):
    _, errors = process.communicate()
    assert process.returncode == 1
    (line,) = errors.splitlines()
    return line


@contextmanager
def relay(minio, after):
    """A way to MinIO that stalls once, after so many bytes, and breaks when it is released."""
    it = SimpleNamespace(passed=0, stalled=threading.Event(), release=threading.Event())

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                it.passed += len(data)
                if it.passed > after and not it.stalled.is_set():
                    it.stalled.set()
                    it.release.wait()
                    break
                sink.sendall(data)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def connect(client, *_):
        with socket.create_connection(("127.0.0.1", minio.port)) as server:
            back = threading.Thread(target=pump, args=(server, client))
            back.start()
            pump(client, server)
            back.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), connect) as listener:
        it.endpoint = f"http://127.0.0.1:{listener.server_address[1]}"
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        try:
            yield it
        finally:
            it.release.set()
            listener.shutdown()


@pytest.mark.parametrize("signature_v2", ["false", "True"])
def test_a_volume_comes_back_from_the_documented_key(start, stored, volume, signature_v2):
    before = state(fill(volume, {"big": NOISE}))
    backup_id = success(start("backup", S3_SIGNATURE_V2=signature_v2))
    assert re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", backup_id)
    assert stored() == ([f"prod/bot/echo/{backup_id}.tar.gz"], [])

    fill(volume, {"big": b"damaged", ".stray": b""})
    chosen = {"RESTORE_BACKUP_ID": backup_id, "RESTORE_CLEAN": "true"}
    success(start("restore", S3_SIGNATURE_V2=signature_v2, **chosen))
    assert state(volume) == before


@pytest.mark.parametrize("clean", ["false", "true"])
def test_they_need_no_privilege_and_no_writable_place_but_the_volume(start, volume, clean):
    (fill(volume, {"lost+found/1": b""}) / "lost+found").chmod(0)
    (volume / "d").chmod(0o555)
    before = state(volume)
    frozen = [["mount", "-o", "remount,bind,ro", "/"]]
    backup_id = success(start("backup", with_mounts(read_only(volume), *frozen) + unprivileged()))

    fill(volume, {"file": b"damaged"})
    prefix = with_mounts(["mount", "--bind", volume, volume], *frozen) + unprivileged()
    success(start("restore", prefix, RESTORE_BACKUP_ID=backup_id, RESTORE_CLEAN=clean))
    assert state(volume) == before


def test_an_unreadable_file_publishes_nothing_and_reaches_the_pods_status(
    start, stored, volume, tmp_path
):
    (fill(volume, {"big": NOISE, "se\ncret": b"x"}) / "se\ncret").chmod(0)
    devices = fill(tmp_path / "dev", {"termination-log": b""})
    line = failure(
        start("backup", with_mounts(["mount", "--rbind", devices, "/dev"]) + unprivileged())
    )
    assert line == r"The backup failed: cannot read se\ncret: Permission denied"
    assert (devices / "termination-log").read_text() == f"{line}\n"
    assert stored() == ([], [])


@pytest.mark.parametrize(
    ("program", "change", "reason"),
    [
        ("backup", {"S3_SECRET_KEY": "wrong"}, "refused the credentials"),
        ("backup", {"BACKUP_PVC_PATH": "/no/such/volume"}, "No such file or directory"),
        ("backup", {"BACKUP_MODULE": "../other"}, "BACKUP_MODULE must be a name"),
        ("restore", {"S3_SECRET_KEY": "wrong"}, "refused the credentials"),
        ("restore", {"RESTORE_BACKUP_ID": "absent"}, "there is no backup absent"),
        ("restore", {"RESTORE_BACKUP_ID": ""}, "RESTORE_BACKUP_ID is not set"),
        ("restore", {"RESTORE_CLEAN": "maybe"}, "RESTORE_CLEAN must be true or false"),
        ("restore", {}, "the archive is cut short"),
    ],
)
def test_a_failure_is_one_line_and_touches_nothing(
    start, stored, give, volume, program, change, reason
):
    give({"file": b"new"}, length=-4)
    before = state(volume), volume.stat().st_ctime_ns, stored()
    assert reason in failure(start(program, **{"RESTORE_CLEAN": "true"} | change))
    assert (state(volume), volume.stat().st_ctime_ns, stored()) == before


def test_an_unreachable_store_is_named_and_touches_nothing(start, volume):
    before = state(volume)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        # A volume each, since they run at once.
        backup = start("backup", S3_ENDPOINT=endpoint, BACKUP_PVC_PATH=volume / "d")
        for run in (start("restore", S3_ENDPOINT=endpoint), backup):
            assert f"cannot reach {endpoint}" in failure(run)
    assert state(volume) == before


def test_sigterm_aborts_the_upload(minio, start, stored, volume):
    fill(volume, {"big": NOISE})
    with relay(minio, after=1 << 20) as slow:
        backup = start("backup", S3_ENDPOINT=slow.endpoint)
        assert slow.stalled.wait(30)
        assert stored()[1]
        backup.terminate()
        slow.release.set()
        assert failure(backup) == "The backup failed: it was stopped by SIGTERM"
    assert stored() == ([], [])


def test_the_next_backup_drops_a_killed_upload_of_its_own_module(
    minio, bucket, start, stored, volume
):
    fill(volume, {"big": NOISE})
    with relay(minio, after=1 << 20) as slow, start("backup", S3_ENDPOINT=slow.endpoint) as backup:
        assert slow.stalled.wait(30)
        backup.kill()
    objects, (_,) = stored()
    assert objects == []
    neighbour = "prod/bot/echo2/running.tar.gz"
    minio.s3.create_multipart_upload(Bucket=bucket, Key=neighbour)

    backup_id = success(start("backup"))
    assert stored() == ([f"prod/bot/echo/{backup_id}.tar.gz"], [neighbour])


@pytest.mark.parametrize(("stop", "reason"), [(None, "broke"), (signal.SIGTERM, "SIGTERM")])
def test_a_restore_cut_off_while_unpacking_leaves_the_volume_as_it_was(
    minio, start, give, volume, stop, reason
):
    size, before = give({"big": NOISE, "a": b"new"}), state(volume)
    with relay(minio, after=size * 1.5) as slow:
        restore = start("restore", S3_ENDPOINT=slow.endpoint, RESTORE_CLEAN="true")
        assert slow.stalled.wait(30)
        wait_for(lambda: any(volume.rglob("big")))
        if stop:
            restore.send_signal(stop)
        slow.release.set()
        assert reason in failure(restore)
    assert state(volume) == before


@pytest.fixture
def restore_on_small(start, volume, tmp_path):
    """Restores onto a copy of the volume that has this size. Also gives what that then holds."""

    def run(size, **changes):
        small, after = fill(tmp_path / "small", {}), tmp_path / "after"
        prefix = with_mounts(
            ["mount", "-t", "tmpfs", "-o", f"size={size},mode=755", "none", small],
            ["cp", "-aT", volume, small],
        )
        keep = '"$@"; status=$?; cp -aT "$BACKUP_PVC_PATH" "$0"; exit $status'
        command = [*prefix, "sh", "-c", keep, after]
        return start("restore", command, BACKUP_PVC_PATH=small, **changes), after

    return run


def test_a_backup_that_is_larger_than_the_volume_touches_nothing(
    restore_on_small, give, volume, stored
):
    give({"big": NOISE, "a": b"new"})
    process, after = restore_on_small("1m", RESTORE_CLEAN="true")
    assert "the backup needs 9,437,187 bytes, and the volume has 1,048,576" in failure(process)
    assert state(after) == state(volume) and len(stored()[0]) == 1


@pytest.mark.parametrize("clean", [False, True])
def test_a_volume_that_is_more_than_half_full_is_restored(
    minio, bucket, restore_on_small, give, volume, stored, tmp_path, clean
):
    old, new = (random.Random(seed).randbytes(24 << 20) for seed in (2, 3))
    give({"big": new})
    before = state(fill(volume, {"big": old}))
    process, after = restore_on_small("40m", RESTORE_CLEAN=str(clean))
    assert success(process) == "given"
    assert contents(after) == ({} if clean else contents(volume)) | {"big": new}
    assert not any(after.glob(".kubewright*"))

    (saved,) = (key for key in stored()[0] if "/before-restore-" in key)
    archive = minio.s3.get_object(Bucket=bucket, Key=saved)["Body"].read()
    assert state(restore(archive, tmp_path / "earlier")) == before
    assert minio.store(bucket, prefix="prod/").latest("bot", "echo") == "given"


def test_files_that_made_room_in_vain_are_put_back(restore_on_small, give, volume):
    give({"big": NOISE, "file": b"new"})
    fill(volume, {"other": NOISE})
    process, after = restore_on_small("12m")
    assert "cannot unpack big: No space left on device" in failure(process)
    assert state(after) == state(volume)
