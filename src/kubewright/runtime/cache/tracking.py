"""Tracked reads: what each run has looked up in a cache, so that a change can repeat the run."""

from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from typing import Any, TypeAlias

import structlog

from kubewright.model.changes import Written
from kubewright.model.errors import ApiError
from kubewright.model.fields import IDENTITY, Fields, Tree, project
from kubewright.model.objects import Obj, key_of, version_of
from kubewright.model.reader import BY_KEY, Index, Selection, Table
from kubewright.model.values.patches import same
from kubewright.runtime.cache.demand import Demand, FieldClaim
from kubewright.runtime.cache.indexes import (
    IndexBucket,
    IndexedObjects,
    IndexSpec,
    Key,
    bucket_in,
    bucket_of,
)
from kubewright.runtime.cache.reflector import Reflector

log = structlog.get_logger()

OnChange: TypeAlias = Callable[[Obj | None, Obj | None, bool], None]
OnLost: TypeAlias = Callable[[ApiError], None]
Transition: TypeAlias = tuple[Obj | None, Obj | None]
"""An object's old and new state."""

_ABSENT = object()
_OUTAGE: IndexBucket = IndexSpec(Index((__name__, "outage"), lambda obj: ())), None
"""Where reads that failed wait for their watch to recover. No object is ever filed there."""


class Tracker:
    """Calls `wake` whenever the answer to a read made since `clear` changes or is lost."""

    __slots__ = ("_reads", "cause", "wake")

    def __init__(self, wake: Callable[[], None]) -> None:
        self.wake = wake
        self.cause: Transition | None = None
        """While `wake` is being called for a change to one object: that change."""
        self._reads: list[tuple[CachedTable, IndexSpec, Hashable]] = []

    @property
    def reads(self) -> int:
        return len(self._reads)

    def clear(self) -> None:
        for table, spec, key in self._reads:
            table.dependents.remove(table, spec, key)
        self._reads.clear()

    def fields_if_only(self, key: Key, watch: "Subscription") -> Fields | None:
        """What has been read, if it was all of the one object that `watch` has under this key."""
        fields = IDENTITY
        for table, spec, read in self._reads:
            if (
                spec.by is not BY_KEY
                or read != key
                or table.dependents is not watch.table.dependents
            ):
                return None
            fields |= table.needs
        return fields if self._reads else None

    def note(self, table: "CachedTable", bucket: IndexBucket) -> None:
        if table.dependents.add(table, *bucket):
            self._reads.append((table, *bucket))


class CachedTable:
    """A selection's objects as the cache has them. It raises while their watch is broken."""

    __slots__ = ("_claim", "_objects", "dependents", "needs", "reflector", "selection", "tracker")

    def __init__(
        self,
        objects: IndexedObjects,
        dependents: "Dependents",
        reflector: Reflector,
        selection: Selection,
        needs: Fields,
        tracker: Tracker | None,
    ) -> None:
        self._objects = objects
        self._claim = dependents.demand.claim(needs)
        self.dependents = dependents
        self.reflector = reflector
        self.selection = selection
        self.needs = needs
        self.tracker = tracker

    def all(self) -> Sequence[Obj]:
        return self._read(bucket_of(self.selection))

    def find(self, index: Index, key: Hashable) -> Sequence[Obj]:
        if self.selection.name is not None:
            return [obj for obj in self.all() if key in index.keys(obj)]
        return self._read(bucket_in(self.selection, index, key))

    def check(self) -> None:
        if failure := self.reflector.current().failure:
            if self.tracker:
                self.tracker.note(self, _OUTAGE)
            raise failure.with_traceback(None)

    def last_known(self, bucket: IndexBucket) -> list[Obj]:
        return list(filter(self.selection.matches, self._objects.at(bucket)))

    def items(self) -> Iterator[tuple[Key, Obj]]:
        by_key, matches = self._objects.by_key, self.selection.matches
        return ((key, by_key[key]) for key in sorted(by_key) if matches(by_key[key]))

    def _read(self, bucket: IndexBucket) -> list[Obj]:
        self.check()
        if self.tracker:
            self.tracker.note(self, bucket)
        return self.last_known(bucket)


async def unwoken_by(write: Awaitable[Written], table: Table) -> Written:
    """Writes the one object of a table. Its reader is woken only if something else changes it."""
    if not isinstance(table, CachedTable) or not table.tracker:
        return await write
    bucket, tracker, table.tracker = bucket_of(table.selection), table.tracker, None
    expected = table.last_known(bucket)
    try:
        written = await write
        expected = [written.after] if written.after else []
        return written
    finally:
        table.tracker = tracker
        known = [list(map(version_of, each)) for each in (expected, table.last_known(bucket))]
        if known[0] != known[1] or table.reflector.current().failure:
            _call(tracker.wake)


class Subscription:
    """Hears of every change to a selection. An object that leaves it counts as deleted."""

    def __init__(self, table: CachedTable, on_change: OnChange, on_lost: OnLost) -> None:
        self.table = table
        self._on_change = on_change
        self._on_lost = on_lost
        self._lost: ApiError | None = None
        self.keeps_indexes = False
        """For a reader that tracks nothing, and cannot wait for an index to be built again."""
        self.heeds: Fields | None = None
        """If set, it does not hear of a new version that is the same in these fields."""
        self.heeds_all_of: set[Key] = set()
        """Objects to which that does not apply."""
        self._claims: dict[Fields, FieldClaim] = {}

    def heed_too(self, fields: Fields) -> None:
        """These are in the cache now. It keeps them, and tells of changes to them."""
        if fields not in self._claims:
            self._claims[fields] = self.table.dependents.demand.claim(fields)
            self.heeds = self.heeds and self.heeds | fields

    def close(self) -> None:
        self.table.dependents.subscriptions.pop(self, None)

    def get(self, namespace: str, name: str) -> Obj | None:
        """As last heard, also while the connection is broken. Raises once lost."""
        found = self._heard(bucket_in(self.table.selection, BY_KEY, (namespace, name)))
        return found[0] if found else None

    def all(self) -> Sequence[Obj]:
        """As last heard, also while the connection is broken. Raises once lost."""
        return self._heard(bucket_of(self.table.selection))

    def items(self) -> Iterator[tuple[Key, Obj]]:
        """The same with the cache's own keys, which a long queue of them can then share."""
        if self._lost:
            raise self._lost.with_traceback(None)
        return self.table.items()

    def hear(self, old: Obj | None, new: Obj | None, listed: bool) -> None:
        if self in self.table.dependents.subscriptions:
            _call(self._on_change, old, new, listed)

    def lose(self, error: ApiError) -> None:
        self.close()
        self._lost = error
        _call(self._on_lost, error)

    def _heard(self, bucket: IndexBucket) -> list[Obj]:
        if self._lost:
            raise self._lost.with_traceback(None)
        return self.table.last_known(bucket)


class Dependents:
    """All who must hear of a change in one kind's cache: tracked reads, and subscriptions."""

    def __init__(self) -> None:
        self.reads: dict[IndexSpec, dict[Hashable, dict[CachedTable, None]]] = {}
        """In the order of reading, so that readers rerun in the order in which they first ran."""
        self.subscriptions: dict[Subscription, None] = {}
        self.demand = Demand()

    def add(self, table: CachedTable, spec: IndexSpec, key: Hashable) -> bool:
        tables = self.reads.setdefault(spec, {}).setdefault(key, {})
        new = table not in tables
        tables[table] = None
        return new

    def remove(self, table: CachedTable, spec: IndexSpec, key: Hashable) -> None:
        filed = self.reads[spec]
        del filed[key][table]
        if not filed[key]:
            del filed[key]
            if not filed:
                del self.reads[spec]

    def changed(
        self, old: Obj | None, new: Obj | None, *, listed: bool, last: Obj | None = None
    ) -> None:
        """`last` is a deleted object's final state, where that is known."""
        key, differs = key_of(new or old or {}), dict[Fields, bool]()
        for subscription in list(self.subscriptions):
            if old and new and (heeds := subscription.heeds):
                if heeds not in differs:
                    differs[heeds] = differ(old, new, heeds)
                if not differs[heeds] and key not in subscription.heeds_all_of:
                    continue
            matches = subscription.table.selection.matches
            before = (last or old) if old and matches(old) else None
            after = new if new and matches(new) else None
            if before or after:
                subscription.hear(before, after, listed)
        if self.reads:
            _wake(self._affected(old, new), (old, new))

    def wake_readers_of(self, name: str) -> None:
        """Those that a watch on one object of this name serves."""
        _wake(table for table in self._tables() if table.reflector.current().scope.name == name)

    def recovered(self, reflector: Reflector) -> None:
        waiting = self.reads.get(_OUTAGE[0], {}).get(None, ())
        _wake(table for table in waiting if table.reflector.current() is reflector)

    def lost(self, reflector: Reflector, error: ApiError) -> None:
        for subscription in list(self.subscriptions):
            if subscription.table.reflector.current() is reflector:
                subscription.lose(error)
        _wake(table for table in self._tables() if table.reflector.current() is reflector)

    def reflectors(self) -> set[Reflector]:
        """Those that someone depends on."""
        tables = (*self._tables(), *(each.table for each in self.subscriptions))
        for table in tables:  # or it would keep each reflector that has been replaced since
            table.reflector = table.reflector.current()
        return {table.reflector for table in tables}

    def _tables(self) -> Iterator[CachedTable]:
        for filed in self.reads.values():
            for tables in filed.values():
                yield from tables

    def _affected(self, old: Obj | None, new: Obj | None) -> Iterator[CachedTable]:
        differs: dict[Fields, bool] = {}
        for spec, filed in self.reads.items():
            old_keys, new_keys = spec.keys(old), spec.keys(new)
            for key in old_keys | new_keys:
                for table in filed.get(key, ()):
                    before = old if old and key in old_keys else None
                    after = new if new and key in new_keys else None
                    was = before is not None and table.selection.matches(before)
                    now = after is not None and table.selection.matches(after)
                    if before and after and was and now:
                        if table.needs not in differs:
                            differs[table.needs] = differ(before, after, table.needs)
                        if differs[table.needs]:
                            yield table
                    elif was or now:
                        yield table


def differ(old: Obj, new: Obj, fields: Fields) -> bool:
    """In these fields, apart from the version."""
    version = {"resourceVersion": version_of(new)}
    a, b = (each | {"metadata": each["metadata"] | version} for each in (old, new))
    return not _same_in(a, b, fields.tree)


def _same_in(a: Any, b: Any, tree: Tree) -> bool:
    if tree is None or type(a) is not dict or type(b) is not dict:
        return same(project(a, tree), project(b, tree))
    for key, below in tree.items():
        x, y = a.get(key, _ABSENT), b.get(key, _ABSENT)
        if x is not y and not _same_in(x, y, below):
            return False
    return True


def _wake(tables: Iterator[CachedTable], cause: Transition | None = None) -> None:
    # All are found before any is woken, since waking may clear a tracker.
    for tracker in {table.tracker: None for table in tables if table.tracker}:
        tracker.cause = cause
        _call(tracker.wake)
        tracker.cause = None


def _call(callback: Callable[..., None], *arguments: object) -> None:
    """One dependent's bug must not stop the watch that others share."""
    try:
        callback(*arguments)
    except Exception:
        log.exception("cache callback failed")
