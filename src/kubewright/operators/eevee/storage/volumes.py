"""A module's volume: its claim, which is never deleted, and who is using it."""

from typing import TypeVar

import kubewright as kw
from kubewright.kinds import CronJob, Job, PersistentVolumeClaim, Pod
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import BackupRestore, BotModule

Workload = TypeVar("Workload", Pod, Job, CronJob)

NO_RESTORE = "none"

_POD_SPECS = {
    Pod: "spec",
    Job: "spec.template.spec",
    CronJob: "spec.jobTemplate.spec.template.spec",
}
_DEFAULTS = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


async def claim_for(module: BotModule, cluster: kw.Cluster) -> PersistentVolumeClaim | None:
    """Made if need be. None if the module asks for no volume."""
    wanted = module.spec.persistent_volume_claim
    if wanted is None:
        return None
    name = names.claim(module.name)
    if claim := await cluster.get(PersistentVolumeClaim, name):
        return claim
    filled = any((wanted.volume_name, wanted.selector, wanted.data_source, wanted.data_source_ref))
    new = PersistentVolumeClaim(
        name,
        labels=names.APP | {names.MODULE: module.name},
        annotations={names.BOOTSTRAPPED: "true" if filled else "false"},
        spec=kw.merge_patch(_DEFAULTS, wanted.to_dict()),
    )
    return await cluster.create(new)


def is_unused(claim: PersistentVolumeClaim) -> bool:
    """Only if it is known to be: a claim that someone else made counts as used."""
    return claim.metadata.annotations.get(names.BOOTSTRAPPED) == "false"


def is_marked_used(claim: PersistentVolumeClaim) -> bool:
    return claim.metadata.annotations.get(names.BOOTSTRAPPED) == "true"


async def mark_used(claim: PersistentVolumeClaim, cluster: kw.Cluster) -> PersistentVolumeClaim:
    return await cluster.patch(claim, {"metadata": {"annotations": {names.BOOTSTRAPPED: "true"}}})


def unfinished_restore(claim: PersistentVolumeClaim) -> str | None:
    """The name of a Job that was let at the volume, and is not known to have left it whole."""
    job = claim.metadata.annotations.get(names.UNFINISHED_RESTORE, NO_RESTORE)
    return None if job == NO_RESTORE else job


async def mark_restoring(
    claim: PersistentVolumeClaim, job: str | None, cluster: kw.Cluster
) -> PersistentVolumeClaim:
    """Before `job` may write to the volume; with None, once the volume is known to be whole."""
    annotations = {names.UNFINISHED_RESTORE: job or NO_RESTORE}
    return await cluster.patch(claim, {"metadata": {"annotations": annotations}})


def is_single_node(claim: PersistentVolumeClaim) -> bool:
    return not {"ReadWriteMany", "ReadOnlyMany"} & set(claim.get("spec.accessModes", ()))


async def mounting(kind: type[Workload], module: str, cluster: kw.Cluster) -> list[Workload]:
    """Those that mount the module's volume, whoever made them."""
    return [
        each
        for each in await cluster.list(kind)
        if any(
            volume.get("persistentVolumeClaim", {}).get("claimName") == names.claim(module)
            for volume in each.get(f"{_POD_SPECS[kind]}.volumes", ())
        )
    ]


def is_running(job: Job) -> bool:
    return not job.finished and not job.get("spec.suspend")


async def users_of(module: str, cluster: kw.Cluster) -> list[Job | Pod]:
    """What is using the module's volume, or is about to."""
    jobs = filter(is_running, await mounting(Job, module, cluster))
    return [*jobs, *(pod for pod in await mounting(Pod, module, cluster) if not pod.finished)]


async def restores_of(module: str, cluster: kw.Cluster) -> list[BackupRestore]:
    """Those that have recorded a Job and not yet its end, oldest first."""
    restores = [
        each
        for each in await cluster.list(BackupRestore)
        if each.spec.bot_module.name == module
        and each.status.job_name
        and each.status.phase in ("Pending", "Running")
        and not each.terminating
    ]
    return sorted(restores, key=lambda each: str(each.metadata.creation_timestamp))
