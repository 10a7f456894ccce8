"""The objects that `reconcile` states with MERGE: making, repairing and pruning them."""

from collections.abc import Iterable
from typing import NamedTuple

from kubewright.engine.execute.intents import Merge
from kubewright.model.changes import Apply, Delete, Written
from kubewright.model.errors import Invalid, Stale
from kubewright.model.fields import Fields
from kubewright.model.objects import (
    Obj,
    Ref,
    annotations_of,
    is_terminating,
    owner_reference,
    uid_of,
)
from kubewright.model.reader import Reader, Table, read_one
from kubewright.model.readiness import READINESS_FIELDS, Readiness, readiness
from kubewright.model.values.patches import (
    SHORT_DIGITS,
    blend,
    restrict,
    same,
    short_digest,
    value_at,
)
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.state.adoption import why_not_adopt
from kubewright.operators.dynamic.state.jobs import (
    JOBS,
    note_cached,
    note_job,
    result_of,
    store_result,
)
from kubewright.operators.dynamic.state.owner import (
    Owner,
    key_for,
    locate,
    manager_of,
    namespace_key,
)
from kubewright.operators.dynamic.state.records import Key
from kubewright.runtime.cache.live import NeedsLiveReads, Reads
from kubewright.runtime.cache.tracking import unwoken_by
from kubewright.runtime.ownership.additions import additions_patch, governed_fields, governed_part
from kubewright.runtime.ownership.drift import applied_fields
from kubewright.runtime.ownership.inventory import Inventory, is_job
from kubewright.runtime.ownership.marks import (
    OWNER,
    PRUNE,
    NameTaken,
    as_stored,
    may_prune,
    may_prune_stored,
    without_placeholders,
)
from kubewright.runtime.ownership.namespaces import is_namespace
from kubewright.runtime.ownership.repair import Repair

OWNS = "owns"
"""Group (OWNS, resource, namespace, name of the watched object).

The resource, namespace and name of an owned object -> `_Owned`.
"""
_PRUNE_FIELDS = Fields.of("metadata.managedFields", ("metadata", "annotations", PRUNE))


class _Owned(NamedTuple):
    """An owned object's uid, with digests of what was last applied and of what the server stored.

    They differ because the server adds defaults and rewrites values.
    """

    uid: str = ""
    """Empty from just before the object is created until the server has answered."""
    stated: str = ""
    live: str = ""
    """Of the stated fields, followed by one of all the spec if the object has more than those."""

    @property
    def stated_part(self) -> tuple[str, str, str]:
        return self.uid, self.stated, self.live[:SHORT_DIGITS]

    @property
    def is_left(self) -> bool:
        """A Namespace that is no longer stated. It is remembered while it holds what is."""
        return bool(self.uid) and not self.stated


def _owned(live: Obj, change: Apply, stated: str) -> _Owned:
    kind, body = change.ref.kind, change.body
    spec = governed_part(kind, body, live)
    more = "" if same(spec, governed_part(kind, body, body)) else short_digest(spec)
    return _Owned(uid_of(live), stated, short_digest(restrict(live, body)) + more)


class OwnedObjects(Inventory):
    """An inventory whose record is the rule's ledger. What the run has not stated is surplus."""

    def __init__(self, owner: Owner) -> None:
        super().__init__(owner.writer, owner.context.announce)
        self.failures: dict[Ref, Invalid] = {}
        """The objects that exist, and could not be brought to what is stated."""
        self.readiness: dict[Ref, Readiness] = {}
        self._adopting: set[Ref] = set()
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
        stays = ref.namespace and self._records.get(self._owns, namespace_key(key))
        if (
            may_prune(ref.kind, body)
            and not stays
            and (reference := owner_reference(owner, ref.namespace))
        ):
            body = with_owner(body, reference)
        stated = short_digest(body)
        by, earlier = self._stated.get(key, (statement, stated))
        if by is not statement and earlier != stated:
            raise Problem("QueryFailed", f"reconcile: two statements state {ref} differently")
        self._stated[key] = statement, stated
        if ref in self.ended_jobs:
            return None

        ref = ref._replace(kind=ref.kind.at(body["apiVersion"].rpartition("/")[2]))
        self._owner.notes.pop(ref, None)
        self.failures.pop(ref, None)
        manager, sensitive = self._owner.manager, intent.sensitive
        change = Apply(ref=ref, body=body, before=None, manager=manager, sensitive=sensitive)
        reason = "the rule reads it, and may have no other copy" if intent.reads_itself else ""
        try:
            written = await self.ensure(change, reads, reason)
        except NameTaken as taken:
            if not is_namespace(ref):
                self._owner.leave(ref, str(taken))
            return None
        except NeedsLiveReads:
            raise Stale(f"{ref} is to be replaced, which no cache may decide") from None
        if written.after and is_terminating(written.after):
            self._owner.notes[ref] = Problem(
                "Waiting", f"waiting for {ref} to go, to make it again"
            )
        elif written.after and self._owner.context.reads_status:
            self.readiness[ref] = readiness(written.after)
        return written

    def is_unsettled(self, ref: Ref) -> bool:
        """Whether an object that has been merged is something other than what is stated."""
        return ref in self.failures or ref in self._owner.notes or ref in self.namespaces.taken

    def _record(self, key: Key) -> _Owned:
        return _Owned(*self._records.get(self._owns, key) or ())

    def _compared_fields(self, change: Apply) -> Fields:
        body, kind, context = change.body, change.ref.kind, self._owner.context
        tops = sorted({*body, *governed_fields(kind, body)} - {"metadata"})
        fields = Fields.of(*((top,) for top in tops), *(("metadata", k) for k in body["metadata"]))
        if context.rule_exists:
            fields |= Fields.of("metadata.ownerReferences")
        return fields | READINESS_FIELDS if context.reads_status or is_job(kind) else fields

    async def _check_ownership(self, ref: Ref, live: Obj) -> None:
        uid = self._record(key_for(ref)).uid
        if (uid and uid == uid_of(live)) or annotations_of(live).get(OWNER) == self._owner.mark:
            return
        if why := await why_not_adopt(ref, live, self._owner.context.rule_exists):
            raise NameTaken(f"{ref} exists and is not this rule's, so it is left alone ({why})")
        self._adopting.add(ref)

    async def _job_result(self, change: Apply) -> str:
        ref, live, stated = change.ref, change.before, self._stated[key_for(change.ref)][1]
        if live and self._record(key_for(ref))[:2] == (uid_of(live), stated):
            note_cached(self._records, ref, stated, live)
        elif live and is_terminating(live):
            await store_result(self._records, live)
        return result_of(self._records, ref, stated)

    async def _is_settled(self, change: Apply, live: Obj, reads: Reads) -> bool:
        key = key_for(change.ref)
        then, stated = self._record(key), self._stated[key][1]
        if then.stated != stated:
            return False
        if then == (now := _owned(live, change, stated)):
            return True
        if then.stated_part != now.stated_part:
            return False
        # Only `managedFields` tell who added something. They are large, so no cache holds them.
        whole = await read_one(reads.live(), change.ref)
        if not whole or additions_patch(change.ref.kind, change.body, whole):
            return False
        now = _owned(whole, change, now.stated)
        if then.stated_part == now.stated_part:
            self._records.put(self._owns, key, list(now))
        return then.stated_part == now.stated_part

    async def _repair(self, repair: Repair, table: Table) -> Written:
        change, ref, key = repair.change, repair.change.ref, key_for(repair.change.ref)
        stated, finalizer_for = self._stated[key][1], self._owner.context.finalizer_for

        async def record_intent() -> None:
            if repair.runs_once:
                note_job(self._records, ref, stated, None)
            if repair.runs_once or may_prune(ref.kind, change.body):
                await self._owner.record_intent(self._owns, key, [*_Owned()])

        async def run() -> Written:
            if change.before and ref in self._adopting:
                await record_intent()
                mark = annotations_of(change.before).get(OWNER)
                await repair.adopt_as_it_is(manager_of(mark) if mark else "")
            return await repair.run()

        repair.before_creating, repair.runs_once = record_intent, is_job(ref.kind)
        if repair.runs_once and finalizer_for:
            repair.finalizer = await finalizer_for(ref)
        try:
            written = await unwoken_by(run(), table)
        except Invalid as error:
            if not change.before:
                raise
            self.failures[ref] = error
            return Written(change, "unchanged", change.before)
        if written.after and not is_terminating(written.after):
            self._records.put(self._owns, key, list(_owned(written.after, change, stated)))
            if repair.runs_once:
                note_job(self._records, ref, stated, written.after)
        if ref in self._adopting:
            self._adopting.remove(ref)
            self._announce("Adopted", f"{ref} is adopted")
        return written

    def surplus(self) -> list[Key]:
        records = self._records.group(self._owns)
        return [k for k in records if k not in self._stated and not _Owned(*records[k]).is_left]

    async def prune_surplus(self, reads: Reads) -> None:
        for key in self.surplus():
            if ref := await locate(key, reads.current):
                await self.prune([ref], reads)
            else:
                self._records.put(self._owns, key, None)

    async def forget_empty_namespaces(self, kept: Iterable[Key]) -> None:
        """Those that are left, and hold neither an owned object nor one of the `kept`."""
        keys = self._records.group(self._owns)
        left = {key for key in keys if key == namespace_key(key) and key not in self._stated}
        if empty := left - set(map(namespace_key, (*keys.keys() - left, *kept))):
            await self._records.flush()  # or a crash could leave their contents to be pruned
            for key in empty:
                self._records.put(self._owns, key, None)

    async def _leave_namespace(self, name: str, live: Reader) -> bool:
        key = ("namespaces", "", name)
        if key in self._stated or not self._records.get(self._owns, key):
            return False
        ref, uid = await locate(key, live), self._record(key).uid
        found = await read_one(live, ref, _PRUNE_FIELDS) if ref else None
        if ref and found and may_prune_stored(ref.kind, found, self._owner.manager):
            return False
        stays = bool(found and uid_of(found) == uid and not is_terminating(found))
        self._records.put(self._owns, key, list(_Owned(uid)) if stays else None)
        return stays

    async def _disown(self, ref: Ref) -> None:
        if not is_namespace(ref):
            self._forget(ref)

    def _forget(self, ref: Ref) -> None:
        self._records.put(self._owns, key_for(ref), None)
        if is_job(ref.kind):
            self._records.put(JOBS, ref[1:], None)

    async def _delete(self, ref: Ref, live: Reader) -> None:
        """The statement that made it may have read a Secret, so its values are never shown."""
        obj = await read_one(live, ref, _PRUNE_FIELDS)
        if obj and may_prune_stored(ref.kind, obj, self._owner.manager):
            # If we never learnt the uid of what we set out to create, the server must vouch for it.
            uid = self._record(key_for(ref)).uid
            if uid_of(obj) == uid if uid else applied_fields(obj, self._owner.manager) is not None:
                await self._writer.write(Delete(ref=ref, before=obj, sensitive=True))
        self._forget(ref)


def with_owner(body: Obj, reference: Obj) -> Obj:
    """Beside any owners that the query itself gives."""
    given = body["metadata"].get("ownerReferences") or []
    if not isinstance(given, list) or any(
        value_at(each, ("uid",)) == reference["uid"] for each in given
    ):
        return body
    return body | {"metadata": body["metadata"] | {"ownerReferences": [*given, reference]}}
