"""WAIT UNTIL ends a run, keeps what is owned, and wakes from what it read."""

from tests.harness.kubelet import end_job
from tests.operators.dynamic.lab import job, ready_condition

ACCOUNTS = {"resourceKind": "serviceaccounts", "selector": {"matchLabels": {"app": "a"}}}
OPEN = 'MATCH (gate:ConfigMap {name: "gate"}) WAIT UNTIL gate.data.open = "yes" '
JOB = (
    'MERGE (j:Job {name: "once", spec: {backoffLimit: 0, template: {spec: {restartPolicy: "Never", '
    'containers: [{name: "a", image: self.metadata.labels.image}]}}}}) '
)


async def watched(lab, name="a", **labels):
    return await lab.create("serviceaccount", name, labels={"app": "a"} | labels)


async def gate(lab, state):
    await lab.patch("configmap", "gate", data={"open": state})


async def test_what_comes_before_is_kept_true_and_nothing_is_pruned_or_withdrawn(lab):
    await watched(lab)
    await lab.create("configmap", "gate", data={"open": "yes"})
    query = f"""
        MERGE (:ConfigMap {{name: "before", data: {{a: "1"}}}}); {OPEN}
        MERGE (:ConfigMap {{name: "after"}}) KEEP self.metadata.labels.up = "yes";
        MERGE (:ConfigMap {{name: "later"}})"""
    await lab.rule(**ACCOUNTS, reconcile=query)
    await lab.has("configmap", {"gate", "before", "after", "later"})

    await gate(lab, "no")
    rule = await lab.judged(reason="Waiting")
    assert 'waiting until gate.data.open = "yes"' in ready_condition(rule)["message"]
    assert 'gate.data.open = "yes"' in await lab.told("a", "Waiting")
    await lab.patch("configmap", "before", data={"a": "2"})
    await lab.until("configmap", "before", lambda each: each["data"] == {"a": "1"})
    await lab.delete("configmap", "later")
    await lab.at_rest()
    assert await lab.names("configmap") == {"gate", "before", "after"}
    assert (await lab.get("serviceaccount", "a"))["metadata"]["labels"]["up"] == "yes"
    assert not lab.requests("delete", resource="configmaps")

    await gate(lab, "yes")
    await lab.until("configmap", "later")
    await lab.judged(reason="Watching")


async def test_it_needs_a_row_and_every_row(lab):
    await watched(lab)
    query = """MATCH (c:ConfigMap {step: "x"}) WAIT UNTIL c.data.done = "yes"
               MERGE (:Secret {name: "all-done"})"""
    await lab.rule(**ACCOUNTS, reconcile=query, reason="Waiting")
    await lab.create("configmap", "one", labels={"step": "x"})  # its condition is null
    await lab.create("configmap", "two", labels={"step": "x"}, data={"done": "yes"})
    await lab.runs(2)
    await lab.at_rest()
    assert await lab.names("secret") == set()
    await lab.patch("configmap", "one", data={"done": "yes"})
    await lab.until("secret", "all-done")


async def test_a_field_that_is_kept_on_both_sides_of_a_wait_settles(lab):
    await watched(lab)
    await lab.create("configmap", "gate", data={"open": "no"})
    query = f"""KEEP self.metadata.labels.phase = "waiting" MERGE (:Secret {{name: "s"}}) {OPEN}
                KEEP self.metadata.labels.phase = "up" """
    await lab.rule(**ACCOUNTS, reconcile=query, reason="Waiting")
    await gate(lab, "yes")
    await lab.until("serviceaccount", "a", lambda each: each["metadata"]["labels"]["phase"] == "up")
    await lab.at_rest()
    assert len(lab.accepted_writes("serviceaccounts")) == 2


async def test_it_does_not_pass_on_an_object_that_is_someone_elses(lab):
    await watched(lab)
    await lab.create("configmap", "theirs")
    query = 'MERGE (c:ConfigMap {name: "theirs"}) WAIT UNTIL ready(c) MERGE (:Secret {name: "s"})'
    await lab.rule(**ACCOUNTS, reconcile=query, reason="Waiting")
    assert await lab.names("secret") == set()
    await lab.delete("configmap", "theirs")
    await lab.until("secret", "s")


async def test_a_handler_waits_too_and_then_runs_once(lab, clock):
    await watched(lab)
    await lab.create("configmap", "gate", data={"open": "no"})
    count = 'SET gate.data.runs = toInteger(coalesce(gate.data.runs, "0")) + 1'
    query = f'WAIT UNTIL age(self) > duration("1h"); {OPEN} {count}'
    await lab.rule(**ACCOUNTS, onCreate=query, reason="Waiting")
    clock.advance(3602)
    await lab.status(lambda status: "gate.data.open" in status["conditions"][0]["message"])
    await lab.restart()
    await gate(lab, "yes")
    await lab.judged(reason="Watching")
    await lab.at_rest()
    assert (await lab.get("configmap", "gate"))["data"]["runs"] == "1"
    assert not (await lab.runs(1)).get("errors")


async def test_where_on_anothers_status_before_merge_is_warned_of(lab):
    query = """MATCH (db:Deployment {name: "db"}) WHERE db.status.readyReplicas > 0
               MERGE (:ConfigMap {name: "app"})"""
    await lab.rule(**ACCOUNTS, reconcile=query)
    for said in (
        await lab.told("rule", "Notice"),
        await lab.kubewright("check", **ACCOUNTS, reconcile=query),
        await lab.kubewright("plan", "-f", **ACCOUNTS, reconcile=query),
    ):
        assert "`db.status.readyReplicas`" in said
        assert "use WAIT UNTIL" in said


def made(lab):
    return [each for each in lab.writes("jobs") if each.code == 201]


async def test_a_job_that_ended_and_went_while_no_operator_ran_is_not_made_again(lab):
    await watched(lab, image="one")
    then = 'MATCH (j:Job {name: "once"}) WAIT UNTIL ready(j) MERGE (:Secret {name: "s"}) DELETE j'
    await lab.rule(**ACCOUNTS, reconcile=f"{JOB}; {then}", reason="Waiting")
    await lab.stop()
    await end_job(lab, "once")
    await lab.delete("job", "once")
    await lab.start()
    await lab.until("secret", "s")
    await lab.gone("job", "once")
    await lab.restart()
    await lab.judged(reason="Watching")
    await lab.at_rest()
    assert len(made(lab)) == 1
    runs = (await lab.edit(dryRun=True, reason="DryRun"))["status"]["runs"]
    await lab.at_rest()
    assert "wouldChange" not in await lab.runs(runs)
    await lab.edit(dryRun=False, reason="Watching")

    await lab.patch("serviceaccount", "a", labels={"image": "two"})
    await lab.until("job", "once")


async def test_a_running_job_is_made_again_if_deleted_and_replaced_only_once_it_ends(lab):
    await watched(lab, image="one")
    await lab.rule(**ACCOUNTS, reconcile=JOB + 'WAIT UNTIL ready(j) MERGE (:Secret {name: "s"})')
    first = (await lab.until("job", "once"))["metadata"]["uid"]
    await lab.delete("job", "once")
    await lab.until("job", "once", lambda each: each["metadata"]["uid"] != first)

    await lab.patch("serviceaccount", "a", labels={"image": "two"})
    assert "still running" in ready_condition(await lab.judged(reason="Immutable"))["message"]
    await lab.stop()
    await end_job(lab, "once")
    await lab.start()
    await lab.until("job", "once", lambda each: '"two"' in str(each["spec"]).replace("'", '"'))
    await lab.judged(reason="Waiting")
    assert await lab.names("secret") == set()


async def test_a_copy_of_a_job_gets_a_selector_of_its_own(lab):
    await watched(lab)
    original = await lab.create("job", job("template"))
    query = """MATCH (t:Job {name: "template"}) WITH t.spec AS spec, t.metadata.labels AS labels
               MERGE (:Job {name: "copy", metadata: {labels: labels}, spec: spec})"""
    await lab.rule(**ACCOUNTS, reconcile=query)
    copy = await lab.until("job", "copy")
    assert original["metadata"]["uid"] not in str(copy)
    assert copy["spec"]["template"]["metadata"]["labels"]["job-name"] == "copy"
