"""/healthz fails when only a restart can help."""

import asyncio
from contextlib import asynccontextmanager
from http.client import HTTPConnection

import pytest

from kubewright.kube.auth.config import load_config
from kubewright.model.reader import Selection
from kubewright.runtime import health
from kubewright.runtime.cache.reflector import Reflector
from kubewright.runtime.process.manager import ProcessOptions
from tests.runtime.helpers import CONFIG_MAP
from tests.runtime.test_process import ANY_PORT, serving
from tests.support import eventually, wait_for


@pytest.fixture
async def process(sandbox, monkeypatch):
    """Its context, and a probe that blocks the event loop while it asks."""
    monkeypatch.setattr(health, "_BEAT_SECONDS", 0.02)
    contexts = []

    @asynccontextmanager
    async def operator(context):
        yield contexts.append(context)

    def probe():
        connection = HTTPConnection("127.0.0.1", port, timeout=20)
        try:
            connection.request("GET", "/healthz")
            answer = connection.getresponse()
            return "" if answer.status == 200 else answer.read().decode()
        finally:
            connection.close()

    options = ProcessOptions(health_probe_bind_address=ANY_PORT)
    async with serving(operator, load_config(sandbox.kubeconfig), options) as port:
        await eventually(lambda: contexts)
        assert not probe()
        yield contexts[0], probe


async def test_a_blocked_event_loop_is_reported_while_it_is_blocked(process, monkeypatch):
    _, probe = process
    monkeypatch.setattr(health, "_BLOCKED_SECONDS", 0.3)
    assert "the event loop has been blocked" in wait_for(probe)
    await eventually(lambda: not probe())


async def test_a_watch_whose_task_has_died_is_reported(process, namespace, monkeypatch):
    async def cancelled_by_mistake(self):
        raise asyncio.CancelledError

    context, probe = process
    monkeypatch.setattr(Reflector, "_watch", cancelled_by_mistake)
    await context.caches.open(Selection(CONFIG_MAP, namespace))
    assert await eventually(probe) == "the watch of configmaps has died"


async def test_a_run_far_past_its_timeout_is_reported_until_it_ends(process, monkeypatch):
    _, probe = process
    monkeypatch.setattr(health, "_OVERDUE_SECONDS", 0)
    with health.bounded("a patient run", 3600), health.bounded("a run", 0):
        assert await eventually(probe) == "a run is far past its timeout"
    await eventually(lambda: not probe())
