"""OVERRIDE takes a field from its manager, and gives it back."""

import pytest

from kubewright.runtime.ownership.managers import holders
from tests.operators.dynamic.lab import ready_condition, workload

ASLEEP = {"resourceKind": "deployments", "selector": {"matchLabels": {"sleep": "yes"}}}
ZERO = "OVERRIDE self.spec.replicas = 0"


async def sync(lab, size):
    await lab.force("flux", "deployment", "web", spec=workload("web", size)["spec"])


async def size_is(lab, size):
    return await lab.until("deployment", "web", lambda each: each["spec"]["replicas"] == size)


async def sleep(lab, value="yes"):
    await lab.patch("deployment", "web", labels={"sleep": value})


@pytest.fixture(autouse=True)
async def web(lab):
    await sync(lab, 3)
    await sleep(lab)


async def test_it_holds_beside_forced_applies_and_gives_back_the_latest_value(lab, clock):
    await lab.rule(**ASLEEP, reconcile=ZERO)
    for size in [3] * 25 + [4, 7]:  # more than a rule may repeat any other write
        await size_is(lab, 0)
        await lab.at_rest()
        clock.advance(2)
        await sync(lab, size)
    await size_is(lab, 0)
    assert 'the field manager "flux"' in await lab.told("rule", "Undoing")
    assert "Slowed" not in str(await lab.events())

    await sleep(lab, None)
    await size_is(lab, 7)
    await lab.at_rest()
    assert holders(await lab.get("deployment", "web"), ("spec", "replicas")) == set()


@pytest.mark.parametrize("latest", [0, 5])
async def test_what_the_manager_wrote_while_no_operator_ran_stays(lab, latest):
    await lab.rule(**ASLEEP, reconcile=ZERO)
    await size_is(lab, 0)
    await lab.stop()
    await sync(lab, latest)
    await sleep(lab, None)
    await lab.start()
    await lab.judged()
    await lab.delete("dynamicoperator", "rule")
    await lab.gone("dynamicoperator", "rule")
    assert (await lab.get("deployment", "web"))["spec"]["replicas"] == latest


@pytest.mark.parametrize(
    "edit",
    [
        {"reconcile": None, "onCreate": "RETURN 1"},
        {"resourceKind": "statefulsets"},
        {"reconcile": "KEEP self.metadata.labels.a = 1"},
        None,
    ],
    ids=["no reconcile", "another kind", "another query", "deleted while suspended"],
)
async def test_it_is_given_back_however_the_rule_stops_stating_it(lab, edit):
    await lab.rule(**ASLEEP, reconcile=ZERO)
    await size_is(lab, 0)
    await lab.edit(reconcile="OVERRIDE self.spec.replicas = 1")
    await size_is(lab, 1)
    await lab.edit(**edit or {"suspend": True})
    if not edit:
        await lab.delete("dynamicoperator", "rule")
    await size_is(lab, 3)


async def test_absent_fields_lists_and_values_that_the_server_rewrites_come_back(lab):
    before = (await lab.get("deployment", "web"))["spec"]
    query = """OVERRIDE self.spec.paused = true, self.spec.template.spec.containers =
                 [{name: "stub", image: "stub", resources: {limits: {cpu: "0.5"}}}]"""
    await lab.rule(**ASLEEP, reconcile=query)
    await lab.until("deployment", "web", lambda each: "500m" in str(each["spec"]))
    await lab.restart()
    await lab.runs(2)
    await lab.at_rest()
    assert len(lab.accepted_writes("deployments")) == 1
    await sleep(lab, None)
    await lab.until("deployment", "web", lambda each: each["spec"] == before)


async def test_a_second_rule_waits_its_turn_and_gives_back_the_first_value(lab):
    await lab.rule("first", **ASLEEP, reconcile=ZERO)
    await size_is(lab, 0)
    await lab.rule(
        "second", **ASLEEP, reconcile="OVERRIDE self.spec.replicas = 1", reason="Conflict"
    )
    await lab.delete("dynamicoperator", "first")
    await size_is(lab, 1)
    await lab.delete("dynamicoperator", "second")
    await size_is(lab, 3)


async def test_a_secrets_value_never_gets_into_the_ledger(lab):
    await lab.create("secret", "s", stringData={"key": "correct-horse"})
    query = 'MATCH (s:Secret {name: "s"}) OVERRIDE s.stringData.key = "x"'
    rule = await lab.rule(**ASLEEP, reconcile=query, reason="Invalid")
    assert "cannot be overridden" in ready_condition(rule)["message"]
    assert lab.writes("secrets") == []


@pytest.mark.parametrize(
    "query",
    [
        'MERGE (:ConfigMap {name: "c", data: {a: "ours"}})',
        'MATCH (c:ConfigMap {name: "c"}) SET c.data.a = "ours"',
    ],
)
async def test_any_write_that_keeps_undoing_a_manager_names_it_and_is_named_itself(lab, query):
    if "SET" in query:
        await lab.create("configmap", "c", data={"a": "ours"})
    await lab.rule(**ASLEEP, reconcile=query)
    for _ in range(3):
        await lab.until("configmap", "c", lambda each: each["data"] == {"a": "ours"})
        await lab.at_rest()
        assert "Undoing" not in str(await lab.events())
        await lab.force("argocd-controller", "configmap", "c", data={"a": "theirs"})
    assert '"argocd-controller"' in await lab.told("rule", "Undoing")
    (manager,) = holders(await lab.get("configmap", "c"), ("data", "a"))
    assert manager.startswith(f"kubewright/{lab.namespace}/rule")
    await lab.judged(reason="Watching")
