"""docs/tasks/python.md, exactly as printed, and the public names that it describes."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kubewright
from tests.support import grant, wait_for

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples/python"
PAGE = (ROOT / "docs/tasks/python.md").read_text()
READ = ["get", "list", "watch"]


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


@pytest.mark.parametrize(
    "name", ["mirror.py", "mirror.yaml", "test_mirror.py", "owners.py", "status_page.py"]
)
def test_the_page_prints_each_file_whole(name):
    assert f"\n{(EXAMPLES / name).read_text()}```" in PAGE


def test_the_query_script_prints_its_rows(sandbox, kubectl, namespace, tmp_path):
    for name, team in [("a", "web"), ("b", "db")]:
        data = [f"--from-literal=team={team}", "--from-literal=owner=kim"]
        kubectl("create", "configmap", name, "-n", namespace, *data)
    kubeconfig = shutil.copy(sandbox.kubeconfig, tmp_path)
    kubectl(
        "config", "set-context", "--current", "--namespace", namespace, "--kubeconfig", kubeconfig
    )
    ran = python(EXAMPLES / "owners.py", env=os.environ | {"KUBECONFIG": kubeconfig})
    assert (ran.stdout, ran.stderr) == ("a kim\n", "")


@pytest.fixture
def private(servers):
    """Its own, since the tutorial uses everyday names and acts on the whole cluster."""
    with kubewright.Sandbox(audit=True) as own:
        yield own


def test_the_tutorial_works_with_only_the_documented_rights(private, monkeypatch):
    sandbox, kubectl = private, private.kubectl
    for group, resources, verbs in [
        ("example.dev", "mirrors", READ),
        ("example.dev", "mirrors/status", ["patch"]),
        ("", "secrets", [*READ, "create", "patch", "delete"]),
        ("", "namespaces", READ),
        ("", "events", ["create", "patch"]),
        ("coordination.k8s.io", "leases", [*READ, "create", "update"]),
        ("apiextensions.k8s.io", "customresourcedefinitions", ["get", "create", "patch"]),
    ]:
        role = f"tutorial-{resources.replace('/', '-')}"
        grant(sandbox, "tutorial", role=role, verbs=verbs, apiGroups=[group], resources=[resources])
    monkeypatch.chdir(EXAMPLES)
    env = os.environ | {"KUBECONFIG": str(sandbox.kubeconfig_for("tutorial"))}

    def copy():
        arguments = ["secret/pull", "-n", "web", "--ignore-not-found", "-ojsonpath={.data.token}"]
        return kubectl("get", *arguments).stdout

    with subprocess.Popen([sys.executable, "mirror.py"], env=env) as operator:
        try:
            wait_for(lambda: kubectl("get", "mirrors.example.dev", check=False).returncode == 0)
            for command in re.findall(r"^kubectl (.*)", PAGE, re.MULTILINE):
                kubectl(*shlex.split(command))
            kubectl("delete", "secret/pull", "-n", "web", "--wait=false")
            assert wait_for(copy) == "czNjcmV0"
            kubectl("label", "namespace/web", "team-")
            wait_for(lambda: not copy())
        finally:
            operator.terminate()
    assert operator.returncode == 0
    assert [request for request in sandbox.requests("tutorial") if request.code == 403] == []


def test_the_tutorials_test_passes_in_a_project_of_its_own(servers, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    assert "1 passed" in python("-m", "pytest", "--asyncio-mode=auto", cwd=tmp_path).stdout


def test_a_script_with_no_cluster_says_so_without_a_traceback():
    ended = python(EXAMPLES / "mirror.py")
    assert ended.returncode == 1
    assert ended.stderr.startswith("error: the kubeconfig has no current context")


def test_importing_the_package_loads_none_of_its_parts():
    code = "import sys, kubewright; print([m for m in sys.modules if 'kubewright.' in m])"
    assert python("-c", code).stdout == "[]\n"


@pytest.mark.parametrize("name", kubewright.__all__)
def test_each_public_name_loads_and_is_documented(name):
    assert getattr(kubewright, name) is not None
    assert re.search(rf"`@?{name}\b", PAGE)
