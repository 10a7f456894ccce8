"""The private cluster leaves the machine as it found it."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.harness import targets
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.images import PAUSE_IMAGE
from tests.e2e.harness.private import PrivateCluster
from tests.e2e.harness.programs import CHECKOUT
from tests.support import wait_for

pytestmark = pytest.mark.skipif(targets.is_named(), reason="another cluster was named")

HOLD = """
import pathlib, sys
from tests.e2e.harness.private import PrivateCluster
with PrivateCluster(pathlib.Path(sys.argv[1])).running():
    print("up", flush=True)
    sys.stdin.read()
"""
SETTINGS = ("kernel/panic", "kernel/panic_on_oops", "vm/overcommit_memory", "net/ipv4/ip_forward")


def machine():
    settings = [Path("/proc/sys", name) for name in SETTINGS]
    settings += Path("/proc/sys/net/netfilter").glob("nf_conntrack_max")
    return {path: path.read_text() for path in (*settings, Path("/proc/self/mounts"))}


def test_killing_its_holder_ends_every_pod_and_leaves_nothing(tmp_path):
    before = machine()
    private = PrivateCluster(tmp_path)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], cwd=CHECKOUT, **pipes) as holder:
        assert holder.stdout.readline() == b"up\n"
        cluster = Cluster(private.kubeconfig, PAUSE_IMAGE)
        cluster.kubectl("run", "idle", f"--image={PAUSE_IMAGE}")
        cluster.kubectl("wait", "--for=condition=Ready", "pod/idle", "--timeout=90s")
        cgroups = private.noted_cgroups()
        assert any(list(folder.glob("k8s.io/*/cgroup.procs")) for folder in cgroups)
        assert machine() == before
        holder.kill()

    # The kernel lets a cgroup go only when no process is left in it.
    wait_for(lambda: not any(path.exists() for path in (*cgroups, private.files)))
    assert machine() == before
