"""Peak memory and time of the backup and restore programs, against a MinIO on loopback.

Run it in the checkout, on Linux: `python -m benchmarks.backup`. It needs 7 GiB in TMPDIR.
"""

import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from hashlib import file_digest
from pathlib import Path

from tests.operators.eevee.backup.helpers import PROGRAM, settings
from tests.operators.eevee.minio import running_minio

MIB = 1 << 20
LIMIT_MIB = 200
# A child's peak starts at its parent's size, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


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
    start = time.monotonic()
    command = [sys.executable, "-I", "-S", "-c", MEASURE, *PROGRAM, program]
    peak = int(subprocess.check_output(command, env=env)) / 1024
    print(f"{program}: {peak:.0f} MiB at most, {time.monotonic() - start:.0f} s")
    return peak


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
