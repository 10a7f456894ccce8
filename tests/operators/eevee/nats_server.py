"""A real NATS server's program."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


def nats_binaries(scratch):
    """Has nats-server: the installed one, or Debian's package unpacked, which needs no root."""
    if found := shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin"):
        return Path(found).parent
    script = "apt-get download nats-server && dpkg-deb --extract nats-server_*.deb ."
    result = subprocess.run(["sh", "-c", script], cwd=scratch, capture_output=True, text=True)
    if result.returncode:
        pytest.fail(f"put nats-server on the PATH, or run apt-get update:\n{result.stderr}")
    return scratch / "usr/sbin"
