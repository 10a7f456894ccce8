"""The commands for work on Kubewright itself: `make try-manual`.

Each test suite is narrowed to a few tests, since `.ci/run` and the sweeps run them whole.
"""

import re
import sys
from pathlib import Path

import pytest

from tests.manual.checklists import DEVELOPING, Checklist
from tests.manual.clones import in_a_clone
from tests.manual.pages import ROOT

pytestmark = pytest.mark.timeout(3600)

PACKAGES = (
    "apt-get install buildah busybox-static containerd containernetworking-plugins iproute2"
    " mmdebstrap nftables"
)


@pytest.fixture(scope="module")
def manual(servers):
    """The tests share one clone, since each new one installs everything again."""
    with in_a_clone([Path(sys.base_prefix) / "bin"]) as terminal:
        yield Checklist(terminal, DEVELOPING)


def passes(manual, narrowed_to, command, **placeholders):
    manual.terminal.run(f"export PYTEST_ADDOPTS='-k \"{narrowed_to}\"'")
    status, said = manual.terminal.type(manual.take(command, **placeholders))
    manual.terminal.run("unset PYTEST_ADDOPTS")
    assert status == 0 and re.search(r"\b\d+ passed", said), f"{command}\n{said}"


def test_starting(manual):
    terminal = manual.terminal
    manual.run("git fetch --unshallow")
    assert "belongs to shop" in manual.run("make demo")
    terminal.run("python3 -m venv ../venv && . ../venv/bin/activate")
    manual.run("pip install .")
    assert terminal.run("../venv/bin/kubewright version").startswith("kubewright ")
    terminal.run("deactivate")
    manual.run(PACKAGES, "--simulate")
    assert PACKAGES.removeprefix("apt-get install ") in (ROOT / ".ci/run").read_text()


def test_generating(manual):
    for command in ("make crdgen", "make examples", "make console", "make check-console"):
        manual.run(command)
    manual.run("make lint")
    assert manual.terminal.run("git status --short").strip() == ""


def test_the_suites(manual):
    passes(manual, "test_queue", "make unit")
    passes(manual, "test_finalizers", "make test")
    passes(manual, "test_the_readme", "make slow-test")
    passes(manual, "pull-secret", "make case-sweep")
    passes(manual, "test_finalizers", "make integration-test")
    passes(manual, "test_budget", ".venv/bin/pytest -m 'not server' tests/engine")
    passes(manual, "test_guard", ".venv/bin/pytest tests/web")


def test_the_fault_suite(manual):
    manual.terminal.run("make .venv/.installed")
    passes(manual, "first_status_is_refused", ".venv/bin/pytest tests/faults")
    passes(manual, "refusal-true", ".venv/bin/pytest tests/faults --all-faults -s")


def test_end_to_end(manual):
    terminal, one = manual.terminal, "numbered_user"
    assert "exactly one shard" in manual.run("make check-e2e-shards")
    assert "localhost/kubewright-crds:" in manual.run("make images")
    passes(manual, one, "make e2e")
    passes(manual, "", "make e2e SHARD=image")
    assert "export KUBECONFIG=" in manual.run("make e2e-up")
    manual.run('eval "$(make e2e-up)"')
    assert " Ready " in terminal.run("kubectl get nodes")
    passes(manual, one, "make e2e-test")
    passes(manual, one, "make e2e-test-shard SHARD=image")
    passes(manual, one, ".venv/bin/pytest tests/e2e/FILE", FILE="test_image.py")
    manual.run("make update-e2e")
    terminal.run("kubectl create namespace left && kubectl label ns left kubewright.dev/e2e=true")
    assert '"left" deleted' in manual.run("make clean-e2e")
    manual.run("make delete-e2e")
    assert terminal.type("kubectl get nodes")[0] != 0


def test_the_benchmarks(manual):
    # It fails when a target is missed, and speed is not judged here.
    _, said = manual.terminal.type(manual.take("make bench ARGS='--rows filter join --rounds 3'"))
    assert len(re.findall(r"(?m)^\| Kubewright \| 3 \|", said)) == 2, said
    manual.terminal.run(". .venv/bin/activate")
    assert "SIGKILL" in manual.run("python -m benchmarks.failover", "--trials 1")


def test_releasing(manual):
    terminal = manual.terminal
    manual.run("make update-version VERSION=1.2.3")
    manual.run("make build")
    assert "kubewright-1.2.3-py3-none-any.whl" in terminal.run("ls dist")
    manual.run("make release")
    assert {"kubewright-1.2.3.tgz", "install.yaml"} <= set(terminal.run("ls dist").split())
    manual.run("make clean")
    assert not {".venv", "dist"} & set(terminal.run("ls -A").split())
