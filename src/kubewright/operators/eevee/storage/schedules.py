"""backupschedule: a CronJob for each module that names it, and how its last backup went."""

from datetime import datetime

import kubewright as kw
from kubewright.kinds import CronJob, Job, PersistentVolumeClaim
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import BackupSchedule, BackupScheduleStatus, BotModule, S3Store
from kubewright.operators.eevee.references import reporting_invalid_spec
from kubewright.operators.eevee.settings import EeveeSettings
from kubewright.operators.eevee.storage import jobs, volumes
from kubewright.operators.eevee.storage.stores import ready_store


def schedules(settings: EeveeSettings) -> kw.Reconciler[BackupSchedule]:
    @kw.reconciler(
        BackupSchedule, owns=[CronJob], adopts=lambda it, existing: existing.is_owned_by(it)
    )
    async def reconcile(
        it: BackupSchedule, cluster: kw.Cluster
    ) -> kw.Outcome[BackupScheduleStatus]:
        targets, notes, clashes = await _targets(it, cluster)
        # Not left to pruning, which needs Ready and does not know what eevee's operator left.
        wanted = {names.cron_job(it.name, module.name) for module in targets}
        for cron_job in await cluster.list(CronJob):
            if cron_job.is_owned_by(it) and cron_job.name not in wanted:
                await cluster.delete(cron_job)

        cron_jobs = []
        if targets:
            store = await ready_store(it.spec.s3_store, cluster)
            with reporting_invalid_spec():
                for module in targets:
                    cron_job = await _cron_job(it, module, store, cluster, settings)
                    cron_jobs.append(await cluster.apply(cron_job))
        status = await _status(it, cron_jobs, cluster)
        if clashes:
            return kw.Stalled("InvalidSpec", "; ".join(clashes), status=status)
        if not targets:
            return kw.Waiting("NoTargets", "; ".join(notes) or "no module names it", status=status)
        message = "; ".join([f"backs up {', '.join(each.name for each in targets)}", *notes])
        return kw.Ready(status, reason="CronJobsCreated", message=message)

    return reconcile


async def _targets(
    it: BackupSchedule, cluster: kw.Cluster
) -> tuple[list[BotModule], list[str], list[str]]:
    """The modules to back up; and why others are skipped, harmlessly or not."""
    store = it.spec.s3_store
    sharing = {s.name for s in await cluster.list(BackupSchedule) if s.spec.s3_store == store}
    modules = await cluster.list(BotModule)
    targets, notes, clashes = [], [], []
    first: dict[str, BotModule] = {}
    for module in sorted(modules, key=lambda each: str(each.metadata.creation_timestamp)):
        schedule = module.spec.backup_schedule
        if schedule is None or schedule.name not in sharing:
            continue
        has_volume = module.spec.persistent_volume_claim is not None
        holder = first.setdefault(module.module_name, module) if has_volume else None
        if schedule.name != it.name:
            continue
        if holder is None:
            notes.append(f"{module.name} has no volume to back up")
        elif holder is module:
            targets.append(module)
        else:  # or the latest backup of either could be the other's
            clashes.append(f"{module.name} is skipped: {holder.name} has its moduleName and store")
    return sorted(targets, key=lambda each: each.name), notes, clashes


async def _cron_job(
    it: BackupSchedule,
    module: BotModule,
    store: S3Store,
    cluster: kw.Cluster,
    settings: EeveeSettings,
) -> CronJob:
    claim = await cluster.get(PersistentVolumeClaim, names.claim(module.name))
    # An archive of an empty or half-restored volume would become the latest backup.
    held = (
        claim is None
        or volumes.is_unused(claim)
        or volumes.unfinished_restore(claim) is not None
        or (module.spec.bootstrap_from_backup is not None and not volumes.is_marked_used(claim))
        or bool(await volumes.restores_of(module.name, cluster))
    )
    labels = names.APP | _label(it)
    job = jobs.backup_spec(it.spec, module, claim, store, settings)
    spec = {
        "schedule": it.spec.schedule,
        "suspend": held,
        "concurrencyPolicy": "Forbid",
        "successfulJobsHistoryLimit": 3,
        "failedJobsHistoryLimit": 3,
        "jobTemplate": {"metadata": {"labels": labels}, "spec": job},
    }
    return CronJob(names.cron_job(it.name, module.name), labels=labels, spec=spec)


def _label(it: BackupSchedule) -> dict[str, str]:
    return {names.SCHEDULE: names.shortened(it.name)}


async def _status(
    it: BackupSchedule, cron_jobs: list[CronJob], cluster: kw.Cluster
) -> BackupScheduleStatus:
    ended = [job for job in await cluster.list(Job, labels=_label(it)) if job.finished]
    ended.sort(key=lambda job: str(job.metadata.creation_timestamp))
    stamps = [each.get("status.lastSuccessfulTime") for each in cron_jobs]
    stamps += [job.get("status.completionTime") for job in ended if job.succeeded]
    times = [it.status.last_backup, *map(datetime.fromisoformat, filter(None, stamps))]

    newest = [
        its_jobs[-1]
        for cron_job in cron_jobs
        if (its_jobs := [job for job in ended if job.is_owned_by(cron_job)])
    ]
    why = "; ".join([await jobs.failure_of(job, cluster) for job in newest if not job.succeeded])
    said = kw.Condition(
        type="BackedUp",
        status="False" if why else "True",
        reason="BackupFailed" if why else "BackupSucceeded",
        message=why,
    )
    return BackupScheduleStatus(
        conditions=[said] if newest else [],
        cron_job_name=min((each.name for each in cron_jobs), default=None),
        last_backup=max(filter(None, times), default=None),
    )
