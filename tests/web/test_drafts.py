"""A rule that is made from a query does what the query does."""

import pytest
import yaml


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
    documents = console.page("draft", **asked).ok["documents"]
    manifest, spec = "---\n".join(documents), yaml.safe_load(documents[-1])["spec"]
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


def drafted(console, query):
    reply = console.page("draft", query=query, namespace="default").ok
    return list(map(yaml.safe_load, reply["documents"]))


@pytest.mark.parametrize(
    ("query", "name", "deletes"),
    [
        ('MATCH (p:Pod) WHERE p.status.phase = "Failed" DELETE p', "delete-failed-pods", True),
        ("MATCH (p:Pod) EVICT p", "evict-pods", True),
        ("MATCH (j:Job) RETURN j; MATCH (j:Job) DELETE j", "delete-jobs", True),
        ('MATCH (s:Secret) WHERE s.data.key = "hunter" DELETE s', "delete-secrets", True),
        ("MATCH (d:Deployment) SET d.spec.replicas = 1", "set-deployment-replicas", False),
        ("MATCH (p:Pod) REMOVE p.metadata.labels.`a.io/B_c`", "remove-pod-a-io-b-c", False),
        ('MERGE (:ConfigMap {name: "ca.crt"})', "ensure-ca-crt-configmap", False),
        (f'MERGE (:ConfigMap {{name: "{"a" * 55}"}})', f"ensure-{'a' * 55}", False),
        ("MATCH (n:Node) RETURN n", "watch-nodes", False),
    ],
)
def test_its_name_and_limit_follow_from_the_query(console, query, name, deletes):
    account, *_, rule = drafted(console, query)
    assert rule["metadata"]["name"] == account["metadata"]["name"] == name
    assert rule["spec"]["serviceAccountName"] == name
    assert rule["spec"].get("deleteLimit") == ({"count": 10, "per": "1h"} if deletes else None)


def test_its_rights_are_only_those_that_it_needs(console):
    _, role, _, _ = drafted(console, "MATCH (j:Job) DELETE j")
    wanted = {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["list", "watch", "delete"]}
    assert (role["kind"], role["rules"]) == ("Role", [wanted])


SIZE, NOTE = "d.spec.replicas", "d.metadata.annotations.note"


@pytest.mark.parametrize(
    "rest",
    [
        f"SET {SIZE} = {SIZE} + 1",
        f"SET {SIZE} = 2 * {SIZE}",
        f"SET {SIZE} = coalesce({SIZE}, 0) + 1",
        f"WHERE {SIZE} > 0 SET {SIZE} = {SIZE} + 1",
        f"WHERE 9 >= {SIZE} SET {SIZE} = {SIZE} - 1",
        f"WHERE {SIZE} IS NOT NULL AND d.spec.paused SET {SIZE} = {SIZE} + 1",
        f"WITH d, {SIZE} AS n SET {SIZE} = n + 1",
        f"WITH d, {SIZE} + 1 AS n SET {SIZE} = n",
        f'SET {NOTE} = {NOTE} + "!"',
        f'SET {NOTE} = toString(toInteger(d.metadata.annotations["note"]) + 1)',
        f"SET {NOTE} = toString(datetime())",
        f"SET {NOTE} = toString(age(d))",
        f"SET {NOTE} = randomToken(8)",
        "SET d.metadata.annotations += {at: toString(timestamp())}",
        "SET d.spec.paused = NOT d.spec.paused",
        'SET d.metadata.finalizers = d.metadata.finalizers + ["a.io/b"]',
    ],
)
def test_a_query_that_would_never_settle_is_refused(console, rest):
    said = console.page("draft", query=f"MATCH (d:Deployment) {rest}", namespace="default").json
    assert "would never settle" in said["error"]
    assert rest.partition("SET ")[2] in said["error"]


@pytest.mark.parametrize(
    "query",
    [
        'CREATE (:ConfigMap {name: "a-" + toLower(randomToken(5))})',
        'CREATE (:ConfigMap {metadata: {name: "a-" + toString(timestamp())}})',
        'MERGE (:ConfigMap {name: "a", data: {at: datetime()}})',
    ],
)
def test_so_is_one_that_makes_something_new_each_time(console, query):
    said = console.page("draft", query=query, namespace="default").json
    assert "has another value on each run" in said["error"]


@pytest.mark.parametrize(
    "rest",
    [
        "CREATE (:Secret {name: d.name, stringData: {key: randomToken(8), at: datetime()}})",
        f"WHERE {SIZE} < 5 SET {SIZE} = {SIZE} + 1",
        f"WHERE {SIZE} > 1 SET {SIZE} = {SIZE} - 1",
        f'WHERE {NOTE} IS NULL SET {NOTE} = "done", {SIZE} = {SIZE} + 1',
        f"WHERE {NOTE} IS NULL SET {NOTE} = toString(datetime())",
        f"SET {NOTE} = coalesce({NOTE}, toString(datetime()))",
        f"SET {NOTE} = toString(datetime().year)",
        f"SET {NOTE} = toLower({NOTE})",
        f"SET {SIZE} = {SIZE} % 3",
        f"SET {SIZE} = CASE WHEN {SIZE} < 3 THEN {SIZE} + 1 ELSE {SIZE} END",
        f"SET d.spec.minReadySeconds = {SIZE} + 1",
        'SET d.metadata.labels = d.metadata.labels + {a: "b"}',
    ],
)
def test_one_that_comes_to_rest_is_not(console, rest):
    assert rest in drafted(console, f"MATCH (d:Deployment) {rest}")[-1]["spec"]["reconcile"]
