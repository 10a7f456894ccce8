"""Adding and removing finalizers without disturbing anyone else's.

A merge patch replaces the whole list, so both raise Stale if the object has changed. It must
have been read with `metadata.finalizers`.
"""

from collections.abc import Collection

from kubewright.model.changes import Patch, Writer
from kubewright.model.errors import Stale
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, finalizers_of, is_terminating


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


async def _set(writer: Writer, kind: Kind, obj: Obj, finalizers: list[str]) -> Obj | None:
    patch = {"metadata": {"finalizers": finalizers or None}}
    return (await writer.write(Patch(ref=Ref.to(kind, obj), patch=patch, before=obj))).after
