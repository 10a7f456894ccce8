"""The objects that `reconcile` states with MERGE: making, repairing and pruning them."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from kubewright.engine.execute.intents import Merge
from kubewright.engine.relationships.links import Keys
from kubewright.kube.api.errors import Immutable
from kubewright.model.changes import Apply, Delete, Writer, Written
from kubewright.model.errors import Invalid, Stale
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.objects import (
    Obj,
    Ref,
    annotations_of,
    is_terminating,
    owner_reference,
    uid_of,
)
from kubewright.model.patches import blend, restrict, same, value_at
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.state.owner import (
    DIGITS,
    Owner,
    Reads,
    key_for,
    locate,
    namespace_key,
    short,
)
from kubewright.operators.dynamic.state.records import Key
from kubewright.runtime.cache.tracking import unwoken_by
from kubewright.runtime.ownership.additions import additions_patch, governed_fields, governed_part
from kubewright.runtime.ownership.drift import applied_fields
from kubewright.runtime.ownership.marks import (
    OWNER,
    NameTaken,
    as_stored,
    may_prune,
    without_placeholders,
)
from kubewright.runtime.ownership.namespaces import StatedNamespaces, is_namespace
from kubewright.runtime.ownership.repair import Repair

OWNS = "owns"
"""Group (OWNS, namespace, name of the watched object): resource, namespace, name -> `_Owned`."""
_MANAGERS = Fields.of("metadata.managedFields")


class _Owned(NamedTuple):
    """Digests as of the last apply. The server rewrites values, so each side has its own."""

    uid: str = ""
    """Empty from just before the object is created until the server has answered."""
    stated: str = ""
    live: str = ""
    """Of the stated fields, followed by one of all the spec if the object has more than those."""

    @property
    def stated_part(self) -> tuple[str, str, str]:
        return self.uid, self.stated, self.live[:DIGITS]

    @property
    def is_left(self) -> bool:
        """A Namespace that is no longer stated. It is remembered while it holds what is."""
        return bool(self.uid) and not self.stated


def _owned(live: Obj, intent: Merge, stated: str) -> _Owned:
    kind, body = intent.ref.kind, intent.body
    spec = governed_part(kind, body, live)
    more = "" if same(spec, governed_part(kind, body, body)) else short(spec)
    return _Owned(uid_of(live), stated, short(restrict(live, body)) + more)


class _RuleRepair(Repair):
    def __init__(
        self,
        change: Apply,
        writer: Writer,
        reads: Reads,
        announce: Callable[[], Awaitable[None]],
        *,
        reads_itself: bool,
    ) -> None:
        reason = "the rule reads it, and may have no other copy" if reads_itself else ""
        super().__init__(change, writer, irreplaceable=reason)
        self._reads = reads
        self._announce = announce

    async def read_whole(self) -> Obj | None:
        return await read_one(self._reads.live(), self._change.ref)

    def insist_on_live_reads(self) -> None:
        if not self._reads.is_live:
            raise Stale(f"{self._change.ref} is to be replaced, which no cache may decide")

    async def before_creating(self) -> None:
        if may_prune(self._kind):
            await self._announce()


class OwnedObjects:
    """Lives for one run. What the run has not stated by its end is surplus."""

    def __init__(self, owner: Owner) -> None:
        self.failures: dict[Ref, Problem] = {}
        """The objects that could not be brought to what is stated."""
        self.namespaces = StatedNamespaces()
        self._owner = owner
        self._records = owner.records
        self._owns = (OWNS, *owner.watched)
        self._stated: dict[Key, tuple[object, str]] = {}

    async def merge(
        self, intent: Merge, owner: Obj, reads: Reads, statement: object
    ) -> Written | None:
        """What cannot be brought about is noted, so that the run can go on with the rest."""
        ref, key = intent.ref, key_for(intent.ref)
        body = without_placeholders(ref.kind, as_stored(ref.kind, intent.body))
        body = blend(body, {"metadata": {"annotations": {OWNER: self._owner.mark}}})
        # A Namespace stays when its owner goes, and must not lose its quota to the collector.
        collected = may_prune(ref.kind) and not self._records.get(self._owns, namespace_key(key))
        if collected and (reference := owner_reference(owner, ref.namespace)):
            body = with_owner(body, reference)
        stated = short(body)
        by, earlier = self._stated.get(key, (statement, stated))
        if by is not statement and earlier != stated:
            raise Problem("QueryFailed", f"reconcile: two statements state {ref} differently")
        self._stated[key] = statement, stated

        ref = ref._replace(kind=ref.kind.at(body["apiVersion"].rpartition("/")[2]))
        self._owner.notes.pop(ref, None)
        self.failures.pop(ref, None)
        try:
            with self.namespaces.stating(ref):
                return await self._merge(replace(intent, ref=ref, body=body), stated, reads)
        except NameTaken as taken:
            if not is_namespace(ref):
                self._owner.leave(ref, str(taken))
            return None

    async def _merge(self, intent: Merge, stated: str, reads: Reads) -> Written | None:
        ref, key, body = intent.ref, key_for(intent.ref), intent.body
        parts: list[Keys] = [(top,) for top in {*body, *governed_fields(ref.kind, body)}]
        parts = [*sorted({*parts} - {("metadata",)}), *(("metadata", k) for k in body["metadata"])]
        table = await reads.current.open(Selection.one(ref, Fields.of(*parts)))
        live = next(iter(table.all()), None)
        if live:
            record = _Owned(*self._records.get(self._owns, key) or ())
            is_ours = record.uid and record.uid == uid_of(live)
            if not is_ours and annotations_of(live).get(OWNER) != self._owner.mark:
                raise NameTaken(f"{ref} exists and is not this rule's, so it is left alone")
            self.namespaces.own(ref)
            if is_terminating(live):
                self._await_deletion(ref)
                return None
            if await self._is_settled(intent, record, _owned(live, intent, stated), reads):
                return None
        change = Apply(
            ref=ref, body=body, before=live, manager=self._owner.manager, sensitive=intent.sensitive
        )
        announce = partial(self._owner.record_intent, self._owns, key, list(_Owned()))
        try:
            repair = _RuleRepair(
                change, self._owner.writer, reads, announce, reads_itself=intent.reads_itself
            )
            written = await unwoken_by(repair.run(), table)
        except Invalid as error:
            if not live:
                raise
            self.failures[ref] = (
                Problem("Immutable", f"reconcile: {error}")
                if isinstance(error, Immutable)
                else Problem("Invalid", f"reconcile: {ref} cannot be changed: {error}")
            )
            return None
        if written.after and is_terminating(written.after):
            self._await_deletion(ref)
        elif written.after:
            self._records.put(self._owns, key, list(_owned(written.after, intent, stated)))
        return written

    async def _is_settled(self, intent: Merge, then: _Owned, now: _Owned, reads: Reads) -> bool:
        """Only `managedFields` tell who added something. They are large, so no cache holds them."""
        if then == now:
            return True
        if then.stated_part != now.stated_part:
            return False
        whole = await read_one(reads.live(), intent.ref)
        if not whole or additions_patch(intent.ref.kind, intent.body, whole):
            return False
        now = _owned(whole, intent, now.stated)
        if then.stated_part == now.stated_part:
            self._records.put(self._owns, key_for(intent.ref), list(now))
        return then.stated_part == now.stated_part

    def _await_deletion(self, ref: Ref) -> None:
        self._owner.notes[ref] = Problem("Waiting", f"waiting for {ref} to go, to make it again")

    def surplus(self) -> list[Key]:
        records = self._records.group(self._owns)
        return [k for k in records if k not in self._stated and not _Owned(*records[k]).is_left]

    def unstated_namespaces(self) -> list[Key]:
        keys = self._records.group(self._owns)
        return [key for key in keys if key == namespace_key(key) and key not in self._stated]

    async def leave_namespace(self, key: Key, live: Reader) -> bool:
        """Notes that it is no longer stated. False if it is going or gone."""
        ref, uid = await locate(key, live), _Owned(*self._records.get(self._owns, key)).uid
        found = await read_one(live, ref, IDENTITY) if ref else None
        stays = bool(found and uid_of(found) == uid and not is_terminating(found))
        self._records.put(self._owns, key, list(_Owned(uid)) if stays else None)
        return stays

    def recorded(self) -> list[Key]:
        return list(self._records.group(self._owns))

    def forget(self, key: Key) -> None:
        self._records.put(self._owns, key, None)

    async def prune(self, live: Reader) -> None:
        for key in self.surplus():
            ref = await locate(key, live)
            if ref and may_prune(ref.kind):
                obj = await read_one(live, ref, _MANAGERS)
                if obj and self._is_recorded(key, obj):
                    await self._owner.writer.write(Delete(ref=ref, before=obj, sensitive=True))
            self._records.put(self._owns, key, None)

    def _is_recorded(self, key: Key, obj: Obj) -> bool:
        """If we never learnt the uid of what we set out to create, the server must vouch for it."""
        uid = _Owned(*self._records.get(self._owns, key)).uid
        return uid_of(obj) == uid if uid else applied_fields(obj, self._owner.manager) is not None


def with_owner(body: Obj, reference: Obj) -> Obj:
    """Beside any owners that the query itself gives."""
    given = body["metadata"].get("ownerReferences") or []
    if not isinstance(given, list) or any(
        value_at(each, ("uid",)) == reference["uid"] for each in given
    ):
        return body
    return body | {"metadata": body["metadata"] | {"ownerReferences": [*given, reference]}}
