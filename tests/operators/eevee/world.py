"""A namespace with the operator in it, under exactly its published rights, and a kubelet's part."""

from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

import kubewright as kw
from kubewright.kinds import Deployment, Job, PersistentVolumeClaim, Pod, Secret
from kubewright.kube.auth.config import load_config
from kubewright.operators.eevee.api import (
    RESOURCES,
    BackupRestore,
    BackupSchedule,
    BotModule,
    S3Store,
)
from kubewright.operators.eevee.operator import RBAC, EeveeSettings, eevee_operator
from kubewright.runtime.process.manager import connected
from tests.runtime.helpers import install
from tests.support import eventually

VOLUME = {"persistentVolumeClaim": {}}
STORE = {"s3Store": {"name": "store"}}
BOOTSTRAP = VOLUME | {"bootstrapFromBackup": STORE}
NIGHTLY = {"backupSchedule": {"name": "nightly"}}
RECOVERY_JOB = "eevee-echo-recover"
NEVER = "0 0 31 2 *"


class Role(kw.Object, api="rbac.authorization.k8s.io/v1"): ...


class RoleBinding(kw.Object, api="rbac.authorization.k8s.io/v1"): ...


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


async def place_on_node(client, namespace, pod):
    """A deleted pod then stays until `see_off`. One with no node is soon marked as failed."""
    body = {"metadata": {"name": pod}, "target": {"name": namespace}}
    await client.request("POST", f"/api/v1/namespaces/{namespace}/pods/{pod}/binding", body=body)


async def see_off(client, namespace, pod):
    """As a kubelet does, once a deleted pod's containers have stopped."""
    path = f"/api/v1/namespaces/{namespace}/pods/{pod}"
    await client.request("DELETE", path, body={"gracePeriodSeconds": 0})


class World:
    def __init__(self, sandbox, cluster):
        self.sandbox, self.cluster, self.namespace = sandbox, cluster, cluster.namespace
        self.user = f"eevee-{self.namespace}"
        self.config = load_config(sandbox.kubeconfig_for(self.user))
        self.settings = EeveeSettings(
            namespace=self.namespace,
            image="kubewright:test",
            api_host="127.0.0.1",
            api_port=0,
            api_token="open-sesame",
        )
        self.get, self.create, self.list = cluster.get, cluster.create, cluster.list

    @asynccontextmanager
    async def running(self, part=eevee_operator, **settings):
        async with (
            connected(self.config) as context,
            part(kw.Manager(context), replace(self.settings, **settings)) as entered,
        ):
            yield entered

    async def add(self, kind, name, spec=None, **metadata):
        body = {"metadata": {"name": name} | metadata, "spec": spec or {}}
        return await self.create(kind.from_dict(body))

    async def edit(self, kind, name, **patch):
        async def patched():
            try:
                return await self.cluster.patch(await self.has(kind, name), patch)
            except kw.Stale:
                return None

        return await eventually(patched)

    async def remove(self, kind, name):
        async def removed():
            try:
                return await self.cluster.delete(await self.has(kind, name)) or True
            except kw.Stale:
                return None

        await eventually(removed)

    async def has(self, kind, name, check=lambda obj: True):
        async def found():
            obj = await self.get(kind, name)
            assert obj and check(obj), obj and obj.to_dict()
            return obj

        return await eventually(found)

    async def lacks(self, kind, name):
        async def gone():
            return await self.get(kind, name) is None

        await eventually(gone)

    async def says(self, kind, name, reason, type="Ready", message=""):
        """The condition, once it gives this reason for the present spec."""

        async def said():
            obj = await self.get(kind, name)
            condition = obj.status.condition(type)
            assert condition and condition.observed_generation == obj.metadata.generation
            assert condition.reason == reason and message in condition.message, condition
            return condition

        return await eventually(said)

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
        return await self.has(Deployment, f"eevee-{module}-module", check)

    async def replicas(self, count, module="echo"):
        return await self.deployment(module, lambda found: found.get("spec.replicas") == count)

    async def mark(self, module="echo"):
        claim = await self.has(PersistentVolumeClaim, f"eevee-{module}-module-pvc")
        return claim.metadata.annotations.get("eevee.bot/bootstrapped")

    async def pod(self, labels):
        async def unfinished():
            pods = await self.list(Pod, labels=labels)
            return next((pod for pod in pods if not pod.finished), None)

        return await eventually(unfinished)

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

    async def end_job(self, name, failure=None):
        """Ends its pod, with `failure` as its last words, and waits for the Job to notice."""
        pod = await self.pod({"job-name": name})
        if failure:
            await self.edit(Job, name, spec={"backoffLimit": 0})
        end = {"exitCode": 1 if failure else 0, "message": failure and f"{failure}\n"}
        container = {"name": pod.get("spec.containers")[0]["name"], "state": {"terminated": end}}
        status = {"phase": "Failed" if failure else "Succeeded", "containerStatuses": [container]}
        await self.edit(Pod, pod.name, status=status)

        async def noticed():
            job = await self.get(Job, name)
            return job is None or job.finished

        await eventually(noticed)

    def requests(self):
        return self.sandbox.requests(self.user)

    def writes(self, resource=None):
        return [
            each
            for each in self.requests()
            if each.verb not in ("get", "list", "watch")
            and each.code < 300
            and resource in (None, each.resource)
        ]


@asynccontextmanager
async def world_in(sandbox, namespace):
    async with kw.connect(sandbox.kubeconfig, namespace=namespace) as cluster:
        world = World(sandbox, cluster)
        await cluster.create(Role("eevee", rules=RBAC))
        subjects = [{"kind": "User", "name": world.user}]
        role = {"kind": "Role", "name": "eevee"}
        await cluster.create(RoleBinding("eevee", roleRef=role, subjects=subjects))
        yield world
    assert [each for each in world.requests() if each.code == 403] == []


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
