"""An installation is cluster-wide, so these tests have a sandbox of their own."""

import pytest

from kubewright.sandbox.control_plane import Sandbox
from tests.install.stage import Stage


@pytest.fixture(scope="session")
def shared_stage(servers):
    with Sandbox() as sandbox:
        yield Stage(sandbox)


@pytest.fixture
def stage(shared_stage):
    yield shared_stage
    shared_stage.reset()


@pytest.fixture
def namespace(stage):
    """For rules and their objects."""
    return stage.sandbox.new_namespace()


@pytest.fixture
def home(stage):
    """For the operator. It admits only pods that meet the `restricted` standard."""
    name = stage.sandbox.new_namespace()
    stage.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
    return name


@pytest.fixture
def cyphernetes_crd():
    """A DynamicOperator CRD with none of Kubewright's fields."""
    texts = ("resourceKind", "namespace", "onCreate", "onUpdate", "onDelete")
    spec = {"type": "object", "properties": {name: {"type": "string"} for name in texts}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "dynamicoperators.cyphernetes-operator.cyphernet.es"},
        "spec": {
            "group": "cyphernetes-operator.cyphernet.es",
            "names": {"kind": "DynamicOperator", "plural": "dynamicoperators"},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
