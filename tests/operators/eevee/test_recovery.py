"""No module starts on a volume that a restore may have left mixed."""

import pytest

from kubewright.kinds import CronJob, Deployment, Job, PersistentVolumeClaim
from kubewright.operators.eevee.api import BackupRestore, BotModule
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

JOB, CLAIM, MARK = "undo-restore", "eevee-echo-module-pvc", "eevee.bot/unfinished-restore"


async def begin_restore(world):
    await world.add_restore()
    await world.says(BackupRestore, "undo", "Running")


async def check_held(world):
    """The recovery Job, once the module has been seen to wait for it."""
    await world.says(BotModule, "echo", "Recovering", message=RECOVERY_JOB)
    assert not any(each.get("spec.replicas") for each in await world.list(Deployment))
    assert all(each.get("spec.suspend") for each in await world.list(CronJob))
    return await world.until(Job, RECOVERY_JOB)


async def test_the_module_and_its_backups_wait_for_a_recovery_that_succeeds(stocked):
    world = stocked
    await world.add(BotModule, "echo", VOLUME | NIGHTLY | {"volumeMountPath": "/state"})
    await world.add_schedule()
    async with world.running():
        await world.replicas(1)
        await begin_restore(world)
        await world.end_job(JOB, "killed")
        await world.says(BackupRestore, "undo", "Failed")
        job = await check_held(world)
        assert container_of(job)["command"] == ["/usr/local/bin/recover.sh"]
        assert container_of(job)["image"] == "kubewright:test"
        assert env_of(job) == {"BACKUP_PVC_PATH": "/state"}

        await world.end_job(RECOVERY_JOB, "Input/output error")
        await world.says(BotModule, "echo", "RecoveryFailed", message="Input/output error")
        await world.remove(Job, RECOVERY_JOB)
        await check_held(world)
        await world.end_job(RECOVERY_JOB)
        await world.replicas(1)
        await world.until(CronJob, "nightly-echo-backup", lambda each: not each.get("spec.suspend"))
        await world.gone(Job, RECOVERY_JOB)


async def test_deleting_the_restore_and_the_module_skips_nothing(stocked):
    world = stocked
    await world.add(BotModule, "echo", VOLUME)
    async with world.running():
        await begin_restore(world)
    await world.remove(BackupRestore, "undo")
    await world.remove(BotModule, "echo")
    await world.gone(Job, JOB)
    await world.gone(Deployment, "eevee-echo-module")
    await world.add(BotModule, "echo", VOLUME)
    async with world.running(image=""):
        await world.says(BotModule, "echo", "RecoveryFailed", message=f"{MARK}=none")
        assert not await world.list(Deployment)
        await world.edit(PersistentVolumeClaim, CLAIM, metadata={"annotations": {MARK: "none"}})
        await world.replicas(1)


async def test_a_module_that_gives_up_its_failed_bootstrap_is_recovered_first(stocked):
    world = stocked
    await world.add(BotModule, "echo", BOOTSTRAP)
    async with world.running():
        await world.end_job("eevee-echo-bootstrap-restore", "killed")
        await world.says(BotModule, "echo", "BootstrapRestoreFailed")
        await world.edit(BotModule, "echo", spec={"bootstrapFromBackup": None})
        await check_held(world)
        await world.end_job(RECOVERY_JOB)
        await world.replicas(1)


@pytest.mark.parametrize("ends", ["before the upgrade", "after it", "and the module has started"])
async def test_a_restore_that_the_first_release_started(stocked, ends):
    """That release annotated no claim. A module that it has started again is not disturbed."""
    world = stocked
    await world.add(BotModule, "echo", VOLUME)
    async with world.running():
        await world.replicas(1)
        await begin_restore(world)
    await world.edit(PersistentVolumeClaim, CLAIM, metadata={"annotations": {MARK: None}})
    if ends != "after it":
        await world.end_job(JOB, "killed")
    if ends == "and the module has started":
        await world.edit(Deployment, "eevee-echo-module", spec={"replicas": 1})
    async with world.running(image=""):
        if ends == "after it":
            await world.until(
                PersistentVolumeClaim, CLAIM, lambda c: MARK in c.metadata.annotations
            )
            await world.end_job(JOB, "killed")
        if ends == "and the module has started":
            await world.become_ready()
            assert not await world.get(Job, RECOVERY_JOB)
        else:
            assert container_of(await check_held(world))["image"] == "r"
