"""The five kinds together, as eevee's reference sets them up."""

import random
import re
from pathlib import Path

import pytest

from kubewright.kinds import ConfigMap, CronJob, Deployment, Job, Namespace, Secret, Service
from kubewright.operators.eevee.api import (
    RESOURCES,
    BackupRestore,
    BackupSchedule,
    BotModule,
    IpcConfig,
    S3Store,
)
from kubewright.operators.eevee.operator import RBAC
from kubewright.operators.eevee.storage import stores
from kubewright.operators.s3.bucket import Bucket
from kubewright.runtime.reconciler.loop import ReconcilerLoop
from tests.operators.eevee.world import BOOTSTRAP, FIXTURES, world_in
from tests.support import apply, eventually

crds, world, stocked = FIXTURES

JOB = "echo-restore-latest-restore"
CHILDREN = [
    (Deployment, "eevee-echo-module"),
    (Deployment, "eevee-default-ipc-nats"),
    (Service, "eevee-default-ipc-nats"),
    (Secret, "eevee-default-ipc-nats-config"),
    (CronJob, "echo-daily-echo-backup"),
]


def reference_setup(namespace):
    def key(secret, name):
        return {"secretKeyRef": {"secret": {"name": secret, "namespace": namespace}, "key": name}}

    backups = {"s3Store": {"name": "my-minio"}, "image": "ghcr.io/eevee/backup:latest"}
    specs = {
        "botmodule/echo": {
            "moduleName": "echo",
            "image": "ghcr.io/eeveebot/echo:latest",
            "size": 1,
            "enabled": True,
            "ipcConfig": "default-ipc",
            "metrics": True,
            "metricsPort": 9000,
            "persistentVolumeClaim": {
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "1Gi"}},
            },
            "volumeMountPath": "/data",
            "envSecret": {"name": "echo-secrets", "namespace": namespace},
            "backupSchedule": {"name": "echo-daily"},
        },
        "ipcconfig/default-ipc": {
            "nats": {
                "managed": {"enabled": True, "image": "nats:2-alpine"},
                "token": {"generate": True} | key("nats-token", "token"),
            }
        },
        "s3store/my-minio": {
            "endpoint": "https://minio.example.com",
            "accessId": key("minio-creds", "accessKeyId"),
            "accessKey": key("minio-creds", "secretAccessKey"),
            "bucket": "eevee-backups",
            "prefix": "prod/",
            "pathStyle": True,
        },
        "backupschedule/echo-daily": {"schedule": "0 2 * * *"} | backups,
        "backuprestore/echo-restore-latest": {"botModule": {"name": "echo"}} | backups,
    }
    return [
        {
            "apiVersion": "eevee.bot/v1",
            "kind": place.split("/")[0],
            "metadata": {"name": place.split("/")[1], "namespace": namespace},
            "spec": spec,
        }
        for place, spec in specs.items()
    ]


@pytest.fixture(autouse=True)
def on_loopback(sandbox, crds, minio, bucket, monkeypatch):
    """Whatever server a store names, the operator reaches the test's own."""

    class Redirected(Bucket):
        def __init__(self, **options):
            super().__init__(**options | {"endpoint": minio.endpoint, "bucket": bucket})

    monkeypatch.setattr(stores, "Bucket", Redirected)
    yield
    # Or a later test's operator could find it, and call the server that it names.
    sandbox.kubectl("delete", "s3stores", "-A", "--field-selector=metadata.name=my-minio")


async def converge(world, minio, bucket, manifests):
    """Lets the operator see each manifest before the next."""
    minio.s3.put_object(Bucket=bucket, Key=f"prod/{world.namespace}/echo/b1.tar.gz", Body=b"")
    for manifest in manifests:
        apply(world.sandbox, manifest)
        kind = next(each for each in RESOURCES if each.kind_info.name == manifest["kind"])
        await world.until(kind, manifest["metadata"]["name"], lambda it: it.status.conditions)
    await world.says(S3Store, "my-minio", "SecretNotFound")
    keys = {"accessKeyId": minio.access_id, "secretAccessKey": minio.secret_key}
    await world.create(Secret("minio-creds", stringData=keys))
    await world.end_job(JOB)
    await world.says(BackupRestore, "echo-restore-latest", "Succeeded")
    await world.become_ready()
    await world.until(CronJob, "echo-daily-echo-backup", lambda found: not found["spec"]["suspend"])
    for kind in RESOURCES:
        assert [each.ready for each in await world.list(kind)] == [True]


async def test_the_five_converge_in_a_shuffled_order_and_then_get_no_write(
    world, minio, bucket, monkeypatch
):
    async with world.running():
        shuffled = random.Random(1).sample(reference_setup(world.namespace), 5)
        await converge(world, minio, bucket, shuffled)

    finished, run, before = set(), ReconcilerLoop._run, world.writes()

    async def noted(controller, obj, *rest):
        await run(controller, obj, *rest)
        finished.add(obj["kind"])

    monkeypatch.setattr(ReconcilerLoop, "_run", noted)
    async with world.running():
        await eventually(lambda: len(finished) == 5)
    assert world.writes() == before


async def test_a_bots_whole_life_needs_each_published_right(sandbox, crds, minio, bucket):
    """The five are applied backwards; their children are damaged, repaired and removed."""
    apply(sandbox, Namespace("eevee").to_dict())
    async with world_in(sandbox, "eevee") as world, world.running():
        await converge(world, minio, bucket, reversed(reference_setup("eevee")))
        await damage_and_see_repairs(world)

        await world.edit(BotModule, "echo", spec={"moduleConfig": "a: 1", "size": 0})
        await world.until(ConfigMap, "eevee-echo-module-config")
        await world.edit(BotModule, "echo", spec={"moduleConfig": None, "backupSchedule": None})
        await world.gone(ConfigMap, "eevee-echo-module-config")
        await world.says(BackupSchedule, "echo-daily", "NoTargets")
        await world.edit(IpcConfig, "default-ipc", spec={"nats": {"managed": None}})
        await world.says(IpcConfig, "default-ipc", "ExternalNats")
        source = {"moduleName": "echo", "bootstrapFromBackup": {"s3Store": {"name": "my-minio"}}}
        await world.add(BotModule, "new", BOOTSTRAP | source)
        await world.end_job("eevee-new-bootstrap-restore")
        await world.gone(Job, "eevee-new-bootstrap-restore")

    granted = {(name, v) for rule in RBAC for name in rule["resources"] for v in rule["verbs"]}
    used = set()
    for each in world.requests():
        resource = f"{each.resource}/{each.subresource}".rstrip("/")
        used |= {(resource, each.verb), (resource, "create" if each.code == 201 else each.verb)}
    assert granted - used == set()
    assert ("persistentvolumeclaims", "delete") not in granted


def test_the_manifests_in_the_docs_are_accepted(sandbox, namespace):
    page = (Path(__file__).parents[3] / "docs/tasks/eevee.md").read_text()
    manifests = "---\n".join(re.findall(r"```yaml\n(.*?)```", page, re.DOTALL))
    arguments = ("apply", "--dry-run=server", "-n", namespace, "--filename=-")
    assert sandbox.kubectl(*arguments, input=manifests).stdout.count("created") == 5


async def damage_and_see_repairs(world):
    damage = {
        Deployment: {"spec": {"replicas": 0}},
        Service: {"spec": {"selector": {"app": "other"}}},
        Secret: {"stringData": {"nats.conf": "port: 1"}},
        CronJob: {"spec": {"schedule": "0 0 1 1 *"}},
    }

    def content(obj):
        spec = obj.get("spec", {})
        return obj.get("data"), {key: spec[key] for key in spec if "clusterIP" not in key}

    for kind, name in CHILDREN:
        good = content(await world.get(kind, name))
        assert content(await world.edit(kind, name, **damage[kind])) != good
        await world.until(kind, name, lambda found, good=good: content(found) == good)
        await world.remove(kind, name)
        await world.until(kind, name, lambda found, good=good: content(found) == good)
