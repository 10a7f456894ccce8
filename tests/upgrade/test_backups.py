"""Today's restore program reads what the release's backup program has stored."""

import os
import random
import sqlite3
from contextlib import closing

from tests.operators.eevee.backup.helpers import PROGRAM, fill, settings, state
from tests.upgrade.programs import TODAY

FILES = {
    "noise": random.Random(1).randbytes(9 << 20),  # more than one part of an upload
    "empty": b"",
    "bin/run": b"#!/bin/sh\n",
    "private/.token": b"s3cret",
    f"{'long-' * 30}/gr\N{LATIN SMALL LETTER U WITH DIAERESIS}n": b"beyond a plain tar header",
}
ROWS = [(number, f"quote {number}") for number in range(2000)]


def test_an_archive_of_the_release_restores_byte_for_byte(release, minio, bucket, tmp_path):
    volume = fill(tmp_path / "volume", FILES)
    (volume / "hollow").mkdir()
    (volume / "link").symlink_to("bin/run")
    (volume / "dangling").symlink_to("nowhere")
    (volume / "twin").hardlink_to(volume / "private/.token")
    for name, mode in {"bin/run": 0o755, "private": 0o700, "twin": 0o400, "hollow": 0o1777}.items():
        (volume / name).chmod(mode)
    os.utime(volume / "empty", ns=(0, 1_234_567_890_123_456_789))
    with closing(sqlite3.connect(volume / "bot.db")) as database, database:
        database.execute("PRAGMA journal_mode=wal")
        database.execute("CREATE TABLE quotes (id, text)")
        database.executemany("INSERT INTO quotes VALUES (?, ?)", ROWS)
    before = state(volume)

    package = "kubewright.operators.eevee.backup"
    stored = release.python("-m", package, "backup", env=settings(minio, bucket, volume))
    assert release.has_loaded(f"{package}.packing")
    backup_id = stored.stdout.splitlines()[-1].split()[2]
    restored = fill(tmp_path / "restored", {})
    env = settings(minio, bucket, restored, RESTORE_BACKUP_ID=backup_id)
    TODAY.python(*PROGRAM[1:], "restore", env=env)

    assert state(restored) == before
    with closing(sqlite3.connect(restored / "bot.db")) as database:
        assert database.execute("SELECT * FROM quotes").fetchall() == ROWS
