"""A tenant's policy blocks, changes and learns nothing beyond its ServiceAccount's rights."""

from tests.harness.server import connect, ready_condition
from tests.operators.dynamic.lab import pod, workload
from tests.policies.lab import NO_BAD_KEYS, NO_LATEST, configmap, policy, stored_reports
from tests.support import eventually

READ = "get list watch"
KEYS = {"resourceKind": "configmaps", "validate": NO_BAD_KEYS, "serviceAccountName": "tenant"}


async def test_a_tenant_may_only_audit(lab):
    def may(group, resource, verbs):
        return {"apiGroups": [group], "resources": [resource], "verbs": verbs}

    user = f"tenant-{lab.namespace}"
    rights = [may("cyphernetes-operator.cyphernet.es", "*", ["*"]), may("", "*", ["impersonate"])]
    await lab.bind("Role", "tenant", rights, {"kind": "User", "name": user})
    deny, mutate = {"enforcement": "Deny"}, {"mutate": "SET self.data.a = 1"}
    async with connect(lab.sandbox.kubeconfig_for(user)) as tenant:

        async def refusal(**spec):
            return await lab.refusal("dynamicoperator", policy(**KEYS, **spec), client=tenant)

        async def is_allowed(**spec):
            return await refusal(**spec) == ""

        await eventually(is_allowed)
        assert await is_allowed(enforcement="Audit")
        for spec in (deny, {"enforcement": "Warn"}, deny | {"dryRun": True}):
            assert "create on validatingwebhookconfigurations" in await refusal(**spec)
        webhooks = [
            may("admissionregistration.k8s.io", "validatingwebhookconfigurations", ["create"])
        ]
        await lab.bind("ClusterRole", user, webhooks, {"kind": "User", "name": user})
        await eventually(lambda: is_allowed(**deny))
        assert "create on mutatingwebhookconfigurations" in await refusal(**mutate)


async def test_a_rule_judges_only_what_its_account_may_list(lab):
    other = await lab.new_namespace("other")
    await lab.create("cm", configmap(f"{other}/private", "bad-secret-plan"))
    await lab.account("tenant", ("", "configmaps", READ))
    rule = await lab.rule(reason="Forbidden", **KEYS, namespace="", enforcement="Deny")
    assert "configmaps" in ready_condition(rule)["message"]
    assert await lab.entries() == {} and await stored_reports(lab.client) == []
    assert await lab.refusal("cm", configmap(f"{other}/new", "bad")) == ""

    await lab.edit(namespace=lab.namespace)
    assert "bad is bad" in await lab.refusal("cm", configmap("new", "bad"))
    assert await lab.refusal("cm", configmap(f"{other}/new", "bad")) == ""

    await lab.edit(reason="Forbidden", namespace=other)
    assert "bad is bad" in await lab.refusal("cm", configmap("new", "bad"))
    assert await lab.refusal("cm", configmap(f"{other}/new", "bad")) == ""

    prying = (
        f'MATCH (c:ConfigMap {{namespace: "{other}"}}) RETURN toString(keys(c.data)) AS message'
    )
    rule = await lab.edit(reason="NoVerdict", namespace=lab.namespace, validate=prying)
    said = await lab.refusal("cm", configmap("new"))
    assert "no verdict: Forbidden" in said and other not in said
    results = await eventually(lab.results)
    assert {each["result"] for each in results} == {"error"}
    assert "secret-plan" not in str([rule, results, await lab.list("core.events")])


async def test_what_others_were_just_admitted_is_not_shown_to_it(lab, lag):
    other = await lab.new_namespace("other")
    await lab.account("tenant", ("", "configmaps", READ))
    listing = 'MATCH (c:ConfigMap) WHERE c.name != self.name RETURN "sees " + c.name AS message'
    await lab.rule(**KEYS | {"validate": listing}, enforcement="Deny")
    await lab.rule(
        "admin", **KEYS | {"serviceAccountName": None}, enforcement="Deny", namespace=other
    )
    caught_up = lag("configmaps")
    await lab.create("cm", configmap(f"{other}/private"))
    said = await lab.refusal("cm", configmap("probe"))
    assert "sees kube-root-ca.crt" in said and "private" not in said
    caught_up.set()


async def test_a_workload_that_it_may_not_list_is_judged_by_its_pods(lab, clock):
    await lab.account("tenant", ("", "pods", READ))
    spec = {"resourceKind": "pods", "validate": NO_LATEST, "enforcement": "Deny"}
    await lab.rule(**KEYS | spec)
    status = await lab.status(lambda status: status["notices"])
    assert "may not list replicasets.apps, deployments.apps" in status["notices"][0]["message"]
    bad = workload("web", 0, containers=pod("p", image="app:latest")["spec"]["containers"])
    assert await lab.refusal("deploy", bad) == ""
    assert "app:latest" in await lab.refusal("pod", pod("p", image="app:latest"))

    more = [{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": READ.split()}]
    account = {"kind": "ServiceAccount", "name": "tenant", "namespace": lab.namespace}
    await lab.bind("Role", "more", more, account)

    async def is_refused():
        clock.advance(10)
        return "app:latest" in await lab.refusal("deploy", bad)

    await eventually(is_refused)


async def test_a_status_cannot_choose_what_is_enforced(lab):
    await lab.account("tenant", ("", "configmaps", READ))
    await lab.rule(reason="InvalidQuery", **KEYS | {"validate": "RETURN 1 AS m"})
    await lab.patch("dynamicoperator", "rule", status={"enforcedGeneration": 7})
    await lab.restart()
    await lab.status(lambda status: "enforcedGeneration" not in status)
    assert await lab.entries() == {}
