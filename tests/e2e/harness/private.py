"""A one-node cluster in namespaces of its own, as seen from outside them.

Run as a program, this module is the cluster's owner: the one process that everything ends with.
"""

import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from kubewright.model.errors import KubewrightError
from kubewright.sandbox.binaries import PROGRAMS, find_binaries
from kubewright.sandbox.credentials import LOOPBACK
from kubewright.sandbox.daemon import Daemon
from tests.e2e.harness import cgroups, images
from tests.e2e.harness.cluster import helm_path
from tests.e2e.harness.programs import CHECKOUT, HarnessError, downloaded, installed, run

_UNSHARE = "unshare --mount --net --pid --cgroup --uts --ipc --fork --kill-child --mount-proc"
_CNI_FOLDERS = ("/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin")


class PrivateCluster:
    """Starts, finds and stops the cluster that keeps its state in a folder."""

    def __init__(self, folder):
        self._folder = folder
        self._daemon = Daemon(folder)
        self._cgroups = folder / "cgroups"
        self.files = folder / "cluster"
        self.bin = self.files / "bin"
        self.kubeconfig = self.files / "kubeconfig"
        self.containerd_socket = self.files / "containerd.sock"

    def is_up(self):
        return self._daemon.is_alive() and self.kubeconfig.exists()

    def up(self, stdin=subprocess.DEVNULL):
        """Returns once pods can run. If `stdin` is a pipe, the cluster ends when that does."""
        if sys.platform != "linux" or os.geteuid():
            raise HarnessError(
                "the private cluster needs root on Linux; "
                "name another cluster, such as Kind, with E2E_CONTEXT or E2E_KUBECONFIG"
            )
        with self._daemon.turn() as turn:
            if self._daemon.is_alive():
                return
            self._forget()
            try:
                # Noted before they exist, so that they can be removed whatever is killed.
                self._cgroups.write_text("\n".join(map(str, cgroups.choose())))
                self._link_programs()
                images.build_pause()
                print("Starting the cluster...", file=sys.stderr)
                os.environ["PYTHONPATH"] = str(CHECKOUT)
                self._daemon.start(__name__, self._folder, turn, stdin)
                self.load(images.PAUSE_IMAGE)
            except BaseException:
                self._daemon.stop()
                self._forget()
                raise

    def down(self):
        """Returns once the cluster's processes, cgroups and files are gone."""
        with self._daemon.turn():
            self._daemon.stop()
            self._forget()

    @contextmanager
    def running(self):
        """The cluster, until the block or this process ends, even by SIGKILL."""
        lifeline, held = os.pipe()
        try:
            self.up(lifeline)
            yield self
        finally:
            self.down()
            os.close(lifeline)
            os.close(held)

    def load(self, image):
        """Makes a built image available to pods."""
        ctr = [self.bin / "ctr", "--address", self.containerd_socket, "--namespace=k8s.io"]
        with images.archive(image) as archive:
            run(*ctr, "images", "import", archive)

    def own(self, turn):
        """Runs the namespaces until told to stop, or until one of their programs exits."""
        endings = [self._daemon.listen(), _signalled()]
        if Path("/dev/stdin").is_fifo():
            endings.append(sys.stdin)
        log = self._folder / "node.log"
        try:
            # Leaving this block closes the node's input, and that ends it. So does our death.
            with self._start_node(log) as node:
                if not node.stdout.readline():
                    raise HarnessError(f"the cluster did not start:\n{log.read_text()}")
                self._daemon.announce(turn)
                select.select([*endings, node.stdout], [], [])
        finally:
            self._forget()

    def _start_node(self, log):
        mounts = [
            f"{where} {kind} {','.join(options)}" for where, kind, options in cgroups.mounts()
        ]
        shield = ["sh", Path(__file__).with_name("namespaces.sh"), "\n".join(mounts)]
        # A socket stays in the network namespace where it was made: this is the only way in.
        with socket.create_server((LOOPBACK, 0)) as door, log.open("w") as errors:
            node = [
                sys.executable,
                "-m",
                "tests.e2e.harness.node",
                self._folder,
                str(door.fileno()),
            ]
            return subprocess.Popen(
                [*_UNSHARE.split(), *shield, *node],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                pass_fds=[door.fileno()],
                env=os.environ | {"TMPDIR": str(self.files)},
                preexec_fn=lambda: cgroups.enter(self.noted_cgroups()),
            )

    def _link_programs(self):
        kubernetes = find_binaries()
        from_containerd = ("containerd", "containerd-shim-runc-v2", "ctr")
        plugins = ("host-local", "loopback", "ptp")
        programs = [
            *(kubernetes / name for name in (*PROGRAMS, "kube-proxy", "kube-scheduler", "kubelet")),
            *(installed(name, "containerd") for name in from_containerd),
            *(installed(name, "containernetworking-plugins", _CNI_FOLDERS) for name in plugins),
            installed("ip", "iproute2"),
            installed("nft", "nftables"),
            downloaded("coredns", "1.8.4") / "coredns",
            downloaded("runc", "1.4.1") / "runc",
            helm_path(),
        ]
        self.files.mkdir(mode=0o700)
        self.bin.mkdir()
        for program in programs:
            (self.bin / program.name).symlink_to(program)

    def noted_cgroups(self):
        noted = self._cgroups.read_text() if self._cgroups.exists() else ""
        return [Path(line) for line in noted.splitlines()]

    def _forget(self):
        cgroups.remove(self.noted_cgroups())
        self._cgroups.unlink(missing_ok=True)
        shutil.rmtree(self.files, ignore_errors=True)


def _signalled():
    """A descriptor that becomes readable on a signal that would have ended this process."""
    readable, writable = os.pipe()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os.write(writable, b"\n"))
    return readable


if __name__ == "__main__":
    try:
        PrivateCluster(Path(sys.argv[1])).own(int(sys.argv[2]))
    except KubewrightError as failure:
        sys.exit(str(failure))
