"""One policy with `resourceKinds`."""

import pytest

from tests.operators.dynamic.lab import pod, workload
from tests.policies.lab import NO_LATEST
from tests.support import eventually

BAD_NAMES = 'WITH self WHERE self.name STARTS WITH "bad" RETURN "a bad " + self.kind AS message'


@pytest.fixture(params=["Webhook", "APIServer"])
async def place(request, lab):
    lab.generates = request.param == "APIServer"
    await lab.restart()
    return request.param


async def test_each_kind_is_judged_and_one_that_goes_takes_only_its_findings(lab, place):
    for kind in ("configmap", "secret"):
        await lab.create(kind, "bad")
    spec = {"validate": BAD_NAMES, "enforcement": "Deny"}
    await lab.rule(resourceKinds=["configmaps", "secrets"], **spec)
    await lab.status(lambda status: status["admission"] == place)
    await lab.reported("fail ConfigMap bad: a bad ConfigMap", "fail Secret bad: a bad Secret")
    new = {"metadata": {"name": "bad-2"}}
    assert "a bad ConfigMap" in await lab.refusal("configmap", new)
    assert "a bad Secret" in await lab.refusal("secret", new)
    before = [each for each in await lab.results() if "Secret" in each["message"]]

    await lab.edit(resourceKinds=["secrets"])
    assert await lab.reported("fail Secret bad: a bad Secret") == before
    assert "a bad Secret" in await lab.refusal("secret", new)

    async def is_let_in():
        return not await lab.refusal("configmap", new)

    await eventually(is_let_in)


async def test_a_workload_that_is_listed_beside_pods_gives_each_finding_once(lab):
    latest = workload("web", 0, **pod("", image="app:latest")["spec"])
    await lab.create("deployment", latest)
    query = NO_LATEST.partition(', "spec')[0]
    await lab.rule(resourceKinds=["pods", "deployments"], validate=query, enforcement="Deny")
    await lab.reported("fail Deployment web: main runs app:latest")
    refusal = await lab.refusal("deployment", latest | {"metadata": {"name": "new"}})
    assert refusal.count("main runs") == 1
    assert (await lab.program("scan", "-n", lab.namespace)).stdout.count("main runs") == 1
