"""A rule that is made from a query does what the query does."""

import pytest
import yaml

from tests.support import apply


def outline(differences):
    """A rule also marks what it creates as its own."""
    return sorted(
        (each["action"], each["kind"], each["name"], each["action"] == "created" or each["lines"])
        for each in differences
    )


@pytest.mark.parametrize(
    ("query", "watches"),
    [
        (
            "MATCH (d:Deployment) WHERE d.spec.replicas > 1 SET d.spec.replicas = 1",
            "deployments.apps",
        ),
        ('// Tag them.\r\nmatch (s:svc)->(p:pod) set p.metadata.labels.a = "b";', "services"),
        ('MATCH (p:Pod {app: "web"}) WHERE NOT (p)->(:Job) DELETE p', "pods"),
        ('MATCH (d:Deployment) MERGE (d)->(:Service {name: "more"})', "deployments.apps"),
        ("MATCH (p:Pod) WITH p ORDER BY p.name LIMIT 1 DELETE p", "namespaces"),
        ('MATCH (c:ConfigMap {name: "settings"}) SET c.data.colour = "blue"', "namespaces"),
        (
            'MATCH (p:Pod) WITH count(p) AS n MERGE (:ConfigMap {name: "n", data: {n: n}})',
            "namespaces",
        ),
        ("MATCH (s:Service) DELETE s; MATCH (d:Deployment) DELETE d", "namespaces"),
    ],
)
def test_its_plan_is_the_querys_diff(console, sandbox, installed, shop, query, watches):
    asked = {"query": query, "namespace": shop}
    manifest = console.page("draft", **asked).ok["yaml"]
    spec = yaml.safe_load(manifest)["spec"]
    assert (spec["resourceKind"], spec["dryRun"]) == (watches, True)
    sandbox.kubectl("create", "--dry-run=server", "--filename=-", input=manifest)
    planned = console.page("draft-plan", **asked).ok["differences"]
    assert outline(planned) == outline(console.page("run", **asked).ok["proposal"]["differences"])


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"query": "// nothing"}, "no query"),
        ({"query": "MATCH (p:Pod) DELETE p", "name": "No Good"}, "lower-case"),
        ({"query": "IN other MATCH (p:Pod) DELETE p"}, "IN"),
        ({"query": "MATCH (p:Pood) DELETE p"}, "did you mean Pod"),
    ],
)
def test_what_cannot_be_a_rule_says_why(console, asked, said):
    assert said in console.page("draft", **asked, namespace="default").json["error"]


def test_a_rule_that_no_operator_runs_says_so(console, sandbox, installed, namespace):
    draft = console.page("draft", query="MATCH (j:Job) DELETE j", namespace=namespace).ok
    apply(sandbox, draft["yaml"])
    rule = console.rule(namespace, "my-rule", bool)
    sandbox.kubectl("delete", "dynamicoperator", "my-rule", "-n", namespace)
    assert (rule["state"], rule["note"]) == ("none", "Not picked up")
