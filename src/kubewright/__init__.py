"""Kubernetes automation with graph queries.

These names and `kubewright.kinds` are the public API. Each is loaded when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from kubewright.model.clock import now
    from kubewright.model.cron import next_tick
    from kubewright.model.errors import (
        AlreadyExists,
        ApiError,
        Forbidden,
        Invalid,
        KubewrightError,
        Stale,
        UnknownKind,
    )
    from kubewright.model.values.patches import digest, merge_patch
    from kubewright.model.values.quantities import Quantity
    from kubewright.queries import query
    from kubewright.runtime.controller.outcomes import (
        Outcome,
        Progressing,
        Ready,
        Stalled,
        Unready,
        Waiting,
    )
    from kubewright.runtime.ownership.marks import NameTaken
    from kubewright.runtime.process.endpoints import serving_http
    from kubewright.runtime.rate_limits import backoff
    from kubewright.runtime.reconciler.children import ChildTerminating
    from kubewright.runtime.reconciler.cluster import Cluster
    from kubewright.runtime.reconciler.declaration import Reconciler, reconciler
    from kubewright.runtime.reconciler.runnables import Manager, Runnable
    from kubewright.runtime.reconciler.running import connect, run, running
    from kubewright.runtime.resources.crds import Column
    from kubewright.runtime.resources.models import (
        Condition,
        LabelSelector,
        Metadata,
        Model,
        Resource,
        Rule,
        Status,
    )
    from kubewright.runtime.resources.objects import Object
    from kubewright.runtime.telemetry.traces import span
    from kubewright.runtime.webhook.reviews import AdmissionRequest, AdmissionResponse
    from kubewright.runtime.webhook.server import serving_webhooks
    from kubewright.sandbox.control_plane import Sandbox

JsonDict: TypeAlias = dict[str, Any]

__all__ = [
    "AdmissionRequest",
    "AdmissionResponse",
    "AlreadyExists",
    "ApiError",
    "ChildTerminating",
    "Cluster",
    "Column",
    "Condition",
    "Forbidden",
    "Invalid",
    "JsonDict",
    "KubewrightError",
    "LabelSelector",
    "Manager",
    "Metadata",
    "Model",
    "NameTaken",
    "Object",
    "Outcome",
    "Progressing",
    "Quantity",
    "Ready",
    "Reconciler",
    "Resource",
    "Rule",
    "Runnable",
    "Sandbox",
    "Stale",
    "Stalled",
    "Status",
    "UnknownKind",
    "Unready",
    "Waiting",
    "backoff",
    "connect",
    "digest",
    "merge_patch",
    "next_tick",
    "now",
    "query",
    "reconciler",
    "run",
    "running",
    "serving_http",
    "serving_webhooks",
    "span",
]

_HOMES = {
    "model.clock": "now",
    "model.cron": "next_tick",
    "model.errors": "AlreadyExists ApiError Forbidden Invalid KubewrightError Stale UnknownKind",
    "model.values.patches": "digest merge_patch",
    "model.values.quantities": "Quantity",
    "queries": "query",
    "runtime.controller.outcomes": "Outcome Progressing Ready Stalled Unready Waiting",
    "runtime.process.endpoints": "serving_http",
    "runtime.rate_limits": "backoff",
    "runtime.ownership.marks": "NameTaken",
    "runtime.reconciler.children": "ChildTerminating",
    "runtime.reconciler.cluster": "Cluster",
    "runtime.reconciler.declaration": "Reconciler reconciler",
    "runtime.reconciler.runnables": "Manager Runnable",
    "runtime.reconciler.running": "connect run running",
    "runtime.resources.crds": "Column",
    "runtime.resources.models": "Condition LabelSelector Metadata Model Resource Rule Status",
    "runtime.resources.objects": "Object",
    "runtime.telemetry.traces": "span",
    "runtime.webhook.reviews": "AdmissionRequest AdmissionResponse",
    "runtime.webhook.server": "serving_webhooks",
    "sandbox.control_plane": "Sandbox",
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
