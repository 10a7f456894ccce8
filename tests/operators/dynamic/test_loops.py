"""A rule that feeds on what it made is stopped; one that merely looks so is not."""

import pytest

from tests.operators.dynamic.lab import pod, ready_condition

TWO = 'VERB (:ConfigMap {name: self.name + "-a"}) VERB (:ConfigMap {name: self.name + "-b"})'
NEXT = 'MERGE (:%s {name: self.name + "-a"})'


async def generations(lab, *kinds):
    await lab.at_rest()
    names = [name for kind in kinds for name in await lab.names(kind)]
    return max(name.count("-a") + name.count("-b") for name in names)


@pytest.mark.parametrize(
    ("field", "verb"), [("reconcile", "MERGE"), ("onCreate", "MERGE"), ("onCreate", "CREATE")]
)
async def test_it_stops_after_five_generations_until_it_is_edited(lab, field, verb):
    await lab.until("configmap", "kube-root-ca.crt")
    rule = await lab.rule(
        reason="Loop", resourceKind="configmaps", **{field: TWO.replace("VERB", verb)}
    )
    assert "keeps being triggered by what it made" in ready_condition(rule)["message"]
    assert "Stalled" in [each["type"] for each in rule["status"]["conditions"]]
    assert await generations(lab, "configmaps") == 5
    made = await lab.names("configmaps")

    await lab.restart()
    await lab.at_rest()
    await lab.judged(reason="Loop")
    assert await lab.names("configmaps") == made

    await lab.create("configmap", "y", labels={"source": "yes"})
    await lab.edit(reason="Watching", selector={"matchLabels": {"source": "yes"}})
    await lab.until("configmap", "y-b")


async def test_two_rules_that_feed_each_other_both_stop_until_either_is_edited(lab):
    await lab.rule("one", resourceKind="configmaps", reconcile=NEXT % "Secret")
    await lab.rule("two", resourceKind="secrets", onCreate=NEXT % "ConfigMap")
    await lab.create("secret", "x")
    for name in ("one", "two"):
        message = ready_condition(await lab.judged(name, "Loop"))["message"]
        assert f"{lab.namespace}/one and {lab.namespace}/two" in message
    assert await generations(lab, "configmaps", "secrets") == 5
    await lab.edit("two", "Watching", onCreate="RETURN 1")
    await lab.judged("one", "Watching")


@pytest.mark.parametrize(
    "query",
    [
        'MATCH (c:ConfigMap) MERGE (:ConfigMap {name: c.name + "-a"})',
        'MATCH (c:ConfigMap) WITH count(c) AS n CREATE (:ConfigMap {name: "c" + toString(n)})',
    ],
)
async def test_a_rule_that_reads_what_it_made_is_stopped_too(lab, query):
    await lab.until("configmap", "kube-root-ca.crt")
    await lab.create("secret", "watched")
    await lab.rule(reason="Loop", resourceKind="secrets", reconcile=query)
    assert len(await lab.names("configmaps")) == 5


async def test_names_need_not_show_where_an_object_came_from(lab):
    await lab.create("secret", "x")
    query = "CREATE (:Secret {name: self.metadata.uid})"
    await lab.rule(reason="Loop", resourceKind="secrets", onCreate=query)
    assert len(await lab.names("secrets")) == 6


async def test_a_loop_through_a_controller_is_stopped(lab):
    await lab.create("pod", pod("x"))
    query = """
    MERGE (:Deployment {name: "d" + self.metadata.uid, spec: {
      selector: {matchLabels: {of: self.metadata.uid}},
      template: {metadata: {labels: {of: self.metadata.uid}},
                 spec: {containers: [{name: "main", image: "app:1"}]}}}})"""
    await lab.rule(reason="Loop", resourceKind="pods", reconcile=query)
    assert len(await lab.names("deployments")) == 5


async def test_a_long_chain_of_different_rules_is_no_loop(lab):
    for step in range(7):
        labels = f'{{labels: {{step: "{step + 1}"}}}}'
        await lab.create(
            "dynamicoperator",
            f"rule-{step}",
            spec={
                "resourceKind": "secrets",
                "namespace": lab.namespace,
                "selector": {"matchLabels": {"step": str(step)}},
                "reconcile": f'MERGE (:Secret {{name: self.name + "-a", metadata: {labels}}})',
            },
        )
    await lab.create("secret", "x", labels={"step": "0"})
    await lab.has("secrets", ["x" + "-a" * n for n in range(8)])
    for step in range(7):
        await lab.judged(f"rule-{step}", "Watching")


async def test_repairs_and_new_sources_are_no_generations(lab):
    twin = 'MATCH (self) WHERE self.name = "x" CREATE (:%s {name: self.name})'
    await lab.rule("one", resourceKind="secrets", reconcile=twin % "ConfigMap")
    await lab.rule("two", resourceKind="configmaps", reconcile=twin % "Secret")
    await lab.create("secret", "x")
    for kind in ("configmap", "secret") * 4:
        await lab.until(kind, "x")
        await lab.at_rest()
        await lab.delete(kind, "x")
        await lab.until(kind, "x")

    query = 'MATCH (a:ServiceAccount) WHERE a.name STARTS WITH "s" '
    query += 'MERGE (:ServiceAccount {name: "copy-" + a.name})'
    await lab.rule("three", resourceKind="secrets", reconcile=query)
    for number in range(20):
        await lab.create("serviceaccount", f"s{number}")
    await lab.until("serviceaccount", "copy-s19")
    await lab.at_rest()
    for name in ("one", "two", "three"):
        await lab.judged(name, "Watching")
