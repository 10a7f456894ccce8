"""Stopping a module so that a restore can have its volume.

A restore's Job is made suspended, and only the module's own reconciler starts it. That never has
two runs at once, so it alone decides who has the volume. The module is stopped while an unfinished
Job or its pod exists, and after a Job that did not succeed, until the volume has been recovered.
"""

import kubewright as kw
from kubewright.kinds import CronJob, Deployment, Job, PersistentVolumeClaim, Pod
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import BackupRestore, BotModule
from kubewright.operators.eevee.storage import volumes
from kubewright.operators.eevee.storage.jobs import own, why_pending


async def yield_to_restores(
    it: BotModule,
    claim: PersistentVolumeClaim | None,
    deployment: Deployment | None,
    restores: list[BackupRestore],
    cluster: kw.Cluster,
) -> None:
    """Raises Progressing while a restore has the volume, or is being given it."""
    jobs = [job for job in await volumes.mounting(Job, it.name, cluster) if not job.finished]
    if writer := await _writer(it, jobs, cluster):
        await stop(it, deployment, cluster)
        hindrance = await why_pending(writer, cluster)
        if writer == names.recovery_job(it.name):
            raise kw.Progressing("Recovering", hindrance or f"waiting for Job {writer}")
        if claim and volumes.unfinished_restore(claim) != writer:  # something else started it
            cluster.insist_on_live_reads()
            await begin_restore(it, claim, writer, cluster)
        reason = "Bootstrapping" if writer == names.bootstrap_job(it.name) else "Restoring"
        raise kw.Progressing(reason, hindrance or f"Job {writer} is restoring the volume")

    queue = [job for restore in restores for job in jobs if job.is_owned_by(restore)]
    if not queue:
        return
    users = await volumes.users_of(it.name, cluster)
    if any(user.metadata.labels.get(names.MODULE) != it.name for user in users):
        return  # a backup, say: stopping now would only make the outage longer
    if not await stop(it, deployment, cluster) or users:
        raise kw.Progressing("Restoring", f"stopping for Job {queue[0].name}")
    cluster.insist_on_live_reads()
    if claim:
        await begin_restore(it, claim, queue[0].name, cluster)
    await cluster.patch(queue[0], {"spec": {"suspend": False}})
    raise kw.Progressing("Restoring", f"Job {queue[0].name} is restoring the volume")


async def begin_restore(
    it: BotModule, claim: PersistentVolumeClaim, job: str, cluster: kw.Cluster
) -> None:
    """Before `job` starts: records that the volume may be mixed until it has succeeded."""
    if earlier := await own(it, names.recovery_job(it.name), cluster):
        await cluster.delete(earlier)  # how it ended says nothing of what this Job leaves
    await volumes.mark_restoring(claim, job, cluster)


async def _writer(it: BotModule, jobs: list[Job], cluster: kw.Cluster) -> str | None:
    """The name of the restore or recovery Job that is running, or whose pod has outlived it."""
    for job in filter(volumes.is_running, jobs):
        if job.get("spec.template.spec.containers")[0]["name"] in ("restore", "recover"):
            return job.name
    for pod in await cluster.list(Pod, labels={names.RESTORES_VOLUME: it.name}):
        if not pod.finished:
            return pod.metadata.labels.get("job-name", pod.name)
    return None


async def stop(it: BotModule, deployment: Deployment | None, cluster: kw.Cluster) -> bool:
    """Whether no more pods will be made for the volume.

    These are patches, so that they work while the module or its schedule lacks something. To
    their reconcilers they are drift, whose repair starts everything again.
    """
    for cron_job in await volumes.mounting(CronJob, it.name, cluster):
        if any(o["apiVersion"] == "eevee.bot/v1" for o in cron_job.metadata.owner_references):
            await cluster.patch(cron_job, {"spec": {"suspend": True}})
    if deployment is None:
        return True
    deployment = await cluster.patch(deployment, {"spec": {"replicas": 0}})
    return deployment.observed and not deployment.get("status.replicas")
