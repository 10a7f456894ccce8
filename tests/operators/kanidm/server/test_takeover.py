"""StatefulSets that Kaniop made."""

from kubewright.kinds import Secret, StatefulSet
from kubewright.operators.kanidm.api.server import Kanidm
from tests.harness.take_over import Plan
from tests.operators.kanidm.server.site import IMAGE, LABELS, claim

IN_GROUP = LABELS | {"kanidm.kaniop.rs/replica-group": "main"}


async def left_by_kaniop(site, *, lasting=True, selector=IN_GROUP, **spec):
    await site.add_tls()
    it = await site.add_kanidm(**{"storage": claim() if lasting else None} | spec)
    pod = {
        "initContainers": [{"name": "kanidm-generate-replication-config", "image": "theirs"}],
        "containers": [{"name": "kanidm", "image": IMAGE}],
        "volumes": None if lasting else [{"name": "kanidm-data", "emptyDir": {}}],
    }
    data = claim()["volumeClaimTemplate"] | {"metadata": {"name": "kanidm-data"}}
    data["spec"]["accessModes"] = ["ReadWriteOnce"]
    body = {
        "serviceName": "idm",
        "selector": {"matchLabels": selector},
        "template": {"metadata": {"labels": selector}, "spec": pod},
        "volumeClaimTemplates": [data] if lasting else None,
    }
    passwords = Secret("idm-admin-passwords", labels=LABELS, stringData={"ADMIN_PASSWORD": "old"})
    await site.create(passwords, owner=it)
    await site.create(StatefulSet("idm-main", labels=IN_GROUP, spec=body), owner=it)
    return await site.until(StatefulSet, "idm-main", lambda each: each.get("status.readyReplicas"))


async def test_it_is_updated_in_place_and_the_passwords_stay(idle_site):
    site = idle_site
    theirs = await left_by_kaniop(site)
    plan = await Plan.of(site)
    async with site.running():
        await site.comes_to()
        await site.check_settled()
    assert await plan.happened(site) == plan.steps > {("restart", "StatefulSet", "idm-main")}
    assert (plan.code, (await Plan.of(site)).steps) == (0, set())
    assert (await site.get(StatefulSet, "idm-main")).metadata.uid == theirs.metadata.uid
    assert "initContainers" not in (await site.template())["spec"]
    assert (await site.get(Secret, "idm-admin-passwords")).text("ADMIN_PASSWORD") == "old"


async def test_a_pod_that_was_asked_to_hold_its_database_runs_until_its_spec_changes(idle_site):
    site = idle_site
    await left_by_kaniop(site, lasting=False, storage={"emptyDir": {}})
    pods, plan = await site.pod_uids(), await Plan.of(site)
    assert "idm-main has its database in its pod" in plan.text
    async with site.running():
        await site.comes_to()
        await site.check_settled()
        assert await plan.happened(site) == plan.steps
        assert await site.pod_uids() == pods
        await site.edit(Kanidm, "idm", spec={"logLevel": "debug"})
        await site.until(
            StatefulSet, "idm-main", lambda each: not each.get("spec.template.spec.initContainers")
        )


async def test_another_selector_is_replaced_unless_the_claims_would_go(idle_site):
    site, policy = idle_site, "persistentVolumeClaimRetentionPolicy"
    theirs = await left_by_kaniop(site, selector=LABELS, **{policy: {"whenDeleted": "Delete"}})
    assert "stalls   CannotRecreate" in (await Plan.of(site)).text
    async with site.running():
        await site.comes_to("CannotRecreate")
        assert (await site.get(StatefulSet, "idm-main")).metadata.uid == theirs.metadata.uid
        database = site.node.databases["idm-main-0"]
        await site.change(**{policy: {"whenDeleted": "Retain"}})
    assert (await site.get(StatefulSet, "idm-main")).get("spec.selector.matchLabels") == IN_GROUP
    assert site.node.databases["idm-main-0"] is database
