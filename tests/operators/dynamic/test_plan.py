"""`kubewright plan` shows the changes that the rule then makes, and makes none."""

import asyncio
import json
import re
import subprocess
import sys

import pytest

from kubewright.operators.dynamic.api import RULES
from tests.operators.dynamic.lab import WRITES

VALUE, ENCODED = "correct-horse", "Y29ycmVjdC1ob3JzZQ=="
SPEC = {
    "resourceKind": "serviceaccounts",
    "selector": {"matchLabels": {"team": "web"}},
    "onCreate": "MATCH (c:ConfigMap {for: self.name}) DELETE c",
    "reconcile": """
        MATCH (src:Secret {name: "source"})
        MERGE (:Secret {name: self.name, data: src.data})
        MERGE (:ConfigMap {name: "leak-" + self.name, data: {key: base64Decode(src.data.key)}});
        MATCH (copy:Secret {name: self.name}) WHERE copy.data IS NOT NULL
        KEEP self.metadata.annotations.copied = copy.name""",
}


@pytest.fixture
async def plan(lab, tmp_path):
    await lab.create("secret", "source", stringData={"key": VALUE})
    await lab.create("configmap", "old", labels={"for": "a"})
    await lab.create("secret", "taken")
    await lab.create(
        "serviceaccount", "claimed", labels={"team": "web"}, annotations={"copied": "no"}
    )
    for name in ("a", "taken"):
        await lab.create("serviceaccount", name, labels={"team": "web"})
    user = f"planner-{lab.namespace}"
    kubeconfig = lab.sandbox.kubeconfig_for(user, ["system:masters"])

    async def run(*options, **spec):
        rule = {
            "apiVersion": RULES.api_version,
            "kind": RULES.name,
            "metadata": {"name": "rule", "namespace": lab.namespace},
            "spec": SPEC | {"namespace": lab.namespace} | spec,
        }
        command = [sys.executable, "-m", "kubewright", "plan", "-f", "-", *map(str, options)]
        command += [] if "--from" in options else ["--kubeconfig", kubeconfig]
        ran = await asyncio.to_thread(
            subprocess.run, command, input=json.dumps(rule), text=True, capture_output=True
        )
        real = [r for r in lab.sandbox.requests(user) if r.verb in WRITES and r.verb != "delete"]
        stored = [r for r in real if r.resource != "selfsubjectaccessreviews"]
        assert all("dryRun=All" in request.uri for request in stored)
        assert VALUE not in ran.stdout + ran.stderr
        assert ENCODED not in ran.stdout + ran.stderr
        return ran

    return run


def planned(ran):
    headers = r"^--- (\w+ \S+)( \(absent\))?\n\+\+\+ \1( \(absent\))?$"
    return sorted(
        ("created" if new else "deleted" if gone else "patched", name)
        for name, new, gone in re.findall(headers, ran.stdout, re.MULTILINE)
    )


async def made(lab, count):
    await lab.status(lambda status: status["changes"] >= count)
    await lab.at_rest()
    status = await lab.runs(1)
    latest = status["recentChanges"][:count]
    return status["changes"], sorted((change["action"], change["object"]) for change in latest)


async def test_on_a_cluster_and_from_files_it_shows_what_the_rule_then_does(lab, plan, tmp_path):
    exported = tmp_path / "objects.yaml"
    get = ("get", "secrets,configmaps,serviceaccounts", "-n", lab.namespace, "-o", "yaml")
    exported.write_text((await asyncio.to_thread(lab.sandbox.kubectl, *get)).stdout)
    live, offline = await plan(), await plan("--from", exported)
    assert (live.returncode, offline.returncode) == (0, 0), live.stderr + offline.stderr
    assert planned(live) == planned(offline)
    for ran in (live, offline):
        assert "watches 3 objects: 5 to create, 1 to change, 1 to delete" in ran.stderr
        assert f"Secret {lab.namespace}/taken exists and is not this rule's" in ran.stderr
        assert "another manager holds metadata.annotations.copied" in ran.stderr
    assert await lab.names("configmaps") == {"old"}

    await lab.rule(**SPEC)
    assert await made(lab, 7) == (7, planned(live))
    assert planned(await plan()) == []

    edit = {"selector": {"matchLabels": {"team": "web", "more": "so"}}}
    pruning = planned(await plan(**edit))
    assert [action for action, _ in pruning] == ["deleted"] * 5 + ["patched"]
    await lab.edit(**edit)
    await lab.status(lambda status: status["changes"] == 13)
    assert await made(lab, 6) == (13, pruning)


async def test_it_stops_at_the_delete_limit_and_has_the_accounts_rights(lab, plan):
    limited = await plan(
        onCreate="DELETE self", reconcile=None, deleteLimit={"count": 2, "per": "1h"}
    )
    assert (limited.returncode, len(planned(limited))) == (1, 2)
    assert "stopped deleting at 2 within 1h" in limited.stderr

    await lab.account("reader", ("", "serviceaccounts", "get list watch"))
    refused = await plan(onCreate="DELETE self", reconcile=None, serviceAccountName="reader")
    assert (refused.returncode, planned(refused)) == (1, [])
    assert '"verbs": ["delete"]' in refused.stderr
    assert len(await lab.names("serviceaccounts")) == 5


async def test_a_handler_that_is_not_due_is_shown_on_request(lab, plan):
    spec = {"onCreate": None, "reconcile": None, "onUpdate": 'MATCH (self {name: "a"}) DELETE self'}
    now = await plan(**spec)
    assert planned(now) == []
    assert "--event onUpdate" in now.stderr
    later = await plan("--event", "onupdate", **spec)
    assert planned(later) == [("deleted", f"ServiceAccount {lab.namespace}/a")]


async def test_it_shows_a_replacement_a_repair_and_notices(lab, plan):
    query = """MATCH (src:Secret {name: "source"})
               MERGE (:Secret {name: "of-" + self.name, type: src.type, data: src.data})
               MERGE (:ConfigMap {name: "of-" + self.name, data: {a: "1"}});
               MATCH (a:Secret {name: "source"}), (b:Secret {absent: "yes"}) DELETE a, b"""
    spec = {"reconcile": query, "onCreate": "RETURN 1"}
    await lab.rule(**SPEC | spec)
    await lab.has("configmaps", ["old", "of-a", "of-claimed", "of-taken"])
    await lab.at_rest()
    await lab.stop()
    await lab.delete("secret", "source")
    await lab.create("secret", "source", type="example/new", stringData={"key": VALUE})
    await lab.patch("configmap", "of-a", data={"added": "1"})
    copy = await lab.get("secret", "of-a")
    ran = await plan(**spec)
    assert ran.returncode == 0, ran.stderr
    assert [each for each in planned(ran) if each[1].endswith("/of-a")] == [
        ("created", f"Secret {lab.namespace}/of-a"),
        ("deleted", f"Secret {lab.namespace}/of-a"),
        ("patched", f"ConfigMap {lab.namespace}/of-a"),
    ]
    assert f"note: ServiceAccount {lab.namespace}/a: " in ran.stderr
    assert await lab.get("secret", "of-a") == copy
