"""A real MinIO server on loopback."""

import json
import shutil
import subprocess
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPSConnection
from secrets import token_hex
from ssl import create_default_context

import boto3
from botocore.config import Config

from kubewright.operators.eevee.backup.layout import Archives
from kubewright.operators.s3.bucket import Bucket
from kubewright.sandbox.binaries import cached_packages
from kubewright.sandbox.processes import ProcessGroup
from tests.support import free_port, wait_for

VERSION = "2025.01.20.14.49.07"
CLIENT = "2025.08.13.08.35.41"
DOMAIN = "s3.test"


class Minio:
    """`s3` is a boto3 client with all rights."""

    def __init__(self, port, authority=None):
        self.port = port
        self.endpoint = f"http{'s' * bool(authority)}://127.0.0.1:{port}"
        self.authority = authority and str(authority.certificate)
        self.access_id = f"id-{token_hex(6)}"
        self.secret_key = token_hex(16)
        self.s3 = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            region_name="us-east-1",
            aws_access_key_id=self.access_id,
            aws_secret_access_key=self.secret_key,
            verify=self.authority,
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
        return Archives(Bucket(bucket=bucket, **settings | changes))

    def account(self, policy, folder):
        """The settings of a `store` that has only these statements' rights."""
        programs = cached_packages(f"minio-client-{CLIENT}", "its client", {"minio-client": CLIENT})
        (folder / "policy").write_text(json.dumps({"Version": "2012-10-17", "Statement": policy}))
        keys = {"access_id": token_hex(8), "secret_key": token_hex(16)}
        login = self.endpoint.replace("//", f"//{self.access_id}:{self.secret_key}@")
        command = [programs / "mc", "admin", "user", "svcacct", "add", "own", self.access_id]
        command += ["--access-key", keys["access_id"], "--secret-key", keys["secret_key"]]
        env = {"MC_HOST_own": login, "MC_CONFIG_DIR": str(folder), "HOME": str(folder)}
        subprocess.run([*command, "--policy", folder / "policy"], env=env, check=True)
        return keys

    def is_ready(self):
        connect = HTTPConnection
        if self.authority:
            connect = partial(
                HTTPSConnection, context=create_default_context(cafile=self.authority)
            )
        with closing(connect("127.0.0.1", self.port, timeout=5)) as connection:
            try:
                connection.request("GET", "/minio/health/cluster")
                return connection.getresponse().status == 200
            except OSError:
                return False


def minio_binaries():
    return cached_packages(f"minio-server-{VERSION}", "MinIO", {"minio-server": VERSION})


@contextmanager
def running_minio(authority=None):
    """The server and its data go when the block or this process ends. With `authority`, HTTPS."""
    with closing(ProcessGroup(minio_binaries())) as group:
        server = Minio(free_port(), authority)
        if authority:
            (certificates := group.folder / ".minio/certs").mkdir(parents=True)
            pair = authority.server(hosts=[f"*.{DOMAIN}"])
            for source, name in zip(pair, ("public.crt", "private.key"), strict=True):
                shutil.copy(source, certificates / name)
        group.run(
            "minio",
            {"address": f"127.0.0.1:{server.port}"},
            words=["server", "data"],
            env={
                "HOME": str(group.folder),
                "MINIO_ROOT_USER": server.access_id,
                "MINIO_ROOT_PASSWORD": server.secret_key,
                "MINIO_DOMAIN": DOMAIN,
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
            },
        )
        wait_for(lambda: group.check() or server.is_ready(), timeout=60)
        yield server
