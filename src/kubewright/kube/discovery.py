"""Learning which kinds a server offers, and which fields they have."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from kubewright.kube.decoding import decode
from kubewright.kube.flight import Flight
from kubewright.kube.openapi import Packed, pack, shapes_of_document, unpack
from kubewright.kube.paths import api_path
from kubewright.kube.storage import DiskCache
from kubewright.kube.transport import JSON
from kubewright.model.errors import ApiError, NotFound
from kubewright.model.kinds import Catalog, Kind, Shape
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


class _Components(msgspec.Struct):
    schemas: dict[str, Any] = {}


class _OpenApi(msgspec.Struct):
    components: _Components = msgspec.field(default_factory=_Components)


class Discovery:
    def __init__(self, fetch: Callable[[str, str], Awaitable[bytes]], disk: DiskCache) -> None:
        """`fetch` takes a path and an Accept header."""
        self._fetch = fetch
        self._disk = disk
        self._catalog: Catalog | None = None
        self._catalog_flight = Flight[Catalog]()
        self._shapes: dict[str, Shape] = {}
        self._shape_flights: dict[str, Flight[Shape]] = defaultdict(Flight)

    async def catalog(self, refresh: bool) -> Catalog:
        if not refresh:
            if self._catalog is None and (found := self._disk.read(_CATALOG, _Found)):
                self._catalog = Catalog(found.kinds.values(), found.unavailable)
            if self._catalog is not None:
                return self._catalog
        return await self._catalog_flight.share(self._discover)

    async def shape(self, kind: Kind) -> Shape:
        path = api_path(kind)
        if path not in self._shapes:
            with suppress(IndexError):
                self._shapes[path] = unpack(self._disk.read(path, Packed) or [])
        shapes = self._shapes.get(path, {})
        if kind.name not in shapes:  # a new CRD's schema is published a moment after its kind
            shapes = await self._shape_flights[path].share(lambda: self._read_schemas(kind))
        return shapes.get(kind.name, {})

    async def _read_schemas(self, kind: Kind) -> Shape:
        path = api_path(kind)
        try:
            answer = await self._fetch(f"/openapi/v3{path}", JSON)
        except NotFound:
            return {}
        if not answer:  # the last CRD of its group has just been deleted
            return {}
        document = decode(answer, _OpenApi)
        shapes = self._shapes[path] = shapes_of_document(document.components.schemas, kind)
        self._disk.write(path, pack(shapes))
        return shapes

    async def _discover(self) -> Catalog:
        found = _Found({}, set())
        for root in await self._get_all(["/api", "/apis"], AGGREGATED + JSON):
            if isinstance(root, ApiError):
                raise root
            if root.get("kind") == "APIGroupDiscoveryList":
                _read_aggregated(root, found)
            else:
                await self._ask_each_version(root, found)
        self._shapes.clear()
        self._disk.clear()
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
