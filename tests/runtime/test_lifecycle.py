"""Conditions, finalizers and Events."""

import json

import pytest

from kubewright.model.clock import clock
from kubewright.model.errors import Stale
from kubewright.model.objects import Ref, finalizers_of
from kubewright.runtime.controller.finalizers import add_finalizer, remove_finalizers
from kubewright.runtime.controller.outcomes import Ready, Stalled, Waiting
from kubewright.runtime.controller.status import status_after
from kubewright.runtime.telemetry.events import Events
from tests.runtime.helpers import CONFIG_MAP, ConfigMaps
from tests.support import eventually

LONG_AGO = "2020-01-01T00:00:00Z"


def conditions_for(previous, generation, state, reason, message):
    outcome = {"Ready": Ready, "Reconciling": Waiting, "Stalled": Stalled}[state]
    said = outcome(reason=reason, message=message)
    return status_after(said, {"conditions": previous}, generation)["conditions"]


def test_conditions_move_their_time_only_with_their_status():
    other = {"type": "Backed", "status": "True"}
    waiting = conditions_for([other], 1, "Reconciling", "Waiting", "")
    waiting = [each | {"lastTransitionTime": LONG_AGO} for each in waiting]
    assert conditions_for(waiting, 1, "Reconciling", "Waiting", "") == waiting

    def summary(state):
        return [
            (each["type"], each["status"], each["lastTransitionTime"] == LONG_AGO)
            for each in conditions_for(waiting, 2, state, "Why", "")
        ]

    kept = ("Backed", "True", True)
    assert summary("Stalled") == [("Ready", "False", True), ("Stalled", "True", False), kept]
    assert summary("Ready") == [("Ready", "True", False), kept]


async def test_finalizers_leave_others_alone_and_refuse_a_stale_view(client, namespace):
    maps = ConfigMaps(client, namespace)
    first = await maps.create("a", finalizers=["example.dev/theirs"])
    held = await add_finalizer(maps.writer, CONFIG_MAP, first, "example.dev/ours")
    assert finalizers_of(held) == ["example.dev/theirs", "example.dev/ours"]
    assert await add_finalizer(maps.writer, CONFIG_MAP, held, "example.dev/ours") is held
    with pytest.raises(Stale):
        await remove_finalizers(maps.writer, CONFIG_MAP, first, ["example.dev/theirs"])
    await maps.delete(held)
    going = await client.get(Ref.to(CONFIG_MAP, held))
    going = await remove_finalizers(maps.writer, CONFIG_MAP, going, ["example.dev/ours"])
    assert finalizers_of(going) == ["example.dev/theirs"]
    assert await remove_finalizers(maps.writer, CONFIG_MAP, going, ["example.dev/theirs"]) is None


def events_about(kubectl, namespace, name):
    selector = f"--field-selector=involvedObject.name={name}"
    return json.loads(kubectl("get", "events", "-n", namespace, selector, "-ojson").stdout)["items"]


async def test_events_are_counted_cut_and_limited(client, kubectl, namespace):
    obj = await ConfigMaps(client, namespace).create("a")
    async with Events(client, "test") as events:
        events.warning(obj, "Long", "é" * 5000)
        await eventually(lambda: events_about(kubectl, namespace, "a"))
        for n in range(100):
            events.normal(obj, "Chatter", str(n))
            events.warning(obj, "Long", "é" * 5000)
    stored = events_about(kubectl, namespace, "a")
    assert [(e["count"], e["message"]) for e in stored if e["reason"] == "Long"] == [
        (101, "é" * 512)
    ]
    assert len([e for e in stored if e["reason"] == "Chatter"]) == 25


async def test_an_event_is_counted_while_it_recurs_and_forgotten_once_it_is_quiet(
    client, kubectl, namespace, monkeypatch
):
    obj = await ConfigMaps(client, namespace).create("a")

    def counts():
        return sorted(each["count"] for each in events_about(kubectl, namespace, "a"))

    async with Events(client, "test") as events:
        for minutes, expected in [(0, [1]), (10, [2]), (10, [3]), (20, [1, 3])]:
            monkeypatch.setattr(clock, "ahead", clock.ahead + 60 * minutes)
            events.warning(obj, "Again", "")
            await eventually(lambda expected=expected: counts() == expected)


async def test_many_busy_objects_share_a_limit_and_each_still_tells_its_news(
    client, kubectl, namespace
):
    objects = [await ConfigMaps(client, namespace).create(f"o{n}") for n in range(12)]
    async with Events(client, "test", flush_seconds=60) as events:
        for obj in objects:
            for n in range(30):
                events.normal(obj, "Chatter", str(n))
            events.normal(obj, "News", "")
    stored = json.loads(kubectl("get", "events", "-n", namespace, "-ojson").stdout)["items"]
    reasons = [each["reason"] for each in stored]
    assert reasons.count("News") == len(objects)
    assert 100 + len(objects) <= reasons.count("Chatter") < 130


async def test_events_on_cluster_objects_go_to_default_and_a_refusal_harms_nothing(
    client, kubectl, namespace
):
    nowhere = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "none"}}
    async with Events(client, "test") as events:
        events.normal(nowhere, "Lost", "")
        events.normal(await client.request("GET", f"/api/v1/namespaces/{namespace}"), "Seen", "")
    assert [e["reason"] for e in events_about(kubectl, "default", namespace)] == ["Seen"]
