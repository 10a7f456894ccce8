"""The phases of a restore. Each is stored before its work begins, and its work can be repeated.

The exception is the Job that replaces the database. It is made suspended, and started only once
the status names it: one that the status does not name has never run, and one that it names is
never made again.
"""

from dataclasses import replace
from typing import Any, Literal, TypeVar

import kubewright as kw
from kubewright.kinds import ConfigMap, Job, PersistentVolumeClaim, Pod, StatefulSet
from kubewright.operators.kanidm import metrics
from kubewright.operators.kanidm.api.restore import KanidmRestore, KanidmRestoreStatus, Phase
from kubewright.operators.kanidm.restore import jobs
from kubewright.operators.kanidm.restore.checks import objection_to
from kubewright.operators.kanidm.restore.target import Target
from kubewright.operators.kanidm.server.backups.containers import StoreAccess
from kubewright.operators.kanidm.server.kanidmd.jobs import progress_of
from kubewright.operators.kanidm.settings import KanidmSettings

Outcome = kw.Outcome[KanidmRestoreStatus]
Made = TypeVar("Made", Job, ConfigMap)

_STAY_STOPPED = ". The servers stay stopped until another restore completes"


class _RestoreFailed(Exception):
    """The restore ends here, for good."""


def restores(settings: KanidmSettings) -> kw.Reconciler[KanidmRestore]:
    @kw.reconciler(KanidmRestore)
    async def reconcile(it: KanidmRestore, cluster: kw.Cluster) -> Outcome:
        target = await Target.of(it, cluster)
        if not it.finished or (target and target.holder == it.metadata.uid):
            cluster.insist_on_live_reads()  # a lagging cache could replay a phase
        return await _RestoreRun(it, cluster, settings).advance(target)

    @reconcile.finalize
    async def see_through(it: KanidmRestore, cluster: kw.Cluster) -> kw.Unready[Any] | None:
        """A deleted restore lets the servers go, unless it is past the point of no return."""
        target = await Target.of(it, cluster)
        if target is None or target.holder != it.metadata.uid:
            return None
        if not it.status.database_mutation_started:
            await target.hand_to(None)
            return None
        outcome = await _RestoreRun(it, cluster, settings).advance(target)
        return outcome if isinstance(outcome, kw.Unready) and target.holder else None

    return reconcile


class _RestoreRun:
    """Takes a restore through as many phases as it can, holding its status as last saved."""

    def __init__(self, it: KanidmRestore, cluster: kw.Cluster, settings: KanidmSettings) -> None:
        self._it = it
        self._settings = settings
        self._cluster = cluster

    async def advance(self, target: Target | None) -> Outcome:
        try:
            while not self._it.finished:
                await self._enter(await self._work(target))
        except _RestoreFailed as failure:
            await self._enter("Failed", message=str(failure))
        except kw.Unready as waiting:
            status = self._status(waiting.message)
            return replace(waiting, reason=status.phase, status=status)
        status = self._it.status
        message = (status.message or "").removesuffix(_STAY_STOPPED)
        if status.phase == "Completed":
            return kw.Ready(self._status(message), reason="Completed", message=message)
        if target and target.holder == self._it.metadata.uid:
            if status.database_mutation_started:
                message += _STAY_STOPPED
            else:
                await target.hand_to(None)
        return kw.Stalled("Failed", message, status=self._status(message))

    async def _work(self, target: Target | None) -> Phase:
        """Does the present phase's work, and returns the next phase."""
        it, phase = self._it, self._it.status.phase
        if phase == "Pending":
            return "Validating"
        if target is None:
            raise _RestoreFailed(f"there is no Kanidm {it.spec.target_ref.name} with targetRef.uid")
        if phase == "Validating":
            await self._validate(target)
            return "Quiescing"
        if phase == "Resuming":
            await self._resume(target)
            return "Completed"
        if target.holder != it.metadata.uid:
            raise _RestoreFailed("the Kanidm's restore-in-progress annotation was removed")
        if not target.primary_set:
            raise _RestoreFailed("the Kanidm no longer has a group with primaryNode: true")
        if not it.status.replicas_cleared:
            await target.stop_servers()
        if phase == "Quiescing":
            await self._check(target)
            await target.wait_for_volume()
            return "RestoringPrimary"
        if phase == "RestoringPrimary":
            await self._restore(target)
            return "Verifying"
        if phase == "Verifying":
            job = await self._ensure((await self._jobs(target)).verify())
            await self._save(verify_job_name=job.name)
            await self._follow(job)
            return "RebuildingReplicas"
        if not it.status.replicas_cleared:
            await target.clear_replicas()
            await self._save(replicas_cleared=True)
        await target.start_primary()
        return "Resuming"

    async def _validate(self, target: Target) -> None:
        if objection := await objection_to(self._it, target, self._cluster):
            raise _RestoreFailed(objection)
        if self._it.spec.source.s3:
            await self._run_with_store(target, "check")
        claim = await self._cluster.need(PersistentVolumeClaim, target.primary_claim)
        if "ReadWriteOncePod" not in claim.get("spec.accessModes"):  # else once the server stops
            await self._check(target)
        uid = self._it.metadata.uid
        if target.holder not in (None, uid):
            # Another restore has failed, so giving up must not start servers on what it left.
            await self._save(database_mutation_started=True)
        await self._save(observed_target_uid=target.kanidm.metadata.uid)
        await target.hand_to(uid)

    async def _check(self, target: Target) -> None:
        """Ends once the volume has a backup that is known to load."""
        if self._it.spec.source.s3:
            await self._run_with_store(target, "fetch")
            return
        server = await self._cluster.get(Pod, target.primary_pod)
        await self._follow(await self._ensure((await self._jobs(target)).check(server)))

    async def _run_with_store(self, target: Target, role: Literal["check", "fetch"]) -> None:
        """Once its Job exists, neither the store nor the Secret has to."""
        it, cluster, kanidm = self._it, self._cluster, target.kanidm
        job = await cluster.get(Job, f"{it.name}-{role}")
        if not (job and job.is_owned_by(it)):
            given, backup = it.spec.source.s3, kanidm.spec.backup
            store = (given and given.store) or (backup and backup.s3)
            if not store:
                raise _RestoreFailed("source.s3 needs a store, since the Kanidm has no backup.s3")
            access = await StoreAccess.to(store, kanidm.spec.domain, cluster, self._settings)
            made, server = await self._jobs(target), await cluster.get(Pod, target.primary_pod)
            wanted = made.fetch(access, server) if role == "fetch" else made.check_in_store(access)
            job = await self._ensure(wanted)
        await self._follow(job)

    async def _restore(self, target: Target) -> None:
        if name := self._it.status.restore_job_name:
            job = await self._cluster.get(Job, name)
            if job is None or not job.is_owned_by(self._it):
                raise _RestoreFailed(f"Job {name} is gone, and may have run in part")
        else:
            job = await self._ensure((await self._jobs(target)).restore())
            await self._save(restore_job_name=job.name)
        if job.get("spec.suspend"):
            job = await self._cluster.patch(job, {"spec": {"suspend": False}})
        await self._follow(job)

    async def _resume(self, target: Target) -> None:
        if target.holder == self._it.metadata.uid:
            await target.hand_to(None)
        target.wait_until_serving()

    async def _jobs(self, target: Target) -> jobs.Jobs:
        await self._ensure(jobs.config(self._it, target.kanidm))
        return jobs.Jobs(self._it, await self._cluster.need(StatefulSet, target.primary_set))

    async def _ensure(self, wanted: Made) -> Made:
        found = await self._cluster.get(type(wanted), wanted.name)
        if found and not found.is_owned_by(self._it):
            raise kw.Waiting("NameTaken", f"{found.kind} {found.name} belongs to something else")
        return found or await self._cluster.create(wanted, owner=self._it)

    async def _follow(self, job: Job) -> None:
        if job.succeeded:
            return
        pods = await self._cluster.list(Pod, labels={"job-name": job.name})
        if job.finished:
            raise _RestoreFailed(jobs.failure_of(job, pods))
        raise kw.Progressing("Running", progress_of(job, pods))

    async def _enter(self, phase: Phase, message: str | None = None) -> None:
        it = self._it
        if phase == "Completed":
            message = f"restored {it.spec.source.file_name}"
        started = it.status.database_mutation_started or phase == "RestoringPrimary"
        await self._save(phase=phase, message=message, database_mutation_started=started)
        if phase == "Validating":
            metrics.RESTORES.inc()
        if self._it.finished and (created := it.metadata.creation_timestamp):
            metrics.RESTORE_OUTCOMES.labels("failure" if phase == "Failed" else "success").inc()
            metrics.RESTORE_SECONDS.observe((kw.now() - created).total_seconds())

    async def _save(self, **fields: object) -> None:
        status = self._it.status.model_copy(update=fields)
        self._it = await self._cluster.save_status(self._it, status)

    def _status(self, message: str) -> KanidmRestoreStatus:
        status = self._it.status
        holding = {"Progressing": not self._it.finished, "Failed": status.phase == "Failed"}
        conditions = [
            kw.Condition(type=type, status="True" if holds else "False", reason=status.phase)
            for type, holds in holding.items()
        ]
        return status.model_copy(update={"message": message, "conditions": conditions})
