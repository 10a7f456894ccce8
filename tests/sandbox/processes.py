"""Finding a sandbox's processes by the folder that their command lines name."""

from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import wait_for


def processes_naming(folder):
    """Command lines by process id."""
    if not Path("/proc/self").exists():
        pytest.skip("needs /proc")
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            command = (entry / "cmdline").read_text(errors="replace").replace("\0", " ")
            if f"{folder}/" in command:
                found[int(entry.name)] = command
    return found


def wait_until_running(program, folder):
    def running():
        return [pid for pid, command in processes_naming(folder).items() if program in command]

    return wait_for(running, timeout=60)[0]


def wait_until_clean(folder):
    def clean():
        assert processes_naming(folder) == {}
        assert list(folder.iterdir()) == []
        return True

    wait_for(clean)
