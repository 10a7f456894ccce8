"""Puts the routes, the guard and the front end together, and listens."""

import errno
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files

from aiohttp import web

from kubewright.kube.network.proxies import is_loopback
from kubewright.language.syntax.parser import MAX_QUERY_BYTES
from kubewright.model.errors import KubewrightError
from kubewright.web.console import CONSOLE, Console
from kubewright.web.guard import POLICY, add_headers, guard
from kubewright.web.messages import errors_as_json
from kubewright.web.queries.kept import KeptRuns
from kubewright.web.queries.proposals import Proposals
from kubewright.web.routes import page, public

_PORTS = 10
_SHORTEST_TOKEN = 16
_STATIC = files(__package__) / "static"
_ASSETS = {
    "console.js": "text/javascript",
    "console.css": "text/css",
    "icon.svg": "image/svg+xml",
    "licences.txt": "text/plain",
}


def application(console: Console, token: str, *, loopback: bool) -> web.Application:
    app = web.Application(
        middlewares=[errors_as_json, guard(token, loopback=loopback)],
        client_max_size=8 * MAX_QUERY_BYTES,  # JSON may spell one byte as six
    )
    app[CONSOLE] = console
    app[page.PROPOSALS] = Proposals(console)
    app[page.KEPT] = KeptRuns()
    app.on_response_prepare.append(add_headers)
    app.add_routes([*public.routes, *page.routes])
    app.router.add_get("/{path:(?!api(?:/|$)).*}", _front_end)
    return app


async def _front_end(request: web.Request) -> web.Response:
    if (name := request.match_info["path"]) in _ASSETS:
        body = (_STATIC / name).read_bytes()
        return web.Response(body=body, content_type=_ASSETS[name], charset="utf-8")
    nonce = secrets.token_urlsafe()  # for the one style sheet that the editor adds
    return web.Response(
        text=(_STATIC / "index.html").read_text("utf-8").replace("{nonce}", nonce),
        content_type="text/html",
        headers={"Content-Security-Policy": f"{POLICY}; style-src 'self' 'nonce-{nonce}'"},
    )


@asynccontextmanager
async def serving(console: Console, host: str, port: int, token: str | None) -> AsyncIterator[str]:
    """Gives the link to the console. A port that is taken gives way to the next.

    With no `token` it makes one, and the link carries that in its fragment, which a browser puts
    in no request and no Referer. A token that was given outlives the process, so no link has it.
    """
    if token is None and not is_loopback(host):
        raise KubewrightError(
            f"on {host} the console is a service, whose output may be logged, so it prints no "
            "token; set KUBEWRIGHT_WEB_TOKEN"
        )
    if token is not None and (len(token) < _SHORTEST_TOKEN or not _is_plain(token)):
        raise KubewrightError(
            f"a token is {_SHORTEST_TOKEN} or more ASCII characters, with no space"
        )
    fragment = ""
    if token is None:
        token = secrets.token_hex(24)
        fragment = f"/#token={token}"
    app = application(console, token, loopback=is_loopback(host))
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.5)
    await runner.setup()
    try:
        await _listen(runner, host, port)
        name = f"[{host}]" if ":" in host else host
        yield f"http://{name}:{runner.addresses[0][1]}{fragment}"
    finally:
        await runner.cleanup()


def _is_plain(token: str) -> bool:
    return all("!" <= character <= "~" for character in token)


async def _listen(runner: web.AppRunner, host: str, first: int) -> None:
    ports = range(first, min(first + _PORTS, 65536))
    for port in ports:
        try:
            return await web.TCPSite(runner, host, port).start()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise KubewrightError(f"cannot listen on {host}: {error.strerror}") from None
    raise KubewrightError(f"ports {first} to {ports[-1]} are taken; name another with --port")
