"""The HTTPS server that answers admission reviews."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import structlog
from aiohttp import web

from kubewright.model.errors import KubewrightError
from kubewright.runtime.process.endpoints import serving_http
from kubewright.runtime.webhook.reviews import Reviewer, decode_review, encode_review

log = structlog.get_logger()

_LARGEST_REVIEW = 7 * 2**20
"""Room for the old and the new version of the largest object that the API server takes."""


class WebhookServer:
    """`find` gives the reviewer for a path, or None. It is asked before the body is read.

    If either raises a KubewrightError, the API server applies the webhook's `failurePolicy`, and
    shows the error's text to the writer.
    """

    def __init__(self, find: Callable[[str], Awaitable[Reviewer | None]]) -> None:
        self._find = find
        self._is_draining = False

    @asynccontextmanager
    async def serving(self, address: str, tls: Callable[[], ssl.SSLContext]) -> AsyncIterator[int]:
        app = web.Application(client_max_size=_LARGEST_REVIEW)
        app.add_routes([web.get("/livez", _ok), web.get("/readyz", _ok)])
        app.add_routes([web.post("/{path:.*}", self._answer)])
        async with serving_http(app, address, tls=tls) as port:
            yield port

    async def drain(self, seconds: float) -> None:
        """Goes on answering while a Service learns that this pod is stopping.

        The API server would keep its connections, so each answer now closes one.
        """
        self._is_draining = True
        await asyncio.sleep(seconds)

    async def _answer(self, http: web.Request) -> web.Response:
        try:
            response = await self._review(http)
        except KubewrightError as error:
            response = web.Response(status=500, text=str(error))
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:
            # Its text could hold anything, a Secret's value included.
            log.error("cannot review", error=type(error).__name__)
            response = web.Response(status=500, text="the review cannot be read")
        if self._is_draining:
            response.force_close()
        return response

    async def _review(self, http: web.Request) -> web.Response:
        reviewer = await self._find(http.path)
        if reviewer is None:
            raise web.HTTPNotFound
        if (size := http.content_length or 0) > _LARGEST_REVIEW:
            raise web.HTTPRequestEntityTooLarge(_LARGEST_REVIEW, size)
        try:
            request = decode_review(await http.read())
        except ValueError:
            raise web.HTTPBadRequest(text="this takes an AdmissionReview") from None
        body = encode_review(request, await reviewer(request))
        return web.Response(body=body, content_type="application/json")


async def _ok(_: web.Request) -> web.Response:
    return web.Response(text="ok")


def serving_webhooks(
    reviewers: Mapping[str, Reviewer], address: str, certificate: Path, key: Path
) -> AbstractAsyncContextManager[int]:
    """Answers the reviews that come to these paths. The two files may be renewed meanwhile."""

    async def find(path: str) -> Reviewer | None:
        return reviewers.get(path)

    return WebhookServer(find).serving(address, partial(_renewing, certificate, key))


def _renewing(certificate: Path, key: Path) -> ssl.SSLContext:
    """Reads the files for each connection, of which the API server makes few."""
    latest = first = _load(certificate, key)

    def renew(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        nonlocal latest
        with suppress(KubewrightError):  # one of the pair is new and the other not yet
            latest = _load(certificate, key)
        connection.context = latest

    first.sni_callback = renew
    return first


def _load(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise KubewrightError(f"cannot use {certificate} and {key}: {error.strerror}") from None
    return context
