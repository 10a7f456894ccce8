"""The rows that a handler returns go to the log and to `notify`, and so does a bare schedule's."""

from datetime import datetime

import pytest
from structlog.testing import capture_logs

from kubewright.model.errors import Invalid
from tests.harness.receiver import receiver
from tests.operators.dynamic.lab import ready_condition
from tests.support import eventually

MAPS = {"resourceKind": "configmaps", "selector": {"matchLabels": {"app": "a"}}}
NOTIFY = {"notify": {"secretName": "hook"}}
COPY = "CREATE (:ServiceAccount {name: self.name}) RETURN self.data.text AS text"


@pytest.fixture
async def chat(lab):
    async with receiver() as chat:
        await lab.create("secret", "hook", stringData={"url": chat.url + "\r\n"})
        await lab.restart(notify_hosts=[chat.host])
        yield chat


async def watched(lab, name, text="hello"):
    await lab.create("configmap", name, labels={"app": "a"}, data={"text": text})


async def failure(lab, part):
    status = await lab.status(lambda s: part in ready_condition({"status": s})["message"])
    assert ready_condition({"status": status})["reason"] == "NotifyFailed"
    assert "t0ken" not in str(status) + str(await lab.events())


async def test_rows_are_logged_and_posted_with_secrets_masked_and_text_as_text(lab, chat):
    await lab.create("secret", "s", stringData={"key": "correct-horse"})
    await watched(lab, "a", "<!channel> ```\n@all")
    query = """MATCH (s:Secret {name: "s"}) WITH s, base64Decode(s.data.key) AS key
               RETURN self.data.text AS text, s.name AS name, key, s.data AS data, s AS whole"""
    with capture_logs() as logs:
        await lab.rule(**MAPS, **NOTIFY, onCreate=query)
        (post,) = await eventually(lambda: chat.posts)
    hidden = dict.fromkeys(("key", "data", "whole"), "(hidden)")
    assert post["rows"] == [{"text": "<!channel> ```\n@all", "name": "s"} | hidden]
    assert "text: &lt;!channel&gt; ''' @all, name: s" in post["text"]
    assert [each["rows"] for each in logs if each["event"] == "returned"] == [post["rows"]]


async def test_a_failed_post_is_reported_loses_no_work_and_outlives_a_restart(lab, chat):
    chat.refusal = {"status": 500}
    await watched(lab, "a")
    await lab.rule(**MAPS, **NOTIFY, onCreate=COPY)
    await failure(lab, "answered 500")
    await lab.until("serviceaccount", "a")
    await lab.stop()
    chat.refusal = None
    await lab.start(notify_hosts=[chat.host])
    await eventually(lambda: chat.posts)
    await lab.judged(reason="Watching")
    await lab.restart(notify_hosts=[chat.host])
    await lab.at_rest()
    assert [post["rows"] for post in chat.posts] == [[{"text": "hello"}]]
    assert len(lab.requests("create", resource="serviceaccounts")) == 1


async def test_it_posts_to_no_host_by_default_and_follows_no_redirect(lab, chat):
    await lab.restart()
    await watched(lab, "a")
    await lab.rule(**MAPS, **NOTIFY, onCreate=COPY)
    await failure(lab, "not among the notify hosts")
    await lab.restart(notify_hosts=["127.0.0.1"])  # that is port 80 only
    await lab.at_rest()
    assert chat.paths == []

    chat.refusal = {"status": 307, "headers": {"Location": "/elsewhere"}}
    await lab.restart(notify_hosts=[chat.host])
    await failure(lab, "redirects are not followed")
    assert set(chat.paths) == {"/hooks/t0ken"}


async def test_the_secret_is_read_with_the_rules_rights(lab, chat):
    await lab.account("narrow", ("", "configmaps", "get list watch"))
    await watched(lab, "a")
    await lab.rule(**MAPS, **NOTIFY, onCreate="RETURN self.name", serviceAccountName="narrow")
    await failure(lab, '"resources": ["secrets"]')
    assert chat.paths == []


async def test_a_receiver_that_asks_for_a_pause_gets_it_and_then_five_at_most(lab, chat, clock):
    chat.refusal = {"status": 429, "headers": {"Retry-After": "600"}}
    for name in "abcdefgh":
        await watched(lab, name)
    await lab.rule(**MAPS, **NOTIFY, onCreate=COPY)
    await failure(lab, "answered 429")
    await lab.runs(8)
    await lab.at_rest()
    assert len(chat.paths) == 1
    chat.refusal = None
    began = clock.monotonic() + 600
    clock.advance(600)
    await eventually(lambda: len(chat.posts) == 8)
    assert clock.monotonic() - began >= 2


async def test_a_schedule_needs_no_kind_and_shows_its_ticks(lab, clock):
    await lab.create("configmap", "count", data={"ticks": "0"})
    await lab.account("narrow", ("", "configmaps", "get list watch patch create"))
    query = """MATCH (c:ConfigMap {name: "count"}) SET c.data.ticks = toInteger(c.data.ticks) + 1
               CREATE (:ConfigMap {name: "made"})"""
    spec = {"schedule": "@yearly", "onSchedule": query, "serviceAccountName": "narrow"}
    status = (await lab.rule(**spec, reason="Watching"))["status"]
    assert "lastScheduleTime" not in status
    assert "1 to create, 1 to change" in await lab.kubewright(
        "plan", "--event=onSchedule", "-f", **spec
    )

    tick = status["nextScheduleTime"]
    clock.advance(datetime.fromisoformat(tick).timestamp() - clock.now() + 1)
    status = await lab.status(lambda status: status["lastScheduleTime"] == tick and status["runs"])
    assert status["nextScheduleTime"] == f"{int(tick[:4]) + 1}-01-01T00:00:00Z"
    await lab.restart()
    await lab.at_rest()
    assert (await lab.get("configmap", "count"))["data"] == {"ticks": "1"}
    assert "ownerReferences" not in (await lab.get("configmap", "made"))["metadata"]

    rule = await lab.edit(onSchedule="RETURN self.name", reason="InvalidSpec")
    assert "no self" in ready_condition(rule)["message"]
    assert "nextScheduleTime" not in rule["status"]
    with pytest.raises(Invalid, match="resourceKind or resourceKinds is required"):
        await lab.edit(onCreate="RETURN 1")


async def test_notify_with_nothing_to_post_is_warned_of(lab):
    await lab.rule(**MAPS, **NOTIFY, reconcile="RETURN self.name")
    assert "nothing is posted" in await lab.told("rule", "Notice")
