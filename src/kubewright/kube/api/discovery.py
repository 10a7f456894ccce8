"""Learning which kinds a server offers."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator

import msgspec

from kubewright.kube.api.transport import JSON
from kubewright.kube.decoding import decode
from kubewright.kube.single_flight import SingleFlight
from kubewright.kube.storage import DiskCache
from kubewright.model.errors import KubewrightError
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj

AGGREGATED = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_CATALOG = "catalog"


class _Found(msgspec.Struct):
    kinds: dict[str, Kind]
    unavailable: set[str]


class Discovery:
    """One server's catalog, kept in memory and on disk until a caller asks for a refresh."""

    def __init__(self, fetch: Callable[[str, str], Awaitable[bytearray]], disk: DiskCache) -> None:
        """`fetch` takes a path and an Accept header."""
        self._fetch = fetch
        self._disk = disk
        self._catalog: Catalog | None = None
        self._catalog_flight = SingleFlight[Catalog]()

    async def catalog(self, refresh: bool) -> Catalog:
        if not refresh:
            recent = self._catalog is None and self._disk.is_recent(_CATALOG)
            if recent and (found := self._disk.read(_CATALOG, _Found)):
                self._catalog = Catalog(found.kinds.values(), found.unavailable)
            if self._catalog is not None:
                return self._catalog
        return await self._catalog_flight.share(self._discover)

    async def _discover(self) -> Catalog:
        found = _Found({}, set())
        requests = (self._fetch(path, f"{AGGREGATED},{JSON}") for path in ("/api", "/apis"))
        for answer in await asyncio.gather(*requests, return_exceptions=True):
            if isinstance(answer, BaseException):
                raise answer
            _read_groups(decode(answer, Obj), found)
        self._disk.write(_CATALOG, found)
        self._catalog = Catalog(found.kinds.values(), found.unavailable)
        return self._catalog


def _read_groups(root: Obj, found: _Found) -> None:
    if root.get("kind") != "APIGroupDiscoveryList":
        raise KubewrightError(
            "this cluster has no aggregated discovery; Kubewright needs Kubernetes 1.31 or later"
        )
    for entry in root.get("items") or ():
        group = entry.get("metadata", {}).get("name", "")
        # Versions come best first, so each resource keeps the best that serves it.
        for version in entry.get("versions") or ():
            if version.get("freshness") == "Stale":
                found.unavailable.add(group or "core")
                continue
            for kind in _kinds(group, version["version"], version.get("resources") or []):
                found.kinds.setdefault(kind.resource, kind)


def _kinds(group: str, version: str, resources: list[Obj]) -> Iterator[Kind]:
    for resource in resources:
        # An entry with no kind only carries subresources.
        if name := (resource.get("responseKind") or {}).get("kind"):
            below = [each["subresource"] for each in resource.get("subresources") or ()]
            yield Kind(
                group,
                version,
                name,
                resource["resource"],
                namespaced=resource["scope"] == "Namespaced",
                singular=resource.get("singularResource", ""),
                short_names=tuple(resource.get("shortNames") or ()),
                has_status="status" in below,
                listable="list" in (resource.get("verbs") or ()),
                watchable="watch" in (resource.get("verbs") or ()),
            )
