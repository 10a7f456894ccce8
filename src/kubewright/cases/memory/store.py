"""The objects of one case, with what the control plane does to them: defaults, finalizers, and
the deletion of what a deleted owner or Namespace held.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Literal, TypeAlias
from uuid import uuid4

from kubewright.cases.cluster import CaseLog
from kubewright.cases.memory.fields import HeldFields
from kubewright.kube.api.client import WatchEvent
from kubewright.kube.api.errors import Absent, Immutable
from kubewright.kube.manifests import FileReader
from kubewright.model.changes import (
    Action,
    Apply,
    Change,
    Create,
    Delete,
    Patch,
    Written,
    content_of,
)
from kubewright.model.clock import timestamp
from kubewright.model.errors import AlreadyExists, Cause, Forbidden, Invalid, Stale
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, finalizers_of, is_terminating, uid_of, version_of
from kubewright.model.schema.defaults import WrongType, with_defaults
from kubewright.model.schema.types import unknown_fields
from kubewright.model.values.patches import alters, merge_patch, same, value_at
from kubewright.model.values.selectors import is_label
from kubewright.operators.dynamic.enforcement.immutable import fixed_fields
from kubewright.operators.dynamic.policies.pod_templates import with_account
from kubewright.runtime.ownership.marks import as_stored
from kubewright.runtime.process.installation import NAMESPACES, SERVICE_ACCOUNTS

Admission: TypeAlias = Callable[[Ref, Obj | None, Obj | None], Awaitable[Obj | None]]
"""From the old and the new object to the one to store. It raises to refuse the write."""

_FIRST_PHASES = {"namespaces": "Active", "pods": "Pending", "persistentvolumeclaims": "Pending"}
_SET_BY_THE_SERVER = ("uid", "creationTimestamp", "deletionTimestamp", "generation")
_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")
_FREELY_NAMED = ("rbac.authorization.k8s.io", "certificates.k8s.io")


class MemoryStore:
    """`kinds` gives the catalog and the schemas."""

    def __init__(self, kinds: FileReader, log: CaseLog) -> None:
        self.kinds = kinds
        self.objects: dict[Ref, Obj] = {}
        self.history: list[tuple[Kind, WatchEvent]] = []
        """The version of each change is its place here, from 1."""
        self.news = asyncio.Event()
        self._log = log
        self._deleted_uids: set[str] = set()
        for name in ("default", "kube-system", "kube-public", "kube-node-lease"):
            labels = {"kubernetes.io/metadata.name": name}
            self._put(Ref(NAMESPACES, "", name), {"metadata": {"labels": labels}})

    async def write(
        self, change: Change, manager: str, admit: Admission, *, dry_run: bool
    ) -> Written:
        ref, current = change.ref, self.objects.get(change.ref)
        if isinstance(change, Patch) and not alters(change.before, change.patch):
            return Written(change, "unchanged", change.before)
        if isinstance(change, Delete) and (not current or is_terminating(current)):
            return Written(change, "unchanged", current)
        _check_guard(change, current)
        after = None
        if not isinstance(change, Delete):
            current = None if isinstance(change, Create) else current
            after = await self._validated(ref, current, _changed(change, current, manager))
        stored = self.objects.get(ref)
        after = await admit(ref, current, after)
        if isinstance(change, Create) and ref in self.objects:
            raise AlreadyExists(f"{ref} already exists", code=409, reason="AlreadyExists")
        if stored is not self.objects.get(ref):
            raise Stale(f"{ref} changed after it was read")
        if after and current and same(after, current):
            return Written(change, "unchanged", current)
        action: Action = "deleted" if after is None else "patched" if current else "created"
        if isinstance(change, Create) and change.dry_run:
            return Written(change, "unchanged", None)
        if not dry_run:
            after = self._put(ref, after) if after else self._delete(ref)
            self._collect_garbage()
        return Written(change, action, after)

    async def _validated(self, ref: Ref, current: Obj | None, obj: Obj) -> Obj:
        schema = await self.kinds.schema(ref.kind.at(obj["apiVersion"].rpartition("/")[2]))
        try:
            obj = with_defaults(obj, schema)
        except WrongType as error:
            raise Invalid(f"{ref}: {error}") from None
        for fault in unknown_fields(obj, schema):
            raise Invalid(f"{ref}: {fault}")
        if not _NAME.fullmatch(ref.name) and ref.kind.group not in _FREELY_NAMED:
            raise Invalid(f"{ref}: metadata.name is not valid")
        for key, value in (obj["metadata"].get("labels") or {}).items():
            if not is_label(key, value):
                raise Invalid(f"{ref}: the label {key} is not valid")
        for path in fixed_fields(ref.kind, current, wholly=True) if current else ():
            if not same(value_at(current, path), value_at(obj, path)):
                raise Immutable(f"{ref}: {'.'.join(path)}: field is immutable")
        if not current and ref.namespace:
            if not (home := self.objects.get(Ref(NAMESPACES, "", ref.namespace))):
                raise Absent(f'namespaces "{ref.namespace}" not found')
            if is_terminating(home):
                cause = Cause("NamespaceTerminating", "metadata.namespace", "")
                raise Forbidden(f"namespace {ref.namespace} is being terminated", causes=[cause])
        return with_account(obj) if ref.kind.resource == "pods" else obj

    def _put(self, ref: Ref, obj: Obj) -> Obj | None:
        """None if that removed its last finalizer."""
        before, metadata = self.objects.get(ref), obj["metadata"]
        if before:
            is_new_spec = not same(_content(before), _content(obj))
            metadata = metadata | {"generation": before["metadata"]["generation"] + is_new_spec}
        else:
            created = self._log.backdated.get((ref.kind.name, *ref[1:])) or timestamp()
            metadata = metadata | {"name": ref.name, "uid": str(uuid4()), "generation": 1}
            metadata |= {"creationTimestamp": created}
            metadata |= {"namespace": ref.namespace} if ref.namespace else {}
            phase = _FIRST_PHASES.get(ref.kind.resource)
            obj = merge_patch({"status": {"phase": phase}}, obj) if phase else obj
        obj = {"apiVersion": ref.kind.api_version, "kind": ref.kind.name} | obj
        obj = self._record("MODIFIED" if before else "ADDED", ref, obj | {"metadata": metadata})
        self.objects[ref] = obj
        if ref.kind == NAMESPACES and not before:
            self._put(Ref(SERVICE_ACCOUNTS, ref.name, "default"), {"metadata": {}})
        return self._delete(ref) if is_terminating(obj) else obj

    def _delete(self, ref: Ref) -> Obj | None:
        """The object as it stays, while something holds it."""
        obj = self.objects[ref]
        has_contents = ref.kind == NAMESPACES and any(e.namespace == ref.name for e in self.objects)
        if not (finalizers_of(obj) or has_contents):
            self._record("DELETED", ref, self.objects.pop(ref))
            self._deleted_uids.add(uid_of(obj))
            return None
        if is_terminating(obj):
            return obj
        ending = {"deletionTimestamp": timestamp(), "deletionGracePeriodSeconds": 0}
        return self._put(ref, merge_patch(obj, {"metadata": ending}))

    def _collect_garbage(self) -> None:
        changes = None
        while changes != len(self.history):
            changes = len(self.history)
            for ref, obj in list(self.objects.items()):
                owners = {each.get("uid") for each in obj["metadata"].get("ownerReferences", ())}
                home = self.objects.get(Ref(NAMESPACES, "", ref.namespace or ref.name))
                is_in_it = ref.namespace or ref.kind == NAMESPACES
                if (owners and owners <= self._deleted_uids) or (
                    is_in_it and home and is_terminating(home)
                ):
                    self._delete(ref)

    def _record(self, happened: Literal["ADDED", "MODIFIED", "DELETED"], ref: Ref, obj: Obj) -> Obj:
        version = str(len(self.history) + 1)
        obj = obj | {"metadata": obj["metadata"] | {"resourceVersion": version}}
        self.history.append((ref.kind, WatchEvent(happened, obj, version)))
        self._log.wrote(ref.kind.name)
        self.news.set()
        self.news = asyncio.Event()
        return obj


def _check_guard(change: Change, current: Obj | None) -> None:
    if isinstance(change, Create):
        return
    any_version = isinstance(change, Patch) and change.any_version
    seen, stored = (
        each and (uid_of(each), any_version or version_of(each))
        for each in (change.before, current)
    )
    if seen != stored:
        raise Stale(f"{change.ref} changed after it was read", code=409, reason="Conflict")


def _changed(change: Create | Apply | Patch, current: Obj | None, manager: str) -> Obj:
    kind, namespace, name = change.ref
    place = {"name": name} | ({"namespace": namespace} if namespace else {})
    before = current or {"apiVersion": kind.api_version, "kind": kind.name, "metadata": place}
    if isinstance(change, Apply):
        held = HeldFields(before, has_status=kind.has_status)
        after = held.apply(before, as_stored(kind, change.body), change.manager, force=change.force)
    else:
        after = as_stored(kind, merge_patch(before, content_of(change)))
        held = HeldFields(after, has_status=kind.has_status)
        held.update(before, after, change.manager or manager)
    kept = {key: before["metadata"].get(key) for key in _SET_BY_THE_SERVER}
    metadata = after["metadata"] | kept | {"managedFields": held.entries(before["apiVersion"])}
    metadata = {key: value for key, value in metadata.items() if value not in (None, [], {})}
    return after | {"metadata": metadata}


def _content(obj: Obj) -> Obj:
    return {key: value for key, value in obj.items() if key not in ("metadata", "status")}
