"""A namespace with the Kanidm kind's reconciler in it, under exactly its published rights."""

from contextlib import asynccontextmanager
from secrets import token_hex

import kubewright as kw
from kubewright.kinds import Pod, Secret, StatefulSet
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.connections import Connections
from kubewright.operators.kanidm.server.reconciler import servers
from kubewright.operators.kanidm.settings import KanidmSettings
from kubewright.runtime.telemetry import metrics
from tests.harness.kubelet import PodHarness
from tests.operators.kanidm.server.node import Node
from tests.support import eventually

IMAGE = "kanidm/server:1.10.5"
DOMAIN = "idm.example.com"
LABELS = {
    "app.kubernetes.io/name": "kanidm",
    "app.kubernetes.io/managed-by": "kaniop-kanidm",
    "app.kubernetes.io/instance": "idm",
    "kanidm.kaniop.rs/cluster": "idm",
}


class Event(kw.Object, api="v1"): ...


def claim(size="1Gi"):
    return {"volumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": size}}}}}


def groups(replicas=1, **more):
    return [{"name": "main", "replicas": replicas, "primaryNode": True} | more]


def _runs(series, **labels):
    labels["reconciler"] = "kanidms.kaniop.rs"
    return metrics.OWN.get_sample_value(f"kubewright_{series}", labels) or 0


class Site(PodHarness):
    writes = PodHarness.accepted_writes

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.node = Node(self.cluster)

    @asynccontextmanager
    async def operator(self, context, url=""):
        settings = KanidmSettings(server_url=url, image="kubewright:test")
        async with (
            Connections(settings) as connections,
            kw.Manager(context).reconciling(
                servers(settings, connections), namespace=self.namespace
            ),
        ):
            yield

    async def add_tls(self, name="idm-tls", **data):
        await self.create(Secret(name, stringData={"tls.crt": "chain", "tls.key": "key"} | data))

    async def add_kanidm(self, **spec):
        common = {"domain": DOMAIN, "image": IMAGE, "replicaGroups": groups()}
        return await self.add(Kanidm, "idm", common | spec, labels={"not": "copied"})

    async def start(self, **spec):
        await self.add_tls()
        await self.add_kanidm(**spec)
        return await self.comes_to()

    async def change(self, reason="Available", message="", **spec):
        await self.edit(Kanidm, "idm", spec=spec)
        return await self.comes_to(reason, message)

    async def comes_to(self, reason="Available", message=""):
        """The Kanidm, once Ready has this reason for its present spec."""

        async def said():
            it = await self.get(Kanidm, "idm")
            ready = it.status.condition("Ready")
            assert ready and ready.observed_generation == it.metadata.generation
            assert ready.reason == reason and message in ready.message, ready
            return it

        return await eventually(said, 60)

    async def template(self, group="main"):
        return (await self.until(StatefulSet, f"idm-{group}")).get("spec.template")

    async def pod_uids(self):
        return [each.metadata.uid for each in await self.list(Pod, labels=LABELS)]

    async def has_event(self, reason):
        async def found():
            return any(each["reason"] == reason for each in await self.list(Event))

        await eventually(found)

    async def run_again(self):
        def ended():
            outcomes = ("ready", "progressing", "waiting", "stalled")
            return sum(_runs("reconciles_total", outcome=each) for each in outcomes)

        before = ended()
        await self.edit(Kanidm, "idm", metadata={"annotations": {"poke": token_hex()}})
        await eventually(lambda: ended() > before and not _runs("reconciles_active"))

    async def check_settled(self):
        """More runs write nothing, run no program, and ask Kanidm for no change."""

        def changes():
            writes = [each for each in self.writes() if each.resource != "events"]
            return writes, list(self.node.commands), _runs("reconciles_changing_total")

        await self.run_again()
        before = changes()
        await self.run_again()
        await self.run_again()
        assert changes() == before and before[-1] > 0
