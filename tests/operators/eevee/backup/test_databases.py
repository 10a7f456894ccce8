"""SQLite databases, backed up while another process writes to them."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import pytest

from kubewright.operators.eevee.backup import copies, sqlite
from kubewright.operators.eevee.backup.volume import BackupError
from tests.operators.eevee.backup.helpers import (
    contents,
    fill,
    packed,
    read_only,
    restore,
    with_mounts,
)
from tests.support import wait_for

WAL = ("journal_mode=wal", "wal_autocheckpoint=100")
# Each read pauses, so that commits and checkpoints land in the middle of every copy.
SLOW_BACKUPS = """
import os, sys, time
from pathlib import Path
from kubewright.operators.eevee.backup import copies, packing
volume, out, copies._MEMORY_BYTES = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
assert os.statvfs(volume).f_flag & os.ST_RDONLY
commits, pread = volume.with_name("commits"), os.pread
os.pread = lambda *arguments: time.sleep(0.003) or pread(*arguments)
for number in range(4):
    with (out / str(number)).open("wb") as archive:
        packing.pack(volume, archive.write)
    seen = commits.stat().st_size
    while commits.stat().st_size < seen + 10:
        time.sleep(0.005)
"""


@pytest.fixture
def volume(tmp_path):
    return fill(tmp_path / "volume", {})


@contextmanager
def writing(volume, style, *pragmas):
    """Gives a function that tells the writer's last commit. The writer must meet no error."""
    log = volume.with_name("commits")
    command = [sys.executable, "-I", Path(__file__).with_name("writer.py"), volume / "db"]
    with (
        log.open("w") as output,
        subprocess.Popen([*command, style, *pragmas], stdin=subprocess.PIPE, stdout=output) as run,
    ):

        def commits():
            return int(["0", *log.read_text().split("\n")][-2])

        try:
            wait_for(commits)
            yield commits
            assert run.poll() is None
        finally:
            run.kill()


def commits_in(volume):
    """Fails unless the database is sound and holds whole transactions."""
    with closing(sqlite3.connect(volume / "db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        commits, moved = database.execute("select * from ledger").fetchone()
        assert database.execute("select sum(balance) from account").fetchone() == (moved,)
        return commits


@pytest.mark.parametrize("memory", [64 << 20, 0], ids=["in memory", "streamed"])
@pytest.mark.parametrize(
    "writer",
    [
        ("stays", *WAL),
        ("reconnects", *WAL),
        ("stays", "journal_mode=delete"),
        ("stays", "journal_mode=persist"),
    ],
    ids=["wal", "wal reopened", "journal", "kept journal"],
)
def test_a_busy_database_on_a_read_only_mount_is_copied_whole(volume, tmp_path, writer, memory):
    archives = fill(tmp_path / "archives", {})
    with writing(volume, *writer) as commits:
        before = commits()
        backups = [sys.executable, "-c", SLOW_BACKUPS, volume, archives, str(memory)]
        subprocess.run([*with_mounts(read_only(volume)), *backups], check=True)
    found = [
        commits_in(restore(archive.read_bytes(), tmp_path / archive.name))
        for archive in sorted(archives.iterdir())
    ]
    assert before <= found[0] < found[-1]


def test_commits_to_a_wal_go_on_during_a_copy(volume, tmp_path, monkeypatch):
    pread = os.pread
    with writing(volume, "stays", *WAL) as commits:

        def after_more_commits(file, size, offset):
            if offset == 1 << 20:
                seen = commits()
                wait_for(lambda: commits() > seen + 10)
            return pread(file, size, offset)

        monkeypatch.setattr(os, "pread", after_more_commits)
        before = commits()
        archive = packed(volume)
    assert commits_in(restore(archive, tmp_path / "copy")) > before + 10


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_where_locks_do_not_work_a_torn_copy_is_refused(volume, monkeypatch, mode):
    monkeypatch.setattr(sqlite, "held_still", lambda *_: nullcontext())
    monkeypatch.setattr(copies, "_PAUSES", (0, 0))
    pread = os.pread
    with writing(volume, "stays", f"journal_mode={mode}", "wal_autocheckpoint=1") as commits:

        def after_more_commits(file, size, offset):
            if offset == 1 << 20:
                seen = commits()
                wait_for(lambda: commits() > seen + 2)
            return pread(file, size, offset)

        monkeypatch.setattr(os, "pread", after_more_commits)
        with pytest.raises(BackupError, match="db changed during each"):
            packed(volume)


@pytest.mark.parametrize("fate", ["starts over", "is removed"])
def test_a_wal_that_is_replaced_during_a_copy_is_not_replayed(volume, tmp_path, monkeypatch, fate):
    """The writer is in this process, where the backup's locks do not hold it back."""
    monkeypatch.setattr(copies, "_MEMORY_BYTES", 0)
    database = sqlite3.connect(volume / "db")
    database.executescript("""
        pragma journal_mode=wal; pragma synchronous=off;
        create table state(version); insert into state values (1);
        create table filler(data); insert into filler values (zeroblob(1500000));
        update state set version = 2; pragma wal_checkpoint;
    """)
    pread, wal = os.pread, [(volume / "db-wal").stat().st_ino]

    def meddling(file, size, offset):
        if offset == 1 << 20 and wal == [os.fstat(file).st_ino]:
            wal.clear()
            database.executescript("update state set version = 3, rowid = 9; delete from filler")
            database.executescript("insert into filler values (randomblob(1500000))")
            if fate == "is removed":
                database.close()
        return pread(file, size, offset)

    monkeypatch.setattr(os, "pread", meddling)
    with closing(database):
        copy = restore(packed(volume), tmp_path / "copy")
    assert ((copy / "db-wal").stat().st_size == 0) == (fate == "is removed")
    with closing(sqlite3.connect(copy / "db")) as restored:
        assert restored.execute("pragma integrity_check").fetchall() == [("ok",)]
        assert restored.execute("select version from state").fetchall() == [(3,)]


@pytest.mark.parametrize("killed", [False, True], ids=["locked", "crashed"])
@pytest.mark.parametrize(("mode", "log"), [("wal", "db-wal"), ("delete", "db-journal")])
def test_half_a_transaction_on_disk_is_not_in_the_copy(
    volume, tmp_path, monkeypatch, mode, log, killed
):
    monkeypatch.setattr(sqlite, "_PATIENCE_SECONDS", 0.05)
    with writing(volume, "hangs", f"journal_mode={mode}", "locking_mode=exclusive"):
        archive = packed(volume)
    copy = restore(packed(volume) if killed else archive, tmp_path / "copy")
    assert set(contents(copy)) == {"db", log}
    assert commits_in(copy) == 4


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_a_stale_log_is_not_replayed_into_a_restored_database(volume, tmp_path, mode):
    source = fill(tmp_path / "source", {"notes": b"new"})
    with closing(sqlite3.connect(source / "db")) as database:
        database.executescript("create table saved(x); insert into saved values (42)")
    with writing(volume, "hangs", f"journal_mode={mode}"):
        fill(volume, {"notes-journal": b"no database's"})

    restore(packed(source), volume)

    assert contents(volume) == contents(source) | {"notes-journal": b"no database's"}
    with closing(sqlite3.connect(volume / "db")) as database:
        assert database.execute("select x from saved").fetchall() == [(42,)]
