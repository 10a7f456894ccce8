"""botmodule: its volume first, then any restore, bootstrap or recovery, then its Deployment."""

from dataclasses import replace
from typing import Literal, TypeVar

import kubewright as kw
from kubewright.kinds import ConfigMap, Deployment, PersistentVolumeClaim, Secret
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import BotModule, BotModuleStatus
from kubewright.operators.eevee.botmodule.bootstrap import bootstrap, delete_bootstrap_job
from kubewright.operators.eevee.botmodule.deployments import (
    belongs_to,
    deployment_for,
    deployment_of,
)
from kubewright.operators.eevee.botmodule.recovery import recover
from kubewright.operators.eevee.botmodule.restoring import yield_to_restores
from kubewright.operators.eevee.references import reporting_invalid_spec
from kubewright.operators.eevee.settings import EeveeSettings
from kubewright.operators.eevee.storage import volumes
from kubewright.operators.eevee.storage.stores import TIMEOUT

Labelled = TypeVar("Labelled", BotModule, PersistentVolumeClaim)

_BEFORE_BOOTSTRAP = ("Disabled", "Restoring", "Recovering", "RecoveryFailed")


def modules(settings: EeveeSettings) -> kw.Reconciler[BotModule]:
    @kw.reconciler(
        BotModule, owns=[Deployment, ConfigMap, Secret], adopts=belongs_to, timeout=TIMEOUT
    )
    async def reconcile(it: BotModule, cluster: kw.Cluster) -> kw.Outcome[BotModuleStatus]:
        try:
            with reporting_invalid_spec():
                outcome = await _run(it, cluster, settings)
        except kw.Unready as raised:
            outcome = raised
        return replace(outcome, status=await _status(it, outcome, cluster))

    return reconcile


async def _run(
    it: BotModule, cluster: kw.Cluster, settings: EeveeSettings
) -> kw.Outcome[BotModuleStatus]:
    # Read before the claim, which a restore marks as used before it reports its end.
    restores = await volumes.restores_of(it.name, cluster)
    claim = await volumes.claim_for(it, cluster)
    await _label(it, it, cluster)
    claim = claim and await _label(claim, it, cluster)
    existing = await deployment_of(it, cluster)
    if existing and not it.spec.enabled:
        await cluster.delete(existing)
        existing = None
    await yield_to_restores(it, claim, existing, restores, cluster)
    if not it.spec.enabled:
        if claim and not claim.terminating:  # its backups go on
            await recover(it, claim, existing, cluster, settings)
        return kw.Stalled("Disabled", "spec.enabled is false")
    if claim and claim.terminating:
        return kw.Waiting("VolumeTerminating", f"{claim.name} is being deleted")
    if claim and volumes.is_unused(claim) and restores:
        return kw.Progressing("Restoring", f"waiting for BackupRestore {restores[0].name}")

    source = it.spec.bootstrap_from_backup
    if source and not existing:
        await bootstrap(it, source, claim, cluster, settings)
    claim = claim and await recover(it, claim, existing, cluster, settings)
    if source and claim:  # done with it, even if something else now keeps the module from starting
        claim = await volumes.mark_used(claim, cluster)
    deployment = await deployment_for(it, claim, cluster, settings)
    if it.spec.size and not (existing and existing.get("spec.replicas")):
        cluster.insist_on_live_reads()  # it starts pods because it saw no restore
    if claim and volumes.is_unused(claim):
        await volumes.mark_used(claim, cluster)
    await delete_bootstrap_job(it, cluster)
    return _rollout(await cluster.apply(deployment))


async def _label(obj: Labelled, it: BotModule, cluster: kw.Cluster) -> Labelled:
    schedule = it.spec.backup_schedule and names.shortened(it.spec.backup_schedule.name)
    return await cluster.patch(obj, {"metadata": {"labels": {names.SCHEDULE: schedule}}})


def _rollout(deployment: Deployment) -> kw.Outcome[BotModuleStatus]:
    size = deployment.get("spec.replicas")
    available = deployment.get("status.availableReplicas", 0)
    message = f"{available} of {size} replicas are available"
    progress, failure = map(deployment.condition, ("Progressing", "ReplicaFailure"))
    trouble = failure or (progress and progress.status == "False" and progress)
    if deployment.observed and trouble:
        return kw.Waiting("UnavailableReplicas", f"{message}: {trouble.message}")
    counts = {deployment.get(f"status.{each}", 0) for each in ("replicas", "updatedReplicas")}
    if not deployment.observed or counts != {size}:
        return kw.Progressing("Creating" if deployment.metadata.generation == 1 else "Updating")
    if available < size:
        return kw.Waiting("UnavailableReplicas", message)
    # Only now is the rest pruned, so no pod loses a ConfigMap that it still mounts.
    return kw.Ready(reason="AvailableReplicas", message=message)


async def _status(
    it: BotModule, outcome: kw.Outcome[BotModuleStatus], cluster: kw.Cluster
) -> BotModuleStatus | None:
    if it.spec.bootstrap_from_backup is None:
        return BotModuleStatus()
    claim = await cluster.get(PersistentVolumeClaim, names.claim(it.name))
    status: Literal["True", "False", "Unknown"]
    if claim and volumes.is_marked_used(claim):
        status, reason, message = "True", "Bootstrapped", "the volume is restored, or was in use"
    elif isinstance(outcome, kw.Ready) or outcome.reason in _BEFORE_BOOTSTRAP:
        return None  # no bootstrap was tried
    else:
        status = "Unknown" if isinstance(outcome, kw.Progressing) else "False"
        reason, message = outcome.reason, outcome.message
    said = kw.Condition(type="Bootstrapped", status=status, reason=reason, message=message)
    return BotModuleStatus(conditions=[said])
