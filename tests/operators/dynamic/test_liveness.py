"""The command line says when no operator is running a rule, however the last one went."""

import subprocess
import sys

import pytest

from kubewright.operators.dynamic.installation import manifests
from kubewright.sandbox.control_plane import Sandbox
from tests.replicas import QUICK, Replica
from tests.support import apply, install, wait_for

RULE = """
apiVersion: cyphernetes-operator.cyphernet.es/v1
kind: DynamicOperator
metadata: {name: copy, namespace: default}
spec:
  resourceKind: namespaces
  selector: {matchLabels: {kubernetes.io/metadata.name: default}}
  reconcile: 'MERGE (:ConfigMap {name: "made"})'
"""
NOBODY = "no operator is running this rule: "


@pytest.fixture(scope="module")
def own(servers):
    with Sandbox() as sandbox:
        install(sandbox, *manifests())
        apply(sandbox, RULE)
        status, text = told(sandbox, "rules")
        assert (status, f"{NOBODY}none has reported on it" in text) == (1, True)
        yield sandbox


def told(sandbox, *words, user=None):
    config = sandbox.kubeconfig_for(user) if user else sandbox.kubeconfig
    command = [sys.executable, "-m", "kubewright", *words, f"--kubeconfig={config}"]
    done = subprocess.run(command, input=RULE, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def until_it_runs(sandbox):
    wait_for(lambda: told(sandbox, "rules")[0] == 0, timeout=60)


@pytest.mark.parametrize("flags", [[], ["--leader-elect"]], ids=["alone", "elected"])
def test_a_clean_stop_shows_at_once_and_a_crash_soon(own, tmp_path, flags):
    commands = ["rules"], ["why", "ns/default"], ["why", "cm/made"], ["plan", "-f", "-"]
    with Replica(own, tmp_path, *QUICK, *flags) as replica:
        until_it_runs(own)
        own.kubectl("wait", "--for=create", "cm/made")
        assert not [words for words in commands if NOBODY in told(own, *words)[1]]
        replica.process.terminate()
        assert replica.process.wait() == 0
    for words in commands:
        assert f"{NOBODY}its operator has stopped" in told(own, *words)[1]

    with Replica(own, tmp_path, *QUICK, *flags):
        until_it_runs(own)
    wait_for(lambda: f"{NOBODY}its operator was last heard from" in told(own, "rules")[1])


def test_a_user_who_may_not_read_the_lease_is_told_that_it_is_not_known(own, tmp_path):
    own.kubectl("create", "role", "rules", "--verb=list", "--resource=dynamicoperators")
    own.kubectl("create", "rolebinding", "rules", "--role=rules", "--user=viewer")
    with Replica(own, tmp_path, *QUICK):
        until_it_runs(own)
        assert "an operator that has gone would not show" in told(own, "rules", user="viewer")[1]


def test_an_operator_that_may_write_no_lease_is_not_taken_for_dead(own, tmp_path):
    kinds = "dynamicoperators,dynamicoperators/status,ruleledgers,crd,ns,cm,events"
    kinds += ",validatingadmissionpolicies,validatingadmissionpolicybindings"
    own.kubectl("create", "clusterrole", "plain", "--verb=*", f"--resource={kinds}")
    own.kubectl("create", "clusterrolebinding", "plain", "--clusterrole=plain", "--user=plain")
    with Replica(own, tmp_path, *QUICK, kubeconfig=own.kubeconfig_for("plain")) as replica:
        wait_for(lambda: replica.lines("no Lease will show that this process runs"), timeout=60)
        named = "get", "dynamicoperator/copy", "-o=jsonpath={.status.lease}"
        wait_for(lambda: not own.kubectl(*named).stdout)
        until_it_runs(own)
