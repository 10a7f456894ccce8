"""Remembers which new versions of objects are only our own finalizers coming and going."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable
from weakref import WeakValueDictionary

from kubewright.model.objects import Obj, uid_of, version_of

_REMEMBERED = 50_000


class Bookkeeping:
    """One for all rules, since one rule's finalizer is no update for another either.

    A cache holds too few fields to tell by comparing. But these writes are guarded by the
    version before them, so a pair of versions is proof.
    """

    def __init__(self) -> None:
        self._came_from: OrderedDict[tuple[str, str], str] = OrderedDict()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def record(self, before: Obj, write: Awaitable[Obj | None]) -> None:
        uid = uid_of(before)
        async with self._locks.setdefault(uid, asyncio.Lock()):
            after = await write
            if after and version_of(after) != version_of(before):
                self._came_from[uid, version_of(after)] = version_of(before)
                if len(self._came_from) > _REMEMBERED:
                    self._came_from.popitem(last=False)

    async def changed_since(self, version: str, obj: Obj) -> bool:
        uid = uid_of(obj)
        if lock := self._locks.get(uid):
            async with lock:  # the watch can tell of a write before its own answer does
                pass
        at: str | None = version_of(obj)
        while at is not None and at != version:
            at = self._came_from.get((uid, at))
        return at is None
