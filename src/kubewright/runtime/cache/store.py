"""What is known of one kind, put together from lists, watches and this process's writes."""

from collections.abc import Callable
from typing import NamedTuple

from kubewright.model.objects import Obj, key_of, uid_of, version_of
from kubewright.runtime.cache.indexes import IndexedObjects, Key
from kubewright.runtime.cache.reflector import Reflector, Scope, as_number
from kubewright.runtime.cache.sharing import sharing
from kubewright.runtime.cache.tracking import Dependents


def version_number(obj: Obj) -> int:
    return as_number(version_of(obj))


class _Tombstone(NamedTuple):
    """An object that this process deleted. It hides stale events until the DELETED one comes."""

    uid: str
    version: int

    def covers(self, obj: Obj) -> bool:
        return uid_of(obj) == self.uid or 0 < version_number(obj) <= self.version


class Store:
    """The cached objects of one kind. Each change is passed on to those who depend on it.

    This process's own writes arrive ahead of the watch, so an event that is older than what is
    stored is ignored.
    """

    def __init__(self) -> None:
        self.objects = IndexedObjects()
        self.dependents = Dependents()
        self._tombstones: dict[Key, _Tombstone] = {}

    def swap(self, reflector: Reflector, items: list[Obj]) -> None:
        """Replaces the reflector's scope with a list, then tells dependents of the differences."""
        listed = {key_of(obj): obj for obj in items}
        # A list is consistent, so only what was written since it began can be ahead of it.
        for key in self._tombstones.keys() - (reflector.written or ()):
            if reflector.scope.holds(key):
                del self._tombstones[key]
        for key in reflector.written or ():
            stored, tombstone = self.objects.by_key.get(key), self._tombstones.get(key)
            if stored and version_number(stored) > as_number(reflector.version):
                listed[key] = stored
            elif tombstone and key in listed and tombstone.covers(listed[key]):
                del listed[key]
        before = self.forget(reflector.scope)
        self.objects.by_key.update(listed)
        for key in sorted(before.keys() | listed.keys()):
            old, new = before.get(key), listed.get(key)
            if not (old and new and version_of(old) == version_of(new) != ""):
                self._announce(old, new, listed=True)

    def forget(
        self, scope: Scope, but: Callable[[Key], bool] = lambda key: False
    ) -> dict[Key, Obj]:
        """Takes out a scope's objects, and tells nobody."""
        self.objects.drop_indexes()
        by_key = self.objects.by_key
        return {key: by_key.pop(key) for key in list(by_key) if scope.holds(key) and not but(key)}

    def watched(self, obj: Obj, *, deleted: bool) -> None:
        key = key_of(obj)
        if not deleted:
            self.put(obj)
            return
        if (tombstone := self._tombstones.get(key)) and tombstone.uid == uid_of(obj):
            del self._tombstones[key]
        stored = self.objects.by_key.get(key)
        if stored and uid_of(stored) == uid_of(obj):
            self.objects.put(key, None)
            self.dependents.changed(stored, None, listed=False, last=obj)

    def put(self, obj: Obj) -> None:
        """Unless something later is known."""
        key = key_of(obj)
        stored, tombstone = self.objects.by_key.get(key), self._tombstones.get(key)
        if (stored and 0 < version_number(obj) <= version_number(stored)) or (
            tombstone and tombstone.covers(obj)
        ):
            return
        self.objects.put(key, obj := sharing(obj))
        self._announce(stored, obj, listed=False)

    def deleted(self, obj: Obj, position: int) -> None:
        """This process has deleted `obj`. `position` is the resourceVersion that the watch has
        reached.
        """
        key = key_of(obj)
        stored = self.objects.by_key.get(key)
        if stored and (
            uid_of(stored) == uid_of(obj) or version_number(stored) < version_number(obj)
        ):
            self._tombstones[key] = _Tombstone(
                uid_of(obj), max(version_number(obj), version_number(stored))
            )
            self.objects.put(key, None)
            self._announce(stored, None, listed=False)
        elif not stored and version_number(obj) > position:
            known = self._tombstones.get(key)
            if not known or known.version < version_number(obj):
                self._tombstones[key] = _Tombstone(uid_of(obj), version_number(obj))

    def _announce(self, old: Obj | None, new: Obj | None, *, listed: bool) -> None:
        if old and new and uid_of(old) != uid_of(new):
            self.dependents.changed(old, None, listed=listed)
            old = None
        self.dependents.changed(old, new, listed=listed)
