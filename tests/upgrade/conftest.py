import pytest

from kubewright.sandbox.control_plane import Sandbox
from tests.operators.conftest import bucket, minio
from tests.upgrade.programs import unpack_release

__all__ = ["bucket", "minio"]


@pytest.fixture(scope="package")
def release(tmp_path_factory):
    return unpack_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="package")
def sandbox(servers):
    """Its own, since it has the release's CRDs for a time."""
    with Sandbox(audit=True) as own:
        yield own
