from contextlib import asynccontextmanager

from aiohttp import web
from mirror import Mirror, mirror

import kubewright as kw


@asynccontextmanager
async def status_page(manager: kw.Manager, address: str = "127.0.0.1:8080"):
    async def show(request: web.Request) -> web.Response:
        mirrors = await manager.cluster().list(Mirror)
        return web.json_response({each.name: each.ready for each in mirrors})

    app = web.Application()
    app.router.add_get("/", show)
    async with kw.serving_http(app, address) as port:
        yield port


if __name__ == "__main__":
    kw.run(mirror, status_page, install_crds=True)
