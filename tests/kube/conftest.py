import pytest

from tests.harness.server import connect
from tests.kube.helpers import WIDGET, Tunnel, crd
from tests.support import install


@pytest.fixture(scope="session")
def widgets(sandbox):
    """A custom resource with a status subresource, served at v1 and v1beta1."""
    install(sandbox, crd(WIDGET, "v1beta1", shortNames=["wdg"]))
    return WIDGET


@pytest.fixture
def sent():
    """The method, resource and status of each request by `client`."""
    return []


@pytest.fixture
async def client(sandbox, sent):
    async with connect(sandbox.kubeconfig, on_request=lambda *call: sent.append(call[:3])) as one:
        yield one


@pytest.fixture
async def tunnel(sandbox):
    async with Tunnel(int(sandbox.server.rpartition(":")[2])) as running:
        yield running
