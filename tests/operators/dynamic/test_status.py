"""A rule explains itself, and one that is wrong harms no other."""

import asyncio
import base64
import itertools
import json

import pytest
from prometheus_client import generate_latest

from kubewright.model.errors import Invalid
from kubewright.operators.dynamic.api import LEDGERS
from kubewright.operators.dynamic.installation import POLICY_NAME, manifests
from kubewright.operators.dynamic.operator import RULE_FINALIZER
from tests.operators.dynamic.lab import ready_condition
from tests.support import apply, eventually

COPY = "CREATE (:ConfigMap {name: self.name})"


def crd(group):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"plural": "gadgets", "kind": "Gadget"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
    return {"metadata": {"name": f"gadgets.{group}"}, "spec": spec}


async def test_status_tells_what_ran_and_what_changed(lab):
    query = 'MATCH (s:Secret {name: "{{$.metadata.name}}"}) SET s.metadata.labels.seen = "yes"'
    await lab.rule(resourceKind="secrets", onCreate=query, finalizer=True)
    await lab.create("secret", "a")
    status = await lab.runs(1)
    assert status["lastExecutedQuery"] == query
    assert (status["activeWatchers"], status["runs"], status["changes"], status["errors"]) == (
        1,
        1,
        1,
        0,
    )
    (change,) = status["recentChanges"]
    secret = f"Secret {lab.namespace}/a"
    assert change.pop("time") and status["lastExecutionTime"]
    assert change == {
        "action": "patched",
        "object": secret,
        "trigger": secret,
        "query": "onCreate",
        "fields": ["metadata.labels.seen"],
    }
    assert [(c["type"], c["status"], c["observedGeneration"]) for c in status["conditions"]] == [
        ("Ready", "True", 1)
    ]
    metrics = generate_latest(lab.context.registry).decode()
    rule = f'{{name="rule",namespace="{lab.namespace}"}}'
    assert f"cyphernetes_operator_reconciliations_total{rule} 1.0" in metrics
    assert f"cyphernetes_operator_query_duration_seconds_count{rule} 1.0" in metrics
    assert f"cyphernetes_operator_errors_total{rule} 0.0" in metrics


async def test_a_wrong_rule_says_so_in_kubectl_get_and_works_once_it_is_edited(lab):
    await lab.rule("good", resourceKind="secrets", onCreate=COPY)
    await lab.rule("wrong", resourceKind="secrets", onCreate="MATCH (s:Secret) DELET s")
    await lab.rule("early", resourceKind="secrts", onCreate=COPY)
    await lab.create("secret", "a")
    await lab.until("configmap", "a")
    shown = await asyncio.to_thread(
        lab.sandbox.kubectl, "get", "dynamicoperators", "-n", lab.namespace
    )
    header, early, good, wrong = (" ".join(line.split()) for line in shown.stdout.splitlines())
    assert header.startswith("NAME RESOURCEKIND NAMESPACE ACTIVEWATCHERS READY")
    assert " 1 True " in good
    assert " 0 False " in wrong and " 0 False " in early
    assert (
        "InvalidQuery onCreate: line 1, column 18: unexpected 'DELET'; did you mean DELETE?"
        in wrong
    )
    assert "UnknownKind resourceKind: unknown kind secrts; did you mean secrets?" in early
    await lab.edit("wrong", onCreate="MATCH (s:Secret) DELETE s", reason="Watching")
    await lab.gone("secret", "a")


@pytest.mark.parametrize("named_in", ["resourceKind", "onCreate"])
async def test_a_rule_starts_once_its_kind_exists(lab, named_in):
    kind = f"gadgets.{lab.namespace}.example"
    spec = {"resourceKind": kind, "onCreate": COPY}
    if named_in == "onCreate":
        spec = {"resourceKind": "secrets", "onCreate": f"OPTIONAL MATCH (g:{kind}) {COPY}"}
    await lab.rule(reason="UnknownKind", **spec)
    await lab.create("crd", crd(f"{lab.namespace}.example"))
    await lab.judged(reason="Watching")
    await lab.create(spec["resourceKind"], "a")
    await lab.until("configmap", "a")
    await lab.delete("crd", kind)
    await lab.gone("crd", kind)

    async def noticed():
        await lab.create(
            "secret", f"nudge-{next(nudges)}"
        )  # only a run notices a kind that it reads
        return ready_condition(await lab.get("dynamicoperator", "rule"))["reason"] == "UnknownKind"

    nudges = itertools.count()
    await eventually(noticed)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            {"timeZone": "Europe/Lisbn"},
            "timeZone: unknown time zone Europe/Lisbn; did you mean Europe/Lisbon?",
        ),
        (
            {"timeout": "soon"},
            "timeout: expected a duration such as 30s, 10m, 1h or 7d, not 'soon'",
        ),
        ({"deleteLimit": {"count": 1, "per": "0s"}}, "deleteLimit.per: expected a duration"),
        ({"onSchedule": COPY, "schedule": "61 * * * *"}, "schedule: '61 * * * *' is not a cron"),
        (
            {"resourceKind": "tokenreviews"},
            "resourceKind: tokenreviews.authentication.k8s.io cannot be",
        ),
    ],
)
async def test_a_bad_field_stalls_the_rule(lab, spec, message):
    rule = await lab.rule(
        **{"resourceKind": "secrets", "onCreate": COPY} | spec, reason="InvalidSpec"
    )
    assert ready_condition(rule)["message"].startswith(message)
    assert rule["status"]["conditions"][1]["type"] == "Stalled"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({}, "at least one of onCreate"),
        ({"onSchedule": COPY}, "onSchedule and schedule go together"),
    ],
)
async def test_the_server_refuses_an_incomplete_rule(lab, spec, message):
    with pytest.raises(Invalid, match=message):
        await lab.rule(resourceKind="secrets", **spec)


@pytest.mark.parametrize(
    "query",
    [
        "RETURN toInteger(base64Decode(self.data.key))",
        'RETURN duration("{{$.data.key}}")',
        'CREATE (:cm {name: "c", metadata: {labels: {a: base64Decode(self.data.key) + " !"}}})',
        'CREATE (:Service {name: "c", spec: {type: self.data.key, ports: [{port: 1}]}})',
    ],
)
async def test_a_secret_value_stays_out_of_status_events_and_logs(lab, capfd, query):
    value = "correct-horse"
    await lab.create("secret", "a", stringData={"key": value})
    await lab.rule(resourceKind="secrets", onCreate=query)
    status = await lab.status(lambda status: status["recentFailures"])
    told = json.dumps([status, await eventually(lab.events), capfd.readouterr()])
    assert "rule failed" in told
    assert value not in told
    assert base64.b64encode(value.encode()).decode() not in told


async def test_no_rule_runs_without_the_admission_policy_unless_that_is_waived(lab):
    await lab.rule(resourceKind="secrets", onCreate=COPY)
    try:
        await lab.delete("validatingadmissionpolicybinding", POLICY_NAME)
        rule = await lab.judged(reason="NotInstalled")
        assert "kubewright crds" in ready_condition(rule)["message"]
        await lab.create("secret", "a")
        await lab.stop()
        assert await lab.names("configmaps") == set()
        await lab.start(require_policy=False)
        await lab.until("configmap", "a")
        await lab.restart()
        await lab.judged(reason="NotInstalled")
    finally:
        await asyncio.to_thread(apply, lab.sandbox, *manifests())
    await lab.judged(reason="Watching")


async def test_no_rule_runs_under_a_schema_that_would_drop_its_safety_fields(lab):
    await lab.rule(resourceKind="secrets", onCreate=COPY)
    *_, ours = manifests()
    older = json.loads(json.dumps(ours))
    del older["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"][
        "properties"
    ]["dryRun"]
    try:
        await asyncio.to_thread(apply, lab.sandbox, older)
        rule = await lab.judged(reason="NotInstalled")
        assert "CRD is not Kubewright's" in ready_condition(rule)["message"]
    finally:
        await asyncio.to_thread(apply, lab.sandbox, ours)
    await lab.judged(reason="Watching")


async def test_without_the_ledger_crd_a_rule_says_so_and_can_be_deleted(lab):
    await lab.stop()
    spec = {"resourceKind": "secrets", "namespace": lab.namespace, "onCreate": COPY}
    await lab.create("dynamicoperator", "rule", spec=spec, finalizers=[RULE_FINALIZER])
    try:
        await lab.delete("crd", LEDGERS.resource)
        await lab.gone("crd", LEDGERS.resource)
        await lab.start()
        rule = await lab.judged(reason="NotInstalled")
        assert "RuleLedger CRD is missing" in ready_condition(rule)["message"]
        await lab.delete("dynamicoperator", "rule")
        await lab.gone("dynamicoperator", "rule")
    finally:
        await asyncio.to_thread(apply, lab.sandbox, *manifests())
    await lab.rule("later", resourceKind="secrets", onCreate=COPY, reason="Watching")
