"""Electors in this process, on the real API server."""

import asyncio
import math
import time
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import pytest

from kubewright.kube.api import transport
from kubewright.kube.api.client import Client
from kubewright.kube.api.paths import object_path
from kubewright.kube.auth.config import load_config
from kubewright.kube.network.pool import ConnectionPool
from kubewright.model.errors import KubewrightError, Unavailable
from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref
from kubewright.runtime.election.leadership import Leadership, NotLeader
from kubewright.runtime.election.leases import LEASES, Election, Elector
from kubewright.runtime.health import Health
from kubewright.runtime.process.manager import connected
from kubewright.runtime.process.threads import in_own_thread
from kubewright.runtime.reconciler.effects import EffectWriter
from tests.harness.server import create, edit
from tests.kube.helpers import POD, POD_SPEC
from tests.runtime.helpers import CONFIG_MAP, ConfigMaps
from tests.support import eventually, grant


class Candidate:
    def __init__(self, config, election):
        self.leadership = Leadership(elected=True)
        self.health = Health()
        self.health.ready = True
        self.ends = []
        self.stack = AsyncExitStack()
        elector = Elector("lead", election, self.leadership, self.health, self.ends.append)
        self.campaign = in_own_thread(elector.campaigning(Client(config)))

    async def leads(self):
        await eventually(lambda: self.leadership.leading)

    async def loses(self, why):
        with pytest.raises(KubewrightError, match=why):
            await asyncio.wait_for(self.leadership.wait_for_loss(), 20)
        with pytest.raises(NotLeader):
            self.leadership.check()


@pytest.fixture
async def stand(sandbox, namespace):
    async def enter(kubeconfig=sandbox.kubeconfig, lease_duration=3, renew_deadline=2):
        election = Election(
            namespace=namespace,
            lease_duration=lease_duration,
            renew_deadline=renew_deadline,
            retry_period=0.1,
        )
        candidate = Candidate(load_config(kubeconfig), election)
        await stack.enter_async_context(candidate.stack)
        await candidate.stack.enter_async_context(candidate.campaign)
        return candidate

    async with AsyncExitStack() as stack:
        yield enter


@pytest.fixture
def lease(namespace):
    return Ref(LEASES, namespace, "lead")


async def test_one_of_many_leads_and_a_release_is_noticed_long_before_expiry(stand, client, lease):
    waiting = [await stand(lease_duration=3600, renew_deadline=1800) for _ in range(3)]
    for transitions in range(3):
        await eventually(lambda: any(each.leadership.leading for each in waiting))
        assert (await client.get(lease))["spec"]["leaseTransitions"] == transitions
        [leader] = [each for each in waiting if each.leadership.leading]
        waiting.remove(leader)
        await leader.stack.aclose()
        assert leader.ends[-1] == math.inf


@pytest.mark.parametrize("year", [2001, 2999])
async def test_a_lease_expires_by_our_clock_whatever_its_own_times_say(year, stand, client, lease):
    renewed = datetime(year, 1, 1, tzinfo=UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "upstream", "leaseDurationSeconds": 1, "renewTime": renewed}
    await create(client, LEASES, lease.namespace, lease.name, spec=spec)
    began = time.monotonic()
    await (await stand()).leads()
    assert time.monotonic() - began >= 1


async def test_a_leader_that_cannot_renew_is_gone_before_a_standby_starts(
    stand, sandbox, kubectl, namespace
):
    verbs = ["get", "list", "watch", "create", "update"]
    grant(sandbox, namespace, namespace, verbs, apiGroups=[LEASES.group], resources=["leases"])
    leader = await stand(sandbox.kubeconfig_for(namespace))
    await leader.leads()
    standby, started = await stand(), []
    standby.leadership.when_leading(lambda: started.append(time.monotonic()))
    kubectl("delete", "rolebinding", namespace, "-n", namespace)
    await leader.loses("forbidden")
    await standby.leads()
    assert leader.ends[-1] < started[0]


async def test_a_leader_whose_lease_is_taken_stops_and_leaves_it_alone(stand, client, lease):
    leader = await stand(lease_duration=3600, renew_deadline=1800)
    await leader.leads()
    await edit(client, lease, {"spec": {"holderIdentity": "usurper"}})
    await leader.loses("to usurper")
    await leader.stack.aclose()
    assert (await client.get(lease))["spec"]["holderIdentity"] == "usurper"


async def test_a_deleted_lease_is_made_again_by_its_holder(stand, client, lease):
    leader = await stand(lease_duration=3600, renew_deadline=1800)
    await leader.leads()
    holder = (await client.get(lease))["spec"]["holderIdentity"]
    await client.request("DELETE", object_path(lease))
    assert (await eventually(lambda: client.get(lease)))["spec"]["holderIdentity"] == holder


async def test_renewal_goes_on_while_the_event_loop_is_blocked(stand):
    leader = await stand()
    await leader.leads()
    first_term = leader.leadership.deadline
    while time.monotonic() < first_term + 0.5:
        pass
    leader.leadership.check()


async def test_a_stuck_leader_makes_way(stand, monkeypatch):
    leader = await stand()
    await leader.leads()
    monkeypatch.setattr("kubewright.runtime.health._BLOCKED_SECONDS", 0)
    await leader.loses("the event loop has been blocked")


async def test_a_standby_that_is_stopping_starts_nothing(stand, client, lease):
    standby, started = await stand(), []
    standby.leadership.when_leading(lambda: started.append(True))
    standby.leadership.withdraw()
    await eventually(lambda: standby.ends)
    await standby.stack.aclose()
    assert not started and not standby.leadership.leading
    assert (await client.get(lease))["spec"]["holderIdentity"] == ""


async def test_without_the_lease_nothing_is_written_and_no_effect_is_had(sandbox, namespace):
    config = load_config(sandbox.kubeconfig_for(namespace, ["system:masters"]))
    leadership = Leadership(elected=True)
    async with connected(config, leadership) as context:
        for identity in ("", "someone"):
            with pytest.raises(NotLeader):
                await ConfigMaps(None, namespace, context.caches.writer(identity)).create("a")
        with pytest.raises(NotLeader):
            await EffectWriter(context).perform("launch", pytest.fail)
        leadership.deadline = math.inf
        made = await ConfigMaps(context.client, namespace).create("a")
        context.events.normal(made, "Late", "")
        leadership.deadline = time.monotonic()
        assert await context.client.get(Ref.to(CONFIG_MAP, made))
    await eventually(lambda: len(sandbox.requests(namespace)) >= 2)
    assert [each.verb for each in sandbox.requests(namespace)] == ["create", "get"]


@pytest.mark.parametrize("method", ["PATCH", "DELETE"])
async def test_a_term_that_ends_while_a_connection_is_made_stops_the_write(
    method, sandbox, client, namespace, monkeypatch
):
    ref, before = await create(client, CONFIG_MAP, namespace, "a")
    leadership, connect = Leadership(), ConnectionPool.take

    async def slow_connect(*arguments, **options):
        connection = await connect(*arguments, **options)
        leadership.deadline = time.monotonic()
        return connection

    body = {"data": {"a": "b"}} if method == "PATCH" else None
    async with Client(load_config(sandbox.kubeconfig), fence=leadership.check) as fenced:
        monkeypatch.setattr(ConnectionPool, "take", slow_connect)
        with pytest.raises(Unavailable):
            await fenced.request(
                method, object_path(ref), body=body, content_type="application/merge-patch+json"
            )
    assert await client.get(ref) == before


async def test_a_term_that_ends_after_a_429_stops_the_retry(
    sandbox, client, namespace, monkeypatch
):
    pod, _ = await create(client, POD, namespace, "p", spec=POD_SPEC)
    await edit(client, pod, {"status": {"phase": "Running"}}, "/status")
    budget = Kind("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets")
    await create(client, budget, namespace, "b", spec={"minAvailable": 2, "selector": {}})
    leadership, answers = Leadership(), []

    async def outlast_the_term(seconds):
        leadership.deadline = time.monotonic()

    monkeypatch.setattr(transport, "sleep", outlast_the_term)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "p"}}
    async with Client(
        load_config(sandbox.kubeconfig),
        on_request=lambda method, resource, status, seconds: answers.append(status),
        fence=leadership.check,
    ) as fenced:
        with pytest.raises(NotLeader):
            await fenced.request("POST", f"{object_path(pod)}/eviction", body=eviction)
    assert answers == [429]


@pytest.mark.parametrize("times", [(15, 15, 2), (15, 10, 10), (15, 10, 0), (2**31, 10, 2)])
def test_times_that_would_let_two_lead_are_refused(times):
    with pytest.raises(KubewrightError, match="renew deadline"):
        Election(
            **dict(zip(("lease_duration", "renew_deadline", "retry_period"), times, strict=True))
        )
