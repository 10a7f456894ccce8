"""A rule's finalizers. They are released whether or not the rule itself can run."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from kubewright.language.values.times import Time
from kubewright.model.changes import Writer
from kubewright.model.errors import Forbidden, NotFound, Stale
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, finalizers_of, is_terminating
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.operators.dynamic.controller.report import Report
from kubewright.operators.dynamic.problems import Problem, how_to_grant
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites
from kubewright.operators.dynamic.state.ownership import locate
from kubewright.operators.dynamic.state.records import Records
from kubewright.runtime.cache.caches import Caches, Subscription
from kubewright.runtime.controller.finalizers import add_finalizer, remove_finalizers
from kubewright.runtime.controller.queue import WorkQueue
from kubewright.runtime.process.installation import NAMESPACES

RULE_FINALIZER = "kubewright.dev/rule"
"""Keeps a deleted rule until its own finalizers are released."""
UPSTREAM_FINALIZER = "dynamicoperator.cyphernetes-operator.cyphernet.es/finalizer"
FINALIZER_MANAGER = "kubewright-finalizers"
"""A field manager of their own, so that managedFields never shows them as a change of content."""

_FINALIZED = ("finalized",)
"""Resource and namespace (empty for all) where our finalizer may be -> whether CREATE put it."""
HELD_FIELDS = Fields.of("metadata.finalizers", "metadata.deletionGracePeriodSeconds")
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_ASK_AGAIN_SECONDS = 60
_AT_ONCE = 16

Scope = tuple[str, str]


def deletion_began(obj: Obj) -> float:
    """A pod's deletionTimestamp is the end of its grace period, not the start."""
    metadata = obj["metadata"]
    deadline = Time.parse(metadata.get("deletionTimestamp") or "")
    if not deadline:
        return time.time()
    return float(deadline.seconds - (metadata.get("deletionGracePeriodSeconds") or 0))


def _scopes_of(ref: Ref) -> tuple[Scope, Scope]:
    return (ref.kind.resource, ref.namespace), (ref.kind.resource, "")


class Releaser:
    """Takes one rule's finalizer off objects. It needs no watch, and so no running operator."""

    def __init__(
        self,
        uid: str,
        records: Records,
        live: Callable[[str], Reader],
        writer: Callable[[str], Writer],
        own_writes: OwnFinalizerWrites,
    ) -> None:
        """`live` and `writer` take an identity, as those of `Caches` do."""
        self.finalizer = f"kubewright.dev/{uid}"
        self._records = records
        self._live = live
        self._writer = writer
        self._own_writes = own_writes
        self._identities = [""]

    def fall_back_on(self, identity: str) -> None:
        self._identities = list(dict.fromkeys(["", identity]))

    async def release(self, kind: Kind, obj: Obj, name: str) -> None:
        """As the operator, whose rights outlast the rule's; failing that, as the rule."""
        for identity in self._identities:
            try:
                return await self._own_writes.record(
                    obj, remove_finalizers(self._writer(identity), kind, obj, [name])
                )
            except Forbidden:
                if identity == self._identities[-1]:
                    raise
        return None

    async def release_all(self) -> None:
        """From live lists: a finalizer that a cache had yet to show would stay for ever."""
        for scope in self._records.group(_FINALIZED):
            while not await self._release_in(*scope):
                pass

    async def _is_gone(self, namespace: str) -> bool:
        ref = Ref(NAMESPACES, "", namespace)
        try:
            return bool(namespace) and not await read_one(self._live(""), ref, IDENTITY)
        except Forbidden:
            return False

    async def _release_in(self, resource: str, namespace: str) -> bool:
        """False if an object changed meanwhile, so that the list must be made again."""
        ref = await locate((resource, namespace, ""), self._live(""))
        if ref is None:
            return True
        selection = Selection(ref.kind, namespace, fields=HELD_FIELDS)
        try:
            table = await self._live("").open(selection)
        except NotFound:
            return True
        except Forbidden:
            if await self._is_gone(namespace):  # and with it the rights that it gave
                return True
            table = await self._live(self._identities[-1]).open(selection)
        held = [obj for obj in table.all() if self.finalizer in finalizers_of(obj)]
        failures: list[BaseException] = []
        for start in range(0, len(held), _AT_ONCE):
            batch = (
                self.release(ref.kind, obj, self.finalizer)
                for obj in held[start : start + _AT_ONCE]
            )
            failures += filter(None, await asyncio.gather(*batch, return_exceptions=True))
        for failure in failures:
            if not isinstance(failure, Stale):
                raise failure
        return not failures


class Finalizers(Releaser):
    def __init__(
        self,
        uid: str,
        records: Records,
        caches: Caches,
        own_writes: OwnFinalizerWrites,
        report: Report,
        max_hold: float,
    ) -> None:
        writer = partial(caches.writer, manager=FINALIZER_MANAGER)
        super().__init__(uid, records, caches.live, writer, own_writes)
        self._caches = caches
        self._report = report
        self._max_hold = max_hold
        self._fields = HELD_FIELDS
        self._is_needed: Callable[[Kind, Obj], bool] = lambda kind, obj: False
        self._watches: dict[Scope, Subscription] = {}
        self._refused: dict[Scope, float] = {}
        self._left: set[Ref] = set()
        """Objects that were held for onDelete and then left the selector."""
        self._opening = asyncio.Lock()
        self._queue: WorkQueue[Scope | Ref] = WorkQueue(
            self._work, concurrency=_AT_ONCE, name="holds"
        )
        self._queue.start()

    def configure(
        self, identity: str, fields: Fields, is_needed: Callable[[Kind, Obj], bool]
    ) -> None:
        """`is_needed` says whether onDelete has yet to run for an object; it reads `fields`."""
        self.fall_back_on(identity)
        self._fields = HELD_FIELDS | fields
        self._is_needed = is_needed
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

    async def hold(self, kind: Kind, obj: Obj, namespace: str, identity: str) -> None:
        """Put on with the rule's own rights, so that it can hold only what it may write."""
        if self.finalizer in finalizers_of(obj) or is_terminating(obj):
            return
        if not await self._cover(kind, namespace, made=False):
            grant = how_to_grant("patch", kind.plural, kind.group, namespace)
            raise Problem("Forbidden", f"onDelete needs to put on a finalizer; {grant}")
        writer = self._writer(identity)
        await self._own_writes.record(obj, add_finalizer(writer, kind, obj, self.finalizer))

    async def finalizer_for(self, ref: Ref, usual_namespace: str) -> str | None:
        """None where nobody could take it off again: then the new object goes without."""
        wide = usual_namespace if ref.namespace == usual_namespace else ""
        for namespace in dict.fromkeys((wide, ref.namespace)):
            if await self._cover(ref.kind, namespace, made=True):
                return self.finalizer
        return None

    def review(self, ref: Ref) -> None:
        """Whether the object is still needed may have changed."""
        self._queue.add(ref)

    async def _cover(self, kind: Kind, namespace: str, *, made: bool) -> bool:
        """Before a finalizer goes anywhere, the place is watched and is in the ledger."""
        scope = (kind.resource, namespace)
        if scope not in self._watches:
            if self._refused.get(scope, 0) > time.monotonic() and made:
                return False
            if not await self._watch(kind, namespace):
                self._refused[scope] = time.monotonic() + _ASK_AGAIN_SECONDS
                return False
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
                if scope not in self._watches and await self._may_patch(identity, kind, namespace):
                    selection = Selection(kind, namespace, fields=self._fields)
                    try:
                        subscription = await self._caches.subscribe(
                            selection, partial(self._saw, kind), lost, identity
                        )
                    except Forbidden:
                        continue
                    self._watches[scope] = subscription
        return scope in self._watches

    async def _may_patch(self, identity: str, kind: Kind, namespace: str) -> bool:
        asked = {
            "verb": "patch",
            "group": kind.group,
            "resource": kind.plural,
            "namespace": namespace,
        }
        review = {"spec": {"resourceAttributes": asked}}
        answer = await self._caches.client(identity).request("POST", _REVIEWS, body=review)
        return bool(answer["status"]["allowed"])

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

    async def _work(self, key: Scope | Ref) -> None:
        if isinstance(key, Ref):
            return await self._settle(key)
        ref = await locate((*key, ""), self._caches.live())
        if ref and not await self._watch(ref.kind, ref.namespace):
            raise Forbidden(f"cannot watch {ref.kind.resource} to release finalizers")
        return None

    async def _settle(self, ref: Ref) -> None:
        watch = next(filter(None, map(self._watches.get, _scopes_of(ref))), None)
        obj = watch.get(ref.namespace, ref.name) if watch else None
        if not obj or self.finalizer not in finalizers_of(obj):
            self._left.discard(ref)
            return
        needed = self._is_needed(ref.kind, obj)
        if not is_terminating(obj):
            if needed or self._stays_on(ref):
                return
        elif needed and (remaining := deletion_began(obj) + self._max_hold - time.time()) > 0:
            self._queue.add_after(ref, remaining)
            return
        await self.release(ref.kind, obj, self.finalizer)
        self._left.discard(ref)
        self._queue.forget(ref)
        if needed:
            message = (
                f"released {ref} after {self._max_hold:g}s although onDelete has not succeeded"
            )
            self._report.failed(ref, Problem("HoldExpired", message))
