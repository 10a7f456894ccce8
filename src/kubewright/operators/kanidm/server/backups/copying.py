"""After each backup that is due, a Job beside the primary server copies what the bucket lacks.

It is no sidecar, whose image or Secret could keep the server from starting. The Job is deleted once
its end is in the status, since even a pod that has ended keeps a claim from being deleted.
"""

from datetime import datetime, timedelta

import kubewright as kw
from kubewright.kinds import Job, PersistentVolumeClaim, Pod
from kubewright.operators.kanidm.api.server import BackupStatus, Kanidm
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.backups.containers import StoreAccess
from kubewright.operators.kanidm.server.kanidmd import jobs
from kubewright.operators.kanidm.server.kanidmd.commands import is_ready
from kubewright.operators.kanidm.server.kanidmd.databases import is_on_claim
from kubewright.operators.kanidm.server.kanidmd.schedules import BackupCron, fault_in_schedule
from kubewright.operators.kanidm.settings import KanidmSettings

_FAILED = "BackupCopyFailed"
_DEADLINE_SECONDS = 3600
_SOONEST, _LATEST = timedelta(seconds=15), timedelta(minutes=10)


async def copy_backups(
    it: Kanidm, cluster: kw.Cluster, settings: KanidmSettings
) -> kw.Outcome[None]:
    """Brings `it.status.backup` up to date. `recheck` is the time until the next copy."""
    backup, group = it.spec.backup, it.primary_group
    job = await cluster.get(Job, names.copy_job(it))
    is_ours = job is not None and job.is_owned_by(it)
    if not (backup and backup.s3 and group):
        it.status.backup = None
    if not (backup and backup.s3 and group) or it.restoring or fault_in_schedule(backup.schedule):
        if job and is_ours:  # a restore would wait for its pod
            await cluster.delete(job)
        return kw.Ready()
    if job and not is_ours:
        return kw.Waiting("NameTaken", f"Job {job.name} belongs to something else")

    access = await StoreAccess.to(backup.s3, it.spec.domain, cluster, settings)
    status = it.status.backup = it.status.backup or BackupStatus()
    if job:
        return await _follow(it, status, job, access, cluster)
    is_same = status.store_digest == access.digest
    due = BackupCron(backup.schedule).after(status.last_copy_time or kw.now()) or kw.now()
    start = _next_try(status) if status.failure else due
    if is_same and start > kw.now():
        return _outcome(status, start - kw.now())
    server = await cluster.get(Pod, names.pod(it, group))
    if server and is_ready(server) and is_on_claim(server):
        claim = await cluster.need(PersistentVolumeClaim, names.claim(server.name))
        if "ReadWriteOncePod" in claim.get("spec.accessModes"):
            why = f"no Job can read the backups on {claim.name}, which is ReadWriteOncePod"
            return kw.Stalled(_FAILED, why)
        cluster.insist_on_live_reads()  # a restore may have begun
        await cluster.create(_job(it, server, access, due if due <= kw.now() else None), owner=it)
    return _outcome(status)


async def _follow(
    it: Kanidm, status: BackupStatus, job: Job, access: StoreAccess, cluster: kw.Cluster
) -> kw.Outcome[None]:
    pods = await cluster.list(Pod, labels={"job-name": job.name})
    if job.metadata.annotations.get(names.CONFIG_HASH) != access.digest:
        await cluster.delete(job)
    elif job.finished and not job.terminating:
        cluster.insist_on_live_reads()  # the pod's last words may come later than the Job's end
        _record(status, job, pods, access)
        if status.failure:
            cluster.event(it, _FAILED, status.failure, warning=True)
        await cluster.delete(job)
    elif why := jobs.why_waiting(job, pods):
        return kw.Waiting(_FAILED, why)
    return _outcome(status)


def _record(status: BackupStatus, job: Job, pods: list[Pod], access: StoreAccess) -> None:
    said = jobs.last_words([each for each in pods if each.is_owned_by(job)], "copy")
    status.store_digest = access.digest
    if job.succeeded:
        status.last_copy_time, status.latest = job.metadata.creation_timestamp, said or None
        status.failure = status.failing_since = status.last_failure_time = None
    else:
        status.failure = said or jobs.why_failed(job)
        status.last_failure_time = kw.now().replace(microsecond=0)
        status.failing_since = status.failing_since or status.last_failure_time


def _next_try(status: BackupStatus) -> datetime:
    """The pause is as long as the copies have been failing, within bounds."""
    last = status.last_failure_time or kw.now()
    return last + min(max(last - (status.failing_since or last), _SOONEST), _LATEST)


def _outcome(status: BackupStatus, recheck: timedelta | None = None) -> kw.Outcome[None]:
    if status.failure:
        return kw.Waiting(_FAILED, status.failure, recheck=recheck)
    return kw.Ready(recheck=recheck)


def _job(it: Kanidm, server: Pod, access: StoreAccess, due: datetime | None) -> Job:
    variables = {"BACKUP_FOLDER": names.BACKUPS, "BACKUP_DUE": due.isoformat() if due else ""}
    mounts = [{"name": "data", "mountPath": names.DATA, "readOnly": True}]
    step = access.container("copy", server["spec"], **variables) | {"volumeMounts": mounts}
    claim, node = names.claim(server.name), server.get("spec.nodeName")
    job = jobs.job(names.copy_job(it), server["spec"], claim, [step], nodeName=node)
    return Job(
        job.name,
        labels=job.metadata.labels,
        annotations={names.CONFIG_HASH: access.digest},
        spec=job["spec"] | {"activeDeadlineSeconds": _DEADLINE_SECONDS},
    )
