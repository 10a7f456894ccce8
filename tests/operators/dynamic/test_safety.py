"""Nothing is deleted by mistake."""

import pytest

from tests.operators.dynamic.lab import pod, ready_condition

SERVICE = {"ports": [{"port": 80}]}
POD_CLEANER = 'MATCH (p:Pod {name: "{{$.metadata.name}}"}) WHERE p.status.phase = "Failed" DELETE p'


async def test_not_for_a_mistyped_variable(lab):
    await lab.create("pod", pod("a"))
    rule = await lab.rule(
        resourceKind="pods",
        onCreate='MATCH (p:Pod) DELETE p;\nMATCH (pod:Pod) WHERE pdo.status.phase = "x" DELETE pod',
        reason="InvalidQuery",
    )
    assert ready_condition(rule)["message"] == (
        "onCreate: line 2, column 23: unknown variable pdo; did you mean pod?"
    )
    await lab.at_rest()
    assert await lab.names("pods") == {"a"}


async def test_not_for_a_forbidden_read(lab):
    await lab.account("limited", ("", "services", "get list watch delete"))
    await lab.create("service", "a", spec=SERVICE)
    rule = await lab.rule(
        resourceKind="services",
        serviceAccountName="limited",
        onCreate="MATCH (self) WHERE NOT (self)->(:core.Endpoints) DELETE self",
        reason="Forbidden",
    )
    wanted = '{"apiGroups": [""], "resources": ["endpoints"], "verbs": ["get", "list", "watch"]}'
    assert f"a Role in {lab.namespace}: {wanted}" in ready_condition(rule)["message"]
    assert await lab.names("services") == {"a"}


async def test_not_under_dry_run(lab):
    secret = await lab.create("secret", "a")
    await lab.create("configmap", "victim")
    rule = await lab.rule(
        resourceKind="secrets",
        dryRun=True,
        onCreate="""CREATE (:sa {name: "new"});
                    MATCH (s:sa {name: "new"}), (c:ConfigMap {name: "victim"})
                    SET s.metadata.labels.a = 1;
                    MATCH (c:ConfigMap {name: "victim"}) DELETE c""",
        onDelete="CREATE (:ConfigMap {name: self.name})",
        reason="DryRun",
    )
    status = await lab.runs(1)
    assert [(c["action"], c["object"].split()[0]) for c in reversed(status["wouldChange"])] == [
        ("created", "ServiceAccount"),
        ("patched", "ServiceAccount"),
        ("deleted", "ConfigMap"),
    ]
    assert await lab.get("secret", "a") == secret
    await lab.delete("secret", "a")
    status = await lab.runs(2)
    assert status["wouldChange"][0]["object"] == f"ConfigMap {lab.namespace}/a"
    assert status["changes"] == 0
    assert await lab.names("configmaps") == {"victim"}
    assert await lab.names("serviceaccounts") == {"default"}
    await lab.at_rest()
    assert not any(rule["metadata"]["uid"] in name for name in await lab.names("ruleledgers"))


async def test_what_a_dry_run_saw_is_handled_once_it_is_switched_off(lab):
    await lab.create("secret", "a")
    await lab.rule(resourceKind="secrets", dryRun=True, onCreate="CREATE (:cm {name: self.name})")
    await lab.runs(1)
    rule = await lab.edit(dryRun=False)
    await lab.until("configmap", "a")
    assert "wouldChange" not in rule["status"]


@pytest.mark.parametrize("since", ["changed", "recreated"])
@pytest.mark.parametrize(
    "query",
    [
        'MATCH (c:ConfigMap {name: "a"}) WHERE c.data.state = "done" DELETE c',
        'MATCH (c:ConfigMap {name: "a"}) WHERE c.data.state = "done" MATCH (p:Pod) DELETE p',
    ],
)
async def test_not_for_a_stale_view(lab, lag, since, query):
    await lab.create("configmap", "a", data={"state": "done"})
    await lab.create("pod", pod("p"))
    await lab.rule("warm", resourceKind="configmaps", onCreate="RETURN self.data")
    await lab.rule(resourceKind="secrets", onCreate=query)
    lag("configmaps")
    if since == "changed":
        await lab.patch("configmap", "a", data={"state": "busy"})
    else:
        await lab.delete("configmap", "a")
        await lab.create("configmap", "a")
    await lab.create("secret", "go")
    assert (await lab.runs(1))["errors"] == 0
    assert (await lab.names("configmaps"), await lab.names("pods")) == ({"a"}, {"p"})


@pytest.mark.parametrize(
    "query",
    [
        'MATCH (s:Secret {name: "{{$.metadata.name}}"}) DELETE s',
        "MATCH (c:ConfigMap {name: self.name}) DELETE c",
    ],
)
async def test_not_for_an_event_about_an_earlier_object_of_that_name(lab, lag, query):
    await lab.create("configmap", "a")
    await lab.create("secret", "a", labels={"doomed": "yes"})
    await lab.rule("warm", resourceKind="secrets", onCreate="RETURN self.metadata")
    await lab.runs(1, "warm")
    lag("secrets")
    await lab.delete("secret", "a")
    await lab.create("secret", "a")
    await lab.rule(
        resourceKind="secrets", selector={"matchLabels": {"doomed": "yes"}}, onCreate=query
    )
    await lab.runs(1)
    assert (await lab.names("secrets"), await lab.names("configmaps")) == ({"a"}, {"a"})


async def test_not_for_a_lagging_cache_that_makes_a_relative_look_absent(lab, lag):
    await lab.rule(
        resourceKind="secrets", onCreate="MATCH (self) WHERE NOT (self)->(:Pod) DELETE self"
    )
    await lab.create("secret", "unused")
    await lab.gone("secret", "unused")
    lag("pods")
    await lab.create("pod", pod("user", envFrom=[{"secretRef": {"name": "used"}}]))
    await lab.create("secret", "used")
    await lab.runs(2)
    assert await lab.names("secrets") == {"used"}


async def test_a_delete_that_rests_on_its_own_object_needs_no_live_read(lab):
    await lab.create("pod", pod("a"))
    await lab.rule(resourceKind="pods", onUpdate=POD_CLEANER)
    reads = lab.requests("get", "list", resource="pods")
    await lab.patch("pod", "a", status={"phase": "Failed"})
    await lab.gone("pod", "a")
    await lab.at_rest()
    assert lab.requests("get", "list", resource="pods") == reads


async def test_on_delete_does_not_guess_the_fields_of_an_object_that_it_never_saw_go(lab):
    await lab.create("configmap", "a")
    await lab.create("secret", "a", labels={"keep": "yes"})
    await lab.rule(
        resourceKind="secrets",
        onDelete="MATCH (c:cm {name: self.name}) WHERE self.metadata.labels.keep IS NULL DELETE c",
    )
    await lab.until("secret", "a", lambda secret: secret["metadata"]["finalizers"])
    await lab.stop()
    await lab.patch("secret", "a", {"metadata": {"finalizers": None}})
    await lab.delete("secret", "a")
    await lab.start()
    await lab.status(lambda status: status["recentFailures"][0]["reason"] == "Missed")
    assert await lab.names("configmaps") == {"a"}


async def test_a_delete_limit_holds_across_restarts_and_says_why(lab):
    for number in range(100):
        await lab.create("secret", f"s{number}")
    limit = {"count": 5, "per": "1h"}
    rule = await lab.rule(
        resourceKind="secrets",
        reconcile="DELETE self",
        deleteLimit=limit,
        reason="DeleteLimitReached",
    )
    stalled = next(each for each in rule["status"]["conditions"] if each["type"] == "Stalled")
    assert (stalled["status"], stalled["message"]) == (
        "True",
        "stopped deleting at 5 within 1h; edit the spec to go on",
    )
    await lab.at_rest()
    runs = (await lab.runs(100))["runs"]
    await lab.restart()
    await lab.runs(runs + 95)
    assert len(await lab.names("secrets")) == 95
    await lab.edit(deleteLimit={"count": 7}, reason="DeleteLimitReached")
    await lab.at_rest()
    assert len(await lab.names("secrets")) == 93
    await lab.edit(deleteLimit=None)
    await lab.has("secrets", [])


async def test_a_delete_is_in_the_ledger_before_it_is_sent(lab):
    await lab.rule(
        resourceKind="secrets", onCreate="DELETE self", deleteLimit={"count": 1, "per": "1h"}
    )
    await lab.at_rest()
    before = len(lab.requests("patch", "delete"))
    await lab.create("secret", "a")
    await lab.runs(1)
    order = [request.resource for request in lab.requests("patch", "delete")[before:]]
    assert order.index("ruleledgers") < order.index("secrets")
