"""Adding and removing finalizers without disturbing anyone else's.

A merge patch replaces the whole list, so `add_finalizer` and `remove_finalizers` raise Stale if
the object has changed. It must have been read with `metadata.finalizers`.
"""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from kubewright.model.changes import Patch, Writer
from kubewright.model.clock import clock
from kubewright.model.errors import NotFound, Stale
from kubewright.model.fields import Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, finalizers_of, is_terminating, uid_of
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.runtime.cache.caches import Caches

FINALIZER_FIELDS = Fields.of("metadata.finalizers")
_AT_ONCE = 16


class Holder(Protocol):
    """Something that puts finalizers on objects, and takes them off when it is uninstalled."""

    async def release(self, caches: Caches, *, last: bool) -> None:
        """Called once its work has stopped. Unless `last`, other shards go on running."""


class KindHolder(NamedTuple):
    """A reconciler's finalizer, on the objects of its kind. An uninstall removes it with no
    cleanup.
    """

    kind: Kind
    namespace: str
    finalizer: str

    async def release(self, caches: Caches, *, last: bool) -> None:
        selection = Selection(self.kind, self.namespace if self.kind.namespaced else "")
        await release_all(caches.live, caches.writer(), selection, self.finalizer.__eq__)


def deletion_began(obj: Obj) -> float:
    """A pod's deletionTimestamp is the end of its grace period, not the start."""
    metadata = obj["metadata"]
    if not (deadline := metadata.get("deletionTimestamp")):
        return clock.now()
    grace: int = metadata.get("deletionGracePeriodSeconds") or 0
    return datetime.fromisoformat(deadline).timestamp() - grace


async def add_finalizer(writer: Writer, kind: Kind, obj: Obj, name: str) -> Obj:
    """The object as it now stands. One that is already terminating can take none."""
    if name in finalizers_of(obj) or is_terminating(obj):
        return obj
    after = await _set(writer, kind, obj, [*finalizers_of(obj), name])
    if after is None:
        raise Stale(f"{Ref.to(kind, obj)} is gone")
    return after


async def remove_finalizers(
    writer: Writer, kind: Kind, obj: Obj, names: Collection[str]
) -> Obj | None:
    """The object as it now stands, or None if that let it go."""
    kept = [name for name in finalizers_of(obj) if name not in names]
    return obj if kept == finalizers_of(obj) else await _set(writer, kind, obj, kept)


async def release_object(
    live: Callable[[], Reader], writer: Writer, kind: Kind, obj: Obj, is_ours: Callable[[str], bool]
) -> Obj | None:
    """As `remove_finalizers` for those that match, but reads the object again if it has changed.

    `live` makes a new reader for each try, since one reader gives the same answer for ever.
    """
    current: Obj | None = obj
    while current and uid_of(current) == uid_of(obj):
        with suppress(Stale):
            ours = list(filter(is_ours, finalizers_of(current)))
            return await remove_finalizers(writer, kind, current, ours)
        current = await read_one(live(), Ref.to(kind, obj))
    return None


async def release_all(
    live: Callable[[], Reader], writer: Writer, selection: Selection, is_ours: Callable[[str], bool]
) -> None:
    """The same for each selected object. One failure stops no other, and is raised at the end."""
    failures: list[BaseException] = []
    with suppress(NotFound):  # a kind that is no longer served holds nothing
        listed = (await live().open(replace(selection, fields=FINALIZER_FIELDS))).all()
        held = [obj for obj in listed if any(map(is_ours, finalizers_of(obj)))]
        for start in range(0, len(held), _AT_ONCE):
            batch = (
                release_object(live, writer, selection.kind, obj, is_ours)
                for obj in held[start : start + _AT_ONCE]
            )
            results = await asyncio.gather(*batch, return_exceptions=True)
            failures += (each for each in results if isinstance(each, BaseException))
        for failure in failures:
            raise failure


async def _set(writer: Writer, kind: Kind, obj: Obj, finalizers: list[str]) -> Obj | None:
    patch = {"metadata": {"finalizers": finalizers or None}}
    return (await writer.write(Patch(ref=Ref.to(kind, obj), patch=patch, before=obj))).after
