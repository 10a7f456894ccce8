"""MinIO in a pod, with the bucket `backups`."""

from secrets import token_hex

from tests.e2e.pods import finish, pod, python
from tests.support import apply

PARTS = "localhost/kubewright-eevee-parts:e2e"
"""The image that the fixture `parts` loads."""


class Store:
    """`keys` are also in the Secret `s3`."""

    def __init__(self, cluster, namespace):
        self._cluster, self._namespace = cluster, namespace
        self.endpoint = f"http://minio.{namespace}:9000"
        self.keys = {"MINIO_ROOT_USER": token_hex(6), "MINIO_ROOT_PASSWORD": token_hex(16)}
        secret = {"kind": "Secret", "metadata": {"name": "s3"}, "stringData": self.keys}
        spec = {"selector": {"app": "minio"}, "ports": [{"port": 9000}]}
        service = {"kind": "Service", "metadata": {"name": "minio"}, "spec": spec}
        server = pod(
            "minio",
            PARTS,
            spec={"volumes": [{"name": "data", "emptyDir": {}}]},
            command=["minio", "server", "/data/buckets"],
            env=[{"name": "HOME", "value": "/data"}, {"name": "MINIO_UPDATE", "value": "off"}],
            envFrom=[{"secretRef": {"name": "s3"}}],
            volumeMounts=[{"name": "data", "mountPath": "/data"}],
            readinessProbe={
                "httpGet": {"path": "/minio/health/cluster", "port": 9000},
                "periodSeconds": 1,
            },
        )
        core = (each | {"apiVersion": "v1"} for each in (secret, service))
        apply(cluster, *core, server, namespace=namespace)
        cluster.kubectl(
            "wait", "-n", namespace, "--for=condition=Ready", "pod/minio", "--timeout=3m"
        )
        self.with_s3('s3.create_bucket(Bucket="backups")')

    def with_s3(self, *lines):
        """Runs lines of Python in a pod, where `s3` is a client of MinIO."""
        keys = 'env["MINIO_ROOT_USER"], env["MINIO_ROOT_PASSWORD"]'
        client = f's3 = boto3.Session({keys}).client("s3", endpoint_url="{self.endpoint}")'
        script = "\n".join(["import boto3", "from os import environ as env", client, *lines])
        fields = {"command": python(script), "envFrom": [{"secretRef": {"name": "s3"}}]}
        manifest = pod(f"s3-{token_hex(3)}", self._cluster.image, **fields)
        return finish(self._cluster, self._namespace, manifest).strip()
