import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kubewright.sandbox.background import BackgroundSandbox
from tests.sandbox.processes import processes_naming, wait_until_clean, wait_until_running
from tests.support import wait_for

COMMAND = [Path(sys.executable).with_name("kubewright"), "sandbox"]


def run(*args):
    return subprocess.run([*COMMAND, *args], capture_output=True, text=True, timeout=120)


@pytest.fixture(autouse=True)
def background(scratch, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "it's $my state"))
    yield BackgroundSandbox()
    BackgroundSandbox().down()


def test_two_ups_share_one_sandbox_that_stays_until_down(scratch, background):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(run, ["up", "up"])
    assert first.stdout == second.stdout
    assert shlex.split(first.stdout) == ["export", f"KUBECONFIG={background.kubeconfig}"]
    assert sorted("already running" in up.stderr for up in (first, second)) == [False, True]
    script = f'{first.stdout} "$0" get serviceaccounts -o name'
    listed = subprocess.check_output(["sh", "-c", script, background.kubectl_path], text=True)
    assert listed == "serviceaccount/default\n"

    assert run("down").stderr == "The sandbox has stopped.\n"
    assert processes_naming(scratch) == {}
    assert list(scratch.iterdir()) == []
    assert not background.kubeconfig.exists()
    again = run("down")
    assert (again.returncode, again.stderr) == (0, "No sandbox is running.\n")


def test_a_sandbox_that_lost_a_program_ends_and_up_starts_afresh(
    scratch, broken_binaries, background
):
    assert run("up").returncode == 0
    os.kill(wait_until_running("/etcd ", scratch), signal.SIGKILL)
    wait_until_clean(scratch)

    failed = wait_for(lambda: (up := run("up", "--binaries", broken_binaries)).returncode and up)
    script = 'eval "$0" || echo "$KUBECONFIG"'
    after = subprocess.check_output(["sh", "-c", script, failed.stdout], text=True)
    assert after == f"{background.kubeconfig}\n" and not background.kubeconfig.exists()
    assert "kube-apiserver exited with status 3" in failed.stderr
    assert "Traceback" not in failed.stderr
    wait_until_clean(scratch)


def test_an_interrupted_up_leaves_nothing_behind(scratch, background):
    with subprocess.Popen([*COMMAND, "up"]) as up:
        wait_until_running("/etcd ", scratch)
        up.terminate()
    assert not background.down()
    wait_until_clean(scratch)
