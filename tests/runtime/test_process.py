import asyncio
import json
import signal
from contextlib import asynccontextmanager

import aiohttp
import pytest
import structlog
from prometheus_client import Counter
from structlog.testing import capture_logs

from kubewright.kube.auth.config import load_config
from kubewright.model.errors import KubewrightError
from kubewright.runtime.process.manager import ProcessOptions, serve
from kubewright.runtime.telemetry.logs import configure_logging
from tests.support import eventually, grant

ANY_PORT = "127.0.0.1:0"
SILENT = ProcessOptions(health_probe_bind_address="0")


@pytest.fixture
def config(sandbox):
    return load_config(sandbox.kubeconfig)


@asynccontextmanager
async def serving(operator, config, options):
    """Yields the port that the process listens on."""
    with capture_logs() as logs:
        task = asyncio.create_task(serve([operator], config, options))
        try:
            yield await eventually(lambda: next((e["port"] for e in logs if "port" in e), None))
        finally:
            task.cancel()
            await asyncio.wait([task])


async def get(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with aiohttp.ClientSession() as http, http.get(url, headers=headers, ssl=False) as answer:
        return answer.status, await answer.text()


async def test_the_process_is_alive_at_once_and_ready_when_its_operators_are(config):
    synced = asyncio.Event()

    @asynccontextmanager
    async def operator(context):
        yield await synced.wait()

    async with serving(
        operator, config, ProcessOptions(health_probe_bind_address=ANY_PORT)
    ) as port:
        assert (await get(f"http://127.0.0.1:{port}/healthz"))[0] == 200
        assert (await get(f"http://127.0.0.1:{port}/readyz"))[0] == 503
        synced.set()
        assert (await get(f"http://127.0.0.1:{port}/readyz"))[0] == 200


async def test_secure_metrics_need_a_token_with_the_right(config, sandbox, kubectl, namespace):
    @asynccontextmanager
    async def operator(context):
        yield Counter("widgets", "Widgets.", registry=context.registry).inc()

    token = kubectl("create", "token", "default", "-n", namespace).stdout.strip()
    options = ProcessOptions(health_probe_bind_address="0", metrics_bind_address=ANY_PORT)
    async with serving(operator, config, options) as port:
        url = f"https://127.0.0.1:{port}/metrics"
        assert [(await get(url, each))[0] for each in (None, "wrong", token)] == [401, 401, 403]
        user = f"system:serviceaccount:{namespace}:default"
        grant(sandbox, user, verbs=["get"], nonResourceURLs=["/metrics"])

        async def scraped():
            return "widgets_total 1.0" in (await get(url, token))[1]

        await eventually(scraped)


async def test_sigterm_stops_operators_without_an_error(config):
    stopped = []

    @asynccontextmanager
    async def operator(context):
        asyncio.get_running_loop().call_soon(signal.raise_signal, signal.SIGTERM)
        yield
        stopped.append(await context.client.request("GET", "/version"))

    await serve([operator], config, SILENT)
    assert stopped[0]["major"] == "1"


async def test_a_background_task_that_dies_fails_the_process(config):
    async def doomed():
        raise ZeroDivisionError

    @asynccontextmanager
    async def operator(context):
        yield context.spawn(doomed())

    with pytest.raises(ZeroDivisionError):
        await serve([operator], config, SILENT)


async def test_an_address_that_cannot_be_used_is_named(config, sandbox):
    for address in ("8081", "localhost:http", sandbox.server.removeprefix("https://")):
        with pytest.raises(KubewrightError, match=address):
            await serve([], config, ProcessOptions(health_probe_bind_address=address))


@pytest.mark.parametrize("as_json", [True, False])
def test_logs_go_to_stderr_and_show_no_local_variables(capsys, as_json):
    password = "hunter" + str(2)
    configure_logging("INFO", as_json)
    try:
        structlog.get_logger().debug("hidden")
        raise ValueError(len(password))
    except ValueError:
        structlog.get_logger().exception("failed")
    finally:
        structlog.reset_defaults()
    out, err = capsys.readouterr()
    assert "ValueError: 7" in (json.loads(err)["exception"] if as_json else err)
    assert out == "" and password not in err and "hidden" not in err
