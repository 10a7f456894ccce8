"""A proxy in front of a real API server, through which one process's requests can go wrong."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from secrets import token_hex
from typing import NamedTuple

import aiohttp
from aiohttp import web
from yarl import URL

from kubewright.kube.auth.config import load_config
from kubewright.kube.auth.credentials import Credentials

_FORWARDED = ("accept", "content-type", "user-agent", "impersonate-")


class Write(NamedTuple):
    method: str
    resource: str
    """`secrets`, or `mysqls/status`."""
    namespace: str
    name: str
    """Empty for a POST."""
    body: dict

    def __str__(self):
        name = self.name or self.body.get("metadata", {}).get("name", "")
        return f"{self.method} {self.resource} {self.namespace}/{name}"


def status(code):
    return {"kind": "Status", "status": "Failure", "code": code, "message": "injected"}


def refusal(code):
    headers = {"Retry-After": "1"} if code == 429 else {}
    return web.json_response(status(code), status=code, headers=headers)


class Watch:
    """One open watch. Its events wait while `flowing` is clear."""

    def __init__(self, request, response):
        self.flowing = asyncio.Event()
        self.flowing.set()
        self._request = request
        self._response = response

    def drop(self):
        _hang_up(self._request)

    async def expire(self):
        with suppress(ConnectionError):
            event = {"type": "ERROR", "object": status(410)}
            await self._response.write(json.dumps(event).encode() + b"\n")
        self.drop()


class Link:
    """One process's way to the server.

    `on_write(link, write, send)` answers each write: with `await send()`, with a refusal, or
    with None to hang up. `on_landed(write, code)` hears of those that the server carried out.
    """

    def __init__(self, proxy, on_write, on_landed):
        self.watches = set()
        self.failing_reads = []
        """The status codes that the next reads get."""
        self.is_cut = False
        self.sent = set()
        """A task for each write that is with the server, which may have carried it out."""
        self._proxy = proxy
        self._on_write = on_write
        self._on_landed = on_landed

    def cut(self):
        """Nothing more gets through, so whatever the process does on its way out has no effect."""
        self.is_cut = True
        for watch in self.watches:
            watch.drop()

    async def serve(self, request, target):
        body = await request.read()
        if self.is_cut:
            return refusal(503)
        if request.method == "GET":
            if self.failing_reads:
                return refusal(self.failing_reads.pop())
            if "watch" in request.query:
                return await self._watch(request, target)
            return await self._fetch(request, target, None)
        write = _write(request.method, target, body)
        if "dryRun" in request.query or write.resource.endswith("reviews"):
            return await self._fetch(request, target, body)

        async def send():
            answer = await self._fetch(request, target, body)
            if answer.status < 300:
                self._on_landed(write, answer.status)
            return answer

        def start():
            self.sent.add(task := asyncio.create_task(send()))
            task.add_done_callback(self.sent.discard)
            return asyncio.shield(task)  # a write on its way lands even if its sender has gone

        return await self._on_write(self, write, start)

    async def _fetch(self, request, target, body):
        async with self._proxy.forward(request, target, body) as answer:
            headers = {k: v for k, v in answer.headers.items() if k.startswith(("Retry", "Etag"))}
            return web.Response(body=await answer.read(), status=answer.status, headers=headers)

    async def _watch(self, request, target):
        async with self._proxy.forward(request, target, None) as answer:
            response = web.StreamResponse(status=answer.status)
            await response.prepare(request)
            watch = Watch(request, response)
            self.watches.add(watch)
            try:
                async for line in answer.content:
                    await watch.flowing.wait()
                    await response.write(line)
                await watch.flowing.wait()
            finally:
                self.watches.remove(watch)
            return response


class Proxy:
    def __init__(self, config, session, folder):
        self._config = config
        self._session = session
        self._folder = folder
        self._links = {}
        self.address = ""

    def link(self, on_write, on_landed):
        """A new Link, and the Config that leads through it. Its random path is its password."""
        key = token_hex(16)
        link = self._links[key] = Link(self, on_write, on_landed)
        kubeconfig = {
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": {"server": f"{self.address}/{key}"}}],
        }
        (self._folder / key).write_text(json.dumps(kubeconfig))
        return link, load_config(self._folder / key)

    def forward(self, request, target, body):
        headers = [(k, v) for k, v in request.headers.items() if k.lower().startswith(_FORWARDED)]
        headers.append(("Accept-Encoding", "identity"))
        url = URL(f"{self._config.server}/{target}", encoded=True)
        return self._session.request(request.method, url, headers=headers, data=body)

    async def handle(self, request):
        key, _, target = request.raw_path[1:].partition("/")
        with suppress(aiohttp.ClientError, OSError):
            if (response := await self._links[key].serve(request, target)) is not None:
                return response
        _hang_up(request)
        return web.Response()


@asynccontextmanager
async def proxy_to(config, folder):
    tls = (await Credentials(config).current()).tls
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=tls),
        timeout=aiohttp.ClientTimeout(),
        read_bufsize=2**22,
    ) as session:
        proxy = Proxy(config, session, folder)
        server = web.Server(proxy.handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            proxy.address = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield proxy
        finally:
            await runner.cleanup()


def _hang_up(request):
    if request.transport:
        request.transport.close()


def _write(method, target, body):
    parts = target.partition("?")[0].split("/")
    parts, namespace = parts[2 if parts[0] == "api" else 3 :], ""
    if parts[0] == "namespaces" and len(parts) > 2 and parts[2] != "status":
        _, namespace, *parts = parts
    resource = "/".join([parts[0], *parts[2:]])
    return Write(method, resource, namespace, "".join(parts[1:2]), json.loads(body or "{}"))
