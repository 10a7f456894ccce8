"""A cluster of its own that nothing writes to, so that every answer about it is exact."""

import json
from pathlib import Path

import pytest
import yaml

from kubewright.engine.session import Session
from kubewright.kube.api.live import LiveReader
from kubewright.kube.api.writer import ApiWriter
from kubewright.sandbox.control_plane import Sandbox
from tests.engine.helpers import live
from tests.harness.offline import obj, reference, run
from tests.harness.server import connect
from tests.support import wait_for

_NAMED = {"type": "object", "properties": {"name": {"type": "string"}}}
_SPEC = {"type": "object", "properties": {"secretRef": _NAMED}}


def _definition(kind, group):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": _SPEC}}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    definition = obj("CustomResourceDefinition", f"{plural}.{group}", spec=spec)
    return definition | {"apiVersion": "apiextensions.k8s.io/v1"}


def _plant(cluster):
    def send(objects, *command):
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return cluster.kubectl(*command, "--filename=-", input=text).stdout

    def get(*arguments):
        return json.loads(cluster.kubectl("get", *arguments, "--output=json").stdout)

    kinds = [("Backup", "acme.io"), ("Backup", "other.io"), ("Application", "argoproj.io")]
    spaces = [obj("Namespace", "shop", {"team": "storefront"}), obj("Namespace", "staging")]
    send([*(_definition(*kind) for kind in kinds), *spaces], "create")
    wait_for(lambda: len(get("sa", "-A", "--field-selector=metadata.name=default")["items"]) == 6)
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    objects = yaml.safe_load(Path(__file__).with_name("world.yaml").read_text())
    for each in objects:
        each["metadata"].setdefault("namespace", "shop")
    send(objects, "create", "--validate=false")
    for each in objects:
        if "status" in each:  # one by one, since kubectl 1.31 cannot apply a subresource
            status = json.dumps({"status": each["status"]})
            send([each], "patch", "--subresource=status", "--type=merge", "--patch", status)
    owners = {"ownerReferences": [reference(get("cronjob/nightly", "-n", "shop"))]}
    patch = json.dumps({"metadata": owners})
    cluster.kubectl("patch", "job/nightly-1", "-n", "shop", "--type=merge", "--patch", patch)

    def settled():
        found = [each["kind"] for each in get("pods,endpoints,replicasets", "-A")["items"]]
        assert [found.count(kind) for kind in ("Pod", "Endpoints", "ReplicaSet")] == [10, 4, 5]
        return get("pvc/uploads", "-n", "shop")["status"]["phase"] == "Bound"

    wait_for(settled, timeout=60)
    # Last, since it would refuse the pods that request no CPU.
    send([obj("ResourceQuota", "shop/cpu", spec={"hard": {"requests.cpu": "7"}})], "create")


@pytest.fixture(scope="package")
def world(servers):
    with Sandbox(audit=True) as cluster:
        _plant(cluster)
        yield cluster


@pytest.fixture
async def world_client(world):
    async with connect(world.kubeconfig) as client:
        yield client


@pytest.fixture
def do(client, namespace):
    return lambda text, **inputs: run(live(client), text, namespace, **inputs)


@pytest.fixture
def interrupted(client, namespace, do):
    """Runs a statement, and another just before the first's write to the object named b."""

    async def run_both(text, other, times=1):
        left = [other] * times

        class Writer(ApiWriter):
            async def write(self, change):
                if change.ref.name == "b" and left:
                    await do(left.pop())
                return await super().write(change)

        return await run(Session(lambda: LiveReader(client), Writer(client)), text, namespace)

    return run_both
