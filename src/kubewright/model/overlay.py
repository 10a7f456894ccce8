"""A reader that shows some objects otherwise than its base does."""

from collections.abc import Hashable, Mapping, Sequence

from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, Ref, key_of
from kubewright.model.reader import Index, ListTable, Reader, Selection, Table
from kubewright.model.schema.types import Schema


class Overlay:
    """`objects` take the place of the base's; None hides one."""

    def __init__(self, base: Reader, objects: Mapping[Ref, Obj | None]) -> None:
        self._base = base
        self._objects = objects

    async def catalog(self, *, refresh: bool = False) -> Catalog:
        return await self._base.catalog(refresh=refresh)

    async def schema(self, kind: Kind, *, refresh: bool = False) -> Schema | None:
        return await self._base.schema(kind, refresh=refresh)

    async def open(self, selection: Selection) -> Table:
        base = await self._base.open(selection)
        only = selection.ref
        refs = [only] if only else [ref for ref in self._objects if ref.kind == selection.kind]
        mine = {ref[1:]: self._objects[ref] for ref in refs if ref in self._objects}
        if not mine:
            return base
        shown = ListTable(obj for obj in mine.values() if obj and selection.matches(obj))
        return _OverlaidTable(base, shown, set(mine))


class _OverlaidTable:
    def __init__(self, base: Table, shown: Table, hidden: set[tuple[str, str]]) -> None:
        self._base = base
        self._shown = shown
        self._hidden = hidden

    def all(self) -> Sequence[Obj]:
        return self._merged(self._base.all(), self._shown.all())

    def find(self, index: Index, key: Hashable) -> Sequence[Obj]:
        return self._merged(self._base.find(index, key), self._shown.find(index, key))

    def _merged(self, base: Sequence[Obj], shown: Sequence[Obj]) -> list[Obj]:
        kept = [obj for obj in base if key_of(obj) not in self._hidden]
        return sorted([*kept, *shown], key=key_of) if shown else kept
