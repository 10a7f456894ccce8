"""Keeping a module off a volume that a killed restore may have left half old and half new.

The claim is annotated with a restore's Job before that starts, and the annotation outlives the Job,
the backuprestore and the botmodule. Unless the Job is seen to succeed, the module stays stopped
until a recovery Job has looked at the volume and taken back any unfinished renames.
"""

import kubewright as kw
from kubewright.kinds import Deployment, Job, PersistentVolumeClaim
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import BackupRestore, BotModule
from kubewright.operators.eevee.botmodule.restoring import stop
from kubewright.operators.eevee.settings import EeveeSettings
from kubewright.operators.eevee.storage import jobs, volumes


async def recover(
    it: BotModule,
    claim: PersistentVolumeClaim,
    deployment: Deployment | None,
    cluster: kw.Cluster,
    settings: EeveeSettings,
) -> PersistentVolumeClaim:
    """For a volume that no Job is writing to. Returns if it is whole, and otherwise raises."""
    is_running = deployment and deployment.get("spec.replicas")
    unmarked = names.UNFINISHED_RESTORE not in claim.metadata.annotations
    if unmarked and not is_running and (failed := await _failed_restore(it, cluster)):
        claim = await volumes.mark_restoring(claim, failed, cluster)

    recovery = await jobs.own(it, names.recovery_job(it.name), cluster)
    name = volumes.unfinished_restore(claim)
    restore = next(
        (j for j in await volumes.mounting(Job, it.name, cluster) if j.name == name), None
    )
    succeeded = any(job and job.succeeded for job in (restore, recovery))
    if not name or succeeded or await _is_reported_done(it, name, cluster):
        # First, so that its success can never be taken to be about a later restore.
        if recovery:
            await cluster.delete(recovery)
        if not name:
            return claim
        cluster.insist_on_live_reads()
        return await volumes.mark_restoring(claim, None, cluster)

    stopped = await stop(it, deployment, cluster)
    as_it_is = (
        f"to start on the volume as it is, annotate PersistentVolumeClaim {claim.name} with"
        f" {names.UNFINISHED_RESTORE}={volumes.NO_RESTORE}"
    )
    if recovery and recovery.finished:
        why = await jobs.failure_of(recovery, cluster)
        raise kw.Stalled("RecoveryFailed", f"{why}; delete the Job to try again, or {as_it_is}")
    # The operator's own, since the restore may have failed for a mistake in its image.
    image = settings.image or (restore and restore.get("spec.template.spec.containers")[0]["image"])
    if not image:
        why = f"Job {name} did not succeed, and checking the volume takes KUBEWRIGHT_IMAGE"
        raise kw.Stalled("RecoveryFailed", f"{why}; set that for the operator, or {as_it_is}")
    cluster.insist_on_live_reads()
    users = await volumes.users_of(it.name, cluster)
    if users or not stopped:
        user = users[0].name if users else names.deployment(it.name)
        raise kw.Progressing("Recovering", f"waiting for {user} to stop")
    if not await cluster.get(Job, names.recovery_job(it.name)):  # else an earlier module's
        spec = jobs.recovery_spec(image, it, settings)
        job = Job(names.recovery_job(it.name), labels=names.APP, spec=spec)
        await cluster.create(job, owner=it)
    raise kw.Progressing("Recovering", f"waiting for Job {names.recovery_job(it.name)}")


async def _is_reported_done(it: BotModule, job: str, cluster: kw.Cluster) -> bool:
    """The Job itself may be deleted as soon as its backuprestore has seen it succeed."""
    return any(
        (each.spec.bot_module.name, each.status.job_name, each.status.phase)
        == (it.name, job, "Succeeded")
        for each in await cluster.list(BackupRestore)
    )


async def _failed_restore(it: BotModule, cluster: kw.Cluster) -> str | None:
    """A Job that did not succeed, and was started by an operator that annotated no claims."""
    bootstrap = await jobs.own(it, names.bootstrap_job(it.name), cluster)
    if bootstrap and not bootstrap.succeeded:
        return bootstrap.name
    for restore in await cluster.list(BackupRestore):
        name = restore.status.job_name
        if name and restore.spec.bot_module.name == it.name and restore.status.phase != "Succeeded":
            job = await cluster.get(Job, name)
            if job is None or (job.finished and not job.succeeded):
                return name
    return None
