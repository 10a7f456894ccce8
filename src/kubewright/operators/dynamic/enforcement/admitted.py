"""Writes that were admitted and that no watch has shown yet, for the next reviews to see."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from kubewright.model.objects import Obj, Ref, uid_of
from kubewright.runtime.cache.store import version_number

_VISIBLE_SECONDS = 3
"""A write may still fail after admission, and then no watch ever shows it."""


class _Pending(NamedTuple):
    uid: str
    replaces: int
    """The resourceVersion that it was made from; 0 for a creation."""
    expires: float


class Admitted:
    """Those of the kinds that one policy reads."""

    def __init__(self) -> None:
        self.additions = 0
        """How many there have ever been."""
        self._objects: dict[Ref, Obj] = {}
        self._pending: dict[Ref, _Pending] = {}
        """The oldest first."""

    def objects(self) -> Mapping[Ref, Obj]:
        now = time.monotonic()
        while (oldest := next(iter(self._pending), None)) and self._pending[oldest].expires < now:
            self.drop(oldest)
        return self._objects

    def add(self, ref: Ref, obj: Obj, old: Obj | None) -> None:
        self.objects()
        self.drop(ref)
        expires = time.monotonic() + _VISIBLE_SECONDS
        self._pending[ref] = _Pending(uid_of(obj), version_number(old) if old else 0, expires)
        self._objects[ref] = obj
        self.additions += 1

    def drop(self, ref: Ref) -> None:
        self._pending.pop(ref, None)
        self._objects.pop(ref, None)

    def watched(self, ref: Ref, obj: Obj, *, deleted: bool) -> None:
        """A lagging watch may first show versions from before the write."""
        pending = self._pending.get(ref)
        is_same = pending and pending.uid == uid_of(obj)
        if pending and is_same and (deleted or version_number(obj) > pending.replaces):
            self.drop(ref)
