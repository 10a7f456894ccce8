import re
from urllib.parse import unquote

import pytest

from kubewright.language.syntax.source import QueryError
from tests.engine.helpers import live, names
from tests.harness.offline import ask, obj, run
from tests.harness.server import connect
from tests.support import wait_for


def pod(place, labels, n, *cpus):
    containers = [{"resources": {"limits": {"cpu": cpu}}} for cpu in cpus]
    return obj("Pod", place, labels, spec={"n": n, "containers": containers})


JOB = obj("Job", "default/etl", status={"failed": 2}, data={"a.ini": "x"}, ports=[{"port": 443}])
OBJECTS = [
    JOB,
    pod("a", {"app": "web", "n": "3"}, 10, "250m", "500m"),
    pod("b", {"app": "web"}, 9, "500m"),
    pod("c", {"app": "db"}, None),
    pod("other/a", {"app": "web"}, 1),
    obj("Service", "web", spec={"selector": {"app": "web"}}),
    obj("Service", "web-too", spec={"selector": {"app": "web"}}),
    obj("Service", "db", spec={"selector": {"app": "db"}}),
    obj("Service", "idle"),
    obj("Node", "n1"),
]


@pytest.mark.parametrize(
    ("items", "entry", "aggregate"),
    [
        ("j", {"$": JOB}, None),
        ("j.name", {}, None),
        ("j.status.failed, j.status.gone", {"status": {"failed": 2, "gone": None}}, None),
        ("j.status.failed AS f, j.kind AS name", {"f": 2}, None),
        ("j.ports[0].port", {"ports[0]": {"port": 443}}, None),
        ("j.ports[*].port", {"ports[*]": {"port": [443]}}, None),
        (r"j.data.a\.ini", {"data": {"a.ini": "x"}}, None),
        ("COUNT{j} AS n", {}, {"n": 1}),
        ("COUNT{j}, SUM{j.status.failed}", {}, {"count:j.$": 1, "sum:j.status.failed": 2}),
        ("COUNT{j.gone} AS n, SUM{j.gone} AS s", {}, {"n": 1, "s": None}),
    ],
)
async def test_a_result_of_paths_has_cyphernetes_shape(items, entry, aggregate):
    expected = {"j": [entry | {"name": "etl"}]} | ({"aggregate": aggregate} if aggregate else {})
    assert (await ask(OBJECTS, f"MATCH (j:Job) RETURN {items}")).data == expected


async def test_nothing_found_is_an_empty_list_and_a_count_of_zero():
    result = await ask([], "MATCH (j:Job) RETURN j, COUNT{j} AS n")
    assert (result.data, result.matched) == ({"j": [], "aggregate": {"n": 0}}, False)


@pytest.mark.parametrize(
    ("field", "values", "total"),
    [
        ("cpu", ["250m", "500m"], "750m"),
        ("cpu", ["250m", "1"], "1.25"),
        ("cpu", ["1500m", "500m"], "2"),
        ("cpu", [0.1, "0.2"], "300m"),
        ("cpu", ["1000m"], "1000m"),
        ("memory", ["64Mi", "128Mi"], "192Mi"),
        ("memory", ["1Gi", "512Mi"], "1.5Gi"),
        ("memory", ["500M", "500M"], "1G"),
        ("memory", ["1024", 1024], "2Ki"),
        ("gpus", [1, 2, None], 3),
    ],
)
async def test_sum_adds_and_prints_quantities(field, values, total):
    containers = [{"resources": {"limits": {field: value}}} for value in values]
    text = f"MATCH (p:Pod) RETURN SUM{{p.spec.containers[*].resources.limits.{field}}} AS t"
    result = await ask([obj("Pod", "p", spec={"containers": containers})], text)
    assert result.data["aggregate"] == {"t": total}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('(p:Pod {name: "a", app: "web"})', {"p": "a"}),
        ('(p:Pod {name: "a", app: "db"})', {"p": ""}),
        ('(p:Pod {metadata.name: "a", "metadata.namespace": ""})', {"p": "a a"}),
        ('(p:Pod {metadata: {name: "b", labels: {app: "web"}}})', {"p": "b"}),
        ("(p:Pod {n: 3})", {"p": "a"}),
        ("(p:Pod {app: null})", {"p": ""}),
        ('(p:Pod {namespace: "" + ""})', {"p": ""}),
        ('(n:Node {namespace: "other"})', {"n": "n1"}),
        ("(s:svc)->(p:Pod) WHERE p.spec.n > 9", {"s": "web web-too", "p": "a"}),
        ("(p:Pod) WHERE NOT p.spec.n = 9", {"p": "a"}),
        ("(p:Pod) WHERE p.spec.n = 9 OR p.spec.n = 10, p.name = 'a'", {"p": "a"}),
        ("(j:Job), (s:Secret)", {"j": "etl", "s": ""}),
        ('(j:Job), (p:Pod) WHERE p.name = "z"', {"j": "etl", "p": ""}),
        ("(j:Job), (p:Pod) WHERE p.name = 'z'", {"j": "etl", "p": ""}),
        ("(j:Job), (p:Pod) WHERE p.spec.n < j.status.failed", {"j": "", "p": ""}),
        ("(j:Job), (s:Secret)", {"j": ""}),
        ("(j:Job), (s:Secret), (p:Pod)", {"j": "", "s": ""}),
        ("(j:Job), (p:Pod) WHERE false", {"j": "", "p": ""}),
        ('(s:Secret), (p:Pod {name: "c"}) MATCH (p)->(v:svc)', {"s": "", "v": "db"}),
        ("(j:Job), (s:Secret) OPTIONAL MATCH (j)->(p:Pod)", {"j": "etl", "s": "", "p": ""}),
        ("(j:Job) MATCH (s:Secret)", {"j": "", "s": ""}),
        ("(j:Job) OPTIONAL MATCH (s:Secret)", {"j": "etl", "s": ""}),
        ('(a:svc {name: "db"})->(:Pod)->(b:svc)', {"b": "db"}),
        ('(s:svc)->(p:Pod) WHERE toInteger(p.metadata.labels.app) > 0, s.name = "idle"', {"p": ""}),
    ],
)
async def test_each_variable_holds_the_objects_of_full_matches(text, expected):
    result = await ask(OBJECTS, f"MATCH {text} RETURN {', '.join(expected)}")
    assert {variable: " ".join(names(result, variable)) for variable in result.data} == expected


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("p.name ORDER BY p.spec.n", {"p": "c b a"}),
        ("p.spec.n AS n ORDER BY n DESC SKIP 1 LIMIT 1", {"p": "b"}),
        ("p.name ORDER BY p.metadata.labels.app DESC, p.name DESC", {"p": "b a c"}),
        ("p.name ORDER BY `p.name` DESC", {"p": "c b a"}),
        ("p.name ORDER BY p.name LIMIT 2", {"p": "a b"}),
        ("p.name LIMIT 0", {"p": ""}),
        ("s.name, p.name ORDER BY p.spec.n LIMIT 2", {"s": "db web", "p": "c b"}),
    ],
)
async def test_order_and_paging_apply_to_real_matches(ending, expected):
    result = await ask(OBJECTS, f"MATCH (s:svc)->(p:Pod) RETURN {ending}")
    assert {variable: " ".join(names(result, variable)) for variable in result.data} == expected


async def test_totals_count_each_object_once_and_before_paging():
    text = "MATCH (s:svc)->(p:Pod) RETURN COUNT{p} AS n, SUM{p.spec.n} AS t LIMIT 1"
    assert (await ask(OBJECTS, text)).data == {"p": [{"name": "c"}], "aggregate": {"n": 3, "t": 19}}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("MATCH (p:Pod) RETURN DISTINCT p.metadata.labels.app", [["web"], ["db"]]),
        ("MATCH (j:Job) RETURN j.name, j.status.failed + 1", [["etl", 3]]),
        ("MATCH (j:Job) WITH j RETURN j.name", [["etl"]]),
        (
            "MATCH (p:Pod) RETURN count(*), count(p.spec.n), sum(p.spec.n), avg(p.spec.n), "
            "min(p.spec.n), max(p.spec.n), count(DISTINCT p.metadata.labels.app)",
            [[3, 2, 19, 9.5, 9, 10, 2]],
        ),
        ("MATCH (s:Secret) RETURN count(s), sum(s.n), avg(s.n), collect(s)", [[0, 0, None, []]]),
        ("MATCH (s:Secret) RETURN s.type, count(s)", []),
        ("MATCH (:svc)->(p:Pod) RETURN collect(DISTINCT p.name)", [[["a", "b", "c"]]]),
        ("MATCH (p:Pod) WITH p ORDER BY p.spec.n RETURN collect(p.name)", [[["c", "b", "a"]]]),
        (
            "MATCH (s:svc) OPTIONAL MATCH (s)->(p:Pod) WHERE p.spec.n > 0 "
            "WITH s, count(p) AS n WHERE n < 2 RETURN s.name, n",
            [["db", 0], ["idle", 0]],
        ),
        (
            "MATCH (p:Pod) UNWIND p.spec.containers AS c RETURN p.name AS pod, "
            "sum(quantity(c.resources.limits.cpu)) AS cpu ORDER BY cpu",
            [["b", "500m"], ["a", "750m"]],
        ),
        ("UNWIND [[1, 2], null, [], 3] AS l UNWIND l AS n RETURN n", [[1], [2], [3]]),
        (
            'UNWIND ["a", 10, "B", null, 9] AS v RETURN v ORDER BY v',
            [[None], [9], [10], ["B"], ["a"]],
        ),
        ("UNWIND [1, true, 1.0] AS v RETURN DISTINCT v", [[1], [True]]),
        ("UNWIND [1, 1] AS v RETURN count(DISTINCT randomToken(30))", [[2]]),
        (
            "MATCH (p:Pod) WITH p AS q ORDER BY (q)->(:svc {name: 'db'}) RETURN q.name SKIP 2",
            [["c"]],
        ),
    ],
)
async def test_other_statements_give_rows(text, rows):
    result = await ask(OBJECTS, text)
    assert result.rows == rows
    assert result.data == {"rows": [dict(zip(result.columns, row, strict=True)) for row in rows]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MATCH (s:Secrt) DELETE s", "unknown kind Secrt; did you mean Secret?"),
        ('MATCH (p:Pod {name: "a", metadata.name: "b"}) RETURN p', "name is given twice"),
        ('MATCH (p:Pod {app: "a", app: "b"}) RETURN p', "label is given twice"),
        ("MATCH (p:Pod {spec: {n: 1}}) RETURN p", "test other fields in WHERE"),
        ("MATCH (s:Secret) WHERE s.a = $gone RETURN s", "no value was given"),
    ],
)
async def test_a_pattern_that_cannot_be_meant_is_an_error(text, message):
    with pytest.raises(QueryError, match=message):
        await ask(OBJECTS, text)


@pytest.mark.parametrize(
    "kind", ["DEPLOYMENT", "deployments", "deploy", "deployments.apps", "deployment.apps"]
)
async def test_a_kind_has_many_spellings(world_client, kind):
    result = await run(live(world_client), f"MATCH (d:{kind}) RETURN d.name", "staging")
    assert names(result, "d") == ["cart", "web"]


SHOP = "/api/v1/namespaces/shop"


@pytest.mark.parametrize(
    ("text", "calls"),
    [
        ('(p:Pod {name: "tools"})', [f"{SHOP}/pods/tools"]),
        ('(p:Pod) WHERE p.name = "tools"', [f"{SHOP}/pods/tools"]),
        ('(p:Pod {app: "web"})', [f"{SHOP}/pods?labelSelector=app=web"]),
        (
            '(p:Pod {namespace: ""}) WHERE p.status.phase = "Failed"',
            ["/api/v1/pods?fieldSelector=status.phase=Failed"],
        ),
        ("(:Service)->(p:Pod)", [f"{SHOP}/pods", f"{SHOP}/services"]),
        ("(p:Secret) WHERE NOT (p)->(:Pod)", [f"{SHOP}/pods", f"{SHOP}/secrets"]),
    ],
)
async def test_a_query_makes_only_the_calls_that_explain_shows(world, request, text, calls):
    user, text = f"reader-{request.node.callspec.indices['text']}", f"MATCH {text} RETURN p.name"

    def made():
        uris = (unquote(each.uri) for each in world.requests(user) if each.resource)
        return sorted(re.sub(r"[?&]limit=\d+$|limit=\d+&", "", uri) for uri in uris)

    async with connect(world.kubeconfig_for(user, ["system:masters"])) as client:
        plan = (await run(live(client), f"EXPLAIN {text}", "shop")).data["plan"]
        assert made() == []
        assert (await run(live(client), text, "shop")).matched
    assert sorted(call for step in plan for call in step["calls"]) == [f"GET {c}" for c in calls]
    wait_for(lambda: len(made()) >= len(calls))
    assert made() == calls


async def test_a_nodes_namespace_is_that_of_its_metadata():
    found = await ask(
        OBJECTS, 'MATCH (p:Pod {namespace: ""}) WHERE p.namespace = "other" RETURN p.namespace'
    )
    assert found.data == {"p": [{"name": "a", "namespace": "other"}]}
    with pytest.raises(QueryError, match="identifies the object"):
        await ask(OBJECTS, 'MATCH (p:Pod) SET p.namespace = "other"')
