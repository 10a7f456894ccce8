"""Every command in a code block is typed into a shell, here or in the test that is named here."""

import re
import shutil

import pytest

from kubewright.operators.dynamic.installation import manifests
from kubewright.sandbox.control_plane import Sandbox
from tests.e2e.harness.cluster import helm_path
from tests.manual.checklists import LONG
from tests.manual.pages import PAGES, ROOT, blocks, blocks_of, commands_in, page
from tests.manual.terminal import Terminal
from tests.support import free_port, install

ELSEWHERE = {
    "tutorial.md": "tests/manual/test_tutorial.py",
    "command-line.md": "tests/cli/test_manual.py",
    "testing.md": "tests/cases/test_manual.py",
    "python.md": "tests/runtime/test_tutorial.py",
    "kanidm.md": "tests/e2e/kanidm/test_manual.py",
    "kanidm-s3.md": "tests/e2e/kanidm/test_disaster.py",
}
HERE = ["README.md", "examples/README.md", "console.md", "library.md", "owned-objects.md"]
HERE += ["policies.md", "rules.md", "running.md", "sandbox.md"]


def test_no_page_with_commands_is_forgotten():
    typed = {p for p in PAGES for each in blocks_of(p) if each.language in ("sh", "console")}
    assert typed == set(map(page, [*ELSEWHERE, *LONG, *HERE]))
    for name, test in ELSEWHERE.items():
        assert name in (ROOT / test).read_text()


@pytest.fixture(scope="module")
def own(servers):
    with Sandbox() as sandbox:
        install(sandbox, *manifests())
        yield sandbox


@pytest.fixture
def terminal(own, tmp_path):
    with Terminal(tmp_path, own.kubeconfig) as opened:
        yield opened
    for name in own.kubectl("get", "dynamicoperators", "-o=name").stdout.split():
        own.kubectl("patch", name, "--type=merge", "-p", '{"metadata": {"finalizers": null}}')
    own.kubectl("delete", "dynamicoperators", "--all", "-A")


def test_the_readme(terminal):
    terminal.run("kubectl create secret generic forgotten")
    assert "forgotten" in terminal.run(*blocks("README.md", "sh"))


def test_the_examples(terminal):
    shutil.copytree(ROOT / "examples", terminal.folder / "examples")
    terminal.run("kubectl create namespace automation")
    terminal.follow_page(page("examples/README.md"))
    terminal.run("kubectl get serviceaccount/pull-secret -n automation")


def test_the_console(terminal):
    start, api = blocks("console.md", "sh")
    terminal.start(start.strip(), "/#token=")
    port = str(free_port())
    export, serve, ask = commands_in(api.replace("8080", port))
    terminal.run(export)
    terminal.run(serve.replace("&", f"--port {port} &"))
    assert "kube-system" in terminal.run(ask)


def test_the_library(terminal):
    terminal.run("kubectl create namespace kubewright")
    terminal.follow_page(page("library.md"))
    made = terminal.run("kubectl get validatingadmissionpolicies -o name")
    ours = re.findall(r"\S+\.default\.kubewright\.dev", made)
    assert len(ours) > 10
    terminal.run(f"kubectl delete {' '.join(ours)}")


def test_owned_objects(terminal):
    terminal.run("kubectl create cronjob backup --image=backup:1 --schedule=@daily")
    terminal.follow_page(page("owned-objects.md"))
    assert "ops.example.com" in terminal.run("kubectl get cj/backup -o yaml --show-managed-fields")


def test_rules(terminal):
    terminal.run("kubectl create configmap settings --from-literal=colour=red")
    terminal.run("kubectl create namespace shop && kubectl label namespace shop team=web")
    *first, why = blocks_of(page("rules.md"))
    terminal.follow(first)
    terminal.start("kubewright run", '"ready"')
    terminal.follow([why])


def test_running(terminal):
    terminal.run("kubewright operator create pod-cleaner | kubectl apply -f -")
    for command in commands_in("".join(blocks("running.md", "sh"))):
        if command.startswith("kubewright run"):
            terminal.start(command.replace("8443", str(free_port())), '"leading"')
        else:
            terminal.run(command)
    terminal.shows("kubectl get dynamicoperator pod-cleaner -o jsonpath={.status.shard}", "blue")


def test_policies(servers, tmp_path):
    (tmp_path / "chart/templates").mkdir(parents=True)
    (tmp_path / "chart/Chart.yaml").write_text("{apiVersion: v2, name: sites, version: 1.0.0}")
    (tmp_path / "chart/templates/sites.yaml").write_text(blocks("policies.md", "yaml")[1])
    (tmp_path / "policies").mkdir()
    (tmp_path / "policies/hosts.yaml").write_text(blocks("policies.md", "yaml")[0])
    port = str(free_port())
    with Terminal(tmp_path) as terminal:
        terminal.run(f'PATH="{helm_path().parent}:$PATH"')
        terminal.follow_page(
            page("policies.md"),
            lambda line: line.replace("9443 &", f"{port} 2>operator.log &"),
        )
    assert "belongs to blog" in (tmp_path / "findings.sarif").read_text()


def test_the_sandbox(servers, tmp_path):
    with Terminal(tmp_path) as terminal:
        terminal.follow_page(page("sandbox.md"))
        assert terminal.type("kubectl get namespaces")[0] != 0
