"""Starting reconcilers: as a process, inside a test, or as one operator among several."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from kubewright.kube.auth.config import Config, load_config
from kubewright.model.changes import Apply
from kubewright.model.errors import Invalid, KubewrightError, Stale, Unavailable, UnknownKind
from kubewright.model.objects import Ref
from kubewright.model.reader import read_one
from kubewright.model.schemas import ANY
from kubewright.runtime.cache.live import FreshReader
from kubewright.runtime.controller.finalizers import KindHolder
from kubewright.runtime.election.lease_rights import require_lease_rights
from kubewright.runtime.election.leases import Election
from kubewright.runtime.process.manager import (
    Elected,
    Operator,
    OperatorContext,
    ProcessOptions,
    connected,
    serve,
)
from kubewright.runtime.reconciler.cluster import Cluster
from kubewright.runtime.reconciler.declaration import Reconciler
from kubewright.runtime.reconciler.effects import EffectWriter
from kubewright.runtime.reconciler.loop import ReconcilerLoop
from kubewright.runtime.reconciler.reconciliation import ControllerConfig
from kubewright.runtime.resources.crds import CRDS, spelt_as
from kubewright.runtime.resources.models import Resource, kind_of, served_as
from kubewright.runtime.telemetry.logs import configure_logging

_INSTALL_SECONDS = 30
_INSTALL_TRIES = 5


def run(
    *reconcilers: Reconciler[Any],
    kubeconfig: Path | str | None = None,
    namespace: str = "",
    install_crds: bool = False,
    dry_run: bool = False,
    health_probe_bind_address: str = "0",
    metrics_bind_address: str = "0",
    leader_elect: bool = True,
    leader_election_id: str = "",
    leader_election_namespace: str = "",
) -> None:
    """Runs until SIGTERM or SIGINT. If it cannot start, it says why and exits with 1.

    Of several replicas only the one that holds a Lease reconciles. The Lease is named after the
    first reconciler, so that a release which adds another still waits for the one before it.
    """
    _log_to_stderr()
    operator = partial(operating, reconcilers, namespace=namespace, dry_run=dry_run)
    try:
        options = ProcessOptions(
            health_probe_bind_address=health_probe_bind_address,
            metrics_bind_address=metrics_bind_address,
        )
        config = _config(kubeconfig)
        operators: list[Operator | Elected] = [partial(operator, install_crds=install_crds)]
        # A dry run that took the Lease would keep the real operator from working.
        if leader_elect and reconcilers and not dry_run:
            home = leader_election_namespace or namespace or config.namespace or "default"
            election, lease = Election(namespace=home), leader_election_id or reconcilers[0].name
            prepare = partial(_preparing, reconcilers if install_crds else (), election.ref(lease))
            operators = [prepare, Elected(operator, lease, election)]
        asyncio.run(serve(operators, config, options))
    except KubewrightError as error:
        sys.exit(f"error: {error}")


@asynccontextmanager
async def _preparing(
    installed: Sequence[Reconciler[Any]], lease: Ref, context: OperatorContext
) -> AsyncIterator[None]:
    """Comes before the election, since a standby needs the CRDs to fill its caches."""
    await require_lease_rights(context.client, lease)
    await _install_crds(installed, context)
    yield


@asynccontextmanager
async def running(
    *reconcilers: Reconciler[Any],
    kubeconfig: Path | str,
    namespace: str = "",
    install_crds: bool = False,
    dry_run: bool = False,
) -> AsyncIterator[Cluster]:
    """Runs reconcilers for the length of the block, and gives it a view such as `connect` does."""
    async with (
        connected(_config(kubeconfig)) as context,
        operating(
            reconcilers, context, namespace=namespace, install_crds=install_crds, dry_run=dry_run
        ),
    ):
        yield live_view(context, namespace)


@asynccontextmanager
async def connect(
    kubeconfig: Path | str | None = None, *, namespace: str = ""
) -> AsyncIterator[Cluster]:
    """A view of a cluster that asks the API server each time."""
    _log_to_stderr()
    async with connected(_config(kubeconfig)) as context:
        yield live_view(context, namespace)


@asynccontextmanager
async def operating(
    reconcilers: Sequence[Reconciler[Any]],
    context: OperatorContext,
    *,
    namespace: str = "",
    install_crds: bool = False,
    dry_run: bool = False,
) -> AsyncIterator[None]:
    """With its reconcilers bound, an operator for `serve`."""
    names = [each.name for each in reconcilers]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise Invalid(f"two reconcilers are named {min(repeated)}")
    if install_crds and dry_run:
        raise Invalid("a dry run cannot install CRDs")
    writer = EffectWriter(context, dry_run=dry_run)
    if install_crds:
        await _install_crds(reconcilers, context)
    kinds = [await kind_of(each.kind, context.caches.reader()) for each in reconcilers]
    async with AsyncExitStack() as stack:
        for each, kind in zip(reconcilers, kinds, strict=True):
            if not dry_run:
                context.holders.append(KindHolder(kind, namespace, f"{each.name}/finalizer"))
            setting = ControllerConfig(each, kind, namespace, context.caches, writer)
            await stack.enter_async_context(ReconcilerLoop(context, setting))
        yield


async def require_own_crds(
    kinds: Sequence[type[Resource[Any, Any]]], context: OperatorContext
) -> None:
    """Another operator's schemas would drop parts of the status, which restores rely on."""
    reader = context.caches.reader()
    await reader.catalog(refresh=True)  # or the schemas may come from an earlier start
    for each in kinds:
        fields = (await reader.schema(await kind_of(each, reader)) or ANY).fields
        if "spec" in fields and "observedGeneration" not in fields.get("status", ANY).fields:
            crd = each.kind_info.resource
            raise UnknownKind(f"the CRD {crd} is not Kubewright's; see `kubewright crds`")


async def _install_crds(reconcilers: Sequence[Reconciler[Any]], context: OperatorContext) -> None:
    for each in reconcilers:
        if issubclass(each.kind, Resource):
            await _install(each.kind, context)


async def _install(kind: type[Resource[Any, Any]], context: OperatorContext) -> None:
    """Returns once the API server serves the kind."""
    ref = Ref(CRDS, "", kind.kind_info.resource)
    for tries_left in reversed(range(_INSTALL_TRIES)):
        before = await read_one(context.caches.live(), ref)
        crd = Apply(ref=ref, body=spelt_as(before, kind.crd()), before=before, manager="kubewright")
        try:
            await EffectWriter(context).write(crd)
            break
        except Stale:  # another replica is starting too
            if not tries_left:
                raise
    for _ in range(_INSTALL_SECONDS * 10):
        if served_as(kind, await context.client.catalog(refresh=True)):
            return
        await asyncio.sleep(0.1)
    raise Unavailable(f"{ref} is not served after {_INSTALL_SECONDS} s; see its conditions")


def _log_to_stderr() -> None:
    """Left alone, structlog would print every level among a script's own output."""
    if not structlog.is_configured():
        configure_logging("info", json=not sys.stderr.isatty())


def _config(kubeconfig: Path | str | None) -> Config:
    return load_config(None if kubeconfig is None else Path(kubeconfig))


def live_view(context: OperatorContext, namespace: str) -> Cluster:
    """For code that runs beside reconcilers, such as a server."""
    default = namespace or context.client.config.namespace or "default"
    return Cluster(FreshReader(context.caches), EffectWriter(context), default)
