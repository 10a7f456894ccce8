"""The examples that change Deployments, or add objects beside them."""

from datetime import UTC, datetime

from tests.examples.shipped import annotations, labelled, shipped
from tests.operators.dynamic.lab import workload
from tests.support import eventually


def zone_where_it_is(hour):
    ahead = (hour - datetime.now(UTC).hour + 12) % 24 - 12
    return f"Etc/GMT{-ahead:+d}"


async def sizes_are(lab, **sizes):
    for name, size in sizes.items():
        await lab.until("deployment", name, lambda d, size=size: d["spec"]["replicas"] == size)


async def test_a_deployment_sleeps_at_night_and_wakes_at_its_earlier_size(lab):
    async with shipped(lab, "sleep-at-night") as example:
        await lab.edit(example.rule, timeZone=zone_where_it_is(12))
        for name, size in {"web": 3, "resized": 2, "off": 0, "left": 4}.items():
            await lab.create("deployment", labelled(workload(name, size), "sleep-at-night"))
        await lab.create("deployment", workload("unlabelled", 1))

        await lab.edit(example.rule, timeZone=zone_where_it_is(1))
        await sizes_are(lab, web=0, resized=0, off=0, left=0, unlabelled=1)
        await lab.patch("deployment", "resized", spec={"replicas": 5})
        await lab.patch("deployment", "web", metadata={"annotations": None})  # as a rollback does
        await lab.patch("deployment", "left", labels={"example.com/sleep-at-night": None})
        await sizes_are(lab, resized=0, left=4)
        await example.check_settled()

        await lab.edit(example.rule, timeZone=zone_where_it_is(12))
        await sizes_are(lab, web=3, resized=5, off=0, left=4, unlabelled=1)


async def test_several_replicas_get_a_budget_unless_they_have_one(lab):
    async def own_budget(app):
        spec = {"selector": {"matchLabels": {"app": app}}, "minAvailable": 1}
        await lab.create("pdb", f"own-{app}", spec=spec)

    await own_budget("covered")
    for name, size in {"web": 2, "shrinks": 2, "later": 2, "single": 1, "covered": 2}.items():
        await lab.create("deployment", workload(name, size))
    async with shipped(lab, "disruption-budgets"):
        await lab.has("pdb", {"web", "shrinks", "later", "own-covered"})
        spec = (await lab.get("pdb", "web"))["spec"]
        assert (spec["selector"], spec["maxUnavailable"]) == ({"matchLabels": {"app": "web"}}, 1)
        await lab.patch("deployment", "shrinks", spec={"replicas": 1})
        await own_budget("later")
        await lab.has("pdb", {"web", "own-later", "own-covered"})


async def test_latest_images_and_missing_limits_are_flagged_until_fixed(lab):
    def container(image, name="main", limits=("cpu", "memory")):
        return {"name": name, "image": image, "resources": {"limits": dict.fromkeys(limits, "1")}}

    async def reported():
        reports = await lab.list("reports.openreports.io")
        results = [each for report in reports for each in report["results"]]
        return sorted((each["resources"][0]["name"], each["message"]) for each in results)

    good = container("host:5000/app:1")
    cases = {
        "good": ([good], []),
        "pinned": ([container(f"app:latest@sha256:{'0' * 64}")], []),
        "latest": ([container("app:latest", "first"), good], []),
        "untagged": ([container("host:5000/app")], []),
        "half": ([container("app:1", limits=["cpu"])], []),
        "init": ([good], [container("app", "init", ["memory"])]),
    }
    others = [
        ("half", "main has no memory limit"),
        ("latest", "first runs the latest app:latest"),
        ("untagged", "main runs the latest host:5000/app"),
    ]
    of_init = [("init", "init has no cpu limit"), ("init", "init runs the latest app")]
    for name, (containers, init) in cases.items():
        obj = workload(name, 0, containers=containers, initContainers=init)
        await lab.create("deployment", obj)
    async with shipped(lab, "flag-risks"):
        await lab.told("init", "PolicyViolation")
        await lab.at_rest()
        assert await reported() == sorted(others + of_init)
        await lab.patch("deployment", "init", spec={"template": {"spec": {"initContainers": None}}})

        async def is_mended():
            return await reported() == others

        await eventually(is_mended)


async def test_a_crash_looping_deployment_stops_unless_a_replica_still_serves(lab):
    async def pods_of(app, count):
        async def all_made():
            found = [name for name in await lab.names("pod") if name.startswith(f"{app}-")]
            return len(found) == count and found

        return await eventually(all_made)

    async def crash(pod, restarts):
        state = {"waiting": {"reason": "CrashLoopBackOff"}}
        container = {"name": "main", "restartCount": restarts, "state": state}
        await lab.patch("pod", pod, status={"containerStatuses": [container]})

    for name, size in {"broken": 2, "serving": 2, "young": 1}.items():
        await lab.create("deployment", labelled(workload(name, size), "stop-crash-loops"))
    await lab.create("deployment", workload("unlabelled", 1))
    async with shipped(lab, "crash-loops"):
        healthy, sick = await pods_of("serving", 2)
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        await lab.patch("pod", healthy, status=ready)
        await lab.until("deployment", "serving", lambda d: d["status"]["availableReplicas"])
        await crash(sick, 10)
        await crash(*await pods_of("young", 1), 9)
        await crash(*await pods_of("unlabelled", 1), 10)
        culprit, _ = await pods_of("broken", 2)
        await crash(culprit, 10)
        await sizes_are(lab, broken=0)
        why = annotations(await lab.get("deployment", "broken"))["example.com/stopped"]
        assert why == f"{culprit} kept crashing; replicas was 2"
    await sizes_are(lab, serving=2, young=1, unlabelled=1)


async def test_an_annotated_service_has_an_ingress_for_as_long_as_it_is_annotated(lab):
    def route(ingress):
        (rule,) = ingress["spec"]["rules"]
        service = rule["http"]["paths"][0]["backend"]["service"]
        return rule["host"], service["name"], service["port"]["number"]

    key = "example.com/host"
    hosts = {"typo": "not a host", "empty": "", "plain": None, "web": "a.test", "old": "b.test"}
    async with shipped(lab, "ingress") as example:
        for name, host in hosts.items():
            given = None if host is None else {key: host}
            await lab.create("service", name, annotations=given, spec={"ports": [{"port": 8080}]})
        await lab.has("ingress", {"web", "old"})
        assert route(await lab.get("ingress", "web")) == ("a.test", "web", 8080)
        await example.reports("Invalid", "typo")
        await lab.delete("service", "typo")

        ports = {"ports": [{"port": 80}]}
        await lab.patch("service", "web", annotations={key: "c.test"}, spec=ports)
        await lab.until("ingress", "web", lambda found: route(found) == ("c.test", "web", 80))
        await lab.patch("service", "old", annotations={key: None})
        await lab.gone("ingress", "old")

        other = await lab.new_namespace("other")
        for name, host in {"thief": "c.test", "heir": "b.test"}.items():
            await lab.create("service", f"{other}/{name}", annotations={key: host}, spec=ports)
        await lab.has("ingress", {"heir"}, other)
        await lab.create("ingress", f"{other}/later", spec={"rules": [{"host": "c.test"}]})
    assert await lab.names("ingress", other) == {"heir", "later"}
    assert await lab.names("ingress") == {"web"}
