"""One server's schemas, fetched a group at a time and kept under the server's own hash."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import msgspec

from kubewright.kube.api.paths import api_path
from kubewright.kube.single_flight import SingleFlight
from kubewright.kube.storage import DiskCache
from kubewright.model.errors import ApiError, NotFound
from kubewright.model.kinds import Kind
from kubewright.model.schema.types import PackedSchemas, Schema

_NOT_MODIFIED = 304


class _Stored(msgspec.Struct):
    hash: str
    schemas: PackedSchemas


class _GroupSchemas(NamedTuple):
    hash: str = ""
    schemas: dict[str, Schema] = {}  # noqa: RUF012  nothing changes it


class SchemaCache:
    """Asks for a group's document only if its hash differs from that of the copy that it has."""

    def __init__(
        self, fetch: Callable[[str, str], Awaitable[tuple[bytes, str]]], disk: DiskCache
    ) -> None:
        """`fetch` takes a path and a known hash, and gives a body and its hash."""
        self._fetch = fetch
        self._disk = disk
        self._groups: dict[str, _GroupSchemas] = {}
        self._trusted: set[str] = set()
        self._trusts_disk = True
        self._flights: dict[str, SingleFlight[None]] = defaultdict(SingleFlight)

    def doubt_all(self) -> None:
        """Each group is confirmed with the server before it is used again."""
        self._trusted.clear()
        self._trusts_disk = False

    async def get(self, kind: Kind, refresh: bool) -> Schema | None:
        path = api_path(kind)
        if path not in self._groups:
            self._groups[path] = self._from_disk(path)
            if self._trusts_disk and self._disk.is_recent(path):
                self._trusted.add(path)
        # A new CRD's schema is published a moment after its kind, so absence is never trusted.
        if refresh or path not in self._trusted or kind.name not in self._groups[path].schemas:
            await self._flights[path].share(partial(self._confirm, path, kind))
        return self._groups[path].schemas.get(kind.name)

    def _from_disk(self, path: str) -> _GroupSchemas:
        with suppress(IndexError):
            if stored := self._disk.read(path, _Stored):
                return _GroupSchemas(stored.hash, stored.schemas.unpack())
        return _GroupSchemas()

    async def _confirm(self, path: str, kind: Kind) -> None:
        try:
            document, hash = await self._fetch(f"/openapi/v3{path}", self._groups[path].hash)
        except NotFound:
            self._store(path, _GroupSchemas())
        except ApiError as error:
            if error.code != _NOT_MODIFIED:
                raise
            self._disk.renew(path)
        else:
            from kubewright.kube.openapi import schemas_in_document  # a warm start needs none

            # There is no body once the last CRD of the group has just been deleted.
            self._store(
                path, _GroupSchemas(hash, schemas_in_document(document, kind) if document else {})
            )
        self._trusted.add(path)

    def _store(self, path: str, group: _GroupSchemas) -> None:
        self._groups[path] = group
        self._disk.write(path, _Stored(group.hash, PackedSchemas.of(group.schemas)))
