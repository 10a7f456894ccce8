"""Which objects may be deleted and made again, and what the others would lose."""

from kubewright.model.changes import Apply
from kubewright.model.objects import Obj
from kubewright.model.readiness import job_result
from kubewright.model.values.patches import merge_patch, value_at
from kubewright.runtime.ownership.additions import additions_patch, is_unmarked
from kubewright.runtime.ownership.drift import applied_fields
from kubewright.runtime.ownership.marks import PRUNE, prune_policy

_REPLACEABLE = {
    *("configmaps", "secrets", "services", "resourcequotas"),
    *("deployments.apps", "daemonsets.apps", "endpointslices.discovery.k8s.io"),
    *("rolebindings.rbac.authorization.k8s.io", "clusterrolebindings.rbac.authorization.k8s.io"),
    *("storageclasses.storage.k8s.io", "priorityclasses.scheduling.k8s.io"),
    *("runtimeclasses.node.k8s.io", "ingressclasses.networking.k8s.io"),
}
"""The built-in kinds that have immutable fields, and can be made again from a manifest alone."""
_LOSSES = {
    "jobs.batch": "the Job would run again",
    "pods": "the Pod would lose its files",
    "statefulsets.apps": "its pods, and perhaps their claims, would go with it",
}


def why_not_replaceable(change: Apply, live: Obj, *, runs_once: bool) -> str:
    """Empty if deleting `live` and creating `change.body` loses nothing. `live` is whole.

    `runs_once` says that it is a Job, which is to run once for each version of what is stated.
    """
    kind, spec = change.ref.kind, live.get("spec") or {}
    if "never" in map(prune_policy, (live, change.body)):
        return f"its annotation {PRUNE} says never"
    if runs_once:
        return "" if job_result(live) else "the Job is still running"
    if kind.resource not in _REPLACEABLE:
        return _LOSSES.get(kind.resource, f"a {kind} may hold state of its own")
    if kind.resource == "services" and spec.get("clusterIP") not in (None, "", "None"):
        return "it would lose its address"
    if live.get("type") == "kubernetes.io/service-account-token":
        return "that would revoke its token"
    if _holds_data_of_others(change, live):
        return "it holds keys that someone else keeps there"
    volumes = value_at(spec, ("template", "spec", "volumes")) or ()
    if any("persistentVolumeClaim" in each for each in volumes):
        return "old and new pods would use its claim at once"
    if "template" in spec and is_unmarked(kind, live):
        return "an upgrade must restart no pods (delete it to have it made again)"
    return ""


def _holds_data_of_others(change: Apply, live: Obj) -> bool:
    """Not counting what is drift, which would be removed in any case."""
    repaired = merge_patch(live, additions_patch(change.ref.kind, change.body, live))
    ours = applied_fields(live, change.manager) or {}
    return any(
        key not in (change.body.get(top) or ()) and f"f:{key}" not in ours.get(f"f:{top}", ())
        for top in ("data", "binaryData")
        for key in repaired.get(top) or ()
    )
