"""Writes to one object take turns, so that those of one process do not refuse each other.

Each write is guarded by the version that was read. Of many that read one version the server
would accept one, and the rest would read and try again: requests would grow with the square.
"""

import asyncio
from collections.abc import Callable, Iterable
from typing import TypeAlias
from weakref import WeakValueDictionary

from msgspec.structs import replace

from kubewright.model.changes import Apply, Change, Patch, Writer, Written
from kubewright.model.errors import Stale
from kubewright.model.fields import Fields
from kubewright.model.objects import Obj, Ref, uid_of, version_of
from kubewright.model.values.patches import alters, same
from kubewright.runtime.cache.store import version_number
from kubewright.runtime.time_limit import queued

LastKnown: TypeAlias = Callable[[Ref], Iterable[tuple[Obj, Fields]]]
"""An object as each cache has it, this process's writes included, and the fields that it holds."""


class WriteOrder:
    """Lets one write at a time go to each object. All the writers of an operator share one."""

    def __init__(self, last_known: LastKnown) -> None:
        self._last_known = last_known
        self._locks: WeakValueDictionary[Ref, asyncio.Lock] = WeakValueDictionary()

    def writer(self, writer: Writer) -> Writer:
        return _OrderedWriter(self, writer)

    async def write(self, change: Apply | Patch, writer: Writer) -> Written:
        turn = self._locks.setdefault(change.ref, asyncio.Lock())
        with queued():
            await turn.acquire()
        try:
            return await writer.write(self._at_latest_version(change))
        finally:
            turn.release()

    def _at_latest_version(self, change: Apply | Patch) -> Apply | Patch:
        """Guards the change by the newest cached version, if no field that it rests on differs
        there.

        Otherwise the server is sure to refuse it, so this raises Stale and saves the request.
        """
        before, read = change.before, change.read
        if not before or not version_number(before):
            return change
        if isinstance(change, Patch) and (change.any_version or not alters(before, change.patch)):
            return change
        later = [
            each
            for each in self._last_known(change.ref)
            if version_number(each[0]) > version_number(before)
        ]
        if not later:
            return change
        for latest, held in sorted(later, key=lambda each: version_number(each[0]), reverse=True):
            if read and held.covers(read) and agree_on(read, before, latest):
                return replace(change, before=_at_version(before, version_of(latest)))
        raise Stale(f"{change.ref} changed after it was read", code=409, reason="Conflict")


class _OrderedWriter:
    """Sends its applies and patches through the WriteOrder."""

    def __init__(self, order: WriteOrder, writer: Writer) -> None:
        self._order = order
        self._writer = writer

    async def write(self, change: Change) -> Written:
        if isinstance(change, Apply | Patch):
            return await self._order.write(change, self._writer)
        return await self._writer.write(change)


def agree_on(fields: Fields, a: Obj, b: Obj) -> bool:
    """Whether two versions are of one object, and the same in these fields."""
    seen = (_without_empty_labels(_at_version(fields.project(each), "")) for each in (a, b))
    return uid_of(a) == uid_of(b) and same(*seen)


def _without_empty_labels(obj: Obj) -> Obj:
    """Another writer's label may be the object's first, which makes the map appear."""
    return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if value != {}}}


def _at_version(obj: Obj, version: str) -> Obj:
    return obj | {"metadata": obj["metadata"] | {"resourceVersion": version}}
