"""KanidmRestore on a real API server, under exactly the operator's published rights."""

import pytest

import kubewright as kw
from kubewright.operators.kanidm.api.restore import KanidmRestore
from kubewright.operators.kanidm.api.server import RESTORE_IN_PROGRESS
from kubewright.operators.kanidm.rbac import RBAC
from kubewright.operators.kanidm.restore.reconciler import restores
from tests.harness.server import Harness
from tests.operators.kanidm.backups.samples import backup_of
from tests.operators.kanidm.kanidmd import PROGRAM
from tests.operators.kanidm.restore import volume
from tests.operators.kanidm.restore.site import (
    FETCHING,
    PRIMARY_CLAIM,
    SETTINGS,
    STEPS,
    STEPS_FROM_S3,
    Site,
    storage,
)
from tests.support import eventually, free_port, install

new_volume = volume.new_volume
real = pytest.mark.skipif(not PROGRAM, reason="KANIDMD does not name a kanidmd")


@pytest.fixture(scope="module")
def crds(sandbox, kanidm_crds):
    install(sandbox, KanidmRestore)


async def reaches(look, expected):
    async def is_reached():
        assert await look() == expected
        return True

    await eventually(is_reached, 45)


class Restoring(Harness):
    def operator(self, context):
        return kw.Manager(context).reconciling(restores(SETTINGS), namespace=self.namespace)


@pytest.fixture
async def site(sandbox, client, namespace, crds):
    lab = Restoring(sandbox, client, namespace)
    async with lab.with_only(RBAC, cluster_wide=True), lab.running():
        yield Site(lab, volume.NoVolume(), reaches)


def touched(site):
    return {each.resource for each in site.lab.writes()} - {"kanidmrestores", "events"}


async def test_a_backup_replaces_the_database_and_the_other_servers_start_empty(site, new_volume):
    site.volume = new_volume()
    await site.build()
    await site.lab.create("pvc", "bystander", **storage()["volumeClaimTemplate"])
    assert not await site.volume.holds_the_backup()
    site.held.add("idm-far-0")
    await site.ask()
    await site.says("Quiescing", "waiting for Pod idm-far-0 to stop")
    assert await site.holder()
    site.held.clear()
    await site.says("Completed", f"restored {volume.BACKUP}")

    assert site.volume.steps == STEPS
    assert not PROGRAM or await site.volume.holds_the_backup()
    assert await site.all_serve() and not await site.holder()
    assert await site.kept_claims() == [PRIMARY_CLAIM]
    assert set(await site.claims()) == {*site.first_claims, "bystander"}
    assert list(await site.all("secret")) == ["admins"]
    status = (await site.lab.get("kanidmrestore", "undo"))["status"]
    assert status.items() >= {
        "observedTargetUid": site.uid,
        "restoreJobName": "undo-restore",
        "verifyJobName": "undo-verify",
        "databaseMutationStarted": True,
        "replicasCleared": True,
    }.items()  # fmt: skip
    for job in (await site.all("job")).values():
        assert job["spec"]["backoffLimit"] == 0
        assert job["spec"]["template"]["spec"]["automountServiceAccountToken"] is False


@real
@pytest.mark.parametrize(
    ("content", "words"), [(None, "the backup is missing"), ('{"entr', "the backup is")]
)
async def test_a_missing_or_damaged_backup_stops_no_server(site, new_volume, content, words):
    site.volume = new_volume()
    if content:
        (site.volume.backups / "bad.json").write_text(content)
    await site.build()
    await site.ask(file="bad.json")
    await site.says("Failed", words)
    assert touched(site) == {"jobs", "configmaps"}


@real
async def test_a_backup_that_is_rotated_away_meanwhile_is_not_reported_as_restored(
    site, new_volume
):
    site.volume = new_volume()
    await site.build()
    site.held.add("idm-main-0")
    await site.ask()
    await site.says("Quiescing", "idm-main-0")
    (site.volume.backups / volume.BACKUP).unlink()
    site.held.clear()
    await site.says("Failed", "the backup is missing")
    assert "restore" not in site.volume.steps


async def test_a_restore_that_breaks_a_rule_touches_nothing(site):
    await site.build()
    cases = [
        ({"targetRef": {"name": "idm", "uid": "another"}}, "no Kanidm idm with targetRef.uid"),
        ({"targetRef": {"name": "none", "uid": site.uid}}, "no Kanidm none"),
        ({"restoreImage": "kanidm/server:1.10.4"}, "restoreImage differs"),
        *(({"file": each}, "source.local.fileName") for each in ("../kanidm.db", "..", "", "a\n")),
    ]
    for number, (spec, words) in enumerate(cases):
        await site.ask(f"r{number}", **spec)
        await site.says("Failed", words, f"r{number}")
    await site.ask("r" * 56)
    await site.says("Failed", "metadata.name is at most 55", "r" * 56)

    no_primary = [{"name": "main", "replicas": 2}]
    for name, spec, words in (
        ("a", {"replicaGroups": no_primary}, "primaryNode: true"),
        ("b", {"storage": {"emptyDir": {}}}, "storage.volumeClaimTemplate"),
        ("c", {"image": "kanidm/server:latest"}, "a tag other than latest"),
        ("d", {"image": "example.com:5000/server"}, "a tag other than latest"),
    ):
        image = (await site.lab.patch("kanidm", "idm", spec=spec))["spec"]["image"]
        await site.ask(name, restoreImage=image)
        await site.says("Failed", words, name)
    assert touched(site) == set()


async def test_a_second_restore_is_refused_while_one_runs(site):
    await site.build()
    site.held.add("undo-check")
    await site.ask()
    await site.says("Validating", "waiting for Job undo-check")
    await site.ask("very-late")
    await site.says("Failed", "the restore undo of this Kanidm has not finished", "very-late")
    site.held.clear()
    await site.says("Completed")
    assert site.volume.steps == STEPS


async def test_a_claim_for_one_pod_only_is_checked_once_its_server_has_stopped(site):
    await site.build(storage=storage("ReadWriteOncePod"))
    site.failing["undo-check"] = "verify-copy"
    site.held.add("idm-main-0")
    await site.ask()
    await site.says("Quiescing", "idm-main-0")
    assert not await site.all("job")
    site.held.clear()
    await site.says("Failed", "the backup is missing")
    await site.reaches(site.all_serve, True)
    assert await site.claims() == site.first_claims


async def test_it_waits_for_the_volume_to_be_detached(site):
    await site.build()
    name = site.lab.namespace
    await site.lab.patch("pvc", PRIMARY_CLAIM, spec={"volumeName": name})
    attached = {"attacher": "csi.test", "nodeName": name, "source": {"persistentVolumeName": name}}
    await site.lab.create("volumeattachment", name, spec=attached, finalizers=["csi.test/held"])
    await site.ask()
    await site.says("Quiescing", f"waiting for volume {name} to be detached")
    await site.lab.patch("volumeattachment", name, metadata={"finalizers": None})
    await site.lab.delete("volumeattachment", name)
    await site.says("Completed")


async def test_deleting_it_before_the_point_of_no_return_lets_the_servers_go(site):
    await site.build()
    site.held.add("idm-far-0")
    await site.ask()
    await site.says("Quiescing", "idm-far-0")
    await site.lab.delete("kanidmrestore", "undo")
    await site.is_gone()
    site.held.clear()
    await site.reaches(site.all_serve, True)
    assert "restore" not in site.volume.steps
    assert await site.claims() == site.first_claims


async def test_deleting_it_later_does_not_stop_it(site):
    await site.build()
    site.held.add("undo-restore")
    await site.ask()
    await site.says("RestoringPrimary", "waiting for Job undo-restore")
    await site.lab.delete("kanidmrestore", "undo")
    site.held.clear()
    await site.is_gone()
    await site.reaches(site.all_serve, True)
    assert site.volume.steps == STEPS
    assert await site.kept_claims() == [PRIMARY_CLAIM]


async def test_after_a_failure_the_servers_stay_down_until_another_restore_completes(site):
    await site.build()
    site.failing["undo-verify"] = "verify"
    await site.ask()
    await site.says("Failed", "the restored database is inconsistent")
    await site.lab.delete("kanidmrestore", "undo")
    site.failing["wrong-check"] = "verify-copy"
    await site.ask("wrong")
    await site.says("Failed", "the backup is missing", "wrong")
    assert await site.holder() and not site.serving
    assert await site.claims() == site.first_claims
    assert await site.lab.get("kanidmrestore", "undo")

    await site.ask("again")
    await site.says("Completed", name="again")
    await site.is_gone("undo")


async def test_a_job_that_is_deleted_is_not_made_again_nor_raced_by_the_next_restore(site):
    await site.build()
    site.held.add("undo-restore")
    await site.ask()
    await site.says("RestoringPrimary", "waiting for Job undo-restore")

    async def is_running():
        pods = (await site.all("pod")).items()
        return any(n.startswith("undo-restore") and "nodeName" in p["spec"] for n, p in pods)

    await site.reaches(is_running, True)
    await site.lab.delete("job", "undo-restore")
    await site.says("Failed", "Job undo-restore is gone, and may have run in part")
    await site.ask("again")
    await site.says("Quiescing", "waiting for Pod undo-restore-", "again")
    site.held.clear()
    await site.says("Completed", name="again")


@pytest.mark.parametrize("way", ["annotation", "deletion"])
async def test_a_failed_restore_can_be_deleted_once_the_kanidm_is_let_go(site, way):
    await site.build()
    site.failing["undo-restore"] = "restore"
    await site.ask()
    await site.says("Failed", "The servers stay stopped")
    await site.lab.delete("kanidmrestore", "undo")
    if way == "deletion":
        await site.lab.delete("kanidm", "idm")
    else:
        await site.lab.patch("kanidm", "idm", metadata={"annotations": {RESTORE_IN_PROGRESS: None}})
    await site.is_gone()


async def test_a_backup_in_s3_is_on_the_volume_before_a_server_stops(
    site, new_volume, minio, bucket
):
    site.volume = new_volume()
    await site.build(backup={"schedule": "@daily", "s3": await site.add_store(minio, bucket)})
    site.held.add("idm-far-0")
    await site.ask(source={"s3": {"fileName": volume.BACKUP}})
    await site.says("Quiescing", "idm-far-0")
    assert site.volume.steps == FETCHING
    await site.lab.delete("secret", "s3")
    site.held.clear()
    await site.says("Completed", f"restored {volume.BACKUP}")
    assert site.volume.steps == STEPS_FROM_S3
    assert not PROGRAM or await site.volume.holds_the_backup()
    check = (await site.all("job"))["undo-check"]["spec"]["template"]["spec"]
    assert not any("persistentVolumeClaim" in each for each in check["volumes"])


async def test_a_store_that_fails_stops_no_server_even_on_a_claim_for_one_pod(site, minio, bucket):
    await site.build(storage=storage("ReadWriteOncePod"))
    source = {"fileName": volume.BACKUP}
    await site.ask("nowhere", source={"s3": source})
    await site.says("Failed", "source.s3 needs a store", "nowhere")
    await site.ask("path", source={"s3": {"fileName": "../other/file"}})
    await site.says("Failed", "source.s3.fileName", "path")
    site.failing["undo-check"] = "fetch"
    await site.ask(source={"s3": source | {"store": await site.add_store(minio, bucket)}})
    await site.says("Failed", "it was told to")
    assert touched(site) == {"jobs", "configmaps"}


@real
async def test_a_bad_backup_in_s3_touches_nothing(site, new_volume, minio, bucket):
    site.volume = new_volume()
    await site.build()
    store = await site.add_store(minio, bucket)
    down = store | {"endpoint": f"http://127.0.0.1:{free_port()}"}
    cases = {
        "down": (down, b"", "no connection"),
        "cut": (store, backup_of()[:-9], "damaged or cut short"),
        "foreign": (store, backup_of("other.example.com"), "another domain, other.example.com"),
        "hollow": (store, backup_of(), "the backup is"),
    }
    for name, (where, content, words) in cases.items():
        key = f"{site.lab.namespace}/localhost/{name}.json.gz"
        minio.s3.put_object(Bucket=bucket, Key=key, Body=content)
        await site.ask(name, source={"s3": {"fileName": f"{name}.json.gz", "store": where}})
        await site.says("Failed", words, name)
    assert touched(site) == {"jobs", "configmaps"} and not site.volume.backups.exists()


@real
async def test_a_local_backup_of_another_domain_stops_no_server(site, new_volume):
    site.volume = new_volume()
    await site.build(domain="other.example.com")
    await site.ask()
    await site.says("Failed", "of another domain")
    assert touched(site) == {"jobs", "configmaps"}
