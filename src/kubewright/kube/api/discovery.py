"""Learning which kinds a server offers."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator

import msgspec

from kubewright.kube.api.transport import JSON
from kubewright.kube.decoding import decode
from kubewright.kube.single_flight import SingleFlight
from kubewright.kube.storage import DiskCache
from kubewright.model.errors import ApiError
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj

AGGREGATED = "".join(
    f"{JSON};g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList,"
    for version in ("v2", "v2beta1")
)
_CATALOG = "catalog"


class _Found(msgspec.Struct):
    kinds: dict[str, Kind]
    unavailable: set[str]

    def add(self, kinds: Iterator[Kind]) -> None:
        """Versions are added best first, so each resource keeps the best that serves it."""
        for kind in kinds:
            self.kinds.setdefault(kind.resource, kind)


class Discovery:
    def __init__(self, fetch: Callable[[str, str], Awaitable[bytes]], disk: DiskCache) -> None:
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
        for root in await self._get_all(["/api", "/apis"], AGGREGATED + JSON):
            if isinstance(root, ApiError):
                raise root
            if root.get("kind") == "APIGroupDiscoveryList":
                _read_aggregated(root, found)
            else:
                await self._ask_each_version(root, found)
        self._disk.write(_CATALOG, found)
        self._catalog = Catalog(found.kinds.values(), found.unavailable)
        return self._catalog

    async def _ask_each_version(self, root: Obj, found: _Found) -> None:
        served = [("", version) for version in root.get("versions") or ()]
        for group in root.get("groups") or ():
            ranked = filter(None, [group.get("preferredVersion"), *group["versions"]])
            served += dict.fromkeys((group["name"], each["version"]) for each in ranked)
        paths = [
            f"/apis/{group}/{version}" if group else f"/api/{version}" for group, version in served
        ]
        for (group, version), answer in zip(served, await self._get_all(paths, JSON), strict=True):
            if isinstance(answer, ApiError):
                found.unavailable.add(group or "core")
            else:
                found.add(_legacy_kinds(group, version, answer.get("resources") or []))

    async def _get_all(self, paths: list[str], accept: str) -> list[Obj | ApiError]:
        async def get(path: str) -> Obj | ApiError:
            try:
                return decode(await self._fetch(path, accept), Obj)
            except ApiError as error:
                return error

        return await asyncio.gather(*map(get, paths))


def _read_aggregated(root: Obj, found: _Found) -> None:
    for entry in root.get("items") or ():
        group = entry.get("metadata", {}).get("name", "")
        for version in entry.get("versions") or ():
            if version.get("freshness") == "Stale":
                found.unavailable.add(group or "core")
            else:
                resources = version.get("resources") or []
                found.add(_aggregated_kinds(group, version["version"], resources))


def _aggregated_kinds(group: str, version: str, resources: list[Obj]) -> Iterator[Kind]:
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
            )


def _legacy_kinds(group: str, version: str, resources: list[Obj]) -> Iterator[Kind]:
    names = {resource["name"] for resource in resources}
    for resource in resources:
        if "/" not in resource["name"]:
            yield Kind(
                group,
                version,
                resource["kind"],
                resource["name"],
                namespaced=resource["namespaced"],
                singular=resource.get("singularName", ""),
                short_names=tuple(resource.get("shortNames") or ()),
                has_status=f"{resource['name']}/status" in names,
                listable="list" in (resource.get("verbs") or ()),
            )
