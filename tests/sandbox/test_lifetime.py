import os
import signal
import subprocess
import sys

import pytest

from kubewright.sandbox.control_plane import Sandbox
from kubewright.sandbox.errors import SandboxError
from tests.sandbox.processes import processes_naming, wait_until_clean, wait_until_running

OWNER = """
import signal
from kubewright.sandbox.control_plane import Sandbox
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with Sandbox():
    signal.pause()
"""


def test_objects_survive_a_restart_and_nothing_survives_the_block(scratch, monkeypatch):
    monkeypatch.setenv("ETCD_DATA_DIR", str(scratch / "meant for another etcd"))
    with pytest.raises(ZeroDivisionError), Sandbox() as sandbox:
        sandbox.kubectl("run", "web", "--image=nginx")
        before = wait_until_running("/kube-apiserver ", scratch)
        controllers = wait_until_running("/kube-controller-manager ", scratch)
        sandbox.restart_api_server()
        assert wait_until_running("/kube-apiserver ", scratch) != before
        assert wait_until_running("/kube-controller-manager ", scratch) != controllers
        assert sandbox.kubectl("get", "pods", "-o", "name").stdout == "pod/web\n"
        raise ZeroDivisionError
    assert processes_naming(scratch) == {}
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_to_the_owners_process_group_leaves_nothing_behind(scratch, name):
    with subprocess.Popen([sys.executable, "-c", OWNER], start_new_session=True) as owner:
        try:
            wait_until_running("/kube-apiserver ", scratch)
            os.killpg(owner.pid, signal.Signals[name])
            wait_until_clean(scratch)
        finally:
            owner.kill()


def test_a_failed_start_quotes_the_programs_log_and_leaves_nothing(scratch, broken_binaries):
    with pytest.raises(SandboxError, match=r"kube-apiserver exited with status 3.*\nunknown flag"):
        Sandbox(binaries=broken_binaries).start()
    wait_until_clean(scratch)


def test_a_file_that_is_no_program_is_named(scratch, broken_binaries):
    (broken_binaries / "kube-apiserver").write_bytes(b"built for another machine")
    with pytest.raises(SandboxError, match="cannot run kube-apiserver"):
        Sandbox(binaries=broken_binaries).start()
