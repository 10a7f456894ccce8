import pytest

from tests.harness.minio import running_minio


@pytest.fixture(scope="session")
def minio(servers):
    """A real MinIO: `endpoint`, `access_id`, `secret_key`, `s3`, `new_bucket()` and `store()`."""
    with running_minio() as server:
        yield server


@pytest.fixture
def bucket(minio):
    """The name of a new, empty bucket."""
    return minio.new_bucket()
