"""Webhooks and the reports' CRDs are cluster-wide, so these tests have a sandbox of their own."""

import pytest

from kubewright.operators.dynamic.installation import manifests
from kubewright.sandbox.control_plane import Sandbox
from tests.cli.conftest import cli, shop
from tests.operators.dynamic.conftest import clock
from tests.policies.lab import PolicyLab
from tests.support import install

__all__ = ["cli", "clock", "shop"]


@pytest.fixture(scope="session")
def sandbox(servers):
    with Sandbox(audit=True) as own:
        install(own, *manifests())
        yield own


@pytest.fixture
def namespace(sandbox):
    return sandbox.new_namespace()


@pytest.fixture
async def lab(sandbox, client, namespace):
    lab = PolicyLab(sandbox, client, namespace)
    await lab.start()
    yield lab
    await lab.close()
