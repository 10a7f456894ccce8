import os

import pytest
import yaml

from kubewright.kube.manifests import FileReader, Manifest
from kubewright.kube.manifests.builtin import DATA_FILE
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import key_of
from kubewright.model.reader import Selection
from kubewright.model.values.selectors import Selector
from kubewright.sandbox.binaries import KUBERNETES_VERSION
from scripts.builtin_kinds import render

CRD = yaml.safe_load("""
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: geese.farm.dev}
spec:
  group: farm.dev
  scope: Cluster
  names: {kind: Goose, plural: geese, shortNames: [gs]}
  versions:
  - {name: v1beta1}
  - name: v1
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {properties: {spec: {properties: {secretName: {type: string}}}}}}
""")


def obj(kind, name=None, api="v1", **metadata):
    return {
        "apiVersion": api,
        "kind": kind,
        "metadata": metadata | ({"name": name} if name else {}),
    }


def reader_of(*objects, namespace=""):
    return FileReader([Manifest(each, "in.yaml", 7) for each in objects], namespace)


async def keys(reader, spelling, **selection):
    kind = (await reader.catalog()).resolve(spelling)
    return [key_of(each) for each in (await reader.open(Selection(kind, **selection))).all()]


async def test_the_built_in_kinds_are_those_of_the_default_server(sandbox):
    if os.environ.get("KUBEWRIGHT_KUBERNETES_VERSION", "") not in ("", KUBERNETES_VERSION):
        pytest.skip("the data describes the default Kubernetes version")
    is_current = await render(sandbox.kubeconfig) == DATA_FILE.read_bytes()
    assert is_current, "run `python scripts/builtin_kinds.py`"


async def test_built_in_kinds_and_fields_are_known_with_no_files():
    reader = FileReader([], "")
    schema = await reader.schema((await reader.catalog()).resolve("deploy"))
    pod = schema.fields["spec"].fields["template"].fields["spec"]
    assert "image" in pod.fields["containers"].element.fields
    assert await keys(reader, "pods") == []


@pytest.mark.parametrize(("given", "home"), [("", "default"), ("shop", "shop")])
async def test_objects_land_where_kubectl_would_put_them(given, home):
    objects = obj("Pod", "a"), obj("Pod", "b", namespace="z"), obj("Node", "n", namespace="z")
    reader = reader_of(*objects, namespace=given)
    assert await keys(reader, "Pod") == [(home, "a"), ("z", "b")]
    assert await keys(reader, "Pod", namespace="z") == [("z", "b")]
    assert await keys(reader, "Pod", name="a") == [(home, "a")]
    assert await keys(reader, "Node", name="n") == [("", "n")]


async def test_a_later_twin_wins():
    first, second = obj("Pod", "a", labels={"v": "1"}), obj("Pod", "a", namespace="default")
    old = Selector.equal_to({"v": "1"})
    assert await keys(reader_of(first, second), "Pod", labels=old) == []
    assert await keys(reader_of(second, first), "Pod", labels=old) == [("default", "a")]


async def test_objects_with_no_name_are_not_twins():
    reader = reader_of(*[obj("Pod", generateName="run-")] * 2)
    assert await keys(reader, "Pod") == [("default", "run-<1>"), ("default", "run-<2>")]


async def test_a_crd_anywhere_among_the_files_defines_its_kind():
    reader = reader_of(obj("Goose", "g", "farm.dev/v1beta1"), CRD)
    kind = (await reader.catalog()).resolve("gs")
    assert (kind.resource, kind.version, kind.has_status) == ("geese.farm.dev", "v1", True)
    assert await keys(reader, "geese") == [("", "g")]
    assert list((await reader.schema(kind)).fields["spec"].fields) == ["secretName"]


@pytest.mark.parametrize(("api", "kind"), [("v1", "Deployment"), ("apps/v1", "deployment")])
def test_a_misspelt_built_in_kind_is_not_taken_for_a_new_one(api, kind):
    with pytest.raises(KubewrightError, match=r"in\.yaml:7: .*did you mean apps/v1 Deployment"):
        reader_of(obj(kind, "a", api))


def test_a_broken_crd_names_its_file_and_line():
    with pytest.raises(KubewrightError, match=r"in\.yaml:7: this CRD's spec is not valid.*names"):
        reader_of(CRD | {"spec": {"group": "farm.dev"}})


@pytest.mark.parametrize(
    ("kind", "plural", "home"),
    [
        ("Gateway", "gateways", "default"),
        ("Policy", "policies", "default"),
        ("Cluster", "clusters", "default"),
        ("ClusterClass", "clusterclasses", ""),
    ],
)
async def test_any_other_kind_follows_the_conventions(kind, plural, home):
    assert await keys(reader_of(obj(kind, "a", "x.dev/v1")), plural) == [(home, "a")]
