"""A cluster as eevee's own operator leaves it. Its CRDs differ, so it has its own control plane."""

import pytest

import kubewright as kw
from kubewright.kinds import ConfigMap, CronJob, Deployment, Job, PersistentVolumeClaim, Secret
from kubewright.operators.eevee.api import BackupRestore, BackupSchedule, BotModule, IpcConfig
from kubewright.operators.eevee.operator import manifests
from tests.harness.take_over import Plan
from tests.operators.eevee.world import BOOTSTRAP, NEVER, NIGHTLY, container_of, env_of, world_in
from tests.replicas import Replica
from tests.support import apply, eventually

TEXT = {"type": "string"}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}}


def install(sandbox, crds):
    apply(sandbox, *crds)
    sandbox.kubectl("wait", "--for=condition=Established", "crd", "--all")


def earlier_crds():
    """With a status that holds nothing but conditions, which need no type."""
    crds = manifests(pascal_case=True)
    item = {"type": "object", "properties": dict.fromkeys(("type", "status", "reason"), TEXT)}
    status = {"type": "object", "properties": {"conditions": {"type": "array", "items": item}}}
    for crd in crds:
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = status
    return crds


def template(labels, container, **pod):
    return {"metadata": {"labels": labels}, "spec": {"containers": [container]} | pod}


def deployment(name, labels, /, **container):
    pod = template(labels | {"app": "eevee.bot"}, {"image": "old"} | container)
    return Deployment(name, spec={"selector": {"matchLabels": labels}, "template": pod})


async def leave_behind(world):
    async def add(kind, name, spec, *conditions):
        body = {"apiVersion": "eevee.bot/v1", "kind": kind.__name__, "metadata": {"name": name}}
        apply(world.sandbox, body | {"spec": spec}, namespace=world.namespace)
        return await world.edit(kind, name, status={"conditions": list(conditions)})

    nats = {"nats": {"managed": {"enabled": True}, "token": {"generate": True}}}
    ipc = await add(IpcConfig, "ipc", nats, {"reason": "NatsDeployed"})
    await world.create(Secret("nats-token", stringData={"token": "kept"}), owner=ipc)
    await world.create(Secret("eevee-ipc-nats-config", stringData={"nats.conf": ""}), owner=ipc)
    server = {"eevee.bot/nats-server": "true", "eevee.bot/ipcconfig": "ipc"}
    await world.create(deployment("eevee-ipc-nats", server, name="nats-server"), owner=ipc)

    extras = {"ipcConfig": "ipc", "moduleConfig": "a: 1", "mountOperatorApiToken": True}
    await add(BotModule, "echo", BOOTSTRAP | NIGHTLY | extras)
    env = [{"name": name, "value": "literal"} for name in ("EEVEE_OPERATOR_API_TOKEN", "STALE")]
    echo = deployment("eevee-echo-module", {"eevee.bot/module": "echo"}, name="module", env=env)
    await world.create(echo)
    await world.create(ConfigMap("eevee-echo-module-config", data={"config.yaml": "a: 0"}))
    waiting = {"type": "Bootstrapped", "status": "False", "reason": "WaitingForBackup"}
    await add(BotModule, "waiting", BOOTSTRAP | {"moduleName": "echo"}, waiting)
    for module in ("echo", "waiting"):
        await world.create(PersistentVolumeClaim(f"eevee-{module}-module-pvc", spec=CLAIM))

    schedule = await world.add_schedule()
    job = {"template": template({}, {"name": "backup", "image": "old"}, restartPolicy="OnFailure")}
    for module in ("echo", "gone"):
        spec = {"schedule": NEVER, "jobTemplate": {"spec": job}}
        await world.create(CronJob(f"nightly-{module}-backup", spec=spec), owner=schedule)

    restore = {"botModule": {"name": "echo"}, "s3Store": {"name": "store"}, "image": "old"}
    await add(BackupRestore, "cleaned-up", restore, {"reason": "Pending"})
    await add(BackupRestore, "done", restore, {"type": "Ready", "reason": "Succeeded"})
    return await add(BackupRestore, "never-noticed", restore, {"reason": "Pending"}), job


@pytest.fixture(scope="module")
def own_sandbox(servers):
    with kw.Sandbox(audit=True) as sandbox:
        yield sandbox


async def start_fails(world, folder, complaint):
    env = {"NAMESPACE": world.namespace, "HTTP_API_HOST": "127.0.0.1"}
    with Replica(world.sandbox, folder, "--operators=eevee", env=env) as replica:
        assert complaint in (await replica.said("failed"))["error"]
        assert await replica.exit_status() == 1


async def test_what_eevees_operator_left_is_adopted_and_nothing_is_restored_again(
    own_sandbox, minio, bucket, tmp_path
):
    def schemas_mention(word):
        path = "/openapi/v3/apis/eevee.bot/v1"
        return word in own_sandbox.kubectl("get", "--raw", path, check=False).stdout

    async with world_in(own_sandbox, "default") as world:
        await start_fails(world, tmp_path, "is its CRD installed")
        install(own_sandbox, earlier_crds())
        await eventually(lambda: schemas_mention("cleanRestore"))
        await start_fails(world, tmp_path, "is not Kubewright's")
        await world.add_store(minio, bucket)
        world.add_backup("echo", "b1")
        restore, job = await leave_behind(world)
        await world.create(Job("never-noticed-restore", spec=job), owner=restore)
        await world.end_job("never-noticed-restore")
        before, plan = await world.deployment(), await Plan.of(world)
        for words in ("stalls   VolumeMayBeUsed", "may have run", "gave NATS no token"):
            assert words in plan.text
        install(own_sandbox, manifests(pascal_case=True))
        await eventually(lambda: schemas_mention("restoredBackupId"))

        async with world.running():
            await world.says(IpcConfig, "ipc", "NatsDeployed")
            await world.says(BackupSchedule, "nightly", "CronJobsCreated")
            await world.says(BackupRestore, "cleaned-up", "Failed", message="may have run")
            await world.says(BackupRestore, "done", "Succeeded")
            await world.says(BackupRestore, "never-noticed", "Succeeded")
            await world.says(BotModule, "waiting", "VolumeMayBeUsed")
            await world.become_ready()
            assert not world.writes("jobs")
            assert await plan.happened(world) == plan.steps
            assert plan.steps > {
                ("restart", "Deployment", "eevee-echo-module"),
                ("delete", "CronJob", "nightly-gone-backup"),
            }

            unused = {"annotations": {"eevee.bot/bootstrapped": "false"}}
            await world.edit(PersistentVolumeClaim, "eevee-waiting-module-pvc", metadata=unused)
            bootstrap = await world.until(Job, "eevee-waiting-bootstrap-restore")

        after, [cron_job] = await world.deployment(), await world.list(CronJob)
        assert after.metadata.uid == before.metadata.uid
        assert after.get("spec.strategy") == {"type": "Recreate"}
        assert "STALE" not in env_of(after) and "literal" not in env_of(after).values()
        config = await world.get(ConfigMap, "eevee-echo-module-config")
        for child in (after, config, bootstrap):
            assert [owner["kind"] for owner in child.metadata.owner_references] == ["BotModule"]
        assert (cron_job.name, container_of(cron_job)["image"]) == ("nightly-echo-backup", "b")
        assert (await world.get(Secret, "nats-token")).text("token") == "kept"
