"""The objects that a reconciler makes for one owner: applying, repairing and pruning them."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from kubewright.model.changes import Apply, Delete, Patch, Writer
from kubewright.model.copies import copied_annotations
from kubewright.model.errors import Invalid, KubewrightError
from kubewright.model.kinds import Kind
from kubewright.model.objects import (
    Obj,
    Ref,
    annotations_of,
    is_terminating,
    name_of,
    namespace_of,
    owner_reference,
    uid_of,
)
from kubewright.model.patches import digest, merge_patch, restrict, same
from kubewright.model.reader import Index, Reader, Selection, read_one
from kubewright.model.sensitivity import is_sensitive
from kubewright.runtime.ownership.additions import additions_patch
from kubewright.runtime.ownership.drift import applied_fields, still_held, taken_over
from kubewright.runtime.ownership.marks import (
    OPERATOR_MANAGER,
    OWNER,
    NameTaken,
    as_stored,
    may_prune,
    without_placeholders,
)
from kubewright.runtime.ownership.namespaces import LEFT, StatedNamespaces, is_namespace, left_note
from kubewright.runtime.ownership.repair import Repair
from kubewright.runtime.reconciler.cluster import NeedsLiveReads, locate
from kubewright.runtime.reconciler.effects import EffectWriter
from kubewright.runtime.resources.models import Typed, kind_of, served_as

__all__ = ["ChildTerminating", "Children", "NameTaken", "Stated"]

APPLIED = "kubewright.dev/applied"

_BY_OWNER = Index(OWNER, lambda obj: (annotations_of(obj).get(OWNER),))

Stated: TypeAlias = dict[Ref, Obj]


class ChildTerminating(KubewrightError):
    """A child can be made again only once it has gone."""


class _ChildRepair(Repair):
    def __init__(self, change: Apply, writer: Writer, *, live: bool, was_read: bool) -> None:
        """A reconciler often states the value that it found, which a crash would then lose."""
        reason = "the reconciler reads it, and may have no other copy" if was_read else ""
        super().__init__(change, writer, irreplaceable=reason)
        self._live = live

    async def read_whole(self) -> Obj | None:
        return self._change.before

    def insist_on_live_reads(self) -> None:
        if not self._live:
            raise NeedsLiveReads


class Children:
    """Ownership goes by name, so an owner that is made again finds its children again."""

    def __init__(
        self,
        owner: Obj,
        reader: Reader,
        writer: EffectWriter,
        *,
        manager: str,
        kinds: Sequence[type[Typed]],
        namespace: str,
    ) -> None:
        """Children are of these `kinds` only, and within `namespace` unless that is empty."""
        self._owner = owner
        self._reader = reader
        self._writer = writer
        self._manager = manager
        self._kinds = kinds
        self._namespace = namespace
        self._mark = "/".join(filter(None, (manager, namespace_of(owner), name_of(owner))))
        self._namespaces = StatedNamespaces()
        self._child_namespaces: set[str] = set()
        """Namespaces that are children, or are to be. What is in them gets no owner reference."""
        self._left: set[str] = set()
        """Those of them that are no longer stated."""
        self.changed = False
        """Whether any child has been written."""
        self.decided_live = False
        """Whether the reconciler's latest call read from the API server, and not from caches."""
        self.secrets_read: dict[Ref, Obj] = {}
        """As the reconciler first read them, until it writes them.

        It often states the value that it found. So it writes over that version only, or a
        credential that someone has just deleted or replaced would come back.
        """

    async def state(self, children: Iterable[Typed]) -> Stated:
        """Each child as it is to be applied, Namespaces first.

        Refuses any that could not be found again.
        """
        located = [(await self._locate(child), child) for child in children]
        self._child_namespaces |= {ref.name for ref, _ in located if is_namespace(ref)}
        self._child_namespaces |= await self._existing_namespaces()
        stated: Stated = {}
        for ref, child in sorted(located, key=lambda each: not is_namespace(each[0])):
            body = self._body(ref, child)
            if not same(stated.setdefault(ref, body), body):
                raise Invalid(f"{ref} is stated twice, differently")
        return stated

    async def _locate(self, child: Typed) -> Ref:
        if type(child) not in self._kinds:
            raise Invalid(f"add {type(child).__name__} to the reconciler's `owns`")
        kind = await kind_of(type(child), self._reader)
        ref = locate(kind, child.name, child.namespace or namespace_of(self._owner))
        if self._namespace and ref.namespace not in ("", self._namespace):
            raise Invalid(f"{ref} is outside the watched namespace {self._namespace}")
        return ref

    def outlives_owner(self, ref: Ref) -> bool:
        """Whether the garbage collector leaves it to us when its owner goes."""
        return may_prune(ref.kind) and not self._reference_for(ref)

    def _reference_for(self, ref: Ref) -> Obj | None:
        """A Namespace stays when its owner goes, and must not lose its quota to the collector."""
        if not may_prune(ref.kind) or ref.namespace in self._child_namespaces:
            return None
        return owner_reference(self._owner, ref.namespace)

    async def apply(self, ref: Ref, body: Obj, adopts: Callable[[Obj], bool]) -> Obj:
        """The child as it now stands. Writes only if `body` is new or the child has drifted.

        Raises NeedsLiveReads before it replaces the child, unless `decided_live`.
        """
        self._namespaces.check(ref)
        with self._namespaces.stating(ref):
            current = await read_one(self._reader, ref)  # in any case, so that a change reruns us
            live = self.secrets_read.get(ref, current)
            if live and not self._may_write(live, adopts):
                raise NameTaken(f"{ref} belongs to someone else")
            if live:
                self._namespaces.own(ref)
            if live and not is_terminating(live) and self._is_settled(ref, live, body):
                return live
            after = live if live and is_terminating(live) else await self._repair(ref, body, live)
            if is_terminating(after):
                raise ChildTerminating(f"{ref} is being deleted")
            return after

    async def _repair(self, ref: Ref, body: Obj, live: Obj | None) -> Obj:
        was_read = self.secrets_read.pop(ref, None) is not None
        if live and not self._was_ours(live):
            # Or what its maker set and we do not would stay for ever, and may contradict us.
            patch = {"metadata": {"managedFields": taken_over(live, self._manager)}}
            live = (await self._writer.write(Patch(ref=ref, patch=patch, before=live))).after
        change = Apply(ref=ref, body=body, before=live, manager=self._manager)
        repair = _ChildRepair(change, self._writer, live=self.decided_live, was_read=was_read)
        written = await repair.run()
        if written.action != "unchanged":
            is_new = live and written.action != "patched"
            self._announce("Replaced" if is_new else written.action.title(), str(ref))
        return written.after or body

    async def surplus(self, stated: Stated) -> dict[Ref, Obj]:
        """The children that exist, are not stated and may be pruned."""
        existing = await self._existing_namespaces()
        self._child_namespaces |= existing
        self._left = existing - {ref.name for ref in stated if is_namespace(ref)}
        found = await self._existing(may_prune)
        return {ref: obj for ref, obj in found.items() if ref not in stated}

    async def _existing_namespaces(self) -> set[str]:
        found = await self._existing(lambda kind: kind.resource == "namespaces")
        return {ref.name for ref in found}

    async def _existing(self, wanted: Callable[[Kind], bool]) -> dict[Ref, Obj]:
        catalog = await self._reader.catalog()
        found = {}
        for kind in filter(wanted, filter(None, (served_as(k, catalog) for k in self._kinds))):
            selection = Selection(kind, self._namespace if kind.namespaced else "")
            for obj in (await self._reader.open(selection)).find(_BY_OWNER, self._mark):
                # Someone's copy of a child has the annotation too, but we never applied it.
                if applied_fields(obj, self._manager) is not None and not is_terminating(obj):
                    found[Ref.to(kind, obj)] = obj
        return found

    async def prune(self, ref: Ref, seen: Obj) -> None:
        """Deletes one of the latest `surplus`. In a Namespace that is left, only disowns it."""
        if ref.namespace not in self._left:
            written = await self._writer.write(Delete(ref=ref, before=seen))
            if written.action != "unchanged":
                self._announce("Deleted", str(ref))
            return
        owners = seen["metadata"].get("ownerReferences", ())
        others = [each for each in owners if each["uid"] != uid_of(self._owner)]
        metadata = {"annotations": {OWNER: None, APPLIED: None}, "ownerReferences": others or None}
        await self._writer.write(
            Patch(ref=ref, patch={"metadata": metadata}, before=seen, manager=OPERATOR_MANAGER)
        )
        self._announce(LEFT, left_note(ref.namespace))

    def _announce(self, reason: str, note: str) -> None:
        self.changed = True
        self._writer.event(self._owner, reason, note)

    def _body(self, ref: Ref, child: Typed) -> Obj:
        body = without_placeholders(ref.kind, child.to_dict())
        body.pop("status", None)
        annotations = copied_annotations(child.metadata.annotations) | {OWNER: self._mark}
        metadata: Obj = {"annotations": annotations}
        if child.metadata.labels:
            metadata["labels"] = child.metadata.labels
        if reference := self._reference_for(ref):
            metadata["ownerReferences"] = [reference | {"controller": True}]
        body = public = as_stored(ref.kind, body | {"kind": ref.kind.name, "metadata": metadata})
        if is_sensitive(ref.kind):  # a digest would let a weak value be guessed
            public = body | {"data": sorted(body.get("data", {}))}
        annotations[APPLIED] = digest(public)
        return body

    def _may_write(self, live: Obj, adopts: Callable[[Obj], bool]) -> bool:
        if mark := annotations_of(live).get(OWNER):
            return mark == self._mark
        controllers = [
            r for r in live["metadata"].get("ownerReferences", ()) if r.get("controller")
        ]
        if any(each["uid"] != self._owner["metadata"]["uid"] for each in controllers):
            return False
        return self._was_ours(live) or adopts(live)

    def _was_ours(self, live: Obj) -> bool:
        return OWNER in annotations_of(live) or applied_fields(live, self._manager) is not None

    def _is_settled(self, ref: Ref, live: Obj, body: Obj) -> bool:
        if annotations_of(live).get(APPLIED) != annotations_of(body)[APPLIED]:
            return False
        if is_sensitive(ref.kind):
            data = body.get("data", {})
            if restrict(live.get("data", {}), data) != data:
                return False
        content = merge_patch(body, {"apiVersion": None, "kind": None})
        held = applied_fields(live, self._manager)
        if held is None or not still_held(content, live, held):
            return False
        return not additions_patch(ref.kind, body, live)
