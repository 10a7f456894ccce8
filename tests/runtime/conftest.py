import pytest

from kubewright.runtime.cache.caches import Caches


@pytest.fixture
async def caches(client):
    async with Caches(client) as opened:
        yield opened
