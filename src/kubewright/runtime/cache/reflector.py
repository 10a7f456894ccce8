"""Listing and watching one scope of one kind, for as long as the server allows it."""

import asyncio
import random
import time
from contextvars import Context
from typing import NamedTuple, Protocol

import structlog

from kubewright.kube.api.client import Client
from kubewright.kube.api.errors import Expired
from kubewright.model.errors import ApiError, Forbidden, KubewrightError, NotFound, Unavailable
from kubewright.model.fields import Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.reader import Selection
from kubewright.runtime.cache.indexes import Key
from kubewright.runtime.cache.sharing import sharing
from kubewright.runtime.rate_limits import backoff
from kubewright.runtime.telemetry.metrics import CACHE_LISTS, WATCH_EVENTS, WATCH_FAILURES

log = structlog.get_logger()

_BRIEF_SECONDS = (35, 45)
_USUAL_SECONDS = (300, 600)
_SHORTEST_WATCH = 0.5
"""Seconds between two openings, so that a server that hangs up at once is not hammered."""


def as_number(version: str) -> int:
    """A resourceVersion as a number; 0 from a server whose versions have no order."""
    return int(version) if version.isdecimal() else 0


class Scope(NamedTuple):
    """What one watch covers: the cluster, a namespace or one object. No two overlap in part."""

    namespace: str = ""
    name: str | None = None

    def holds(self, key: tuple[str, str | None]) -> bool:
        if self.name is not None:
            return self == key
        return self.namespace in ("", key[0])


CLUSTER = Scope()


class Sink(Protocol):
    """What a reflector reports to: the cache that holds its objects."""

    def listed(self, reflector: "Reflector", items: list[Obj]) -> None: ...

    def watched(self, obj: Obj, *, deleted: bool) -> None: ...

    def recovered(self, reflector: "Reflector") -> None: ...

    def drop(self, reflector: "Reflector", error: ApiError) -> None: ...


class Reflector:
    """Lists one scope, then watches it, and reports to a sink. Only `fields` are decoded."""

    def __init__(
        self,
        sink: Sink,
        client: Client,
        kind: Kind,
        scope: Scope,
        fields: Fields,
        *,
        brief: bool,
        only: str | None = None,
    ) -> None:
        """`brief` watches reopen often, which is when the server checks rights again.

        With `only`, the sink hears only of objects with that name.
        """
        self.scope = scope
        self.fields = fields
        self.version = ""
        """The sink has heard of everything up to here."""
        self.failure: ApiError | None = None
        """Why the sink's objects cannot be trusted now."""
        self.is_outdated = False
        """The kind's schema has changed since the list, so a new reader needs another."""
        self.successor: Reflector | None = None
        self.written: set[Key] | None = None
        """During a list, the objects that this process has written since it began."""
        self.last_used = time.monotonic()
        self._sink = sink
        self._client = client
        self._selection = Selection(kind, scope.namespace, only or scope.name, fields=fields)
        self._seconds = _BRIEF_SECONDS if brief else _USUAL_SECONDS
        self._task: asyncio.Task[None] | None = None

    @property
    def is_dead(self) -> bool:
        """It should be following the server, but its task has ended."""
        return self._task is not None and self._task.done()

    def serves(self, needs: Fields) -> bool:
        return not self.is_outdated and self.fields.covers(needs)

    def current(self) -> "Reflector":
        """This reflector, or the wider one that has taken over from it."""
        reflector = self
        while reflector.successor:
            reflector = reflector.successor
        return reflector

    async def sync(self) -> None:
        written = self.written = set()
        CACHE_LISTS.labels(self._selection.kind.resource).inc()
        try:
            listing = await self._client.list(self._selection, kept_as=sharing)
            self.version = listing.version
            self._sink.listed(self, listing.items)
        finally:
            if self.written is written:  # a cancelled list may end after the next has begun
                self.written = None

    def start(self) -> asyncio.Task[None]:
        # A clean context, or it would stay in the trace of whoever needed it first.
        self._task = asyncio.create_task(self._follow(), context=Context())
        return self._task

    def stop(self) -> None:
        """The sink hears nothing more until `start`, which misses nothing."""
        if self._task:
            self._task.cancel()
            self._task = None

    async def _follow(self) -> None:
        failures = 0
        expired = False
        while True:
            began, version = time.monotonic(), self.version
            try:
                if expired or self.failure:
                    await self.sync()
                    expired, version = False, self.version
                    if self.failure:
                        self.failure = None
                        self._sink.recovered(self)
                await self._watch()
                failures = 0
            except Expired:
                expired = True
            except (Forbidden, NotFound) as error:
                self._sink.drop(self, error)
                return
            except Exception as error:
                WATCH_FAILURES.labels(self._selection.kind.resource).inc()
                failures = failures + 1 if self.version == version else 1
                # One broken connection is routine: proxies cut them.
                if failures > 1 or expired or self.failure:
                    self._break(error)
                    await asyncio.sleep(backoff(failures, 0.1, 10))
                continue
            await asyncio.sleep(began + _SHORTEST_WATCH - time.monotonic())

    async def _watch(self) -> None:
        seconds = random.randint(*self._seconds)
        heard = WATCH_EVENTS.labels(self._selection.kind.resource)
        async for event in self._client.watch(self._selection, self.version, seconds=seconds):
            self.version = event.version
            if event.type != "BOOKMARK":
                heard.inc()
                self._sink.watched(event.object, deleted=event.type == "DELETED")

    def _break(self, error: Exception) -> None:
        resource = self._selection.kind.resource
        if not self.failure:
            log.warning(
                "watch broken",
                resource=resource,
                namespace=self.scope.namespace,
                error=str(error),
                exc_info=not isinstance(error, KubewrightError),
            )
        self.failure = Unavailable(f"cannot watch {resource}: {error}")
