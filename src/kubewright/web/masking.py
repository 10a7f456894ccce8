"""Hides Secret values where they are read, so that no expression can bring them out."""

from collections.abc import Hashable, Sequence
from functools import partial

from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.overlay import Overlay
from kubewright.model.reader import Index, Reader, Selection, Table
from kubewright.model.schema.sensitivity import is_sensitive, redacted

HIDDEN = "(hidden)"


class Masked(Overlay):
    """Shows each Secret with its keys, and a placeholder for each value."""

    def __init__(self, base: Reader) -> None:
        super().__init__(base, {})

    async def open(self, selection: Selection) -> Table:
        table = await super().open(selection)
        return _MaskedTable(table, selection.kind) if is_sensitive(selection.kind) else table


class _MaskedTable:
    """A table whose objects are redacted as they are handed out."""

    def __init__(self, base: Table, kind: Kind) -> None:
        self._base = base
        self._masked = partial(redacted, kind, placeholder=HIDDEN)

    def all(self) -> Sequence[Obj]:
        return list(map(self._masked, self._base.all()))

    def find(self, index: Index, key: Hashable) -> Sequence[Obj]:
        return list(map(self._masked, self._base.find(index, key)))
