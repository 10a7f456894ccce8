"""Whether an object has become what its spec asks, by the conventions of kstatus.

Flux and Helm judge by those too. A custom resource's status may have any shape.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from kubewright.model.fields import Fields
from kubewright.model.objects import Obj, is_terminating
from kubewright.model.values.patches import value_at

_STATUS = (
    *("observedGeneration", "phase", "replicas", "readyReplicas", "updatedReplicas"),
    *("availableReplicas", "desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable"),
)
READINESS_PATHS: tuple[tuple[str, ...], ...] = (
    ("metadata", "generation"),
    *(("spec", key) for key in ("replicas", "type", "updateStrategy")),
    *(("status", key) for key in _STATUS),
    *(("status", "conditions", key) for key in ("type", "status", "reason", "observedGeneration")),
    ("status", "loadBalancer"),
)
READINESS_FIELDS = Fields.of(*READINESS_PATHS)


class Readiness(NamedTuple):
    why_not: str = ""
    """Such as "has 1 of 3 replicas available". It quotes counts and reasons, never a message."""
    has_failed: bool = False
    """Waiting will not help."""

    @property
    def is_ready(self) -> bool:
        return not self.why_not


def readiness(obj: Obj) -> Readiness:
    if is_terminating(obj):
        return Readiness("is being deleted")
    if _is_outdated(obj, obj.get("status")):
        return Readiness("has not been seen by its controller yet")
    group = obj["apiVersion"].rpartition("/")[0]
    return _BY_KIND.get((group, obj["kind"]), _by_conditions)(obj)


def job_result(job: Obj) -> str:
    """The condition with which it ended, Complete or Failed; empty until then."""
    return next((each for each in ("Complete", "Failed") if _is_true(job, each)), "")


def _is_outdated(obj: Obj, part: Any) -> bool:
    seen, generation = value_at(part, ("observedGeneration",)), obj["metadata"].get("generation")
    return type(seen) is int and type(generation) is int and seen < generation


def _condition(obj: Obj, name: str) -> Obj:
    found = value_at(obj, ("status", "conditions"))
    conditions = found if isinstance(found, list) else ()
    return next((each for each in conditions if value_at(each, ("type",)) == name), {})


def _is_true(obj: Obj, name: str) -> bool:
    return _condition(obj, name).get("status") == "True"


def _because(what: str, condition: Obj) -> str:
    return f"{what} ({str(condition['reason'])[:100]})" if condition.get("reason") else what


def _by_conditions(obj: Obj) -> Readiness:
    if _is_true(obj, "Stalled"):
        return Readiness(_because("is stalled", _condition(obj, "Stalled")), has_failed=True)
    ready = _condition(obj, "Ready")
    is_behind = ready and (ready.get("status") != "True" or _is_outdated(obj, ready))
    unready = is_behind or _is_true(obj, "Reconciling")
    return Readiness(_because("is not ready", ready) if unready else "")


def _count(obj: Obj, wanted: int, **fields: str) -> Readiness:
    """`fields` are those of the status that must reach `wanted`, by the word for each."""
    status = obj.get("status") or {}
    if "observedGeneration" not in status:
        return Readiness("has not been seen by its controller yet")
    for word, field in fields.items():
        if (count := status.get(field, 0)) < wanted:
            return Readiness(f"has {count} of {wanted} replicas {word}")
    return Readiness("has old replicas left" if status.get("replicas", 0) > wanted else "")


def _wanted(obj: Obj) -> int:
    wanted: int | None = value_at(obj, ("spec", "replicas"))
    return 1 if wanted is None else wanted


def _deployment(obj: Obj) -> Readiness:
    progress = _condition(obj, "Progressing")
    if progress.get("reason") == "ProgressDeadlineExceeded":
        return Readiness(_because("has stopped progressing", progress), has_failed=True)
    return _count(obj, _wanted(obj), updated="updatedReplicas", available="availableReplicas")


def _updates_all_pods(obj: Obj) -> bool:
    strategy = value_at(obj, ("spec", "updateStrategy")) or {}
    partition = value_at(strategy, ("rollingUpdate", "partition"))
    return strategy.get("type") != "OnDelete" and not partition


def _stateful_set(obj: Obj) -> Readiness:
    updated = {"updated": "updatedReplicas"} if _updates_all_pods(obj) else {}
    return _count(obj, _wanted(obj), **updated, ready="readyReplicas")


def _daemon_set(obj: Obj) -> Readiness:
    wanted = value_at(obj, ("status", "desiredNumberScheduled")) or 0
    updated = {"updated": "updatedNumberScheduled"} if _updates_all_pods(obj) else {}
    return _count(obj, wanted, **updated, available="numberAvailable")


def _job(obj: Obj) -> Readiness:
    if (result := job_result(obj)) == "Failed":
        return Readiness(_because("has failed", _condition(obj, result)), has_failed=True)
    return Readiness("" if result else "has not finished")


def _pod(obj: Obj) -> Readiness:
    phase = value_at(obj, ("status", "phase"))
    if phase == "Failed":
        return Readiness("has failed", has_failed=True)
    return Readiness("" if phase == "Succeeded" or _is_true(obj, "Ready") else "is not ready")


def _service(obj: Obj) -> Readiness:
    is_balanced = value_at(obj, ("spec", "type")) == "LoadBalancer"
    lacks = is_balanced and not value_at(obj, ("status", "loadBalancer", "ingress"))
    return Readiness("has no address yet" if lacks else "")


_BY_KIND: dict[tuple[str, str], Callable[[Obj], Readiness]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): lambda obj: _count(obj, _wanted(obj), available="availableReplicas"),
    ("batch", "Job"): _job,
    ("", "Pod"): _pod,
    ("", "Service"): _service,
    ("", "PersistentVolumeClaim"): lambda obj: Readiness(
        "" if value_at(obj, ("status", "phase")) == "Bound" else "is not bound"
    ),
    ("apiextensions.k8s.io", "CustomResourceDefinition"): lambda obj: Readiness(
        "" if _is_true(obj, "Established") else "is not established"
    ),
}
