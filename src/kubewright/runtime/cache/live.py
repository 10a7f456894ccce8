"""Reading from the API server itself, where a cache's lag would do harm."""

from collections.abc import Callable
from typing import NamedTuple

from kubewright.model.kinds import Catalog, Kind
from kubewright.model.reader import Reader, Selection, Table
from kubewright.model.schema.types import Schema
from kubewright.runtime.cache.caches import Caches


class FreshReader:
    """Asks the API server anew each time, so it sees every write.

    Each read is repeated on `tracked`, if that is given, so that a later change still causes a run.
    """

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


class NeedsLiveReads(BaseException):
    """A run that read from caches must decide again on live reads. Not for reconcilers to catch."""


class Reads(NamedTuple):
    """Where a run has read, and a way to ask the API server itself."""

    current: Reader
    is_live: bool
    """Whether the decision that is being carried out rests on no cache."""
    live: Callable[[], Reader]

    def insist_on_live(self) -> None:
        """Before a step that a lagging cache must not cause, such as a delete."""
        if not self.is_live:
            raise NeedsLiveReads
