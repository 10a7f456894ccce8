"""Filling a module's volume from the latest backup, before anything has used it.

The claim's `bootstrapped` annotation is the only record. It is set before the Job is deleted and
before the Deployment is made, so a crash neither repeats a bootstrap nor aims one at a used volume.
"""

import kubewright as kw
from kubewright.kinds import Job, PersistentVolumeClaim
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import (
    BackupRestoreSpec,
    BootstrapFromBackup,
    BotModule,
    BotModuleReference,
)
from kubewright.operators.eevee.botmodule.restoring import begin_restore
from kubewright.operators.eevee.settings import EeveeSettings
from kubewright.operators.eevee.storage import jobs, stores, volumes


async def bootstrap(
    it: BotModule,
    source: BootstrapFromBackup,
    claim: PersistentVolumeClaim | None,
    cluster: kw.Cluster,
    settings: EeveeSettings,
) -> None:
    """For a module with no Deployment. Returns if it may start, and otherwise raises why not."""
    if claim is None:
        raise kw.Stalled("BootstrapConfigInvalid", "there is no persistentVolumeClaim to fill")
    if volumes.is_marked_used(claim):
        return None
    job = await jobs.own(it, names.bootstrap_job(it.name), cluster)
    if job and job.succeeded:
        return None
    if not volumes.is_unused(claim):
        return _ask_if_interrupted(it, claim)
    if job and job.finished:
        why = await jobs.failure_of(job, cluster)
        raise kw.Stalled("BootstrapRestoreFailed", f"{why}; delete the Job to try again")
    if not await cluster.get(Job, names.bootstrap_job(it.name)):  # else an earlier module's
        await _start(it, source, claim, cluster, settings)
    raise kw.Progressing("Bootstrapping", f"waiting for Job {names.bootstrap_job(it.name)}")


async def delete_bootstrap_job(it: BotModule, cluster: kw.Cluster) -> None:
    """Once the claim is marked as used, its bootstrap Job has nothing more to say."""
    if job := await jobs.own(it, names.bootstrap_job(it.name), cluster):
        await cluster.delete(job)


def _ask_if_interrupted(it: BotModule, claim: PersistentVolumeClaim) -> None:
    """eevee's own operator also tried on used volumes, so only a person can tell."""
    said = it.status.condition("Bootstrapped")
    if said and said.status != "True":
        raise kw.Stalled(
            "VolumeMayBeUsed",
            f"annotate PersistentVolumeClaim {claim.name} with {names.BOOTSTRAPPED}=false to fill"
            " it from the latest backup, or with true to start on it as it is",
        )


async def _start(
    it: BotModule,
    source: BootstrapFromBackup,
    claim: PersistentVolumeClaim,
    cluster: kw.Cluster,
    settings: EeveeSettings,
) -> None:
    image = source.image or settings.image
    if not image:
        why = "bootstrapFromBackup has no image, and the operator has no KUBEWRIGHT_IMAGE"
        raise kw.Stalled("BootstrapConfigInvalid", why)
    store = await stores.ready_store(source.s3_store, cluster)
    cluster.insist_on_live_reads()
    if users := await volumes.users_of(it.name, cluster):
        raise kw.Progressing("Bootstrapping", f"waiting for {users[0].name} to stop")
    latest = await stores.ask(store, cluster, lambda s3: s3.latest(it.namespace, it.module_name))
    if latest is None:
        why = f"S3Store {store.name} has no backup of {it.module_name}"
        raise kw.Waiting("WaitingForBackup", why, recheck=stores.RETRY)
    restore = BackupRestoreSpec(
        bot_module=BotModuleReference(name=it.name),
        s3_store=source.s3_store,
        image=image,
        image_pull_policy=source.image_pull_policy,
    )
    spec = jobs.restore_spec(restore, latest, it, store, settings)
    await begin_restore(it, claim, names.bootstrap_job(it.name), cluster)
    await cluster.create(Job(names.bootstrap_job(it.name), labels=names.APP, spec=spec), owner=it)
