"""A proxy in front of a Kanidm, which notes what is asked of it and can make that go wrong."""

import ssl
from contextlib import asynccontextmanager
from functools import cache

import aiohttp
from aiohttp import web
from yarl import URL

from kubewright.sandbox.credentials import Authority

_CHANGING_GETS = ("/_generate", "/_update_intent")


@cache
def certificates_in(folder):
    """A server's TLS context, and the data of a TLS Secret that vouches for it."""
    authority = Authority(folder / "authority")
    pair = authority.server()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*pair)
    data = {"tls.crt": pair.certificate, "ca.crt": authority.certificate}
    return tls, {key: path.read_text() for key, path in data.items()}


@asynccontextmanager
async def serving(handle, folder):
    """Gives the URL on loopback, and the data of its TLS Secret."""
    tls, data = certificates_in(folder)
    runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        yield f"https://127.0.0.1:{runner.addresses[0][1]}", data
    finally:
        await runner.cleanup()


def http_to(server):
    tls = ssl.create_default_context(cadata=server.tls["ca.crt"])
    tls.check_hostname = False
    connector = aiohttp.TCPConnector(ssl=tls)
    return aiohttp.ClientSession(
        server.url, connector=connector, cookie_jar=aiohttp.DummyCookieJar()
    )


class Wire:
    """`on_write(write, send)` answers with `await send()`, a refusal, or None to hang up."""

    def __init__(self, http):
        self.requests, self.writes = [], []
        """Each as `POST /v1/group`. A login is no write."""
        self.is_down = False
        self.on_write = lambda write, send: send()
        self.server = None
        """The Kanidm, as reached through this."""
        self._http = http

    async def handle(self, request):
        said, body = f"{request.method} {request.raw_path}", await request.read()
        self.requests.append(said)

        async def send():
            url = URL(request.raw_path, encoded=True)
            async with self._http.request(
                request.method, url, headers=request.headers, data=body
            ) as answer:
                kept = {k: v for k, v in answer.headers.items() if k.lower().startswith("x-")}
                return web.Response(body=await answer.read(), status=answer.status, headers=kept)

        is_read = request.method == "GET" and not any(each in said for each in _CHANGING_GETS)
        if self.is_down:
            answer = None
        elif is_read or said == "POST /v1/auth":
            answer = await send()
        else:
            self.writes.append(said)
            answer = await self.on_write(said, send)
        if answer is None and request.transport:
            request.transport.close()
        return web.Response() if answer is None else answer


@asynccontextmanager
async def wire_to(server, folder):
    async with http_to(server) as http:
        wire = Wire(http)
        async with serving(wire.handle, folder) as (url, tls):
            wire.server = server._replace(url=url, tls=tls)
            yield wire
