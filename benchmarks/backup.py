"""Peak memory and time of the backup and restore programs, against a MinIO on loopback.

Run it in the checkout, on Linux: `python -m benchmarks.backup`. It needs 7 GiB in TMPDIR.
"""

import os
import random
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from hashlib import file_digest
from pathlib import Path

from benchmarks.processes import measure
from tests.harness.minio import running_minio
from tests.operators.eevee.backup.helpers import PROGRAM, settings

MIB = 1 << 20
LIMIT_MIB = 200


def fill(volume: Path) -> None:
    """2 GiB that does not compress, with the largest files that are still held in memory."""
    rng = random.Random(1)
    sizes = {"large": 1280, "held-1": 64, "held-2": 64, "medium": 100}
    for name, size in sizes.items():
        with (volume / name).open("wb") as file:
            file.writelines(rng.randbytes(MIB) for _ in range(size))
    with closing(sqlite3.connect(volume / "database")) as database, database:
        database.execute("create table blobs(data)")
        rows = ([rng.randbytes(MIB)] for _ in range(500))
        database.executemany("insert into blobs values (?)", rows)
    for number in range(10_240):
        folder = volume / f"small-{number % 100}"
        folder.mkdir(exist_ok=True)
        (folder / str(number)).write_bytes(rng.randbytes(4096))


def digests(volume: Path) -> dict[Path, bytes]:
    found = {}
    for path in filter(Path.is_file, volume.rglob("*")):
        with path.open("rb") as file:
            found[path] = file_digest(file, "sha256").digest()
    return found


def peak_mib(program: str, env: dict[str, str]) -> float:
    used = measure([*PROGRAM, program], env, Path(os.devnull))
    print(f"{program}: {used.peak_mib:.0f} MiB at most, {used.seconds:.0f} s")
    return used.peak_mib


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, running_minio() as minio:
        volume, bucket = Path(scratch, "volume"), minio.new_bucket()
        volume.mkdir()
        fill(volume)
        before = digests(volume)
        print(f"{sum(path.stat().st_size for path in before) / MIB:.0f} MiB in {len(before)} files")
        env = settings(minio, bucket, volume)
        peaks = [peak_mib("backup", env)]

        shutil.rmtree(volume)
        volume.mkdir()
        latest = minio.store(bucket, prefix=env["S3_PREFIX"]).latest("bot", "echo")
        peaks.append(peak_mib("restore", env | {"RESTORE_BACKUP_ID": latest}))
        if digests(volume) != before:
            sys.exit("The restored files differ")
        if max(peaks) >= LIMIT_MIB:
            sys.exit(f"Over the limit of {LIMIT_MIB} MiB")


if __name__ == "__main__":
    main()
