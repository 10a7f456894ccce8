"""The installed programs, as processes."""

import os
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

BIN = Path(sys.executable).parent
LONG = f"UNWIND {list(range(200))} AS a UNWIND {list(range(200))} AS b"


def run(*args, **more):
    return subprocess.run(args, capture_output=True, text=True, **more)


def start(*args):
    return subprocess.Popen(args, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.mark.parametrize("args", [["version"], ["-v"], ["query", "--version"]])
def test_the_version_is_the_packages(cli, args):
    assert cli(*args) == (0, f"kubewright {version('kubewright')}\n", "")


@pytest.mark.parametrize("args", [["--help"], ["version"], ["query", "RETURN 1", "--from", "-"]])
def test_work_without_a_cluster_loads_no_heavy_library(args, shop):
    done = run(
        sys.executable, "-X", "importtime", "-m", "kubewright", *args, input=shop.read_text()
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in loaded
    assert not loaded & {"aiohttp", "prompt_toolkit", "rich.console", "cryptography"}


def test_a_closed_pipe_is_quiet(shop):
    with start(
        BIN / "kubewright", "query", f"{LONG} RETURN a, b; RETURN 1", "--from", shop
    ) as process:
        assert process.stdout.readline() == b"{\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_is_quiet(shop):
    slow = f"RETURN 1; {LONG} RETURN sum(size([x IN {list(range(5000))} WHERE x > a + b]))"
    with start(BIN / "kubewright", "query", slow, "--from", shop) as process:
        assert process.stdout.readline() == b"{\n"
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def test_kubectl_finds_the_plugin(sandbox, live_shop):
    plugin = sandbox.kubectl_path, "cypher", "-n", live_shop
    env = os.environ | {"PATH": str(BIN)}
    done = run(*plugin, "MATCH (s:Secret) RETURN s.name", env=env)
    assert done.stdout == '{\n  "s": [\n    {\n      "name": "login"\n    }\n  ]\n}\n'
    done = run(*plugin, "MATCH", env=env)
    assert done.returncode == 2 and done.stderr.startswith("error: line 1")


def test_bash_completes_commands_and_flags():
    script = """
        eval "$(kubewright completion bash)"
        offer() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _kubewright_completion "$1"; }
        offer kubewright qu; echo "${COMPREPLY[@]}"
        offer kubewright query --fail; echo "${COMPREPLY[@]}"
    """
    done = run("bash", "-c", script, env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"})
    assert (done.stdout, done.stderr) == ("query\n--fail-if-any\n", "")


@pytest.mark.parametrize("shell", ["zsh", "fish", "PowerShell"])
def test_other_shells_get_their_own_script(cli, shell):
    assert f"complete_{shell.lower()}" in cli("completion", shell).out


def test_the_sandbox_does_not_ignore_a_dry_run(cli):
    assert cli("--dry-run", "sandbox", "down") == (2, "", "error: the sandbox has no dry run\n")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_a_plain_error():
    done = run("sh", "-c", '"$0" version > /dev/full', BIN / "kubewright")
    assert (done.returncode, done.stderr) == (2, "error: No space left on device\n")
