"""The fields that `reconcile` states with KEEP: holding them, and withdrawing them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from kubewright.engine.execute.intents import Keep
from kubewright.engine.relationships.links import Keys
from kubewright.model.changes import Apply, Patch, Written
from kubewright.model.errors import FieldConflict, Stale
from kubewright.model.fields import Fields
from kubewright.model.objects import (
    Obj,
    Ref,
    uid_of,
    version_of,
)
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.model.values.patches import blend, leaves, nest, short_digest, value_at
from kubewright.operators.dynamic.state.owner import Owner, key_for, locate, rule_behind
from kubewright.operators.dynamic.state.records import Key
from kubewright.runtime.cache.live import Reads
from kubewright.runtime.cache.write_order import agree_on
from kubewright.runtime.ownership.inventory import Inventory
from kubewright.runtime.ownership.managers import holders, release_patch
from kubewright.runtime.ownership.marks import as_stored

KEEPS = "keeps"
"""Group (KEEPS, resource, namespace, name of the watched object).

Resource, namespace, name -> the target's uid, and a `_Kept` for each field.
"""


class _Kept(NamedTuple):
    """One field, with digests of its value as stated and as the server stored it."""

    path: list[str]
    stated: str
    live: str
    held: bool
    """False where another manager holds a different value."""


class KeptFields:
    """Applies fields with no force, under a field manager of their own, and records them.

    It lives for one run. A recorded field that the run has not stated by its end is surplus.
    """

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._records = owner.records
        self._keeps = (KEEPS, *owner.watched)
        self._wanted: dict[Key, dict[object, dict[Keys, Any]]] = {}

    async def keep(
        self, intent: Keep, read: Fields, reads: Reads, statement: object
    ) -> Written | None:
        """`read` is what the statement has read of the object."""
        ref, key = intent.ref, key_for(intent.ref)
        fields = as_stored(ref.kind, intent.fields)
        stated = {path: value for path, value in leaves(fields) if value != {}}
        self._wanted.setdefault(key, {})[statement] = stated
        kept = self._kept(key, uid_of(intent.before))
        if not reads.is_live:
            # Opened but not read, so a change to another key of these maps causes no run.
            await reads.current.open(Selection.one(ref, fields_around([*stated, *kept])))
        needed = read | Fields.of(*stated, *kept)
        live = await read_one(reads.current, ref, needed)
        if not live or not agree_on(read, intent.before, live):
            raise Stale(f"{ref} changed after it was read")
        written = None
        # Recorded as they will most likely be, so that the ledger needs no second write.
        digests = {path: short_digest(value) for path, value in stated.items() if path not in kept}
        if new := {path: _Kept(list(path), each, each, True) for path, each in digests.items()}:
            kept |= new
            await self._owner.record_intent(
                self._keeps, key, [uid_of(live), *map(list, kept.values())]
            )
        may_be_free = self._owner.context.rule_exists and not all(f.held for f in kept.values())
        if (
            new
            or may_be_free
            or not all(
                path in kept
                and kept[path][1:3] == (short_digest(value), short_digest(value_at(live, path)))
                for path, value in stated.items()
            )
        ):
            written = await self._hold(ref, live, needed, kept, stated, sensitive=intent.sensitive)
        self._owner.notes.pop(ref, None)
        wanted = self._all_wanted(key)
        kept = self._kept(key, uid_of(live))
        if theirs := [".".join(p) for p in wanted if p in kept and not kept[p].held]:
            self._owner.leave(
                ref, f"another manager holds {', '.join(theirs)} of {ref}, so it stays"
            )
        return written

    def _all_wanted(self, key: Key) -> set[Keys]:
        return {path for stated in self._wanted.get(key, {}).values() for path in stated}

    def _kept(self, key: Key, uid: str) -> dict[Keys, _Kept]:
        recorded, *fields = self._records.get(self._keeps, key) or [None]
        return {tuple(each[0]): _Kept(*each) for each in fields} if recorded == uid else {}

    async def _hold(
        self,
        ref: Ref,
        live: Obj,
        read: Fields,
        kept: dict[Keys, _Kept],
        stated: dict[Keys, Any],
        *,
        sensitive: bool,
        withdrawn: Iterable[Keys] = (),
    ) -> Written:
        """An apply states all that we hold, so fields kept earlier go along as they are."""
        live = await self._without_deleted_rules(ref, live, [*kept, *withdrawn])
        values = {path: value_at(live, path) for path, field in kept.items() if field.held}
        values = {path: value for path, value in values.items() if value is not None} | stated
        # The status and the rest are applied apart, each only if the body mentions it.
        parts = {
            "status" if path[0] == "status" and ref.kind.has_status else "metadata"
            for path in (*kept, *withdrawn)
        }
        change = Apply(
            ref=ref,
            body={},
            before=live,
            manager=self._owner.manager,
            force=False,
            sensitive=sensitive,
            read=read,
        )
        while True:
            body: Obj = {part: {} for part in parts}
            for path, value in values.items():
                body = blend(body, nest(path, value))
            try:
                written = await self._owner.writer.write(replace(change, body=body))
                break
            except FieldConflict as conflict:
                theirs = [cause.field for cause in conflict.causes]
                ours = {p: v for p, v in values.items() if not any(_overlap(p, f) for f in theirs)}
                if len(ours) == len(values):
                    raise
                values = ours
        after = written.after or live
        for path, value in stated.items():
            kept[path] = _Kept(
                list(path), short_digest(value), short_digest(value_at(after, path)), path in values
            )
        record = [uid_of(live), *map(list, kept.values())] if kept else None
        self._records.put(self._keeps, key_for(ref), record)
        return written

    async def _without_deleted_rules(self, ref: Ref, seen: Obj, paths: list[Keys]) -> Obj:
        """For a rule that adopts. Their hold would keep a field from being changed or withdrawn."""
        context = self._owner.context
        if not context.rule_exists or not (whole := await read_one(context.live(), ref)):
            return seen
        managers = set[str]().union(*(holders(whole, path) for path in paths))
        rules = {manager: rule for manager in managers if (rule := rule_behind(manager))}
        deleted = {manager for manager in rules if not await context.rule_exists(rules[manager])}
        if not deleted:
            return seen
        if version_of(whole) != version_of(seen):
            raise Stale(f"{ref} changed after it was read")
        patch = release_patch(whole, paths, deleted.__contains__)
        change = Patch(ref=ref, patch=patch, before=whole, sensitive=True)
        return (await self._owner.writer.write(change)).after or seen

    def surplus(self) -> list[Key]:
        """The objects that have a field which is no longer stated."""
        return [
            key
            for key, (_, *fields) in self._records.group(self._keeps).items()
            if not {tuple(each[0]) for each in fields} <= self._all_wanted(key)
        ]

    def recorded(self) -> list[Key]:
        return list(self._records.group(self._keeps))

    async def withdraw(self, live: Reader, objects: Inventory) -> None:
        """Takes the surplus fields out of their objects, except in a Namespace that is left."""
        for key in self.surplus():
            ref = await locate(key, live)
            obj = (
                await read_one(live, ref) if ref and not await objects.is_left(ref, live) else None
            )
            kept = self._kept(key, uid_of(obj)) if obj else {}
            if not (ref and obj and kept):
                self._records.put(self._keeps, key, None)
                continue
            staying = {path: kept[path] for path in kept.keys() & self._all_wanted(key)}
            await self._hold(
                ref, obj, Fields.of(*kept), staying, {}, sensitive=True, withdrawn=kept
            )


def fields_around(paths: list[Keys]) -> Fields:
    """Whole maps, so that a key that is new does not make the cache list again."""
    return Fields.of(*(path[:-1] if len(path) > 2 or path[0] == "data" else path for path in paths))


def _overlap(path: Keys, field: str) -> bool:
    """Whether a field that a conflict names, such as `.spec.ports[port=80]`, touches this path."""
    ours = "." + ".".join(path)
    return ours == field or ours.startswith(f"{field}.") or field.startswith(f"{ours}[")
