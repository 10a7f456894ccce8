"""What people have added to an owned object, beyond what its owner states.

A server-side apply leaves such fields in place, and values cannot tell them from defaults. But
`managedFields` lists who set each field. It lists neither defaults nor what a mutating webhook
put in, so those never count, and neither does what a controller set.
"""

import json
from collections.abc import Iterable
from functools import reduce
from typing import Any

from kubewright.model.clock import timestamp
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, annotations_of
from kubewright.model.values.patches import (
    merge_patch,
    nest,
    patch_between,
    restrict,
    same,
    value_at,
)
from kubewright.runtime.ownership.drift import applied_entry, applied_fields, is_applied_by
from kubewright.runtime.ownership.managers import Editor, editor_of
from kubewright.runtime.ownership.marks import holds_data

REPAIRS_SPEC = "kubewright.dev/repairs-spec"
"""Marks an object in whose spec all additions are drift, whenever they were made.

Release 0.1 let additions stay. Removing one may restart pods or resume a CronJob, which an
upgrade must not do. So an object without this annotation keeps those that are older than this
process, except in the fields of `_CLOSED`.
"""
MARK = {"metadata": {"annotations": {REPAIRS_SPEC: "true"}}}
_STARTED = timestamp()

_RBAC = "rbac.authorization.k8s.io"
_POLICIES = {
    "networkpolicies.networking.k8s.io": "spec",
    "resourcequotas": "spec",
    "limitranges": "spec",
    "poddisruptionbudgets.policy": "spec",
    f"roles.{_RBAC}": "rules",
    f"clusterroles.{_RBAC}": "rules",
    f"rolebindings.{_RBAC}": "subjects",
    f"clusterrolebindings.{_RBAC}": "subjects",
}
"""The field that says what each allows. Leaving it out is a statement too."""
_CLOSED: dict[str, list[tuple[str, ...]]] = {
    "configmaps": [("data",), ("binaryData",)],
    "secrets": [("data",)],
    "services": [("spec", "selector")],
    **{resource: [(top,)] for resource, top in _POLICIES.items()},
}
"""Controllers seldom write here, so a manager that is not known to be one counts as a person."""

_UNSTATED: Any = object()


def governed_fields(kind: Kind, stated: Obj) -> list[str]:
    """The top-level fields in which an addition is drift.

    None in a kind that holds data: taking `Retain` off a volume could destroy it.
    """
    if holds_data(kind):
        return []
    tops = {*stated, _POLICIES.get(kind.resource, "kind")}
    return sorted(tops - {"apiVersion", "kind", "metadata", "status"})


def governed_part(kind: Kind, stated: Obj, live: Obj) -> Obj:
    """The part of `live` in which an addition would show. It omits `replicas`: anyone may scale."""
    part = {top: live[top] for top in governed_fields(kind, stated) if top in live}
    if isinstance(spec := part.get("spec"), dict) and "replicas" in spec:
        part["spec"] = {key: value for key, value in spec.items() if key != "replicas"}
    return part


def additions_patch(kind: Kind, stated: Obj, live: Obj) -> Obj:
    """The merge patch that removes the additions; empty if there are none. `live` is whole."""
    if all(editor_of(e) is Editor.CONTROLLER for e in live["metadata"].get("managedFields") or ()):
        return {}
    held = {editor: _fields_of(editor, live) for editor in Editor}
    if not held[Editor.PERSON] and not held[Editor.UNKNOWN]:
        return {}
    before = governed_part(kind, stated, live)
    kept = _union([held[Editor.CONTROLLER], held[Editor.UNKNOWN]])
    by_people = _fields_of(Editor.PERSON, live, old_spec=not is_unmarked(kind, live))
    after = _cleaned(before, stated, by_people, kept)
    for path in _CLOSED.get(kind.resource, ()):
        names = [f"f:{key}" for key in path]
        added = value_at(_union([held[Editor.PERSON], held[Editor.UNKNOWN]]), names)
        if added is not None:
            after = _cleaned(after, stated, nest(names, added), held[Editor.CONTROLLER])
    return patch_between(before, after)


def additions_taken_over(kind: Kind, stated: Obj, live: Obj, manager: str) -> list[Obj]:
    """The object's `managedFields` as if `manager` had applied the additions; empty if none."""
    entries = live["metadata"].get("managedFields") or []
    controllers = [each for each in entries if editor_of(each) is Editor.CONTROLLER]
    taken, others = [], []
    for entry in entries:
        alone = live | {"metadata": live["metadata"] | {"managedFields": [*controllers, entry]}}
        if additions_patch(kind, stated, alone):
            fields = _fields_of(editor_of(entry), alone, old_spec=not is_unmarked(kind, live))
            taken.append(_unshared(fields, {"f:spec": {"f:replicas": {}}}))
            entry = entry | {"fieldsV1": restrict(fields, {"f:metadata": None})}
        if not is_applied_by(entry, manager):
            others.append(entry)
    ours = _union([applied_fields(live, manager) or {}, *taken])
    return [*others, applied_entry(live, manager, ours)] if taken else []


def _unshared(fields: Obj, shared: Obj) -> Obj:
    """Without metadata at any depth, the leaves of `shared`, and what held nothing else."""
    rest = {
        name: _unshared(below, shared.get(name, {}))
        for name, below in fields.items()
        if name != "f:metadata" and shared.get(name) != {}
    }
    return {name: below for name, below in rest.items() if below or not fields[name]}


def is_unmarked(kind: Kind, obj: Obj) -> bool:
    """Whether it is of a kind that gets the annotation REPAIRS_SPEC, and lacks it."""
    takes_it = "spec" in obj and kind.resource not in _POLICIES and not holds_data(kind)
    return takes_it and REPAIRS_SPEC not in annotations_of(obj)


def _fields_of(editor: Editor, live: Obj, *, old_spec: bool = True) -> Obj:
    """Unless `old_spec`, without what was written to the spec before this process started."""
    return _union(
        merge_patch(
            entry.get("fieldsV1") or {},
            {} if old_spec or entry.get("time", "") >= _STARTED else {"f:spec": None},
        )
        for entry in live["metadata"].get("managedFields") or ()
        if editor_of(entry) is editor
    )


def _union(trees: Iterable[Obj]) -> Obj:
    return reduce(merge_patch, trees, {})


def _cleaned(live: Any, stated: Any, added: Obj, kept: Obj) -> Any:
    """`live` without the unstated fields that `added` names and `kept` does not.

    Both are in the notation of `managedFields`: `f:name` for a field, and for an item of a list
    `k:{its key}` or `v:its value`. A name with nothing below it holds its value whole.
    """
    if isinstance(live, dict):
        stated = stated if isinstance(stated, dict) else {}
        parts = {
            key: _cleaned_part(value, stated.get(key, _UNSTATED), f"f:{key}", added, kept)
            if key != "metadata" or not isinstance(value, dict)
            else value  # a template's labels and annotations are shared, as the object's are
            for key, value in live.items()
        }
        return {key: value for key, value in parts.items() if value is not _UNSTATED}
    if not isinstance(live, list):
        return live
    keys = {name: json.loads(name[2:]) for name in added if name[:2] in ("k:", "v:")}
    items = []
    for item in live:
        if name := next(
            (name for name in keys if same(restrict(item, keys[name]), keys[name])), ""
        ):
            given = stated if isinstance(stated, list) else []
            wanted = next((each for each in given if _has_key(each, keys[name])), _UNSTATED)
            item = _cleaned_part(item, wanted, name, added, kept)
        items.append(item)
    return [item for item in items if item is not _UNSTATED]


def _cleaned_part(live: Any, stated: Any, name: str, added: Obj, kept: Obj) -> Any:
    if name not in added:
        return live
    if name not in kept:
        if stated is _UNSTATED:
            return _UNSTATED
        if not added[name] and isinstance(stated, dict | list):
            return stated  # a selector, say, which one added key takes from its owner whole
    return _cleaned(live, stated, added[name], kept.get(name, {}))


def _has_key(item: Any, key: Any) -> bool:
    if not isinstance(item, dict) or not isinstance(key, dict):
        return same(item, key)
    # Part of a key may be a default, as a port's protocol is.
    return all(item.get(part, value) == value for part, value in key.items())
