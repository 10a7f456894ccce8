import pytest
import yaml

from kubewright.engine.relationships.custom_file import parse_custom_relationships
from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import KubewrightError
from tests.engine.helpers import live, names, steady
from tests.harness.offline import ask, files, obj, previewing, run

# The first kind, the second, and every related pair in the world.
PAIRS = """
Deployment ReplicaSet cart>cart-* cart>cart-* web>web-* web>web-* worker>worker-*
ReplicaSet Pod cart-*>cart-* web-*>web-* web-*>web-* web-*>web-*
StatefulSet Pod db>db-0
DaemonSet Pod agent>agent-*
Job Pod nightly-1>nightly-1-*
CronJob Job nightly>nightly-1
CronJob Pod nightly>nightly-1-*
Service Pod agent>agent-* cart>cart-* db>db-0 web>web-* web>web-*
Service Deployment cart>cart web>web
Service ReplicaSet cart>cart-* web>web-*
Service StatefulSet db>db
Service DaemonSet agent>agent
Service Endpoints agent>agent cart>cart db>db web>web
Ingress Service shop>legacy shop>web
Ingress IngressClass shop>edge
Ingress Secret shop>tls
NetworkPolicy Pod all>a-b all>a.b all>agent-* all>web-* backend>cart-* backend>db-0
pdb Pod web>web-* web>web-*
pdb Deployment web>web
hpa Deployment web>web
MutatingWebhookConfiguration Service change>agent
ValidatingWebhookConfiguration Service check>agent
pvc pv uploads>disk-1
pvc StorageClass uploads>fast
pv StorageClass disk-1>fast
Pod pvc db-0>data-db-0 tools>uploads
StatefulSet pvc db>data-db-0
Pod Node a-b>node-1 tools>node-1
Pod PriorityClass tools>urgent
Pod RuntimeClass tools>gvisor
Deployment ConfigMap web>web-config
Deployment ServiceAccount cart>builder web>web
Deployment Secret web>env-from web>env-key worker>dormant
ServiceAccount Secret builder>account-pull builder>account-token
backups.acme.io Secret daily>backup
Namespace DaemonSet staging>agent
"""


@pytest.mark.parametrize("line", PAIRS.strip().splitlines(), ids=lambda x: "-".join(x.split()[:2]))
async def test_a_relationship_gives_the_same_pairs_from_either_side(world_client, line):
    a, b, *expected = line.split()
    for pattern in (f"(a:{a})->(b:{b})", f"(b:{b})<-(a:{a})"):
        result = await run(live(world_client), f"MATCH {pattern} RETURN a.name, b.name", "")
        assert sorted(">".join(row) for row in steady(result.rows)) == expected


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ('(:Pod {name: "tools"})->(x:Secret)', "init projected pull volume"),
        ("(:RoleBinding)->(x:Role)", "reader"),
        ("(:RoleBinding)->(x:ServiceAccount)", "web"),
        ('(:sa {name: "builder"})->(:ClusterRoleBinding)->(x:ClusterRole)', "cluster-admin"),
        ("(:Node)->(x:Pod)", "tools"),
        ('(:Node)->(x:Pod {namespace: ""})', "tools a-b"),
        ("(:Namespace)->(x:Deployment)", "cart web worker"),
        ("(n:Namespace), (n)->(x:Deployment)", "cart web worker"),
        ("(n:Namespace) MATCH (n)->(x:DaemonSet)", "agent"),
        ('(:Namespace {name: "staging"})->(x:Service)', "agent"),
        ('(:Namespace {name: "staging"})->(:Pod)->(:Node)->(x:Pod)', "a-b"),
        ('(p:Pod {namespace: "staging"}) MATCH (p)->(:Node)->(x:Pod)', "a-b"),
        ('(x:Service)->(:Pod {namespace: "staging"})', "agent"),
        ("(:ValidatingWebhookConfiguration)->(x:Service)", "agent"),
        ('(x:Node) WHERE (x)->(:Pod {name: "a-b"})', "node-1"),
        ('(x:Secret {namespace: "staging"}) WHERE NOT (x)->(:Pod)', "volume"),
        ('(x:Secret {name: "volume", namespace: ""}) WHERE (x)->(:Pod)', "volume"),
        ('(x:Deployment) WHERE (x)->(:rs)->(:Pod {"acme.io/tier": "web"})', "web"),
        ('(:Ingress)->(x)->(:Pod {app: "web"})', "web"),
    ],
)
async def test_a_chain_finds_its_namespace(world_client, pattern, expected):
    result = await run(live(world_client), f"MATCH {pattern} RETURN x.name", "shop")
    assert names(result, "x") == expected.split()


async def test_a_kindless_node_is_every_related_kind_but_the_namespace(world_client):
    text = 'MATCH (:Service {name: "db"})->(x) RETURN x.kind, COUNT{x} ORDER BY x.kind DESC'
    data = (await run(live(world_client), text, "shop")).data
    assert [entry["kind"] for entry in data["x"]] == [
        "StatefulSet",
        "Pod",
        "Endpoints",
        "EndpointSlice",
    ]
    assert data["aggregate"] == {"count_x": 4}


async def test_kinds_with_no_rule_are_an_error_that_shows_a_path(world_client):
    with pytest.raises(QueryError) as raised:
        await run(live(world_client), "MATCH (d:Deployment)->(p:Pod) RETURN p", "shop")
    assert raised.value.message == (
        "relationship type not found between deployments and pods; "
        "this path exists: (:Deployment)->(:ReplicaSet)->(:Pod)"
    )


async def test_kinds_with_no_rule_delete_nothing():
    reader = files([obj("Secret", "s"), obj("ConfigMap", "c")])
    session, preview = previewing(lambda: reader)
    with pytest.raises(QueryError, match="relationship type not found"):
        await run(session, "MATCH (s:Secret) WHERE NOT (s)->(:ConfigMap) DELETE s")
    assert preview.differences == []


async def test_any_object_may_own_any_other():
    config, widget = obj("ConfigMap", "c"), obj("Widget", "w")
    objects = [config, widget, obj("Secret", "a", owner=config), obj("Secret", "b", owner=widget)]
    assert names(await ask(objects, "MATCH (:cm)->(s:Secret) RETURN s"), "s") == ["a"]
    assert names(await ask(objects, "MATCH (:Widget)->(s) RETURN s"), "s") == ["b"]
    assert (await ask(objects, "MATCH (c:cm) RETURN (c)->(:Secret) AS owns")).rows == [[True]]


async def test_an_owner_is_known_by_kind_namespace_and_uid():
    owner = obj("ReplicaSet", "web", metadata={"uid": "1"})
    objects = [
        owner,
        obj("Pod", "own", owner=owner),
        obj("Pod", "of-a-former", owner=obj("ReplicaSet", "web", metadata={"uid": "0"})),
        obj("Pod", "of-a-job", owner=obj("Job", "web")),
        obj("Pod", "other/elsewhere", owner=owner),
    ]
    for pattern in ("(:rs)->(p:Pod)", "(p:Pod)->(:rs)"):
        assert names(await ask(objects, f"MATCH {pattern} RETURN p", ""), "p") == ["own"]


@pytest.mark.parametrize(
    ("kind", "spec", "selected"),
    [
        ("Service", {"selector": {}}, []),
        ("PodDisruptionBudget", {}, []),
        ("PodDisruptionBudget", {"selector": {}}, ["p"]),
        ("NetworkPolicy", {}, ["p"]),
        ("NetworkPolicy", {"podSelector": {"matchLabels": {"a": "1", "b": "2"}}}, []),
    ],
)
async def test_selectors_mean_what_they_do_in_kubernetes(kind, spec, selected):
    objects = [obj(kind, "s", spec=spec), obj("Pod", "p", {"a": "1"})]
    assert names(await ask(objects, f"MATCH (:{kind})->(p:Pod) RETURN p"), "p") == selected


def rules(kind_a, *criteria):
    rule = {"kindA": kind_a, "kindB": "secrets", "relationship": "R"}
    matching = [yaml.safe_load(f"{{{criterion}}}") for criterion in criteria]
    return parse_custom_relationships(
        {"relationships": [rule | {"matchCriteria": matching}]}, "file"
    )


EXACT = "fieldA: '$.spec.keys[].id', fieldB: $.metadata.name, comparisonType: ExactMatch"
ALL = "fieldA: $.spec.tags, fieldB: $.metadata.labels, comparisonType: ContainsAll"
WITHIN = r"fieldA: '$.spec.a\.b', fieldB: $.metadata.name, comparisonType: StringContains"
WIDGET = obj(
    "Widget", "w", spec={"keys": [{"id": "one"}], "tags": {"a": "1", "b": "2"}, "a.b": "x-three-x"}
)
SECRETS = [
    obj("Secret", "one"),
    obj("Secret", "other/one"),
    obj("Secret", "two", {"a": "1"}),
    obj("Secret", "other/three", {"a": "1", "c": "3"}),
]


@pytest.mark.parametrize(
    ("kind", "criteria", "expected"),
    [
        ("widgets", [EXACT], ["one"]),
        ("widgets", [EXACT.replace("[].id", "")], ["one"]),
        ("wid*", [ALL], ["two"]),
        ("*", [WITHIN], ["three"]),
        ("widgets", [WITHIN.replace(r".a\.b", '["a.b"]')], ["three"]),
        ("widgets.acme.io", [EXACT, ALL], ["one", "two"]),
        ("absent", [EXACT], []),
    ],
)
async def test_a_users_rule_holds_from_either_side(kind, criteria, expected):
    for pattern in ("(:Widget)->(s:Secret)", "(s:Secret)->(:Widget)"):
        text = f"MATCH {pattern} RETURN s"
        assert (
            names(await ask([WIDGET, *SECRETS], text, "", rules(kind, *criteria)), "s") == expected
        )


async def test_a_users_rule_fills_in_what_is_created_through_it():
    defaults = ", defaultProps: [{fieldA: $.spec.keep, fieldB: '', default: 7}]"
    reader = files([obj("Widget", "w"), obj("Secret", "s")])
    session, _ = previewing(lambda: reader, custom=rules("widgets", EXACT + defaults))
    result = await run(session, "MATCH (s:Secret) CREATE (s)->(w:Widget) RETURN w.spec")
    assert result.data == {"w": [{"name": "s", "spec": {"keys": [{"id": "s"}], "keep": 7}}]}


def test_a_mistake_in_a_users_rule_names_the_file_and_the_field():
    with pytest.raises(KubewrightError, match=r"^file: .*'Exact'.*comparisonType"):
        rules("widgets", EXACT.replace("ExactMatch", "Exact"))
