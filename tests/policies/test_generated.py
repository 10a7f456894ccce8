"""Policies that run inside the API server: where a rule runs, and how it moves."""

import asyncio
import json

import pytest
import yaml

from tests.operators.dynamic.lab import pod, workload
from tests.policies.lab import (
    GENERATED_KINDS,
    NO_BAD_KEYS,
    NO_LATEST,
    UNIQUE_HOSTS,
    configmap,
    policy,
    reason_in,
)
from tests.support import apply, eventually

KEYS = {"resourceKind": "configmaps", "enforcement": "Deny", "validate": NO_BAD_KEYS}
LATEST = {"resourceKind": "pods", "enforcement": "Deny", "validate": NO_LATEST}
WITH_A_JOIN = NO_BAD_KEYS + '; MATCH (s:Secret {name: "none"}) RETURN s.name AS message'
FOUND = ' RETURN "x" AS message'


@pytest.fixture(autouse=True)
def generating(monkeypatch):
    monkeypatch.setattr("tests.policies.lab.PolicyLab.generates", True)


async def generated(lab):
    name = f"rule.{lab.namespace}.kubewright.dev"
    return [found for kind in GENERATED_KINDS if (found := await lab.get(kind, name))]


async def runs_in(lab, place):
    return await lab.status(lambda status: status.get("admission") == place)


async def test_it_needs_no_webhook_takes_no_parameters_and_holds_with_the_operator_down(lab):
    await lab.restart(webhook=None, namespace=await lab.new_namespace("home"))
    await lab.rule(**KEYS, namespace="", selector={"matchLabels": {"of": lab.namespace}})
    await runs_in(lab, "APIServer")
    own, binding = await generated(lab)
    assert "paramKind" not in own["spec"] and "paramRef" not in binding["spec"]
    await lab.stop()

    def bad(namespace):
        return configmap(f"{namespace}/a", "bad", labels={"of": lab.namespace})

    assert reason_in(await lab.refusal("cm", bad(lab.namespace))) == "bad is bad (medium)"
    for spared in ("kube-system", "kube-node-lease", f"{lab.namespace}-home"):
        assert await lab.refusal("cm", bad(spared)) == ""
    assert (await lab.program("operator", "disarm")).stdout.count("deleted") == 2
    assert await generated(lab) == []


async def test_it_is_repaired_left_alone_by_a_restart_and_removed_with_its_rule(lab, clock):
    await lab.rule(**KEYS)
    await runs_in(lab, "APIServer")
    own, binding = await generated(lab)
    await lab.delete(GENERATED_KINDS[1], binding["metadata"]["name"])
    await lab.patch(
        GENERATED_KINDS[0], own["metadata"]["name"], spec={"validations": [{"expression": "true"}]}
    )

    async def is_repaired():
        return [each["spec"] for each in await generated(lab)] == [own["spec"], binding["spec"]]

    await eventually(is_repaired)
    await lab.at_rest()
    before = [each["metadata"]["generation"] for each in await generated(lab)]
    await lab.restart()
    await lab.at_rest()
    assert [each["metadata"]["generation"] for each in await generated(lab)] == before

    await lab.edit(enforcement="Warn")
    assert "bad is bad (medium)" in await lab.warnings(configmap("a", "bad"))
    for off, on in (
        ({"enforcement": "Audit"}, {"enforcement": "Deny"}),
        ({"suspend": True}, {"suspend": False}),
    ):
        await lab.edit(reason=None, **off)
        await lab.status(lambda status: "admission" not in status)
        assert await generated(lab) == []
        await lab.edit(**on)
        await runs_in(lab, "APIServer")

    await lab.stop()
    await lab.patch("dynamicoperator", "rule", metadata={"finalizers": None})
    await lab.delete("dynamicoperator", "rule")
    await lab.start()
    await lab.gone(GENERATED_KINDS[0], own["metadata"]["name"])


async def test_a_move_to_the_webhook_and_back_leaves_no_gap(lab):
    await lab.rule(**KEYS)
    await runs_in(lab, "APIServer")
    await lab.in_effect()
    answers = []

    async def write():
        while True:
            answers.append(await lab.refusal("cm", configmap("a", "bad")))

    async def only(by):
        await eventually(lambda: only_has(by))
        await lab.in_effect()
        count = len(answers)
        await eventually(lambda: len(answers) > count + 1 and by in answers[-1])

    async def only_has(by):
        return (bool(await lab.entries()), bool(await generated(lab))) == (
            by == "webhook",
            by != "webhook",
        )

    writer = asyncio.create_task(write())
    await lab.edit(validate=WITH_A_JOIN)
    assert "other than self" in (await runs_in(lab, "Webhook"))["admissionReason"]
    await only("webhook")
    await lab.edit(validate=NO_BAD_KEYS)
    await only("ValidatingAdmissionPolicy")
    writer.cancel()
    assert set(map(reason_in, answers)) == {"bad is bad (medium)"}


async def test_a_mutator_moves_only_the_policies_that_read_what_it_changes(lab):
    await lab.rule(**LATEST)
    await lab.rule("mutator", resourceKind="pods", mutate='SET self.metadata.labels.a = "b"')
    await lab.at_rest()
    await runs_in(lab, "APIServer")
    await lab.edit("mutator", mutate='UNWIND containers(self) AS c SET c.image = "app:1"')
    assert "mutator may change" in (await runs_in(lab, "Webhook"))["admissionReason"]


async def test_an_old_workload_gets_its_pods_but_an_injected_sidecar_is_judged(lab, clock):
    latest = [{"name": "main", "image": "app:latest"}]
    await lab.create("deploy", workload("old", 0, containers=latest))
    await lab.rule(**LATEST)
    await runs_in(lab, "APIServer")
    await lab.in_effect()
    assert "app:latest" in await lab.refusal("deploy", workload("new", containers=latest))
    await lab.patch("deploy", "old", spec={"replicas": 1})
    (made,) = await eventually(lambda: lab.list("pod"))
    copy = pod("copy", image="app:latest")
    copy["metadata"]["ownerReferences"] = made["metadata"]["ownerReferences"]
    assert "app:latest" in await lab.refusal("pod", copy)

    clock.advance(10)
    await lab.at_rest()
    assert await lab.entries() == {}
    covered = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "resources": ["pods"],
        "operations": ["DELETE"],
    }
    injector = {"name": "a.example.dev", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
    injector |= {"clientConfig": {"url": lab.url}, "rules": [covered], "failurePolicy": "Ignore"}
    await lab.create("mutatingwebhookconfiguration", lab.namespace, webhooks=[injector])
    try:
        assert (await eventually(lab.entries))["rule"]["failurePolicy"] == "Ignore"
        await lab.in_effect()
        as_controller = ["create", "-f-", "--dry-run=server", "--as=system:kube-controller-manager"]
        as_controller += ["--as-group=system:masters"]
        copy |= {"apiVersion": "v1", "kind": "Pod"}
        assert (await lab.kubectl(*as_controller, obj=copy)).returncode == 0
        copy["spec"]["containers"] += [{"name": "proxy", "image": "proxy:latest"}]
        assert "proxy runs proxy:latest" in (await lab.kubectl(*as_controller, obj=copy)).stderr
    finally:
        await lab.delete("mutatingwebhookconfiguration", lab.namespace)


async def test_deletes_exemptions_and_secrets_are_as_on_the_webhook(lab):
    validate = """
        WITH self WHERE request.operation = "DELETE" AND self.name STARTS WITH "kept"
        RETURN request.user + " may not" AS message;
        WITH self WHERE self.data.weak IS NOT NULL RETURN "it is " + self.data.weak AS message
    """
    exemptions = [{"name": "kept-not"}]
    await lab.rule(
        resourceKind="secrets", enforcement="Deny", validate=validate, exemptions=exemptions
    )
    await runs_in(lab, "APIServer")
    await lab.in_effect()
    weak = {"metadata": {"name": "a"}, "stringData": {"weak": "hunter2"}}
    assert reason_in(await lab.refusal("secret", weak)) == "it is (hidden) (medium)"
    for name, said in (("kept", "kubewright-admin may not (medium)"), ("kept-not", ""), ("b", "")):
        await lab.create("secret", name)
        assert reason_in(await lab.delete_refusal("secret", name)) == said


async def test_what_export_prints_holds_with_no_rule(lab):
    rule = json.dumps(policy("exported", **KEYS, namespace=lab.namespace))
    printed = (await lab.program("export", "-f-", stdin=rule)).stdout
    apply(lab.sandbox, printed)
    await lab.restart()
    await lab.at_rest()
    await lab.in_effect()
    assert reason_in(await lab.refusal("cm", configmap("a", "bad"))) == "bad is bad (medium)"
    for each in yaml.safe_load_all(printed):
        await lab.delete(each["kind"], each["metadata"]["name"])


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"resourceKind": "ingresses", "validate": UNIQUE_HOSTS}, "objects other than self"),
        ({"validate": 'MATCH (n:Namespace {name: "a"})' + FOUND}, "objects other than self"),
        ({"validate": 'WITH self WHERE age(self) > duration("1h")' + FOUND}, "the time"),
        ({"exemptions": [{"name": "a", "until": "2999-01-01"}]}, "the time"),
        ({"validate": "WITH self WHERE toInteger(self.data.n) > 1" + FOUND}, "toInteger()"),
        ({"validate": "WITH self WHERE 1 / size(self.data) > 1" + FOUND}, "could fail"),
        ({"validate": 'WITH self WHERE self.data.a < "b"' + FOUND}, "may order as times"),
        ({"validate": "UNWIND keys(self.data) AS a UNWIND keys(self.data) AS b" + FOUND}, "cost"),
        (
            {"validate": "WITH [1] AS l " + "WITH l + l AS l " * 40 + "UNWIND l AS n" + FOUND},
            "long",
        ),
        (
            {
                "resourceKind": "deploy",
                "validate": "WITH self WHERE self.spec.replicas > 9" + FOUND,
            },
            "scale",
        ),
        ({"mutate": 'SET self.data.a = "b"'}, "mutate needs the webhook"),
        ({"enforcement": "Audit"}, "it only audits"),
        ({"resourceKind": "leases", "validate": FOUND}, "only audited"),
    ],
)
def test_export_says_what_cel_cannot_do_exactly_and_then_prints_nothing(cli, spec, reason):
    rules = [policy("fine", **KEYS), policy(**KEYS | spec)]
    ran = cli("export", "-f-", stdin="\n".join(map(json.dumps, rules)))
    assert (ran.code, ran.out) == (2, "") and reason in ran.err, ran.err
