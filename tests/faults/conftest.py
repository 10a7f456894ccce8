import logging

import pytest
import structlog

from kubewright.kube.auth.config import load_config
from kubewright.sandbox.control_plane import Sandbox
from tests.faults.proxy import proxy_to
from tests.faults.trials import Bench


def pytest_addoption(parser):
    parser.addoption("--all-faults", action="store_true", help="try every fault at every write")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--all-faults"):
        for item in items:
            item.add_marker(pytest.mark.timeout(0), append=False)


@pytest.fixture(scope="module")
def sandbox(servers):
    """Not the shared one, since it gets restarted and fills up with namespaces."""
    with Sandbox() as own:
        yield own


@pytest.fixture(scope="module")
def clean_runs():
    return {}


@pytest.fixture
def quiet():
    """Many operators' logs in one stream explain nothing; a failed trial lists its writes."""
    before = structlog.get_config()["wrapper_class"]
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    yield
    structlog.configure(wrapper_class=before)


@pytest.fixture
async def bench(quiet, sandbox, client, clean_runs, tmp_path, pytestconfig):
    async with proxy_to(load_config(sandbox.kubeconfig), tmp_path) as proxy:
        exhaustive = pytestconfig.getoption("--all-faults")
        yield Bench(sandbox, client, proxy, clean_runs, exhaustive=exhaustive)


@pytest.fixture
def short_deadlines(monkeypatch):
    """Only a deadline can tell silence from a quiet cluster, and the real ones are minutes."""
    monkeypatch.setattr("kubewright.kube.api.transport._PATIENCE", 3)
    monkeypatch.setattr("kubewright.kube.api.client.WATCH_GRACE_SECONDS", 1)
    monkeypatch.setattr("kubewright.runtime.cache.reflector._USUAL_SECONDS", (2, 3))
    monkeypatch.setattr("kubewright.runtime.cache.reflector._BRIEF_SECONDS", (2, 3))
