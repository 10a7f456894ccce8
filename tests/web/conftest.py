import pytest

from tests.operators.dynamic.conftest import installed, orders  # noqa: F401
from tests.web.served import Served, open_shop


@pytest.fixture(scope="session")
def console(sandbox):
    with Served(sandbox.kubeconfig) as served:
        yield served


@pytest.fixture
def pods(sandbox, namespace):
    """Fills the test's namespace with the shop."""
    return open_shop(sandbox, namespace)


@pytest.fixture(scope="session")
def shop(sandbox):
    """The namespace of a shop that no test changes."""
    namespace = sandbox.new_namespace()
    open_shop(sandbox, namespace)
    return namespace


@pytest.fixture
def reader(sandbox, kubectl, installed, namespace, pods):  # noqa: F811
    """A console whose user may read only this namespace's Deployments, Services and rules."""
    verbs, kinds = "--verb=get,list,watch", "--resource=deployments,services,dynamicoperators"
    kubectl("create", "role", "reader", verbs, kinds, "-n", namespace)
    kubectl("create", "rolebinding", "reader", "--role=reader", "--user=reader", "-n", namespace)
    with Served(sandbox.kubeconfig_for("reader")) as console:
        yield console
