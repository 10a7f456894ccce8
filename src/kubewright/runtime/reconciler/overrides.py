"""The fields that a reconciler overrides for one owner, recorded on the objects that have them.

The record is not on the owner, whose author could then have any value "given back".
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec

from kubewright.model.changes import Patch, Writer
from kubewright.model.objects import Obj, Ref, annotations_of, uid_of
from kubewright.model.reader import Index, Reader, Selection, read_one
from kubewright.model.values.patches import short_digest
from kubewright.runtime.ownership.marks import OPERATOR_MANAGER
from kubewright.runtime.ownership.overrides import Overridden, Overrides

_PREFIX = "kubewright.dev/override-"
_BY_OWNER = Index(_PREFIX, lambda obj: [k for k in annotations_of(obj) if k.startswith(_PREFIX)])


class AnnotatedOverrides(Overrides):
    """The annotation holds the object's uid too, since a copy of the object would have it."""

    def __init__(
        self, reconciler: str, owner: Ref, writer: Writer, live: Callable[[], Reader]
    ) -> None:
        short = short_digest([reconciler, owner.namespace, owner.name])
        super().__init__(writer, f"{reconciler[:100]}/{short}", live)
        self._annotation = _PREFIX + short

    def _recorded(self, ref: Ref, obj: Obj) -> list[Overridden]:
        with suppress(KeyError, msgspec.DecodeError):
            text = annotations_of(obj)[self._annotation]
            uid, fields = msgspec.json.decode(text, type=tuple[str, list[Overridden]])
            return fields if uid == uid_of(obj) else []
        return []

    async def _record(self, ref: Ref, obj: Obj, fields: list[Overridden]) -> Obj:
        text = msgspec.json.encode([uid_of(obj), fields]).decode() if fields else None
        patch = {"metadata": {"annotations": {self._annotation: text}}}
        change = Patch(ref=ref, patch=patch, before=obj, manager=OPERATOR_MANAGER)
        return (await self._writer.write(change)).after or obj

    async def surplus(self, reader: Reader, selections: Sequence[Selection]) -> list[Ref]:
        """The objects with a field that is overridden, and that this run has not stated."""
        found = []
        for selection in selections:
            for obj in (await reader.open(selection)).find(_BY_OWNER, self._annotation):
                ref = Ref.to(selection.kind, obj)
                if not all(self.is_wanted(ref, each) for each in self._recorded(ref, obj)):
                    found.append(ref)
        return found

    async def give_back_surplus(self, reader: Reader, selections: Sequence[Selection]) -> None:
        for ref in await self.surplus(reader, selections):
            if obj := await read_one(self._live(), ref):
                await self.give_back(ref, obj)
