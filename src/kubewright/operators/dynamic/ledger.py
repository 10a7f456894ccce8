"""A rule's memory, kept in the API server as RuleLedger chunks and written in batches.

Format 1: `spec.records` is a JSON list of `[group, key, value]`, where group and key are lists
of strings. Each module that keeps records says what its groups hold.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self, TypeAlias

import msgspec

from kubewright.model.changes import Create, Delete, Patch, Writer
from kubewright.model.errors import AlreadyExists, Stale
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj, Ref, name_of
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.model.selectors import Selector
from kubewright.operators.dynamic.api import LEDGERS
from kubewright.operators.dynamic.problems import Problem
from kubewright.runtime.batching import Batcher
from kubewright.runtime.cache import Caches

FORMAT = 1
RULE_LABEL = "kubewright.dev/rule-uid"

Key: TypeAlias = tuple[str, ...]

_RULE: Key = ("rule",)
_CHUNK_BYTES = 96 * 1024
_BATCH_SECONDS = 1.0
_NO_RECORDS: Mapping[Key, Any] = {}


class Records:
    """Values by group and key, in memory only. A value is JSON, and is replaced, never changed."""

    def __init__(self) -> None:
        self._groups: dict[Key, dict[Key, Any]] = {}

    def group(self, group: Key) -> Mapping[Key, Any]:
        return self._groups.get(group, _NO_RECORDS)

    def groups(self, *sections: str) -> list[Key]:
        """Those whose first part is one of these."""
        return [group for group in self._groups if group[0] in sections]

    def put(self, group: Key, key: Key, value: Any) -> None:
        """None removes the record."""
        if value is not None:
            self._groups.setdefault(group, {})[key] = value
        elif key in self.group(group):
            del self._groups[group][key]
            if not self._groups[group]:
                del self._groups[group]

    def drop(self, group: Key) -> None:
        for key in list(self.group(group)):
            self.put(group, key, None)

    def fact(self, name: str) -> Any:
        """A record about the rule as a whole."""
        return self.group(_RULE).get((name,))

    def note(self, name: str, value: Any) -> None:
        self.put(_RULE, (name,), value)

    def copy(self, groups: Iterable[Key] | None = None) -> "Records":
        """All of it, or some groups, for a preview that must leave no trace."""
        copied = Records()
        copied._groups = {g: dict(self.group(g)) for g in groups or self._groups if self.group(g)}
        return copied

    async def flush(self) -> None:
        """Returns once every record so far would outlive a crash."""


async def read_records(reader: Reader, uid: str) -> Records:
    records = Records()
    for chunk in await _chunks(reader, uid):
        for group, key, value in _decode(chunk):
            records.put(group, key, value)
    return records


class Ledger(Records):
    def __init__(self, caches: Caches, uid: str, rule: str) -> None:
        super().__init__()
        self._caches = caches
        self._uid = uid
        self._rule = rule
        self._stored: dict[int, Obj] = {}
        self._members: dict[int, set[tuple[Key, Key]]] = defaultdict(set)
        self._chunk_of: dict[tuple[Key, Key], int] = {}
        self._sizes: dict[int, int] = defaultdict(int)
        self._dirty: set[int] = set()
        self._batcher = Batcher(self._write_dirty, _BATCH_SECONDS, f"progress of {rule}")

    @classmethod
    async def load(cls, caches: Caches, uid: str, rule: str) -> Self:
        ledger = cls(caches, uid, rule)
        for chunk in await _chunks(caches.live(), uid):
            number = int(name_of(chunk).rpartition("-")[2])
            ledger._stored[number] = IDENTITY.project(chunk)
            ledger._sizes[number] = len(chunk["spec"]["records"])
            for group, key, value in _decode(chunk):
                Records.put(ledger, group, key, value)
                ledger._assign((group, key), number)
        return ledger

    def put(self, group: Key, key: Key, value: Any) -> None:
        if self.group(group).get(key) == value:
            return
        super().put(group, key, value)
        place = (group, key)
        if place not in self._chunk_of:
            number = next(n for n in range(len(self._sizes) + 1) if self._sizes[n] < _CHUNK_BYTES)
            self._sizes[number] += len(msgspec.json.encode((group, key, value)))
            self._assign(place, number)
        self._dirty.add(self._chunk_of[place])
        self._batcher.soon()

    def _assign(self, place: tuple[Key, Key], number: int) -> None:
        self._chunk_of[place] = number
        self._members[number].add(place)

    async def flush(self) -> None:
        await self._batcher.now()

    async def close(self) -> None:
        await self._batcher.close()

    async def erase(self) -> None:
        self._dirty.clear()
        await self._batcher.close()
        for chunk in await _chunks(self._caches.live(), self._uid):
            await self._caches.writer().write(Delete(ref=Ref.to(LEDGERS, chunk), before=chunk))

    async def _write_dirty(self) -> None:
        writer = self._caches.writer()
        for number in sorted(self._dirty):
            self._dirty.discard(number)
            try:
                await self._write(number, writer)
            except BaseException:
                self._dirty.add(number)
                raise
            await asyncio.sleep(0)

    async def _write(self, number: int, writer: Writer) -> None:
        members = self._members[number]
        records = []
        for group, key in list(members):
            if (value := self.group(group).get(key)) is not None:
                records.append((group, key, value))
            else:  # a removed record keeps its chunk until now, so that it is never stored in two
                members.remove((group, key))
                del self._chunk_of[group, key]
        text = msgspec.json.encode(records).decode()
        self._sizes[number] = len(text)
        ref = Ref(LEDGERS, "", f"{self._uid}-{number}")
        content = {
            "metadata": {"labels": {RULE_LABEL: self._uid}},
            "spec": {"version": FORMAT, "rule": self._rule, "records": text},
        }
        with suppress(Stale, AlreadyExists):
            return await self._store(number, ref, content, writer)
        # An earlier write landed although its answer was lost, or the chunk was deleted.
        self._stored.pop(number, None)
        if found := await read_one(self._caches.live(), ref, IDENTITY):
            self._stored[number] = found
        return await self._store(number, ref, content, writer)

    async def _store(self, number: int, ref: Ref, content: Obj, writer: Writer) -> None:
        before = self._stored.get(number)
        change = (
            Patch(ref=ref, patch=content, before=before)
            if before
            else Create(ref=ref, body=content)
        )
        after = (await writer.write(change)).after
        assert after
        self._stored[number] = IDENTITY.project(after)


async def _chunks(reader: Reader, uid: str) -> list[Obj]:
    selection = Selection(LEDGERS, labels=Selector.equal_to({RULE_LABEL: uid}))
    return list((await reader.open(selection)).all())


def _decode(chunk: Obj) -> Iterator[tuple[Key, Key, Any]]:
    spec = chunk["spec"]
    try:
        if spec["version"] == FORMAT:
            return iter(msgspec.json.decode(spec["records"], type=list[tuple[Key, Key, Any]]))
        fault = f"has format {spec['version']}, which a later Kubewright wrote"
    except msgspec.DecodeError:
        fault = "is damaged"
    raise Problem("UnreadableLedger", f"RuleLedger {name_of(chunk)} {fault}")
