"""Rules move between shards by their label, and never run in two."""

import asyncio
import math
import random
from contextlib import AsyncExitStack

import pytest

from kubewright.kube.auth.config import load_config
from kubewright.operators.dynamic.operator import dynamic_operator
from kubewright.operators.dynamic.settings import Settings, lease_of
from kubewright.runtime.election.leadership import Leadership
from kubewright.runtime.election.leases import Election
from kubewright.runtime.process.manager import connected
from tests.operators.dynamic.lab import Lab, ready_condition
from tests.replicas import QUICK, Replica
from tests.support import eventually

SHARD = "kubewright.dev/shard"
COUNTING = {
    "resourceKind": "configmaps",
    "selector": {"matchLabels": {"watched": "yes"}},
    "onCreate": 'SET self.data.runs = self.data.runs + "x"',
}


async def watched(lab, name):
    await lab.create("configmap", name, labels={"watched": "yes"}, data={"runs": ""})


async def handled_once(lab, *names):
    for name in names:
        found = await lab.until("configmap", name, lambda obj: obj["data"]["runs"])
        assert found["data"]["runs"] == "x", name


async def rule_in(lab, shard, name="rule", **spec):
    spec = COUNTING | {"namespace": lab.namespace} | spec
    await lab.create("dynamicoperator", name, labels={SHARD: shard}, spec=spec)


async def relabel(lab, shard, name="rule"):
    await lab.patch("dynamicoperator", name, labels={SHARD: shard})


async def runs_in(lab, shard, name="rule"):
    def is_watching(rule):
        return rule["status"]["shard"] == shard and ready_condition(rule)["reason"] == "Watching"

    await lab.until("dynamicoperator", name, is_watching)


async def waits(lab, words):
    await lab.until("dynamicoperator", "rule", lambda r: words in ready_condition(r)["message"])


@pytest.fixture
async def shards(installed, sandbox, client, namespace):
    """Starts operators in this process. The default shard clears up after all of them."""
    started = []
    election = Election(namespace=namespace, lease_duration=1.5, renew_deadline=1, retry_period=0.1)

    async def start(shard):
        started.append(Lab(sandbox, client, namespace))
        await started[-1].start(shard=shard, election=election)
        return started[-1]

    start.lab = lab = Lab(sandbox, client, namespace)
    yield start
    async with AsyncExitStack() as stack:
        for each in started:
            stack.push_async_callback(each.stop)
    for name in await lab.names("dynamicoperator"):
        await relabel(lab, None, name)
        await lab.patch("dynamicoperator", name, status={"shard": None})
    await lab.close()


async def test_two_processes_split_the_rules_and_a_move_repeats_no_on_create(
    shards, sandbox, tmp_path
):
    lab = shards.lab
    flags = ("--leader-elect", f"--leader-election-namespace={lab.namespace}", *QUICK)
    with (
        Replica(sandbox, tmp_path, *flags) as default,
        Replica(sandbox, tmp_path, *flags, "--shard=blue") as blue,
    ):
        for each in (default, blue):
            await each.said("leading")
        assert await lab.names("lease") == {"8ab42d44.cyphernet.es", "blue.dynamic.kubewright.dev"}
        await rule_in(lab, None)
        seen = 'SET self.metadata.labels.seen = "yes"'
        await rule_in(lab, "blue", "other", resourceKind="secrets", onCreate=seen)
        await lab.create("secret", "s", labels={"watched": "yes"})
        await watched(lab, "first")
        await default.said("changed", rule=f"{lab.namespace}/rule")
        await blue.said("changed", rule=f"{lab.namespace}/other")
        assert not blue.lines("changed", rule=f"{lab.namespace}/rule")

        await relabel(lab, "blue")
        await watched(lab, "during")
        await runs_in(lab, "blue")
        await watched(lab, "after")
        await handled_once(lab, "after", "during", "first")
        await blue.said("changed", object=f"ConfigMap {lab.namespace}/after")
        assert not default.lines("changed", rule=f"{lab.namespace}/other")

        await lab.status(lambda status: status["runs"] == 3)
        await eventually(lambda: stored_progress(lab, "after"))
        blue.process.kill()
        await relabel(lab, None)
        await waits(lab, "waiting for the shard blue to release the rule")
        await runs_in(lab, "default")
        await watched(lab, "last")
        await handled_once(lab, "last", "after", "during", "first")


async def stored_progress(lab, name):
    uid = (await lab.get("dynamicoperator", "rule"))["metadata"]["uid"]
    watched_uid = (await lab.get("configmap", name))["metadata"]["uid"]
    ledger = await lab.get("ruleledger", f"{uid}-0")
    return f'["{watched_uid}"],{{"onCreate":true' in ledger["spec"]["records"]


async def test_a_rule_relabelled_again_and_again_from_its_birth_handles_each_object_once(shards):
    lab, chance = shards.lab, random.Random(5)
    for shard in "abc":
        await shards(shard)
    await rule_in(lab, "a")
    for number in range(40):
        await asyncio.gather(relabel(lab, chance.choice("abc")), watched(lab, f"n{number}"))
        if number % 8 == 7:
            await handled_once(lab, f"n{number}")
    await relabel(lab, "b")
    await runs_in(lab, "b")
    await watched(lab, "last")
    await handled_once(lab, "last", *(f"n{number}" for number in range(40)))


@pytest.mark.parametrize("holder", [None, "a"])
async def test_a_shard_whose_cache_is_behind_does_not_start_a_rule_that_has_moved(
    holder, shards, sandbox, lag
):
    lab, leadership = shards.lab, Leadership(elected=True)
    await rule_in(lab, "a")
    await lab.patch("dynamicoperator", "rule", status={"shard": holder})
    await watched(lab, "first")
    config = load_config(sandbox.kubeconfig_for(lab.user, ["system:masters"]))
    async with (
        connected(config, leadership) as context,
        dynamic_operator(context, Settings(shard="a")),
    ):
        behind = lag("dynamicoperators")
        await relabel(lab, "b")
        await lab.patch("dynamicoperator", "rule", status={"shard": "b"})
        leadership.deadline = math.inf
        leadership.won(math.inf)
        await eventually(lambda: len(lab.requests("get", "patch", resource="dynamicoperators")) > 1)
        behind.set()
    assert (await lab.status(bool))["shard"] == "b"
    assert {each.code for each in lab.requests("create", "patch")} <= {409}
    assert all(each.subresource == "status" for each in lab.requests("patch"))


async def test_a_rule_stays_with_a_shard_that_still_renews_its_lease(shards):
    lab = shards.lab
    await rule_in(lab, "b")
    await lab.patch("dynamicoperator", "rule", status={"shard": "a"})
    spec = {"holderIdentity": "someone", "leaseDurationSeconds": 2}
    await lab.create("lease", lease_of("a"), spec=spec)
    await watched(lab, "first")
    await shards("b")
    for renewal in range(30):  # twice as long as the Lease lasts
        await asyncio.sleep(4 / 30)
        await lab.patch("lease", lease_of("a"), spec={"leaseTransitions": renewal})
    await waits(lab, f"{lease_of('a')} to lapse")
    assert (await lab.get("configmap", "first"))["data"]["runs"] == ""
    await runs_in(lab, "b")
    await handled_once(lab, "first")


async def test_a_rule_moves_on_from_a_shard_that_has_no_lease(shards):
    lab = shards.lab
    old = await shards("a")
    await rule_in(lab, "a")
    await watched(lab, "first")
    await handled_once(lab, "first")
    await old.stop()
    await shards("b")
    await relabel(lab, "b")
    await runs_in(lab, "b")
    await watched(lab, "second")
    await handled_once(lab, "second", "first")


async def test_a_rule_that_is_given_back_before_its_shard_noticed_is_ready_again(shards):
    lab = shards.lab
    await shards("a")
    await rule_in(lab, "a", onDelete="MATCH (c:ConfigMap) RETURN c.name")
    await runs_in(lab, "a")
    waiting = {"type": "Ready", "status": "False", "reason": "WaitingForShard", "message": ""}
    waiting["lastTransitionTime"] = "2020-01-01T00:00:00Z"
    await lab.patch("dynamicoperator", "rule", status={"conditions": [waiting]})
    await runs_in(lab, "a")
    await watched(lab, "first")
    await handled_once(lab, "first")
    await lab.delete("configmap", "first")
    await lab.gone("configmap", "first")


async def test_a_rule_whose_shard_is_not_running_says_so(shards):
    lab = shards.lab
    await shards("a")
    await rule_in(lab, "misspelt")
    await waits(lab, "waiting for the shard misspelt to take the rule")
    await relabel(lab, "a")
    await runs_in(lab, "a")
    await relabel(lab, "absent")
    await waits(lab, "waiting for the shard absent to take the rule")
    assert "shard" not in await lab.status(lambda status: status["activeWatchers"] == 0)
