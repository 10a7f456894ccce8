import socket
from datetime import timedelta

from kubewright.kinds import CronJob, Job, Secret
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import BackupRestoreSpec, BackupSchedule, BotModule, S3Store
from kubewright.operators.eevee.settings import EeveeSettings
from kubewright.operators.eevee.storage import jobs, stores
from kubewright.sandbox.credentials import Authority
from tests.harness.minio import running_minio
from tests.operators.eevee.world import (
    BOOTSTRAP,
    FIXTURES,
    NIGHTLY,
    VOLUME,
    container_of,
    credential,
    env_of,
)

crds, world, stocked = FIXTURES


async def test_a_store_is_tested_again_and_again_and_says_what_is_wrong(stocked, monkeypatch):
    world, soon = stocked, timedelta(seconds=1)
    monkeypatch.setattr(stores, "_RETEST", soon)
    monkeypatch.setattr(stores, "RETRY", soon / 10)
    await world.edit(S3Store, "store", spec={"bucket": f"{world.bucket}-later"})
    async with world.running():
        await world.says(S3Store, "store", "ConnectionFailed", message="has no bucket")
        world.minio.new_bucket(f"{world.bucket}-later")
        await world.says(S3Store, "store", "ConnectionSuccessful")
        first = (await world.get(S3Store, "store")).status.last_connection_test
        await world.until(S3Store, "store", lambda it: it.status.last_connection_test > first)

        await world.edit(Secret, "s3", stringData={"key": "wrong-key"})
        said = await world.says(S3Store, "store", "ConnectionFailed", message="credentials")
        assert "wrong-key" not in said.message
        await world.edit(S3Store, "store", spec={"accessKey": credential("absent")})
        await world.says(S3Store, "store", "SecretNotFound", message="key absent")
        await world.edit(S3Store, "store", spec={"accessKey": credential("key", namespace="other")})
        await world.says(S3Store, "store", "InvalidSpec")
    assert (await world.get(S3Store, "store")).status.last_connection_test > first


async def test_a_store_with_a_private_authority_is_trusted_also_by_the_jobs(world, tmp_path):
    authority = Authority(tmp_path / "authority")
    with running_minio(authority) as minio:
        await world.add_store(minio, minio.new_bucket())
        async with world.running():
            await world.says(S3Store, "store", "ConnectionFailed", message="TLS failed")
            pem = authority.certificate.read_text()
            await world.edit(S3Store, "store", spec={"caBundle": pem})
            await world.says(S3Store, "store", "ConnectionSuccessful")
            store = await world.get(S3Store, "store")
    module = BotModule.from_dict({"metadata": {"name": "a"}, "spec": {"image": "a"}})
    restore = BackupRestoreSpec(bot_module={"name": "a"}, s3_store={"name": "store"}, image="a")
    job = jobs.restore_spec(restore, "b1", module, store, EeveeSettings())
    assert {"name": "S3_CA_BUNDLE", "value": pem} in job["template"]["spec"]["containers"][0]["env"]


async def test_an_unreachable_store_holds_up_what_needs_it_and_the_module_runs_on(stocked):
    world = stocked
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        await world.edit(S3Store, "store", spec={"endpoint": endpoint})
        await world.add(BotModule, "echo", VOLUME | NIGHTLY)
        fresh = await world.add(BotModule, "fresh", BOOTSTRAP)
        async with world.running():
            for it in (await world.add_schedule(), await world.add_restore(), fresh):
                await world.says(type(it), it.name, "S3StoreNotReady", message="cannot reach")
            await world.replicas(1)
    assert not await world.list(Job) and not await world.list(CronJob)


async def test_each_module_that_names_a_schedule_has_a_cron_job_while_it_does(stocked):
    world = stocked
    await world.edit(S3Store, "store", spec={"prefix": "$(S3_SECRET_KEY)", "region": "eu-1"})
    await world.add_schedule()
    async with world.running():
        await world.says(BackupSchedule, "nightly", "NoTargets")
        await world.add(BotModule, "bare", NIGHTLY)
        await world.says(BackupSchedule, "nightly", "NoTargets", message="bare has no volume")
        await world.add(BotModule, "echo", VOLUME | NIGHTLY | {"moduleName": "parrot"})
        cron_job = await world.until(
            CronJob, "nightly-echo-backup", lambda c: not c["spec"]["suspend"]
        )
        await world.says(BackupSchedule, "nightly", "CronJobsCreated")
        assert (await world.get(BackupSchedule, "nightly")).status.cron_job_name == cron_job.name

        await world.add(BotModule, "twin", VOLUME | NIGHTLY | {"moduleName": "parrot"})
        await world.says(BackupSchedule, "nightly", "InvalidSpec", message="twin is skipped")
        assert len(await world.list(CronJob)) == 1
        await world.remove(BotModule, "twin")
        await world.edit(BackupSchedule, "nightly", spec={"schedule": "at dawn"})
        await world.says(BackupSchedule, "nightly", "InvalidSpec", message="at dawn")
        await world.remove(S3Store, "store")
        await world.says(BackupSchedule, "nightly", "S3StoreNotFound")
        await world.edit(BotModule, "echo", spec={"backupSchedule": None})
        await world.gone(CronJob, cron_job.name)

    assert env_of(cron_job) == {
        "S3_ENDPOINT": world.minio.endpoint,
        "S3_BUCKET": world.bucket,
        "S3_PREFIX": "$$(S3_SECRET_KEY)/",
        "S3_REGION": "eu-1",
        "S3_PATH_STYLE": "true",
        "S3_SIGNATURE_V2": "false",
        "S3_ACCESS_ID": ("s3", "id"),
        "S3_SECRET_KEY": ("s3", "key"),
        "BACKUP_PVC_PATH": "/data",
        "BACKUP_NAMESPACE": world.namespace,
        "BACKUP_MODULE": "parrot",
    }
    container, job = container_of(cron_job), cron_job.get("spec.jobTemplate.spec")
    assert container["command"] == ["/usr/local/bin/backup.sh"]
    assert container["volumeMounts"][0]["readOnly"] and job["activeDeadlineSeconds"]
    assert cron_job.get("spec.concurrencyPolicy") == "Forbid"
    # It joins the module's pods; and since it matches its own term, it also runs with none.
    affinity = job["template"]["spec"]["affinity"]["podAffinity"]
    [term] = affinity["requiredDuringSchedulingIgnoredDuringExecution"]
    for template in (job["template"], (await world.deployment()).get("spec.template")):
        assert (
            term["labelSelector"]["matchLabels"].items() <= template["metadata"]["labels"].items()
        )


async def test_a_schedule_quotes_a_failed_backup_and_dates_a_good_one(stocked):
    world = stocked

    async def back_up(name, failure=None):
        source = "--from=cronjob/nightly-echo-backup"
        world.sandbox.kubectl("create", "job", name, source, "-n", world.namespace)
        await world.end_job(name, failure)

    await world.add(BotModule, "echo", VOLUME | NIGHTLY)
    await world.add_schedule()
    async with world.running():
        await world.says(BackupSchedule, "nightly", "CronJobsCreated")
        await back_up("a", "the connection broke")
        said = await world.says(BackupSchedule, "nightly", "BackupFailed", "BackedUp")
        assert (said.status, said.message) == ("False", "Job a failed: the connection broke")
        assert (await world.get(BackupSchedule, "nightly")).status.last_backup is None
        await back_up("b")
        await world.says(BackupSchedule, "nightly", "BackupSucceeded", "BackedUp")
    done = (await world.get(Job, "b")).get("status.completionTime")
    assert (await world.get(BackupSchedule, "nightly")).to_dict()["status"]["lastBackup"] == done


def test_a_name_is_shortened_only_when_it_is_too_long_and_stays_distinct():
    assert names.cron_job("s" * 22, "m" * 22) == f"{'s' * 22}-{'m' * 22}-backup"
    long = {names.cron_job("s" * length, f"module-{i}") for length in (41, 42) for i in range(50)}
    assert len(long) == 100
    assert all(len(name) <= 52 and "--" not in name for name in long)
