from kubewright.kinds import CronJob, Deployment, Job, PersistentVolumeClaim, Pod
from kubewright.operators.eevee.api import BackupRestore, BotModule
from tests.harness.kubelet import place_on_node, see_off
from tests.operators.eevee.world import (
    BOOTSTRAP,
    FIXTURES,
    NIGHTLY,
    RECOVERY_JOB,
    VOLUME,
    container_of,
    env_of,
)

crds, world, stocked = FIXTURES

JOB = "undo-restore"
BOOTSTRAP_JOB = "eevee-echo-bootstrap-restore"
CRON_JOB = "nightly-echo-backup"
ECHO = {"eevee.bot/module": "echo"}


def suspended(workload):
    return workload.get("spec.suspend")


def jobs_made(world):
    return len([each for each in world.writes("jobs") if each.verb == "create"])


async def test_a_restore_waits_for_the_last_pod_then_runs_and_the_module_resumes(stocked, client):
    world = stocked
    await world.add(BotModule, "echo", VOLUME | NIGHTLY)
    await world.add_schedule()
    async with world.running():
        pod = await world.pod(ECHO)
        await place_on_node(client, world.namespace, pod.name)
        await world.until(CronJob, CRON_JOB, lambda found: not suspended(found))
        await world.add_restore(cleanRestore=True)
        await world.until(Pod, pod.name, lambda found: found.terminating)
        await world.says(BotModule, "echo", "Restoring", message="stopping")
        await world.says(BackupRestore, "undo", "Pending", message=pod.name)
        assert suspended(await world.get(Job, JOB))

        await see_off(client, world.namespace, pod.name)
        assert (await world.says(BackupRestore, "undo", "Running")).status == "Unknown"
        assert suspended(await world.get(CronJob, CRON_JOB))
        await world.edit(Deployment, "eevee-echo-module", spec={"replicas": 1})
        await world.replicas(0)
        stuck = {"name": "restore", "state": {"waiting": {"message": "cannot pull r"}}}
        pod = await world.pod({"job-name": JOB})
        await world.edit(Pod, pod.name, status={"containerStatuses": [stuck]})
        await world.says(BackupRestore, "undo", "Running", message="cannot start: cannot pull r")
        await world.says(BotModule, "echo", "Restoring", message="cannot start: cannot pull r")
        await world.end_job(JOB)
        await world.says(BackupRestore, "undo", "Succeeded")
        await world.replicas(1)
        await world.until(CronJob, CRON_JOB, lambda found: not suspended(found))
    status, job = (await world.get(BackupRestore, "undo")).status, await world.get(Job, JOB)
    assert (status.phase, status.job_name, status.restored_backup_id) == ("Succeeded", JOB, "b1")
    assert container_of(job)["command"] == ["/usr/local/bin/restore.sh"]
    assert {k: v for k, v in env_of(job).items() if k.startswith("RESTORE_")} == {
        "RESTORE_NAMESPACE": world.namespace,
        "RESTORE_MODULE": "echo",
        "RESTORE_BACKUP_ID": "b1",
        "RESTORE_CLEAN": "true",
    }


async def test_restores_wait_for_a_backup_and_each_other_and_a_failure_is_quoted(stocked, client):
    world = stocked
    await world.add(BotModule, "echo", VOLUME | NIGHTLY)
    await world.add_schedule()
    async with world.running():
        await world.replicas(1)
        await world.until(CronJob, CRON_JOB)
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
        await place_on_node(client, world.namespace, pod.name)
        await world.remove(Job, "second-restore")
        await world.says(BackupRestore, "second", "Failed", message="may have run")
        await world.says(BotModule, "echo", "Restoring", message="second-restore is restoring")
        await world.replicas(0)
        await see_off(client, world.namespace, pod.name)
        await world.end_job(RECOVERY_JOB)
        await world.replicas(1)
    assert jobs_made(world) == 3  # the second restore took the place of the first's recovery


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
        await world.end_job(RECOVERY_JOB)
        await world.replicas(1)
    assert jobs_made(world) == 2 and not await world.get(Job, JOB)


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
        assert suspended(await world.until(CronJob, CRON_JOB))

        await world.remove(Job, BOOTSTRAP_JOB)
        await world.end_job(BOOTSTRAP_JOB)
        assert (
            await world.says(BotModule, "echo", "Bootstrapped", "Bootstrapped")
        ).status == "True"
        await world.replicas(1)
        await world.gone(Job, BOOTSTRAP_JOB)
        await world.until(CronJob, CRON_JOB, lambda found: not suspended(found))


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


async def test_a_bootstrap_that_was_asked_for_by_hand_waits_for_the_last_pod(stocked, client):
    world = stocked
    await world.add(BotModule, "echo", VOLUME)
    async with world.running():
        pod = await world.pod(ECHO)
        await place_on_node(client, world.namespace, pod.name)
        await world.edit(BotModule, "echo", spec={"enabled": False})
        await world.says(BotModule, "echo", "Disabled")
        unused = {"annotations": {"eevee.bot/bootstrapped": "false"}}
        await world.edit(PersistentVolumeClaim, "eevee-echo-module-pvc", metadata=unused)
        await world.edit(BotModule, "echo", spec=BOOTSTRAP | {"enabled": True})
        await world.says(BotModule, "echo", "Bootstrapping", message=pod.name)
        assert not await world.list(Job)
        await see_off(client, world.namespace, pod.name)
        await world.until(Job, BOOTSTRAP_JOB)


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
