"""On an object that a rule owns: what people add is removed, and what controllers keep stays."""

import pytest

from kubewright.kube.api.paths import object_path
from tests.operators.dynamic.lab import WRITES

WEB = """MERGE (:Deployment {name: "web", spec: {
    selector: {matchLabels: {app: "web"}},
    template: {metadata: {labels: {app: "web"}}, spec: {containers: [
      {name: "web", image: "web:1", env: [{name: "MODE", value: "on"}]}]}}}})"""
CONTAINER = "/spec/template/spec/containers/0"


async def owning(lab, query, kind, name):
    await lab.create("serviceaccount", "watched", labels={"watched": "yes"})
    selector = {"matchLabels": {"watched": "yes"}}
    await lab.rule(resourceKind="serviceaccounts", selector=selector, reconcile=query)
    return await lab.until(kind, name)


async def edit(lab, kind, name, manager, patch):
    """A list is a JSON patch, and a map a merge patch."""
    form = "json" if isinstance(patch, list) else "merge"
    return await lab.client.request(
        "PATCH",
        object_path(await lab.ref(kind, name)),
        params={"fieldManager": manager},
        body=patch,
        content_type=f"application/{form}-patch+json",
    )


def add(path, value):
    return {"op": "add", "path": path, "value": value}


async def rerun(lab):
    """Returns once the rule has looked at everything afresh."""
    await lab.at_rest()
    runs = (await lab.runs(1))["runs"]
    await lab.restart()
    await lab.runs(runs + 1)
    await lab.at_rest()


async def test_a_key_added_to_a_copy_is_removed_and_labels_stay(lab):
    await lab.create("secret", "source", stringData={"a": "1"})
    query = """MATCH (src:Secret {name: "source"})
               MERGE (:Secret {name: "copy", type: src.type, data: src.data})"""
    made = await owning(lab, query, "secret", "copy")
    shared = {"labels": {"theirs": "1"}, "annotations": {"theirs": "1"}}
    for manager in ("kubectl-edit", "alice"):
        await edit(lab, "secret", "copy", manager, {"data": {"b": "Mg=="}, "metadata": shared})
        copy = await lab.until("secret", "copy", lambda it: it["data"] == made["data"])
    assert copy["metadata"]["labels"]["theirs"] == copy["metadata"]["annotations"]["theirs"] == "1"
    assert copy["metadata"]["uid"] == made["metadata"]["uid"]


@pytest.mark.parametrize(
    ("kind", "stated", "patches"),
    [
        (
            "NetworkPolicy",
            'spec: {podSelector: {}, policyTypes: ["Ingress"]}',
            [{"spec": {"ingress": [{}]}}, {"spec": {"podSelector": {"matchLabels": {"a": "b"}}}}],
        ),
        (
            "Service",
            'spec: {selector: {app: "web"}, ports: [{name: "web", port: 80}]}',
            [
                {"spec": {"selector": {"extra": "x"}}},
                {"spec": {"type": "NodePort"}},
                [add("/spec/ports/-", {"name": "debug", "port": 81})],
            ],
        ),
        (
            "RoleBinding",
            'roleRef: {apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "r"}',
            [{"subjects": [{"kind": "User", "name": "mallory"}]}],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isalpha() else "",
)
async def test_what_is_added_by_hand_to_a_spec_is_removed(lab, kind, stated, patches):
    def content(obj):
        return obj.get("spec"), obj.get("subjects"), obj["metadata"]["uid"]

    made = await owning(lab, f'MERGE (:{kind} {{name: "it", {stated}}})', kind, "it")
    for patch in patches:
        assert content(await edit(lab, kind, "it", "kubectl-patch", patch)) != content(made)
        await lab.until(kind, "it", lambda it: content(it) == content(made))
    await lab.judged(reason="Watching")


async def test_additions_to_a_pod_template_are_removed_even_if_made_during_downtime(lab):
    made = await owning(lab, WEB, "deployment", "web")
    from_field = {"name": "MODE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    for patch in (
        [add(f"{CONTAINER}/env/-", {"name": "DEBUG", "value": "1"})],
        [add("/spec/template/spec/containers/-", {"name": "shell", "image": "shell"})],
        [add(f"{CONTAINER}/imagePullPolicy", "Never"), add("/spec/paused", True)],
        [{"op": "replace", "path": f"{CONTAINER}/env/0", "value": from_field}],
    ):
        await edit(lab, "deployment", "web", "kubectl-edit", patch)
        await lab.until("deployment", "web", lambda it: it["spec"] == made["spec"])
    await lab.stop()
    await edit(lab, "deployment", "web", "k9s", [add("/spec/template/spec/hostPID", True)])
    await backdate(lab)
    await lab.start()
    await lab.until("deployment", "web", lambda it: it["spec"] == made["spec"])


async def backdate(lab, **annotations):
    """As if every edit so far had been made before this process started."""
    entries = (await lab.get("deployment", "web"))["metadata"]["managedFields"]
    old = [each | {"time": "2020-01-01T00:00:00Z"} for each in entries]
    metadata = {"managedFields": old, "annotations": annotations}
    return await edit(lab, "deployment", "web", "test", {"metadata": metadata})


async def test_an_upgrade_restarts_no_pods_for_an_addition_that_it_finds(lab):
    await owning(lab, WEB, "deployment", "web")
    await lab.stop()
    old = [add(f"{CONTAINER}/workingDir", "/old"), add("/spec/minReadySeconds", 1)]
    await edit(lab, "deployment", "web", "kubectl-set", old)
    found = await backdate(lab, **{"kubewright.dev/repairs-spec": None})
    await lab.start()
    await rerun(lab)
    assert (await lab.get("deployment", "web"))["spec"] == found["spec"]
    await edit(lab, "deployment", "web", "kubectl-edit", [add("/spec/template/spec/hostPID", True)])
    await lab.until("deployment", "web", lambda it: it["spec"] == found["spec"])


async def test_what_controllers_keep_stays_and_costs_no_write(lab):
    query = f"""{WEB}
        MERGE (:Service {{name: "web", spec: {{selector: {{app: "web"}}, ports: [{{port: 80}}]}}}})
        MERGE (:Secret {{name: "token", type: "kubernetes.io/service-account-token", data: {{}},
            metadata: {{annotations: {{`kubernetes.io/service-account.name`: self.name}}}}}})
        MERGE (:ClusterRole {{name: self.metadata.namespace, rules: [], aggregationRule: {{
            clusterRoleSelectors: [{{matchLabels: {{into: self.metadata.namespace}}}}]}}}})"""
    await owning(lab, query, "clusterrole", lab.namespace)
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    await lab.create(
        "clusterrole", f"{lab.namespace}-a", labels={"into": lab.namespace}, rules=rules
    )
    await lab.until("clusterrole", lab.namespace, lambda it: it["rules"] == rules)
    token = await lab.until("secret", "token", lambda it: it["data"]["token"])
    for command in ("scale deployment/web --replicas=0", "rollout restart deployment/web"):
        lab.sandbox.kubectl("-n", lab.namespace, *command.split())
    reload = [add(f"{CONTAINER}/env/-", {"name": "RELOADED", "value": "1"})]
    web = await edit(lab, "deployment", "web", "Reloader", reload)
    canary = {"spec": {"selector": {"hash": "1"}}}
    service = await edit(lab, "service", "web", "rollouts-controller", canary)
    await rerun(lab)

    def writes():
        owned = ("deployments", "services", "secrets", "clusterroles")
        return [each for each in lab.requests(*WRITES) if each.resource in owned]

    before = writes()
    await edit(lab, "deployment", "web", "kube-controller-manager", {"spec": {"replicas": 2}})
    await rerun(lab)
    assert writes() == before
    assert [each.resource for each in before].count("services") == 1
    assert (await lab.get("deployment", "web"))["spec"] == web["spec"] | {"replicas": 2}
    assert (await lab.get("service", "web"))["spec"] == service["spec"]
    assert (await lab.get("secret", "token"))["data"] == token["data"]
    assert (await lab.get("clusterrole", lab.namespace))["rules"] == rules
    held = (
        reflector.fields for cache in lab.context.caches.kinds() for reflector in cache.reflectors
    )
    assert not any(fields.tree and fields.reaches("metadata", "managedFields") for fields in held)


async def test_an_injected_ca_bundle_stays_though_the_rule_states_a_blank_one(lab):
    query = """MERGE (:ValidatingWebhookConfiguration {name: self.metadata.namespace, webhooks: [{
        name: "idle.example.dev", sideEffects: "None", admissionReviewVersions: ["v1"],
        clientConfig: {caBundle: "", service: {name: "none", namespace: "none"}}}]})"""
    kind, name = "validatingwebhookconfiguration", lab.namespace
    await owning(lab, query, kind, name)
    patch = [add("/webhooks/0/clientConfig/caBundle", "Y2E=")]
    injected = await edit(lab, kind, name, "cert-manager-cainjector", patch)
    await rerun(lab)
    assert (await lab.get(kind, name))["webhooks"] == injected["webhooks"]


async def test_what_a_rule_sets_or_keeps_on_an_owned_object_is_not_drift(lab):
    query = """MERGE (:ConfigMap {name: "it", data: {a: "1"}});
               MATCH (c:ConfigMap {name: "it"}) SET c.data.set = "1" """
    await owning(lab, query, "configmap", "it")
    await lab.rule(
        "other",
        resourceKind="configmaps",
        reconcile='MATCH (self {name: "it"}) KEEP self.data.kept = 1',
    )
    settled = await lab.until("configmap", "it", lambda it: len(it["data"]) == 3)
    await rerun(lab)
    assert await lab.get("configmap", "it") == settled
    assert len(lab.requests(*WRITES, resource="configmaps")) <= 4
