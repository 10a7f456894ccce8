from kubewright.kube.api.live import LiveReader
from kubewright.model.objects import finalizers_of
from kubewright.model.reader import Selection
from kubewright.runtime.controller.finalizers import release_all
from tests.harness.server import create, edit
from tests.runtime.helpers import CONFIG_MAP

OURS, THEIRS = "example.com/ours", "example.com/theirs"


async def test_an_object_that_changes_before_several_tries_is_released(client, namespace):
    metadata = {"finalizers": [OURS, THEIRS]}
    ref, _ = await create(client, CONFIG_MAP, namespace, "busy", metadata=metadata)
    tries = []

    class Overtaken:
        async def write(self, change):
            tries.append(change)
            assert len(tries) <= 4, "it keeps writing over a version that is long gone"
            if len(tries) < 4:
                await edit(client, ref, {"data": {"tries": str(len(tries))}})
            return await client.writer().write(change)

    selection = Selection(CONFIG_MAP, namespace)
    await release_all(lambda: LiveReader(client), Overtaken(), selection, OURS.__eq__)
    assert finalizers_of(await client.get(ref)) == [THEIRS]
