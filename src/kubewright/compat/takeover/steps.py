"""A take-over as steps that a person can check. They name fields, and never values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from kubewright.kube.openapi import schema_in_crd
from kubewright.model.objects import Obj, Ref
from kubewright.model.preview import Difference
from kubewright.model.schema.types import ANY, unknown_fields
from kubewright.model.values.patches import leaves, patch_between
from kubewright.runtime.controller.outcomes import Outcome, Stalled
from kubewright.runtime.reconciler.rehearsal import Rehearsed
from kubewright.runtime.resources.models import Resource

Verb: TypeAlias = Literal[
    "adopt", "change", "restart", "replace", "create", "delete", "run", "differs", "stalls"
]

_WITH_PODS = ("Deployment", "StatefulSet", "DaemonSet")
_FIELDS_NAMED = 4


class Step(NamedTuple):
    verb: Verb
    target: Ref | None = None
    """None where the step is about the resource itself."""
    detail: str = ""


@dataclass
class ResourcePlan:
    """What becomes of one of the other operator's resources, and of what it has made."""

    ref: Ref
    steps: list[Step] = field(default_factory=list)

    def note(self, verb: Verb, details: Iterable[str]) -> None:
        self.steps += [Step(verb, None, each) for each in dict.fromkeys(details)]


def plan_of(run: Rehearsed) -> ResourcePlan:
    # A mark on a pod is lost with the pod, and so says nothing about what is taken over.
    lasting = (
        each for each in run.differences if each.ref != run.ref and each.ref.kind.name != "Pod"
    )
    plan = ResourcePlan(run.ref, list(steps_in(lasting)))
    if (outcome := run.outcome) and _is_stuck(outcome, run.effects):
        plan.note("stalls", [f"{outcome.reason}: {outcome.message}"])
    return plan


def _is_stuck(outcome: Outcome[Any], effects: list[str]) -> bool:
    """As against waiting for pods, which a rehearsal does not start, or for an effect."""
    if isinstance(outcome, Stalled):
        return outcome.reason != "Disabled"
    is_fault = outcome.reason.endswith(("NotFound", "Invalid", "Missing", "Failed", "NameTaken"))
    return is_fault and not any(each in outcome.message for each in effects)


def steps_in(differences: Iterable[Difference], *, adopts: bool = True) -> Iterator[Step]:
    """One for each object. If it `adopts`, a change to the metadata alone counts as that."""
    by_object: dict[Ref, list[Difference]] = {}
    for each in differences:
        by_object.setdefault(each.ref, []).append(each)
    for ref, writes in by_object.items():
        before, after = writes[0].before, writes[-1].after
        if not (before and after):
            if before or after:
                yield Step("create" if after else "delete", ref)
        elif any(each.action == "deleted" for each in writes):
            yield Step("replace", ref)
        elif fields := _changed_fields(before, after, ("metadata", "status") if adopts else ()):
            has_pods = ref.kind.name in _WITH_PODS and before["spec"].get("replicas") != 0
            verb: Verb = "restart" if has_pods and "spec.template" in fields else "change"
            yield Step(verb, ref, _listed(fields))
        elif adopts:
            yield Step("adopt", ref)


def dropped_fields(obj: Obj, kind: type[Resource[Any, Any]]) -> Iterator[str]:
    """Those of its spec that our CRD does not have."""
    (version,) = kind.crd()["spec"]["versions"]
    schema = schema_in_crd(version["schema"]["openAPIV3Schema"], ANY).fields["spec"]
    return (f"{each} is dropped" for each in unknown_fields(obj.get("spec"), schema, "spec"))


def _changed_fields(before: Obj, after: Obj, ignored: tuple[str, ...]) -> list[str]:
    patch = patch_between(before, after)
    paths = (path for path, _ in leaves(patch) if path and path[0] not in ignored)
    return sorted({".".join(path[:2]) for path in paths})


def _listed(fields: list[str]) -> str:
    more = len(fields) - _FIELDS_NAMED
    return ", ".join(fields[:_FIELDS_NAMED]) + (f" and {more} more" if more > 0 else "")
