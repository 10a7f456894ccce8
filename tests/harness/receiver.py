"""A web server on loopback that takes notifications, as a chat service would."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

from aiohttp import web

import kubewright as kw


@asynccontextmanager
async def receiver():
    """`posts` are those that it accepted. While `refusal` is set, it answers with that."""
    chat = SimpleNamespace(posts=[], paths=[], refusal=None)

    async def receive(request):
        chat.paths.append(request.path)
        if chat.refusal:
            return web.Response(**chat.refusal)
        chat.posts.append(await request.json())
        return web.Response()

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", receive)
    async with kw.serving_http(app, "127.0.0.1:0") as port:
        chat.host = f"127.0.0.1:{port}"
        chat.url = f"http://{chat.host}/hooks/t0ken"
        yield chat
