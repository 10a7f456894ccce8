"""The user's one lasting sandbox, owned by a detached process that runs this module.

The owner reads a named pipe. That the pipe has a reader shows that it is alive, and a byte on it
asks it to stop. No process id is kept, so none can be mistaken for another program's.
"""

import errno
import fcntl
import os
import select
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_state_path

from kubewright.sandbox.binaries import find_binaries
from kubewright.sandbox.control_plane import Sandbox
from kubewright.sandbox.errors import SandboxError

_READY = "ready\n"
_STOP_SECONDS = 30


class BackgroundSandbox:
    """Starts, finds and stops the lasting sandbox. Callers in other processes take turns."""

    def __init__(self) -> None:
        self._folder = user_state_path("kubewright").absolute() / "sandbox"
        self._pipe = self._folder / "stop"
        self.kubeconfig = self._folder / "kubeconfig"
        self.kubectl_path = self._folder / "kubectl"

    def up(self, binaries: Path | None = None) -> bool:
        """Returns once the sandbox is usable: True if this call started it."""
        with self._turn() as turn:
            if self._tell_owner(b""):
                return False
            self._forget()
            folder = find_binaries(binaries)
            os.mkfifo(self._pipe, 0o600)
            self.kubectl_path.symlink_to(folder / "kubectl")
            _start_owner(folder, turn)
            return True

    def down(self) -> bool:
        """Returns once the sandbox is gone: True if one was running."""
        with self._turn():
            was_running = self._tell_owner(b"\n")
            deadline = time.monotonic() + _STOP_SECONDS
            while self._tell_owner(b""):
                if time.monotonic() > deadline:
                    raise SandboxError(f"the sandbox did not stop within {_STOP_SECONDS} s")
                time.sleep(0.02)
            self._forget()
            return was_running

    def own(self, binaries: Path, turn: int) -> None:
        """Runs the sandbox until it is told to stop, or one of its programs exits."""
        # Open for writing too, or it would read as ended whenever a caller closed it.
        stop = os.open(self._pipe, os.O_RDWR)
        with Sandbox(binaries=binaries) as sandbox:
            shutil.copy(sandbox.kubeconfig, self.kubeconfig)
            # If `up` was killed meanwhile, this write fails and ends the sandbox.
            os.write(sys.stdout.fileno(), _READY.encode())
            os.close(turn)
            while not select.select([stop], [], [], 1)[0]:
                sandbox.check()

    @contextmanager
    def _turn(self) -> Iterator[int]:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (self._folder / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield lock.fileno()
        except OSError as error:
            raise SandboxError(f"cannot keep the sandbox's state: {error}") from error

    def _tell_owner(self, message: bytes) -> bool:
        """Whether there is an owner to tell."""
        try:
            with os.fdopen(os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
                pipe.write(message)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENXIO, errno.EPIPE):
                return False
            raise
        return True

    def _forget(self) -> None:
        for path in (self._pipe, self.kubeconfig, self.kubectl_path):
            path.unlink(missing_ok=True)


def _start_owner(binaries: Path, turn: int) -> None:
    # The owner shares the turn until it is ready, so nobody meets a half-started sandbox.
    owner = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, binaries, str(turn)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        pass_fds=[turn],
        start_new_session=True,
    )
    assert owner.stdout
    said = ""
    try:
        with owner.stdout:
            for line in owner.stdout:
                if line == _READY:
                    return
                said += line
        raise SandboxError(said.strip() or "the sandbox was killed while it started")
    except BaseException:
        owner.kill()
        owner.wait()
        raise


if __name__ == "__main__":
    try:
        BackgroundSandbox().own(Path(sys.argv[1]), int(sys.argv[2]))
    except SandboxError as failure:
        sys.exit(str(failure))
