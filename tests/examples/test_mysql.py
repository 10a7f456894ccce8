"""The MySQL operator. Nothing runs pods here, so the test reports what a kubelet would."""

import base64

from tests.examples.shipped import EXAMPLES, ago, shipped
from tests.harness.kubelet import report_pods

NAME = "shop-mysql"
SPEC = {
    "version": "8.4",
    "port": 3307,
    "resources": {"limits": {"memory": "1Gi"}},
    "backupSchedule": "0 3 29 2 *",
}
CLAIMS = {"data-shop-mysql-0", "shop-mysql-backups"}
OWNED = ("service", "statefulset", "cronjob")


def server(statefulset):
    return statefulset["spec"]["template"]["spec"]["containers"][0]


async def status_has(lab, **expected):
    await lab.until("mysql", "shop", lambda db: expected.items() <= db["status"].items())


async def backup_has_failed(lab, status):
    def is_said(db):
        said = {each["type"]: each["status"] for each in db["status"]["conditions"]}
        return said["BackupFailed"] == status and "Ready" in said

    await lab.until("mysql", "shop", is_said)


async def lasting(lab):
    claims = [await lab.until("pvc", name) for name in sorted(CLAIMS)]
    secret = await lab.until("secret", NAME)
    assert not any("deletionTimestamp" in obj["metadata"] for obj in claims)
    assert not any("ownerReferences" in obj["metadata"] for obj in (*claims, secret))
    return secret["data"], [claim["metadata"]["uid"] for claim in claims]


async def test_a_mysql_is_built_reported_on_and_keeps_its_data_when_made_again(lab):
    lab.sandbox.kubectl("apply", "--filename", str(EXAMPLES / "crds/mysql.yaml"))
    async with shipped(lab, "mysql") as example:
        await lab.judged(example.rule, "Watching")
        await lab.create("mysql", "shop", spec=SPEC)
        await it_is_built(lab)
        kept = await lasting(lab)
        await it_is_reported_on(lab)
        await it_follows_its_spec(lab)

        # Without owners, so that it is the rule that prunes and never the garbage collector.
        await lab.stop()
        for kind in OWNED:
            await lab.patch(kind, NAME, metadata={"ownerReferences": None})
        await lab.delete("mysql", "shop")
        await lab.start()
        for kind in OWNED:
            await lab.gone(kind, NAME)
        assert await lasting(lab) == kept

        for _ in range(2):  # the second time at once, while its children are still there
            await lab.delete("mysql", "shop")
            uid = (await lab.create("mysql", "shop", spec=SPEC))["metadata"]["uid"]
            for kind in OWNED:
                await lab.until(kind, NAME, lambda obj, uid=uid: owners(obj) == [uid])
        await status_has(lab, readyReplicas=0)
    assert await lasting(lab) == kept
    for kind, name in [("mysql", "shop"), ("secret", NAME), *((kind, NAME) for kind in OWNED)]:
        assert not {"finalizers", "deletionTimestamp"} & set(
            (await lab.get(kind, name))["metadata"]
        )


def owners(obj):
    return [each["uid"] for each in obj["metadata"]["ownerReferences"]]


async def it_is_built(lab):
    container = server(await lab.until("statefulset", NAME))
    assert (container["image"], container["args"]) == ("mysql:8.4", ["--port=3307"])
    assert container["resources"] == SPEC["resources"]
    source = container["env"][0]["valueFrom"]["secretKeyRef"]
    secret = await lab.get("secret", source["name"])
    assert len(base64.b64decode(secret["data"][source["key"]])) == 32
    service = (await lab.until("service", NAME))["spec"]
    pod = await lab.until("pod", f"{NAME}-0")
    assert service["ports"][0]["port"] == 3307
    assert service["selector"].items() <= pod["metadata"]["labels"].items()
    backup = (await lab.until("cronjob", NAME))["spec"]
    assert backup["schedule"] == SPEC["backupSchedule"]
    (volume,) = backup["jobTemplate"]["spec"]["template"]["spec"]["volumes"]
    assert volume["persistentVolumeClaim"]["claimName"] in CLAIMS
    await lab.has("pvc", CLAIMS)


async def it_is_reported_on(lab):
    endpoint = f"{NAME}-0.{NAME}.{lab.namespace}.svc:3307"
    await status_has(lab, readyReplicas=0, endpoint=endpoint)

    assert "StatefulSet" in (await lab.reports("mysql", "shop", "ChildNotReady"))["message"]
    await report_pods(lab, {"example.com/mysql": "shop"})
    await status_has(lab, readyReplicas=1)
    await lab.reports("mysql", "shop", "Reconciled")

    began, ended = ago(hours=3), ago(hours=2)
    await lab.patch(
        "cronjob", NAME, status={"lastScheduleTime": began, "lastSuccessfulTime": ended}
    )
    await status_has(lab, lastBackupTime=ended)
    await backup_has_failed(lab, "False")
    await lab.patch("cronjob", NAME, status={"lastScheduleTime": ago(hours=1)})
    await backup_has_failed(lab, "True")


async def it_follows_its_spec(lab):
    await lab.patch("mysql", "shop", spec={"backupSchedule": None})
    await lab.gone("cronjob", NAME)
    await lab.patch("mysql", "shop", spec={"backupSchedule": "nightly"})
    assert "spec.schedule" in (await lab.reports("mysql", "shop", "Invalid"))["message"]
    await lab.patch("mysql", "shop", spec=SPEC | {"version": "9.1", "replicas": 0})
    await lab.until("cronjob", NAME)
    changed = await lab.until("statefulset", NAME, lambda s: server(s)["image"] == "mysql:9.1")
    assert changed["spec"]["replicas"] == 0
    await status_has(lab, readyReplicas=0)
