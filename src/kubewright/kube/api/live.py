"""A Reader that asks the API server."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from kubewright.kube.api.client import Client
from kubewright.kube.single_flight import SingleFlight
from kubewright.model.errors import Forbidden
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj
from kubewright.model.reader import (
    ListTable,
    Selection,
    Table,
    candidates,
)
from kubewright.model.schema.types import Schema

NARROW_READS = 8
"""How many names, or namespaces, are read one at a time before one list serves the rest."""


class LiveReader:
    """A snapshot for one statement: it reads nothing twice.

    A query opens selections row by row. Once it has asked for many names in a namespace, or
    for many namespaces, one wider list answers the rest, if this identity may read it.
    """

    def __init__(self, client: Client, progress: Callable[[Kind, int], None] | None = None) -> None:
        """`progress` is told a list's kind and its number of objects so far."""
        self._client = client
        self._progress = progress
        self._tables: dict[Selection, Table] = {}
        self._flights: dict[Selection, SingleFlight[Table]] = defaultdict(SingleFlight)
        self._parts_asked: dict[Selection, set[Hashable]] = defaultdict(set)
        self._forbidden: set[Selection] = set()

    async def catalog(self, *, refresh: bool = False) -> Catalog:
        return await self._client.catalog(refresh)

    async def schema(self, kind: Kind, *, refresh: bool = False) -> Schema | None:
        return await self._client.schema(kind, refresh=refresh)

    async def open(self, selection: Selection) -> Table:
        if selection in self._tables:
            return self._tables[selection]
        return await self._flights[selection].share(partial(self._fill, selection))

    async def _fill(self, selection: Selection) -> Table:
        objects = await self._from_wider(selection)
        if objects is None:
            objects = await self._read(selection)
        table = self._tables[selection] = ListTable(filter(selection.matches, objects))
        del self._flights[selection]
        return table

    async def _from_wider(self, selection: Selection) -> Sequence[Obj] | None:
        for wider, part in _wider_selections(selection):
            asked = self._parts_asked[wider]
            asked.add(part)
            worthwhile = len(asked) > NARROW_READS or wider in self._tables
            if worthwhile and wider not in self._forbidden:
                try:
                    return candidates(await self.open(wider), selection)
                except Forbidden:
                    self._forbidden.add(wider)
        return None

    async def _read(self, selection: Selection) -> Sequence[Obj]:
        if ref := selection.ref:
            obj = await self._client.get(ref, selection.needs)
            return [obj] if obj else []
        on_page = partial(self._progress, selection.kind) if self._progress else None
        return (await self._client.list(selection, on_page=on_page)).items


def _wider_selections(selection: Selection) -> Iterator[tuple[Selection, Hashable]]:
    """The lists that contain this selection, widest first, each with the part that it is."""
    if not selection.kind.listable:
        return
    unnamed = selection
    if selection.name is not None:
        unnamed = Selection(selection.kind, selection.namespace, fields=selection.needs)
    if selection.namespace:
        yield replace(unnamed, namespace=""), selection.namespace
    if selection.name is not None:
        yield unnamed, selection.name
