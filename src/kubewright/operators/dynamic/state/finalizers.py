"""A rule's finalizers. They are released whether or not the rule itself can run."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

from kubewright.model.changes import Change, Writer, Written
from kubewright.model.clock import clock
from kubewright.model.errors import Forbidden
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, finalizers_of, is_terminating
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.model.readiness import READINESS_FIELDS
from kubewright.operators.dynamic.problems import Problem, how_to_grant
from kubewright.operators.dynamic.state.jobs import store_result
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites
from kubewright.operators.dynamic.state.owner import locate
from kubewright.operators.dynamic.state.records import Records
from kubewright.runtime.cache.caches import Caches, Subscription
from kubewright.runtime.controller.finalizers import (
    add_finalizer,
    deletion_began,
    release_all,
    remove_finalizers,
)
from kubewright.runtime.controller.queue import WorkQueue
from kubewright.runtime.ownership.inventory import is_job
from kubewright.runtime.process.installation import NAMESPACES

RULE_FINALIZER = "kubewright.dev/rule"
"""On a rule. It keeps a deleted rule until the finalizers that the rule put on are released."""
UPSTREAM_FINALIZER = "dynamicoperator.cyphernetes-operator.cyphernet.es/finalizer"
_FINALIZER_MANAGER = "kubewright-finalizers"
"""A field manager of their own, so that managedFields never shows them as a change of content."""

_FINALIZED = ("finalized",)
"""A ledger group. Its keys are each resource and namespace ("" for all) that may have objects
with the rule's finalizer. A value says whether CREATE put the finalizer on any of them.
"""
HELD_FIELDS = Fields.of("metadata.finalizers", "metadata.deletionGracePeriodSeconds")
_ASK_AGAIN_SECONDS = 60
_AT_ONCE = 16

_KindInNamespace = tuple[str, str]


def finalizer_of(rule_uid: str) -> str:
    return f"kubewright.dev/{rule_uid}"


class ReadersAndWriters(Protocol):
    """Live reads and writes as any identity, as an operator's caches and the installer give."""

    def live(self, identity: str = "") -> Reader: ...

    def writer(self, identity: str = "", manager: str = "kubewright") -> Writer: ...


def _scopes_of(ref: Ref) -> tuple[_KindInNamespace, _KindInNamespace]:
    return (ref.kind.resource, ref.namespace), (ref.kind.resource, "")


class Releaser:
    """Takes one rule's finalizer off objects. It needs no watch, and so no running operator.

    It acts as the operator, whose rights outlast the rule's, and failing that as the rule.
    """

    def __init__(
        self, uid: str, records: Records, cluster: ReadersAndWriters, own_writes: OwnFinalizerWrites
    ) -> None:
        self.finalizer = finalizer_of(uid)
        self.identity = ""
        """The rule's ServiceAccount, as a user to impersonate; empty if it has none."""
        self._records = records
        self._cluster = cluster
        self.own_writes = own_writes

    @property
    def _identities(self) -> list[str]:
        return list(dict.fromkeys(["", self.identity]))

    async def write(self, change: Change) -> Written:
        """As a Writer, for changes to finalizers."""
        if self.identity:
            with suppress(Forbidden):
                return await self._writer("").write(change)
        return await self._writer(self.identity).write(change)

    def _writer(self, identity: str) -> Writer:
        return self.own_writes.noting(self._cluster.writer(identity, _FINALIZER_MANAGER))

    async def release_all(self) -> None:
        """From live lists: a finalizer that a cache had yet to show would stay for ever."""
        is_ours = self.finalizer.__eq__
        for resource, namespace in self._records.group(_FINALIZED):
            if ref := await locate((resource, namespace, ""), self._cluster.live()):
                selection = Selection(ref.kind, namespace)
                try:
                    await release_all(self._cluster.live, self, selection, is_ours)
                except Forbidden:
                    if not await self._is_gone(namespace):  # with the rights that it gave
                        live = partial(self._cluster.live, self.identity)
                        await release_all(live, self, selection, is_ours)

    async def _is_gone(self, namespace: str) -> bool:
        ref = Ref(NAMESPACES, "", namespace)
        try:
            return bool(namespace) and not await read_one(self._cluster.live(), ref, IDENTITY)
        except Forbidden:
            return False


class Finalizers(Releaser):
    """Puts a rule's finalizer on objects, and watches those to take it off again in time.

    It runs also while the rule is suspended, stalled or broken, and holds no deleted object for
    longer than its limit. `on_expiry` is told when that limit has ended a hold.
    """

    def __init__(
        self,
        uid: str,
        records: Records,
        caches: Caches,
        own_writes: OwnFinalizerWrites,
        on_expiry: Callable[[Ref, Obj, Problem], None],
    ) -> None:
        super().__init__(uid, records, caches, own_writes)
        self._caches = caches
        self._on_expiry = on_expiry
        self._max_hold: float = 0
        self._fields = HELD_FIELDS
        self._is_needed: Callable[[Kind, Obj], bool] = lambda kind, obj: False
        self._watches: dict[_KindInNamespace, Subscription] = {}
        self._refused: dict[_KindInNamespace, float] = {}
        self._left: set[Ref] = set()
        """Objects that were held for onDelete and then left the selector."""
        self._opening = asyncio.Lock()
        self._queue: WorkQueue[_KindInNamespace | Ref] = WorkQueue(
            self._work, concurrency=_AT_ONCE, name="holds"
        )
        self._queue.start()

    def configure(
        self, identity: str, fields: Fields, is_needed: Callable[[Kind, Obj], bool], max_hold: float
    ) -> None:
        """For a new spec. `is_needed` says whether onDelete has yet to run for an object.

        It looks only at `fields`. `identity` is the user that the rule acts as.
        `max_hold` is in seconds.
        """
        self.identity = identity
        self._fields = HELD_FIELDS | fields
        self._is_needed = is_needed
        self._max_hold = max_hold
        self._refused.clear()
        self.review_all()

    def review_all(self) -> None:
        """Watching afresh looks at every object again."""
        self._close_watches()
        for resource, namespace in self._records.group(_FINALIZED):
            self._queue.add((resource, namespace))

    async def stop(self) -> None:
        await self._queue.stop(grace=5)
        self._close_watches()

    def _close_watches(self) -> None:
        while self._watches:
            self._watches.popitem()[1].close()

    async def hold(self, kind: Kind, obj: Obj, namespace: str) -> None:
        """For onDelete. It has the rule's own rights, and so holds only what the rule may write."""
        if self.finalizer in finalizers_of(obj) or is_terminating(obj):
            return
        if not await self._prepare_scope(kind, namespace, made=False):
            grant = how_to_grant("patch", kind.plural, kind.group, namespace)
            raise Problem("Forbidden", f"onDelete needs to put on a finalizer; {grant}")
        await add_finalizer(self._writer(self.identity), kind, obj, self.finalizer)

    async def finalizer_for(self, ref: Ref, usual_namespace: str) -> str | None:
        """For what CREATE makes, or a stated Job; None if nobody could take it off again."""
        wide = usual_namespace if ref.namespace == usual_namespace else ""
        for namespace in dict.fromkeys((wide, ref.namespace)):
            if await self._prepare_scope(ref.kind, namespace, made=True):
                return self.finalizer
        return None

    def review(self, ref: Ref) -> None:
        """Whether the object is still needed may have changed."""
        self._queue.add(ref)

    async def _prepare_scope(self, kind: Kind, namespace: str, *, made: bool) -> bool:
        """Watches the kind there and stores that in the ledger, which must precede any finalizer.

        False if neither the operator nor the rule may watch and patch it. `made` says that the
        finalizer is for an object that CREATE makes.
        """
        scope = (kind.resource, namespace)
        if scope not in self._watches:
            if self._refused.get(scope, 0) > time.monotonic() and made:
                return False
            if not await self._watch(kind, namespace):
                self._refused[scope] = time.monotonic() + _ASK_AGAIN_SECONDS
                return False
        if self._records.get(_FINALIZED, scope) and not self._opening.locked():
            return True
        async with self._opening:  # another run's record may still be on its way
            known = self._records.get(_FINALIZED, scope)
            if known is None or (made and not known):
                self._records.put(_FINALIZED, scope, made)
                try:
                    await self._records.flush()
                except BaseException:
                    self._records.put(_FINALIZED, scope, known)
                    raise
        return True

    async def _watch(self, kind: Kind, namespace: str) -> bool:
        scope = (kind.resource, namespace)

        def lost(_: Exception) -> None:
            self._watches.pop(scope, None)
            self._queue.add(scope)

        async with self._opening:
            for identity in self._identities:
                client, ref = self._caches.client(identity), Ref(kind, namespace, "")
                if scope not in self._watches and await client.is_allowed("patch", ref):
                    fields = self._fields | READINESS_FIELDS if is_job(kind) else self._fields
                    selection = Selection(kind, namespace, fields=fields)
                    try:
                        subscription = await self._caches.subscribe(
                            selection, partial(self._saw, kind), lost, identity
                        )
                    except Forbidden:
                        continue
                    self._watches[scope] = subscription
        return scope in self._watches

    def _saw(self, kind: Kind, old: Obj | None, new: Obj | None, listed: bool) -> None:
        if new and self.finalizer in finalizers_of(new):
            left = bool(old and self._is_needed(kind, old))
            if is_terminating(new) or not self._is_needed(kind, new):
                ref = Ref.to(kind, new)
                if left and not is_terminating(new):
                    self._left.add(ref)
                if is_terminating(new) or not self._stays_on(ref):
                    self._queue.add(ref)

    def _stays_on(self, ref: Ref) -> bool:
        """Whether CREATE may have put it, and so it stays until the object is deleted."""
        made = (self._records.get(_FINALIZED, scope) for scope in _scopes_of(ref))
        return any(made) and ref not in self._left

    async def _work(self, key: _KindInNamespace | Ref) -> None:
        if isinstance(key, Ref):
            return await self._release_if_due(key)
        ref = await locate((*key, ""), self._caches.live())
        if ref and not await self._watch(ref.kind, ref.namespace):
            raise Forbidden(f"cannot watch {ref.kind.resource} to release finalizers")
        return None

    async def _release_if_due(self, ref: Ref) -> None:
        watch = next(filter(None, map(self._watches.get, _scopes_of(ref))), None)
        obj = watch.get(ref.namespace, ref.name) if watch else None
        if not obj or self.finalizer not in finalizers_of(obj):
            self._left.discard(ref)
            return
        needed = self._is_needed(ref.kind, obj)
        if not is_terminating(obj):
            if needed or self._stays_on(ref):
                return
        elif needed and clock.now() < (until := deletion_began(obj) + self._max_hold):
            self._queue.add_at(ref, until)
            return
        if is_job(ref.kind):
            await store_result(self._records, obj)
        await remove_finalizers(self, ref.kind, obj, [self.finalizer])
        self._left.discard(ref)
        self._queue.forget(ref)
        if needed:
            message = (
                f"released {ref} after {self._max_hold:g}s although onDelete has not succeeded"
            )
            self._on_expiry(ref, obj, Problem("HoldExpired", message, public=message))
