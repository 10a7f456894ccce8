"""A real MinIO server on loopback."""

from contextlib import closing, contextmanager
from http.client import HTTPConnection
from secrets import token_hex

import boto3
from botocore.config import Config

from kubewright.operators.eevee.backup.bucket import Bucket
from kubewright.sandbox.binaries import cached_packages
from kubewright.sandbox.processes import ProcessGroup
from tests.support import free_port, wait_for

VERSION = "2025.01.20.14.49.07"


class Minio:
    """`s3` is a boto3 client with all rights."""

    def __init__(self, port):
        self.port = port
        self.endpoint = f"http://127.0.0.1:{port}"
        self.access_id = f"id-{token_hex(6)}"
        self.secret_key = token_hex(16)
        self.s3 = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id=self.access_id,
            aws_secret_access_key=self.secret_key,
            config=Config(s3={"addressing_style": "path"}, defaults_mode="legacy"),
        )

    def new_bucket(self, name=None):
        name = name or f"test-{token_hex(4)}"
        self.s3.create_bucket(Bucket=name)
        return name

    def store(self, bucket, **changes):
        settings = {
            "endpoint": self.endpoint,
            "access_id": self.access_id,
            "secret_key": self.secret_key,
            "path_style": True,
        }
        return Bucket(bucket=bucket, **settings | changes)

    def is_ready(self):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=5)) as connection:
            try:
                connection.request("GET", "/minio/health/cluster")
                return connection.getresponse().status == 200
            except OSError:
                return False


def minio_binaries():
    return cached_packages(f"minio-server-{VERSION}", "MinIO", {"minio-server": VERSION})


@contextmanager
def running_minio():
    """The server and its data go when the block or this process ends."""
    with closing(ProcessGroup(minio_binaries())) as group:
        server = Minio(free_port())
        group.run(
            "minio",
            {"address": f"127.0.0.1:{server.port}"},
            words=["server", "data"],
            env={
                "HOME": str(group.folder),
                "MINIO_ROOT_USER": server.access_id,
                "MINIO_ROOT_PASSWORD": server.secret_key,
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
            },
        )
        wait_for(lambda: group.check() or server.is_ready(), timeout=60)
        yield server
