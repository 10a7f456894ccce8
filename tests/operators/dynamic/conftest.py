import pytest

from kubewright.model.clock import clock as the_clock
from kubewright.operators.dynamic.installation import manifests
from tests.operators.dynamic.lab import Lab
from tests.support import install


@pytest.fixture(scope="session")
def installed(sandbox):
    install(sandbox, *manifests())


@pytest.fixture
async def lab(installed, sandbox, client, namespace):
    lab = Lab(sandbox, client, namespace)
    await lab.start()
    yield lab
    await lab.close()


@pytest.fixture(scope="session")
def orders(sandbox):
    """The kind Order, whose spec and status take anything."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {"type": "object", "properties": {"spec": anything, "status": anything}}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": "rules.example.dev",
        "scope": "Namespaced",
        "names": {"kind": "Order", "plural": "orders"},
        "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
    }
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    install(sandbox, head | {"metadata": {"name": "orders.rules.example.dev"}, "spec": spec})


@pytest.fixture
async def clock():
    yield the_clock
    the_clock.advance(-the_clock.ahead)
