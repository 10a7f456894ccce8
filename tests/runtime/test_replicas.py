"""Several replicas of a program that calls `kw.run`."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support import apply, grant, wait_for

PROGRAM = """
import json, sys
import kubewright as kw

class Spec(kw.Model):
    pass

class Status(kw.Status):
    by: str = ""

class Baton(kw.Resource[Spec, Status], api="replicas.example.dev/v1"):
    pass

@kw.reconciler(Baton)
async def sign(it, cluster):
    return kw.Ready(Status(by=sys.argv[1]))

kw.run(sign, namespace=sys.argv[2], **{"install_crds": True} | dict(map(json.loads, sys.argv[3:])))
"""
LEASE = "batons.replicas.example.dev"


@pytest.fixture
def start(sandbox, namespace, tmp_path):
    """Gives the process and its log. Each replica is a user of its own."""

    def start(name, *options, groups=("system:masters",)):
        log = tmp_path / name
        kubeconfig = sandbox.kubeconfig_for(f"{namespace}-{name}", groups)
        process = subprocess.Popen(
            [sys.executable, "-c", PROGRAM, name, namespace, *options],
            env=os.environ | {"KUBECONFIG": str(kubeconfig)},
            stderr=stack.enter_context(log.open("w")),
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        return process, log

    with ExitStack() as stack:
        yield start


def said(log, event):
    return f'"{event}"' in log.read_text()


def test_one_replica_reconciles_and_the_other_takes_over(start, sandbox, kubectl, namespace):
    def signed_by():
        return kubectl("get", "baton/it", "-n", namespace, "-ojsonpath={.status.by}").stdout

    replicas = {name: start(name) for name in ("a", "b")}
    wait_for(lambda: all(said(log, "ready") for _, log in replicas.values()), 60)
    _, preview = start("preview", '["dry_run", true]', '["install_crds", false]')
    baton = {"apiVersion": "replicas.example.dev/v1", "kind": "Baton", "spec": {}}
    apply(sandbox, baton | {"metadata": {"name": "it"}}, namespace=namespace)
    leader, _ = replicas.pop(wait_for(signed_by))
    (standby,) = replicas
    wait_for(lambda: said(preview, "patched"), 60)  # it needs no Lease
    sent = {(each.verb, each.resource) for each in sandbox.requests(f"{namespace}-{standby}")}
    assert ("watch", "batons") in sent and ("patch", "batons") not in sent
    assert kubectl("get", "lease", LEASE, "-n", namespace, "-oname").stdout

    leader.terminate()
    assert leader.wait(30) == 0
    wait_for(lambda: signed_by() == standby)


def test_missing_rights_to_the_lease_are_named_at_the_start(start, sandbox, namespace):
    user = f"{namespace}-bare"
    grant(sandbox, user, namespace, apiGroups=["coordination.k8s.io"], resources=["leases"])
    process, log = start("bare", groups=())
    assert process.wait(60) == 1
    assert (
        log.read_text()
        .splitlines()[-1]
        .startswith(
            "error: leader election needs the right to create, update leases.coordination.k8s.io "
            f"in namespace {namespace}; "
        )
    )


def test_a_lone_replica_can_do_without_a_lease(start, sandbox, namespace):
    _, log = start("lone", '["leader_elect", false]')
    wait_for(lambda: said(log, "ready"), 60)
    used = {each.resource for each in sandbox.requests(f"{namespace}-lone")}
    assert "batons" in used and not used & {"leases", "selfsubjectaccessreviews"}
