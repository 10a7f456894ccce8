import json
import random
import uuid

import pytest

from kubewright.model.changes import Create
from kubewright.model.errors import Unavailable
from kubewright.model.objects import Ref
from kubewright.model.reader import read_one
from kubewright.operators.dynamic.api import LEDGERS
from kubewright.operators.dynamic.state import ledger as ledger_module
from kubewright.operators.dynamic.state.ledger import RULE_LABEL, Ledger, read_records
from kubewright.runtime.cache.caches import Caches
from tests.operators.dynamic.lab import ready_condition


def contents(records):
    return {group: dict(records.group(group)) for group in records.groups("g")}


@pytest.fixture
async def caches(installed, client):
    async with Caches(client) as opened:
        yield opened


@pytest.mark.parametrize("start", [("g",), ("g", "pods", "shop")])
async def test_random_changes_survive_reloading_across_many_chunks(caches, monkeypatch, start):
    monkeypatch.setattr(ledger_module, "_CHUNK_BYTES", 500)
    rng, uid, expected = random.Random(1), str(uuid.uuid4()), {}
    for _ in range(6):
        ledger = await Ledger.load(caches, uid, "a/b")
        assert contents(ledger) == {group: found for group, found in expected.items() if found}
        for _ in range(150):
            group, key = (*start, str(rng.randrange(20))), (str(rng.randrange(5)), 'é"/')
            value = rng.choice([None, [rng.random(), "x" * rng.randrange(30)], False])
            ledger.put(group, key, value)
            expected.setdefault(group, {})[key] = value
            if value is None:
                del expected[group][key]
            if rng.random() < 0.02:
                await ledger.flush()
        await ledger.close()
        chunks = await ledger_module._chunks(caches.live(), uid)
        stored = sum(len(json.loads(each["spec"]["records"])) for each in chunks)
        assert stored == sum(map(len, expected.values()))
    assert len(ledger._stored) > 3
    await ledger.erase()
    assert contents(await Ledger.load(caches, uid, "a/b")) == {}


async def test_a_record_that_is_removed_and_put_back_is_stored_once(caches, monkeypatch):
    monkeypatch.setattr(ledger_module, "_CHUNK_BYTES", 1)
    uid = str(uuid.uuid4())
    ledger = await Ledger.load(caches, uid, "a/b")
    ledger.put(("g",), ("key",), "old")
    await ledger.flush()
    ledger.put(("g",), ("key",), None)
    ledger.put(("g",), ("key",), "new")
    await ledger.flush()
    assert list(ledger._stored) == [0]
    assert contents(await Ledger.load(caches, uid, "a/b")) == {("g",): {("key",): "new"}}
    await ledger.erase()


async def test_one_changed_record_rewrites_one_chunk(caches, sandbox):
    uid = str(uuid.uuid4())
    ledger = await Ledger.load(caches, uid, "a/b")
    for number in range(5000):
        ledger.put(("g", str(number)), (str(uuid.uuid4()),), ["123456", True, False, 0])
    await ledger.flush()
    ledger.put(("g", "7"), ("new",), 1)
    await ledger.flush()
    verbs = [request.verb for request in sandbox.requests() if request.name.startswith(uid)]
    assert verbs.count("create") > 3
    assert verbs.count("patch") == 1
    await ledger.erase()


def chunk(rule, version, records):
    uid = rule["metadata"]["uid"]
    spec = {"version": version, "rule": f"{rule['metadata']['namespace']}/rule", "records": records}
    return {"metadata": {"name": f"{uid}-0", "labels": {RULE_LABEL: uid}}, "spec": spec}


async def test_progress_in_format_1_opens_whole(lab):
    """Stored ledgers must keep their meaning in every later release. Never edit this text."""
    await lab.stop()
    uids = {}
    for kind, name in [("secret", "handled"), ("secret", "new"), ("configmap", "owned")]:
        uids[name] = (await lab.create(kind, name))["metadata"]["uid"]
    spec = {
        "namespace": lab.namespace,
        "resourceKind": "secrets",
        "onCreate": "CREATE (:sa {name: self.name})",
        "reconcile": "RETURN 1",
    }
    rule = await lab.create("dynamicoperator", "rule", spec=spec)
    records = f"""[
        [["rule"], ["watches"], "secrets"],
        [["seen", "{lab.namespace}", "handled"], ["{uids["handled"]}"], ["", true, false, 0]],
        [["owns", "{lab.namespace}", "handled"], ["configmaps", "{lab.namespace}", "owned"],
         ["{uids["owned"]}", "0123456789abcdef", "0123456789abcdef"]]
    ]"""
    await lab.create("ruleledger", chunk(rule, 1, records))
    await lab.start()
    await lab.gone("configmap", "owned")
    await lab.at_rest()
    assert await lab.names("serviceaccounts") == {"default", "new"}


@pytest.mark.parametrize("holder", range(3))
@pytest.mark.parametrize("writes", range(3))
async def test_a_migration_that_is_cut_short_loses_nothing(caches, monkeypatch, holder, writes):
    """Only one chunk of format 1 names the kind, and the others cannot be read without it."""
    uid, writer = str(uuid.uuid4()), caches.writer()
    for number in range(3):
        records = [[["seen", "ns", str(number)], ["uid"], ["7", True, False, 0]]]
        records += [[["rule"], ["watches"], "pods"]] * (number == holder)
        body = chunk({"metadata": {"uid": uid, "namespace": "ns"}}, 1, json.dumps(records))
        body["metadata"]["name"] = f"{uid}-{number}"
        await writer.write(Create(ref=Ref(LEDGERS, "", f"{uid}-{number}"), body=body))

    allowed = iter(range(writes))

    class Failing:
        async def write(self, change):
            if next(allowed, None) is None:
                raise Unavailable("the process has died")
            return await writer.write(change)

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(caches, "writer", Failing)
        await Ledger.load(caches, uid, "ns/rule")

    seen = {("uid",): {"onUpdate": "7", "onCreate": True}}
    expected = {("seen", "pods", "ns", str(number)): seen for number in range(3)}
    planned = await read_records(caches.live(), uid)
    ledger = await Ledger.load(caches, uid, "ns/rule")
    for records in (planned, ledger, await Ledger.load(caches, uid, "ns/rule")):
        assert {group: records.group(group) for group in records.groups("seen")} == expected
    for number in range(3):
        stored = await read_one(caches.live(), Ref(LEDGERS, "", f"{uid}-{number}"))
        assert stored["spec"]["version"] == 2
    await ledger.erase()


@pytest.mark.parametrize(
    ("version", "records", "fault"), [(3, "[]", "format 3"), (1, "[", "damaged")]
)
async def test_a_ledger_that_cannot_be_read_stops_the_rule_and_is_kept(
    lab, version, records, fault
):
    await lab.stop()
    await lab.create("secret", "a")
    spec = {"namespace": lab.namespace, "resourceKind": "secrets", "onCreate": "DELETE self"}
    rule = await lab.create("dynamicoperator", "rule", spec=spec)
    stored = await lab.create("ruleledger", chunk(rule, version, records))
    await lab.start()
    assert fault in ready_condition(await lab.judged(reason="UnreadableLedger"))["message"]
    assert await lab.get("secret", "a")
    assert await lab.get("ruleledger", stored["metadata"]["name"]) == stored
    await lab.delete("dynamicoperator", "rule")
    await lab.delete("ruleledger", stored["metadata"]["name"])
