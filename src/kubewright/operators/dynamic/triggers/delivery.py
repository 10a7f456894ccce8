"""Turns the states of watched objects into events: at least once, and in order for each."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, Protocol

from kubewright.language.syntax.source import QueryError
from kubewright.language.values.times import Time
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.objects import Obj, Ref, is_terminating, key_of, uid_of, version_of
from kubewright.model.reader import Reader, read_one
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.rule import Rule
from kubewright.operators.dynamic.state.finalizers import deletion_began
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites
from kubewright.operators.dynamic.state.records import Records

SEEN = "seen"
"""Group (SEEN, namespace, name): uid -> `Seen`."""

_UNKNOWN = "?"
_HISTORY = Fields.of("metadata.generation", "metadata.creationTimestamp", "metadata.managedFields")


class Seen(NamedTuple):
    version: str = ""
    """The last one that needs no onUpdate. Empty while the rule has none."""
    created: bool = False
    deleted: bool = False
    tick: int = 0


def seen_in(records: Records, obj: Obj) -> Seen | None:
    record = records.get((SEEN, *key_of(obj)), (uid_of(obj),))
    return Seen(*record) if record else None


class Handle(Protocol):
    def __call__(self, field: str, obj: Obj, *, gone: bool = False) -> Awaitable[object]: ...


class Delivery:
    def __init__(
        self,
        rule: Rule,
        records: Records,
        own_writes: OwnFinalizerWrites,
        live: Callable[[], Reader],
        handle: Handle,
        give_up: Callable[[Ref, Problem], None],
        max_hold: float,
    ) -> None:
        self._rule = rule
        self._has = rule.queries.keys()
        self._records = records
        self._own_writes = own_writes
        self._live = live
        self._handle = handle
        self._give_up = give_up
        self._max_hold = max_hold
        self._departed: dict[str, tuple[Obj, float]] = {}
        """By uid: the last state of an object that is gone, and when to give up on it."""
        self._updates_since: int | None = records.fact("updatesSince")
        self._unsaved: set[str] = set()
        """The uids of objects whose first version may not be in the stored ledger yet."""
        self.tick = 0
        """The schedule's latest tick."""

    def started(self) -> None:
        """Call once every object that exists has been seen."""
        records, spec, now = self._records, self._rule.target.spec, int(time.time())
        self._updates_since = (self._updates_since or now) if "onUpdate" in self._has else None
        records.note("updatesSince", self._updates_since)
        schedule = [spec.schedule, spec.time_zone]
        if (records.fact("schedule") or [])[:2] != schedule:
            records.note("schedule", [*schedule, now] if spec.schedule else None)

    def saw(self, old: Obj | None, new: Obj | None, listed: bool) -> None:
        """Notes an object's first version now, since it may change before its turn comes."""
        if new is None:
            if old and seen_in(self._records, old):
                self._departed[uid_of(old)] = old, deletion_began(old) + self._max_hold
            return
        seen = seen_in(self._records, new)
        if not self._rule.target.selects(new):
            if seen:
                self._put(new, None)
        elif "onUpdate" not in self._has:
            if seen or self._has - {"reconcile"}:
                self._put(new, (seen or Seen())._replace(version=""))
        elif not seen or not seen.version:
            since = self._updates_since
            unwatched = listed and not seen and since is not None and _born(new) >= since
            version = _UNKNOWN if unwatched else version_of(new)
            self._put(new, (seen or Seen())._replace(version=version))
            if "onCreate" in self._has:
                self._unsaved.add(uid_of(new))

    def _put(self, obj: Obj, seen: Seen | None) -> None:
        self._records.put((SEEN, *key_of(obj)), (uid_of(obj),), list(seen) if seen else None)

    def _advance(self, obj: Obj, **progress: Any) -> None:
        if seen := seen_in(self._records, obj):  # not if it left the selector meanwhile
            self._put(obj, seen._replace(**progress))

    def is_up_to_date(self, obj: Obj) -> bool:
        """Whether no creation, update or deletion is left to handle under its name."""
        seen = seen_in(self._records, obj)
        if not seen or is_terminating(obj) or len(self._records.group((SEEN, *key_of(obj)))) > 1:
            return False
        created = seen.created or "onCreate" not in self._has
        return created and seen.version in ("", version_of(obj))

    async def handle_deleted(self, ref: Ref, current: Obj | None) -> None:
        """Handles the earlier objects of this name, which are gone."""
        group = (SEEN, ref.namespace, ref.name)
        for (uid,), record in self._records.group(group).items():
            if current and uid == uid_of(current):
                continue
            try:
                if uid in self._departed:
                    await self._finish(self._departed[uid][0], Seen(*record), gone=True)
                elif self._rule.target.covers(ref.namespace) and not Seen(*record).deleted:
                    await self._finish_unseen(ref, uid)
            except Problem as problem:
                _, give_up_at = self._departed.get(uid, (None, 0))
                # Nothing about it can change any more, so a query that failed always will.
                if time.time() < give_up_at and not isinstance(problem.__cause__, QueryError):
                    raise
                self._give_up(ref, problem)
            self._records.put(group, (uid,), None)
            self._departed.pop(uid, None)

    async def _finish_unseen(self, ref: Ref, uid: str) -> None:
        """It went while nobody watched, with no finalizer to keep it. Only its name is known."""
        if "onDelete" not in self._has:
            return
        if not IDENTITY.covers(self._rule.fields_for("onDelete")):
            raise Problem("Missed", "onDelete needs its fields, but it went while nothing held it")
        metadata = {"name": ref.name, "uid": uid} | (
            {"namespace": ref.namespace} if ref.namespace else {}
        )
        last = {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, "metadata": metadata}
        self._advance(last, created=True)
        self._departed[uid] = last, time.time() + self._max_hold
        await self._finish(last, Seen(created=True), gone=True)

    async def deliver(self, obj: Obj) -> None:
        seen = seen_in(self._records, obj)
        if seen is None:
            return
        if is_terminating(obj):
            await self._finish(obj, seen, gone=False)
            return
        await self._create(obj, seen, gone=False)
        if seen.version:
            if await self._has_changed(obj, seen):
                await self._handle("onUpdate", obj)
            self._advance(obj, version=version_of(obj))
        schedule = (tick := self.tick) and self._records.fact("schedule")
        if schedule and tick > max(seen.tick, schedule[2], _born(obj)):
            await self._handle("onSchedule", obj)
            self._advance(obj, tick=tick)

    async def _create(self, obj: Obj, seen: Seen, *, gone: bool) -> None:
        if "onCreate" in self._has and not seen.created:
            if uid_of(obj) in self._unsaved:
                # After a crash, nothing else could show an update in the second of its creation.
                saving = set(self._unsaved)
                await self._records.flush()
                self._unsaved -= saving
            await self._handle("onCreate", obj, gone=gone)
            self._advance(obj, created=True)

    async def _finish(self, obj: Obj, seen: Seen, *, gone: bool) -> None:
        if seen.deleted:
            return
        try:
            await self._create(obj, seen, gone=gone)
        except Problem as problem:  # it must not keep the object from going
            self._give_up(Ref.to(self._rule.kind, obj), problem)
            self._advance(obj, created=True)
        if "onDelete" in self._has:
            await self._handle("onDelete", obj, gone=gone)
        self._advance(obj, deleted=True)

    async def _has_changed(self, obj: Obj, seen: Seen) -> bool:
        if seen.version != _UNKNOWN:
            return await self._own_writes.changed_since(seen.version, obj)
        # Created while nobody watched. Only its metadata can tell if it was changed too.
        found = await read_one(self._live(), Ref.to(self._rule.kind, obj), _HISTORY)
        return bool(found and _shows_a_second_write(found["metadata"]))


def _born(obj: Obj) -> int:
    born = Time.parse(obj["metadata"].get("creationTimestamp") or "")
    return born.seconds if born else 0


def _shows_a_second_write(metadata: Obj) -> bool:
    writes = [
        entry
        for entry in metadata.get("managedFields", ())
        if set(entry.get("fieldsV1", {}).get("f:metadata", ())) != {"f:finalizers"}
        or len(entry["fieldsV1"]) > 1
    ]
    return (
        metadata.get("generation", 1) > 1
        or len(writes) > 1
        or any(
            w.get("subresource") or w.get("time", "") > metadata["creationTimestamp"]
            for w in writes
        )
    )
