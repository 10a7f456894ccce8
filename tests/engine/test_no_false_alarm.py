"""The check refuses no path that a real object has, or that a shipped CRD declares."""

import json
from pathlib import Path

import pytest
import yaml

from kubewright.kube.api.live import LiveReader
from kubewright.sandbox.control_plane import Sandbox
from tests.engine.paths import accept_all_stored, accepted
from tests.harness.offline import checked_files
from tests.harness.server import connect
from tests.support import wait_for

FILES = Path(__file__).parents[2] / "charts/kubewright/files"
CRDS = [
    each
    for path in sorted(FILES.glob("*/definitions.yaml"))
    for each in yaml.load(path.read_text(), yaml.CSafeLoader)
    if each["kind"] == "CustomResourceDefinition"
]


async def test_every_path_and_value_in_a_busy_cluster_is_accepted(world_client):
    counts = await accept_all_stored(LiveReader(world_client))
    assert len(counts) > 35
    assert sum(counts.values()) > 3000


def declared(schema, above="x"):
    """Each path to a leaf, with each value of its enum."""
    below = [(f".`{key}`", each) for key, each in schema.get("properties", {}).items()]
    below += [("[*]", schema["items"])] if "items" in schema else []
    if isinstance(rest := schema.get("additionalProperties"), dict):
        below.append((".anyKey", rest))
    if schema.get("x-kubernetes-preserve-unknown-fields"):
        below.append((".any.thing", {}))
    for step, each in below:
        yield from declared(each, above + step)
    yield from ((above, value) for value in schema.get("enum", [None]) if above != "x")


@pytest.fixture(scope="module")
def operators(servers):
    """A cluster of its own, since other tests install other spellings of these CRDs."""
    with Sandbox() as cluster:
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": CRDS})
        cluster.kubectl("create", "--filename=-", input=listed)
        served = ["api-resources", "--output=name"]
        wanted = {each["metadata"]["name"] for each in CRDS}
        wait_for(lambda: wanted <= set(cluster.kubectl(*served, check=False).stdout.split()))
        yield cluster


async def test_every_path_that_an_operators_crd_declares_is_accepted(operators):
    assert len({each["spec"]["group"] for each in CRDS}) >= 3
    async with connect(operators.kubeconfig) as client:
        for reader in (LiveReader(client), checked_files(CRDS)):
            catalog, count = await reader.catalog(), 0
            for each in CRDS:
                (version,) = each["spec"]["versions"]
                leaves = declared(version["schema"]["openAPIV3Schema"])
                count += await accepted(reader, catalog.get(each["metadata"]["name"]), leaves)
            assert count > 800
