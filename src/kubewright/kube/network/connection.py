"""One HTTP/1.1 connection, which carries one request at a time.

A general client takes longer to import than a small query takes to run, and as much CPU for each
request as a rule's own work. This only writes the request; llhttp parses the answer.
"""

import asyncio
import zlib
from collections.abc import AsyncGenerator, Iterable
from typing import Any, cast

import httptools

from kubewright.model.errors import Invalid

_MOST_UNREAD = 1 << 20
_LARGEST_WRITE = 1 << 16
_CONTINUE = 100


class ConnectionLost(OSError):
    """It was made, and ended before the whole answer had come."""


class TooLarge(Exception):
    """An answer is longer than its reader will take. `begun` is what has come of it."""

    def __init__(self, begun: bytearray) -> None:
        self.begun = begun


def request_head(method: str, target: str, headers: Iterable[tuple[str, str]]) -> bytes:
    lines = [f"{method} {target} HTTP/1.1", *map(": ".join, headers)]
    if " " in target or not "".join(lines).isprintable():
        raise Invalid("a request's path or header holds a character that HTTP cannot carry")
    return "\r\n".join((*lines, "\r\n")).encode()


class HttpConnection(asyncio.Protocol):
    """Each wait raises TimeoutError after `patience` seconds of silence, or ConnectionLost."""

    def __init__(self) -> None:
        self.transport: asyncio.Transport
        self.is_open = True
        self.patience = 0.0
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None
        self._parser: Any = None
        self.status = 0
        self.headers: dict[bytes, bytes] = {}
        """By name in lower case."""
        self._body = bytearray()
        self._room = _MOST_UNREAD
        """With more of the body than this unread, it stops reading. 0 is no limit."""
        self._gzip: Any = None
        self._may_continue = self._is_complete = self._keeps_alive = self._is_paused = False

    @property
    def is_reusable(self) -> bool:
        return self.is_open and self._is_complete and self._keeps_alive and not self._is_paused

    def send(self, data: bytes, patience: float) -> None:
        """Begins a request. The bytes leave at once."""
        self._parser = httptools.HttpResponseParser(self)
        self.status, self.headers, self.patience, self._gzip = 0, {}, patience, None
        self._may_continue = self._is_complete = False
        self._room = _MOST_UNREAD
        self._take()  # a caller that gave up just as its answer came has left it here
        self.write(data)

    def write(self, data: bytes) -> None:
        if self.transport.is_closing():
            raise ConnectionLost
        # TLS keeps a buffer as large as the largest write, for as long as the connection lasts.
        for start in range(0, len(data), _LARGEST_WRITE):
            self.transport.write(data[start : start + _LARGEST_WRITE])

    async def asks_for_body(self) -> bool:
        """After `Expect: 100-continue`. False if it has answered without."""
        while not (self._may_continue or self.status):
            await self._more()
        return not self.status

    async def head(self) -> int:
        """The status, once `headers` is whole."""
        while not self.status:
            await self._more()
        return self.status

    async def body(self, at_most: int = 0) -> bytearray:
        self._room = at_most
        while not self._is_complete:
            if 0 < at_most < len(self._body):
                raise TooLarge(self._take())
            await self._more()
        return self._take()

    async def chunks(self, deadline: float) -> AsyncGenerator[bytearray]:
        """The body as it comes, until `deadline` by the event loop's clock."""
        while self._body or not self._is_complete:
            self.patience = deadline - self._loop.time()
            if self.patience < 0:
                raise TimeoutError
            if self._body:
                yield self._take()
            else:
                await self._more()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self.transport.abort()

    def _take(self) -> bytearray:
        body, self._body = self._body, bytearray()
        return body

    async def _more(self) -> None:
        if not self.is_open:
            raise ConnectionLost
        if self._is_paused:
            self._is_paused = False
            self.transport.resume_reading()
        self._waiter = self._loop.create_future()
        timer = self._loop.call_later(self.patience, self._wake, TimeoutError)
        try:
            await self._waiter
        finally:
            self._waiter = None
            timer.cancel()

    def _wake(self, error: type[Exception] | None = None) -> None:
        if self._waiter and not self._waiter.done():
            if error:
                self._waiter.set_exception(error)
            else:
                self._waiter.set_result(None)

    # The event loop calls these.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            if self._is_complete or not self._parser:
                raise httptools.HttpParserError("nothing was asked")
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.close()
        if 0 < self._room < len(self._body) and self.is_open and not self._is_paused:
            self._is_paused = True
            self.transport.pause_reading()
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        has_length = b"content-length" in self.headers or b"transfer-encoding" in self.headers
        self._is_complete |= bool(self.is_open and self.status and not has_length and not exc)
        self.is_open, self._parser = False, None
        self._wake()

    # The parser calls these.

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status < 200:
            self._may_continue |= status == _CONTINUE
            self.headers = {}
            return
        self.status, self._keeps_alive = status, self._parser.should_keep_alive()
        if self.headers.get(b"content-encoding") == b"gzip":
            self._gzip = zlib.decompressobj(16 + zlib.MAX_WBITS)

    def on_body(self, data: bytes) -> None:
        self._body += self._gzip.decompress(data) if self._gzip else data

    def on_message_complete(self) -> None:
        self._is_complete = bool(self.status)
