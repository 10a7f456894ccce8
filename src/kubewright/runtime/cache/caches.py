"""Watch caches that every reader of one identity shares, and that know who read what."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Self
from weakref import WeakValueDictionary

from kubewright.kube.api.client import Client
from kubewright.kube.api.live import LiveReader
from kubewright.model.changes import Create, Writer, Written
from kubewright.model.errors import Forbidden, Unavailable
from kubewright.model.fields import Fields
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.preview import Preview
from kubewright.model.reader import Reader, Selection
from kubewright.model.schema.types import Schema
from kubewright.runtime.cache.kind_cache import KindCache
from kubewright.runtime.cache.tracking import CachedTable, OnChange, OnLost, Subscription, Tracker
from kubewright.runtime.cache.write_order import WriteOrder
from kubewright.runtime.telemetry.metrics import CACHE_OBJECTS, WATCHES

__all__ = ["Caches", "Subscription", "Tracker", "measure_caches"]

_IDLE = 180.0


class Caches:
    """All the watch caches of one operator, and its readers and writers.

    An `identity` is a user to impersonate, or "" for the client's own. Each identity lists and
    watches for itself, so none sees more than its rights allow.
    """

    def __init__(self, client: Client) -> None:
        self._clients = {"": client}
        self._caches: dict[Kind, dict[tuple[str, str, str | None], KindCache]] = {}
        """Then by identity, version, and the one name that it holds, if it holds only one."""
        self._schemas: WeakValueDictionary[tuple[Kind, str], Schema] = WeakValueDictionary()
        """The latest that a reader was given, by kind and version."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False
        self._order = WriteOrder(self._last_known)

    async def __aenter__(self) -> Self:
        self._keep(asyncio.create_task(self._sweep_for_ever()))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def client(self, identity: str = "") -> Client:
        if identity not in self._clients:
            self._clients[identity] = self._clients[""].impersonating(identity)
        return self._clients[identity]

    def reader(self, identity: str = "", tracker: Tracker | None = None) -> Reader:
        """Reads from the caches, which lag the cluster but not this process's own writes."""
        return _CacheReader(self, identity, tracker)

    def live(self, identity: str = "") -> Reader:
        """Reads from the API server, for decisions that a lagging cache must not make."""
        return LiveReader(self.client(identity))

    def writer(self, identity: str = "", manager: str = "kubewright") -> Writer:
        """A read after one of its writes sees that write."""
        writer = self.client(identity).writer(observe=self._observe, manager=manager)
        return self._order.writer(writer)

    def preview(self, identity: str = "") -> Preview:
        """A writer for a dry run: the API server checks each change, and stores none."""
        return Preview(partial(self.live, identity), self.client(identity).writer(dry_run=True))

    def _last_known(self, ref: Ref) -> Iterator[tuple[Obj, Fields]]:
        for cache in self._caches.get(ref.kind, {}).values():
            if cache.kind.version == ref.kind.version and (found := cache.last_known(ref[1:])):
                yield found

    async def subscribe(
        self, selection: Selection, on_change: OnChange, on_lost: OnLost, identity: str = ""
    ) -> Subscription:
        """Calls `on_change(old, new, listed)` for each object there now, then for each change.

        `old` is None for a new object and `new` for a deleted one. `listed` says that a list
        told of it, not a watch or a write. `on_lost` ends the subscription: the right to watch
        or the whole resource has gone. A broken connection is only retried.
        """
        table = await self.open(selection, identity)
        subscription = Subscription(table, on_change, on_lost)
        table.dependents.subscriptions[subscription] = None
        for obj in subscription.all():
            subscription.hear(None, obj, True)
        return subscription

    async def open(
        self, selection: Selection, identity: str = "", tracker: Tracker | None = None
    ) -> CachedTable:
        """A table over the cache that holds the selection, which is listed first if none does."""
        if self._closed:
            raise Unavailable("the caches have been shut down")
        kind, namespace, name = selection.kind, selection.namespace, selection.name
        cache = self._cache(kind, identity)
        # A role with `resourceNames` would otherwise cost a watch for each namespace.
        if name and namespace and not cache.watches_all_of(namespace):
            named = self._caches[kind].get((identity, kind.version, name))
            if (named and named.reflectors) or cache.watches_singly_too_often(name):
                with suppress(Forbidden):
                    table = await self._cache(kind, identity, name).open(selection, tracker)
                    cache.hand_over(name)
                    return table
        try:
            return await self._cache(kind, identity).open(selection, tracker)
        except Forbidden:
            if not name or namespace or not kind.namespaced:
                raise
        return await self._cache(kind, identity, name).open(selection, tracker)

    async def schema(self, kind: Kind, identity: str, refresh: bool) -> Schema | None:
        """Whatever is opened after this is as the server gives it under that schema.

        A CRD's schema prunes and defaults objects as they are read, so a new one changes them with
        no event and no new resourceVersion. A field that only the cache lacks would look unset,
        and a delete's precondition would not notice.
        """
        schema = await self.client(identity).schema(kind, refresh=refresh)
        key = kind, kind.version
        if schema and "." in kind.group and schema is not self._schemas.get(key):
            self._schemas[key] = schema
            for cache in self._caches.get(kind, {}).values():
                cache.mark_outdated()
        return schema

    async def are_current(self, client: Client) -> bool:
        """Whether every watch has caught up with the server. It costs `client` a list for each."""
        return all([await cache.is_current(client) for cache in list(self.kinds())])

    def _cache(self, kind: Kind, identity: str, only: str | None = None) -> KindCache:
        caches, key = self._caches.setdefault(kind, {}), (identity, kind.version, only)
        if key not in caches:
            client = self.client(identity)
            caches[key] = KindCache(
                client, kind, self._keep, impersonated=bool(identity), only=only
            )
        return caches[key]

    def kinds(self) -> Iterator[KindCache]:
        for caches in self._caches.values():
            yield from caches.values()

    def sweep(self, idle: float) -> None:
        """Closes the watches that nobody has depended on for `idle` seconds."""
        for caches in self._caches.values():
            for key, cache in list(caches.items()):
                if not cache.sweep(idle):
                    del caches[key]

    async def _sweep_for_ever(self) -> None:
        while True:
            await asyncio.sleep(_IDLE / 3)
            self.sweep(_IDLE)

    def _keep(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _observe(self, written: Written) -> None:
        change, kind = written.change, written.change.ref.kind
        for cache in list(self._caches.get(kind, {}).values()):
            if written.after is None:
                if not isinstance(change, Create) and change.before:
                    cache.wrote(change.before, deleted=True)
            elif written.action != "unchanged" and cache.kind.version == kind.version:
                cache.wrote(written.after, deleted=False)


def measure_caches(everyone: Iterable[Caches]) -> None:
    """Sets the gauges afresh, so that a cache that was closed leaves no series behind."""
    CACHE_OBJECTS.clear()
    WATCHES.clear()
    for caches in everyone:
        for cache in caches.kinds():
            resource = cache.kind.resource
            CACHE_OBJECTS.labels(resource).inc(cache.size)
            broken = sum(1 for reflector in cache.reflectors if reflector.failure)
            WATCHES.labels(resource, "broken").inc(broken)
            WATCHES.labels(resource, "ok").inc(len(cache.reflectors) - broken)


class _CacheReader:
    """Reads as one identity. A tracker, if there is one, is told of each lookup."""

    __slots__ = ("_caches", "_identity", "_tracker")

    def __init__(self, caches: Caches, identity: str, tracker: Tracker | None) -> None:
        self._caches = caches
        self._identity = identity
        self._tracker = tracker

    async def catalog(self, *, refresh: bool = False) -> Catalog:
        return await self._caches.client(self._identity).catalog(refresh=refresh)

    async def schema(self, kind: Kind, *, refresh: bool = False) -> Schema | None:
        return await self._caches.schema(kind, self._identity, refresh)

    async def open(self, selection: Selection) -> CachedTable:
        return await self._caches.open(selection, self._identity, self._tracker)
