import asyncio

from mirror import Mirror, MirrorSpec, mirror

import kubewright as kw
from kubewright.kinds import Namespace, Secret


async def test_a_new_namespace_gets_a_copy(kubewright_sandbox):
    kubeconfig = kubewright_sandbox.kubeconfig
    async with kw.running(mirror, kubeconfig=kubeconfig, install_crds=True) as cluster:
        await cluster.create(Secret("token", "default", stringData={"value": "s3cret"}))
        into = kw.LabelSelector(match_labels={"team": "shop"})
        spec = MirrorSpec(secret="token", from_namespace="default", into=into)
        await cluster.create(Mirror(metadata=kw.Metadata(name="token"), spec=spec))
        await cluster.create(Namespace("shop", labels={"team": "shop"}))

        async with asyncio.timeout(20):
            while not (copy := await cluster.get(Secret, "token", "shop")):
                await asyncio.sleep(0.05)
        assert copy.text("value") == "s3cret"
