"""HTTP to the API server: connections, credentials and retries."""

import asyncio
import random
import time
from asyncio import sleep
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar
from urllib.parse import urlsplit

from msgspec import Struct

from kubewright.kube.api.errors import error_from
from kubewright.kube.api.fairness import FairShares
from kubewright.kube.api.paths import query_string
from kubewright.kube.auth.config import Config
from kubewright.kube.auth.credentials import Credential, Credentials
from kubewright.kube.network.connection import ConnectionLost, HttpConnection, request_head
from kubewright.kube.network.failures import describe
from kubewright.kube.network.pool import ConnectionPool
from kubewright.kube.network.proxies import is_loopback, proxy_for
from kubewright.model.errors import Unavailable

T = TypeVar("T")
OnRequest: TypeAlias = Callable[[str, str, int, float], None]
"""Told each attempt's method, resource, status (0 if no answer came) and seconds."""
Fence: TypeAlias = Callable[[], None]
"""Raises if nothing may be written now."""

JSON = "application/json"
EXPECT_CONTINUE = ("Expect", "100-continue")
RETRIES = 5
_LONGEST_WAIT = 30
_PATIENCE = 70.0
"""The server itself gives up on a request after 60 s."""


class LateBody(NamedTuple):
    """Made once its request has its turn or, with EXPECT_CONTINUE, once the server asks for it."""

    size: int
    make: Callable[[], Awaitable[bytes]]


class ApiRequest(Struct, frozen=True):
    method: str
    path: str
    """Already percent-encoded."""
    params: Mapping[str, Any] = {}
    accept: str = JSON
    headers: Sequence[tuple[str, str]] = ()
    body: bytes | LateBody = b""
    never_retry: tuple[type[Exception], ...] = ()
    """Errors that the caller wants at once, although they come as 429."""

    def __repr__(self) -> str:
        return f"ApiRequest({self.method} {self.path})"  # the body may be a Secret


class Transport:
    def __init__(
        self, config: Config, on_request: OnRequest | None, fence: Fence | None = None
    ) -> None:
        self.credentials = Credentials(config)
        self._fence = fence
        self._server = config.server
        self._on_request = on_request
        proxy = proxy_for(config.server, config.cluster.proxy_url)
        self._pool = ConnectionPool(config.server, proxy, config.cluster.tls_server_name)
        is_local = is_loopback(urlsplit(config.server).hostname or "")
        encoding = "identity" if is_local or config.cluster.disable_compression else "gzip"
        self._headers = [("User-Agent", "kubewright"), ("Accept-Encoding", encoding)]
        self._headers += self._pool.headers
        self._shares = FairShares()
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        await self._pool.close()

    async def fetch(self, request: ApiRequest, at_most: int = 0) -> bytearray:
        """The body of a successful answer. Raises TooLarge if it is far past `at_most` bytes."""
        size = request.body.size if isinstance(request.body, LateBody) else 0
        async with self._shares.turn(size):
            return await self._exchange(request, partial(HttpConnection.body, at_most=at_most))

    async def fetch_tagged(self, request: ApiRequest) -> tuple[bytes, str]:
        """The body of a successful answer, and its ETag or ""."""

        async def read(answer: HttpConnection) -> tuple[bytes, str]:
            return bytes(await answer.body()), answer.headers.get(b"etag", b"").decode("latin-1")

        return await self._exchange(request, read)

    async def lines(self, request: ApiRequest, seconds: float) -> AsyncGenerator[bytearray]:
        """Each whole line of a streamed answer, however long, for at most this time."""

        async def unread(answer: HttpConnection) -> HttpConnection:
            return answer

        deadline = asyncio.get_running_loop().time() + seconds
        answer = await self._exchange(request, unread, seconds)
        try:
            begun = bytearray()
            async with aclosing(answer.chunks(deadline)) as chunks:
                async for chunk in chunks:
                    first, *others = chunk.split(b"\n")
                    begun += first
                    for line in others:
                        if begun:
                            yield begun
                        begun = line
        except OSError as error:
            raise self._unreachable(error) from None
        finally:
            self._pool.release(answer, None)

    async def _exchange(
        self,
        request: ApiRequest,
        consume: Callable[[HttpConnection], Awaitable[T]],
        patience: float = 0,
    ) -> T:
        """A write is sent again only after an answer that proves it was not carried out.

        If `consume` returns the connection itself, the caller must release that.
        """
        reading, renewed, retries = request.method == "GET", False, 0
        fence = None if reading else self._fence
        while True:
            self._check(fence)
            credential = await self.credentials.current()
            started, status = time.monotonic(), 0
            wait: float | None = None
            connection: HttpConnection | None = None
            try:
                connection = await self._pool.take(credential.tls)
                await self._send(request, credential, connection, patience or _PATIENCE, fence)
                status = await connection.head()
                if status < 300:
                    if (answer := await consume(connection)) is connection:
                        connection = None
                    return answer
                error = error_from(await connection.body(), status)
                may_pass = status == 429 or (reading and isinstance(error, Unavailable))
                if may_pass and not isinstance(error, request.never_retry):
                    wait = _retry_after(connection)
            except OSError as cause:
                error = self._unreachable(cause)
                # As opposed to never made, or too slow: another try at once would not help those.
                if reading and isinstance(cause, ConnectionLost):
                    wait = 0.05 * 2**retries
            finally:
                if connection:
                    may_await_body = EXPECT_CONTINUE in request.headers
                    self._pool.release(connection, None if may_await_body else credential.tls)
                if self._on_request:
                    seconds = time.monotonic() - started
                    self._on_request(request.method, _resource(request.path), status, seconds)
            if status == 401 and not renewed and await self.credentials.replace(credential):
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
        connection: HttpConnection,
        patience: float,
        fence: Fence | None,
    ) -> None:
        body, headers = request.body, [*self._headers, ("Accept", request.accept), *request.headers]
        if isinstance(body, LateBody) and EXPECT_CONTINUE not in headers:
            body = await body.make()
        if credential.authorization:
            headers.append(("Authorization", credential.authorization))
        if request.method != "GET":
            size = body.size if isinstance(body, LateBody) else len(body)
            headers.append(("Content-Length", str(size)))
        target = self._pool.prefix + request.path + query_string(request.params)
        head = request_head(request.method, target, headers)
        self._check(fence)  # again, since getting a connection can take any time
        if not isinstance(body, LateBody):
            connection.send(head + body, patience)
            return
        connection.send(head, patience)
        if await connection.asks_for_body():
            connection.write(await body.make())

    def _check(self, fence: Fence | None) -> None:
        if self._closed:
            raise Unavailable("the client is closed")
        if fence:
            fence()

    def _unreachable(self, error: BaseException) -> Unavailable:
        return Unavailable(f"cannot reach the API server at {self._server}: {describe(error)}")


def _retry_after(answer: HttpConnection) -> float | None:
    seconds = answer.headers.get(b"retry-after", b"")
    if seconds.isdigit():
        return float(seconds)
    return 1 if answer.status == 429 else None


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
