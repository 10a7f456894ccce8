"""Who may use the console. It acts with its user's credentials, so no other page or user may.

The token travels in a header and never in a cookie, which a browser would also send to every
other server on the same host, whatever its port.
"""

import hmac
from contextlib import suppress
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from kubewright.kube.network.proxies import is_loopback
from kubewright.web.messages import Refusal

POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def guard(token: str, *, loopback: bool) -> Middleware:
    """Off loopback the machine's names are unknown, and the token stands in for that check."""

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if loopback and not _names_loopback(host):
            raise Refusal(403, "the console answers only to localhost and loopback addresses")
        if request.path.startswith("/api"):
            _check_origin(request, host)
            if request.path != "/api/health":
                _check_token(request, token)
            if request.method == "POST" and request.content_type != "application/json":
                raise Refusal(415, "the Content-Type must be application/json")
        return await handler(request)

    return admit


def _names_loopback(host: str) -> bool:
    """Any port will do, since a tunnel may change it. Any other name may be a DNS rebinding."""
    with suppress(ValueError):
        return "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    return False


def _check_origin(request: web.Request, host: str) -> None:
    """A browser sends no Origin for an image or a script, but says where it was asked for."""
    if request.headers.get("Origin") not in (None, f"http://{host}", f"https://{host}") or (
        request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    ):
        raise Refusal(403, "the console takes no requests from other origins")


def _check_token(request: web.Request, token: str) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if not (scheme.lower() == "bearer" and given.isascii() and hmac.compare_digest(given, token)):
        raise Refusal(401, "this console needs its token, as `Authorization: Bearer TOKEN`")


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
