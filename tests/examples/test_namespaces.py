"""The examples that watch namespaces."""

import base64

import pytest

from tests.examples.shipped import labels, shipped, statefulset
from tests.operators.dynamic.lab import workload

SOURCE = "automation/pull-secret"
WANTS = "example.com/pull-secret"


def login(user):
    text = f'{{"auths": {{"registry.example.com": {{"username": "{user}"}}}}}}'
    return {".dockerconfigjson": base64.b64encode(text.encode()).decode()}


async def new_source(lab, user):
    await lab.delete("secret", SOURCE)
    await lab.create("secret", SOURCE, type="kubernetes.io/dockerconfigjson", data=login(user))


async def copy_in(lab, namespace, user):
    copy = await lab.until("secret", f"{namespace}/pull-secret", lambda s: s["data"] == login(user))
    assert copy["type"] == "kubernetes.io/dockerconfigjson"
    return copy


@pytest.mark.parametrize("down", [False, True], ids=["running", "during downtime"])
async def test_pull_secret_copies_converge(lab, down):
    async with shipped(lab, "pull-secret"):
        await new_source(lab, "one")
        edited, deleted, left = [await lab.new_namespace(n, **{WANTS: "true"}) for n in "abc"]
        for namespace in (edited, deleted, left):
            await copy_in(lab, namespace, "one")
        if down:
            await lab.stop()
        new = await lab.new_namespace("new", **{WANTS: "true"})
        await lab.patch("secret", f"{edited}/pull-secret", data=login("edited"))
        await lab.delete("secret", f"{deleted}/pull-secret")
        await lab.patch("namespace", left, labels={WANTS: None})
        if down:
            await lab.start()
        for namespace in (new, edited, deleted):
            await copy_in(lab, namespace, "one")
        await lab.gone("secret", f"{left}/pull-secret")

        if down:
            await lab.stop()
        await lab.patch("secret", SOURCE, data=login("two"))
        if down:
            await lab.start()
        for namespace in (new, edited, deleted):
            await copy_in(lab, namespace, "two")
        assert not await lab.names("secret")


async def test_pull_secret_spares_a_namespaces_own_and_outlives_its_source(lab):
    async with shipped(lab, "pull-secret") as example:
        await new_source(lab, "one")
        own = await lab.create("secret", "pull-secret", stringData={"mine": "1"})
        await lab.patch("namespace", lab.namespace, labels={WANTS: "true"})
        await example.reports("Conflict", lab.namespace)
        other = await lab.new_namespace("other", **{WANTS: "true"})
        first = await copy_in(lab, other, "one")

        await lab.delete("secret", SOURCE)
        await lab.judged(example.rule, "Waiting")
        await example.check_settled()
        await new_source(lab, "two")
        assert (await copy_in(lab, other, "two"))["metadata"]["uid"] == first["metadata"]["uid"]

        third = await lab.new_namespace("third", **{WANTS: "true"})
        await copy_in(lab, third, "two")
        for namespace in (lab.namespace, other):
            await lab.patch("namespace", namespace, labels={WANTS: None})
        await lab.gone("secret", f"{other}/pull-secret")
    assert await lab.get("secret", "pull-secret") == own


async def test_namespace_defaults_are_made_repaired_and_removed(lab):
    async with shipped(lab, "namespace-defaults"):
        on = {"example.com/defaults": "true"}
        stays, leaves = [await lab.new_namespace(suffix, **on) for suffix in "ab"]
        policy = await lab.until("networkpolicy", f"{stays}/default")
        assert policy["spec"] == {
            "podSelector": {},
            "policyTypes": ["Ingress"],
            "ingress": [{"from": [{"podSelector": {}}]}],
        }
        await lab.until("resourcequota", f"{stays}/default")
        await lab.patch("resourcequota", f"{stays}/default", spec={"hard": {"pods": "9999"}})
        await lab.patch("networkpolicy", f"{stays}/default", spec={"ingress": [{}]})
        await lab.until("quota", f"{stays}/default", lambda q: q["spec"]["hard"]["pods"] == "100")
        await lab.until("networkpolicy", f"{stays}/default", lambda p: p["spec"] == policy["spec"])

        await lab.until("resourcequota", f"{leaves}/default")
        await lab.patch("namespace", leaves, labels=dict.fromkeys(on))
        await lab.gone("networkpolicy", f"{leaves}/default")
        await lab.gone("resourcequota", f"{leaves}/default")
    assert not await lab.names("networkpolicy") | await lab.names("resourcequota")


async def test_namespace_labels_reach_workloads_and_leave_them_again(lab):
    daemons = workload("app")
    del daemons["spec"]["replicas"]
    made = {"deployment": workload("app", 0), "statefulset": statefulset("app"), "ds": daemons}
    for kind, obj in made.items():
        await lab.create(kind, obj)
    await lab.create("deployment", workload("own", 0))
    await lab.patch("deployment", "own", labels={"team": "own"})

    async def all_have(expected):
        for kind in made:
            found = await lab.until(kind, "app", lambda obj: labels(obj) == expected)
            assert found["metadata"]["generation"] == 1

    async with shipped(lab, "namespace-labels"):
        given = {"team": "web", "cost-center": "42"}
        await lab.patch("namespace", lab.namespace, labels=given | {"other": "x"})
        await all_have(given)
        await lab.until("deployment", "own", lambda d: labels(d) == given | {"team": "own"})
        await lab.patch("namespace", lab.namespace, labels={"team": "shop", "cost-center": None})
        await all_have({"team": "shop"})
        await lab.patch("namespace", lab.namespace, labels={"team": None})
        await all_have({})
    assert labels(await lab.get("deployment", "own")) == {"team": "own"}
