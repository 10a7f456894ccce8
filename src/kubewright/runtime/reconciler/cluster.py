"""The typed view of a cluster that reconcilers, scripts and tests work with."""

import builtins
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from functools import partial
from subprocess import CompletedProcess
from typing import Any, Protocol, TypeVar

from kubewright.model.changes import Create, Delete, Patch
from kubewright.model.copies import copied_metadata
from kubewright.model.errors import Invalid
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, name_of, owner_reference
from kubewright.model.reader import Index, Reader, Selection, Table, read_one
from kubewright.model.schema.sensitivity import is_sensitive
from kubewright.model.values.patches import patch_between
from kubewright.model.values.selectors import Selector
from kubewright.runtime.cache.live import NeedsLiveReads
from kubewright.runtime.controller.outcomes import Waiting
from kubewright.runtime.ownership.marks import OPERATOR_MANAGER
from kubewright.runtime.reconciler.effects import EffectWriter
from kubewright.runtime.resources.models import (
    LabelSelector,
    Resource,
    Status,
    Typed,
    kind_of,
    served_as,
)
from kubewright.runtime.telemetry.notifications import Rows, notification, post

T = TypeVar("T", bound=Typed)
WithStatus = TypeVar("WithStatus", bound=Resource[Any, Any])
R = TypeVar("R")

_NOT_INDEXED = object()
"""The key of the objects for which a user's index function raised."""


def locate(kind: Kind, name: str, namespace: str) -> Ref:
    if kind.namespaced and not namespace:
        raise Invalid(f"{kind} {name} needs a namespace")
    return Ref(kind, namespace if kind.namespaced else "", name)


class Owned(Protocol):
    """What a reconciler's run states besides its outcome. Both give the object as it stands."""

    @property
    def overrides(self) -> tuple[type[Typed], ...]: ...

    async def apply_now(self, child: Typed, *, runs_once: bool = False) -> Obj: ...

    async def override(self, ref: Ref, obj: Obj, fields: Obj) -> Obj: ...


class Cluster:
    """Reads and writes objects as Python classes.

    In a reconciler, reads are cached, and a change in their answer runs it again. A read that
    fails raises: it is never empty. Writes take effect at once, and raise Stale if the object has
    changed since it was read.
    """

    def __init__(
        self,
        reader: Reader,
        writer: EffectWriter,
        namespace: str,
        *,
        live: bool = True,
        owned: Owned | None = None,
        secrets_read: dict[Ref, Obj] | None = None,
    ) -> None:
        """`live` says that `reader` asks the API server and not a cache.

        Only a reconciler's view has `owned` and `secrets_read`. The latter collects each
        Secret as it was first read, so that a child is later written over that version only.
        """
        self._owned = owned
        self._secrets_read = secrets_read
        self._reader = reader
        self._writer = writer
        self._live = live
        self.namespace = namespace
        """Used where none is given. In a reconciler, that of the object being reconciled."""

    async def get(self, kind: type[T], name: str, namespace: str | None = None) -> T | None:
        ref = await self._locate(kind, name, namespace)
        found = await read_one(self._reader, ref)
        return None if found is None else _typed(kind, self._noted(ref.kind, found))

    async def need(self, kind: type[T], name: str, namespace: str | None = None) -> T:
        """As `get`, but raises Waiting, with a reason like SecretNotFound, if there is none."""
        found = await self.get(kind, name, namespace)
        if found is None:
            raise Waiting(f"{kind.__name__}NotFound", f"there is no {kind.__name__} {name}")
        return found

    async def list(
        self,
        kind: type[T],
        namespace: str | None = None,
        *,
        labels: Mapping[str, str] | LabelSelector | None = None,
    ) -> builtins.list[T]:
        """In namespace and name order. The namespace "" means all of them."""
        selector = (
            Selector.parse(labels.to_dict())
            if isinstance(labels, LabelSelector)
            else Selector.equal_to(labels or {})
        )
        served, table = await self._open(kind, namespace, selector)
        return [_typed(kind, self._noted(served, obj)) for obj in table.all()]

    async def find(
        self,
        kind: type[T],
        index: Callable[[Obj], Hashable],
        key: Hashable,
        namespace: str | None = None,
    ) -> builtins.list[T]:
        """As `list`, but only the objects for which `index(obj)` is `key`.

        The cache keeps an index for each function, so pass the same one each time. A reconciler
        runs again only for changes to the objects of that key.
        """
        served, table = await self._open(kind, namespace, Selector())
        by_key = Index(index, partial(_keys, index))
        for obj in table.find(by_key, _NOT_INDEXED):
            hash(index(obj))  # raises here, so that a failure never looks like "none"
        return [_typed(kind, self._noted(served, obj)) for obj in table.find(by_key, key)]

    async def serves(self, kind: type[Typed]) -> bool:
        """Whether the cluster had this kind at the last discovery. It makes no request for that."""
        return served_as(kind, await self._reader.catalog()) is not None

    def insist_on_live_reads(self) -> None:
        """Starts a run on cached reads again on live ones. For steps that lag must not cause."""
        if not self._live:
            raise NeedsLiveReads

    async def apply(self, child: T) -> T:
        """Applies a child now, as if the outcome listed it, and returns it as it stands."""
        return child.from_dict(await self._in_reconciler().apply_now(child))

    async def run_once(self, job: T) -> T:
        """As `apply`, but a Job that has ended is not made again until it is stated otherwise.

        If it has gone since, what is returned still tells how it ended.
        """
        return job.from_dict(await self._in_reconciler().apply_now(job, runs_once=True))

    async def override(self, obj: T, fields: Obj) -> T:
        """Takes these fields from their manager, until a Ready run no longer states them."""
        if not isinstance(obj, self._in_reconciler().overrides):
            raise Invalid(f"add {type(obj).__name__} to the reconciler's `overrides`")
        ref = await self._ref(obj)
        return obj.from_dict(await self._in_reconciler().override(ref, obj.to_dict(), fields))

    async def notify(
        self, secret: Typed, title: str, rows: Sequence[Mapping[str, Any]], *, hosts: Sequence[str]
    ) -> None:
        """An effect: posts the rows to the `url` in the Secret, if its host is in `hosts`."""
        shown = Rows()
        shown.add(rows, len(rows))
        body = notification(title, shown)
        await self.effect("notify", partial(post, secret.to_dict(), body, hosts))

    def _in_reconciler(self) -> Owned:
        if self._owned is None:
            raise Invalid("only a reconciler has children to apply, or overrides")
        return self._owned

    async def create(self, obj: T, *, owner: Typed | None = None) -> T:
        """Makes an object that is never repaired or pruned. Raises AlreadyExists.

        Kubernetes deletes it with its `owner`.
        """
        ref = await self._ref(obj)
        body: Obj = obj.to_dict() | {"kind": ref.kind.name}
        body.pop("status", None)
        body["metadata"] = copied_metadata(body["metadata"])
        if owner is not None:
            served = await kind_of(type(owner), self._reader)
            reference = owner_reference(owner.to_dict() | {"kind": served.name}, ref.namespace)
            if reference is None:
                raise Invalid(f"{ref} needs an owner that exists, and is not in another namespace")
            body["metadata"]["ownerReferences"] = [reference | {"controller": True}]
        return await self._commit(obj, Create(ref=ref, body=body))

    async def validate(self, obj: Typed) -> None:
        """Raises what the API server would if asked to create it, and changes nothing."""
        await self._writer.rehearse(Create(ref=await self._ref(obj), body=obj.to_dict()))

    async def patch(self, obj: T, patch: Obj) -> T:
        """A JSON merge patch, in which None removes a field."""
        manager = OPERATOR_MANAGER if self._owned else None
        change = Patch(ref=await self._ref(obj), patch=patch, before=obj.to_dict(), manager=manager)
        return await self._commit(obj, change)

    async def save_status(self, obj: WithStatus, status: Status) -> WithStatus:
        """Stores the status's own fields now: do so before an effect that must not repeat."""
        shared = set(Status.model_fields)
        before, after = (
            each.model_dump(mode="json", exclude_none=True, exclude=shared)
            for each in (obj.status, status)
        )
        # Sent back as read, since the server refuses any that an earlier CRD left incomplete.
        conditions = {each.type: each.to_dict() for each in obj.status.conditions}
        patch = patch_between(before, after) | {"conditions": list(conditions.values())}
        return await self.patch(obj, {"status": patch})

    async def delete(self, obj: Typed) -> None:
        """A cache may lag, so a reconciler that gets here is first run again on live reads."""
        if obj.terminating:
            return
        self.insist_on_live_reads()
        await self._write(Delete(ref=await self._ref(obj), before=obj.to_dict()))

    async def effect(self, name: str, action: Callable[[], Awaitable[R]]) -> R:
        """Changes something outside the cluster. A dry run logs the name and goes no further."""
        return await self._writer.perform(name, action)

    async def exec(
        self, pod: Typed, command: Sequence[str], *, container: str = ""
    ) -> CompletedProcess[str]:
        """Runs a program in a pod, with no shell, as an effect. Raises if it cannot be started."""
        return await self._writer.execute(await self._ref(pod), container, command)

    def event(self, obj: Typed, reason: str, note: str, *, warning: bool = False) -> None:
        self._writer.event(obj.to_dict(), reason, note, warning=warning)

    async def _open(
        self, kind: type[Typed], namespace: str | None, labels: Selector
    ) -> tuple[Kind, Table]:
        served = await kind_of(kind, self._reader)
        where = self.namespace if namespace is None else namespace
        selection = Selection(served, where if served.namespaced else "", labels=labels)
        return served, await self._reader.open(selection)

    async def _locate(self, kind: type[Typed], name: str, namespace: str | None) -> Ref:
        return locate(await kind_of(kind, self._reader), name, namespace or self.namespace)

    async def _ref(self, obj: Typed) -> Ref:
        return await self._locate(type(obj), obj.name, obj.namespace)

    async def _commit(self, obj: T, change: Create | Patch) -> T:
        after = await self._write(change)
        return obj if after is None else obj.from_dict(after)

    def _noted(self, kind: Kind, obj: Obj) -> Obj:
        if self._secrets_read is not None and is_sensitive(kind):
            self._secrets_read.setdefault(Ref.to(kind, obj), obj)
        return obj

    async def _write(self, change: Create | Patch | Delete) -> Obj | None:
        if self._secrets_read:
            self._secrets_read.pop(change.ref, None)
        return (await self._writer.write(change)).after


def _keys(index: Callable[[Obj], Hashable], obj: Obj) -> set[Hashable]:
    """It runs inside a watch that other readers share, so it must not raise."""
    try:
        return {index(obj)}
    except Exception:
        return {_NOT_INDEXED}


def _typed(kind: type[T], obj: Obj) -> T:
    try:
        return kind.from_dict(obj)
    except Invalid as error:
        raise Invalid(f"{kind.__name__} {name_of(obj)}: {error}") from None


def reader_of(cluster: Cluster) -> Reader:
    """For the parts of Kubewright that read on a user's behalf."""
    return cluster._reader
