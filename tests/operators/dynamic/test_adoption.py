"""`adopt`, and the annotation that decides what is pruned."""

import asyncio
import json

import pytest

from tests.e2e.harness.cluster import Cluster
from tests.operators.dynamic.lab import ready_condition, workload

ACCOUNTS = {"resourceKind": "serviceaccounts", "selector": {"matchLabels": {"app": "a"}}}
WEB = """
    MERGE (:ConfigMap {name: "web", data: {mode: "on"}})
    MERGE (:Service {name: "web", spec: {selector: {app: "web"}, ports: [{port: 80}]}})
    MERGE (:Deployment {name: "web", spec: {selector: {matchLabels: {app: "web"}}, template: {
      metadata: {labels: {app: "web"}}, spec: {containers: [{name: "main", image: "app:1"}]}}}})"""
KINDS = ("configmap", "service", "deployment")


@pytest.fixture(autouse=True)
async def watched(lab):
    await lab.create("serviceaccount", "a", labels={"app": "a"})


async def helm_install(lab, folder, flag):
    deployment = workload("web", 3) | {"apiVersion": "apps/v1", "kind": "Deployment"}
    deployment["spec"]["template"]["metadata"]["labels"]["helm.sh/chart"] = "web-1.0.0"
    named = {"apiVersion": "v1", "metadata": {"name": "web"}}
    service = {"kind": "Service", "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}}
    settings = {"kind": "ConfigMap", "data": {"mode": "on", "old": "x"}}
    (folder / "templates").mkdir()
    (folder / "Chart.yaml").write_text("apiVersion: v2\nname: web\nversion: 1.0.0\n")
    for each in (deployment, named | service, named | settings):
        (folder / f"templates/{each['kind']}.yaml").write_text(json.dumps(each))
    helm = Cluster(lab.sandbox.kubeconfig, "").helm
    await asyncio.to_thread(helm, "install", "web", folder, "-n", lab.namespace, flag)


async def identities(lab):
    found = {kind: await lab.get(kind, "web") for kind in KINDS}
    uids = [each["metadata"]["uid"] for each in found.values()]
    return uids, found["service"]["spec"], found["deployment"]["spec"]


async def marked_as(lab, rule):
    def is_marked(obj):
        return f"/{rule} for" in obj["metadata"]["annotations"]["kubewright.dev/owner"]

    for kind in KINDS:
        await lab.until(kind, "web", is_marked)
    await lab.judged(rule, "Watching")
    await lab.at_rest()


@pytest.mark.parametrize("flag", ["--server-side=true", "--server-side=false"])
async def test_what_helm_installed_is_adopted_with_no_restart(lab, tmp_path, flag):
    await helm_install(lab, tmp_path, flag)
    before = await identities(lab)
    rule = await lab.rule(**ACCOUNTS, reconcile=WEB, reason="Conflict")
    assert "spec.adopt" in ready_condition(rule)["message"]

    plan = await lab.kubewright("plan", "-f", **ACCOUNTS, reconcile=WEB, adopt=True)
    assert plan.count("web is adopted") == 3
    removed = [line.strip("- ") for line in plan.splitlines() if line.startswith("- ")]
    assert [line for line in removed if not line.startswith(("mode", "annotations"))] == ["old: x"]

    await lab.edit(adopt=True)
    await marked_as(lab, "rule")
    assert await identities(lab) == before
    assert len(await lab.names("replicaset")) == 1
    assert (await lab.get("configmap", "web"))["data"] == {"mode": "on"}
    assert "web is adopted" in await lab.told("rule", "Adopted")

    await lab.patch("serviceaccount", "a", labels={"app": None})
    for kind in KINDS:
        await lab.gone(kind, "web")


async def test_a_renamed_rule_takes_over_once_the_old_one_has_gone(lab):
    query = WEB + ' KEEP self.metadata.labels.tier = "one", self.metadata.labels.zone = "x"'
    await lab.rule("old", **ACCOUNTS, reconcile=query)
    await marked_as(lab, "old")
    before = await identities(lab)
    rule = await lab.rule("new", **ACCOUNTS, reconcile=query, adopt=True, reason="Conflict")
    assert f"belongs to rule {lab.namespace}/old" in ready_condition(rule)["message"]
    await lab.delete("dynamicoperator", "old")
    await marked_as(lab, "new")
    assert await identities(lab) == before

    edited = WEB.replace("mode:", "other:") + ' KEEP self.metadata.labels.tier = "two"'
    await lab.edit("new", reconcile=edited)
    await lab.until("configmap", "web", lambda each: each["data"] == {"other": "on"})
    kept = {"app": "a", "tier": "two"}
    await lab.until("serviceaccount", "a", lambda each: each["metadata"]["labels"] == kept)


async def test_what_a_controller_or_the_cluster_owns_is_never_adopted(lab):
    boss = await lab.create("secret", "boss")
    owner = {"apiVersion": "v1", "kind": "Secret", "name": "boss", "controller": True}
    owners = [owner | {"uid": boss["metadata"]["uid"]}]
    await lab.create("configmap", {"metadata": {"name": "child", "ownerReferences": owners}})
    await lab.create("configmap", "marked", annotations={"kubewright.dev/owner": "a.example/x"})
    query = 'UNWIND ["child", "marked"] AS name MERGE (:ConfigMap {name: name, data: {a: "1"}})'
    await lab.rule(**ACCOUNTS, reconcile=query, adopt=True, reason="Conflict")
    await lab.edit(reconcile='MERGE (:Namespace {name: "kube-public"})', reason="NameTaken")
    assert lab.writes("configmaps") + lab.writes("namespaces") == []


def annotated(kind, name, policy, more=""):
    annotations = f'{{"kubewright.dev/prune": "{policy}"}}'
    return f'MERGE (:{kind} {{name: "{name}", metadata: {{annotations: {annotations}}}{more}}}) '


async def test_the_annotation_keeps_a_child_or_prunes_what_holds_data(lab):
    disk = ', spec: {accessModes: ["ReadWriteOnce"], resources: {requests: {storage: "1Gi"}}}'
    scratch = f"{lab.namespace}-scratch"
    query = annotated("ConfigMap", "kept", "Never") + annotated("Namespace", scratch, "always")
    query += annotated("PersistentVolumeClaim", "cache", "always", disk)
    query += f'MERGE (:PersistentVolumeClaim {{name: "data"{disk}}})'
    await lab.rule(**ACCOUNTS, reconcile=query)
    await lab.has("pvc", {"cache", "data"})
    assert "ownerReferences" not in (await lab.get("configmap", "kept"))["metadata"]
    await lab.patch("pvc", "data", annotations={"kubewright.dev/prune": "always"})  # not the rule's

    await lab.patch("serviceaccount", "a", labels={"app": None})
    await lab.has("pvc", {"data"})
    await lab.until("namespace", scratch, lambda each: each["metadata"]["deletionTimestamp"])
    await lab.at_rest()
    assert await lab.names("configmap") == {"kept"}
    assert len(lab.requests("delete", resource="persistentvolumeclaims")) == 1


async def test_a_misspelt_annotation_is_refused(lab):
    rule = await lab.rule(**ACCOUNTS, reconcile=annotated("Secret", "s", "nevre"), reason="Invalid")
    assert "never or always" in ready_condition(rule)["message"]
    assert await lab.names("secret") == set()
