"""Findings in the running cluster: reports, Events, counts and metrics."""

import json

from kubewright.model.objects import owner_reference
from kubewright.operators.dynamic.enforcement.report_kinds import (
    CLUSTER_REPORTS,
    REPORTS,
    report_crds,
)
from kubewright.operators.dynamic.enforcement.reports import MOST_LISTED
from tests.operators.dynamic.lab import pod, workload
from tests.policies.lab import NO_BAD_KEYS, NO_LATEST, configmap, stored_reports
from tests.support import eventually, install

KEYS = {"resourceKind": "configmaps", "validate": NO_BAD_KEYS}
SELECTS_NOTHING = """
MATCH (self) WHERE NOT (self)->(:Pod)
RETURN "selects nothing" AS message, "spec.selector" AS path, "HIGH" AS severity, 0 AS pods
"""


def service(name):
    return {
        "metadata": {"name": name},
        "spec": {"selector": {"app": name}, "ports": [{"port": 80}]},
    }


async def test_a_finding_follows_what_it_rests_on_with_no_rescan(lab):
    made = await lab.create("service", service("web"))
    await lab.create("service", service("db"))
    await lab.create("pod", pod("db", {"app": "db"}))
    await lab.rule(resourceKind="services", validate=SELECTS_NOTHING, description="Why.")
    (result,) = await lab.reported("fail Service web: selects nothing")
    about = {"apiVersion": "v1", "kind": "Service", "namespace": lab.namespace, "name": "web"}
    assert result.pop("timestamp")["seconds"] > 0
    assert result == {
        "source": "kubewright",
        "policy": f"{lab.namespace}/rule",
        "rule": "rule",
        "result": "fail",
        "severity": "high",
        "message": "selects nothing",
        "resources": [about | {"uid": made["metadata"]["uid"], "fieldPath": "spec.selector"}],
        "properties": {"description": "Why.", "pods": "0"},
    }
    (report,) = await stored_reports(lab.client, lab.namespace)
    assert report["summary"] == {"pass": 1, "fail": 1, "warn": 0, "error": 0, "skip": 0}
    assert "selects nothing" in await lab.told("web", "PolicyViolation")
    await lab.counted(fail=1, pass_=1)
    assert (await lab.kubectl("get", "dynamicoperators")).stdout.split("\n")[0].count("FINDINGS")
    labels = {"rule": f"{lab.namespace}/rule", "severity": "high"}
    assert lab.context.registry.get_sample_value("kubewright_findings", labels) == 1

    lists = len(lab.requests("list"))
    await lab.create("pod", pod("web", {"app": "web"}))
    await lab.reported()
    await lab.patch("pod", "db", labels={"app": "moved"})
    await lab.reported("fail Service db: selects nothing")
    await lab.delete("service", "db")
    await lab.reported()
    await lab.counted(fail=0, pass_=1)
    assert len(lab.requests("list")) == lists


async def test_a_settled_cluster_causes_no_writes_nor_does_a_restart(lab, clock):
    for name in "abc":
        await lab.create("cm", configmap(name, "bad1", "bad2"))
    await lab.rule(**KEYS)
    await lab.counted(fail=6)
    await lab.at_rest()
    before = lab.writes()
    await lab.patch("cm", "a", labels={"unread": "1"})
    await lab.patch("cm", "b", data={"good": "x"})
    clock.advance(7200)
    await lab.at_rest()
    await lab.restart()
    await lab.at_rest()
    assert lab.writes() == before

    await lab.stop()
    await lab.delete("cm", "a")
    await lab.patch("cm", "b", data={"bad1": None, "bad2": None, "bad3": "x"})
    await lab.start()
    await lab.reported(*(f"fail ConfigMap {n}: bad{k} is bad" for n, k in ("c1", "c2", "b3")))
    await lab.at_rest()
    assert [each["count"] for each in await lab.events("c")] == [1, 1]


async def test_a_finding_appears_when_a_time_comparison_flips(lab, clock):
    old = 'WITH self WHERE age(self) > duration("1h") RETURN "old" AS message'
    await lab.create("secret", "token")
    await lab.rule(resourceKind="secrets", validate=old)
    await lab.counted(fail=0, pass_=1)
    clock.advance(3605)
    await lab.reported("fail Secret token: old")


async def test_the_topmost_owner_is_reported_once(lab):
    named = NO_LATEST.replace("RETURN c.name", 'RETURN self.name + ": " + c.name')
    latest = [{"name": "main", "image": "app:latest"}]
    await lab.create("deploy", workload("web", 3, containers=latest))
    await lab.create("deploy", workload("good", 2))
    await lab.create("pod", pod("bare", image="app:latest"))

    async def pods(count):
        found = await lab.names("pod")
        return len(found) == count and sorted(found)

    names = await eventually(lambda: pods(6))
    await lab.rule(resourceKind="pods", validate=named)
    bare, web = (
        "fail Pod bare: bare: main runs app:latest",
        "fail Deployment web: web: main runs app:latest",
    )
    await lab.reported(bare, web)
    await lab.counted(fail=2, pass_=1)

    debug = {"spec": {"ephemeralContainers": [{"name": "debug", "image": "sh:latest"}]}}
    assert await lab.patch_refusal("pod", names[1], debug, "/ephemeralcontainers") == ""
    await lab.reported(bare, web, "fail Deployment good: good: debug runs sh:latest")
    await lab.counted(fail=3, pass_=0)

    await lab.delete("pod", names[1])
    mended = workload("web", 0)["spec"]
    await lab.patch("deploy", "web", spec=mended)
    await lab.reported(bare)
    await lab.counted(fail=1, pass_=2)


async def test_a_pods_findings_follow_its_owners(lab):
    def owned(obj, owner):
        reference = owner_reference(owner, lab.namespace) | {"controller": True}
        return obj | {"metadata": obj["metadata"] | {"ownerReferences": [reference]}}

    async def template(name, owner=None):
        """No controller acts on a PodTemplate."""
        stated = {"metadata": {"name": name}, "template": {"spec": pod("")["spec"]}}
        return await lab.create("podtemplate", owned(stated, owner) if owner else stated)

    middle = await template("middle", await template("top"))
    await lab.create("pod", owned(pod("p", image="app:latest"), middle))
    exemptions = [{"selector": {"matchLabels": {"spared": "yes"}}}]
    await lab.rule(resourceKind="pods", validate=NO_LATEST, exemptions=exemptions)
    await lab.reported("fail PodTemplate top: main runs app:latest")
    await lab.patch("podtemplate", "top", labels={"spared": "yes"})
    await lab.reported("skip PodTemplate top: main runs app:latest")
    await lab.patch("podtemplate", "middle", metadata={"ownerReferences": None})
    await lab.reported("fail PodTemplate middle: main runs app:latest")


async def test_reports_are_repaired_and_go_with_the_rule(lab):
    await lab.create("cm", configmap("a", "bad"))
    await lab.rule(**KEYS)
    only = {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}}
    await lab.rule("cluster", resourceKind="ns", selector=only, validate='RETURN "x" AS message')
    await lab.reported(f"fail Namespace {lab.namespace}: x", namespace="")
    for damage in (
        lambda name: lab.patch("reps", name, results=[]),
        lambda name: lab.delete("reps", name),
    ):
        await lab.reported("fail ConfigMap a: bad is bad")
        (report,) = await stored_reports(lab.client, lab.namespace)
        await damage(report["metadata"]["name"])
    await lab.reported("fail ConfigMap a: bad is bad")

    await lab.edit(reason="Suspended", suspend=True)
    await lab.reported("fail ConfigMap a: bad is bad")
    await lab.delete("dynamicoperator", "rule")
    await lab.gone("dynamicoperator", "rule")
    assert await lab.results() == []

    await lab.stop()
    await lab.patch("dynamicoperator", "cluster", metadata={"finalizers": None})
    await lab.delete("dynamicoperator", "cluster")
    await lab.start()
    await lab.reported(namespace="")


async def test_another_tools_crd_is_used_as_it_is(lab):
    await lab.kubectl("delete", "crd", REPORTS.resource, CLUSTER_REPORTS.resource)
    theirs = report_crds()[0]
    theirs["spec"]["names"]["categories"] = ["theirs"]
    install(lab.sandbox, theirs)
    before = await lab.get("crd", REPORTS.resource)
    await lab.create("cm", configmap("a", "bad"))
    await lab.rule(**KEYS)
    await lab.reported("fail ConfigMap a: bad is bad")
    assert await lab.get("crd", REPORTS.resource) == before

    await lab.kubectl("delete", "crd", REPORTS.resource)
    await lab.reported("fail ConfigMap a: bad is bad")


async def test_an_error_is_reported_and_is_no_pass(lab):
    failing = 'WITH self WHERE 1 / toInteger(self.data.n) < 0 RETURN "negative" AS message'
    await lab.create("cm", "zero", data={"n": "0"})
    await lab.rule(reason="NoVerdict", resourceKind="configmaps", validate=failing)
    status = await lab.counted(error=1, fail=0)
    assert "zero" in status["recentFailures"][0]["object"] + status["recentFailures"][-1]["object"]
    (result,) = await eventually(lab.results)
    assert result["result"] == "error"
    await lab.patch("cm", "zero", data={"n": "1"})
    await lab.reported()
    await lab.judged(reason="Watching")


async def test_100000_findings_are_counted_and_no_report_nears_the_limit(lab):
    many = """
        UNWIND range(1, toInteger(coalesce(self.data.findings, "0"))) AS n
        RETURN toString(n) + self.data.text AS message
    """
    for n in range(100):
        await lab.create("cm", f"many-{n:03}", data={"findings": "1000", "text": "<&>" * 30})
    await lab.rule(resourceKind="configmaps", validate=many)
    status = await lab.counted(fail=100_000)
    await lab.at_rest()
    reports = await stored_reports(lab.client, lab.namespace)
    listed = sum(len(each["results"]) for each in reports)
    assert 1000 < listed <= MOST_LISTED and listed + status["findings"]["unlisted"] == 100_000
    for each in reports:
        path = f"/apis/{REPORTS.api_version}/namespaces/{lab.namespace}/reports/"
        stored = lab.sandbox.kubectl("get", "--raw", path + each["metadata"]["name"]).stdout
        assert len(stored.encode()) < 256 * 1024
        assert json.loads(stored)["summary"]["fail"] == len(each["results"])

    await lab.kubectl("delete", "cm", "--wait=false", *(f"many-{n:03}" for n in range(98)))
    await lab.counted(fail=2000, unlisted=0)
    await lab.at_rest()
    assert len(await lab.results()) == 2000
