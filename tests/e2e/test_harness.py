"""The harness's own promises."""

import os
import sys

import pytest

from tests.e2e.harness import shards
from tests.e2e.harness.programs import CHECKOUT, HarnessError, run
from tests.e2e.pods import finish, pod


def harness(command, **settings):
    """Runs a command with no E2E settings but these."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("E2E_")}
    program = [sys.executable, "-m", "tests.e2e.harness", command]
    return run(*program, env=kept | settings, cwd=CHECKOUT, check=False)


def test_a_failure_shows_the_logs_of_kubewrights_pods(cluster, namespace, image):
    finish(cluster, namespace, pod("broken", image, args=["no-such-command"]), "Failed")
    # A fixture that cannot be set up is a failure that needs no failing test in the suite.
    failing = [f"{__file__}::test_a_test_in_no_shard_or_in_two_is_named", "-p", "no:tmpdir"]
    settings = {"E2E_KUBECONFIG": str(cluster.kubeconfig), "E2E_IMAGE": image}
    result = run(sys.executable, "-m", "pytest", *failing, env=os.environ | settings, check=False)
    assert result.returncode == 1
    assert "no-such-command" in result.stdout.partition(f"Pod {namespace}/broken")[2]


def test_a_test_in_no_shard_or_in_two_is_named():
    image = shards.SHARDS["image"]
    with pytest.raises(HarnessError) as raised:
        shards.check({"one": image, "two": image})
    raised.match(r"test_image.py::\w+ is in one and two")
    raised.match(r"test_cluster.py::\w+ is in no shard")


@pytest.mark.parametrize("command", ["e2e-test", "update-e2e", "clean-e2e"])
def test_the_current_context_is_never_used(cluster, command, tmp_path):
    settings = {"KUBECONFIG": str(cluster.kubeconfig), "E2E_STATE": str(tmp_path)}
    result = harness(command, **settings, ARGS="-k nothing_at_all")
    assert result.returncode
    assert "no cluster is up" in result.stderr


@pytest.mark.parametrize("name", ["E2E_CONTEXT", "E2E_KUBECONFIG"])
def test_a_cluster_that_does_not_exist_is_refused(cluster, name):
    result = harness("clean-e2e", KUBECONFIG=str(cluster.kubeconfig), **{name: "misspelt"})
    assert result.returncode
    assert "misspelt" in result.stderr


def test_a_plain_pytest_run_leaves_these_tests_out():
    listing = [sys.executable, "-m", "pytest", "--collect-only", "-q", "tests"]
    others = [f"--ignore={path}" for path in CHECKOUT.glob("tests/*") if path.name != "e2e"]
    result = run(*listing, *others, cwd=CHECKOUT, check=False)
    assert result.returncode == pytest.ExitCode.NO_TESTS_COLLECTED
