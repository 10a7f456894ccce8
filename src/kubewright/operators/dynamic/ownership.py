"""What `reconcile` owns for one watched object: the objects of MERGE and the fields of KEEP."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from kubewright.graph.builtin_rules import nest
from kubewright.graph.intents import Keep, Merge
from kubewright.graph.rules import Keys
from kubewright.model.changes import Apply, Delete, Writer, Written
from kubewright.model.errors import FieldConflict, Invalid, Stale, Unavailable
from kubewright.model.fields import Fields
from kubewright.model.objects import (
    Obj,
    Ref,
    annotations_of,
    is_terminating,
    owner_reference,
    uid_of,
    version_of,
)
from kubewright.model.patches import blend, digest, leaves, restrict, value_at
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.records import Key, Records
from kubewright.runtime.drift import applied_fields
from kubewright.runtime.ownership import OWNER, as_stored, may_prune
from kubewright.runtime.tracking import unwoken_by

OWNS = "owns"
"""Group (OWNS, namespace, name of the watched object): resource, namespace, name -> `_Owned`."""
KEEPS = "keeps"
"""The same, to the target's uid and a `_Kept` for each field."""
_MANAGERS = Fields.of("metadata.managedFields")

Announce: TypeAlias = Callable[[str, str], None]
"""Records an Event on the rule, from a reason and a note."""


class _Owned(NamedTuple):
    """Digests as of the last apply. The server rewrites values, so each side has its own."""

    uid: str = ""
    """Empty from just before the object is created until the server has answered."""
    stated: str = ""
    live: str = ""


class _Kept(NamedTuple):
    path: list[str]
    stated: str
    live: str
    held: bool
    """False where another manager holds a different value."""


def _short(value: Any) -> str:
    return digest(value)[:16]


def _key(ref: Ref) -> Key:
    return ref.kind.resource, ref.namespace, ref.name


class Ownership:
    """Lives for one run. What the run has not stated by its end is surplus."""

    def __init__(
        self,
        rule: str,
        watched: tuple[str, str],
        records: Records,
        writer: Writer,
        announce: Announce = lambda reason, note: None,
    ) -> None:
        self.notes: dict[Ref, Problem] = {}
        """What was left alone, and why."""
        self._mark = f"rule {rule} for {'/'.join(filter(None, watched))}"
        self._manager = f"kubewright/{rule[:90]}/{_short(self._mark)}"
        self._owns, self._keeps = (OWNS, *watched), (KEEPS, *watched)
        self._records = records
        self._writer = writer
        self._event = announce
        self._stated: dict[Key, tuple[object, str]] = {}
        self._wanted: dict[Key, dict[object, dict[Keys, Any]]] = {}

    async def merge(
        self, intent: Merge, owner: Obj, reader: Reader, statement: object
    ) -> Written | None:
        ref, key = intent.ref, _key(intent.ref)
        reference = owner_reference(owner, ref.namespace) if may_prune(ref.kind) else None
        body = as_stored(ref.kind, intent.body)
        body = blend(body, {"metadata": {"annotations": {OWNER: self._mark}}})
        if reference:
            body = with_owner(body, reference)
        stated = _short(body)
        by, earlier = self._stated.get(key, (statement, stated))
        if by is not statement and earlier != stated:
            raise Problem("QueryFailed", f"reconcile: two statements state {ref} differently")
        self._stated[key] = statement, stated

        ref = ref._replace(kind=ref.kind.at(body["apiVersion"].rpartition("/")[2]))
        parts: list[Keys] = [(top,) for top in body if top != "metadata"]
        parts += [("metadata", below) for below in body["metadata"]]
        table = await reader.open(Selection.one(ref, Fields.of(*parts)))
        live = next(iter(table.all()), None)
        record = self._records.get(self._owns, key)
        self.notes.pop(ref, None)
        if live:
            known = record is not None and _Owned(*record).uid == uid_of(live)
            if not known and annotations_of(live).get(OWNER) != self._mark:
                self._leave(ref, f"{ref} exists and is not this rule's, so it is left alone")
                return None
            if is_terminating(live):
                return None
            if record == [uid_of(live), stated, _short(restrict(live, body))]:
                return None
        elif may_prune(ref.kind):
            await self._announce(self._owns, key, list(_Owned()))
        try:
            apply = self._apply(ref, body, live, force=True, sensitive=intent.sensitive)
            written = await unwoken_by(apply, table)
        except Invalid as error:
            if not live:
                raise
            self._leave(ref, f"{ref} cannot be changed in place: {error}")
            return None
        if after := written.after:
            owned = _Owned(uid_of(after), stated, _short(restrict(after, body)))
            self._records.put(self._owns, key, list(owned))
        return written

    async def keep(self, intent: Keep, reader: Reader, statement: object) -> Written | None:
        ref, key = intent.ref, _key(intent.ref)
        fields = as_stored(ref.kind, intent.fields)
        stated = {path: value for path, value in leaves(fields) if value != {}}
        self._wanted.setdefault(key, {})[statement] = stated
        kept = self._kept(key, uid_of(intent.before))
        live = await read_one(reader, ref, fields_around([*stated, *kept]))
        if not live or version_of(live) != version_of(intent.before):
            raise Stale(f"{ref} changed after it was read")
        written = None
        if new := {path: _Kept(list(path), "", "", True) for path in stated if path not in kept}:
            kept |= new
            await self._announce(self._keeps, key, [uid_of(live), *map(list, kept.values())])
        if not all(
            path in kept and kept[path][1:3] == (_short(value), _short(value_at(live, path)))
            for path, value in stated.items()
        ):
            written = await self._hold(ref, live, kept, stated, sensitive=intent.sensitive)
        self.notes.pop(ref, None)
        wanted = self._all_wanted(key)
        kept = self._kept(key, uid_of(live))
        if theirs := [".".join(p) for p in wanted if p in kept and not kept[p].held]:
            self._leave(ref, f"another manager holds {', '.join(theirs)} of {ref}, so it stays")
        return written

    async def _announce(self, group: Key, key: Key, record: list[Any]) -> None:
        """Before the write, or a crash or a lost answer would leave what nobody ever prunes."""
        self._records.put(group, key, record)
        await self._records.flush()

    def _all_wanted(self, key: Key) -> set[Keys]:
        return {path for stated in self._wanted.get(key, {}).values() for path in stated}

    def _kept(self, key: Key, uid: str) -> dict[Keys, _Kept]:
        recorded, *fields = self._records.get(self._keeps, key) or [None]
        return {tuple(each[0]): _Kept(*each) for each in fields} if recorded == uid else {}

    async def _hold(
        self,
        ref: Ref,
        live: Obj,
        kept: dict[Keys, _Kept],
        stated: dict[Keys, Any],
        *,
        sensitive: bool,
        withdrawn: Iterable[Keys] = (),
    ) -> Written:
        """An apply states all that we hold, so fields kept earlier go along as they are."""
        values = {path: value_at(live, path) for path, field in kept.items() if field.held}
        values = {path: value for path, value in values.items() if value is not None} | stated
        # The status and the rest are applied apart, each only if the body mentions it.
        parts = {
            "status" if path[0] == "status" and ref.kind.has_status else "metadata"
            for path in (*kept, *withdrawn)
        }
        while True:
            body: Obj = {part: {} for part in parts}
            for path, value in values.items():
                body = blend(body, nest(path, value))
            try:
                written = await self._apply(ref, body, live, force=False, sensitive=sensitive)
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
                list(path), _short(value), _short(value_at(after, path)), path in values
            )
        record = [uid_of(live), *map(list, kept.values())] if kept else None
        self._records.put(self._keeps, _key(ref), record)
        return written

    async def _apply(
        self, ref: Ref, body: Obj, live: Obj | None, *, force: bool, sensitive: bool
    ) -> Written:
        return await self._writer.write(
            Apply(
                ref=ref,
                body=body,
                before=live,
                manager=self._manager,
                force=force,
                sensitive=sensitive,
            )
        )

    def _leave(self, ref: Ref, message: str) -> None:
        self.notes[ref] = Problem("Conflict", message)

    @property
    def has_surplus(self) -> bool:
        return any(self._surplus_objects()) or any(self._surplus_fields())

    def _surplus_objects(self) -> Iterator[Key]:
        return (key for key in self._records.group(self._owns) if key not in self._stated)

    def _surplus_fields(self) -> Iterator[Key]:
        for key, (_, *fields) in self._records.group(self._keeps).items():
            if not {tuple(each[0]) for each in fields} <= self._all_wanted(key):
                yield key

    async def prune(self, live: Reader) -> None:
        """Deletes the surplus objects and withdraws the surplus fields, each by recorded uid.

        The statement that made them may have read a Secret, so their values are never shown.
        """
        for key in self._surplus_objects():
            ref = await locate(key, live)
            if ref and may_prune(ref.kind):
                obj = await read_one(live, ref, _MANAGERS)
                if obj and self._is_recorded(key, obj):
                    await self._writer.write(Delete(ref=ref, before=obj, sensitive=True))
            self._records.put(self._owns, key, None)
        for key in self._surplus_fields():
            ref = await locate(key, live)
            obj = await read_one(live, ref) if ref else None
            kept = self._kept(key, uid_of(obj)) if obj else {}
            if not (ref and obj and kept):
                self._records.put(self._keeps, key, None)
                continue
            staying = {path: kept[path] for path in kept.keys() & self._all_wanted(key)}
            await self._hold(ref, obj, staying, {}, sensitive=True, withdrawn=kept)

    def _is_recorded(self, key: Key, obj: Obj) -> bool:
        """If we never learnt the uid of what we set out to create, the server must vouch for it."""
        uid = _Owned(*self._records.get(self._owns, key)).uid
        return uid_of(obj) == uid if uid else applied_fields(obj, self._manager) is not None


def with_owner(body: Obj, reference: Obj) -> Obj:
    """Beside any owners that the query itself gives."""
    given = body["metadata"].get("ownerReferences") or []
    if not isinstance(given, list) or any(
        value_at(each, ("uid",)) == reference["uid"] for each in given
    ):
        return body
    return body | {"metadata": body["metadata"] | {"ownerReferences": [*given, reference]}}


def fields_around(paths: list[Keys]) -> Fields:
    """Whole maps, so that a key that is new does not make the cache list again."""
    return Fields.of(*(path[:-1] if len(path) > 2 or path[0] == "data" else path for path in paths))


def _overlap(path: Keys, field: str) -> bool:
    """Whether a field that a conflict names, such as `.spec.ports[port=80]`, touches this path."""
    ours = "." + ".".join(path)
    return ours == field or ours.startswith(f"{field}.") or field.startswith(f"{ours}[")


async def locate(key: Key, reader: Reader) -> Ref | None:
    """None if the cluster no longer has the kind, and so none of its objects."""
    resource, namespace, name = key
    for refresh in (False, True):
        catalog = await reader.catalog(refresh=refresh)
        if kind := catalog.get(resource):
            return Ref(kind, namespace, name)
    if any(group.partition("/")[0] == resource.partition(".")[2] for group in catalog.unavailable):
        raise Unavailable(f"the API of {resource} does not answer")
    return None
