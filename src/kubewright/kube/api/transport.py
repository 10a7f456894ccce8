"""HTTP to the API server: connections, credentials and retries."""

import random
import time
from asyncio import sleep
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from yarl import URL

from kubewright.kube.api.errors import error_from
from kubewright.kube.api.fairness import FairShares
from kubewright.kube.api.paths import query_string
from kubewright.kube.auth.config import Config
from kubewright.kube.auth.credentials import Credential, Credentials
from kubewright.kube.network.failures import describe
from kubewright.kube.network.proxies import is_loopback, proxy_for
from kubewright.model.errors import Unavailable

T = TypeVar("T")
OnRequest: TypeAlias = Callable[[str, str, int, float], None]
"""Told each attempt's method, resource, status (0 if no answer came) and seconds."""
Fence: TypeAlias = Callable[[], None]
"""Raises if nothing may be written now."""

JSON = "application/json"
RETRIES = 5
_LONGEST_WAIT = 30
_CONNECT_SECONDS = 10
_PATIENCE = aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=70)
"""The server itself gives up on a request after 60 s."""


@dataclass(frozen=True, slots=True)
class ApiRequest:
    method: str
    path: str
    """Already percent-encoded."""
    params: Mapping[str, Any] = field(default_factory=dict)
    accept: str = JSON
    headers: Sequence[tuple[str, str]] = ()
    body: bytes | AsyncIterable[bytes] | None = field(default=None, repr=False)
    never_retry: tuple[type[Exception], ...] = ()
    """Errors that the caller wants at once, although they come as 429."""


class _FencedBody(aiohttp.BytesPayload):
    """Asks the fence as the bytes leave, since getting a connection can take any time.

    aiohttp does not promise to send a body through this method. The Lease tests end a term while
    a connection is made, and fail if it stops doing so.
    """

    def __init__(self, body: bytes, fence: Fence) -> None:
        super().__init__(body)
        self._fence = fence

    async def write_with_length(
        self, writer: AbstractStreamWriter, content_length: int | None
    ) -> None:
        self._fence()
        await super().write_with_length(writer, content_length)


class Transport:
    def __init__(
        self, config: Config, on_request: OnRequest | None, fence: Fence | None = None
    ) -> None:
        self._fence = fence
        self._config = config
        self._on_request = on_request
        self._credentials = Credentials(config)
        self._proxy = proxy_for(config.server, config.cluster.proxy_url)
        self._session: aiohttp.ClientSession | None = None
        self._shares = FairShares()
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        if self._session:
            await self._session.close()

    async def fetch(self, request: ApiRequest) -> bytes:
        """The body of a successful answer."""
        async with self._shares.turn():
            return await self._exchange(request, _PATIENCE, aiohttp.ClientResponse.read)

    async def fetch_tagged(self, request: ApiRequest) -> tuple[bytes, str]:
        """The body of a successful answer, and its ETag or ""."""

        async def read(response: aiohttp.ClientResponse) -> tuple[bytes, str]:
            return await response.read(), response.headers.get("ETag", "")

        return await self._exchange(request, _PATIENCE, read)

    async def lines(self, request: ApiRequest, deadline: float) -> AsyncGenerator[bytes, None]:
        """Each whole line of a streamed answer, however long, for at most `deadline` seconds."""

        async def unread(response: aiohttp.ClientResponse) -> aiohttp.ClientResponse:
            return response

        timeout = aiohttp.ClientTimeout(total=deadline, connect=_CONNECT_SECONDS)
        response = await self._exchange(request, timeout, unread)
        try:
            begun: list[bytes] = []
            async for chunk in response.content.iter_any():
                *ended, rest = chunk.split(b"\n")
                for end in ended:
                    line, begun = b"".join([*begun, end]), []
                    if line:
                        yield line
                begun.append(rest)
        except (aiohttp.ClientError, OSError) as error:
            raise self._unreachable(error) from None
        finally:
            response.close()

    async def socket(self, request: ApiRequest, protocol: str) -> aiohttp.ClientWebSocketResponse:
        """Tried once. Raises aiohttp's own errors, since a refusal here comes with no body."""
        credential = await self._credentials.current()
        signed = [("Authorization", credential.authorization)] if credential.authorization else []
        return await self._connections().ws_connect(
            self._url(request),
            protocols=[protocol],
            headers=[*request.headers, *signed],
            ssl=credential.tls,
            server_hostname=self._config.cluster.tls_server_name or None,
            proxy=self._proxy,
        )

    async def _exchange(
        self,
        request: ApiRequest,
        timeout: aiohttp.ClientTimeout,
        consume: Callable[[aiohttp.ClientResponse], Awaitable[T]],
    ) -> T:
        """A write is sent again only after an answer that proves it was not carried out."""
        reading, renewed, retries = request.method == "GET", False, 0
        fence = None if reading else self._fence
        while True:
            if fence:
                fence()
            credential = await self._credentials.current()
            started, status = time.monotonic(), 0
            wait: float | None = None
            try:
                response = await self._send(request, credential, timeout, fence)
                status = response.status
                if status < 300:
                    return await consume(response)
                error = error_from(await response.read(), status)
                may_pass = status == 429 or (reading and isinstance(error, Unavailable))
                if may_pass and not isinstance(error, request.never_retry):
                    wait = _retry_after(response)
            except (aiohttp.ClientError, OSError) as cause:
                error = self._unreachable(cause)
                if reading and _was_dropped(cause):
                    wait = 0.05 * 2**retries
            finally:
                if self._on_request:
                    seconds = time.monotonic() - started
                    self._on_request(request.method, _resource(request.path), status, seconds)
            if status == 401 and not renewed and await self._credentials.replace(credential):
                renewed = True
            elif wait is not None and wait <= _LONGEST_WAIT and retries < RETRIES:
                retries += 1
                await sleep(wait * random.uniform(1, 1.5))
            else:
                try:
                    raise error
                finally:
                    del error  # or it and this frame keep each other, and the answer's buffer

    async def _send(
        self,
        request: ApiRequest,
        credential: Credential,
        timeout: aiohttp.ClientTimeout,
        fence: Fence | None,
    ) -> aiohttp.ClientResponse:
        headers = [("Accept", request.accept), *request.headers]
        if credential.authorization:
            headers.append(("Authorization", credential.authorization))
        body = request.body
        return await self._connections().request(
            request.method,
            self._url(request),
            headers=headers,
            data=_FencedBody(body or b"", fence)
            if fence and not isinstance(body, AsyncIterable)
            else body,
            ssl=credential.tls,
            server_hostname=self._config.cluster.tls_server_name or None,
            proxy=self._proxy,
            timeout=timeout,
            allow_redirects=False,
            middlewares=(_only_once,) if request.method in ("DELETE", "PUT") else (),
        )

    def _url(self, request: ApiRequest) -> URL:
        return URL(self._config.server + request.path + query_string(request.params), encoded=True)

    def _connections(self) -> aiohttp.ClientSession:
        if self._closed:
            raise Unavailable("the client is closed")
        if self._session is None:
            local = is_loopback(URL(self._config.server).host or "")
            plain = local or self._config.cluster.disable_compression
            self._session = aiohttp.ClientSession(
                # No limit: each watch holds a connection, and a Lease renewal must never queue.
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={
                    "User-Agent": "kubewright",
                    "Accept-Encoding": "identity" if plain else "gzip",
                },
                read_bufsize=2**20,
            )
        return self._session

    def _unreachable(self, error: BaseException) -> Unavailable:
        server = self._config.server
        return Unavailable(f"cannot reach the API server at {server}: {describe(error)}")


async def _only_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp repeats a DELETE or PUT that met these, and so hides that the first one worked."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if not _was_dropped(error):
            raise
        raise aiohttp.ClientConnectionError(describe(error)) from None


def _retry_after(response: aiohttp.ClientResponse) -> float | None:
    seconds = response.headers.get("Retry-After", "")
    if seconds.isdecimal():
        return float(seconds)
    return 1 if response.status == 429 else None


def _was_dropped(error: BaseException) -> bool:
    """As opposed to never made, or too slow: another try at once would not help those."""
    hopeless = aiohttp.ClientConnectorError | aiohttp.ClientResponseError | aiohttp.InvalidURL
    return not isinstance(error, hopeless | TimeoutError)


def _resource(path: str) -> str:
    """`pods` or `deployments.apps/status`; empty for a path that names no resource."""
    match path.split("/")[1:]:
        case ["api", _, *rest]:
            suffix = ""
        case ["apis", group, _, *rest]:
            suffix = f".{group}"
        case _:
            return ""
    if len(rest) > 2 and rest[0] == "namespaces" and rest[2] not in ("status", "finalize"):
        rest = rest[2:]
    return "/".join([rest[0] + suffix, *rest[2:3]]) if rest else ""
