import asyncio
from contextlib import asynccontextmanager

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from kubewright.kinds import Deployment, Pod
from kubewright.operators.eevee.api import BotModule
from kubewright.operators.eevee.operator import eevee_api
from tests.operators.eevee.world import FIXTURES
from tests.support import eventually

crds, world, stocked = FIXTURES

RESTART = "/api/action/restart-module"


@asynccontextmanager
async def calling(world, **settings):
    """A function that gives the status and body of a request to the API, with no reconcilers."""

    async def call(path, authorization="Bearer open-sesame", **body):
        headers = {"Authorization": authorization} if authorization else {}
        async with http.request("POST" if body else "GET", path, headers=headers, **body) as answer:
            is_json = answer.content_type == "application/json"
            return answer.status, await (answer.json() if is_json else answer.text())

    async with (
        world.running(eevee_api, **settings) as port,
        aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http,
    ):
        yield call


async def metric(call, name, **labels):
    _, text = await call("/api/metrics", None)
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    wanted = (f"eevee_operator_{name}", {"app": "eevee-operator"} | labels)
    return next((s.value for s in samples if (s.name, s.labels) == wanted), None)


async def test_only_the_right_token_opens_what_is_private(world):
    async with calling(world) as call:
        assert set((await call("/", None))[1]) == {"message", "timestamp"}
        assert (await call("/api/health"))[1]["status"] == "ok"
        assert await call("/api/absent") == (404, {"error": "Not Found"})
        for wrong in (None, "Bearer ", "Bearer open", "Basic open-sesame", "Bearer sésame"):
            for path, body in [
                ("/api/health", {}),
                ("/api/bot-modules", {}),
                (RESTART, {"json": 1}),
            ]:
                assert await call(path, wrong, **body) == (401, {"error": "Unauthorized"})
    async with calling(world, api_token="") as call:
        assert (await call("/api/health", "Bearer "))[0] == 401


async def test_the_hundred_and_first_request_is_refused_but_metrics_are_not(world):
    async with calling(world) as call:
        answers = await asyncio.gather(*(call("/") for _ in range(101)))
        assert sorted(status for status, _ in answers) == [200] * 100 + [429]
        route = {"method": "GET", "route": "/"}
        assert await metric(call, "api_requests_total", status_code="429", **route) == 1
        assert await metric(call, "api_request_duration_seconds_count", **route) == 101


async def test_modules_are_listed_with_their_pods_and_can_be_restarted(world):
    await world.add(BotModule, "echo", {"moduleName": "parrot", "image": "host:5000/echo:1.2"})
    await world.add(BotModule, "off", {"enabled": False, "image": "host:5000/off@sha256:abc"})
    async with world.running():
        await world.become_ready()
    pod = await world.pod({"eevee.bot/module": "echo"})
    container = {"name": "module", "ready": True, "restartCount": 2, "image": "echo:1.2"}
    await world.edit(Pod, pod.name, status={"containerStatuses": [container]})
    before = (await world.deployment()).get("spec.template.metadata.annotations")
    place = {"namespace": world.namespace}

    async with calling(world) as call:
        _, (echo, off) = await call("/api/bot-modules")
        assert [echo[key] for key in ("name", "crName", "tag")] == ["parrot", "echo", "1.2"]
        assert [off[key] for key in ("tag", "enabled", "podStatus")] == ["unknown", False, None]
        status = echo["podStatus"]
        assert (status["phase"], status["ready"], status["restartCount"]) == ("Running", True, 2)
        assert status["containerStatuses"] == [container | {"state": {}, "lastState": {}}]

        for body in ("{", "[]", '{"moduleName": "echo"}', '{"moduleName": 1, "namespace": "a"}'):
            assert (await call(RESTART, data=body))[0] == 400
        assert (await call(RESTART, data="x" * 20000))[0] == 413
        for name in ("absent", "off", "../secrets/s3", "echo?x"):
            assert (await call(RESTART, json={"moduleName": name} | place))[0] == 404
        assert (await call(RESTART, json={"moduleName": "echo", "namespace": "default"}))[0] == 404
        assert (await call(RESTART, json={"moduleName": "echo"} | place))[0] == 200

        restarts = {"module_name": "echo", "success": "true"} | place
        assert await metric(call, "module_restarts_total", **restarts) == 1

        async def watches_everything():
            return await metric(call, "k8s_active_watches") == 5

        await eventually(watches_everything)
        added = {"resource_type": "botmodules", "event_type": "ADDED"}
        assert await metric(call, "k8s_resource_events_total", **added) == 2

    async with world.running():  # which must not undo it
        await world.edit(BotModule, "echo", spec={"size": 2})
        await world.replicas(2)
    after = (await world.get(Deployment, "eevee-echo-module")).get("spec.template.metadata")
    assert after["annotations"].keys() == {*before, "kubectl.kubernetes.io/restartedAt"}
