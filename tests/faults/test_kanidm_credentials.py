"""Issuing Kanidm's credentials under faults. docs/internals/faults.md gives the method."""

import pytest

from kubewright.operators.kanidm.api.identities import IDENTITIES
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.identities import tokens
from tests.faults import faults
from tests.faults.kanidm_credentials import (
    ApiTokens,
    ClientSecret,
    CredentialScenario,
    Password,
    ResetLink,
)
from tests.faults.trials import Case, Point
from tests.operators.kanidm.admin import admin_of
from tests.operators.kanidm.identities.world import LONG_AGO, grant_rights, world_in
from tests.operators.kanidm.kanidmd import PROGRAM, running_kanidmd
from tests.operators.kanidm.stand_in import running_stand_in
from tests.support import eventually, install

SCENARIOS = (ApiTokens, Password, ClientSecret, ResetLink)
ISSUE = Point("POST", "/v1/service_account/*/_api_token", 3)
"""The first rotation."""


@pytest.fixture(scope="module")
def server(sandbox, tmp_path_factory):
    install(sandbox, Kanidm, *IDENTITIES)
    running = running_kanidmd if PROGRAM else running_stand_in
    with running(tmp_path_factory.mktemp("kanidm")) as started:
        yield started


@pytest.fixture(autouse=True)
async def prepared(server, tmp_path):
    async with admin_of(server) as admin:
        CredentialScenario.admin, CredentialScenario.folder = admin, tmp_path
        yield


async def test_a_token_that_is_lost_on_its_way_is_revoked(bench):
    await bench.check([Case(ApiTokens, fault, ISSUE) for fault in faults.OF_THE_WRITE])


async def test_credentials_survive_failed_writes_and_crashes(bench):
    await bench.survive(SCENARIOS, faults.OF_THE_WRITE, sample=4)


async def test_credentials_survive_throttling_failed_reads_and_broken_watches(bench):
    await bench.survive(SCENARIOS, faults.AROUND_IT, sample=5)


async def test_it_catches_a_token_that_is_left_without_its_secret(bench, monkeypatch):
    async def revoke_none(*_):
        pass

    await bench.cases([ApiTokens], [], sample=0)
    monkeypatch.setattr(tokens, "_revoke_all_but", revoke_none)
    [trial] = await bench.run([Case(ApiTokens, faults.crash_after, ISSUE)])
    assert "left without its Secret" in trial.failure


@pytest.mark.skipif(not PROGRAM, reason="KANIDMD does not name a kanidmd")
@pytest.mark.timeout(420)
async def test_a_rotated_token_stops_authenticating(sandbox, client, server, tmp_path):
    """Kanidm takes any token that it has signed for five minutes, to give its replicas time."""
    grant_rights(sandbox)
    async with world_in(sandbox, client, sandbox.new_namespace(), server, tmp_path) as world:
        spec = {"apiTokens": [{"label": "a", "secretName": "a"}]}
        account = await world.add("service_account", apiTokenRotation={"enabled": True}, **spec)
        await world.restart(seconds=60)
        old = (await world.secret("a"))["token"]
        assert await world.admin.account_of(old) == account.name
        await world.patch("secret", "a", annotations=LONG_AGO)
        new = await world.replaced("a", "token", old)

        async def is_refused():
            return await world.admin.account_of(old) is None

        await eventually(is_refused, 330)
        assert await world.admin.account_of(new) == account.name
