"""The objects that a reconciler makes for one owner: applying, repairing and pruning them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeAlias

from kubewright.model.changes import Apply, Delete, Patch, Written
from kubewright.model.copies import copied_annotations
from kubewright.model.errors import Invalid, KubewrightError
from kubewright.model.kinds import Kind
from kubewright.model.objects import (
    Obj,
    Ref,
    annotations_of,
    finalizers_of,
    is_terminating,
    name_of,
    namespace_of,
    owner_reference,
    uid_of,
)
from kubewright.model.reader import Index, Reader, Selection, Table
from kubewright.model.readiness import Readiness, readiness
from kubewright.model.schema.sensitivity import is_sensitive
from kubewright.model.values.patches import digest, merge_patch, restrict, same
from kubewright.runtime.cache.live import Reads
from kubewright.runtime.ownership.additions import additions_patch
from kubewright.runtime.ownership.drift import applied_fields, still_held
from kubewright.runtime.ownership.inventory import Inventory, is_job
from kubewright.runtime.ownership.marks import (
    APPLIED,
    OPERATOR_MANAGER,
    OWNER,
    NameTaken,
    as_stored,
    may_prune,
    may_prune_stored,
    without_placeholders,
)
from kubewright.runtime.ownership.namespaces import is_namespace
from kubewright.runtime.ownership.repair import Repair
from kubewright.runtime.reconciler.cluster import locate
from kubewright.runtime.reconciler.effects import EffectWriter
from kubewright.runtime.reconciler.job_results import JobResults
from kubewright.runtime.resources.models import Typed, kind_of, served_as

_BY_OWNER = Index(OWNER, lambda obj: (annotations_of(obj).get(OWNER),))

Stated: TypeAlias = dict[Ref, Obj]


class ChildTerminating(KubewrightError):
    """A child can be made again only once it has gone."""


class Children(Inventory):
    """An inventory whose record is the annotations on the children themselves.

    They name the owner, so an owner that is made again finds its children again.
    """

    def __init__(
        self,
        owner: Obj,
        reader: Reader,
        writer: EffectWriter,
        job_results: JobResults,
        *,
        manager: str,
        kinds: Sequence[type[Typed]],
        namespace: str,
        adopts: Callable[[Obj], bool],
    ) -> None:
        """Children are of these `kinds` only, and within `namespace` unless that is empty.

        `adopts` says whether an object that nobody controls may become a child.
        """
        super().__init__(writer, partial(writer.event, owner))
        self.job_results = job_results
        self.run_once: set[Ref] = set()
        """The Jobs that are not made again once they have ended."""
        self.readiness: dict[Ref, Readiness] = {}
        """Of each child that has been applied."""
        self._owner = owner
        self._reader = reader
        self._adopts = adopts
        self._manager = manager
        self._kinds = kinds
        self._namespace = namespace
        self._mark = "/".join(filter(None, (manager, namespace_of(owner), name_of(owner))))
        self._child_namespaces: set[str] = set()
        """Namespaces that are children, or are to be. What is in them gets no owner reference."""
        self._unstated_namespaces: set[str] = set()
        self._surplus: dict[Ref, Obj] = {}
        self.changed = False
        """Whether any child has been written."""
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

    def outlives_owner(self, ref: Ref, child: Obj) -> bool:
        """Whether the garbage collector leaves it to us when its owner goes."""
        return may_prune(ref.kind, child) and not self._reference_for(ref, child)

    def _reference_for(self, ref: Ref, child: Obj) -> Obj | None:
        """A Namespace stays when its owner goes, and must not lose its quota to the collector."""
        if not may_prune(ref.kind, child) or ref.namespace in self._child_namespaces:
            return None
        return owner_reference(self._owner, ref.namespace)

    async def apply(self, ref: Ref, body: Obj, reads: Reads) -> Obj:
        """The child as it now stands. Raises ChildTerminating while it is being deleted."""
        self.namespaces.check(ref)
        read = self.secrets_read.get(ref)
        change = Apply(ref=ref, body=body, before=read, manager=self._manager)
        reason = "the reconciler reads it, and may have no other copy" if read else ""
        after = (await self.ensure(change, reads, reason)).after or body
        if is_terminating(after):
            raise ChildTerminating(f"{ref} is being deleted")
        self.readiness[ref] = readiness(after)
        return after

    async def _job_result(self, change: Apply) -> str:
        return self.job_results.of(change.ref, change.body) if change.ref in self.run_once else ""

    async def collect_job_results(self, *, release_all: bool = False) -> None:
        await self.job_results.collect(await self._marked(is_job), release_all=release_all)

    async def _repair(self, repair: Repair, table: Table) -> Written:
        ref, live = repair.change.ref, repair.change.before
        self.secrets_read.pop(ref, None)
        if live and not self._was_ours(live):
            await repair.adopt()

        async def hold() -> None:
            repair.finalizer = self.job_results.finalizer

        if ref in self.run_once:
            repair.runs_once, repair.before_creating = True, hold
            if live and self.job_results.finalizer in finalizers_of(live):
                await hold()
        written = await repair.run()
        if written.action != "unchanged":
            is_new = live and written.action != "patched"
            self._changed("Replaced" if is_new else written.action.title(), ref)
        return written

    async def surplus(self, stated: Stated) -> dict[Ref, Obj]:
        """The children that exist, are not stated and may be pruned. `prune` takes only these."""
        found = await self._existing(lambda kind: True)
        self._surplus = {
            ref: obj
            for ref, obj in found.items()
            if ref not in stated and may_prune_stored(ref.kind, obj, self._manager)
        }
        namespaces = set(filter(is_namespace, found))
        self._child_namespaces |= {ref.name for ref in namespaces}
        self._unstated_namespaces = {ref.name for ref in namespaces - {*stated, *self._surplus}}
        return self._surplus

    async def _existing_namespaces(self) -> set[str]:
        found = await self._existing(lambda kind: kind.resource == "namespaces")
        return {ref.name for ref in found}

    async def _existing(self, wanted: Callable[[Kind], bool]) -> dict[Ref, Obj]:
        return {ref: obj for ref, obj in await self._marked(wanted) if not is_terminating(obj)}

    async def _marked(self, wanted: Callable[[Kind], bool]) -> list[tuple[Ref, Obj]]:
        catalog = await self._reader.catalog()
        found = []
        for kind in filter(wanted, filter(None, (served_as(k, catalog) for k in self._kinds))):
            selection = Selection(kind, self._namespace if kind.namespaced else "")
            for obj in (await self._reader.open(selection)).find(_BY_OWNER, self._mark):
                # Someone's copy of a child has the annotation too, but we never applied it.
                if applied_fields(obj, self._manager) is not None:
                    found.append((Ref.to(kind, obj), obj))
        return found

    async def _leave_namespace(self, name: str, live: Reader) -> bool:
        return name in self._unstated_namespaces

    async def _delete(self, ref: Ref, live: Reader) -> None:
        written = await self._writer.write(Delete(ref=ref, before=self._surplus[ref]))
        if written.action != "unchanged":
            self._changed("Deleted", ref)

    async def _disown(self, ref: Ref) -> None:
        seen = self._surplus[ref]
        owners = seen["metadata"].get("ownerReferences", ())
        others = [each for each in owners if each["uid"] != uid_of(self._owner)]
        metadata = {"annotations": {OWNER: None, APPLIED: None}, "ownerReferences": others or None}
        await self._writer.write(
            Patch(ref=ref, patch={"metadata": metadata}, before=seen, manager=OPERATOR_MANAGER)
        )
        self.changed = True

    def _changed(self, reason: str, ref: Ref) -> None:
        self.changed = True
        self._announce(reason, str(ref))

    def _body(self, ref: Ref, child: Typed) -> Obj:
        body = without_placeholders(ref.kind, child.to_dict())
        body.pop("status", None)
        annotations = copied_annotations(child.metadata.annotations) | {OWNER: self._mark}
        metadata: Obj = {"annotations": annotations}
        if child.metadata.labels:
            metadata["labels"] = child.metadata.labels
        if reference := self._reference_for(ref, body):
            metadata["ownerReferences"] = [reference | {"controller": True}]
        body = public = as_stored(ref.kind, body | {"kind": ref.kind.name, "metadata": metadata})
        if is_sensitive(ref.kind):  # a digest would let a weak value be guessed
            public = body | {"data": sorted(body.get("data", {}))}
        annotations[APPLIED] = digest(public)
        return body

    async def _check_ownership(self, ref: Ref, live: Obj) -> None:
        if not self._may_write(live):
            raise NameTaken(f"{ref} belongs to someone else")

    def _may_write(self, live: Obj) -> bool:
        if mark := annotations_of(live).get(OWNER):
            return mark == self._mark
        controllers = [
            r for r in live["metadata"].get("ownerReferences", ()) if r.get("controller")
        ]
        if any(each["uid"] != self._owner["metadata"]["uid"] for each in controllers):
            return False
        return self._was_ours(live) or self._adopts(live)

    def _was_ours(self, live: Obj) -> bool:
        return OWNER in annotations_of(live) or applied_fields(live, self._manager) is not None

    async def _is_settled(self, change: Apply, live: Obj, reads: Reads) -> bool:
        """By the digest in the annotation APPLIED, and by `managedFields`."""
        ref, body = change.ref, change.body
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
