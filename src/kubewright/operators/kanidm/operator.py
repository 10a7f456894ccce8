"""The Kanidm operator, as the command line and the chart see it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import kubewright as kw
from kubewright.operators.kanidm.connections import Connections
from kubewright.operators.kanidm.definitions import RESOURCES
from kubewright.operators.kanidm.identities.reconcilers import identity_reconcilers
from kubewright.operators.kanidm.kaniop_metrics import KaniopMetrics
from kubewright.operators.kanidm.restore.reconciler import restores
from kubewright.operators.kanidm.server.reconciler import servers
from kubewright.operators.kanidm.settings import KanidmSettings
from kubewright.operators.kanidm.webhook import Endpoint, kanidm_webhook

__all__ = ["Endpoint", "KanidmSettings", "kanidm_operator", "kanidm_webhook"]


@asynccontextmanager
async def kanidm_operator(manager: kw.Manager, settings: KanidmSettings) -> AsyncIterator[None]:
    """Raises UnknownKind unless Kubewright's CRDs are installed."""
    await manager.require_crds(RESOURCES, advice="see `kubewright crds`")
    async with Connections(settings) as connections:
        reconcilers: list[kw.Reconciler[Any]] = [
            servers(settings, connections),
            restores(settings),
            *identity_reconcilers(settings, connections),
        ]
        async with manager.reconciling(*reconcilers):
            manager.metrics.register(KaniopMetrics(reconcilers, manager.builtin_metrics))
            yield
