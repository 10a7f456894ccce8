"""What a rule tells the author of a watched object, and what it keeps from them."""

import pytest

from tests.operators.dynamic.lab import ready_condition

pytestmark = pytest.mark.usefixtures("orders")
ORDERS = {"resourceKind": "orders.rules.example.dev", "reportStatus": True}
PAGES = "UNWIND self.spec.pages AS page MERGE (:ConfigMap {name: page})"


def conditions(order):
    return {each["type"]: each for each in order["status"]["conditions"]}


async def test_one_bad_object_is_counted_and_leaves_the_rule_ready(lab):
    await lab.create("order", "good", spec={"pages": ["a"]})
    await lab.create("order", "bad", spec={"pages": ["B", "c", "D"]})
    await lab.rule(**ORDERS, reconcile=PAGES)
    said = await lab.reports("order", "bad", "Invalid")
    assert 'metadata.name: Invalid value: "B"' in said["message"]
    assert "(and 1 more" in said["message"]
    assert conditions(await lab.get("order", "bad"))["Stalled"]["status"] == "True"
    assert (await lab.reports("order", "good", "Reconciled"))["status"] == "True"
    await lab.has("configmap", {"a", "c"})
    status = await lab.status(lambda status: status["failingObjects"] == 1)
    assert ready_condition({"status": status})["status"] == "True"

    await lab.patch("order", "bad", spec={"pages": ["b"]})
    await lab.reports("order", "bad", "Reconciled")
    assert set(conditions(await lab.get("order", "bad"))) == {"Ready"}
    await lab.has("configmap", {"a", "b"})
    await lab.status(lambda status: status["failingObjects"] == 0)
    await lab.patch("order", "good", spec={"unread": 1})
    await lab.reports("order", "good", "Reconciled")


async def test_a_missing_right_is_the_rules_fault(lab):
    rights = ("rules.example.dev", "orders", "get list watch"), ("", "configmaps", "get list watch")
    await lab.account("narrow", *rights)
    await lab.create("order", "a", spec={"pages": ["a"]})
    rule = await lab.rule(
        **ORDERS, reconcile=PAGES, serviceAccountName="narrow", reason="Forbidden"
    )
    assert "orders/status" in ready_condition(rule)["message"]
    told = await lab.told("a", "Forbidden")
    assert "lacks the right" in told
    assert "narrow" not in told


async def test_a_refused_row_holds_up_the_rest_of_that_row_only(lab):
    for name in ("a", "b"):
        await lab.create("secret", f"old-{name}", labels={"page": name})
    await lab.create("order", "o", spec={"pages": {"a": "fine", "b": "Refused"}})
    query = """UNWIND keys(self.spec.pages) AS page
               MERGE (:ConfigMap {name: self.spec.pages[page]})
               WITH page MATCH (old:Secret {page: page})
               MERGE (:ServiceAccount {name: page}) DELETE old;
               MERGE (:ServiceAccount {name: "later"})"""
    await lab.rule(**ORDERS, reconcile=query)
    await lab.reports("order", "o", "Invalid")
    assert await lab.names("secret") == {"old-b"}
    assert await lab.names("serviceaccount") - {"default"} == {"a"}


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("MERGE (:ConfigMap {name: c.data.hidden})", "Invalid"),
        ("MERGE (:ConfigMap {name: toLower(c.data.hidden)})", "Conflict"),
        ("KEEP self.status.n = toInteger(c.data.hidden)", "QueryFailed"),
        ("MATCH (s:Secret {name: toLower(c.data.hidden)}) KEEP self.status.n = 1", "Waiting"),
    ],
)
async def test_the_author_is_told_nothing_that_the_rule_read_elsewhere(lab, query, reason):
    await lab.create("configmap", "source", data={"hidden": "Merger"})
    await lab.create("configmap", "merger")
    await lab.create("order", "o", spec={})
    await lab.rule(**ORDERS, reconcile=f'MATCH (c:ConfigMap {{name: "source"}}) {query}')
    said = await lab.reports("order", "o", reason)
    assert "merger" not in (said["message"] + await lab.told("o", reason)).lower()


async def test_kept_conditions_leave_others_and_keep_their_time(lab, clock):
    async def said(check):
        return conditions(await lab.until("order", "o", lambda order: check(conditions(order))))

    await lab.create("order", "o", spec={"paid": "False", "why": "New", "types": ["A", "B"]})
    await lab.patch("order", "o", status={"conditions": [{"type": "Theirs", "status": "True"}]})
    query = """UNWIND self.spec.types AS type KEEP self.status.note = "x",
        self.status.conditions = [{type: type, status: self.spec.paid, reason: self.spec.why}]"""
    await lab.rule(**ORDERS, reconcile=query)
    first = await said(lambda found: set(found) == {"Theirs", "A", "B", "Ready"})

    clock.advance(60)
    await lab.patch("order", "o", spec={"why": "Late", "types": ["A"]})
    second = await said(lambda found: set(found) == {"Theirs", "A", "Ready"})
    assert second["A"] == first["A"] | {"reason": "Late"}
    await lab.patch("order", "o", spec={"paid": "True"})
    third = await said(lambda found: found["A"]["status"] == "True")
    assert third["A"]["lastTransitionTime"] > first["A"]["lastTransitionTime"]
    assert third["Theirs"] == {"type": "Theirs", "status": "True"}

    await lab.at_rest()
    before = lab.writes("orders")
    await lab.restart()
    await lab.runs((await lab.runs(1))["runs"] + 1)
    await lab.at_rest()
    assert lab.writes("orders") == before


async def test_a_kind_whose_status_is_anothers_is_refused(lab):
    rule = await lab.rule(resourceKind="deployments", reportStatus=True, onCreate="RETURN 1")
    assert "needs a custom resource" in ready_condition(rule)["message"]


async def test_a_dry_run_tells_the_author_nothing(lab):
    await lab.create("order", "bad", spec={"pages": ["B"]})
    await lab.rule(**ORDERS, reconcile=PAGES, dryRun=True)
    await lab.status(lambda status: status["recentFailures"])
    await lab.at_rest()
    assert "status" not in await lab.get("order", "bad")
    assert await lab.events("bad") == []


async def test_it_is_not_ready_while_a_child_cannot_be_made_in_a_namespace_that_is_going(lab):
    going = f"{lab.namespace}-going"
    await lab.create("namespace", going, finalizers=["example.com/held"])
    await lab.delete("namespace", going)
    await lab.create("order", "o", spec={})
    await lab.rule(**ORDERS, reconcile=f'MERGE (:ConfigMap {{name: "a", namespace: "{going}"}})')
    assert "could not be made" in (await lab.reports("order", "o", "ChildNotReady"))["message"]
    await lab.patch("namespace", going, metadata={"finalizers": None})


async def test_check_reads_the_queries_of_a_rule_whose_crd_it_lacks(lab):
    with pytest.raises(AssertionError, match="did you mean data"):
        await lab.kubewright("check", **ORDERS, reconcile='MERGE (:ConfigMap {dta: {a: "1"}})')
