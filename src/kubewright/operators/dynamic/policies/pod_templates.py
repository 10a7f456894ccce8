"""A workload as the pod that it would make, so that a policy on Pods can judge it."""

from kubewright.model.fields import Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, name_of, namespace_of, uid_of
from kubewright.model.schema.builtin_defaults import finish_pod
from kubewright.model.values.patches import nest, value_at
from kubewright.model.workloads import POD_TEMPLATES

_LISTS = ("containers", "initContainers")
_POD_OWNERS = {"Deployment": "ReplicaSet", "CronJob": "Job"}


def template_fields(kind: Kind, of_pods: Fields) -> Fields:
    """What `pod_of` needs of a workload, for these fields of the pod to be right."""
    for each in _LISTS:  # a pod's defaults come from these
        if of_pods.reaches("spec", each, "resources"):
            of_pods |= Fields.of(("spec", each, "resources"))
        if of_pods.reaches("spec", each, "ports"):
            of_pods |= Fields.of(("spec", each, "ports"), "spec.hostNetwork")
    return Fields(nest(POD_TEMPLATES[kind.resource], of_pods.tree))


def pod_of(kind: Kind, workload: Obj, name: str = "") -> Obj:
    """It has the workload's name unless another is given, and an owner as its pods will."""
    template = value_at(workload, POD_TEMPLATES[kind.resource]) or {}
    owner = {
        "apiVersion": kind.api_version,
        "kind": _POD_OWNERS.get(kind.name, kind.name),
        "name": name_of(workload),
        "uid": uid_of(workload),
        "controller": True,
    }
    stated = template.get("metadata") or {}
    metadata = {key: stated[key] for key in ("labels", "annotations") if stated.get(key)}
    metadata |= {"name": name or name_of(workload), "namespace": namespace_of(workload)}
    metadata["ownerReferences"] = [owner]
    spec = dict(template.get("spec") or {})
    for each in _LISTS:
        if spec.get(each):
            spec[each] = list(map(_copied, filter(None, spec[each])))
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    finish_pod(pod)
    return with_account(pod)


def with_account(pod: Obj) -> Obj:
    """The server gives a pod its account before any policy sees it."""
    if (spec := pod.get("spec") or {}).get("serviceAccountName"):
        return pod
    return pod | {"spec": spec | dict.fromkeys(("serviceAccountName", "serviceAccount"), "default")}


def _copied(container: Obj) -> Obj:
    """As deeply as `finish_pod` changes it."""
    copy = container | {"resources": dict(container.get("resources") or {})}
    if ports := container.get("ports"):
        copy["ports"] = list(map(dict, filter(None, ports)))
    return copy


def path_in(kind: Kind, path: str) -> str:
    """From a path in the pod to the same place in the workload."""
    above = POD_TEMPLATES.get(kind.resource, ())
    return ".".join((*above, path)) if path.startswith(("spec", "metadata")) else path
