"""onCreate, onUpdate and onDelete: what runs, how often, and with which values."""

import pytest

from kubewright.model.clock import timestamp
from kubewright.runtime.cache import reflector
from tests.operators.dynamic.lab import WRITES, pod, ready_condition
from tests.support import eventually

TALLY = """
MATCH (t:ConfigMap {{name: "tally"}})
SET t.data["{event}-" + self.name] = toInteger(coalesce(t.data["{event}-" + self.name], "0")) + 1
"""
EVENTS = {
    f"on{event.title()}": TALLY.format(event=event) for event in ("create", "update", "delete")
}


@pytest.fixture
async def tally(lab):
    """Waits until the handlers have run exactly this often, and nothing more is under way."""
    await lab.create("configmap", "tally")

    async def expect(**counts):
        wanted = {key.replace("_", "-"): str(count) for key, count in counts.items()}
        await lab.until("configmap", "tally", lambda found: found.get("data", {}) == wanted)
        await lab.at_rest()
        assert (await lab.get("configmap", "tally")).get("data", {}) == wanted

    return expect


async def test_each_event_runs_its_handler_once(lab, tally):
    await lab.create("secret", "old")
    await lab.rule(resourceKind="secrets", **EVENTS)
    await lab.create("secret", "new")
    await tally(create_old=1, create_new=1)
    await lab.patch("secret", "new", stringData={"a": "1"})
    await tally(create_old=1, create_new=1, update_new=1)
    await lab.delete("secret", "old")
    await lab.gone("secret", "old")
    await tally(create_old=1, create_new=1, update_new=1, delete_old=1)


async def test_a_restart_and_an_edit_repeat_nothing(lab, tally):
    await lab.rule(resourceKind="secrets", **EVENTS)
    await lab.create("secret", "a")
    await tally(create_a=1)
    await lab.restart()
    await lab.edit(onCreate=EVENTS["onCreate"] + " // edited")
    await lab.create("secret", "b")
    await tally(create_a=1, create_b=1)


async def test_what_happened_during_downtime_is_handled_on_return(lab, tally):
    await lab.rule(resourceKind="secrets", **EVENTS)
    for name in ("same", "changed", "deleted"):
        await lab.create("secret", name)
    before = {"create_same": 1, "create_changed": 1, "create_deleted": 1}
    await tally(**before)
    await lab.stop()
    await lab.create("secret", "new")
    await lab.patch("secret", "changed", labels={"a": "b"})
    await lab.delete("secret", "deleted")
    await lab.start()
    await lab.gone("secret", "deleted")
    await tally(**before, create_new=1, update_changed=1, delete_deleted=1)


async def test_an_object_made_and_changed_during_downtime_gets_its_update(lab, tally):
    await lab.rule(resourceKind="pods", onUpdate=EVENTS["onUpdate"])
    await lab.stop()
    for name in ("quiet", "failed"):
        await lab.create("pod", pod(name))
    await lab.patch("pod", "failed", status={"phase": "Failed"})
    await lab.start()
    await tally(update_failed=1)


async def test_an_object_made_again_during_downtime_is_deleted_and_then_created(lab, tally):
    await lab.create("secret", "a")
    await lab.rule(resourceKind="secrets", **EVENTS)
    await tally(create_a=1)
    await lab.stop()
    await lab.patch("secret", "a", {"metadata": {"finalizers": None}})
    await lab.delete("secret", "a")
    await lab.create("secret", "a")
    await lab.start()
    await tally(create_a=2, delete_a=1)


async def test_an_update_before_the_first_run_is_not_lost(lab, tally, lag):
    await lab.rule(resourceKind="secrets", onUpdate=EVENTS["onUpdate"])
    gate = lag("secrets")
    await lab.create("secret", "a")
    await lab.patch("secret", "a", labels={"a": "b"})
    gate.set()
    await tally(update_a=1)


async def test_a_handler_added_by_an_edit_starts_from_now(lab, tally):
    await lab.create("secret", "a")
    await lab.rule(resourceKind="secrets", onDelete=EVENTS["onDelete"])
    await lab.patch("secret", "a", labels={"a": "b"})
    await lab.edit(**EVENTS)
    await tally(create_a=1)


async def test_another_rules_finalizer_is_no_update(lab, tally):
    await lab.create("secret", "a")
    await lab.rule(resourceKind="secrets", onUpdate=EVENTS["onUpdate"])
    for name in ("one", "two"):
        await lab.rule(name, resourceKind="secrets", onDelete="RETURN 1")
    await lab.until("secret", "a", lambda secret: len(secret["metadata"]["finalizers"]) == 2)
    await lab.delete("dynamicoperator", "one")
    await lab.gone("dynamicoperator", "one")
    await tally()


async def test_entering_the_selector_is_a_creation_and_leaving_is_no_deletion(lab, tally):
    await lab.create("secret", "a")
    await lab.rule(resourceKind="secrets", selector={"matchLabels": {"on": "yes"}}, **EVENTS)
    await lab.patch("secret", "a", labels={"on": "yes"})
    await tally(create_a=1)
    await lab.patch("secret", "a", labels={"on": None})
    await lab.until("secret", "a", lambda secret: "finalizers" not in secret["metadata"])
    await lab.delete("secret", "a")
    await tally(create_a=1)


async def test_a_suspended_rule_catches_up(lab, tally):
    await lab.rule(resourceKind="secrets", **EVENTS)
    await lab.create("secret", "a")
    await tally(create_a=1)
    rule = await lab.edit(suspend=True, reason="Suspended")
    assert rule["status"]["activeWatchers"] == 0
    await lab.create("secret", "b")
    await lab.delete("secret", "a")
    await tally(create_a=1)
    await lab.edit(suspend=False)
    await tally(create_a=1, create_b=1, delete_a=1)


@pytest.mark.parametrize(
    "text",
    ['say "hi"; it\'s \\n \\', '"}}); MATCH (s:Secret) DELETE s; //', "{{$.metadata.name}}\n/* é"],
)
async def test_a_template_arrives_as_exact_text(lab, text):
    await lab.rule(
        resourceKind="secrets",
        onCreate="""CREATE (c:ConfigMap {name: "of-{{$.metadata.name}}", data: {
            quoted: "<{{$.metadata.annotations.note}}>", // it's a comment; really
            bare: {{$.metadata.annotations.note}}}});""",
    )
    await lab.create("secret", "a", annotations={"note": text})
    made = await lab.until("configmap", "of-a")
    assert made["data"] == {"quoted": f"<{text}>", "bare": text}
    assert await lab.names("secrets") == {"a"}


async def test_a_template_may_name_a_kind_or_a_field_but_only_validly(lab):
    await lab.create("configmap", "target")
    await lab.rule(
        resourceKind="secrets",
        onCreate="""MATCH (x:{{$.metadata.annotations.kind}} {name: "target"})
                    SET x.metadata.labels.{{$.metadata.name}} = {{$.metadata.annotations.n}}""",
    )
    await lab.create("secret", "good", annotations={"kind": "cm", "n": "1000000"})
    await lab.until("configmap", "target", lambda c: c["metadata"]["labels"] == {"good": "1000000"})
    await lab.create("secret", "bad", annotations={"kind": "cm) DELETE x //", "n": "1"})
    rule = await lab.judged(reason="QueryFailed")
    assert "only a valid name may stand as a kind" in ready_condition(rule)["message"]


async def test_a_created_object_is_owned_and_a_strangers_is_not_adopted(lab):
    await lab.create("configmap", "taken")
    rule = await lab.rule(
        resourceKind="secrets",
        onCreate="""CREATE (:ConfigMap {name: "{{$.metadata.name}}"});
                    MATCH (c:ConfigMap {name: "{{$.metadata.name}}"}) SET c.data.seen = "yes";""",
    )
    secret = await lab.create("secret", "free")
    await lab.create("secret", "taken")
    free, taken = [await lab.until("configmap", n, lambda c: c["data"]) for n in ("free", "taken")]
    owner = {"apiVersion": "v1", "kind": "Secret", "name": "free", "uid": secret["metadata"]["uid"]}
    assert free["metadata"]["ownerReferences"] == [owner]
    assert free["metadata"]["finalizers"] == [f"kubewright.dev/{rule['metadata']['uid']}"]
    assert not {"ownerReferences", "finalizers"} & taken["metadata"].keys()
    await lab.delete("secret", "free")
    await lab.gone("configmap", "free")


async def test_what_on_delete_creates_outlives_the_object(lab):
    await lab.create("secret", "a", type="example/kept")
    await lab.rule(
        resourceKind="secrets",
        onDelete='CREATE (:ConfigMap {name: "was", data: {type: self.type}})',
    )
    await lab.until("secret", "a", lambda secret: secret["metadata"]["finalizers"])
    await lab.delete("secret", "a")
    await lab.gone("secret", "a")
    made = await lab.get("configmap", "was")
    assert made["data"] == {"type": "example/kept"}
    assert "ownerReferences" not in made["metadata"]


async def test_a_failing_object_is_retried_and_delays_no_other(lab):
    await lab.rule(
        resourceKind="secrets",
        onCreate="""CREATE (:ConfigMap {name: "{{$.metadata.labels.to}}"});
                    CREATE (:sa {name: self.name})""",
    )
    await lab.create("secret", "bad")
    await lab.create("secret", "good", labels={"to": "first"})
    await lab.until("serviceaccount", "good")
    status = await lab.status(lambda status: status["errors"] >= 2)
    (failure,) = status["recentFailures"]
    assert failure["object"] == f"Secret {lab.namespace}/bad"
    assert failure["message"] == (
        "onCreate: line 1, column 28: the watched object has no $.metadata.labels.to"
    )
    assert await lab.get("serviceaccount", "bad") is None
    await lab.patch("secret", "bad", labels={"to": "second"})
    await lab.until("serviceaccount", "bad")
    await lab.judged(reason="Watching")


async def test_a_handler_finds_an_object_that_its_cache_has_not_heard_of(lab, lag):
    await lab.rule(
        resourceKind="secrets", onCreate="MATCH (c:ConfigMap {name: self.name}) SET c.data.seen = 1"
    )
    await lab.create("secret", "warm-up")
    await lab.runs(1)
    lag("configmaps")
    await lab.create("configmap", "a")
    await lab.create("secret", "a")
    await lab.until("configmap", "a", lambda found: found["data"] == {"seen": "1"})


async def test_two_rules_that_bind_one_name_share_a_watch_and_nothing_else(lab):
    for name in ("one", "two"):
        query = (
            f'MATCH (d:Secret {{name: "{{{{$.metadata.name}}}}"}}) SET d.metadata.labels.{name} = 1'
        )
        await lab.rule(name, resourceKind="secrets", onCreate=query)
    await lab.at_rest()
    watches = len(lab.requests("watch", resource="secrets"))
    await lab.rule("three", resourceKind="Secret", onCreate="RETURN self.name")
    await lab.create("secret", "a")
    await lab.until("secret", "a", lambda s: s["metadata"]["labels"] == {"one": "1", "two": "1"})
    assert len(lab.requests("watch", resource="secrets")) == watches


async def test_at_rest_the_operator_makes_no_writes_and_no_lists(lab, tally, monkeypatch):
    monkeypatch.setattr(reflector, "_USUAL_SECONDS", (1, 1))
    await lab.rule(resourceKind="secrets", **EVENTS)
    await lab.rule("keep", resourceKind="secrets", reconcile="MERGE (:sa {name: self.name})")
    await lab.rule("broken", resourceKind="secrets", onCreate="MATCH", reason="InvalidQuery")
    await lab.rule("rules", resourceKind="dynamicoperators", onUpdate="RETURN self.name")
    await lab.create("secret", "a")
    await tally(create_a=1)
    before = lab.requests("list", "get", *WRITES)
    watches = len(lab.requests("watch", resource="secrets"))
    await lab.create("configmap", "unrelated")
    await eventually(lambda: len(lab.requests("watch", resource="secrets")) >= watches + 3)
    assert lab.requests("list", "get", *WRITES) == before


async def test_a_new_object_costs_one_request(lab):
    await lab.rule(resourceKind="secrets", onCreate="CREATE (:ConfigMap {name: self.name})")
    await lab.create("secret", "warm-up")
    await lab.runs(1)
    before = len(lab.requests("list", "get", *WRITES))
    for number in range(40):
        await lab.create("secret", f"s{number}")
    await lab.runs(41)
    made = lab.requests("list", "get", *WRITES)[before:]
    bookkeeping = ("events", "dynamicoperators", "ruleledgers")
    assert [(r.verb, r.resource) for r in made if r.resource not in bookkeeping] == [
        ("create", "configmaps")
    ] * 40
    assert len([r for r in made if r.resource in bookkeeping[1:]]) < 20


async def test_our_finalizer_on_an_object_made_during_downtime_is_no_update(lab, tally):
    await lab.rule(resourceKind="secrets", **EVENTS)
    await lab.stop()
    born = (await lab.create("secret", "a"))["metadata"]["creationTimestamp"]
    await eventually(lambda: timestamp() > born)
    await lab.start()
    await tally(create_a=1)
