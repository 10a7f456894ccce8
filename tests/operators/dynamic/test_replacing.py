"""A change that the server refuses as immutable: what a rule replaces, and what it never does."""

import pytest

from kubewright.kube.api.writer import ApiWriter
from kubewright.model.changes import Apply
from kubewright.model.errors import Unavailable
from tests.operators.dynamic.lab import WRITES, ready_condition
from tests.support import apply, eventually

COPY = """MATCH (src:Secret {name: "source"})
          MERGE (:Secret {name: "copy", type: src.type, data: src.data})"""
POD = 'spec: {restartPolicy: "%s", containers: [{name: "a", image: %s}]}'
PODS = """spec: {replicas: 0, selector: {matchLabels: {app: $v}},
                 template: {metadata: {labels: {app: $v}}, %s}}"""
SERVER = PODS % (POD % ("Always", '"a"'))


async def stating(lab, query, **spec):
    """`$v` in the query is a label of the watched object, at first "one"."""
    await lab.create("serviceaccount", "watched", labels={"v": "one"})
    selector = {"matchExpressions": [{"key": "v", "operator": "Exists"}]}
    query = query.replace("$v", "self.metadata.labels.v")
    await lab.rule(resourceKind="serviceaccounts", selector=selector, reconcile=query, **spec)


async def copying(lab, **spec):
    await lab.create("secret", "source", type="example/old", stringData={"token": "old"})
    await stating(lab, COPY, **spec)
    return await lab.until("secret", "copy")


async def remake_source(lab, type="example/new"):
    await lab.delete("secret", "source")
    return await lab.create("secret", "source", type=type, stringData={"key": "new"})


def uid(obj):
    return obj["metadata"]["uid"]


async def test_a_copy_follows_a_source_that_is_made_again_with_another_type(lab):
    await copying(lab)
    source = await remake_source(lab)
    copy = await lab.until("secret", "copy", lambda it: it["type"] == "example/new")
    assert copy["data"] == source["data"]
    await lab.judged(reason="Watching")
    rehearsal, delete, create = lab.requests(*WRITES, resource="secrets")[-3:]
    assert (rehearsal.verb, delete.verb, create.code) == ("create", "delete", 201)
    assert "dryRun=All" in rehearsal.uri
    await lab.patch("serviceaccount", "watched", labels={"v": None})
    await lab.gone("secret", "copy")


async def test_a_copy_that_someone_edits_and_makes_immutable_is_replaced(lab):
    made = await copying(lab)
    await lab.patch("secret", "copy", data={"added": "MQ=="}, immutable=True)
    copy = await lab.until("secret", "copy", lambda it: uid(it) != uid(made))
    assert copy["data"] == made["data"] and "immutable" not in copy


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("ConfigMap", "immutable: true, data: {v: $v}"),
        ("RoleBinding", 'roleRef: {apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: $v}'),
        ("Deployment", SERVER),
    ],
    ids=["ConfigMap", "RoleBinding", "Deployment"],
)
async def test_an_object_with_no_state_is_replaced(lab, kind, fields):
    await stating(lab, f'MERGE (:{kind} {{name: "it", {fields}}})')
    made = await lab.until(kind, "it")
    await lab.patch("serviceaccount", "watched", labels={"v": "two"})
    assert "'two'" in str(await lab.until(kind, "it", lambda it: uid(it) != uid(made)))
    await lab.judged(reason="Watching")


@pytest.mark.parametrize(
    ("kind", "query", "why"),
    [
        ("StatefulSet", f'MERGE (:sts {{name: "it", {SERVER}}})', "its pods"),
        (
            "Job",
            'MERGE (:Job {name: "it", spec: {template: {%s}}})' % (POD % ("Never", "$v")),
            "still running",
        ),
        (
            "Service",
            """MERGE (:Service {name: "it", spec: {ports: [{port: 80}],
                clusterIP: CASE $v WHEN "two" THEN "None" END}})""",
            "its address",
        ),
        (
            "Secret",
            """OPTIONAL MATCH (old:Secret {name: "it"})
               MERGE (:Secret {name: "it", type: $v, data: {k: coalesce(old.data.k, "MQ==")}})""",
            "no other copy",
        ),
    ],
    ids=["StatefulSet", "Job", "Service", "Secret that it reads"],
)
async def test_an_object_with_state_stays_and_the_rule_is_not_ready(lab, kind, query, why):
    await stating(lab, query)
    await lab.until(kind, "it")
    await lab.patch("serviceaccount", "watched", labels={"v": "two"})
    ready = ready_condition(await lab.judged(reason="Immutable"))
    assert ready["status"] == "False" and why in ready["message"]
    assert not lab.requests("delete")
    await lab.patch("serviceaccount", "watched", labels={"v": "one"})
    await lab.judged(reason="Watching")


async def test_nothing_is_deleted_if_the_new_object_would_be_refused(lab):
    query = 'MERGE (:Secret {name: "it", type: CASE $v WHEN "two" THEN "kubernetes.io/tls" END})'
    await stating(lab, query)
    made = await lab.until("secret", "it")
    await lab.patch("serviceaccount", "watched", labels={"v": "two"})
    ready = ready_condition(await lab.judged(reason="Invalid"))
    assert ready["status"] == "False" and "data[tls.crt]: required" in ready["message"]
    assert await lab.get("secret", "it") == made


async def test_a_policy_against_updates_is_not_got_round_by_replacing(lab):
    await stating(lab, 'MERGE (:ConfigMap {name: "it", data: {v: $v}})')
    made = await lab.until("configmap", "it")
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": lab.namespace}}
    updates = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"]}
    policy = {
        "matchConstraints": {
            "resourceRules": [updates | {"resources": ["configmaps"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}},
        },
        "validations": [{"expression": "false", "message": "this field is immutable"}],
    }
    binding = {"policyName": lab.namespace, "validationActions": ["Deny"]}
    apply(
        lab.sandbox,
        head | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )

    def in_force():
        label = f"-n {lab.namespace} label configmap/it a=b --dry-run=server"
        return lab.sandbox.kubectl(*label.split(), check=False).returncode

    await eventually(in_force)
    await lab.patch("serviceaccount", "watched", labels={"v": "two"})
    await lab.judged(reason="Invalid")
    assert await lab.get("configmap", "it") == made
    await lab.delete("validatingadmissionpolicy", lab.namespace)


async def test_a_replacement_counts_against_the_delete_limit(lab):
    await copying(lab, deleteLimit={"count": 1, "per": "1d"})
    await remake_source(lab)
    copy = await lab.until("secret", "copy", lambda it: it["type"] == "example/new")
    await remake_source(lab, "example/newer")
    await lab.judged(reason="DeleteLimitReached")
    assert await lab.get("secret", "copy") == copy


async def test_a_lagging_cache_replaces_nothing(lab, lag):
    await lab.create("configmap", "types", data={"one": "a", "two": "b"})
    query = """MATCH (c:ConfigMap {name: "types"})
               MERGE (:Secret {name: "it", type: c.data[$v], stringData: {v: $v}})"""
    await stating(lab, query)
    made = await lab.until("secret", "it")
    lag("configmaps")
    await lab.patch("configmap", "types", data={"two": "a"})
    await lab.patch("serviceaccount", "watched", labels={"v": "two"})
    assert uid(await lab.until("secret", "it", lambda it: it["data"] != made["data"])) == uid(made)


async def test_an_operator_that_dies_between_the_delete_and_the_create_heals(lab, monkeypatch):
    await copying(lab)
    write = ApiWriter.write

    async def creates_nothing(writer, change):
        if isinstance(change, Apply) and not change.before and change.ref.name == "copy":
            raise Unavailable("cut off")
        return await write(writer, change)

    with monkeypatch.context() as patch:
        patch.setattr(ApiWriter, "write", creates_nothing)
        await remake_source(lab)
        await lab.judged(reason="Unavailable")
        await lab.stop()
    assert not await lab.get("secret", "copy")
    await lab.start()
    await lab.until("secret", "copy", lambda it: it["type"] == "example/new")


async def test_a_rule_waits_for_a_replaced_object_that_a_finalizer_holds(lab):
    await copying(lab)
    await lab.patch("secret", "copy", {"metadata": {"finalizers": ["example.dev/hold"]}})
    await remake_source(lab)
    await lab.status(lambda status: "to go" in status["conditions"][0]["message"])
    await lab.patch("secret", "copy", {"metadata": {"finalizers": None}})
    await lab.until("secret", "copy", lambda it: it["type"] == "example/new")
    await lab.judged(reason="Watching")
