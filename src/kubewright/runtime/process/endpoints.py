"""The HTTP endpoints of an operator process: health probes and metrics."""

import hashlib
import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import timedelta

import structlog
from aiohttp import web
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from kubewright.kube.api.client import Client
from kubewright.model.errors import ApiError, KubewrightError
from kubewright.model.objects import Obj
from kubewright.runtime.health import Health

log = structlog.get_logger()

_TRUST_SECONDS = 60


def probe_routes(health: Health) -> list[web.RouteDef]:
    async def healthz(_: web.Request) -> web.Response:
        if fault := health.fault():
            log.error("stuck", error=fault)
        return web.Response(status=500 if fault else 200, text=fault or "ok")

    async def readyz(_: web.Request) -> web.Response:
        ready = health.ready
        return web.Response(status=200 if ready else 503, text="ok" if ready else "not ready")

    return [web.get("/healthz", healthz), web.get("/readyz", readyz)]


def metrics_route(
    registry: CollectorRegistry, measure: Callable[[], None], reviewer: Client | None
) -> web.RouteDef:
    """`measure` is called before each scrape.

    With a `reviewer`: only to bearers of a token that it approves.
    """
    guard = _Guard(reviewer) if reviewer else None

    async def metrics(request: web.Request) -> web.Response:
        if guard:
            await guard.admit(request)
        measure()
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(registry), headers={"Content-Type": content_type})

    return web.get("/metrics", metrics)


def serving(
    address: str, routes: list[web.RouteDef], tls: Callable[[], ssl.SSLContext] | None = None
) -> AbstractAsyncContextManager[int]:
    app = web.Application()
    app.add_routes(routes)
    return serving_http(app, address, tls=tls)


@asynccontextmanager
async def serving_http(
    app: web.Application, address: str, *, tls: Callable[[], ssl.SSLContext] | None = None
) -> AsyncIterator[int]:
    """Serves for the length of the block, which gets the port.

    `address` is `host:port`, `:port` for every interface, or `0` for off, in which case the port is
    0 and `tls` is not called.
    """
    if address in ("0", ""):
        yield 0
        return
    host, colon, port = address.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise KubewrightError(f"an address to listen on is host:port, :port or 0, not {address}")
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        context = tls() if tls else None
        try:
            site = web.TCPSite(runner, host.strip("[]") or None, int(port), ssl_context=context)
            await site.start()
        except OSError as error:
            raise KubewrightError(f"cannot listen on {address}: {error.strerror}") from None
        bound: int = runner.addresses[0][1]
        log.info("listening", port=bound, paths=[each.canonical for each in app.router.resources()])
        yield bound
    finally:
        await runner.cleanup()


class _Guard:
    """Asks the API server who a caller is, and whether they may get /metrics."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._trusted_until: dict[bytes, float] = {}

    async def admit(self, request: web.Request) -> None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token or not token.isascii():
            raise web.HTTPUnauthorized
        now = time.monotonic()
        self._trusted_until = {key: end for key, end in self._trusted_until.items() if end > now}
        fingerprint = hashlib.sha256(token.encode()).digest()
        if fingerprint in self._trusted_until:
            return
        who = await self._review("authentication.k8s.io", "TokenReview", {"token": token})
        if not who.get("authenticated"):
            raise web.HTTPUnauthorized
        user = who["user"]
        question = {key: user[key] for key in ("uid", "groups", "extra") if key in user} | {
            "user": user["username"],
            "nonResourceAttributes": {"verb": "get", "path": "/metrics"},
        }
        verdict = await self._review("authorization.k8s.io", "SubjectAccessReview", question)
        if not verdict.get("allowed"):
            raise web.HTTPForbidden
        self._trusted_until[fingerprint] = now + _TRUST_SECONDS

    async def _review(self, group: str, kind: str, spec: Obj) -> Obj:
        body = {"apiVersion": f"{group}/v1", "kind": kind, "spec": spec}
        try:
            review = await self._client.request(
                "POST", f"/apis/{group}/v1/{kind.lower()}s", body=body
            )
        except ApiError as error:
            log.warning("cannot check a metrics request", review=kind, code=error.code)
            raise web.HTTPServiceUnavailable from None
        status: Obj = review["status"]
        return status


def self_signed() -> ssl.SSLContext:
    # Loaded here because most processes serve no secure metrics.
    from kubewright.runtime.certificates import make_certificate

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    make_certificate("kubewright", timedelta(days=3650)).load_into(context)
    return context
