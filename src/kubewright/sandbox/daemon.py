"""A detached process that keeps something running between commands, as seen from both sides.

The daemon reads a named pipe. That the pipe has a reader shows that it is alive, and a byte on it
asks it to stop. No process id is kept, so none can be mistaken for another program's.
"""

import errno
import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kubewright.sandbox.errors import SandboxError

_READY = "ready\n"
_STOP_SECONDS = 30


class Daemon:
    """The one daemon that a state folder has. Callers hold a `turn` while they start or stop it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pipe = folder / "stop"

    @contextmanager
    def turn(self) -> Iterator[int]:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (self._folder / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield lock.fileno()
        except OSError as error:
            raise SandboxError(f"cannot keep the sandbox's state: {error}") from error

    def is_alive(self) -> bool:
        return self._tell(b"")

    def start(
        self, module: str, argument: Path, turn: int, stdin: int = subprocess.DEVNULL
    ) -> None:
        """Runs `python -m module argument turn`, and returns once that has called `announce`."""
        self._pipe.unlink(missing_ok=True)
        os.mkfifo(self._pipe, 0o600)
        # The daemon shares the turn until it is ready, so nobody meets a half-started sandbox.
        daemon = subprocess.Popen(
            [sys.executable, "-P", "-m", module, argument, str(turn)],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            pass_fds=[turn],
            start_new_session=True,
        )
        assert daemon.stdout
        said = ""
        try:
            with daemon.stdout:
                for line in daemon.stdout:
                    if line == _READY:
                        return
                    said += line
            raise SandboxError(said.strip() or "the sandbox was killed while it started")
        except BaseException:
            daemon.kill()
            daemon.wait()
            raise

    def stop(self) -> bool:
        """Returns once the daemon is gone: True if one was running."""
        was_running = self._tell(b"\n")
        deadline = time.monotonic() + _STOP_SECONDS
        while self.is_alive():
            if time.monotonic() > deadline:
                raise SandboxError(f"the sandbox did not stop within {_STOP_SECONDS} s")
            time.sleep(0.02)
        self._pipe.unlink(missing_ok=True)
        return was_running

    def listen(self) -> int:
        """For the daemon: a descriptor that becomes readable when it should stop."""
        # Open for writing too, or it would read as ended whenever a caller closed it.
        return os.open(self._pipe, os.O_RDWR)

    def announce(self, turn: int) -> None:
        """For the daemon: lets `start` return. Raises if its caller was killed meanwhile."""
        os.write(sys.stdout.fileno(), _READY.encode())
        os.close(turn)

    def _tell(self, message: bytes) -> bool:
        """Whether there is a daemon to tell."""
        try:
            with os.fdopen(os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
                pipe.write(message)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENXIO, errno.EPIPE):
                return False
            raise
        return True
