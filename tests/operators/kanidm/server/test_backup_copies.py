"""When a Job copies the backups to S3, and what the Kanidm says of it."""

from datetime import timedelta

import pytest

from kubewright.kinds import Job, Secret
from kubewright.operators.kanidm.api.server import RESTORE_IN_PROGRESS, Kanidm
from kubewright.operators.kanidm.server.backups import copying
from tests.operators.eevee.world import container_of, env_of
from tests.operators.kanidm.backups.samples import name_at
from tests.operators.kanidm.server.site import DOMAIN, claim
from tests.support import eventually

JOB = "idm-backup-copy"
STORE = {"endpoint": "https://s3.example.com", "bucket": "b", "credentialsSecret": {"name": "s3"}}
KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key"}


async def start(site, schedule="0 2 1 1 *", storage=None, **spec):
    await site.create(Secret("s3", stringData=KEYS))
    await site.add_tls()
    backup = {"schedule": schedule, "s3": STORE | {"prefix": "$(prod)"}}
    await site.add_kanidm(storage=storage or claim(), backup=backup, **spec)


async def end_copy(site, words, exit_code=0):
    """Returns the Job, once the operator has deleted it."""
    job = await site.until(Job, JOB, lambda each: not each.terminating)
    pod = await site.pod({"controller-uid": job.metadata.uid})
    ended = {"name": "copy", "state": {"terminated": {"exitCode": exit_code, "message": words}}}
    status = {"phase": "Failed" if exit_code else "Succeeded", "containerStatuses": [ended]}
    await site.edit(type(pod), pod.name, status=status)

    async def is_gone():
        found = await site.get(Job, JOB)
        return found is None or found.metadata.uid != job.metadata.uid

    await eventually(is_gone)
    return job


async def test_a_store_is_tried_at_once_and_then_left_alone_until_the_next_backup(site):
    await start(site)
    job = await end_copy(site, f"{name_at(1)}\n")
    await site.until(Kanidm, "idm", lambda it: it.ready and it.status.backup.latest == name_at(1))
    await site.check_settled()
    assert await site.names(Job) == []

    assert env_of(job).items() >= {
        "S3_PREFIX": "$$(prod)/",
        "S3_SECRET_KEY": ("s3", "AWS_SECRET_ACCESS_KEY"),
        "BACKUP_DOMAIN": DOMAIN,
    }.items()  # fmt: skip
    container = container_of(job)
    assert (container["image"], container["securityContext"]["runAsUser"]) == ("kubewright:test", 0)
    assert container["volumeMounts"] == [{"name": "data", "mountPath": "/data", "readOnly": True}]


async def test_each_backup_that_is_due_gets_a_job_of_the_servers_user(site):
    await start(site, "*/2 * * * * *", securityContext={"runAsUser": 389})
    first, second = await end_copy(site, ""), await end_copy(site, name_at(2))
    assert "BACKUP_DUE" not in env_of(first)
    assert env_of(second)["BACKUP_DUE"] > first.metadata.creation_timestamp.isoformat()
    assert container_of(second)["securityContext"]["runAsUser"] == 389

    await site.until(Job, JOB)
    await site.edit(Kanidm, "idm", metadata={"annotations": {RESTORE_IN_PROGRESS: "some"}})
    await site.gone(Job, JOB)


async def test_a_store_that_is_down_is_reported_and_tried_again_and_stops_no_server(
    site, monkeypatch
):
    await start(site)
    await end_copy(site, "The copy failed: no connection\n", 1)
    it = await site.comes_to("BackupCopyFailed", "no connection")
    assert it.status.condition("Available").status == "True"
    pods = await site.pod_uids()
    await site.has_event("BackupCopyFailed")

    await site.edit(Secret, "s3", stringData={"AWS_ACCESS_KEY_ID": "another"})
    monkeypatch.setattr(copying, "_SOONEST", timedelta(seconds=1))
    await end_copy(site, "The copy failed: refused the credentials", 1)
    await site.comes_to("BackupCopyFailed", "refused the credentials")
    await end_copy(site, name_at(1))
    assert (await site.comes_to()).status.backup.failure is None

    it = await site.change(backup={"s3": None})
    assert it.status.backup is None and await site.pod_uids() == pods


@pytest.mark.parametrize("fault", ["secret", "claim"])
async def test_a_job_that_could_not_start_is_not_made(site, fault):
    storage = claim()
    if fault == "claim":
        storage["volumeClaimTemplate"]["spec"]["accessModes"] = ["ReadWriteOncePod"]
    await start(site, storage=storage)
    if fault == "secret":
        await end_copy(site, "")
        await site.edit(Secret, "s3", data={"AWS_SECRET_ACCESS_KEY": None})
        await site.comes_to("SecretKeyNotFound", "AWS_SECRET_ACCESS_KEY")
    else:
        await site.comes_to("BackupCopyFailed", "ReadWriteOncePod")
    assert await site.names(Job) == []
