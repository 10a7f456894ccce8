"""The objects that a reconciler makes for one owner: applying, repairing and pruning them."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from kubewright.model.changes import Apply, Change, Delete, Patch
from kubewright.model.errors import Invalid, KubewrightError
from kubewright.model.objects import (
    Obj,
    Ref,
    annotations_of,
    is_terminating,
    name_of,
    namespace_of,
    owner_reference,
)
from kubewright.model.patches import digest, merge_patch, restrict, same
from kubewright.model.reader import Index, Reader, Selection, read_one
from kubewright.runtime.cluster import locate
from kubewright.runtime.drift import applied_fields, still_held, taken_over
from kubewright.runtime.effects import EffectWriter
from kubewright.runtime.ownership import OWNER, as_stored, may_prune
from kubewright.runtime.resources import Typed, kind_of, served_as

APPLIED = "kubewright.dev/applied"

_BY_OWNER = Index(OWNER, lambda obj: (annotations_of(obj).get(OWNER),))

Stated: TypeAlias = dict[Ref, Obj]


class NameTaken(KubewrightError):
    """A child's name belongs to someone else's object."""


class ChildTerminating(KubewrightError):
    """A child can be made again only once it has gone."""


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
        """Each child as it is to be applied. Refuses any that could not be found again."""
        stated: Stated = {}
        for child in children:
            if type(child) not in self._kinds:
                raise Invalid(f"add {type(child).__name__} to the reconciler's `owns`")
            kind = await kind_of(type(child), self._reader)
            ref = locate(kind, child.name, child.namespace or namespace_of(self._owner))
            if self._namespace and ref.namespace not in ("", self._namespace):
                raise Invalid(f"{ref} is outside the watched namespace {self._namespace}")
            body = self._body(ref, child)
            if not same(stated.setdefault(ref, body), body):
                raise Invalid(f"{ref} is stated twice, differently")
        return stated

    def outlives_owner(self, ref: Ref) -> bool:
        """Whether it should go with its owner, and the garbage collector cannot see to that."""
        collected = owner_reference(self._owner, ref.namespace)
        return not collected and may_prune(ref.kind)

    async def apply(self, ref: Ref, body: Obj, adopts: Callable[[Obj], bool]) -> Obj:
        """The child as it now stands. Writes only if `body` is new or the child has drifted."""
        current = await read_one(self._reader, ref)  # in any case, so that a change reruns us
        live = self.secrets_read.get(ref, current)
        if live and not self._may_write(live, adopts):
            raise NameTaken(f"{ref} belongs to someone else")
        if live and is_terminating(live):
            raise ChildTerminating(f"{ref} is being deleted")
        if live and self._is_settled(ref, live, body):
            return live
        self.secrets_read.pop(ref, None)
        if live and not self._was_ours(live):
            # Or what its maker set and we do not would stay for ever, and may contradict us.
            patch = {"metadata": {"managedFields": taken_over(live, self._manager)}}
            live = (await self._writer.write(Patch(ref=ref, patch=patch, before=live))).after
        change = Apply(ref=ref, body=body, before=live, manager=self._manager)
        return await self._write(change) or body

    async def surplus(self, stated: Stated) -> dict[Ref, Obj]:
        """The children that exist, are not stated and may be pruned."""
        catalog = await self._reader.catalog()
        found = {}
        for kind in filter(None, (served_as(each, catalog) for each in self._kinds)):
            if not may_prune(kind):
                continue
            selection = Selection(kind, self._namespace if kind.namespaced else "")
            for obj in (await self._reader.open(selection)).find(_BY_OWNER, self._mark):
                # Someone's copy of a child has the annotation too, but we never applied it.
                if applied_fields(obj, self._manager) is not None and not is_terminating(obj):
                    found[Ref.to(kind, obj)] = obj
        return {ref: obj for ref, obj in found.items() if ref not in stated}

    async def prune(self, ref: Ref, seen: Obj) -> None:
        await self._write(Delete(ref=ref, before=seen))

    async def _write(self, change: Change) -> Obj | None:
        written = await self._writer.write(change)
        if written.action != "unchanged":
            self.changed = True
            self._writer.event(self._owner, written.action.title(), str(change.ref))
        return written.after

    def _body(self, ref: Ref, child: Typed) -> Obj:
        body = child.to_dict()
        body.pop("status", None)
        theirs = child.metadata.annotations
        reference = owner_reference(self._owner, ref.namespace)
        metadata: Obj = {"annotations": {k: theirs[k] for k in theirs if k != APPLIED}}
        metadata["annotations"][OWNER] = self._mark
        if child.metadata.labels:
            metadata["labels"] = child.metadata.labels
        if reference and may_prune(ref.kind):
            metadata["ownerReferences"] = [reference | {"controller": True}]
        body = public = as_stored(ref.kind, body | {"kind": ref.kind.name, "metadata": metadata})
        if ref.kind.resource == "secrets":  # a digest would let a weak value be guessed
            public = body | {"data": sorted(body.setdefault("data", {}))}
        metadata["annotations"][APPLIED] = digest(public)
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
        if ref.kind.resource == "secrets":
            data = body["data"]
            if restrict(live.get("data", {}), data) != data:
                return False
        content = merge_patch(body, {"apiVersion": None, "kind": None})
        return still_held(content, live, applied_fields(live, self._manager))
