import asyncio
from contextlib import suppress

import pytest

import kubewright as kw
from kubewright.kinds import Secret
from kubewright.operators.kanidm.rbac import RBAC
from tests.operators.eevee.world import Role, RoleBinding
from tests.operators.kanidm.server.site import Site


@pytest.fixture
async def idle_site(sandbox, namespace, kanidm_crds, monkeypatch):
    """The operator is yet to be started."""
    async with kw.connect(sandbox.kubeconfig, namespace=namespace) as cluster:
        site = Site(sandbox, cluster)
        await cluster.create(Role("kanidm", rules=RBAC))
        subjects, role = [{"kind": "User", "name": site.user}], {"kind": "Role", "name": "kanidm"}
        await cluster.create(RoleBinding("kanidm", roleRef=role, subjects=subjects))
        monkeypatch.setattr("kubewright.runtime.reconciler.effects.run_in", site.node.run_in)
        node = asyncio.create_task(site.node.run())
        yield site
        node.cancel()
        with suppress(asyncio.CancelledError):
            await node
    assert [each for each in site.requests() if each.code == 403] == []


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
