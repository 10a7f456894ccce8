"""Keeps `mutate` from making an update that the API server would then refuse.

A pod from before a policy must still take a label, or lose a finalizer.
"""

from typing import Any

from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.values.patches import merge_patch, nest, same, value_at

_FIXED: dict[str, tuple[tuple[str, ...], ...]] = {
    "pods": (("spec",),),
    "persistentvolumeclaims": (("spec",),),
    "jobs.batch": (("spec", "template"), ("spec", "selector"), ("spec", "completionMode")),
    "deployments.apps": (("spec", "selector"),),
    "daemonsets.apps": (("spec", "selector"),),
    "replicasets.apps": (("spec", "selector"),),
    "statefulsets.apps": tuple(
        ("spec", key)
        for key in ("selector", "serviceName", "volumeClaimTemplates", "podManagementPolicy")
    ),
    "secrets": (("type",),),
    "rolebindings.rbac.authorization.k8s.io": (("roleRef",),),
    "clusterrolebindings.rbac.authorization.k8s.io": (("roleRef",),),
}
_IF_IMMUTABLE = (("data",), ("binaryData",))


def fixed_fields(kind: Kind, old: Obj, *, wholly: bool = False) -> list[tuple[str, ...]]:
    """With `wholly`, not those of which a part may change, as a pod's image may in its spec."""
    frozen = _IF_IMMUTABLE if old.get("immutable") is True else ()
    paths = (*_FIXED.get(kind.resource, ()), *frozen)
    return [path for path in paths if not (wholly and path == ("spec",))]


def without_refused_changes(kind: Kind, old: Obj, written: Obj, mutated: Obj) -> Obj:
    """In the fields that cannot change, it changes only what the writer is changing anyway."""
    for path in fixed_fields(kind, old):
        values = [value_at(each, path) for each in (old, written, mutated)]
        if not same(values[1], values[2]):
            without = merge_patch(mutated, nest(path, None))
            mutated = merge_patch(without, nest(path, _where_written(*values)))
    return mutated


def _where_written(old: Any, written: Any, mutated: Any) -> Any:
    if same(old, written):
        return written
    if all(type(each) is dict for each in (old, written, mutated)):
        below = {
            key: _where_written(old.get(key), written.get(key), mutated.get(key))
            for key in {**written, **mutated}
        }
        return {key: value for key, value in below.items() if value is not None}
    if all(type(each) is list for each in (old, written, mutated)) and len(written) == len(mutated):
        return [*map(_where_written, old, written, mutated), *mutated[len(old) :]]
    return mutated
