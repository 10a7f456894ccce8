"""An edit that would prune most of what a rule owns waits for a person."""

import asyncio
import json
import shlex
import subprocess
import sys

import pytest

from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import LEDGERS
from tests.operators.dynamic.lab import WRITES, ready_condition
from tests.support import eventually

NAMES = [f"a{n:02}" for n in range(14)]
COPY = 'MATCH (self) WHERE self.metadata.labels.tier = "web" MERGE (:ConfigMap {name: self.name})'
KEEP = 'KEEP self.metadata.annotations.seen = "yes"'
TEAM = {"matchLabels": {"team": "shop", "taem": None}}
TYPO = {"matchLabels": {"team": None, "taem": "shop"}}
STALLED = "PruneUnconfirmed"


async def settle(lab, names=NAMES, **spec):
    labels = {"team": "shop", "tier": "web"}
    await asyncio.gather(*(lab.create("secret", name, labels=labels) for name in names))
    spec = {"selector": {"matchLabels": {"team": "shop"}}, "reconcile": COPY} | spec
    await lab.rule(resourceKind="secrets", **spec)
    await lab.status(lambda status: status["changes"] >= len(names))
    await lab.at_rest()


def confirmation(rule):
    return shlex.split(ready_condition(rule)["message"].partition("with: kubectl ")[2])


async def kubectl(lab, arguments):
    await asyncio.to_thread(lab.sandbox.kubectl, *arguments)


async def assert_stalled(lab, count="14 of the 14"):
    rule = await lab.judged(reason=STALLED)
    assert count in ready_condition(rule)["message"]
    assert "Stalled" in [each["type"] for each in rule["status"]["conditions"]]
    await lab.at_rest()
    assert not lab.requests("delete", resource="configmaps")
    return rule


@pytest.mark.parametrize(
    "typo",
    [
        {"selector": TYPO},
        {"namespace": "defualt"},
        {"reconcile": COPY.replace("tier", "teir")},
        {"reconcile": COPY.replace("self.name", 'self.name + "-x"')},
    ],
    ids=["selector", "namespace", "where", "renamed child"],
)
async def test_a_typo_changes_nothing_and_undoing_it_resumes_the_rule(lab, typo):
    await settle(lab, onCreate="RETURN 1")
    writes = len(lab.requests(*WRITES, resource="configmaps"))
    await lab.edit(**typo)
    runs = (await assert_stalled(lab))["status"]["runs"]
    await lab.edit(reason="Watching", selector=TEAM, namespace=lab.namespace, reconcile=COPY)
    await lab.at_rest()
    assert len(lab.requests(*WRITES, resource="configmaps")) == writes
    assert (await lab.runs(runs))["runs"] == runs + len(NAMES), "onCreate is not repeated"
    await lab.delete("configmap", NAMES[0])
    await lab.has("configmaps", NAMES)


async def test_the_command_confirms_that_edit_and_no_other(lab):
    await settle(lab)
    first = confirmation(await lab.edit(reason=STALLED, selector=TYPO))
    second = confirmation(await lab.edit(reason=STALLED, timeout="2m"))
    await kubectl(lab, first)
    await lab.restart()
    await lab.at_rest()
    assert confirmation(await assert_stalled(lab)) == second
    assert any(second[-1] in each["message"] for each in await lab.events())

    await kubectl(lab, second)
    await lab.has("configmaps", [])
    await lab.edit(reason="Watching", selector=TEAM)
    await lab.has("configmaps", NAMES)
    await lab.edit(reason=STALLED, selector=TYPO)
    assert await lab.names("configmaps") == set(NAMES)


async def test_a_confirmed_prune_goes_on_after_it_was_cut_short(lab):
    await settle(lab)
    limit = {"count": 2, "per": "1h"}
    await kubectl(
        lab, confirmation(await lab.edit(reason=STALLED, selector=TYPO, deleteLimit=limit))
    )
    await lab.judged(reason="DeleteLimitReached")
    await lab.stop()
    assert len(await lab.names("configmaps")) == 12
    await lab.patch("dynamicoperator", "rule", spec={"deleteLimit": None})
    await lab.start()
    await lab.has("configmaps", [])


@pytest.mark.parametrize("pause", ["down", "suspended"])
async def test_an_edit_counts_whenever_it_was_made_and_deleted_objects_do_not(lab, pause):
    gone = [f"b{n:02}" for n in range(16)]
    await settle(lab, NAMES + gone)
    await (lab.stop() if pause == "down" else lab.edit(suspend=True))
    await asyncio.gather(*(lab.delete("secret", name) for name in gone))
    await lab.patch("dynamicoperator", "rule", spec={"selector": TYPO})
    await (lab.start() if pause == "down" else lab.edit(suspend=False))
    await assert_stalled(lab)
    await lab.edit(reason="Watching", selector=TEAM, reconcile=COPY + ";")
    await lab.has("configmaps", NAMES)


async def test_withdrawals_count(lab):
    await settle(lab, reconcile=KEEP)
    for typo in (
        {"reconcile": KEEP.replace("seen", "sene")},
        {"reconcile": KEEP, "selector": TYPO},
    ):
        await lab.edit(**typo)
        await assert_stalled(lab)
    assert len(lab.requests(*WRITES, resource="secrets")) == len(NAMES)


@pytest.mark.parametrize(
    ("owned", "pruned", "stalls"), [(11, 10, False), (22, 11, False), (21, 11, True)]
)
async def test_the_limit_is_more_than_ten_and_more_than_half(lab, owned, pruned, stalls):
    query = "UNWIND %s AS n MERGE (:ConfigMap {name: n})"
    names = [f"c{n}" for n in range(owned)]
    await settle(lab, ["one"], reconcile=query % json.dumps(names))
    await lab.has("configmaps", names)
    await lab.edit(
        reconcile=query % json.dumps(names[pruned:]), reason=STALLED if stalls else "Watching"
    )
    await lab.has("configmaps", names if stalls else names[pruned:])


async def test_objects_that_leave_by_themselves_need_no_confirmation(lab):
    await settle(lab)
    await lab.edit(reason="Watching", reconcile=COPY + ";")
    await lab.edit(suspend=True)
    await asyncio.gather(*(lab.patch("secret", name, labels={"team": None}) for name in NAMES))
    await lab.edit(suspend=False)
    await lab.has("configmaps", [])


async def test_labelling_the_objects_makes_the_edit_harmless(lab):
    await settle(lab)
    await lab.edit(reason=STALLED, selector=TYPO)
    await asyncio.gather(*(lab.patch("secret", name, labels={"taem": "shop"}) for name in NAMES))
    await eventually(lambda: is_watching(lab), timeout=60)
    assert not lab.requests("delete", resource="configmaps")


async def is_watching(lab):
    return ready_condition(await lab.get("dynamicoperator", "rule"))["reason"] == "Watching"


async def test_an_edit_that_waits_at_first_is_counted_when_it_goes_on(lab):
    await settle(lab)
    query = 'MATCH (a:ServiceAccount {name: "later"}) MERGE (:ConfigMap {name: self.name + "-x"})'
    await lab.edit(reason="Waiting", reconcile=query)
    await lab.restart()
    await lab.at_rest()
    await lab.create("serviceaccount", "later")
    await assert_stalled(lab)


async def test_a_ledger_from_before_this_check_is_taken_over_and_then_guarded(lab):
    await settle(lab)
    await lab.stop()
    [chunk] = (await lab.client.list(Selection(LEDGERS))).items
    records = json.loads(chunk["spec"]["records"])
    older = [each for each in records if each[1] != ["acceptedSpec"]]
    assert len(older) == len(records) - 1
    await lab.patch("ruleledger", chunk["metadata"]["name"], spec={"records": json.dumps(older)})
    await lab.start()
    await lab.runs(2 * len(NAMES))
    await lab.judged(reason="Watching")
    await lab.edit(selector=TYPO)
    await assert_stalled(lab)
    await lab.edit(selector=TYPO)
    await assert_stalled(lab)


async def test_plan_tells_beforehand(lab):
    await settle(lab)
    rule = await lab.get("dynamicoperator", "rule")
    rule["spec"]["selector"] = {"matchLabels": {"taem": "shop"}}
    command = [sys.executable, "-m", "kubewright", "plan", "-f", "-"]
    command += ["--kubeconfig", lab.sandbox.kubeconfig]
    ran = await asyncio.to_thread(
        subprocess.run, command, input=json.dumps(rule), text=True, capture_output=True
    )
    assert "would prune 14 of the 14 objects" in ran.stderr
    assert "14 to delete" in ran.stderr
    assert ran.returncode == 1
