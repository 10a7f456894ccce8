import asyncio

import pytest

from kubewright.kinds import CronJob, Deployment, Job, PersistentVolumeClaim, Pod
from kubewright.operators.eevee.api import BackupRestore, BotModule
from kubewright.runtime.effects import EffectWriter
from tests.operators.eevee.world import BOOTSTRAP, FIXTURES, NIGHTLY, VOLUME, container_of, env_of

crds, world, stocked = FIXTURES

JOB = "undo-restore"
BOOTSTRAP_JOB = "eevee-echo-bootstrap-restore"
CRON_JOB = "nightly-echo-backup"
ECHO = {"eevee.bot/module": "echo"}
HELD = {"finalizers": ["example.dev/slow-to-stop"]}


def suspended(workload):
    return workload.get("spec.suspend")


def jobs_made(world):
    return len([each for each in world.writes("jobs") if each.verb == "create"])


async def test_a_restore_waits_for_the_last_pod_then_runs_and_the_module_resumes(stocked):
    world = stocked
    await world.add(BotModule, "echo", VOLUME | NIGHTLY)
    await world.add_schedule()
    async with world.running():
        pod = await world.edit(Pod, (await world.pod(ECHO)).name, metadata=HELD)
        await world.has(CronJob, CRON_JOB, lambda found: not suspended(found))
        await world.add_restore(cleanRestore=True)
        await world.has(Pod, pod.name, lambda found: found.terminating)
        await world.says(BotModule, "echo", "Restoring", message="stopping")
        await world.says(BackupRestore, "undo", "Pending", message=pod.name)
        assert suspended(await world.get(Job, JOB))

        await world.edit(Pod, pod.name, metadata={"finalizers": None})
        assert (await world.says(BackupRestore, "undo", "Running")).status == "Unknown"
        assert suspended(await world.get(CronJob, CRON_JOB))
        await world.edit(Deployment, "eevee-echo-module", spec={"replicas": 1})
        await world.replicas(0)
        await world.end_job(JOB)
        await world.says(BackupRestore, "undo", "Succeeded")
        await world.replicas(1)
        await world.has(CronJob, CRON_JOB, lambda found: not suspended(found))
    status, job = (await world.get(BackupRestore, "undo")).status, await world.get(Job, JOB)
    assert (status.phase, status.job_name, status.restored_backup_id) == ("Succeeded", JOB, "b1")
    assert container_of(job)["command"] == ["/usr/local/bin/restore.sh"]
    assert {k: v for k, v in env_of(job).items() if k.startswith("RESTORE_")} == {
        "RESTORE_NAMESPACE": world.namespace,
        "RESTORE_MODULE": "echo",
        "RESTORE_BACKUP_ID": "b1",
        "RESTORE_CLEAN": "true",
    }


async def test_restores_wait_for_a_backup_and_each_other_and_a_failure_is_quoted(stocked):
    world = stocked
    await world.add(BotModule, "echo", VOLUME | NIGHTLY)
    await world.add_schedule()
    async with world.running():
        await world.replicas(1)
        await world.has(CronJob, CRON_JOB)
        world.sandbox.kubectl("create", "job", "b", f"--from=cj/{CRON_JOB}", "-n", world.namespace)
        for name in ("first", "second"):
            await world.add_restore(name, backupId="b1")
            await world.says(BackupRestore, name, "Pending", message="Job b")
        assert (await world.deployment()).metadata.generation == 1

        await world.end_job("b")
        await world.says(BackupRestore, "first", "Running")
        await world.says(BackupRestore, "second", "Pending", message="Job first-restore")
        await world.end_job("first-restore", "the archive is truncated")
        await world.says(BackupRestore, "first", "Failed", message="the archive is truncated")
        await world.says(BackupRestore, "second", "Running")

        # Its pod outlives the Job and the restore, and the module waits for it.
        pod = await world.pod({"job-name": "second-restore"})
        await world.edit(Pod, pod.name, metadata=HELD)
        await world.remove(Job, "second-restore")
        await world.says(BackupRestore, "second", "Failed", message="may have run")
        await world.says(BotModule, "echo", "Restoring", message="second-restore is restoring")
        await world.replicas(0)
        await world.edit(Pod, pod.name, metadata={"finalizers": None})
        await world.replicas(1)
    assert jobs_made(world) == 2


async def test_a_restore_waits_for_its_module_but_a_missing_backup_is_final(stocked):
    world = stocked
    async with world.running():
        await world.add_restore(backupId="later")
        await world.says(BackupRestore, "undo", "BotModuleNotFound")
        assert (await world.get(BackupRestore, "undo")).status.phase == "Pending"
        await world.add(BotModule, "echo")
        await world.says(BackupRestore, "undo", "BotModuleInvalid")
        await world.edit(BotModule, "echo", spec=VOLUME)
        await world.says(BackupRestore, "undo", "NoBackupsFound", message="no backup later of echo")
        world.add_backup("echo", "later")
        await world.edit(BackupRestore, "undo", spec={"image": "another"})
        await world.says(BackupRestore, "undo", "NoBackupsFound")
    assert (await world.get(BackupRestore, "undo")).status.phase == "Failed"
    assert not jobs_made(world)


async def test_a_job_that_ran_and_went_while_the_operator_was_down_is_not_replayed(stocked):
    world = stocked
    await world.add(BotModule, "echo", VOLUME)
    async with world.running():
        await world.add_restore()
        await world.says(BackupRestore, "undo", "Running")
    await world.end_job(JOB)
    await world.remove(Job, JOB)
    async with world.running():
        await world.says(BackupRestore, "undo", "Failed", message="may have run")
        await world.replicas(1)
    assert jobs_made(world) == 1


async def test_a_bootstrap_holds_the_module_and_its_backups_until_it_succeeds(stocked):
    world = stocked
    await world.add(BotModule, "echo", BOOTSTRAP | NIGHTLY | {"moduleName": "parrot"})
    await world.add_schedule()
    async with world.running():
        await world.says(BotModule, "echo", "WaitingForBackup", "Bootstrapped")
        await world.edit(BotModule, "echo", spec={"moduleName": "echo"})
        said = await world.says(BotModule, "echo", "Bootstrapping", "Bootstrapped")
        job = await world.get(Job, BOOTSTRAP_JOB)
        assert (said.status, container_of(job)["image"]) == ("Unknown", "kubewright:test")
        assert env_of(job)["RESTORE_BACKUP_ID"] == "b1"

        await world.end_job(BOOTSTRAP_JOB, "the archive is truncated")
        await world.says(BotModule, "echo", "BootstrapRestoreFailed", "Bootstrapped", "truncated")
        assert not await world.list(Deployment) and await world.mark() == "false"
        assert suspended(await world.has(CronJob, CRON_JOB))

        await world.remove(Job, BOOTSTRAP_JOB)
        await world.end_job(BOOTSTRAP_JOB)
        assert (
            await world.says(BotModule, "echo", "Bootstrapped", "Bootstrapped")
        ).status == "True"
        await world.replicas(1)
        await world.lacks(Job, BOOTSTRAP_JOB)
        await world.has(CronJob, CRON_JOB, lambda found: not suspended(found))


async def test_a_restore_can_stand_in_for_a_bootstrap_and_is_not_overwritten_by_one(stocked):
    world = stocked
    await world.add(BotModule, "echo", BOOTSTRAP | {"enabled": False})
    async with world.running():
        await world.add_restore()
        await world.says(BackupRestore, "undo", "Running")
        await world.edit(BotModule, "echo", spec={"enabled": True})
        await world.end_job(JOB)
        await world.replicas(1)
    assert jobs_made(world) == 1


async def test_a_bootstrap_that_was_asked_for_by_hand_waits_for_the_last_pod(stocked):
    world = stocked
    await world.add(BotModule, "echo", VOLUME)
    async with world.running():
        pod = await world.edit(Pod, (await world.pod(ECHO)).name, metadata=HELD)
        await world.edit(BotModule, "echo", spec={"enabled": False})
        await world.says(BotModule, "echo", "Disabled")
        unused = {"annotations": {"eevee.bot/bootstrapped": "false"}}
        await world.edit(PersistentVolumeClaim, "eevee-echo-module-pvc", metadata=unused)
        await world.edit(BotModule, "echo", spec=BOOTSTRAP | {"enabled": True})
        await world.says(BotModule, "echo", "Bootstrapping", message=pod.name)
        assert not await world.list(Job)
        await world.edit(Pod, pod.name, metadata={"finalizers": None})
        await world.has(Job, BOOTSTRAP_JOB)


async def test_a_volume_that_may_hold_data_is_never_bootstrapped(stocked):
    world = stocked
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    await world.create(PersistentVolumeClaim("eevee-given-module-pvc", spec=spec))
    await world.add(BotModule, "given", BOOTSTRAP | {"moduleName": "echo"})
    bound = {"moduleName": "echo", "persistentVolumeClaim": {"volumeName": "retained"}}
    await world.add(BotModule, "bound", BOOTSTRAP | bound)
    await world.add(BotModule, "none", {"bootstrapFromBackup": BOOTSTRAP["bootstrapFromBackup"]})
    await world.add(BotModule, "echo", VOLUME)
    async with world.running():
        await world.says(BotModule, "none", "BootstrapConfigInvalid", "Bootstrapped")
        await world.replicas(1)
        await world.edit(BotModule, "echo", spec={"enabled": False})
        await world.says(BotModule, "echo", "Disabled")
        await world.edit(BotModule, "echo", spec=BOOTSTRAP | {"enabled": True})
        for module in ("echo", "given", "bound"):
            await world.replicas(1, module)
    assert not jobs_made(world)


@pytest.mark.parametrize("job", [JOB, BOOTSTRAP_JOB])
async def test_a_crash_after_every_write_restores_once_and_never_under_a_pod(
    stocked, monkeypatch, job
):
    world, crashed, turn = stocked, asyncio.Event(), asyncio.Lock()
    crashes, overlaps = [], []

    class Dying(EffectWriter):
        async def write(self, change):
            async with turn:
                if not crashed.is_set():
                    written = await super().write(change)
                    if written.action == "unchanged":
                        return written
                    crashes.append(change.ref.kind.name)
                    await check_exclusion()
                    crashed.set()
                raise asyncio.CancelledError

    async def check_exclusion():
        found = await world.get(Job, job)
        if found and not suspended(found) and not found.finished:
            overlaps.extend(await world.list(Pod, labels=ECHO))
            overlaps.extend(d for d in await world.list(Deployment) if d.get("spec.replicas"))
            overlaps.extend(c for c in await world.list(CronJob) if not suspended(c))

    async def crash_for_ever():
        while True:
            crashed.clear()
            async with world.running():
                await crashed.wait()

    await world.add_schedule()
    await world.add(BotModule, "echo", (VOLUME if job == JOB else BOOTSTRAP) | NIGHTLY)
    if job == JOB:
        async with world.running():
            await world.pod(ECHO)
            await world.has(CronJob, CRON_JOB, lambda found: not suspended(found))
        await world.add_restore()
    monkeypatch.setattr("kubewright.runtime.running.EffectWriter", Dying)
    operator = asyncio.create_task(crash_for_ever())
    try:
        await world.end_job(job)
        await world.replicas(1)
        await world.has(CronJob, CRON_JOB, lambda found: not suspended(found))
        if job == JOB:
            await world.says(BackupRestore, "undo", "Succeeded")
    finally:
        operator.cancel()
        await asyncio.wait([operator])
    assert operator.cancelled() and {"Job", "Deployment", "CronJob"} <= set(crashes)
    assert (jobs_made(world), overlaps, await world.mark()) == (1, [], "true")
