"""One rule with `resourceKinds`."""

from tests.operators.dynamic.lab import ready_condition

NOTE = 'MERGE (:ServiceAccount {name: toLower(self.kind) + "-" + self.name})'
WATCHED = {"selector": {"matchLabels": {"watched": "true"}}}


async def namesakes(lab, *kinds):
    for kind in kinds:
        await lab.create(kind, "a", labels={"watched": "true"})


async def finalizers(lab, kind):
    return (await lab.get(kind, "a"))["metadata"].get("finalizers", [])


async def test_objects_of_one_name_have_their_own_events_and_children(lab):
    await namesakes(lab, "configmap", "secret")
    await lab.rule(
        resourceKinds=["configmaps", "secrets"],
        reconcile=NOTE,
        onCreate='CREATE (:LimitRange {name: "new-" + toLower(self.kind)})',
        onDelete='CREATE (:LimitRange {name: "gone-" + toLower(self.kind)})',
        **WATCHED,
    )
    await lab.has("serviceaccount", ["default", "configmap-a", "secret-a"])
    await lab.has("limitrange", ["new-configmap", "new-secret"])
    await lab.delete("secret", "a")
    await lab.has("serviceaccount", ["default", "configmap-a"])
    await lab.has("limitrange", ["new-configmap", "gone-secret"])


async def test_a_kind_that_comes_or_goes_disturbs_nothing_of_the_others(lab):
    await namesakes(lab, "configmap", "secret", "limitrange")
    await lab.rule(
        resourceKind="configmaps",
        reconcile=NOTE + '; OVERRIDE self.metadata.annotations.held = "yes"',
        onCreate='SET self.metadata.labels.n = coalesce(self.metadata.labels.n, "") + "x"',
        onDelete="RETURN self.name",
        **WATCHED,
    )

    async def kept(kind):
        await lab.until(kind, "a", lambda obj: obj["metadata"]["annotations"]["held"])
        await lab.until(kind, "a", lambda obj: obj["metadata"]["labels"]["n"] == "x")
        await lab.until("serviceaccount", f"{kind}-a")
        await lab.at_rest()
        assert await finalizers(lab, kind)
        return await lab.get(kind, "a"), await lab.get("serviceaccount", f"{kind}-a")

    configmap = await kept("configmap")
    await lab.edit(resourceKind=None, resourceKinds=["secrets", "cm", "limitranges"])
    secret, _ = await kept("secret"), await kept("limitrange")
    assert await kept("configmap") == configmap

    await lab.edit(resourceKinds=["Secret", "configmaps"])
    await lab.until("limitrange", "a", lambda obj: "finalizers" not in obj["metadata"])
    await lab.until("limitrange", "a", lambda obj: "annotations" not in obj["metadata"])
    assert await kept("configmap") == configmap

    await lab.edit(resourceKinds=["secrets"])
    await lab.until("configmap", "a", lambda obj: "finalizers" not in obj["metadata"])
    await lab.restart()
    await lab.runs((await lab.status(bool))["runs"] + 1)
    assert await kept("secret") == secret
    assert lab.requests("delete", resource="serviceaccounts") == []

    await lab.patch("secret", "a", labels={"watched": None})
    await lab.gone("serviceaccount", "secret-a")


async def test_a_kind_that_is_absent_or_forbidden_stops_no_other(lab):
    await namesakes(lab, "configmap", "secret")
    await lab.account(
        "worker",
        ("", "configmaps", "list watch"),
        ("", "serviceaccounts", "list watch create patch"),
    )
    kinds = ["gadgets.absent.example.dev", "configmaps"]
    spec = {"reconcile": NOTE, "serviceAccountName": "worker", **WATCHED}
    rule = await lab.rule(reason="UnknownKind", resourceKinds=kinds, **spec)
    assert "gadgets" in ready_condition(rule)["message"]
    await lab.until("serviceaccount", "configmap-a")

    await lab.edit(reason="Forbidden", resourceKinds=["secrets", "configmaps"])
    await lab.create("configmap", "b", labels={"watched": "true"})
    await lab.has("serviceaccount", ["default", "worker", "configmap-a", "configmap-b"])


async def test_a_field_that_one_kind_lacks_stalls_the_rule(lab):
    query = "WITH self WHERE self.type IS NULL DELETE self"
    await namesakes(lab, "configmap")
    rule = await lab.rule(
        reason="InvalidQuery", resourceKinds=["secrets", "configmaps"], reconcile=query, **WATCHED
    )
    assert "ConfigMap" in ready_condition(rule)["message"]
    assert await lab.get("configmap", "a")


async def test_the_delete_limit_is_for_all_kinds_together(lab):
    await namesakes(lab, "configmap", "secret", "limitrange")
    await lab.rule(
        reason="DeleteLimitReached",
        resourceKinds=["configmaps", "secrets", "limitranges"],
        deleteLimit={"count": 2, "per": "1h"},
        reconcile="DELETE self",
        **WATCHED,
    )
    await lab.at_rest()
    assert len(lab.requests("delete")) <= 2


async def test_plan_tells_the_rights_that_are_missing(lab):
    await lab.account("worker", ("", "configmaps", "list watch"), ("", "secrets", "list watch"))
    spec = {"resourceKinds": ["configmaps", "secrets"], "serviceAccountName": "worker", **WATCHED}
    told = await lab.kubewright("plan", "-f", reconcile="DELETE self", **spec)
    assert f"worker may not delete configmaps in {lab.namespace}" in told
    assert "may not delete secrets" in told and "kubewright rbac -f -" in told
    assert "list" not in told
    assert "warning" not in await lab.kubewright("plan", "-f", onCreate="RETURN 1", **spec)
