"""The example that restarts a Deployment when data that its containers read has changed."""

import asyncio

from tests.examples.shipped import annotations, labelled, labels, shipped
from tests.operators.dynamic.lab import workload


def main(**fields):
    return {"name": "main", "image": "app:1"} | fields


def mount(name, **fields):
    return {"name": name, "mountPath": f"/{name}"} | fields


async def restart_mark(lab, name):
    return annotations((await lab.get("deployment", name))["spec"]["template"])


async def test_a_deployment_restarts_when_its_configuration_changes_and_only_then(lab):
    volumes = [
        {"name": "a", "configMap": {"name": "settings"}},
        {"name": "b", "secret": {"secretName": "settings"}},
    ]
    containers = [main(volumeMounts=[mount("a"), mount("b")])]
    for name in ("settings", "other"):
        await lab.create("configmap", name, data={"a": "1"})
    await lab.create("secret", "settings", stringData={"a": "1"})
    for obj in (workload("web", 0, volumes=volumes, containers=containers), workload("bare", 0)):
        await lab.create("deployment", labelled(obj, "restart-on-change"))
    await lab.create(
        "deployment", workload("unlabelled", 0, volumes=volumes, containers=containers)
    )

    async def restarts(change):
        before = await restart_mark(lab, "web")
        await change
        await lab.until("deployment", "web", lambda d: annotations(d["spec"]["template"]) != before)

    async with shipped(lab, "restart-on-change") as example:
        await lab.until("deployment", "web", lambda d: "seen.example.com" in str(labels(d)))
        await lab.patch("configmap", "other", data={"a": "2"})
        await lab.patch("configmap", "settings", labels={"not": "data"})
        await example.check_settled()
        assert not await restart_mark(lab, "web")

        await restarts(lab.patch("configmap", "settings", data={"a": "2"}))
        await restarts(lab.patch("secret", "settings", stringData={"a": "2"}))
        mark = await restart_mark(lab, "web")
        await lab.delete("configmap", "settings")
        await example.check_settled()
        assert await restart_mark(lab, "web") == mark
        await restarts(lab.create("configmap", "settings", data={"a": "3"}))
    assert not await restart_mark(lab, "unlabelled") | await restart_mark(lab, "bare")


async def watched(lab, name, annotations=None, **pod_spec):
    obj = workload(name, 0, annotations, **pod_spec)
    await lab.create("deployment", labelled(obj, "restart-on-change"))


async def marks(lab):
    return {name: await restart_mark(lab, name) for name in await lab.names("deployment")}


async def test_only_those_restart_whose_containers_read_the_key_that_changed(lab):
    def variable(kind, name="settings", **fields):
        return [main(env=[{"name": "A", "valueFrom": {kind: {"name": name, "key": "a"} | fields}}])]

    def mounted(source, **fields):
        containers = [main(volumeMounts=[mount("v", **fields)])]
        return {"volumes": [{"name": "v"} | source], "containers": containers}

    settings, items = {"name": "settings"}, {"items": [{"key": "a", "path": "dir/file"}]}
    late = {"name": "late", "optional": True}
    pods = {
        "map-key": {"containers": variable("configMapKeyRef")},
        "secret-key": {"containers": variable("secretKeyRef")},
        "init": {"initContainers": [main(name="init", envFrom=[{"configMapRef": settings}])]},
        "secret-env": {"containers": [main(envFrom=[{"secretRef": settings}])]},
        "whole": mounted({"configMap": settings}),
        "items": mounted({"configMap": settings | items}, subPath="dir"),
        "sub-path": mounted({"secret": {"secretName": "settings"}}, subPath="a"),
        "projected": mounted({"projected": {"sources": [{"secret": settings | items}]}}),
        "unmounted": {"volumes": [{"name": "v", "configMap": settings}]},
        "pulls": {"imagePullSecrets": [settings]},
        "optional": mounted({"configMap": late}),
        "optional-key": {"containers": variable("configMapKeyRef", **late)},
        "required": mounted({"configMap": {"name": "late"}}),
    }
    await lab.create("configmap", "settings", data={"a": "1", "b": "1"})
    await lab.create("secret", "settings", stringData={"a": "1", "b": "1"})
    earlier = {f"seen.example.com/{'0' * 32}": "1" * 32}  # as the released example kept its state
    for name, spec in pods.items():
        await watched(lab, name, earlier, **spec)

    async with shipped(lab, "restart-on-change") as example:

        async def check(restarted, *changes):
            before = await marks(lab)
            for change in changes:
                await change
            await example.check_settled()
            after = await marks(lab)
            assert {name for name in after if after[name] != before[name]} == set(restarted.split())

        await example.check_settled()
        assert not any((await marks(lab)).values())
        await check(
            "init whole secret-env optional",
            lab.patch("configmap", "settings", data={"b": "2"}),
            lab.patch("secret", "settings", stringData={"b": "2"}),
            lab.create("configmap", "late", data={"b": "1"}),
        )
        await check("", lab.delete("configmap", "settings"), lab.delete("secret", "settings"))
        await check(
            "optional optional-key required",
            lab.create("configmap", "settings", data={"a": "1", "b": "2"}),
            lab.create("secret", "settings", stringData={"a": "1", "b": "2"}),
            lab.patch("configmap", "late", data={"a": "1"}),
        )
        await check(
            "map-key init whole items secret-key secret-env sub-path projected",
            lab.patch("configmap", "settings", data={"a": "2"}),
            lab.patch("secret", "settings", stringData={"a": "2"}),
        )


async def test_a_rollback_stays_and_the_next_change_restarts_again(lab):
    async def revision(number):
        key = "deployment.kubernetes.io/revision"
        return await lab.until("deployment", "web", lambda d: annotations(d)[key] == str(number))

    async def undo():
        command = ["rollout", "undo", "deployment/web", "--namespace", lab.namespace]
        await asyncio.to_thread(lab.sandbox.kubectl, *command)

    await lab.create("configmap", "settings", data={"a": "1"})
    await watched(lab, "web", containers=[main(envFrom=[{"configMapRef": {"name": "settings"}}])])
    async with shipped(lab, "restart-on-change") as example:
        await example.check_settled()
        await lab.patch("configmap", "settings", data={"a": "2"})
        await revision(2)
        await undo()
        await example.check_settled()
        assert not annotations((await revision(3))["spec"]["template"])

        await lab.patch("configmap", "settings", data={"a": "1"})
        reading = (await revision(4))["spec"]["template"]
        # The data changes while no container reads it, and then a rollback reads it again.
        await lab.patch("deployment", "web", spec={"template": {"spec": {"containers": [main()]}}})
        await revision(5)
        await lab.until("deployment", "web", lambda d: len(labels(d)) == 1)
        await lab.patch("configmap", "settings", data={"a": "3"})
        await undo()
    assert (await revision(6))["spec"]["template"] == reading
