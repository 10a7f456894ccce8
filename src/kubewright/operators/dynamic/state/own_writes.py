"""Remembers which new versions of objects are only our own finalizers coming and going."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Awaitable
from typing import NamedTuple
from weakref import WeakValueDictionary

from kubewright.model.changes import Change, Patch, Writer, Written
from kubewright.model.objects import Obj, is_terminating, uid_of, version_of

_REMEMBERED = 50_000
_DELETED_REMEMBERED = 1_000
"""A rule whose watch lags may still ask about an object that has gone."""


class OwnFinalizerWrites:
    """Tells `onUpdate` which changes to pass over. All rules share one, and so ignore each other's.

    A cache holds too few fields to tell by comparing objects. But each of these writes is guarded
    by the version before it, so the pair of versions proves that nothing else changed.
    """

    def __init__(self) -> None:
        self._came_from: OrderedDict[str, dict[str, str]] = OrderedDict()
        """By uid, then by version."""
        self._size = 0
        self._deleted: deque[str] = deque()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def noting(self, writer: Writer) -> Writer:
        """For patches that change nothing but our finalizers."""
        return _NotingWriter(self, writer)

    async def record(self, before: Obj, write: Awaitable[Written]) -> Written:
        uid = uid_of(before)
        async with self._locks.setdefault(uid, asyncio.Lock()):
            written = await write
            after = written.after
            if is_terminating(before):  # it gets no more updates
                self._deleted.append(uid)
                if len(self._deleted) > _DELETED_REMEMBERED:
                    self._forget(self._deleted.popleft())
            elif after and version_of(after) != version_of(before):
                self._came_from.setdefault(uid, {})[version_of(after)] = version_of(before)
                self._size += 1
                if self._size > _REMEMBERED:
                    self._forget(next(iter(self._came_from)))
        return written

    def _forget(self, uid: str) -> None:
        self._size -= len(self._came_from.pop(uid, ()))

    async def changed_since(self, version: str, obj: Obj) -> bool:
        uid = uid_of(obj)
        if lock := self._locks.get(uid):
            async with lock:  # the watch can tell of a write before its own answer does
                pass
        at: str | None = version_of(obj)
        while at is not None and at != version:
            at = self._came_from.get(uid, {}).get(at)
        return at is None


class _NotingWriter(NamedTuple):
    """A writer whose patches are recorded as finalizer writes."""

    own_writes: OwnFinalizerWrites
    writer: Writer

    async def write(self, change: Change) -> Written:
        assert isinstance(change, Patch)
        return await self.own_writes.record(change.before, self.writer.write(change))
