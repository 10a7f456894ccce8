"""The user's one lasting sandbox, owned by a detached process that runs this module."""

import select
import shutil
import sys
from pathlib import Path

from platformdirs import user_state_path

from kubewright.sandbox.binaries import find_binaries
from kubewright.sandbox.control_plane import Sandbox
from kubewright.sandbox.daemon import Daemon
from kubewright.sandbox.errors import SandboxError


class BackgroundSandbox:
    """Starts, finds and stops the lasting sandbox. Callers in other processes take turns."""

    def __init__(self) -> None:
        folder = user_state_path("kubewright").absolute() / "sandbox"
        self._daemon = Daemon(folder)
        self.kubeconfig = folder / "kubeconfig"
        self.kubectl_path = folder / "kubectl"

    def up(self, binaries: Path | None = None) -> bool:
        """Returns once the sandbox is usable: True if this call started it."""
        with self._daemon.turn() as turn:
            if self._daemon.is_alive():
                return False
            self._forget()
            folder = find_binaries(binaries)
            self.kubectl_path.symlink_to(folder / "kubectl")
            self._daemon.start(__name__, folder, turn)
            return True

    def down(self) -> bool:
        """Returns once the sandbox is gone: True if one was running."""
        with self._daemon.turn():
            was_running = self._daemon.stop()
            self._forget()
            return was_running

    def own(self, binaries: Path, turn: int) -> None:
        """Runs the sandbox until it is told to stop, or one of its programs exits."""
        stop = self._daemon.listen()
        with Sandbox(binaries=binaries) as sandbox:
            shutil.copy(sandbox.kubeconfig, self.kubeconfig)
            self._daemon.announce(turn)
            while not select.select([stop], [], [], 1)[0]:
                sandbox.check()

    def _forget(self) -> None:
        for path in (self.kubeconfig, self.kubectl_path):
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    try:
        BackgroundSandbox().own(Path(sys.argv[1]), int(sys.argv[2]))
    except SandboxError as failure:
        sys.exit(str(failure))
