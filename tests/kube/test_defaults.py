"""Manifests read as the server would store them."""

from pathlib import Path

import pytest
import yaml

from kubewright.kube.api.paths import collection_path
from kubewright.kube.manifests import FileReader, Manifest, manifests_in
from kubewright.model.errors import KubewrightError
from kubewright.model.reader import Selection
from tests.support import apply, eventually

OBJECTS = yaml.safe_load(Path(__file__).with_name("defaults.yaml").read_text())
(CRD,) = (each for each in OBJECTS if each["kind"] == "CustomResourceDefinition")
# The server's own bookkeeping, what it allocates, and what admission plugins add.
NO_DEFAULTS = {
    *("uid", "creationTimestamp", "generation", "managedFields", "finalizers", "resourceVersion"),
    *("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "nodePort"),
    *("priority", "tolerations", "deprecated.daemonset.template.generation"),
    *("controller-uid", "job-name", "batch.kubernetes.io/controller-uid"),
    *("batch.kubernetes.io/job-name", "stringData"),
}


def comparable(obj):
    def without(value):
        if isinstance(value, list):
            return [without(item) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {k: without(v) for k, v in value.items() if k not in NO_DEFAULTS}
        return {key: below for key, below in kept.items() if below not in ({}, None)}

    obj = without({key: value for key, value in obj.items() if key != "status"})
    if obj["kind"] == "Pod":
        obj["spec"].pop("preemptionPolicy", None)
    return obj


async def read(*manifests):
    reader = FileReader(manifests, "")
    last = manifests[-1].obj
    kind = (await reader.catalog()).find(last["apiVersion"], last["kind"])
    return kind, (await reader.open(Selection(kind))).all()


@pytest.mark.parametrize("obj", OBJECTS, ids=lambda obj: obj["kind"])
async def test_the_defaults_are_those_of_the_server(sandbox, client, obj):
    obj = obj | {"metadata": obj.get("metadata", {"name": "defaulted"})}
    kind, (ours,) = await read(Manifest(CRD, "crd", 1), Manifest(obj, "in", 1))
    if kind.name == "Kiln":
        apply(sandbox, CRD)
        await eventually(lambda: client.schema(kind))
    path = collection_path(kind.at(obj["apiVersion"].rpartition("/")[2]), "default")
    await eventually(lambda: sandbox.kubectl("get", "sa", "--output=name").stdout)
    theirs = await client.request("POST", path, params={"dryRun": "All"}, body=obj)
    assert comparable(ours) == comparable(theirs)


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ('{replicas: "2"}', "spec.replicas must be an integer, not a string; remove its quotes"),
        ("{replicas: 1.5}", "spec.replicas must be an integer, not a decimal"),
        ('{paused: "true"}', "spec.paused must be a boolean, not a string; remove its quotes"),
        ("{template: []}", "spec.template must be a map, not a list"),
        (
            "{template: {spec: {containers: [{}, {env: [{value: 8080}]}]}}}",
            "spec.template.spec.containers[1].env[0].value must be a string, not an integer; "
            "put it in quotes",
        ),
    ],
)
async def test_a_value_of_the_wrong_type_is_refused_as_by_the_server(client, spec, problem):
    text = f"# web\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec: {spec}"
    (manifest,) = manifests_in(text, "web.yaml")
    with pytest.raises(KubewrightError) as raised:
        await read(manifest)
    assert str(raised.value) == f"web.yaml:2: Deployment web: {problem}"
    with pytest.raises(KubewrightError, match="cannot unmarshal"):
        path = "/apis/apps/v1/namespaces/default/deployments"
        await client.request("POST", path, params={"dryRun": "All"}, body=manifest.obj)


async def test_a_custom_resource_has_the_types_of_its_crd():
    kiln = {"apiVersion": "defaults.test/v1", "kind": "Kiln", "metadata": {"name": "k"}}
    with pytest.raises(KubewrightError, match=r"^in:3: Kiln k: spec\.heat must be an integer"):
        await read(Manifest(CRD, "crd", 1), Manifest(kiln | {"spec": {"heat": "hot"}}, "in", 3))


async def test_reading_leaves_the_manifests_as_they_were():
    before = yaml.safe_dump(OBJECTS)
    for obj in OBJECTS:
        await read(Manifest(CRD, "crd", 1), Manifest({"metadata": {"name": "a"}} | obj, "in", 1))
    assert yaml.safe_dump(OBJECTS) == before
