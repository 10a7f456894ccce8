"""Connections to one server, directly or through a proxy, kept open between requests."""

import asyncio
import socket
import ssl
from base64 import b64encode
from urllib.parse import SplitResult, quote, unquote, urlsplit

from kubewright.kube.network.connection import HttpConnection, request_head
from kubewright.kube.network.failures import ProxyFailed
from kubewright.kube.network.proxies import is_address

_CONNECT_SECONDS = 10
_IDLE_SECONDS = 15
"""A load balancer may forget a quiet connection, and tell neither end."""


class ConnectionPool:
    """It has no limit: each watch holds a connection, and a Lease renewal must never queue."""

    def __init__(self, server: str, proxy: str | None, server_name: str) -> None:
        """`server_name` is what the certificate must name, if that is not the URL's host."""
        self._server = url = urlsplit(server)
        self._proxy = urlsplit(proxy) if proxy else None
        self._server_name = server_name or url.hostname
        self._idle: dict[HttpConnection, tuple[ssl.SSLContext, asyncio.TimerHandle]] = {}
        self._busy: set[HttpConnection] = set()
        host = url.netloc if url.netloc.isascii() else url.netloc.encode("idna").decode()
        self.prefix = quote(url.path, safe="/%:@!$&'()*+,;=")
        self.headers = [("Host", host)]
        """These two go before each request's own path and headers."""
        self._tunnel_to = host if url.port else f"{host}:443"
        if self._proxy and url.scheme == "http":
            self.prefix = f"http://{host}{self.prefix}"
            self.headers += _signed_for(self._proxy)

    async def take(self, tls: ssl.SSLContext) -> HttpConnection:
        """The caller must `release` it."""
        while self._idle:
            connection, (its_tls, timer) = self._idle.popitem()
            timer.cancel()
            if connection.is_reusable and its_tls is tls:
                break
            connection.close()
        else:
            async with asyncio.timeout(_CONNECT_SECONDS):
                connection = await self._connect(tls)
        self._busy.add(connection)
        return connection

    def release(self, connection: HttpConnection, tls: ssl.SSLContext | None) -> None:
        """With no `tls`, it is not used again."""
        self._busy.discard(connection)
        if tls and connection.is_reusable:
            timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._expire, connection)
            self._idle[connection] = tls, timer
        else:
            connection.close()

    async def close(self) -> None:
        for connection in (*self._idle, *self._busy):
            self._expire(connection)
        await asyncio.sleep(0)  # in which the sockets close

    def _expire(self, connection: HttpConnection) -> None:
        if idle := self._idle.pop(connection, None):
            idle[1].cancel()
        connection.close()

    async def _connect(self, tls: ssl.SSLContext) -> HttpConnection:
        if not (proxy := self._proxy):
            return await _open(self._server, tls, self._server_name)
        try:
            connection = await _open(proxy, tls, proxy.hostname)
        except ssl.SSLError:
            raise
        except OSError:
            place = f"{proxy.hostname}:{_port(proxy)}"
            raise ProxyFailed(f"the proxy at {place} did not answer") from None
        if self._server.scheme == "http":
            return connection
        try:
            headers = [("Host", self._tunnel_to), *_signed_for(proxy)]
            connection.send(request_head("CONNECT", self._tunnel_to, headers), _CONNECT_SECONDS)
            if (status := await connection.head()) != 200:
                raise ProxyFailed(f"the proxy answered {status}")
            inner = HttpConnection()
            transport = await asyncio.get_running_loop().start_tls(
                connection.transport, inner, tls, server_hostname=self._server_name
            )
        except BaseException:
            connection.close()
            raise
        assert transport
        inner.connection_made(transport)
        return inner


async def _open(url: SplitResult, tls: ssl.SSLContext, name: str | None) -> HttpConnection:
    loop, host, port = asyncio.get_running_loop(), url.hostname or "", _port(url)
    context, name = (tls, name) if url.scheme == "https" else (None, None)
    if is_address(host):
        made = loop.create_connection(HttpConnection, host, port, ssl=context, server_hostname=name)
    else:
        from aiohappyeyeballs import start_connection  # a name's first address may be dead

        addresses = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        first = await start_connection(addresses, happy_eyeballs_delay=0.25)
        made = loop.create_connection(HttpConnection, sock=first, ssl=context, server_hostname=name)
    return (await made)[1]


def _port(url: SplitResult) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def _signed_for(proxy: SplitResult) -> list[tuple[str, str]]:
    if not proxy.username:
        return []
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return [("Proxy-Authorization", f"Basic {b64encode(pair.encode()).decode()}")]
