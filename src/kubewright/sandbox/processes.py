"""Programs and a private folder that cannot outlive the process that made them."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from kubewright.sandbox.errors import SandboxError


class ProcessGroup:
    """Runs programs in a guard's process group, where a terminal's Ctrl-C does not reach.

    So the owner can still use them while it shuts down.
    """

    def __init__(self, binaries: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="kubewright-sandbox-"))
        self._binaries = binaries
        self._programs: dict[str, subprocess.Popen[bytes]] = {}
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("guard.py"), self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            process_group=0,
        )

    def run(
        self,
        program: str,
        flags: Mapping[str, object],
        *,
        words: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Starts a program, after killing the one of that name if it is running."""
        if running := self._programs.get(program):
            running.kill()
            running.wait()
        with self._log(program).open("ab") as log:
            try:
                self._programs[program] = subprocess.Popen(
                    [self._binaries / program, *words, *(f"--{k}={v}" for k, v in flags.items())],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd=self.folder,
                    # The user's ETCD_*, proxy and KUBERNETES_* settings are not meant for these.
                    env={
                        "PATH": f"{self._binaries}:{os.defpath}",
                        "ETCD_UNSUPPORTED_ARCH": "arm64",
                        **(env or {}),
                    },
                    process_group=self._guard.pid,
                )
            except OSError as error:
                raise SandboxError(f"cannot run {program}: {error}") from error

    def check(self) -> None:
        """Raises, with the end of its log, if a program has exited."""
        for program, process in self._programs.items():
            if process.poll() is not None:
                raise self.failure(program, f"exited with status {process.returncode}")

    def failure(self, program: str, what: str) -> SandboxError:
        with self._log(program).open(errors="replace") as log:
            tail = "".join(deque(log, maxlen=20)).rstrip()
        return SandboxError(f"{program} {what}. The end of its log:\n{tail}")

    def close(self) -> None:
        """Returns once every program is gone. Nothing is kept, so none needs a gentle stop."""
        # The guard has not been waited for, so the group's id is still ours.
        with suppress(ProcessLookupError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._guard.communicate()
        for process in self._programs.values():
            process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _log(self, program: str) -> Path:
        return self.folder / f"{program}.log"
