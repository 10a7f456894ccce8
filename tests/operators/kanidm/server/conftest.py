import asyncio
from contextlib import suppress

import pytest

from kubewright.kinds import Secret
from kubewright.operators.kanidm.rbac import RBAC
from tests.operators.kanidm.server.site import Site


@pytest.fixture
async def idle_site(sandbox, namespace, kanidm_crds, monkeypatch):
    """The operator is yet to be started."""
    async with Site.opened(sandbox, namespace) as site, site.with_only(RBAC):
        monkeypatch.setattr("kubewright.runtime.reconciler.effects.run_in", site.node.run_in)
        node = asyncio.create_task(site.node.run())
        yield site
        node.cancel()
        with suppress(asyncio.CancelledError):
            await node


@pytest.fixture
async def site(idle_site):
    async with idle_site.running():
        yield idle_site


@pytest.fixture
async def served_site(idle_site, kanidm_server):
    """Its Kanidm is to be `kanidm_server`, whose certificate and passwords it holds."""
    await idle_site.add_tls(**kanidm_server.tls)
    await idle_site.create(Secret("idm-admin-passwords", stringData=kanidm_server.admin_secret))
    async with idle_site.running(kanidm_server.url):
        yield idle_site
