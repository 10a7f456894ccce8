import pytest

from tests.operators.kanidm.identities.world import grant_rights, world_in


@pytest.fixture(scope="session")
def rights(sandbox):
    grant_rights(sandbox)


@pytest.fixture
async def world(sandbox, client, namespace, kanidm_crds, rights, kanidm_server, tmp_path):
    async with world_in(sandbox, client, namespace, kanidm_server, tmp_path) as made:
        yield made
