"""Kubernetes automation with graph queries.

These names and `kubewright.kinds` are the public API. Each is loaded when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubewright.model.errors import (
        AlreadyExists,
        ApiError,
        Invalid,
        KubewrightError,
        Stale,
        UnknownKind,
    )
    from kubewright.queries import query
    from kubewright.runtime.controller.outcomes import (
        Outcome,
        Progressing,
        Ready,
        Stalled,
        Unready,
        Waiting,
    )
    from kubewright.runtime.reconciler.cluster import Cluster
    from kubewright.runtime.reconciler.declaration import Reconciler, reconciler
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
    from kubewright.sandbox.control_plane import Sandbox

__all__ = [
    "AlreadyExists",
    "ApiError",
    "Cluster",
    "Column",
    "Condition",
    "Invalid",
    "KubewrightError",
    "LabelSelector",
    "Metadata",
    "Model",
    "Object",
    "Outcome",
    "Progressing",
    "Ready",
    "Reconciler",
    "Resource",
    "Rule",
    "Sandbox",
    "Stale",
    "Stalled",
    "Status",
    "UnknownKind",
    "Unready",
    "Waiting",
    "connect",
    "query",
    "reconciler",
    "run",
    "running",
]

_HOMES = {
    "model.errors": "AlreadyExists ApiError Invalid KubewrightError Stale UnknownKind",
    "queries": "query",
    "runtime.reconciler.cluster": "Cluster",
    "runtime.resources.crds": "Column",
    "runtime.reconciler.declaration": "Reconciler reconciler",
    "runtime.resources.objects": "Object",
    "runtime.controller.outcomes": "Outcome Progressing Ready Stalled Unready Waiting",
    "runtime.resources.models": "Condition LabelSelector Metadata Model Resource Rule Status",
    "runtime.reconciler.running": "connect run running",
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
