"""Each of the four rules, applied with kubectl, deletes what it should and spares the rest."""

import asyncio

import pytest

from tests.operators.dynamic import guide
from tests.operators.dynamic.lab import job, pod
from tests.support import apply, eventually


@pytest.fixture
async def install(lab):
    """The rules watch `default`, so the lab moves there, and `elsewhere` is its own namespace."""
    lab.elsewhere, lab.namespace = lab.namespace, "default"

    async def applied(manifest):
        name = (
            (await asyncio.to_thread(apply, lab.sandbox, manifest)).stdout.split("/")[1].split()[0]
        )
        await lab.judged(name, "Watching")

    yield applied
    for kind in ("jobs", "pods", "services"):
        for name in await lab.names(kind):
            if name.startswith("guide-"):
                await lab.delete(kind, name)


async def test_pod_cleaner(lab, install):
    await install(guide.POD_CLEANER)
    phases = {
        "guide-ok": "Succeeded",
        f"{lab.elsewhere}/guide-bad": "Failed",
        "guide-bad": "Failed",
    }
    for name, phase in phases.items():
        await lab.create("pod", pod(name))
        await lab.patch("pod", name, status={"phase": phase})
    await lab.gone("pod", "guide-bad")
    await lab.at_rest()
    assert await lab.get("pod", "guide-ok")
    assert await lab.get("pod", f"{lab.elsewhere}/guide-bad")


async def test_cleanup_operator_takes_a_finished_jobs_pods_with_it(lab, install):
    async def pod_of(name):
        return next((each for each in await lab.names("pods") if each.startswith(name)), None)

    await install(guide.CLEANUP_OPERATOR)
    for name in ("guide-done", "guide-busy"):
        await lab.create("job", job(name))
    done = await eventually(lambda: pod_of("guide-done"))
    busy = await eventually(lambda: pod_of("guide-busy"))
    await lab.patch("pod", done, status={"phase": "Succeeded"})
    await lab.gone("job", "guide-done")
    await lab.gone("pod", done)
    assert await lab.get("job", "guide-busy")
    assert await lab.get("pod", busy)


async def test_resource_validator(lab, install):
    await lab.create("pod", pod("guide-earlier"))
    await install(guide.RESOURCE_VALIDATOR)
    await lab.create("pod", pod("guide-limited", resources={"limits": {"memory": "1Gi"}}))
    await lab.create("pod", pod("guide-requests", resources={"requests": {"memory": "1Gi"}}))
    await lab.gone("pod", "guide-earlier")
    await lab.gone("pod", "guide-requests")
    await lab.at_rest()
    assert await lab.get("pod", "guide-limited")


async def test_service_health(lab, install):
    await install(guide.SERVICE_HEALTH)
    ports = {"ports": [{"port": 80}]}
    await lab.create("service", "guide-backed", spec=ports | {"selector": {"app": "web"}})
    await lab.create("service", "guide-bare", spec=ports)
    await lab.create("endpoints", f"{lab.elsewhere}/guide-bare")
    await lab.until("endpoints", "guide-backed")
    for name in ("guide-backed", "guide-bare"):
        await lab.patch("service", name, labels={"touched": "yes"})
    await lab.gone("service", "guide-bare")
    await lab.runs(2, "service-health")
    assert await lab.get("service", "guide-backed")
