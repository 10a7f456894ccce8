"""A namespace with the operator in it, under exactly its published rights."""

from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

import kubewright as kw
from kubewright.kinds import Deployment, PersistentVolumeClaim, Pod, Secret
from kubewright.operators.eevee.api import (
    RESOURCES,
    BackupRestore,
    BackupSchedule,
    BotModule,
    S3Store,
)
from kubewright.operators.eevee.operator import RBAC, EeveeSettings, eevee_operator
from tests.harness.kubelet import PodHarness
from tests.support import eventually, install

VOLUME = {"persistentVolumeClaim": {}}
STORE = {"s3Store": {"name": "store"}}
BOOTSTRAP = VOLUME | {"bootstrapFromBackup": STORE}
NIGHTLY = {"backupSchedule": {"name": "nightly"}}
RECOVERY_JOB = "eevee-echo-recover"
NEVER = "0 0 31 2 *"


def credential(key, **secret):
    return {"secretKeyRef": {"secret": {"name": "s3"} | secret, "key": key}}


def container_of(workload):
    spec = workload.get("spec.jobTemplate.spec") or workload["spec"]
    return spec["template"]["spec"]["containers"][0]


def env_of(workload):
    """Each variable's text, or the Secret and key that it comes from."""

    def value(variable):
        source = variable.get("valueFrom", {}).get("secretKeyRef")
        return (source["name"], source["key"]) if source else variable["value"]

    return {variable["name"]: value(variable) for variable in container_of(workload)["env"]}


class World(PodHarness):
    writes = PodHarness.accepted_writes

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.settings = EeveeSettings(
            namespace=self.namespace,
            image="kubewright:test",
            api_host="127.0.0.1",
            api_port=0,
            api_token="open-sesame",
        )

    def operator(self, context, part=eevee_operator, **settings):
        return part(kw.Manager(context), replace(self.settings, **settings))

    async def add_store(self, minio, bucket, **spec):
        self.minio, self.bucket = minio, bucket
        keys = {"id": minio.access_id, "key": minio.secret_key}
        await self.create(Secret("s3", stringData=keys))
        place = {"endpoint": minio.endpoint, "bucket": bucket, "pathStyle": True}
        credentials = {"accessId": credential("id"), "accessKey": credential("key")}
        await self.add(S3Store, "store", place | credentials | spec)

    def add_backup(self, module, backup_id):
        key = f"{self.namespace}/{module}/{backup_id}.tar.gz"
        self.minio.s3.put_object(Bucket=self.bucket, Key=key, Body=b"")

    async def add_schedule(self, name="nightly", **spec):
        return await self.add(
            BackupSchedule, name, STORE | {"schedule": NEVER, "image": "b"} | spec
        )

    async def add_restore(self, name="undo", module="echo", **spec):
        spec = STORE | {"botModule": {"name": module}, "image": "r"} | spec
        return await self.add(BackupRestore, name, spec)

    async def deployment(self, module="echo", check=lambda obj: True):
        return await self.until(Deployment, f"eevee-{module}-module", check)

    async def replicas(self, count, module="echo"):
        return await self.deployment(module, lambda found: found.get("spec.replicas") == count)

    async def mark(self, module="echo"):
        claim = await self.until(PersistentVolumeClaim, f"eevee-{module}-module-pvc")
        return claim.metadata.annotations.get("eevee.bot/bootstrapped")

    async def become_ready(self, module="echo"):
        """Reports the module's pods as ready until it says that they are."""

        async def ready():
            for pod in await self.list(Pod, labels={"eevee.bot/module": module}):
                status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                try:
                    await self.cluster.patch(pod, {"status": status})
                except kw.Stale:
                    return False
            return (await self.get(BotModule, module)).ready

        await eventually(ready)


@asynccontextmanager
async def world_in(sandbox, namespace):
    async with World.opened(sandbox, namespace) as world, world.with_only(RBAC):
        yield world


@pytest.fixture(scope="module")
def crds(sandbox):
    install(sandbox, *RESOURCES)


@pytest.fixture
async def world(sandbox, namespace, crds):
    async with world_in(sandbox, namespace) as made:
        yield made


@pytest.fixture
async def stocked(world, minio, bucket):
    """A world with the store `store`, which has the backup `b1` of `echo`."""
    await world.add_store(minio, bucket)
    world.add_backup("echo", "b1")
    return world


FIXTURES = crds, world, stocked
"""For a test module to unpack under these names."""
