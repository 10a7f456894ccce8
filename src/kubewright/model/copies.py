"""What to leave out of a new object that is written from another object."""

from collections.abc import Callable
from typing import TypeAlias

from kubewright.model.objects import LAST_APPLIED, Obj, namespace_of
from kubewright.model.values.patches import merge_patch, same, value_at

_SET_BY_THE_SERVER = {
    *("uid", "resourceVersion", "generation", "managedFields", "selfLink"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
}
_ABOUT_THE_ORIGINAL = {
    "kubewright.dev/owner",
    "kubewright.dev/applied",
    "kubewright.dev/made-by",
    "kubewright.dev/repairs-spec",
    LAST_APPLIED,  # for a Secret, it holds all the data
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    *("pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller"),
    "volume.kubernetes.io/selected-node",
}
"""Annotations that record who wrote one object, and what. On a copy they would be false."""
_JOB_UID_LABELS = ("batch.kubernetes.io/controller-uid", "controller-uid")
_JOB_LABELS = dict.fromkeys((*_JOB_UID_LABELS, "batch.kubernetes.io/job-name", "job-name"))

HAVE_ALLOCATIONS = ("services", "persistentvolumeclaims")
_RESOURCES = {
    ("v1", "Service"): "services",
    ("v1", "PersistentVolumeClaim"): "persistentvolumeclaims",
    ("batch/v1", "Job"): "jobs.batch",
}
Allocation: TypeAlias = tuple[str, str]
"""Something that only one object can have: its sort, and its value as text."""
_ALLOCATED = {
    "clusterIP": "address",
    "clusterIPs": "address",
    "nodePort": "port",
    "healthCheckNodePort": "port",
    "volumeName": "volume",
}


def allocations(obj: Obj) -> set[Allocation]:
    """The addresses and node ports of a Service, or the volume of a claim."""
    spec = obj.get("spec") or {}
    parts = [spec, *(spec.get("ports") or ())]
    found = {each for part in parts for key in part for each in _allocations_in(key, part[key])}
    return found - {("address", "None"), ("address", "")}


def _allocations_in(key: str, value: object) -> list[Allocation]:
    values = value if isinstance(value, list) else [value]
    return [(_ALLOCATED[key], str(each)) for each in values] if key in _ALLOCATED else []


def without_allocations(resource: str, body: Obj, is_taken: Callable[[Allocation], bool]) -> Obj:
    """Without what other objects have taken, and without the selector of another Job."""
    spec = body.get("spec")
    if not isinstance(spec, dict):
        return body
    if resource == "jobs.batch":
        return _without_job_identity(body)
    if resource not in HAVE_ALLOCATIONS:
        return body

    def rest(part: object) -> object:
        if not isinstance(part, dict):
            return part
        return {
            key: list(map(rest, value)) if key == "ports" and isinstance(value, list) else value
            for key, value in part.items()
            if not any(map(is_taken, _allocations_in(key, value)))
        }

    return body | {"spec": rest(spec)}


def copy_of(original: Obj, namespace: str, name: str) -> Obj:
    """All of a stored object that another can have too."""
    copy = {top: value for top, value in original.items() if top != "status"}
    place = {"name": name} | ({"namespace": namespace} if namespace else {})
    copy["metadata"] = copied_metadata(original["metadata"] | place)
    if resource := _RESOURCES.get((original["apiVersion"], original["kind"])):
        return without_allocations(resource, copy, allocations(original).__contains__)
    return copy


def _without_job_identity(job: Obj) -> Obj:
    """The server labels each Job's pods with its uid and name, and selects them by that uid."""
    labels = value_at(job, ("spec", "template", "metadata", "labels"))
    is_copy = isinstance(labels, dict) and any(key in labels for key in _JOB_UID_LABELS)
    if not is_copy or job["spec"].get("manualSelector"):
        return job
    unlabelled = {"metadata": {"labels": _JOB_LABELS}}
    patch: Obj = {"spec": {"selector": None, "template": unlabelled}}
    copy: Obj = merge_patch(job, patch | unlabelled if job["metadata"].get("labels") else patch)
    return copy


def copied_annotations(annotations: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in annotations.items() if key not in _ABOUT_THE_ORIGINAL}


def copied_metadata(metadata: Obj, original: Obj | None = None) -> Obj:
    """Without what is true only of the stored object that `metadata` was taken from, if any.

    A uid shows that there is such an object. Its finalizers are left out, since no controller
    would release them. So are its owners if the copy is in another namespace, where the garbage
    collector would not find them and would delete the copy. Unless the `original` is given,
    all finalizers and owners count as its own, and its namespace as another.
    """
    copy = {key: value for key, value in metadata.items() if key not in _SET_BY_THE_SERVER}
    if isinstance(copy.get("annotations"), dict):
        copy["annotations"] = copied_annotations(copy["annotations"])
    if not metadata.get("uid"):
        return copy
    beside = original is not None and namespace_of(original) == metadata.get("namespace", "")
    for key in ("finalizers",) if beside else ("finalizers", "ownerReferences"):
        if isinstance(given := copy.get(key), list):
            inherited = original["metadata"].get(key, ()) if original else given
            copy[key] = [each for each in given if not any(same(each, old) for old in inherited)]
            if not copy[key]:
                del copy[key]
    return copy
