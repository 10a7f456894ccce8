"""The HTTP API that eevee's admin module calls. It needs no reconciler, so standbys serve it."""

import hmac
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import structlog
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from prometheus_client.exposition import choose_encoder

import kubewright as kw
from kubewright.kinds import Pod
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import RESOURCES, BotModule
from kubewright.operators.eevee.botmodule.deployments import deployment_of
from kubewright.operators.eevee.http_api.metrics import ApiMetrics
from kubewright.operators.eevee.settings import EeveeSettings

log = structlog.get_logger()

_METRICS = "/api/metrics"
_REQUESTS_A_MINUTE = 100
_BODY_BYTES = 16384
_RESTART_TRIES = 5


@asynccontextmanager
async def eevee_api(manager: kw.Manager, settings: EeveeSettings) -> AsyncIterator[int]:
    """Serves for the length of the block, which gets the port."""
    api = _Api(manager, settings)
    app = web.Application(middlewares=[api.measure, api.admit], client_max_size=_BODY_BYTES)
    app.router.add_get("/", api.greet)
    app.router.add_get(_METRICS, api.show_metrics)
    app.router.add_get("/api/health", api.health)
    app.router.add_get("/api/bot-modules", api.list_modules)
    app.router.add_post("/api/action/restart-module", api.restart_module)
    address = f"{settings.api_host}:{settings.api_port}"
    async with kw.serving_http(app, address) as port, AsyncExitStack() as stack:
        for kind in RESOURCES:
            watching = manager.spawn(api.metrics.watch(kind, settings.watched, manager))
            stack.callback(watching.cancel)
        yield port


class _Api:
    """The handlers, and each caller's count of requests in the present minute."""

    def __init__(self, manager: kw.Manager, settings: EeveeSettings) -> None:
        self.metrics = ApiMetrics()
        self._manager = manager
        self._settings = settings
        self._minute_began = time.monotonic()
        self._asked: Counter[str | None] = Counter()

    @web.middleware
    async def measure(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        began = time.monotonic()
        try:
            response = await handler(request)
        except web.HTTPError as error:
            response = _error(error.status, error.reason)
        except kw.KubewrightError as error:
            log.warning("request failed", path=request.path, error=str(error))
            response = _error(500, "Internal Server Error", str(error))
        # Labels come from closed sets, so that no caller can make them grow.
        resource = request.match_info.route.resource
        method = request.method if request.method in hdrs.METH_ALL else "other"
        route = resource.canonical if resource else "unknown"
        self.metrics.answered(method, route, response.status, time.monotonic() - began)
        return response

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path != _METRICS and self._is_over_limit(request.remote):
            raise web.HTTPTooManyRequests
        if request.path not in ("/", _METRICS) and not self._has_token(request):
            raise web.HTTPUnauthorized
        return await handler(request)

    def _is_over_limit(self, caller: str | None) -> bool:
        if time.monotonic() - self._minute_began >= 60:
            self._minute_began = time.monotonic()
            self._asked.clear()
        self._asked[caller] += 1
        return self._asked[caller] > _REQUESTS_A_MINUTE

    def _has_token(self, request: web.Request) -> bool:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        given, right = (
            t.encode(errors="surrogateescape") for t in (token, self._settings.api_token)
        )
        return bool(right) and scheme.lower() == "bearer" and hmac.compare_digest(given, right)

    async def greet(self, _: web.Request) -> web.Response:
        return web.json_response({"message": "The eevee operator's API", "timestamp": _now()})

    async def health(self, _: web.Request) -> web.Response:
        return web.json_response({"status": "ok", "timestamp": _now()})

    async def show_metrics(self, request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        body = encode(self.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": content_type})

    async def list_modules(self, _: web.Request) -> web.Response:
        cluster = self._manager.cluster(self._settings.namespace)
        pods = await cluster.list(Pod, labels=names.APP)
        pods.sort(key=lambda pod: str(pod.metadata.creation_timestamp))
        newest = {pod.metadata.labels.get(names.MODULE): pod for pod in pods}
        modules = await cluster.list(BotModule)
        return web.json_response([_describe(each, newest.get(each.name)) for each in modules])

    async def restart_module(self, request: web.Request) -> web.Response:
        match await _json(request):
            case {"moduleName": str(name), "namespace": str(namespace)} if name and namespace:
                pass
            case _:
                return _error(400, "Bad Request", "the body needs moduleName and namespace")
        if self._settings.watched not in ("", namespace):
            return _error(404, "Not Found", f"the operator does not watch namespace {namespace}")
        cluster = self._manager.cluster(namespace)
        module = await cluster.get(BotModule, name)
        if module is None:
            return _error(404, "Not Found", f"there is no module {name} in {namespace}")
        restarted = False
        try:
            restarted = await _restart(module, cluster)
        finally:
            self.metrics.restarted(name, namespace, success=restarted)
        if not restarted:
            return _error(404, "Not Found", f"module {name} has no Deployment")
        return web.json_response({"message": f"Module {name} is restarting"})


async def _json(request: web.Request) -> object:
    try:
        return await request.json()
    except (ValueError, LookupError, RecursionError):  # LookupError: an unknown charset
        return None


async def _restart(module: BotModule, cluster: kw.Cluster) -> bool:
    """False if it has no Deployment."""
    template = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": _now()}}}
    for _ in range(_RESTART_TRIES):
        deployment = await deployment_of(module, cluster)
        if deployment is None:
            return False
        with suppress(kw.Stale):
            await cluster.patch(deployment, {"spec": {"template": template}})
            return True
    raise kw.Stale(f"the Deployment of module {module.name} keeps changing")


def _describe(module: BotModule, pod: Pod | None) -> kw.JsonDict:
    image = module.spec.image
    tag = image.partition("@")[0].rpartition("/")[2].partition(":")[2]
    return {
        "name": module.module_name,
        "crName": module.name,
        "namespace": module.namespace,
        "image": image,
        "tag": tag or "unknown",
        "enabled": module.spec.enabled,
        "podStatus": pod and _pod_status(pod),
    }


def _pod_status(pod: Pod) -> kw.JsonDict:
    def each_of(path: str, *keys: str) -> list[kw.JsonDict]:
        return [{key: each.get(key) for key in keys} for each in pod.get(path, ())]

    containers = each_of(
        "status.containerStatuses", "name", "ready", "restartCount", "image", "state", "lastState"
    )
    return {
        "phase": pod.get("status.phase"),
        "ready": pod.ready,
        "restartCount": sum(each["restartCount"] for each in containers),
        "startedAt": pod.get("status.startTime"),
        "conditions": each_of("status.conditions", "type", "status", "lastTransitionTime"),
        "containerStatuses": containers,
    }


def _error(status: int, error: str, details: str = "") -> web.Response:
    body = {"error": error} | ({"details": details} if details else {})
    return web.json_response(body, status=status)


def _now() -> str:
    return kw.now().isoformat(timespec="milliseconds").replace("+00:00", "Z")
