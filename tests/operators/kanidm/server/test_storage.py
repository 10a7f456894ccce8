"""A Kanidm with no `storage`: a new one gets a claim, and an existing one is never emptied."""

import pytest

from kubewright.kinds import Job, PersistentVolumeClaim, Pod, Secret, StatefulSet
from kubewright.operators.kanidm.api.server import MOVE_TO_CLAIM, Kanidm
from tests.operators.kanidm.server.site import IMAGE, LABELS, claim, groups
from tests.operators.kanidm.server.test_takeover import left_by_kaniop

POD, CLAIM, JOB = "idm-main-0", "kanidm-data-idm-main-0", "idm-move"
HELD = "DatabaseNotOnClaim"


async def left_by_the_first_release(site):
    """It gave a Kanidm with no `storage` the very StatefulSet that `emptyDir: {}` asks for."""
    async with site.running():
        await site.start(storage={"emptyDir": {}})
    await site.edit(Kanidm, "idm", spec={"storage": None})


async def left_by_an_earlier_kaniop(site):
    """Its selector could be changed only by making the StatefulSet again."""
    await left_by_kaniop(site, lasting=False, selector=LABELS)


async def ask_to_move(site, value="now"):
    await site.edit(Kanidm, "idm", metadata={"annotations": {MOVE_TO_CLAIM: value}})


async def test_a_new_one_gets_a_claim_and_keeps_its_database(site):
    await site.start()
    database, pods = site.node.databases[POD], await site.pod_uids()
    made = await site.get(PersistentVolumeClaim, CLAIM)
    assert made.get("spec.resources.requests.storage") == "1Gi"
    await site.change(logLevel="debug", storage={})
    assert await site.pod_uids() != pods and site.node.databases[POD] is database
    await site.change(storage=claim())
    await site.change("DatabaseLeftBehind", "idm-main", replicaGroups=groups(name="renamed"))
    assert [each.name for each in await site.list(StatefulSet)] == ["idm-main"]


@pytest.mark.parametrize("leave", [left_by_the_first_release, left_by_an_earlier_kaniop])
async def test_nothing_restarts_an_existing_one_until_the_loss_is_accepted(idle_site, leave):
    site = idle_site
    await leave(site)
    pods, writes = await site.pod_uids(), site.writes("statefulsets")
    async with site.running():
        it = await site.comes_to(HELD, f"annotate kanidm idm {MOVE_TO_CLAIM}=now")
        assert it.status.condition("Available").status == "True"
        await site.edit(Secret, "idm-tls", stringData={"tls.key": "renewed"})
        await site.change(HELD, logLevel="debug", image="kanidm/server:1.10.6")
        await site.change(HELD, replicaGroups=groups(0))
        await site.change(HELD, replicaGroups=groups(name="renamed"))
        await site.change(HELD, replicaGroups=groups(2), storage=claim())
        assert await site.node.served() == [POD]
        await site.change(HELD, replicaGroups=groups(), storage=None, image=IMAGE)
        await site.check_settled()
        assert (await site.pod_uids(), site.writes("statefulsets")) == (pods, writes)

        await site.edit(Kanidm, "idm", spec={"storage": {"emptyDir": {}}})
        await site.run_again()  # Kaniop's is left running even then, until there is a change
        await site.edit(Kanidm, "idm", spec={"logLevel": "trace"})
        await site.until(Pod, POD, lambda pod: pod.metadata.uid not in pods)


async def test_a_pod_that_has_outlived_its_stateful_set_is_not_adopted(idle_site):
    site = idle_site
    await left_by_the_first_release(site)
    site.sandbox.kubectl("delete", "sts/idm-main", "--cascade=orphan", "-n", site.namespace)
    async with site.running():
        await site.comes_to(HELD)
        assert not await site.list(StatefulSet)
        await site.remove(Pod, POD)
        await site.until(PersistentVolumeClaim, CLAIM)


async def test_the_server_makes_way_only_for_a_claim_that_holds_a_verified_copy(idle_site):
    site = idle_site
    await left_by_the_first_release(site)
    pods = await site.pod_uids()
    spec = claim()["volumeClaimTemplate"]["spec"] | {"accessModes": ["ReadWriteOnce"]}
    theirs = await site.create(PersistentVolumeClaim(CLAIM, spec=spec))
    async with site.running():
        await ask_to_move(site)
        await site.comes_to("MoveFailed", "may hold another database")
        await site.remove(PersistentVolumeClaim, theirs.name)
        loader = await site.pod({"job-name": JOB})
        assert await site.node.served() == []
        [restore], [verify] = (loader.get(f"spec.{k}") for k in ("initContainers", "containers"))
        assert restore["command"] == ["kanidmd", "database", "restore", "/dev/stdin"]
        assert restore["stdin"] and verify["command"] == ["kanidmd", "database", "verify"]
        assert (restore["image"], verify["image"]) == (IMAGE, IMAGE)
        waiting = [{"name": "restore", "state": {"running": {}}}]
        await site.edit(Pod, loader.name, status={"initContainerStatuses": waiting})
        await site.comes_to("WaitingForCopy", f"attach -i job/{JOB} -c restore")

        await site.end_job(JOB, "cut short")
        await site.comes_to("MoveFailed", "still has its database")
        await ask_to_move(site, None)
        await site.comes_to(HELD)
        await site.gone(Job, JOB)
        assert (await site.node.served(), await site.pod_uids()) == ([POD], pods)

        filled = await site.get(PersistentVolumeClaim, CLAIM)
        await ask_to_move(site)
        await site.end_job(JOB)
        await site.until(Kanidm, "idm", lambda it: not it.moving)
        await site.until(StatefulSet, "idm-main", lambda each: each.get("status.readyReplicas"))
        volumes = (await site.get(Pod, POD)).get("spec.volumes")
        assert {"name": "kanidm-data", "persistentVolumeClaim": {"claimName": CLAIM}} in volumes
        assert (await site.get(PersistentVolumeClaim, CLAIM)).metadata.uid == filled.metadata.uid
        assert await site.node.served() == [POD]
