"""What makes rules cheap, by count. docs/internals/benchmarks.md has the times."""

import gc
from collections import Counter

import pytest
import yaml

from kubewright.operators.dynamic.controller.loop import RuleLoop
from kubewright.operators.dynamic.state import ledger
from tests.operators.dynamic.guide import POD_CLEANER
from tests.operators.dynamic.lab import WRITES, pod
from tests.support import eventually, grant

OWN = ("events", "dynamicoperators", "ruleledgers")
CLEAN = yaml.safe_load(POD_CLEANER)["spec"]["onUpdate"]
SPREAD = """
MATCH (source:ConfigMap {name: "%s", namespace: "%s"})
MERGE (:ConfigMap {name: source.name, namespace: self.name, data: source.data})
"""


def asked(lab):
    made = lab.requests("get", "list", *WRITES)
    return Counter((each.verb, each.resource) for each in made if each.resource not in OWN)


def caches_of(lab, resource):
    return [each for each in lab.context.caches.kinds() if each.kind.resource == resource]


async def runs_at_rest(lab, at_least):
    await lab.runs(at_least)
    await lab.at_rest()
    return (await lab.runs(at_least))["runs"]


async def test_many_rules_share_one_list_and_one_watch(lab):
    for number in range(20):
        await lab.rule(f"rule-{number}", resourceKind="pods", onUpdate=CLEAN)
    assert [each.verb for each in lab.requests("list", "watch", resource="pods")] == [
        "list",
        "watch",
    ]


async def test_an_update_that_needs_no_write_costs_no_request_and_keeps_no_spec(lab):
    await lab.create("pod", pod("a", env=[{"name": "UNREAD", "value": "1"}]))
    await lab.rule(resourceKind="pods", onUpdate=CLEAN)
    before = asked(lab)
    for number in range(1, 4):
        await lab.patch("pod", "a", status={"phase": "Running", "message": str(number)})
        await lab.runs(number)
    assert asked(lab) == before
    (cache,) = caches_of(lab, "pods")
    (reflector,) = cache.reflectors
    assert reflector.fields.reaches("status", "phase")
    assert not reflector.fields.reaches("spec") and not reflector.fields.reaches(
        "metadata", "managedFields"
    )


@pytest.mark.parametrize("rights", [{}, {"resourceNames": ["copy"]}], ids=["any name", "one name"])
async def test_a_changed_source_costs_one_run_and_one_write_for_each_copy(lab, rights):
    label = {lab.namespace: "yes"}
    targets = [await lab.new_namespace(str(n), **label) for n in range(30)]
    await lab.create("configmap", "copy", data={"version": "1"})
    await lab.account("spreader", ("", "namespaces", "get list watch"), cluster_wide=True)
    user, verbs = f"system:serviceaccount:{lab.namespace}:spreader", ["get", "list", "watch"]
    grant(lab.sandbox, user, None, [*verbs, "create", "patch"], f"{lab.namespace}-copy", **rights)
    await lab.rule(
        resourceKind="namespaces",
        selector={"matchLabels": label},
        serviceAccountName="spreader",
        reconcile=SPREAD % ("copy", lab.namespace),
    )

    async def spread(version):
        for target in targets:
            await lab.until("cm", f"{target}/copy", lambda it: it["data"]["version"] == version)

    await spread("1")
    runs, before = await runs_at_rest(lab, len(targets)), asked(lab)
    lab.context.caches.sweep(0)
    assert sum(len(each.reflectors) for each in caches_of(lab, "configmaps")) == 1
    await lab.patch("configmap", "copy", data={"version": "2"})
    await spread("2")
    assert await runs_at_rest(lab, runs + len(targets)) == runs + len(targets)
    assert asked(lab) - before == {("patch", "configmaps"): len(targets)}

    await lab.patch("configmap", f"{targets[-1]}/copy", data={"version": "drifted"})
    await spread("2")


async def test_a_backlog_stores_the_place_of_its_finalizers_once(lab, monkeypatch):
    """Progress is otherwise stored by the clock, so here only the writes waited for are left."""
    monkeypatch.setattr(ledger, "_BATCH_SECONDS", 600)
    names = [f"secret-{n}" for n in range(40)]
    for name in names:
        await lab.create("secret", name)
    await lab.rule(resourceKind="secrets", onCreate="CREATE (:ConfigMap {name: self.name})")
    await lab.has("configmaps", names)
    assert [each.verb for each in lab.requests(*WRITES, resource="ruleledgers")] == [
        "create",
        "patch",
    ]


async def test_a_restart_visits_only_what_has_changed(lab, monkeypatch):
    for name in ("same", "changed", "replaced", "removed"):
        await lab.create("secret", name)
    await lab.rule(resourceKind="secrets", onCreate="RETURN 1", onUpdate="RETURN 2")
    await runs_at_rest(lab, 4)
    await lab.stop()
    await lab.patch("secret", "changed", labels={"a": "b"})
    for name in ("replaced", "removed"):
        await lab.delete("secret", name)
    for name in ("replaced", "new"):
        await lab.create("secret", name)
    visited, visit = [], RuleLoop.sync
    monkeypatch.setattr(
        RuleLoop, "sync", lambda it, key, obj: visited.append(key[1]) or visit(it, key, obj)
    )
    await lab.start()
    assert await runs_at_rest(lab, 7) == 7
    assert sorted(visited) == ["changed", "new", "removed", "replaced"]


async def test_runs_leave_nothing_for_the_cycle_collector(lab):
    """A run that waits for the collector keeps all that it read."""
    await lab.rule(
        resourceKind="secrets",
        onCreate='MATCH (c:ConfigMap {name: "absent"}) RETURN c.name',
        reconcile="MATCH (s:Secret {name: self.name}) MERGE (c:ConfigMap {name: s.name}) RETURN c",
    )
    await lab.create("secret", "first")
    await runs_at_rest(lab, 2)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        await lab.create("secret", "second")
        await runs_at_rest(lab, 4)
        gc.collect()
        left = {type(each).__name__ for each in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not left & {"Run", "Repair", "Written", "Tables", "Matcher", "Node", "Absent"}


async def test_a_change_costs_only_the_rules_that_read_the_changed_field(lab, monkeypatch):
    await lab.create("configmap", "a", data={"x": "1", "y": "1"})
    for field in "xy":
        query = f'WITH self WHERE self.data.{field} = "3" DELETE self'
        await lab.rule(f"reads-{field}", resourceKind="configmaps", reconcile=query)
    await lab.rule("created", resourceKind="configmaps", onCreate="RETURN self.name")
    await lab.at_rest()
    heard, changed = [], RuleLoop.changed

    def noting(loop, *change):
        heard.append(loop.maker.name.partition("/")[2])
        changed(loop, *change)

    monkeypatch.setattr(RuleLoop, "changed", noting)
    await lab.patch("configmap", "a", data={"z": "2"})
    await lab.patch("configmap", "a", data={"x": "2"})
    await eventually(lambda: heard)
    await lab.at_rest()
    assert heard == ["reads-x"]
    await lab.patch("configmap", "a", data={"y": "3"})
    await lab.has("configmaps", [])


async def test_any_edit_tries_a_failed_run_again_at_once(lab, monkeypatch):
    monkeypatch.setattr("kubewright.runtime.controller.queue.backoff", lambda *_: 600)
    await lab.create("secret", "a")
    await lab.rule(resourceKind="secrets", onCreate="RETURN toInteger(self.name)")
    await runs_at_rest(lab, 1)
    await lab.patch("secret", "a", labels={"unread": "1"})
    await lab.runs(2)
