"""A rule's memory, kept in the API server as RuleLedger chunks and written in batches.

Format 1: `spec.records` is a JSON list of `[group, key, value]`, where group and key are lists
of strings.
"""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

import msgspec

from kubewright.model.changes import Create, Delete, Patch, Writer
from kubewright.model.errors import AlreadyExists, Stale
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj, Ref, name_of
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.model.selectors import Selector
from kubewright.operators.dynamic.api import LEDGERS
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.state.records import Key, Records
from kubewright.runtime.cache.caches import Caches
from kubewright.runtime.controller.batching import Batcher

FORMAT = 1
RULE_LABEL = "kubewright.dev/rule-uid"

_CHUNK_BYTES = 96 * 1024
_BATCH_SECONDS = 1.0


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
        self._members: dict[int, list[Key]] = defaultdict(list)
        """The groups that may have records in each chunk."""
        self._removed: dict[tuple[Key, Key], int] = {}
        """A removed record keeps its chunk until that is written, so it is never stored in two."""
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
            for parts, key, value in _decode(chunk):
                group = tuple(map(sys.intern, parts))  # rules on one kind share the names
                ledger._set(group, key, value, number)
                ledger._members[number].append(group)
        return ledger

    def put(self, group: Key, key: Key, value: Any) -> None:
        old, number = self._entries(group).get(key, (None, None))
        if old == value:
            return
        if number is None:
            number = self._removed.pop((group, key), None)
        if number is None:
            number = next(n for n in range(len(self._sizes) + 1) if self._sizes[n] < _CHUNK_BYTES)
            self._sizes[number] += len(msgspec.json.encode((group, key, value)))
            self._members[number].append(group)
        if value is None:
            self._removed[group, key] = number
        self._set(group, key, value, number)
        self._dirty.add(number)
        self._batcher.soon()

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
        records = [
            (group, key, value)
            for group in dict.fromkeys(self._members[number])
            for key, (value, chunk) in self._entries(group).items()
            if chunk == number
        ]
        self._members[number] = list(dict.fromkeys(group for group, _, _ in records))
        self._removed = {place: chunk for place, chunk in self._removed.items() if chunk != number}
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
