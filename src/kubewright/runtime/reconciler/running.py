"""The entry points of a user's program: `run` for an operator, `running` for a test of one, and
`connect` for a script.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import structlog

from kubewright.kube.auth.config import Config, load_config
from kubewright.model.errors import Invalid, KubewrightError
from kubewright.model.objects import Ref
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
from kubewright.runtime.reconciler.crd_install import install_crds_of
from kubewright.runtime.reconciler.declaration import Reconciler
from kubewright.runtime.reconciler.runnables import Manager, Runnable, as_operator
from kubewright.runtime.telemetry.logs import configure_logging

_Parts: TypeAlias = Sequence[Reconciler[Any] | Runnable]


def run(
    *parts: Reconciler[Any] | Runnable,
    kubeconfig: Path | str | None = None,
    namespace: str = "",
    install_crds: bool = False,
    dry_run: bool = False,
    health_probe_bind_address: str = "0",
    metrics_bind_address: str = "0",
    leader_elect: bool = True,
    leader_election_id: str = "",
    leader_election_namespace: str = "",
    without_lease: Sequence[Runnable] = (),
) -> None:
    """Runs until SIGTERM or SIGINT. If it cannot start, it says why and exits with 1.

    Of several replicas only the one that holds a Lease reconciles and writes, except in the
    runnables `without_lease`. The Lease is named after the first reconciler, so that a release
    which adds another still waits for the one before it.
    """
    _log_to_stderr()
    try:
        options = ProcessOptions(
            health_probe_bind_address=health_probe_bind_address,
            metrics_bind_address=metrics_bind_address,
        )
        config = _config(kubeconfig)
        if dry_run:
            _check_dry_run([*parts, *without_lease], install_crds=install_crds)
        operator: Operator | Elected = partial(_started, parts, namespace, dry_run=dry_run)
        lease = None
        # A dry run that took the Lease would keep the real operator from working.
        if leader_elect and parts and not dry_run:
            home = leader_election_namespace or namespace or config.namespace or "default"
            election, name = Election(namespace=home), leader_election_id or _lease_name(parts)
            lease = election.ref(name)
            operator = Elected(partial(_started, parts, namespace), name, election)
        operators = [
            partial(_preparing, _reconcilers(parts) if install_crds else (), lease),
            operator,
            *(as_operator(each, namespace) for each in without_lease),
        ]
        asyncio.run(serve(operators, config, options))
    except KubewrightError as error:
        sys.exit(f"error: {error}")


@asynccontextmanager
async def running(
    *parts: Reconciler[Any] | Runnable,
    kubeconfig: Path | str,
    namespace: str = "",
    install_crds: bool = False,
    dry_run: bool = False,
) -> AsyncIterator[Cluster]:
    """Runs an operator for the length of the block, which gets a view such as `connect` gives."""
    if dry_run:
        _check_dry_run(parts, install_crds=install_crds)
    async with (
        connected(_config(kubeconfig)) as context,
        _preparing(_reconcilers(parts) if install_crds else (), None, context),
        _started(parts, namespace, context, dry_run=dry_run),
    ):
        yield Manager(context, namespace).cluster()


@asynccontextmanager
async def connect(
    kubeconfig: Path | str | None = None, *, namespace: str = ""
) -> AsyncIterator[Cluster]:
    """A view of a cluster that asks the API server each time."""
    _log_to_stderr()
    async with connected(_config(kubeconfig)) as context:
        yield Manager(context, namespace).cluster()


@asynccontextmanager
async def _preparing(
    installed: Sequence[Reconciler[Any]], lease: Ref | None, context: OperatorContext
) -> AsyncIterator[None]:
    """Comes before the election, since a standby needs the CRDs to fill its caches."""
    if lease:
        await require_lease_rights(context.client, lease)
    await install_crds_of(installed, context)
    yield


@asynccontextmanager
async def _started(
    parts: _Parts, namespace: str, context: OperatorContext, *, dry_run: bool = False
) -> AsyncIterator[None]:
    manager = Manager(context, namespace, dry_run=dry_run)
    async with manager.reconciling(*_reconcilers(parts)), AsyncExitStack() as stack:
        for each in parts:
            if not isinstance(each, Reconciler):
                await stack.enter_async_context(each(manager))
        yield


def _reconcilers(parts: _Parts) -> list[Reconciler[Any]]:
    return [each for each in parts if isinstance(each, Reconciler)]


def _lease_name(parts: _Parts) -> str:
    if reconcilers := _reconcilers(parts):
        return reconcilers[0].name
    raise Invalid("there is no reconciler to name the Lease after; give leader_election_id")


def _check_dry_run(parts: _Parts, *, install_crds: bool) -> None:
    if install_crds:
        raise Invalid("a dry run cannot install CRDs")
    if not all(isinstance(each, Reconciler) for each in parts):
        raise Invalid("a dry run takes only reconcilers, since nothing holds a runnable back")


def _log_to_stderr() -> None:
    """Left alone, structlog would print every level among a script's own output."""
    if not structlog.is_configured():
        configure_logging("info", json=not sys.stderr.isatty())


def _config(kubeconfig: Path | str | None) -> Config:
    return load_config(None if kubeconfig is None else Path(kubeconfig))
