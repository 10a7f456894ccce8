"""The metadata of a new object that is written from another object's."""

from kubewright.model.objects import LAST_APPLIED, Obj, namespace_of
from kubewright.model.values.patches import same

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
}
"""Annotations that record who wrote one object, and what. On a copy they would be false."""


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
