"""What makes rules cheap, by count. docs/benchmarks.md has the times."""

from collections import Counter

import pytest
import yaml

from tests.operators.dynamic.guide import POD_CLEANER
from tests.operators.dynamic.lab import WRITES, pod
from tests.runtime.helpers import grant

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
    (feed,) = cache.feeds
    assert feed.fields.reaches("status", "phase")
    assert not feed.fields.reaches("spec") and not feed.fields.reaches("metadata", "managedFields")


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
    assert sum(len(each.feeds) for each in caches_of(lab, "configmaps")) == 1
    await lab.patch("configmap", "copy", data={"version": "2"})
    await spread("2")
    assert await runs_at_rest(lab, runs + len(targets)) == runs + len(targets)
    assert asked(lab) - before == {("patch", "configmaps"): len(targets)}

    await lab.patch("configmap", f"{targets[-1]}/copy", data={"version": "drifted"})
    await spread("2")
