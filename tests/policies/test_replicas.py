"""Two real processes behind one address, as pods are behind their Service."""

import asyncio
from collections import Counter
from contextlib import ExitStack, asynccontextmanager, suppress
from itertools import count

from tests.policies.lab import CONFIGURATION, NO_BAD_KEYS, PolicyLab, configmap
from tests.replicas import QUICK, Replica
from tests.support import eventually, free_port


class Balancer:
    """Like a Service, it picks an endpoint for each connection, and never moves an open one."""

    def __init__(self):
        self.ports = []
        self._turns = count()
        self._connections = set()

    async def serve(self, reader, writer):
        self._connections.add(asyncio.current_task())
        port = self.ports[next(self._turns) % len(self.ports)]
        from_replica, to_replica = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(self._copy(reader, to_replica), self._copy(from_replica, writer))

    async def _copy(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    @asynccontextmanager
    async def listening(self, address):
        server = await asyncio.start_server(self.serve, *address.split(":"))
        try:
            yield
        finally:
            server.close()
            for each in self._connections:
                each.cancel()


async def test_a_rolling_restart_and_renewals_let_no_bad_write_in_and_refuse_no_good_one(
    sandbox, client, namespace, tmp_path
):
    lab, balancer, stack = PolicyLab(sandbox, client, namespace), Balancer(), ExitStack()
    home, answers, wrong = await lab.new_namespace("home"), Counter(), []
    secret = f"{home}/{CONFIGURATION}-tls"
    flags = ("--leader-elect", f"--leader-election-namespace={home}", f"--admission-url={lab.url}")
    flags += ("--no-generate-policies",)

    async def start():
        port = free_port()
        bound = f"--admission-bind-address=127.0.0.1:{port}"
        replica = stack.enter_context(Replica(sandbox, tmp_path, *flags, *QUICK, bound))
        await replica.said("ready")
        balancer.ports.append(port)
        return replica, port

    async def stop(replica, port):
        """A Service hears of a stop only after the pod has."""
        replica.process.terminate()
        await under_load()
        balancer.ports.remove(port)
        assert await replica.exit_status() == 0

    async def write(key, expected):
        while True:
            said = await lab.refusal("cm", configmap(f"{key}-{answers[key]}", key))
            answers[key] += 1
            if said.rpartition(": ")[2] != expected:
                wrong.append(said or f"{key} was let in")
            await asyncio.sleep(0.02)  # which leaves the replicas some of the machine

    async def under_load():
        before = answers.copy()
        await eventually(lambda: all(answers[key] > before[key] + 5 for key in ("good", "bad")))

    async def renew():
        before = (await lab.entries())["rule"]["clientConfig"]["caBundle"]
        await lab.delete("secret", secret)
        await lab.until(
            "validatingwebhookconfiguration",
            CONFIGURATION,
            lambda found: found["webhooks"][0]["clientConfig"]["caBundle"] != before,
        )
        await lab.in_effect()
        await under_load()

    async with balancer.listening(lab.address):
        with stack:
            first, second = await start(), await start()
            await lab.rule(resourceKind="configmaps", enforcement="Deny", validate=NO_BAD_KEYS)
            expected = {"good": "", "bad": "bad is bad (medium)"}
            writers = [asyncio.create_task(write(*each)) for each in [*expected.items()] * 2]
            try:
                await renew()
                third = await start()
                await stop(*first)
                await renew()
                fourth = await start()
                await stop(*second)
                await renew()
                served = [
                    await replica.metric("kubewright_admission_reviews_total")
                    for replica, _ in (third, fourth)
                ]
            finally:
                for each in writers:
                    each.cancel()
                await lab.delete("dynamicoperator", "rule")
                await lab.gone("dynamicoperator", "rule")
    assert wrong == []
    assert all(served)
