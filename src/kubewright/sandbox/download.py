"""A program: `download PREFIX PACKAGE...` installs conda-forge packages into a folder.

Progress goes to stderr, and the reason for a failure to stdout. It stops when its input ends.
"""

import asyncio
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

import rattler


async def install(prefix: Path, packages: list[str]) -> None:
    scratch = prefix / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=scratch / "index", show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    print(f"Fetching {len(records)} packages, {megabytes:.0f} MB...", file=sys.stderr)
    await rattler.install(records, prefix, cache_dir=scratch / "packages")
    shutil.rmtree(scratch)


def stop_with_caller() -> None:
    sys.stdin.buffer.read()
    os._exit(1)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=stop_with_caller, daemon=True).start()
    status = 0
    try:
        asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors have no common base
        print(error, flush=True)
        status = 1
    # An ordinary exit would trip over the thread that is still reading stdin.
    os._exit(status)
