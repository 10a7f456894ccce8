"""The commands in sentences and tables. `make try-manual` has those that take minutes."""

import ast
import json
import shutil
import subprocess

import pytest

from tests.manual import checklists
from tests.manual.checklists import Checklist
from tests.manual.pages import ROOT, blocks
from tests.manual.terminal import Terminal
from tests.support import free_port

QUERY = "'MATCH (s:Secret) RETURN s.name'"
RULE = "examples/pull-secret.yaml"


@pytest.mark.parametrize(
    ("commands", "test"),
    [
        (checklists.EVERYDAY, "test_inline_commands.py"),
        (checklists.DEVELOPING, "try_developing.py"),
        (checklists.INSTALLING, "try_installing.py"),
        (checklists.COMPLETING, "try_completion.py"),
    ],
)
def test_each_command_is_in_its_test(commands, test):
    source = ast.parse((ROOT / "tests/manual" / test).read_text())
    texts = {node.value for node in ast.walk(source) if isinstance(node, ast.Constant)}
    assert commands - texts == set()


@pytest.mark.parametrize("command", sorted(checklists.NEED_DOCKER))
def test_what_is_not_typed_is_at_least_valid_shell(command):
    subprocess.run(["bash", "-n"], input=command, text=True, check=True)


def test_only_commands_of_the_manual_are_excused():
    assert {*checklists.NEED_DOCKER, *checklists.NAMES, *checklists.ELSEWHERE} <= checklists.EVERY
    assert all((ROOT / test).exists() for test in checklists.ELSEWHERE.values())


def test_the_everyday_commands(servers, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with Terminal(tmp_path) as terminal, Checklist(terminal, checklists.EVERYDAY) as manual:
        without_a_cluster(manual)
        terminal.run('eval "$(kubewright sandbox up)"')
        terminal.run("kubewright crds --install --operators dynamic,kanidm")
        terminal.run("kubectl create namespace automation")
        terminal.run("kubectl create secret generic old --from-literal=a=b")
        queries(manual)
        operators(manual)


def without_a_cluster(manual):
    assert "pod-security-baseline" in manual.run("kubewright library")
    manual.run("kubewright check", RULE)
    manual.run("kubewright check FILE...", **{"FILE...": f"{RULE} examples/ttl.yaml"})
    assert "passed" in manual.run("kubewright test", "examples/tests/pull-secret.test.yaml")
    assert "kind: ClusterRole" in manual.run("kubewright rbac", f"-f {RULE}")
    manual.terminal.run("kubewright library pod-security-baseline --enforcement Warn > policy.yaml")
    exported = manual.run("kubewright export -f FILE", FILE="policy.yaml")
    assert "kind: ValidatingAdmissionPolicy" in exported
    hello = json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}}}
    )
    message = f"<(printf 'Content-Length: {len(hello)}\\r\\n\\r\\n%s' '{hello}')"
    assert (
        "completionProvider"
        in manual.terminal.type(manual.take("kubewright lsp", f"< {message}"))[1]
    )


def queries(manual):
    terminal = manual.terminal
    assert '"old"' in manual.run("kubewright query", QUERY)
    assert '"old"' in manual.run("kubewright query TEXT", TEXT=QUERY)
    assert '"old"' in manual.run("kubectl cypher TEXT", TEXT=QUERY)
    profiled = manual.run("python -X importtime -m kubewright query TEXT", "2>&1", TEXT=QUERY)
    assert '"old"' in profiled
    assert "| kubewright.cli.main" in profiled
    assert '"old"' in manual.run("kubewright shell", f"<<< {QUERY}")
    piped = f"secrets | kubewright query --from - {QUERY}"
    assert '"old"' in manual.run("kubectl get -o yaml", piped)
    assert "kubectl-create" in manual.run("kubectl get --show-managed-fields", "secret/old -o yaml")
    manual.run("kubewright scan", "--library pod-security-baseline")
    terminal.start(manual.take("kubewright web", f"--port {free_port()}"), "/#token=")


def operators(manual):
    terminal = manual.terminal
    terminal.run("kubectl create secret generic pull-secret -n automation")
    terminal.run("kubectl label namespace default example.com/pull-secret=true")
    terminal.run(f"kubewright rbac -f {RULE} | kubectl apply -f -")
    assert "pull-secret" in manual.run("kubewright plan -f FILE", FILE=RULE)
    assert "pull-secret" in manual.run("kubewright plan", f"-f {RULE}")
    terminal.run(f"kubectl apply -f {RULE} -f policy.yaml")
    terminal.start(manual.take("kubewright run"), '"ready"')
    owned = "...\n...automation/pull-secret...\n..."
    terminal.shows(manual.take("kubewright why", "secret/pull-secret"), owned)
    terminal.shows(
        manual.take("kubewright why KIND/NAME", **{"KIND/NAME": "secret/pull-secret"}), owned
    )
    terminal.run("kubectl run root --image=app:1 --privileged")
    terminal.shows(manual.take("kubectl get reports,clusterreports -A"), "...\ndefault ...\n...")

    terminal.run("kubectl label secret old owner=helm name=shop")
    assert "old" in manual.run("kubectl delete secret -l owner=helm,name=RELEASE", RELEASE="shop")

    manual.run("kubewright crds --install --operators eevee")
    terminal.shows(manual.take("kubectl explain botmodule.spec"), "...\n  moduleConfig...\n...")
    terminal.run(f"export HTTP_API_HOST=127.0.0.1 HTTP_API_PORT={free_port()}")
    terminal.start(manual.take("kubewright run --operators eevee"), "ready")

    (terminal.folder / "idm.yaml").write_text(blocks("kanidm.md", "yaml")[0])
    terminal.run("kubectl apply -f idm.yaml")
    manual.run("kubectl get kaniop -A -o yaml > kaniop.yaml")
    assert "idm.example.com" in (terminal.folder / "kaniop.yaml").read_text()
    local = f"--listen-address 127.0.0.1 --port {free_port()}"
    terminal.start(manual.take("kubewright run --operators kanidm", local), "ready")
