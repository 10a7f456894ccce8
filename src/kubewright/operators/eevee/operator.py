"""The eevee operator, as the command line and the chart see it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import kubewright as kw
from kubewright.operators.eevee.api import RESOURCES, manifests
from kubewright.operators.eevee.botmodule.reconciler import modules
from kubewright.operators.eevee.http_api.server import eevee_api
from kubewright.operators.eevee.nats import ipc_configs
from kubewright.operators.eevee.settings import EeveeSettings
from kubewright.operators.eevee.storage.restores import restores
from kubewright.operators.eevee.storage.schedules import schedules
from kubewright.operators.eevee.storage.stores import stores
from kubewright.operators.rbac import READ, rule

__all__ = ["RBAC", "EeveeSettings", "eevee_api", "eevee_operator", "manifests"]


_PLURALS = [each.kind_info.plural for each in RESOURCES]
_OWN = ("list", "watch", "create", "patch", "delete")

RBAC = [
    rule("eevee.bot", _PLURALS, *READ),
    rule("eevee.bot", ["botmodules", *(f"{each}/status" for each in _PLURALS)], "patch"),
    rule("", ["secrets"], "get", *_OWN),
    rule("", ["configmaps", "services"], *_OWN),
    rule("", ["persistentvolumeclaims"], *READ, "create", "patch"),
    rule("", ["pods"], "list", "watch"),
    rule("", ["events"], "create", "patch"),
    rule("apps", ["deployments"], "get", *_OWN),
    rule("batch", ["jobs"], "get", *_OWN),
    rule("batch", ["cronjobs"], *_OWN),
]
"""For a Role in `EeveeSettings.namespace`, or a ClusterRole if other namespaces are watched too."""


@asynccontextmanager
async def eevee_operator(manager: kw.Manager, settings: EeveeSettings) -> AsyncIterator[None]:
    """Runs the five reconcilers. Raises UnknownKind unless Kubewright's CRDs are installed."""
    await manager.require_crds(RESOURCES, advice="see `kubewright crds`")
    reconcilers = (stores, ipc_configs, modules(settings), schedules(settings), restores(settings))
    async with manager.reconciling(*reconcilers, namespace=settings.watched):
        yield
