"""backuprestore: one Job, run at most once.

The Job is made suspended, and its module starts it only after the status has named it. So a Job
that the status does not name has never run, and one that it names is never made again.
"""

import kubewright as kw
from kubewright.kinds import Job, PersistentVolumeClaim
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import BackupRestore, BackupRestoreStatus, BotModule, Phase
from kubewright.operators.eevee.backup.layout import Archives
from kubewright.operators.eevee.references import reporting_invalid_spec
from kubewright.operators.eevee.settings import EeveeSettings
from kubewright.operators.eevee.storage import jobs, stores, volumes

Outcome = kw.Outcome[BackupRestoreStatus]


def restores(settings: EeveeSettings) -> kw.Reconciler[BackupRestore]:
    @kw.reconciler(BackupRestore, timeout=stores.TIMEOUT)
    async def reconcile(it: BackupRestore, cluster: kw.Cluster) -> Outcome:
        if it.status.phase is None:
            it = await _take_on(it, cluster)
        if it.status.phase in ("Succeeded", "Failed"):
            return _as_it_ended(it)
        if not it.status.job_name:
            with reporting_invalid_spec():
                job = await _job_for(it, cluster, settings)
            it = await cluster.save_status(it, _status(job, "Pending"))
        return await _follow(it, cluster)

    return reconcile


async def _take_on(it: BackupRestore, cluster: kw.Cluster) -> BackupRestore:
    try:
        return await cluster.save_status(it, _first_status(it))
    except kw.ApiError as error:
        # Stale is retried with no condition, which the next run would take for eevee's own.
        if not isinstance(error, kw.Stale):
            cluster.event(it, "ReconcileFailed", str(error), warning=True)
        raise kw.Stale(str(error)) from error


def _first_status(it: BackupRestore) -> BackupRestoreStatus:
    if not it.status.conditions and "eevee.bot/reconcile-last" not in it.metadata.annotations:
        return BackupRestoreStatus(phase="Pending")
    # eevee's own operator has handled it, and does not record whether it ran.
    said = it.status.condition("Ready")
    phase: Phase = "Succeeded" if said and said.reason == "Succeeded" else "Running"
    return BackupRestoreStatus(phase=phase, job_name=names.restore_job(it.name))


def _as_it_ended(it: BackupRestore) -> Outcome:
    said = it.status.condition("Ready") or kw.Condition(type="Ready", status="False")
    if it.status.phase == "Succeeded":
        return kw.Ready(reason="Succeeded", message=said.message)
    return kw.Stalled(said.reason or "Failed", said.message)


async def _job_for(it: BackupRestore, cluster: kw.Cluster, settings: EeveeSettings) -> Job:
    name = names.restore_job(it.name)
    if job := await cluster.get(Job, name):
        if not job.is_owned_by(it):
            raise kw.Waiting("NameTaken", f"Job {name} belongs to something else")
        return job
    module = await cluster.need(BotModule, it.spec.bot_module.name)
    if module.spec.persistent_volume_claim is None:
        raise kw.Stalled("BotModuleInvalid", f"BotModule {module.name} has no volume")
    if not await cluster.get(PersistentVolumeClaim, names.claim(module.name)):
        raise kw.Progressing("Pending", f"waiting for the volume of BotModule {module.name}")
    store = await stores.ready_store(it.spec.s3_store, cluster)
    wanted, place = it.spec.backup_id, (it.namespace, module.module_name)

    def choose(archives: Archives) -> str | None:
        if not wanted:
            return archives.latest(*place)
        return wanted if archives.exists(*place, wanted) else None

    backup_id = await stores.ask(store, cluster, choose)
    if backup_id is None:
        # For good: were it to wait, the next backup would set off a restore that nobody expects.
        what = f"backup {wanted}" if wanted else "backup"
        why = f"S3Store {store.name} has no {what} of {module.module_name}"
        raise kw.Stalled("NoBackupsFound", why, status=BackupRestoreStatus(phase="Failed"))
    cluster.insist_on_live_reads()  # a lagging cache may not know that this restore is over
    spec = jobs.restore_spec(it.spec, backup_id, module, store, settings) | {"suspend": True}
    return await cluster.create(Job(name, labels=names.APP, spec=spec), owner=it)


async def _follow(it: BackupRestore, cluster: kw.Cluster) -> Outcome:
    module = it.spec.bot_module.name
    job = await cluster.get(Job, names.restore_job(it.name))
    if job is None or not job.is_owned_by(it):
        cluster.insist_on_live_reads()
        why = f"Job {it.status.job_name} is gone and may have run; make a new backuprestore"
        return kw.Stalled("Failed", why, status=it.status.model_copy(update={"phase": "Failed"}))
    if job.succeeded:
        if claim := await cluster.get(PersistentVolumeClaim, names.claim(module)):
            await volumes.mark_used(claim, cluster)
        message = f"restored backup {jobs.backup_id_of(job)}"
        return kw.Ready(_status(job, "Succeeded"), reason="Succeeded", message=message)
    if job.finished:
        why = await jobs.failure_of(job, cluster)
        return kw.Stalled("Failed", why, status=_status(job, "Failed"))
    if volumes.is_running(job):
        message = await jobs.why_pending(job.name, cluster) or f"Job {job.name} is running"
        return kw.Progressing("Running", message, status=_status(job, "Running"))
    await cluster.need(BotModule, module)
    users = ", ".join(
        f"{user.kind} {user.name}" for user in await volumes.users_of(module, cluster)
    )
    return kw.Progressing("Pending", f"waiting for {users or f'BotModule {module}'} to stop")


def _status(job: Job, phase: Phase) -> BackupRestoreStatus:
    backup_id = jobs.backup_id_of(job)
    return BackupRestoreStatus(phase=phase, job_name=job.name, restored_backup_id=backup_id)
