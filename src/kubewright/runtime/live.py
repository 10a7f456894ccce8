"""Reading from the API server itself, where a cache's lag would do harm."""

from kubewright.model.kinds import Catalog, Kind, Shape
from kubewright.model.reader import Reader, Selection, Table
from kubewright.runtime.cache import Caches


class FreshReader:
    """Asks anew each time, so it sees every write. `tracked` still hears what was read."""

    def __init__(self, caches: Caches, tracked: Reader | None = None) -> None:
        self._caches = caches
        self._tracked = tracked

    async def catalog(self, *, refresh: bool = False) -> Catalog:
        return await self._caches.client().catalog(refresh)

    async def shape(self, kind: Kind) -> Shape:
        return await self._caches.client().shape(kind)

    async def open(self, selection: Selection) -> Table:
        if self._tracked:
            (await self._tracked.open(selection)).all()
        return await self._caches.live().open(selection)
