"""A rule's memory, kept in the API server as RuleLedger chunks and written in batches.

`spec.records` is a JSON list of `[group, key, value]`, where group and key are lists
of strings.
"""

import asyncio
import sys
from collections import defaultdict
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import msgspec

from kubewright.model.changes import Create, Delete, Patch, Writer
from kubewright.model.errors import AlreadyExists, Stale
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj, Ref, name_of
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.model.values.selectors import Selector
from kubewright.operators.dynamic.api import LEDGERS
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.state.group_map import GroupMap
from kubewright.operators.dynamic.state.migration import Record, from_format_1, kind_named_in
from kubewright.operators.dynamic.state.progress import SEEN
from kubewright.operators.dynamic.state.records import Key, Records
from kubewright.runtime.cache.caches import Caches
from kubewright.runtime.controller.batching import Batcher

FORMAT = 2
RULE_LABEL = "kubewright.dev/rule-uid"

_CHUNK_BYTES = 96 * 1024
_BATCH_SECONDS = 1.0
_LARGE_BYTES = 16 * 1024
_LARGE_WRITES_AT_ONCE = 8


class _AmongLedgers:
    """What the ledgers of one operator share, to save memory."""

    def __init__(self) -> None:
        self.latest = GroupMap[bytes]()
        """What any rule has last recorded of each watched object."""
        self.large_writes = asyncio.Semaphore(_LARGE_WRITES_AT_ONCE)


_among: WeakKeyDictionary[Caches, _AmongLedgers] = WeakKeyDictionary()


async def read_records(reader: Reader, uid: str) -> Records:
    """For a reader that must write nothing, such as `plan`."""
    records = Records()
    for chunk in _decode(await _chunks(reader, uid)):
        for record in chunk.records:
            records.put(*record)
    return records


class Ledger(Records):
    """Records that are stored within a second of a change. Each stays in one chunk for life."""

    def __init__(self, caches: Caches, uid: str, rule: str) -> None:
        super().__init__()
        self._caches = caches
        self._uid = uid
        self._rule = rule
        self._stored: dict[int, Obj] = {}
        self._homes = GroupMap[int]()
        """The chunk of each group's records, but for those in `_elsewhere`."""
        self._elsewhere: dict[tuple[Key, Key], int] = {}
        self._members: dict[int, dict[Key, list[str]]] = defaultdict(dict)
        """The groups that may have records in each chunk, as their starts and last parts."""
        self._removed: dict[tuple[Key, Key], int] = {}
        """A removed record keeps its chunk until that is written, so it is never stored in two."""
        self._sizes: dict[int, int] = defaultdict(int)
        self._first_with_room = 0
        """No chunk before it has any."""
        shared = _among.setdefault(caches, _AmongLedgers())
        self._latest, self._large_writes = shared.latest, shared.large_writes
        self._dirty: set[int] = set()
        self._batcher = Batcher(self._write_dirty, _BATCH_SECONDS, f"progress of {rule}")

    @classmethod
    async def load(cls, caches: Caches, uid: str, rule: str) -> Self:
        """Rewrites the chunks that have an earlier format, before any record can change."""
        ledger = cls(caches, uid, rule)
        chunks = _decode(await _chunks(caches.live(), uid))
        for number, stored, records in chunks:
            ledger._stored[number] = IDENTITY.project(stored)
            ledger._sizes[number] = len(stored["spec"]["records"])
            for parts, key, value in records:
                group = tuple(map(sys.intern, parts))  # rules on one kind share the names
                ledger._place(group, key, number)
                Records.put(ledger, group, key, value)
        for number, stored, _ in chunks:
            if stored["spec"]["version"] != FORMAT:
                await ledger._write(number, caches.writer())
        return ledger

    def put(self, group: Key, key: Key, value: Any) -> None:
        entries = self._entries(group)
        if (old := entries.get(key)) == value:
            return
        number = (
            self._removed.pop((group, key), None) if old is None else self._chunk_of(group, key)
        )
        if number is None:
            number = self._chunk_with_room()
            self._sizes[number] += len(msgspec.json.encode((group, key, value)))
        if old is None:
            self._place(group, key, number)
        self._change(group, entries, key, value)
        if value is None:
            self._removed[group, key] = number
            self._elsewhere.pop((group, key), None)
            if group not in self:
                self._homes.put(group, None)
                self._latest.put(group, None)
        self._dirty.add(number)
        self._batcher.soon()

    def _packed(self, group: Key, entries: dict[Key, Any]) -> bytes:
        """Rules that select one object mostly record the same of it, and then share that."""
        packed = super()._packed(group, entries)
        if (latest := self._latest.get(group)) == packed:
            return latest or packed
        if group[0] == SEEN:
            self._latest.put(group, packed)
        return packed

    def _chunk_of(self, group: Key, key: Key) -> int | None:
        return self._elsewhere.get((group, key), self._homes.get(group))

    def _chunk_with_room(self) -> int:
        while self._sizes[self._first_with_room] >= _CHUNK_BYTES:
            self._first_with_room += 1
        return self._first_with_room

    def _place(self, group: Key, key: Key, number: int) -> None:
        if (home := self._homes.get(group)) is None:
            self._homes.put(group, number)
        elif home != number:
            self._elsewhere[group, key] = number
        self._members[number].setdefault(group[:-1], []).append(group[-1])

    async def flush(self) -> None:
        await self._batcher.now()

    async def close(self) -> None:
        for group in self.groups(SEEN):  # no rule may be left to hear that its object has gone
            self._latest.put(group, None)
        await self._batcher.close()

    async def erase(self) -> None:
        self._dirty.clear()
        await self._batcher.close()
        for chunk in await _chunks(self._caches.live(), self._uid):
            await self._caches.writer().write(Delete(ref=Ref.to(LEDGERS, chunk), before=chunk))

    async def _write_dirty(self) -> None:
        writer = self._caches.writer()
        for number in sorted(self._dirty):
            async with self._large_writes if self._sizes[number] > _LARGE_BYTES else nullcontext():
                self._dirty.discard(number)
                try:
                    await self._write(number, writer)
                except BaseException:
                    self._dirty.add(number)
                    raise
            await asyncio.sleep(0)

    def _collect(self, number: int) -> str:
        """The chunk's records as it is to store them. What has been removed is then forgotten."""
        members = self._members.pop(number, {})
        records = [
            (group, key, value)
            for group in dict.fromkeys((*start, n) for start in members for n in members[start])
            for key, value in self._entries(group).items()
            if self._chunk_of(group, key) == number
        ]
        for group in dict.fromkeys(group for group, _, _ in records):
            self._members[number].setdefault(group[:-1], []).append(group[-1])
        self._removed = {place: chunk for place, chunk in self._removed.items() if chunk != number}
        text = msgspec.json.encode(records).decode()
        self._sizes[number] = len(text)
        self._first_with_room = min(self._first_with_room, number)
        return text

    async def _write(self, number: int, writer: Writer) -> None:
        ref, text = Ref(LEDGERS, "", f"{self._uid}-{number}"), self._collect(number)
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


class _Chunk(NamedTuple):
    """One RuleLedger object, with its records decoded."""

    number: int
    stored: Obj
    records: list[Record]


def _decode(stored: list[Obj]) -> list[_Chunk]:
    """In the present format.

    The chunk in format 1 that names the watched kind comes last. The others cannot be read
    without it, so a migration that is cut short must not have rewritten it.
    """
    chunks = [_Chunk(int(name_of(each).rpartition("-")[2]), each, _parse(each)) for each in stored]
    old = [each for each in chunks if each.stored["spec"]["version"] == 1]
    old.sort(key=lambda each: kind_named_in(each.records))
    resource = kind_named_in(old[-1].records) if old else ""
    for each in old:
        each.records[:] = (from_format_1(record, resource) for record in each.records)
    return [each for each in chunks if each.stored["spec"]["version"] != 1] + old


def _parse(chunk: Obj) -> list[Record]:
    spec = chunk["spec"]
    try:
        if 1 <= spec["version"] <= FORMAT:
            return msgspec.json.decode(spec["records"], type=list[Record])
        fault = f"has format {spec['version']}, which a later Kubewright wrote"
    except msgspec.DecodeError:
        fault = "is damaged"
    raise Problem("UnreadableLedger", f"RuleLedger {name_of(chunk)} {fault}")
