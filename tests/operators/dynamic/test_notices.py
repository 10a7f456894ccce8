"""What a run has to tell shows in the rule's status and Events, and leaves the rule Ready."""

import asyncio

import pytest

from tests.operators.dynamic.lab import ready_condition
from tests.support import eventually

EXPIRED = "MATCH (self) WHERE self.metadata.annotations.expires < datetime() RETURN self.name"


@pytest.mark.parametrize("field", ["reconcile", "onCreate", "onUpdate", "onDelete", "onSchedule"])
async def test_each_query_can_give_a_notice(lab, field):
    await lab.create("secret", "a", annotations={"expires": "soon"})
    schedule = {"schedule": "* * * * * *"} if field == "onSchedule" else {}
    await lab.rule(resourceKind="secrets", **{field: EXPIRED}, **schedule)
    await lab.patch("secret", "a", labels={"changed": "yes"})
    if field == "onDelete":
        await lab.until("secret", "a", lambda it: it["metadata"]["finalizers"])
        await lab.delete("secret", "a")
        await lab.gone("secret", "a")
        await lab.at_rest()
    [notice] = (await lab.status(lambda status: status["notices"]))["notices"]
    assert notice["object"] == f"Secret {lab.namespace}/a"
    assert notice["message"].startswith(f"{field}: ")
    assert "self.metadata.annotations.expires is not a time" in notice["message"]
    rule = await lab.judged(reason="Watching")
    assert ready_condition(rule)["status"] == "True"
    assert "status.notices" in ready_condition(rule)["message"]
    assert not rule["status"].get("errors")

    async def told():
        return [each for each in await lab.events() if notice["message"] in each["message"]]

    await eventually(told)


async def test_notices_are_few_and_go_with_their_cause(lab):
    names = [f"s{n}" for n in range(14)]
    bad = {"expires": "soon"}
    await asyncio.gather(*(lab.create("secret", name, annotations=bad) for name in names))
    await lab.rule(resourceKind="secrets", reconcile=EXPIRED)
    await lab.runs(len(names))
    await lab.at_rest()
    assert len((await lab.runs(0))["notices"]) == 10
    assert len(await lab.events()) == 10

    await lab.stop()
    for name in names[2:]:
        await lab.patch("secret", name, annotations={"expires": "2020-01-01"})
    await lab.start()
    await lab.status(lambda status: len(status["notices"]) == 2)
    await lab.delete("secret", names[0])
    await lab.patch("secret", names[1], annotations={"expires": None})
    await lab.status(lambda status: "notices" not in status)
