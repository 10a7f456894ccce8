"""The cluster's own cgroups: one folder in each hierarchy, with every pod's folder below it."""

import errno
import os
import time
from pathlib import Path
from secrets import token_hex

from tests.e2e.harness.programs import HarnessError

_ROOT = Path("/sys/fs/cgroup")
_PATIENCE_SECONDS = 20


def mounts():
    """Each hierarchy as (where it is mounted, file system, mount options)."""
    rows = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    return [
        (Path(where), kind, options.split(","))
        for _, where, kind, options, *_ in rows
        if kind in ("cgroup", "cgroup2") and Path(where).is_relative_to(_ROOT)
    ]


def choose():
    """Folders that do not exist yet, below the caller's own cgroups so that its limits hold."""
    if not any(kind == "cgroup" for _, kind, _ in mounts()):
        raise HarnessError(
            "the private cluster needs cgroup v1, and this machine has only v2; "
            "name another cluster, such as Kind, with E2E_CONTEXT or E2E_KUBECONFIG"
        )
    name = f"kubewright-e2e-{token_hex(4)}"
    own = dict(
        line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines()
    )
    return [
        where / path.lstrip("/") / name
        for where, kind, options in mounts()
        for controllers, path in own.items()
        if (controllers.split(",")[0] in options if controllers else kind == "cgroup2")
    ]


def enter(folders):
    """Makes the folders, and moves this process into them."""
    for folder in folders:
        folder.mkdir()
        # A new cpuset has no processors and no memory, and so takes no process.
        for name in ("cpuset.cpus", "cpuset.mems"):
            if (folder / name).exists():
                (folder / name).write_text((folder.parent / name).read_text())
        (folder / "cgroup.procs").write_text(str(os.getpid()))


def remove(folders):
    """Removes the folders and all below them, as soon as their processes have ended."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for folder in folders:
        while folder.exists():
            try:
                for below, _, _ in os.walk(folder, topdown=False):
                    Path(below).rmdir()
            except OSError as error:
                if error.errno != errno.EBUSY or time.monotonic() > deadline:
                    raise HarnessError(f"cannot remove the cluster's cgroup: {error}") from error
                time.sleep(0.05)
