"""Taking over from eevee's operator."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import kubewright as kw
from kubewright.compat.takeover.steps import ResourcePlan, plan_of
from kubewright.kinds import Secret
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import (
    BackupRestore,
    BackupSchedule,
    BotModule,
    IpcConfig,
    S3Store,
    S3StoreStatus,
)
from kubewright.operators.eevee.botmodule.reconciler import modules
from kubewright.operators.eevee.nats import ipc_configs
from kubewright.operators.eevee.settings import EeveeSettings
from kubewright.operators.eevee.storage.restores import restores
from kubewright.operators.eevee.storage.schedules import schedules
from kubewright.runtime.reconciler.rehearsal import Rehearsal

_EEVEES_IMAGES = "eeveebot/"


@kw.reconciler(S3Store)
async def _reachable_stores(it: S3Store, cluster: kw.Cluster) -> kw.Outcome[S3StoreStatus]:
    """A store's address often means nothing outside the cluster."""
    return kw.Ready()


async def plans(rehearsal: Rehearsal) -> AsyncIterator[ResourcePlan]:
    settings = EeveeSettings.from_environment()
    token = settings.api_token or await _token_in_use(rehearsal.cluster(rehearsal.namespace))
    # The real operator has both, and a plan shows neither.
    settings = replace(settings, api_token=token or "?", image=settings.image or "?")
    reconcilers: list[kw.Reconciler[Any]] = [_reachable_stores, ipc_configs, restores(settings)]
    for reconciler in (*reconcilers, modules(settings), schedules(settings)):
        async for run in rehearsal.runs_of(reconciler):
            plan = plan_of(run)
            if reconciler.kind is BackupRestore and run.outcome and run.outcome.reason == "Running":
                plan.note(
                    "stalls", ["its Job is running; let that end, or the module stops for it"]
                )
            with suppress(kw.Invalid):  # the run has said so
                it = await rehearsal.cluster(run.ref.namespace).get(reconciler.kind, run.ref.name)
                plan.note("differs", _differences(it))
            yield plan


async def _token_in_use(cluster: kw.Cluster) -> str | None:
    """There is one once the take-over has happened."""
    secrets = await cluster.list(Secret, labels=names.APP)
    return next((each.text("token") for each in secrets if each.name.endswith("-api-token")), None)


def _differences(it: object) -> Iterator[str]:
    if isinstance(it, IpcConfig) and (nats := it.spec.nats):
        if nats.managed and not nats.managed.enabled:
            yield "nats.managed.enabled is false and is obeyed, so no NATS server is kept"
        place = nats.token and nats.token.secret_key_ref
        if nats.token and nats.token.generate and not place:
            yield "with no secretKeyRef, eevee's operator gave NATS no token; here it needs one"
        if place and place.key not in ("", "token"):
            yield f"the token is read from the key {place.key}, not from token"
    if isinstance(it, BotModule):
        if it.spec.size == 0:
            yield "size is 0, which means no pods"
        if not it.spec.image_pull_policy and "pull_policy" not in it.spec.model_fields_set:
            yield "pullPolicy is left out, which means Always"
        if _EEVEES_IMAGES in (((source := it.spec.bootstrap_from_backup) and source.image) or ""):
            yield "bootstrapFromBackup.image is eevee's; leave it out, or name Kubewright's"
    if isinstance(it, BackupSchedule) and _EEVEES_IMAGES in it.spec.image:
        yield "image is eevee's, which can tear a live database; name Kubewright's"
