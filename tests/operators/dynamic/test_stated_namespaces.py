"""Rules that MERGE a Namespace and fill it."""

import pytest

from tests.operators.dynamic.lab import ready_condition
from tests.support import eventually

ADMIN = """(:%s {name: self.name, %s subjects: [{kind: "User", name: "tenant"}],
    roleRef: {apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view"}})"""
ENVIRONMENTS = f"""
UNWIND keys(self.metadata.annotations) AS ns
MERGE {ADMIN % ("RoleBinding", "namespace: ns,")}
MERGE (:Namespace {{name: ns}})
MERGE (:ResourceQuota {{name: "q", namespace: ns, spec: {{hard: {{pods: 1}}}}}});
UNWIND keys(self.metadata.annotations) AS ns
MATCH (account:sa {{name: "default", namespace: ns}})
KEEP account.automountServiceAccountToken = false
"""


async def tenant(lab, *namespaces, **spec):
    """A ClusterRole stands for it, since only a cluster-scoped object can own in any namespace."""
    label = {"tenant": lab.namespace}
    annotations = dict.fromkeys(namespaces, "")
    await lab.create("clusterrole", lab.namespace, labels=label, annotations=annotations)
    await lab.rule(resourceKind="clusterroles", selector={"matchLabels": label}, **spec)


async def test_nothing_is_put_into_someone_elses_namespace(lab):
    theirs, ours = await lab.new_namespace("theirs"), f"{lab.namespace}-ours"
    query = f"{ENVIRONMENTS}; MERGE {ADMIN % ('ClusterRoleBinding', '')}"
    await tenant(lab, theirs, ours, reconcile=query)
    ready = ready_condition(await lab.judged(reason="NameTaken"))
    assert ready["status"] == "False" and f"Namespace {theirs} exists" in ready["message"]
    assert await lab.names("rolebindings", ours) == {lab.namespace}
    assert not [each for each in lab.requests("create", "patch") if each.namespace == theirs]
    assert not await lab.get("clusterrolebinding", lab.namespace)
    await lab.patch("clusterrole", lab.namespace, annotations={theirs: None})
    await lab.judged(reason="Watching")


async def test_nor_into_one_that_the_cache_does_not_show_yet(lab, lag):
    ours = f"{lab.namespace}-ours"
    await tenant(lab, ours, reconcile=ENVIRONMENTS)
    await lab.until("resourcequota", f"{ours}/q")
    lag("namespaces")
    theirs = await lab.new_namespace("theirs")
    await lab.patch("clusterrole", lab.namespace, annotations={theirs: ""})
    await lab.judged(reason="NameTaken")
    assert not await lab.names("rolebindings", theirs)


async def test_a_handler_fills_only_a_namespace_that_it_made_for_that_object(lab):
    theirs, ours = await lab.new_namespace("theirs"), f"{lab.namespace}-ours"
    query = """UNWIND keys(self.metadata.annotations) AS ns MERGE (:Namespace {name: ns})
               MERGE (:ConfigMap {name: "c", namespace: ns, data: self.metadata.labels})"""
    await tenant(lab, ours, onCreate=query, onUpdate=query)
    await lab.until("configmap", f"{ours}/c")
    await lab.patch("clusterrole", lab.namespace, labels={"updated": "yes"})
    made = await lab.until("configmap", f"{ours}/c", lambda it: it["data"]["updated"])
    assert "ownerReferences" not in made["metadata"]
    await lab.patch("clusterrole", lab.namespace, annotations={theirs: ""})
    await lab.judged(reason="NameTaken")
    assert not await lab.names("configmaps", theirs)


@pytest.mark.parametrize("queries", [["reconcile"], ["onCreate", "onUpdate"]], ids="+".join)
async def test_a_namespace_that_create_found_is_filled_only_if_it_made_it(lab, queries):
    theirs, ours = await lab.new_namespace("theirs"), f"{lab.namespace}-ours"
    shared = await lab.new_namespace("shared")
    query = f"""CREATE (:Namespace {{name: "{shared}"}})
               MERGE (:ConfigMap {{name: "c", namespace: "{shared}"}});
               UNWIND keys(self.metadata.annotations) AS ns CREATE (:Namespace {{name: ns}})
               MERGE (:ConfigMap {{name: "c", namespace: ns, data: self.metadata.labels}})"""
    await tenant(lab, ours, **dict.fromkeys(queries, query))
    await lab.until("configmap", f"{shared}/c")
    await lab.until("configmap", f"{ours}/c")
    await lab.patch("clusterrole", lab.namespace, labels={"updated": "yes"})
    await lab.until("configmap", f"{ours}/c", lambda it: it["data"]["updated"])
    await lab.patch("clusterrole", lab.namespace, annotations={theirs: ""})
    await lab.judged(reason="NameTaken")
    assert not await lab.names("configmaps", theirs)


@pytest.mark.parametrize("how", ["no longer stated", "the object goes", "the rule goes"])
async def test_a_namespace_that_is_left_keeps_what_the_rule_put_in_it(lab, how):
    ours = f"{lab.namespace}-ours"
    outside = """; UNWIND keys(self.metadata.annotations) AS ns MERGE (:ConfigMap {name: ns})"""
    await tenant(lab, ours, reconcile=ENVIRONMENTS + outside, deletionPolicy="Delete")
    await lab.until("sa", f"{ours}/default", lambda it: not it["automountServiceAccountToken"])
    await lab.until("configmap", ours)
    if how == "no longer stated":
        await lab.patch("clusterrole", lab.namespace, annotations={ours: None})
    elif how == "the object goes":
        await lab.delete("clusterrole", lab.namespace)
    else:
        await lab.delete("dynamicoperator", "rule")
    await lab.gone("configmap", ours)

    async def said():
        return [each for each in await lab.events() if each["reason"] == "NamespaceLeft"]

    (event,) = await eventually(said)
    assert f"Namespace {ours} is no longer stated" in event["message"]
    await lab.restart()
    await lab.at_rest()
    assert "ownerReferences" not in (await lab.get("resourcequota", f"{ours}/q"))["metadata"]
    assert await lab.names("rolebindings", ours) == {lab.namespace}
    assert (await lab.get("sa", f"{ours}/default"))["automountServiceAccountToken"] is False


async def test_contents_are_pruned_only_while_their_namespace_is_stated(lab):
    ours = f"{lab.namespace}-ours"

    def query(*names, namespace):
        stated = [f'MERGE (:Namespace {{name: "{ours}"}})'] * namespace
        stated += [f'MERGE (:Secret {{name: "{name}", namespace: "{ours}"}})' for name in names]
        return " ".join(stated) or "RETURN 1"

    await tenant(lab, reconcile=query("a", "b", namespace=True))
    await lab.has("secrets", "ab", ours)
    await lab.edit(reconcile=query("a", namespace=True))
    await lab.has("secrets", "a", ours)
    for names in (["a"], []):
        runs = (await lab.runs(1))["runs"]
        await lab.edit(reconcile=query(*names, namespace=False))
        await lab.runs(runs + 1)
        await lab.at_rest()
    assert await lab.names("secrets", ours) == {"a"}
