"""How an object is doing, as a colour and a few words."""

from typing import Any, Literal, NamedTuple

from kubewright.model.fields import Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, is_terminating

FIELDS = Fields.of(
    "spec.replicas",
    *(f"status.conditions.{key}" for key in ("type", "status", "reason")),
    *(
        f"status.{key}.state.waiting.reason"
        for key in ("containerStatuses", "initContainerStatuses")
    ),
    *(
        f"status.{key}"
        for key in ("phase", "readyReplicas", "numberReady", "desiredNumberScheduled")
    ),
)
_SCALED = ("deployments.apps", "statefulsets.apps", "replicasets.apps", "replicationcontrollers")
_STARTING = (None, "ContainerCreating", "PodInitializing")
_FAULTS = ("Failed", "Stalled", "Degraded", "ReplicaFailure")
_SUCCESSES = ("Ready", "Available", "Complete", "Established")


class ObjectHealth(NamedTuple):
    state: Literal["good", "pending", "bad", "none"]
    note: str = ""


def health_of(kind: Kind, obj: Obj) -> ObjectHealth:
    """A custom resource's status may have any shape."""
    if is_terminating(obj):
        return ObjectHealth("pending", "Terminating")
    status = obj["status"] if isinstance(obj.get("status"), dict) else {}
    conditions = {str(each.get("type")): each for each in _maps(status.get("conditions"))}
    for name in _FAULTS:
        if conditions.get(name, {}).get("status") == "True":
            return ObjectHealth("bad", str(conditions[name].get("reason") or name))
    if kind.resource == "pods":
        return _pod(status, conditions.get("Ready", {}))
    if kind.resource in _SCALED:
        return _count(status.get("readyReplicas", 0), obj.get("spec", {}).get("replicas", 1))
    if kind.resource == "daemonsets.apps":
        return _count(status.get("numberReady", 0), status.get("desiredNumberScheduled", 0))
    for name in _SUCCESSES:
        if condition := conditions.get(name):
            if condition.get("status") == "True":
                return ObjectHealth("good", name)
            working = conditions.get("Reconciling", {}).get("status") == "True"
            note = str(condition.get("reason") or f"Not {name}")
            return ObjectHealth("pending" if working else "bad", note)
    return _phase(status)


def _maps(value: Any) -> list[Obj]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _pod(status: Obj, ready: Obj) -> ObjectHealth:
    for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
        reason = container.get("state", {}).get("waiting", {}).get("reason")
        if reason not in _STARTING:
            return ObjectHealth("bad", reason)
    if status.get("phase") == "Running" and ready.get("status") != "True":
        return ObjectHealth("pending", "Not ready")
    return _phase(status)


def _phase(status: Obj) -> ObjectHealth:
    match phase := status.get("phase"):
        case "Active" | "Available" | "Bound" | "Running" | "Succeeded":
            return ObjectHealth("good", phase)
        case "Failed" | "Lost":
            return ObjectHealth("bad", phase)
        case "Pending" | "Released" | "Unknown":
            return ObjectHealth("pending", phase)
    return ObjectHealth("none", phase if isinstance(phase, str) else "")


def _count(ready: int, wanted: int) -> ObjectHealth:
    note = f"{ready}/{wanted} ready"
    if not wanted:
        return ObjectHealth("none", note)
    return ObjectHealth("good" if ready >= wanted else "pending" if ready else "bad", note)
