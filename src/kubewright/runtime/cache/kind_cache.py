"""One identity's cache of one kind: which scopes and fields it watches, and how that grows."""

import asyncio
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from contextvars import Context
from itertools import islice
from typing import NamedTuple

from kubewright.kube.api.client import Client
from kubewright.model.errors import ApiError, Forbidden, KubewrightError, Unavailable
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, key_of, version_of
from kubewright.model.reader import Selection
from kubewright.runtime.cache.reflector import CLUSTER, Reflector, Scope, as_number
from kubewright.runtime.cache.store import Store, version_number
from kubewright.runtime.cache.tracking import CachedTable, Tracker
from kubewright.runtime.rate_limits import backoff

_MOST_NAMESPACES = 3
"""Past this many, one watch on the whole cluster is cheaper than one on each."""
_REMEMBER_FAILURE = 300.0


class _Request(NamedTuple):
    """A reader that waits until some reflector covers its selection and fields."""

    selection: Selection
    needs: Fields
    answer: asyncio.Future[None]


class _Failure(NamedTuple):
    """A list that failed. Until `retry_at`, readers get its error with no new request."""

    error: KubewrightError
    in_a_row: int
    retry_at: float


class KindCache:
    """Runs a reflector (a list and a watch) for each namespace or object that readers ask for.

    Reflectors never overlap: one with a wider scope, or other fields, replaces those in its scope.
    It leaves out the fields that nobody reads any more.
    """

    def __init__(
        self,
        client: Client,
        kind: Kind,
        keep: Callable[[asyncio.Task[None]], None],
        *,
        impersonated: bool,
        only: str | None = None,
    ) -> None:
        """`keep` is given every task that this starts, to cancel at shutdown.

        With `only`, it holds the objects of that name in all namespaces, and no others.
        """
        self.kind = kind
        self._only = only
        self._client = client
        self._keep = keep
        self._impersonated = impersonated
        self._store = Store()
        self._reflectors: dict[Scope, Reflector] = {}
        self._opening: Reflector | None = None
        self._requests: list[_Request] = []
        self._failures: dict[Scope, _Failure] = {}

    @property
    def reflectors(self) -> Collection[Reflector]:
        return self._reflectors.values()

    @property
    def size(self) -> int:
        return len(self._store.objects.by_key)

    def last_known(self, key: tuple[str, str]) -> tuple[Obj, Fields] | None:
        """The object with this namespace and name, and the fields held of it. Starts no watch."""
        reflector, obj = self._reflector_at(*key), self._store.objects.by_key.get(key)
        return (obj, reflector.fields) if reflector and obj else None

    async def is_current(self, client: Client) -> bool:
        for scope in [scope for scope, each in self._reflectors.items() if not each.failure]:
            name, held = self._only or scope.name, self._store.objects.by_key
            listing = await client.list(
                Selection(self.kind, scope.namespace, name, fields=IDENTITY)
            )
            stored = {key_of(obj): version_of(obj) for obj in listing.items}
            if stored != {key: version_of(obj) for key, obj in held.items() if scope.holds(key)}:
                return False
        return True

    def watches_all_of(self, namespace: str) -> bool:
        return CLUSTER in self._reflectors or Scope(namespace) in self._reflectors

    def watches_singly_too_often(self, name: str) -> bool:
        """Whether one watch on this name in all namespaces would be cheaper."""
        singles = (scope for scope in self._reflectors if scope.name == name)
        return any(islice(singles, _MOST_NAMESPACES, None))

    def hand_over(self, name: str) -> None:
        """A cache of this one name in all namespaces has opened. Moves its readers over to that.

        They are woken to read again. Left here, they would hear of each change twice.
        """
        if any(scope.name == name for scope in self._reflectors):
            self._store.dependents.wake_readers_of(name)

    def mark_outdated(self) -> None:
        """The next reader waits for a new list."""
        for reflector in filter(None, (*self.reflectors, self._opening)):
            reflector.is_outdated = True

    async def open(self, selection: Selection, tracker: Tracker | None) -> CachedTable:
        needs = selection.needs
        while True:
            reflector = self._reflector_at(selection.namespace, selection.name)
            if reflector and (reflector.failure or reflector.serves(needs)):
                break
            answer = asyncio.get_running_loop().create_future()
            # Another list can begin between the answer and this reader's next turn.
            self._store.dependents.demand.claim(needs)
            self._requests.append(_Request(selection, needs, answer))
            if len(self._requests) == 1:
                # A clean context: the list is everyone's, so it waits for no rule's share.
                self._keep(asyncio.create_task(self._answer_requests(), context=Context()))
            await answer
        reflector.last_used = time.monotonic()
        store = self._store
        table = CachedTable(store.objects, store.dependents, reflector, selection, needs, tracker)
        table.check()
        return table

    def wrote(self, obj: Obj, *, deleted: bool) -> None:
        """Takes in what this process has just written, ahead of the watch."""
        key = key_of(obj)
        following = self._reflector_at(*key)
        opening = self._opening if self._opening and self._opening.scope.holds(key) else None
        reflector = opening or following
        if reflector is None or self._only not in (None, key[1]):
            return
        if reflector.written is not None:
            reflector.written.add(key)
        position = as_number(following.version) if following else 0
        if deleted:
            self._store.deleted(obj, position)
        elif version_number(obj) > position:
            self._store.put(reflector.fields.project(obj))

    def sweep(self, idle: float) -> bool:
        """Closes what nobody has needed for `idle` seconds. False once nothing is left."""
        now = time.monotonic()
        needed = self._store.dependents.reflectors()
        self._store.dependents.demand.sweep(idle)
        for reflector in list(self._reflectors.values()):
            if reflector in needed or self._requests:
                reflector.last_used = now
            elif now - reflector.last_used >= idle:
                self._close(reflector, Unavailable(f"the cache of {self.kind.resource} was closed"))
        if not any(each.keeps_indexes for each in self._store.dependents.subscriptions):
            self._store.objects.drop_indexes(keep=self._store.dependents.reads)
        for scope, failure in list(self._failures.items()):
            if now - failure.retry_at > _REMEMBER_FAILURE:
                del self._failures[scope]
        return bool(self._reflectors or self._requests or self._failures)

    def listed(self, reflector: Reflector, items: list[Obj]) -> None:
        if reflector is self._opening:
            self._opening = None
            for narrower in self._within(reflector.scope):
                self._reflectors.pop(narrower.scope).successor = reflector
            self._reflectors[reflector.scope] = reflector
        self._store.swap(reflector, items)

    def watched(self, obj: Obj, *, deleted: bool) -> None:
        self._store.watched(obj, deleted=deleted)

    def recovered(self, reflector: Reflector) -> None:
        self._store.dependents.recovered(reflector)

    def drop(self, reflector: Reflector, error: ApiError) -> None:
        self._remember(reflector.scope, error)
        self._close(reflector, error)
        self._store.dependents.lost(reflector, error)

    def _close(self, reflector: Reflector, error: ApiError) -> None:
        reflector.stop()
        reflector.failure = error
        del self._reflectors[reflector.scope]
        self._store.forget(reflector.scope)

    def _reflector_at(self, namespace: str, name: str | None) -> Reflector | None:
        reflectors = self._reflectors
        return (
            reflectors.get(CLUSTER)
            or reflectors.get(Scope(namespace))
            or reflectors.get(Scope(namespace, name))
        )

    def _within(self, scope: Scope) -> list[Reflector]:
        return [
            reflector for reflector in self._reflectors.values() if scope.holds(reflector.scope)
        ]

    async def _answer_requests(self) -> None:
        """In a task of its own, so that a reader who gives up wastes no list."""
        try:
            while self._requests:
                selection, needs, answer = self._requests[0]
                try:
                    if not answer.done():
                        await self._cover(selection, needs)
                except Exception as error:
                    if not answer.done():
                        answer.set_exception(error)
                if not answer.done():
                    answer.set_result(None)
                del self._requests[0]
        finally:
            while self._requests:
                self._requests.pop().answer.cancel()

    async def _cover(self, selection: Selection, needs: Fields) -> None:
        if reflector := self._reflector_at(selection.namespace, selection.name):
            if not reflector.serves(needs):
                await self._open_reflector(reflector.scope, needs)
            return
        if self._only:
            await self._open_reflector(CLUSTER, needs)
            return
        namespaces = {scope.namespace for scope in self._reflectors} | {selection.namespace}
        if len(namespaces) > _MOST_NAMESPACES and CLUSTER not in self._failures:
            with suppress(ApiError):  # the namespace alone may still be allowed
                await self._open_reflector(CLUSTER, needs)
                return
        try:
            await self._open_reflector(Scope(selection.namespace), needs)
        except Forbidden:
            if not selection.name or (self.kind.namespaced and not selection.namespace):
                raise
            await self._open_reflector(Scope(selection.namespace, selection.name), needs)

    async def _open_reflector(self, scope: Scope, fields: Fields) -> None:
        failure = self._failures.get(scope)
        if failure and time.monotonic() < failure.retry_at:
            raise failure.error.with_traceback(None)
        replaced = self._within(scope)
        for request in self._requests:
            if scope.holds((request.selection.namespace, request.selection.name)):
                fields |= request.needs
        for narrower in replaced:
            # From now on, a reader of anything else waits for a list of its own.
            narrower.fields = self._store.dependents.demand.within(narrower.fields)
            fields |= narrower.fields
            # Left running it could get ahead of the list, with too few fields.
            narrower.stop()
        reflector = Reflector(
            self, self._client, self.kind, scope, fields, brief=self._impersonated, only=self._only
        )
        self._opening = reflector
        try:
            await reflector.sync()
        except Exception as error:
            self._opening = None
            self._store.forget(scope, but=lambda key: self._reflector_at(*key) is not None)
            for narrower in replaced:
                self._keep(narrower.start())
            if isinstance(error, KubewrightError):
                self._remember(scope, error)
            raise
        self._keep(reflector.start())
        self.recovered(reflector)

    def _remember(self, scope: Scope, error: KubewrightError) -> None:
        in_a_row = self._failures[scope].in_a_row + 1 if scope in self._failures else 1
        retry_at = time.monotonic() + backoff(in_a_row, 0.25, 10)
        self._failures[scope] = _Failure(error, in_a_row, retry_at)
