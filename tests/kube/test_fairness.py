"""A flow of requests waits only for its own."""

import asyncio
import random
from collections import Counter

import pytest

from kubewright.kube.api.client import Client
from kubewright.kube.api.fairness import FairShares, flow
from kubewright.kube.auth.config import load_config


async def test_a_flood_delays_neither_another_flow_nor_a_request_outside_all(sandbox):
    finished = []

    async def ask(client, who):
        await client.request("GET", "/version")
        finished.append(who)

    async with Client(load_config(sandbox.kubeconfig)) as client:
        with flow("flood", at_most=4):
            asked = [asyncio.create_task(ask(client, "flood")) for _ in range(600)]
        with flow("quiet"):
            asked.append(asyncio.create_task(ask(client, "quiet")))
        await asyncio.gather(*asked, ask(client, "lease"))
    assert max(finished.index("quiet"), finished.index("lease")) < 300


@pytest.mark.parametrize("flows", [1, 4, 100])
async def test_shares_are_equal_and_cancelled_requests_give_theirs_back(flows):
    shares, sending, answer = FairShares(), Counter(), asyncio.Event()
    chance = random.Random(flows)

    async def ask(name):
        with flow(name):
            async with shares.turn():
                sending[name] += 1
                try:
                    await answer.wait()
                finally:
                    sending[name] -= 1

    for _ in range(2):
        answer.clear()
        asked = [asyncio.create_task(ask(name)) for _ in range(70) for name in range(flows)]
        await asyncio.sleep(0)
        assert set(sending.values()) == {max(1, 64 // flows)}
        answer.set()
        for task in chance.sample(asked, len(asked) // 2):
            task.cancel()
            await asyncio.sleep(0)
        async with asyncio.timeout(20):
            await asyncio.wait(asked)
        assert not sending.total()


async def test_large_requests_go_a_few_at_a_time():
    shares, sending, most = FairShares(), set(), []

    async def ask(number):
        with flow("copies"):
            async with shares.turn(10**6):
                sending.add(number)
                most.append(len(sending))
                await asyncio.sleep(0)
                sending.remove(number)

    await asyncio.gather(*map(ask, range(16)))
    assert (len(most), max(most)) == (16, 2)
