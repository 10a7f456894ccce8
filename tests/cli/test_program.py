"""The installed programs, as processes."""

import os
import signal
import subprocess
import sys
from base64 import b64decode
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

BIN = Path(sys.executable).parent
HEAVY = {"prompt_toolkit", "rich.console", "cryptography", "pydantic", "structlog", "boto3"}
LONG = f"UNWIND {list(range(200))} AS a UNWIND {list(range(200))} AS b"


def run(*args, **more):
    return subprocess.run(args, capture_output=True, text=True, **more)


def start(*args):
    return subprocess.Popen(args, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.mark.parametrize("args", [["version"], ["-v"], ["query", "--version"]])
def test_the_version_is_the_packages(cli, args):
    assert cli(*args) == (0, f"kubewright {version('kubewright')}\n", "")


def loaded_by(*args, stdin=""):
    done = run(sys.executable, "-X", "importtime", "-m", "kubewright", *args, input=stdin)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in loaded
    return loaded


@pytest.mark.parametrize("args", [["--help"], ["version"], ["query", "RETURN 1", "--from", "-"]])
def test_work_without_a_cluster_loads_no_heavy_library(args, shop):
    assert not loaded_by(*args, stdin=shop.read_text()) & {"aiohttp", "httptools", *HEAVY}


@pytest.mark.parametrize("checked", ["-", Path(__file__).parents[2] / "examples/pull-secret.yaml"])
def test_check_loads_no_network_library(checked):
    assert not loaded_by("check", checked, stdin="RETURN 1") & {"aiohttp", "httptools", "boto3"}


def test_a_query_loads_nothing_that_only_the_operator_needs(live_shop):
    assert not loaded_by("query", "MATCH (s:Secret) RETURN s.type") & {"aiohttp", *HEAVY}


def test_a_query_loads_no_other_command(shop):
    loaded = loaded_by("query", "RETURN 1", "--from", shop)
    assert "kubewright.compat.kaniop_flags" in loaded_by("--help") - loaded


def test_the_systems_authorities_are_trusted_where_the_kubeconfig_names_none(live_shop, tmp_path):
    path = Path(os.environ["KUBECONFIG"])
    config = yaml.safe_load(path.read_text())
    authority = config["clusters"][0]["cluster"].pop("certificate-authority-data")
    path.write_text(yaml.safe_dump(config))
    (tmp_path / "ca.pem").write_bytes(b64decode(authority))
    query = (BIN / "kubewright", "query", "MATCH (s:Secret) RETURN s.type")
    assert "not trusted" in run(*query).stderr
    trusting = run(*query, env=os.environ | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")})
    assert "Opaque" in trusting.stdout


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
