"""`self` in CEL for a policy on Pods: a pod, or what `pod_templates.pod_of` makes of a workload."""

from dataclasses import replace

from kubewright.engine.compile.cel.operands import (
    Operand,
    coalesced,
    field,
    first_of,
    literal,
    record,
    stored,
)
from kubewright.engine.compile.cel.text import Untranslatable

_IS_WORKLOAD = '(request.kind.kind != "Pod")'


def as_pod(whole: Operand, template: str) -> Operand:
    """`whole` has a Pod's schema. `template` gives it, or the template of the workload."""
    pod = replace(stored(template, whole.schema), guards=(whole.present,))

    def of_metadata(key: Operand) -> Operand:
        if key.literal not in ("name", "namespace", "labels", "annotations"):
            raise Untranslatable("of a pod's metadata, a workload gives only names and labels")
        return (whole if key.literal in ("name", "namespace") else pod).get("metadata").get(key)

    def find(key: Operand) -> Operand:
        if key.literal == "metadata":
            return record(of_metadata, whole.present)
        return replace(pod.get(key), lookup=_with_defaults)

    return record(find, whole.present)


def _with_defaults(holder: Operand, key: Operand) -> Operand:
    """Those that the server gives a pod, and not a template."""
    found = field(holder, key)
    if holder.schema.name != "core.v1.PodSpec":
        return found
    match key.literal:
        case "serviceAccountName" | "serviceAccount":
            return _or_in_workloads(found, holder, literal("default"))
        case "enableServiceLinks":
            return _or_in_workloads(found, holder, literal(True))
        case "resources":  # the pod's own, whose requests do not follow from its limits
            return replace(found, lookup=None)
    on_host = field(holder, literal("hostNetwork")).condition().true

    def below(part: Operand, key: Operand) -> Operand:
        value = _in_container(part, key, field(part, key))
        if (part.schema.name, key.literal) != ("core.v1.ContainerPort", "hostPort"):
            return value
        return _or_in_workloads(value, part, first_of([(on_host, part.get("containerPort"))]))

    return replace(found, lookup=below)


def _or_in_workloads(found: Operand, holder: Operand, default: Operand) -> Operand:
    return coalesced(found, first_of([(f"({_IS_WORKLOAD} && {holder.present})", default)]))


def _in_container(holder: Operand, key: Operand, found: Operand) -> Operand:
    if (holder.schema.name, key.literal) != ("core.v1.ResourceRequirements", "requests"):
        return found
    limits = field(holder, literal("limits"))
    present = coalesced(found, limits).present
    return record(lambda name: coalesced(found.get(name), limits.get(name)), present)
