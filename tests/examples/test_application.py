"""The examples that wait, copy and report: application, previews and weekly-report."""

import asyncio

from tests.examples.shipped import install_crd, shipped
from tests.harness.kubelet import end_job, report_pods
from tests.harness.receiver import receiver
from tests.operators.dynamic.lab import workload
from tests.support import eventually


def image_of(obj):
    return obj["spec"]["template"]["spec"]["containers"][0]["image"]


async def test_an_application_starts_in_order_and_is_ready_only_at_the_end(lab):
    async def waits_until(condition):
        def is_said(app):
            return app["status"]["conditions"][0]["message"] == f"waiting until {condition}"

        await lab.until("application", "shop", is_said)
        await lab.at_rest()

    install_crd(lab.sandbox, "application")
    async with shipped(lab, "application") as example:
        await lab.judged(example.rule, "Watching")
        await lab.create("application", "shop", spec={"image": "shop:1"})
        command = ["wait", "-n", lab.namespace, "application/shop", "--for=condition=Ready"]
        kubectl = asyncio.create_task(asyncio.to_thread(lab.sandbox.kubectl, *command))

        await waits_until("ready(database)")
        assert await lab.names("job") == set()
        await report_pods(lab, {"app": "shop-db"})
        await waits_until("ready(migration)")
        assert await lab.names("deployment") == set()
        await end_job(lab, "shop-migrate")
        assert (
            "Deployment" in (await lab.reports("application", "shop", "ChildNotReady"))["message"]
        )
        await lab.at_rest()
        assert not kubectl.done()
        await report_pods(lab, {"app": "shop"}, count=2)
        await kubectl

        before = len(example.writes())
        await lab.delete("job", "shop-migrate")
        await lab.gone("job", "shop-migrate")
        await report_pods(lab, {"app": "shop-db"}, ready=False)
        await waits_until("ready(database)")
        await report_pods(lab, {"app": "shop-db"})
        await lab.reports("application", "shop", "Reconciled")
        await example.check_settled()
        assert {each.resource for each in example.writes()[before:]} == {"applications"}

        await lab.patch("application", "shop", spec={"image": "shop:2"})
        await waits_until("ready(migration)")
        await end_job(lab, "shop-migrate")
        await lab.until("deployment", "shop", lambda each: image_of(each) == "shop:2")

        # The last Job is still there, and must not be taken for the migration of this image.
        await lab.patch("application", "shop", spec={"image": "shop:3"})
        await lab.until("job", "shop-migrate", lambda each: image_of(each) == "shop:3")
        await waits_until("ready(migration)")
        await end_job(lab, "shop-migrate", fails=True)
        assert "has failed" in (await lab.reports("application", "shop", "ChildFailed"))["message"]
        assert image_of(await lab.get("deployment", "shop")) == "shop:2"

        # Without owners, so that it is the rule that prunes and never the garbage collector.
        await lab.stop()
        owned = {"service": "shop", "deployment": "shop", "statefulset": "shop-db"}
        for kind, name in owned.items():
            await lab.patch(kind, name, metadata={"ownerReferences": None})
        await lab.delete("application", "shop")
        await lab.start()
        for kind, name in (owned | {"job": "shop-migrate"}).items():
            await lab.gone(kind, name)
        await lab.create("application", "next", spec={"image": "shop:1"})
        await lab.reports("application", "next", "Waiting")


async def test_a_preview_is_a_copy_of_its_template_and_goes_with_its_object(lab):
    name, home = lab.namespace, f"preview-{lab.namespace}"
    install_crd(lab.sandbox, "previews")
    await lab.create("configmap", "settings", data={"mode": "test"})
    await lab.create("deployment", workload("web", 3))
    await lab.create("deployment", workload("cache", 2))
    spec = {"type": "NodePort", "selector": {"app": "web"}, "ports": [{"port": 80}]}
    original = (await lab.create("service", "web", spec=spec))["spec"]
    async with shipped(lab, "previews") as example:
        await lab.judged(example.rule, "Watching")
        await lab.create("preview", name, spec={"template": name, "images": {"web": "web:pr"}})
        assert "example.com/template" in (await lab.reports("preview", name, "Waiting"))["message"]
        await lab.patch("namespace", name, labels={"example.com/template": "true"})
        await lab.has("deployment", {"web", "cache"}, home)
        copy = (await lab.get("service", f"{home}/web"))["spec"]
        assert copy["clusterIP"] != original["clusterIP"]
        assert copy["ports"][0]["nodePort"] != original["ports"][0]["nodePort"]
        images = [(image_of(d), d["spec"]["replicas"]) for d in await lab.list("deployment", home)]
        assert images == [("app:1", 1), ("web:pr", 1)]

        for kind, each in [("configmap", "settings"), ("service", "web"), ("deployment", "cache")]:
            await lab.delete(kind, each)
            await lab.gone(kind, f"{home}/{each}")
        await report_pods(lab, {"app": "web"}, namespace=home)
        await lab.reports("preview", name, "Reconciled")
        await example.check_settled()

        await lab.stop()
        await lab.patch("namespace", home, metadata={"ownerReferences": None})
        await lab.delete("preview", name)
        await lab.create("preview", f"{name}-typo", spec={"template": "stagign"})
        await lab.start()
        await lab.until("namespace", home, lambda each: each["metadata"]["deletionTimestamp"])
        said = await lab.reports("preview", f"{name}-typo", "Waiting")
        assert "Namespace stagign" in said["message"]
    await lab.delete("preview", f"{name}-typo")


async def test_the_weekly_report_is_posted_once_a_week(lab, clock):
    await lab.create("deployment", workload("web", 3))
    await lab.create("deployment", workload("cache", 2))
    async with receiver() as chat:
        await lab.restart(notify_hosts=[chat.host])
        async with shipped(lab, "weekly-report") as example:
            await lab.create("secret", "automation/weekly-report", stringData={"url": chat.url})
            await lab.at_rest()
            assert chat.posts == []
            clock.advance(7 * 86400)
            (post,) = await eventually(lambda: chat.posts)
            example.check_settled = lab.at_rest  # a restart does not run it again
        await lab.delete("secret", "automation/weekly-report")
    row = {"namespace": lab.namespace, "deployments": 2, "replicas": 5, "unready": 2}
    assert row | {"oldestInDays": 7} in post["rows"]
    assert f"namespace: {lab.namespace}, deployments: 2" in post["text"]
    assert len(chat.posts) == 1
