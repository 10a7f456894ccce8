"""`reconcile`: what a rule owns, repairs, prunes and leaves alone."""

import time
from datetime import UTC, datetime

import pytest

from tests.operators.dynamic.lab import WRITES, pod, ready_condition
from tests.support import eventually

MIRROR = """
MATCH (self) WHERE self.metadata.labels.mirror = "yes"
MERGE (:ConfigMap {name: self.name, data: {colour: self.metadata.labels.colour}})
"""
ON = {"mirror": "yes", "colour": "red"}
LABEL = """
MATCH (c:ConfigMap {name: "target"})
UNWIND keys(self.metadata.labels) AS key
KEEP c.metadata.labels[key] = self.metadata.labels[key]
"""


def labels(obj):
    return obj["metadata"].get("labels", {})


def writes(lab, resource):
    return len(lab.requests(*WRITES, resource=resource))


async def test_merge_repairs_stated_fields_and_drops_those_no_longer_stated(lab):
    await lab.create("secret", "a", labels=ON)
    await lab.rule(resourceKind="secrets", reconcile=MIRROR)
    await lab.until("configmap", "a")
    await lab.patch("configmap", "a", data={"colour": "blue", "added": "1"}, labels={"theirs": "1"})
    await lab.until("configmap", "a", lambda c: c["data"] == {"colour": "red"})
    await lab.patch("secret", "a", labels={"colour": None})
    assert labels(await lab.until("configmap", "a", lambda c: "data" not in c)) == {"theirs": "1"}


async def test_a_settled_rule_writes_nothing_though_the_server_rewrites_its_values(lab):
    await lab.create("secret", "a")
    await lab.rule(
        resourceKind="secrets",
        reconcile="""MERGE (:Deployment {name: "web", spec: {replicas: 0,
            selector: {matchLabels: {app: "web"}},
            template: {metadata: {labels: {app: "web"}}, spec: {containers: [
              {name: "a", image: "a", args: [], resources: {limits: {cpu: "0.5"}}}]}}}})""",
    )
    await lab.until("deployment", "web", lambda found: found["status"]["observedGeneration"])
    await lab.at_rest()
    runs, before = (await lab.runs(1))["runs"], writes(lab, "deployments")
    await lab.restart()
    await lab.runs(runs + 1)
    assert writes(lab, "deployments") == before == 1


async def test_a_change_reruns_only_the_keys_that_read_it(lab):
    for number in range(10):
        await lab.create("secret", f"s{number}")
        await lab.create("configmap", f"s{number}", data={"read": "1", "other": "1"})
    await lab.rule(
        resourceKind="secrets", reconcile="MATCH (c:ConfigMap {name: self.name}) RETURN c.data.read"
    )
    await lab.runs(10)
    await lab.patch("configmap", "s1", data={"other": "2"})
    await lab.patch("secret", "s2", labels={"unread": "1"})
    await lab.patch("configmap", "s3", data={"read": "2"})
    await lab.runs(11)
    await lab.at_rest()
    assert (await lab.runs(11))["runs"] == 11


async def test_what_is_no_longer_stated_is_pruned_by_uid(lab):
    for name in ("pruned", "replaced"):
        await lab.create("secret", name, labels=ON)
    await lab.rule(resourceKind="secrets", reconcile=MIRROR)
    await lab.has("configmaps", ["pruned", "replaced"])
    await lab.stop()
    marks = (await lab.get("configmap", "replaced"))["metadata"]["annotations"]
    await lab.delete("configmap", "replaced")
    await lab.create("configmap", "replaced", annotations=marks)
    for name in ("pruned", "replaced"):
        await lab.patch("secret", name, labels={"mirror": None})
    await lab.start()
    await lab.gone("configmap", "pruned")
    await lab.at_rest()
    assert await lab.names("configmaps") == {"replaced"}


async def test_a_failed_run_prunes_nothing(lab):
    await lab.create("secret", "a", labels=ON | {"n": "1"})
    await lab.rule(
        resourceKind="secrets", reconcile=MIRROR + "; RETURN toInteger(self.metadata.labels.n)"
    )
    await lab.until("configmap", "a")
    await lab.patch("secret", "a", labels={"mirror": None, "n": "x"})
    await lab.judged(reason="QueryFailed")
    assert await lab.get("configmap", "a")
    await lab.patch("secret", "a", labels={"n": "2"})
    await lab.gone("configmap", "a")


async def test_a_lagging_cache_prunes_nothing(lab, lag):
    await lab.create("secret", "a", labels={"via": "one"})
    await lab.create("serviceaccount", "one", labels={"via": "one"})
    await lab.rule(
        resourceKind="secrets",
        reconcile='MATCH (s:sa {via: self.metadata.labels.via}) MERGE (:ConfigMap {name: "kept"})',
    )
    made = await lab.until("configmap", "kept")
    await lab.at_rest()
    runs = (await lab.runs(1))["runs"]
    lag("serviceaccounts")
    await lab.create("serviceaccount", "two", labels={"via": "two"})
    await lab.patch("secret", "a", labels={"via": "two"})
    await lab.runs(runs + 1)
    assert await lab.get("configmap", "kept") == made


async def test_a_claim_is_never_pruned_and_has_no_owner(lab):
    await lab.create("secret", "a", labels=ON)
    claim = """; MATCH (self {mirror: "yes"}) MERGE (:pvc {name: "data",
        spec: {accessModes: ["ReadWriteOnce"], resources: {requests: {storage: "1Gi"}}}})"""
    await lab.rule(resourceKind="secrets", reconcile=MIRROR + claim)
    await lab.until("pvc", "data")
    await lab.patch("secret", "a", labels={"mirror": None})
    await lab.gone("configmap", "a")
    await lab.at_rest()
    assert (
        not {"ownerReferences", "deletionTimestamp"}
        & (await lab.get("pvc", "data"))["metadata"].keys()
    )


async def test_an_immutable_field_of_a_claim_is_reported_and_the_run_goes_on(lab):
    await lab.create("configmap", "a", data={"class": "one"})
    await lab.rule(
        resourceKind="configmaps",
        selector={"matchExpressions": [{"key": "other", "operator": "DoesNotExist"}]},
        reconcile="""MATCH (self {name: "a"}) MERGE (:pvc {name: "c", spec: {
                       storageClassName: self.data.class, accessModes: ["ReadWriteOnce"],
                       resources: {requests: {storage: "1Gi"}}}});
                     MATCH (self {name: "a"})
                     MERGE (:sa {name: "after", metadata: {annotations: self.data}})""",
    )
    made = await lab.until("pvc", "c")
    await lab.patch("configmap", "a", data={"class": "two"})
    await lab.until("sa", "after", lambda sa: sa["metadata"]["annotations"]["class"] == "two")
    status = await lab.status(lambda status: status["recentFailures"])
    assert "cannot be changed in place" in status["recentFailures"][0]["message"]
    assert ready_condition(await lab.judged(reason="Immutable"))["status"] == "False"
    claim = await lab.get("pvc", "c")
    assert (claim["metadata"]["uid"], claim["spec"]) == (made["metadata"]["uid"], made["spec"])
    assert not lab.requests("delete")


async def test_create_makes_an_object_whenever_it_is_absent_and_leaves_it_alone(lab):
    await lab.create("serviceaccount", "a", labels={"on": "yes"})
    await lab.rule(
        resourceKind="serviceaccounts",
        selector={"matchLabels": {"on": "yes"}},
        reconcile='CREATE (:Secret {name: "token", stringData: {value: randomToken(24)}})',
    )
    first = await lab.until("secret", "token")
    assert "ownerReferences" not in first["metadata"]
    await lab.delete("secret", "token")
    second = await lab.until("secret", "token", lambda secret: secret["data"] != first["data"])
    await lab.restart()
    await lab.patch("serviceaccount", "a", labels={"on": None})
    await lab.at_rest()
    assert await lab.get("secret", "token") == second
    assert len(lab.requests("create", resource="secrets")) == 2


async def test_keep_withdraws_its_own_fields_and_never_forces(lab):
    await lab.create("configmap", "target", labels={"theirs": "mine", "shared": "same"})
    await lab.create("secret", "a", labels={"theirs": "other", "shared": "same", "ours": "1"})
    rule = await lab.rule(resourceKind="secrets", reconcile=LABEL, reason="Conflict")
    assert ready_condition(rule)["status"] == "True"
    assert "another manager holds metadata.labels.theirs" in ready_condition(rule)["message"]
    assert labels(await lab.get("configmap", "target")) == {
        "theirs": "mine",
        "shared": "same",
        "ours": "1",
    }

    await lab.patch("configmap", "target", labels={"ours": None})
    await lab.until("configmap", "target", lambda c: labels(c)["ours"] == "1")
    await lab.at_rest()
    before, runs = writes(lab, "configmaps"), (await lab.runs(1))["runs"]
    await lab.restart()
    await lab.runs(runs + 1)
    assert writes(lab, "configmaps") == before

    await lab.delete("secret", "a")
    await lab.until(
        "configmap", "target", lambda c: labels(c) == {"theirs": "mine", "shared": "same"}
    )
    await lab.judged(reason="Watching")


async def test_two_statements_keep_fields_of_one_object(lab):
    await lab.create("pod", pod("web"))
    await lab.rule(
        resourceKind="pods",
        reconcile="""KEEP self.metadata.labels.one = 1;
                     MATCH (self) WHERE self.metadata.annotations.two IS NULL
                     KEEP self.metadata.labels.two = 2, self.status.message = "kept" """,
    )
    found = await lab.until("pod", "web", lambda found: found["status"]["message"] == "kept")
    assert labels(found) == {"one": "1", "two": "2"}
    await lab.patch("pod", "web", annotations={"two": "off"})
    found = await lab.until("pod", "web", lambda found: "message" not in found["status"])
    assert labels(found) == {"one": "1"}


@pytest.mark.parametrize(("policy", "stays"), [(None, True), ("Delete", False)])
async def test_deletion_policy_decides_what_outlives_the_rule(lab, policy, stays):
    await lab.create("configmap", "target")
    await lab.create("secret", "a", labels=ON)
    await lab.rule(resourceKind="secrets", reconcile=f"{MIRROR};{LABEL}", deletionPolicy=policy)
    await lab.until("configmap", "target", labels)
    await lab.delete("dynamicoperator", "rule")
    await lab.gone("dynamicoperator", "rule")
    assert bool(await lab.get("configmap", "a")) == stays
    assert labels(await lab.get("configmap", "target")) == (ON if stays else {})


async def test_a_rule_made_again_resumes_its_ownership_and_another_does_not(lab):
    await lab.create("secret", "a", labels=ON)
    await lab.rule(resourceKind="secrets", reconcile=MIRROR)
    await lab.until("configmap", "a")
    await lab.delete("dynamicoperator", "rule")
    await lab.gone("dynamicoperator", "rule")
    await lab.rule("other", resourceKind="secrets", reconcile=MIRROR, reason="Conflict")
    await lab.delete("dynamicoperator", "other")
    await lab.gone("dynamicoperator", "other")
    await lab.rule(resourceKind="secrets", reconcile=MIRROR)
    await lab.at_rest()
    await lab.patch("secret", "a", labels={"mirror": None})
    await lab.gone("configmap", "a")


async def test_a_suspended_rule_prunes_nothing_until_it_is_resumed(lab):
    await lab.create("secret", "a", labels=ON)
    await lab.rule(resourceKind="secrets", reconcile=MIRROR)
    await lab.until("configmap", "a")
    await lab.edit(suspend=True)
    await lab.patch("secret", "a", labels={"mirror": None})
    await lab.at_rest()
    assert await lab.get("configmap", "a")
    await lab.edit(suspend=False)
    await lab.gone("configmap", "a")


async def test_prunes_count_against_the_delete_limit(lab):
    for name in "abc":
        await lab.create("secret", name, labels=ON)
    await lab.rule(resourceKind="secrets", reconcile=MIRROR, deleteLimit={"count": 1, "per": "1d"})
    await lab.has("configmaps", "abc")
    await lab.edit(reconcile="RETURN 1", reason="DeleteLimitReached")
    await lab.at_rest()
    assert len(await lab.names("configmaps")) == 2


async def test_it_wakes_when_a_comparison_with_the_clock_flips(lab):
    await lab.rule(
        resourceKind="secrets",
        reconcile="MATCH (self) WHERE self.metadata.annotations.until < datetime() DELETE self",
    )
    until = int(time.time()) + 1
    await lab.create(
        "secret", "a", annotations={"until": datetime.fromtimestamp(until, UTC).isoformat()}
    )
    await lab.gone("secret", "a")
    assert time.time() > until
    await lab.at_rest()
    assert (await lab.runs(2))["runs"] == 2


async def test_two_rules_that_fight_are_slowed_and_say_so(lab):
    await lab.create("secret", "a")
    for name in ("left", "right"):
        await lab.rule(
            name, resourceKind="secrets", reconcile=f'SET self.metadata.labels.side = "{name}"'
        )

    async def slowed():
        rules = [await lab.get("dynamicoperator", name) for name in ("left", "right")]
        return [rule for rule in rules if ready_condition(rule)["reason"] == "Slowed"]

    rule, *_ = await eventually(slowed)
    assert f"keeps writing Secret {lab.namespace}/a" in ready_condition(rule)["message"]
    await lab.at_rest()
    assert writes(lab, "secrets") < 30


async def test_a_rule_that_creates_and_deletes_one_object_is_slowed(lab):
    await lab.create("secret", "a")
    query = 'MERGE (:ConfigMap {name: "x"}); MATCH (c:ConfigMap {name: "x"}) DELETE c'
    await lab.rule(resourceKind="secrets", reconcile=query, reason="Slowed")


async def test_a_runaway_query_times_out_and_delays_no_other_rule(lab):
    digits = list(range(200))
    runaway = f"WITH {digits} AS l RETURN " + "any(a IN l WHERE " * 5 + "a < 0" + ")" * 5
    await lab.rule("other", resourceKind="configmaps", onCreate="CREATE (:sa {name: self.name})")
    for name in "abcdef":
        await lab.create("secret", name)
    await lab.rule(resourceKind="secrets", onCreate=runaway, timeout="1h")
    await lab.create("configmap", "served")
    await lab.until("serviceaccount", "served")
    assert (await lab.get("dynamicoperator", "rule"))["status"]["runs"] == 0
    rule = await lab.edit(timeout="1s", reason="Timeout")
    assert "onCreate: ran for more than 1s (spec.timeout)" in ready_condition(rule)["message"]
    await lab.edit(onCreate="RETURN 1")


async def test_a_mark_does_not_get_an_object_pruned_that_the_rule_never_managed_to_create(lab):
    await lab.create("secret", "a", labels=ON)
    refused = (
        'MATCH (self {mirror: "yes"}) MERGE (:ConfigMap {name: "a", data: {"not a key": "1"}})'
    )
    await lab.rule(resourceKind="secrets", reconcile=refused, reason="Invalid")
    await lab.stop()
    mark = f"rule {lab.namespace}/rule for {lab.namespace}/a"
    await lab.create("configmap", "a", annotations={"kubewright.dev/owner": mark})
    await lab.patch("secret", "a", labels={"mirror": None})
    await lab.start()
    await lab.judged(reason="Watching")
    await lab.at_rest()
    assert await lab.get("configmap", "a")
