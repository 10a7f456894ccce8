"""Reading from the API server itself, where a cache's lag would do harm."""

from kubewright.model.kinds import Catalog, Kind
from kubewright.model.reader import Reader, Selection, Table
from kubewright.model.schemas import Schema
from kubewright.runtime.cache.caches import Caches


class FreshReader:
    """Asks anew each time, so it sees every write. `tracked` still hears what was read."""

    def __init__(self, caches: Caches, tracked: Reader | None = None) -> None:
        self._caches = caches
        self._tracked = tracked

    async def catalog(self, *, refresh: bool = False) -> Catalog:
        return await self._caches.client().catalog(refresh)

    async def schema(self, kind: Kind, *, refresh: bool = False) -> Schema | None:
        return await self._caches.client().schema(kind, refresh=refresh)

    async def open(self, selection: Selection) -> Table:
        if self._tracked:
            (await self._tracked.open(selection)).all()
        return await self._caches.live().open(selection)
