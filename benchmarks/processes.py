"""The time, CPU and memory of other programs. Linux only."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

Command = Sequence[str | Path]

# A child's peak starts at its parent's size, so a small process in between does the measuring.
_MEASURE = """
import os, signal, sys, time
limit, output, *command = sys.argv[1:]
to_file = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
began = time.monotonic()
child = os.posix_spawnp(command[0], command, os.environ, file_actions=[to_file])
signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
signal.alarm(int(limit))
_, status, used = os.wait4(child, 0)
seconds = time.monotonic() - began
print([status, seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024])
"""


class Usage(NamedTuple):
    seconds: float
    cpu: float
    peak_mib: float
    stopped: bool


def measure(command: Command, env: Mapping[str, str], output: Path, limit: int = 0) -> Usage:
    """Runs it to its end, or for `limit` seconds. Raises if it fails."""
    wrapped = [sys.executable, "-I", "-S", "-c", _MEASURE, str(limit), output, *command]
    status, seconds, cpu, peak = json.loads(subprocess.check_output(wrapped, env=env))
    stopped = 0 < limit <= seconds
    if status and not stopped:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Usage(seconds, cpu, peak, stopped)


class Daemon:
    """A program that runs for the length of a `with` block."""

    def __init__(self, command: Command, env: Mapping[str, str], log: Path) -> None:
        self._log = log
        with log.open("wb") as file:
            self._process = subprocess.Popen(
                command, env=env, stdin=subprocess.PIPE, stdout=file, stderr=file, bufsize=0
            )
        self._proc = Path("/proc", str(self._process.pid))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        with self._process:
            self._process.kill()

    def tell(self, line: str) -> None:
        self._process.stdin.write(f"{line}\n".encode())

    async def said(self, text: str) -> str:
        """Waits for a line of output that holds the text."""
        async with asyncio.timeout(120):
            while True:
                for line in self._log.read_text("utf-8").splitlines():
                    if text in line:
                        return line
                self.check()
                await asyncio.sleep(0.05)

    def check(self) -> None:
        if self._process.poll() is not None:
            raise RuntimeError(f"it has exited:\n{self._log.read_text('utf-8')[-2000:]}")

    async def settled(self, limit: float = 30) -> None:
        """Waits until it is idle, so that work that it put off is counted too."""
        for _ in range(int(limit)):
            before = self.cpu
            await asyncio.sleep(1)
            if self.cpu - before <= 0.02:
                return

    @property
    def cpu(self) -> float:
        self.check()
        user, system = (self._proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    @property
    def mib(self) -> float:
        """Without pages of files: the system may drop those, which would hide growth."""
        return self._memory("RssAnon:") + self._memory("VmSwap:")

    @property
    def peak_mib(self) -> float:
        return self._memory("VmHWM:")

    def _memory(self, label: str) -> float:
        self.check()
        words = (self._proc / "status").read_text().split()
        return int(words[words.index(label) + 1]) / 1024
