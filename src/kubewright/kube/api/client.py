"""Reading from the API server, and sending it any other request."""

import asyncio
import copy
import json
import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, Unpack

import msgspec

from kubewright.kube.api.discovery import Discovery
from kubewright.kube.api.errors import Absent, Expired, error_from
from kubewright.kube.api.fairness import BYTES_PER_SHARE
from kubewright.kube.api.paths import collection_path, is_addressable, object_path, selector_params
from kubewright.kube.api.schema_cache import SchemaCache
from kubewright.kube.api.transport import JSON, ApiRequest, Fence, LateBody, OnRequest, Transport
from kubewright.kube.api.writer import ApiWriter, WriterOptions
from kubewright.kube.auth.config import Config
from kubewright.kube.auth.credentials import impersonation
from kubewright.kube.auth.kubeconfig import User
from kubewright.kube.decoding import decode, decode_objects, object_decoder, stamp
from kubewright.kube.network.connection import TooLarge
from kubewright.kube.storage import DiskCache
from kubewright.model.changes import Writer
from kubewright.model.errors import Forbidden, Invalid, KubewrightError
from kubewright.model.fields import EVERYTHING, Fields
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, Ref, version_of
from kubewright.model.reader import Selection
from kubewright.model.schema.types import Schema

PAGE_SIZE = 500
PAGE_BYTES = 8 << 20
WATCH_GRACE_SECONDS = 5
_LIST_RESTARTS = 3
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_SPECIAL_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=msgspec.to_builtins)
"""msgspec would write NaN as null, which in a patch removes the field."""


class Listing(NamedTuple):
    items: list[Obj]
    version: str
    """Where a watch continues from."""


class WatchEvent(NamedTuple):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]
    """An object that leaves the selection is DELETED. A BOOKMARK carries only a version."""
    object: Obj
    version: str


class _ListMeta(msgspec.Struct):
    version: str = msgspec.field(default="", name="resourceVersion")
    token: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct):
    metadata: _ListMeta
    items: msgspec.Raw


class _WatchLine(msgspec.Struct):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: msgspec.Raw


class Client:
    """One identity's access to one cluster. Use it with `async with`.

    Every failure is a KubewrightError, and every object has its real `apiVersion` and `kind`.
    """

    def __init__(
        self,
        config: Config,
        *,
        cache_dir: Path | None = None,
        on_request: OnRequest | None = None,
        fence: Fence | None = None,
    ) -> None:
        self.config = config
        self._transport = Transport(config, on_request, fence)
        self._identity = impersonation(config.user)
        self._is_borrowed = False
        self._only_listed: set[tuple[Kind, str]] = set()
        """Where this identity may list and may not get."""
        # Local clusters come and go at one address, each with its own authority.
        server = f"{config.server} {config.cluster.certificate_authority_data}"
        disk = DiskCache(cache_dir, server)
        self._discovery = Discovery(self._get_bytes, disk)
        self._schemas = SchemaCache(self._get_if_changed, disk)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if not self._is_borrowed:
            await self._transport.close()

    def impersonating(self, user: str, groups: Sequence[str] = ()) -> "Client":
        """A client with the rights of `user` alone, on this one's connections and discovery."""
        if not user:
            raise KubewrightError("cannot impersonate a user with no name")
        other = copy.copy(self)
        other._identity = impersonation(User(as_user=user, as_groups=list(groups)))
        other._is_borrowed, other._only_listed = True, set()
        return other

    def writer(self, **options: Unpack[WriterOptions]) -> Writer:
        return ApiWriter(self, **options)

    async def is_allowed(self, verb: str, ref: Ref, subresource: str = "") -> bool:
        """As `kubectl auth can-i`. An empty name or namespace means all of them."""
        kind, namespace, name = ref
        asked = {"group": kind.group, "resource": kind.plural, "subresource": subresource}
        asked |= {"namespace": namespace, "name": name, "verb": verb}
        answer = await self.request("POST", _REVIEWS, body={"spec": {"resourceAttributes": asked}})
        return bool(answer["status"]["allowed"])

    async def catalog(self, refresh: bool = False) -> Catalog:
        """The kinds on offer. After a refresh, each schema is confirmed before its next use."""
        if refresh:
            self._schemas.doubt_all()
        return await self._discovery.catalog(refresh)

    async def schema(self, kind: Kind, *, refresh: bool = False) -> Schema | None:
        """None if the server publishes none."""
        return await self._schemas.get(kind, refresh)

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, Any] | None = None,
        body: Any = None,
        content_type: str = JSON,
        never_retry: tuple[type[Exception], ...] = (),
    ) -> Any:
        """Sends `body` as JSON and decodes the answer. `path` is sent exactly as given."""
        headers, data = self._identity, b"" if body is None else _body_of(body)
        if data:
            headers = [*headers, ("Content-Type", content_type)]
        request = ApiRequest(method, path, params or {}, JSON, headers, data, never_retry)
        answer = await self._transport.fetch(request)
        return decode(answer, object) if answer else None

    async def get(self, ref: Ref, fields: Fields = EVERYTHING) -> Obj | None:
        """None if the object is absent. Raises NotFound if its whole resource is."""
        if not is_addressable(ref):
            return None
        if ref[:2] in self._only_listed:
            with suppress(Forbidden):
                return await self._get_by_list(ref, fields)
        try:
            answer = await self._get_bytes(object_path(ref), _accept(fields))
        except Absent:
            return None
        except Forbidden:
            with suppress(Forbidden):  # a rule lists what it reads, and need not be given get too
                if self._is_borrowed and ref.kind.listable:
                    return await self._get_by_list(ref, fields)
            raise
        return stamp(decode_objects(answer, fields), ref.kind)

    async def _get_by_list(self, ref: Ref, fields: Fields) -> Obj | None:
        found = await self.list(Selection.one(ref, fields))
        self._only_listed.add(ref[:2])
        return next(iter(found.items), None)

    async def list(
        self,
        selection: Selection,
        *,
        on_page: Callable[[int], None] | None = None,
        kept_as: Callable[[Obj], Obj] = lambda obj: obj,
    ) -> Listing:
        """A consistent list, read in pages. `on_page` is told the number of objects so far.

        Each object goes through `kept_as` as its page arrives.
        It holds more than `selection.matches` where a label selector is not valid.
        """
        for _ in range(_LIST_RESTARTS):
            try:
                return await self._list_once(selection, on_page, kept_as)
            except Expired:
                continue  # the token that comes with this error would mix two moments
        return await self._list_once(selection, on_page, kept_as)

    async def watch(
        self, selection: Selection, version: str, *, seconds: int = 300
    ) -> AsyncGenerator[WatchEvent, None]:
        """The changes after `version`, on one connection that ends quietly after `seconds`.

        Raises Expired if the caller must list again, and Unavailable if the connection
        breaks or outlives its time in silence.
        """
        needs = selection.needs
        decode_object = object_decoder(needs)
        params = selector_params(selection) | {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        path = collection_path(selection.kind, selection.namespace)
        request = ApiRequest("GET", path, params, _accept(needs), self._identity)
        async with aclosing(self._transport.lines(request, seconds + WATCH_GRACE_SECONDS)) as lines:
            async for line in lines:
                event = decode(line, _WatchLine)
                if event.type == "ERROR":
                    raise error_from(bytes(event.object))
                obj = stamp(decode_object(event.object), selection.kind)
                yield WatchEvent(event.type, obj, version_of(obj))

    async def _list_once(
        self,
        selection: Selection,
        on_page: Callable[[int], None] | None,
        kept_as: Callable[[Obj], Obj],
    ) -> Listing:
        kind, needs = selection.kind, selection.needs
        path = collection_path(kind, selection.namespace)
        limit = PAGE_SIZE

        async def fetch(position: dict[str, str]) -> _Page:
            """Servers count a page in objects, and 500 can be 500 MB. So it finds how many fit."""
            nonlocal limit
            while True:
                params = selector_params(selection) | position | {"limit": str(limit)}
                request = ApiRequest("GET", path, params, _accept(needs, "List"), self._identity)
                try:
                    answer = await self._transport.fetch(request, PAGE_BYTES * (limit > 1))
                except TooLarge as page:
                    limit = max(1, min(limit, page.begun.count(b'"resourceVersion":')) // 3)
                    continue
                if len(answer) < PAGE_BYTES // 8:
                    limit = min(PAGE_SIZE, 2 * limit)
                return decode(answer, _Page)

        items: list[Obj] = []
        page = await fetch({})
        while True:
            token = page.metadata.token
            coming = asyncio.create_task(fetch({"continue": token})) if token else None
            try:
                await asyncio.sleep(0)  # sends that request, so the server works while we decode
                items += (
                    kept_as(stamp(each, kind)) for each in decode_objects(page.items, needs) or ()
                )
                if on_page:
                    on_page(len(items))
                if coming is None:
                    return Listing(items, page.metadata.version)
                page = await coming
            finally:
                if coming:
                    coming.cancel()

    async def _get_bytes(self, path: str, accept: str) -> bytearray:
        return await self._transport.fetch(ApiRequest("GET", path, {}, accept, self._identity))

    async def _get_if_changed(self, path: str, etag: str) -> tuple[bytes, str]:
        headers = [*self._identity, *([("If-None-Match", etag)] if etag else [])]
        return await self._transport.fetch_tagged(ApiRequest("GET", path, {}, JSON, headers))


def _body_of(value: Any) -> bytes | LateBody:
    """A large one is encoded again in its turn, so that those that wait take no room."""

    async def again() -> bytes:
        return _encode(value)

    data = _encode(value)
    return data if len(data) < BYTES_PER_SHARE else LateBody(len(data), again)


def _encode(body: Any) -> bytes:
    """JSON that means the same as YAML, which is how the server reads an apply."""
    with suppress(TypeError, ValueError):
        data = msgspec.json.encode(body)  # ten times as fast, and right for most bodies
        if data.isascii() and b"\x7f" not in data and b"null" not in data:
            return data
    try:
        text = _ENCODER.encode(body)
        return _SPECIAL_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()
    except (TypeError, ValueError):
        raise Invalid("the request holds a value that JSON cannot express") from None


def _accept(fields: Fields, suffix: str = "") -> str:
    if fields.metadata_only:
        return f"{JSON};as=PartialObjectMetadata{suffix};g=meta.k8s.io;v=v1,{JSON}"
    return JSON
