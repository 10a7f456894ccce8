"""Typed, directed and variable-length edges, over objects in memory."""

import pytest

from kubewright.engine.relationships import derived
from kubewright.language.editor.suggestions import suggest
from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import KubewrightError, LimitExceeded
from tests.harness.offline import ask, checked_files, obj, reference

USES = {
    "volumes": [{"name": "v", "configMap": {"name": "settings"}}],
    "containers": [{"name": "c", "envFrom": [{"configMapRef": {"name": "settings"}}]}],
}
WIDGET = obj("Widget", "shop")
WEB = obj("Deployment", "web", owner=WIDGET)
SET = obj("ReplicaSet", "web-1", owner=WEB)
NOTE = obj("ConfigMap", "note", owner=WEB)
POD = obj("Pod", "web-1-a", {"app": "web"}, SET, spec=USES)
WORLD = [
    *(WIDGET, WEB, SET, NOTE, POD),
    obj("Namespace", "default"),
    obj("Pod", "odd", owner=NOTE),
    obj("Pod", "loose"),
    obj("ConfigMap", "settings"),
    obj("Service", "web", spec={"selector": {"app": "web"}}),
    obj("Ingress", "door", spec={"defaultBackend": {"service": {"name": "web"}}}),
    obj("Event", "killed", involvedObject=reference(POD) | {"namespace": "default"}),
]


async def rows(text, objects=WORLD, **inputs):
    return (await ask(objects, text, read=checked_files, **inputs)).rows


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("(:Deployment)-[:OWNS]->(x)", "note web-1"),
        ("(:Deployment)<-[:owns]-(x)", "shop"),
        ("(:Deployment)-[:OWNS]-(x)", "note shop web-1"),
        ("(x)-[:OWNS]->(:Deployment)", "shop"),
        ("(:Pod)<-[:SELECTS|OWNS]-(x)", "note web web-1"),
        ("(:Pod)-[:REFERENCES]->(x)", "settings"),
        ("(:Pod)<-[:CONTAINS]-(x)", "default"),
        ("(:Pod)<-[:REFERENCES]-(x:Event)", "killed"),
        ("(:Event)-->(x)", "web-1-a"),
        ("(:Pod)-[:MOUNTS]->(x:Service)", "web"),
        ("(:Deployment)-[:OWNS]->(x:Secret)", ""),
        ("(:Deployment)-[:OWNS*]->(x)", "note odd web-1 web-1-a"),
        ("(:Deployment)-[:OWNS*]->(x:Pod)", "odd web-1-a"),
        ('(:Widget)-[:OWNS*]->(x:Pod {name: "odd"})', "odd"),
        ('(:Widget)-[:OWNS*]->(x:Pod {app: "web"})', "web-1-a"),
        ("(:Widget)-[:OWNS*2]->(x)", "note web-1"),
        ("(:Widget)-[:OWNS*..2]->(x)", "note web web-1"),
        ("(:Widget)-[:OWNS*3..]->(x)", "odd web-1-a"),
        ("(:ReplicaSet)-[:OWNS*0..]->(x)", "web-1 web-1-a"),
        ("(x:Pod)<-[:OWNS*]-(:Widget)", "odd web-1-a"),
        ("(:Ingress)-[*]->(x)", "settings web web-1-a"),
        ('(:ConfigMap {name: "settings"})<-[*]-(x)', "door shop web web web-1 web-1-a"),
        ("(x:Deployment|ReplicaSet)", "web web-1"),
        ("(:Pod)--(x:Service|ReplicaSet)", "web web-1"),
        ("(x:Pod) WHERE NOT (x)<-[:OWNS*]-(:Deployment)", "loose"),
        ("(x:Pod) WHERE NOT (x)<-[:OWNS]-()", "loose"),
        ("(:Deployment)-[:OWNS*]->(x) WHERE (x:Pod OR x:cm) AND NOT (x:Pod)", "note"),
    ],
)
async def test_a_pattern_finds(pattern, names):
    assert sorted(name for (name,) in await rows(f"MATCH {pattern} RETURN x.name")) == names.split()


async def test_an_edge_tells_its_type_ends_and_fields():
    text = """MATCH (:Pod {name: "web-1-a"})-[r]-(x)
        RETURN type(r), startNode(r).kind, endNode(r).kind, r.fields, r.field = r.fields[0]"""
    references = ["spec.containers.envFrom.configMapRef.name", "spec.volumes.configMap.name"]
    found = [[*each[:3], sorted(each[3]), each[4]] for each in await rows(text)]
    assert found == [
        ["REFERENCES", "Pod", "ConfigMap", references, True],
        ["SELECTS", "Service", "Pod", ["spec.selector"], True],
        ["OWNS", "ReplicaSet", "Pod", ["metadata.ownerReferences"], True],
    ]


async def test_a_path_is_in_the_order_written_wherever_matching_starts():
    text = """MATCH p = (x)-[r*]->(:Pod {name: "web-1-a"})<-[:SELECTS]-(:Service) WHERE x:Widget
        RETURN length(p), nodes(p).kind, [e IN r | endNode(e).name], size(relationships(p)), p"""
    result = await ask(WORLD, text, read=checked_files, graph=True)
    kinds = ["Widget", "Deployment", "ReplicaSet", "Pod", "Service"]
    assert result.rows[0][:4] == [4, kinds, ["web", "web-1", "web-1-a"], 4]
    assert result.rows[0][4]["nodes"][0] == {
        "kind": "Widget",
        "name": "shop",
        "namespace": "default",
    }
    assert result.for_people()[0][4].endswith(
        "-[:OWNS]-> Pod default/web-1-a <-[:SELECTS]- Service default/web"
    )
    assert len(result.graph.nodes) == 5
    assert len({frozenset(edge[:2]) for edge in result.graph.edges}) == 4


async def test_the_graph_bridges_only_the_objects_that_it_leaves_out():
    async def drawn(end):
        text = f"MATCH (d:Deployment)-[:OWNS*]->({end}) RETURN d, x"
        edges = (await ask([WEB, SET, POD], text, graph=True)).graph.edges
        return [(edge.start.name, edge.end.name) for edge in edges]

    assert await drawn("x") == [("web", "web-1"), ("web-1", "web-1-a")]
    assert await drawn("x:Pod") == [("web", "web-1-a")]


async def test_an_event_is_about_the_object_with_its_uid_or_the_node_with_its_name():
    def event(name, kind, uid):
        return obj("Event", name, involvedObject={"kind": kind, "name": "a", "uid": uid})

    objects = [obj(kind, "a", metadata={"uid": "1"}) for kind in ("Node", "Pod")]
    objects += [event("ready", "Node", "a"), event("now", "Pod", "1"), event("old", "Pod", "0")]
    found = await rows("MATCH (e:Event)-->(x) RETURN e.name, x.kind", objects)
    assert found == [["now", "Pod"], ["ready", "Node"]]


def mesh(size):
    """Each owns all the others, so paths multiply."""
    maps = [obj("ConfigMap", f"m{n}") for n in range(size)]
    owners = {"ownerReferences": list(map(reference, maps))}
    return [each | {"metadata": each["metadata"] | owners} for each in maps]


async def test_no_path_holds_an_object_twice():
    text = 'MATCH (:cm {name: "m0"})-[:OWNS*]->(x) RETURN count(*), count(DISTINCT x)'
    assert await rows(text, mesh(4)) == [[3 + 3 * 2 + 3 * 2 * 1, 3]]


async def test_paths_are_counted_in_a_call_whose_own_rows_only_have_to_exist():
    paths = 'CALL { MATCH (:cm {name: "m0"})-[:OWNS*]->(x) RETURN x }'
    assert await rows(f"RETURN EXISTS {{ {paths} WITH count(*) AS n WHERE n = 15 }}", mesh(4)) == [
        [True]
    ]


async def test_a_path_from_every_namespace_keeps_to_the_querys():
    objects = [*WORLD, obj("Namespace", "other"), obj("ConfigMap", "other/far")]
    text = "MATCH (:Namespace)-[:CONTAINS*]->(c:ConfigMap) RETURN c.name"
    assert await rows(text, objects) == [["note"], ["settings"]]
    assert len(await rows(text, objects, namespace="")) == 3


async def test_a_schema_is_searched_for_references_once(monkeypatch):
    objects, text = [obj("Secret", "a")], "MATCH (:Secret)--(x) RETURN x.name"
    await ask(objects, text)
    monkeypatch.setattr(derived, "_reference_fields", lambda *_: pytest.fail("searched again"))
    await ask(objects, text)


async def test_shortest_paths():
    ends = 'MATCH (a:Deployment), (b:Pod {name: "web-1-a"})'
    assert await rows(f"{ends} MATCH p = shortestPath((a)-[*]-(b)) RETURN length(p)") == [[2]]
    assert await rows(f"{ends} RETURN length(shortestPath((a)<-[*]-(b)))") == [[None]]
    twin = obj("ReplicaSet", "web-2", owner=WEB)
    shared = obj("Pod", "shared", metadata={"ownerReferences": [reference(SET), reference(twin)]})
    for function, count in (("shortestPath", 1), ("allShortestPaths", 2)):
        text = f"MATCH p = {function}((:Deployment)-[:OWNS*]->(:Pod)) RETURN count(p)"
        assert await rows(text, [WEB, SET, twin, shared]) == [[count]]


async def test_a_search_that_explodes_is_stopped_unless_only_its_ends_matter():
    start = 'MATCH (a:cm {name: "m0"})-[:OWNS*]->(x:cm)'
    with pytest.raises(LimitExceeded, match="more than 5,000 paths lead from one object"):
        await rows(f"{start} RETURN count(*)", mesh(12), max_rows=5000)
    for ending in ("RETURN x.name", "RETURN DISTINCT x.name"):
        assert len(await rows(f"{start} {ending}", mesh(12), max_rows=5000)) == 11
    exists = "MATCH (a:cm) WHERE EXISTS { (a)-[:OWNS*]->(:cm) } AND (a)-[*]-(:cm) RETURN count(*)"
    assert await rows(exists, mesh(12), max_rows=5000) == [[12]]


@pytest.mark.parametrize(
    "test",
    [
        "NOT (c)<-[:REFERENCES]-()",
        "NOT (c)<-[*]-()",
        "NOT EXISTS { (c)--(x) }",
        "COUNT { (c)--() } = 0",
        "size([(c)--(x) | x]) = 0",
        "true CALL (c) { MATCH (c)--(x) RETURN count(x) AS n } WITH * WHERE n = 0",
    ],
)
async def test_every_way_to_ask_for_unused_objects_counts_signs_of_use(test):
    maps = [obj("ConfigMap", name) for name in ("mentioned", "kube-root-ca.crt", "unused")]
    objects = [*maps, obj("Widget", "w", spec={"anything": "mentioned"})]
    assert await rows(f"MATCH (c:ConfigMap) WHERE {test} RETURN c.name", objects) == [["unused"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(:Pod)-[:OWNS]->(x:ReplicaSet)", "from Pod to ReplicaSet; it goes the other way"),
        ("(:Pod)-[:SELECTS]->(x:Service)", "from Pod to Service; it goes the other way"),
        ("(:Deployment)-[:OWNS]->(x:Pod)", "write -[:OWNS*]->"),
        ("(:CronJob)-[:OWNS]->(x:Pod)", "write -[:OWNS*]->"),
        ("(:Deployment|StatefulSet)->(x:Pod)", "not found between deployments and pods"),
        ("(:Secret)-[:SELECTS]->(x)", "no SELECTS edge leads from Secret to any kind"),
        ("(:Pod)-[:OWNS*]->(x:Node)", "no OWNS edge leads from Pod to Node"),
        ("(:Pod)-[:OWN*]->(x)", "OWN is no type of edge; there are OWNS"),
        ("(:Pod)-[:OWNS {a: 1}]->(x)", "an edge takes no map"),
        ("(:Pod)-[*3..2]->(x)", "`*least..most`"),
        ("(:Pod)-[*..101]->(x)", "at most 100"),
        ("p = shortestPath((:Pod)-->(:cm)-->(x))", "two nodes with one edge"),
        ("(:Pod)-[r]->(x) WHERE r.feld = 1", "did you mean field?"),
        ('(:Pod)-[r]->(x) WHERE type(r) != "OWN"', "did you mean OWNS?"),
        ("(:Pod)-[r]->(x:svc) WHERE startNode(r).spec.selectr = 1", "did you mean selector?"),
        ("(:Pod)-[r]->(x)-[r]->(:svc) WHERE r.field = 1", "r is already bound"),
        ("(x:Pod) WHERE x:Pdo", "unknown kind Pdo"),
    ],
)
async def test_an_edge_that_cannot_be_meant_is_an_error(text, message):
    with pytest.raises(QueryError) as raised:
        await rows(f"MATCH {text} RETURN x")
    assert message in raised.value.message


async def test_cyphernetes_labels_still_have_no_effect():
    result = await ask(WORLD, "MATCH (r:ReplicaSet)<-[r:HAS]-(p:Pod)-[e:OWN]->(s:svc) RETURN *")
    assert list(result.data) == ["r", "p", "s"]
    assert result.matched
    (notice,) = result.notices
    assert notice.startswith("OWN is no type of edge")


def gateway_api(kind, place, **spec):
    return obj(kind, place, spec=spec) | {"apiVersion": "gateway.networking.k8s.io/v1"}


async def test_gateway_api_webhooks_and_aggregated_roles():
    backends = [
        {"name": "web"},
        {"name": "far", "namespace": "other"},
        {"name": "knative", "kind": "Service", "group": "serving.knative.dev"},
        {"name": "bucket", "kind": "Bucket"},
    ]
    role = obj("ClusterRole", "all") | {"apiVersion": "rbac.authorization.k8s.io/v1"}
    listeners = [{"tls": {"certificateRefs": [{"name": "tls"}]}}]
    parents = [{"name": "edge", "namespace": "other"}]
    objects = [
        gateway_api("HTTPRoute", "route", parentRefs=parents, rules=[{"backendRefs": backends}]),
        gateway_api("Gateway", "other/edge", listeners=listeners),
        obj("Secret", "other/tls"),
        *(obj("Service", place) for place in ("web", "other/far", "knative", "bucket")),
        obj("APIService", "api", spec={"service": {"name": "far", "namespace": "other"}})
        | {"apiVersion": "apiregistration.k8s.io/v1"},
        role | {"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]}},
        role | {"metadata": {"name": "part", "labels": {"a": "b"}}},
    ]
    reached = await rows("MATCH (:HTTPRoute)-[:REFERENCES*]->(x) RETURN x.name", objects)
    assert reached == [["web"], ["edge"], ["far"], ["tls"]]
    assert await rows("MATCH (:APIService)-->(x:Service) RETURN x.name", objects) == [["far"]]
    text = "MATCH (a:ClusterRole)-[:SELECTS]->(b) RETURN a.name, b.name"
    assert await rows(text, objects) == [["all", "part"]]


async def test_explain_describes_paths_and_subqueries_without_reading():
    class Unreadable(type(checked_files([]))):
        async def open(self, selection):
            raise KubewrightError("read")

    text = """EXPLAIN MATCH (d:Deployment)-[:OWNS*..3]->(p:Pod {name: head(COLLECT { RETURN "a" })})
        WHERE COUNT { (p)--(:svc) } > 0 AND can("a", "get", p) EVICT p"""
    plan = str((await ask([], text, read=lambda _: Unreadable([], ""))).rows)
    for part in (
        "by paths of 1 to 3 OWNS edges, forwards",
        "join (:svc)",
        "/eviction",
        "rolebindings",
    ):
        assert part in plan


@pytest.mark.parametrize(
    ("before", "choices"),
    [
        ("MATCH (a:Pod)-[:O", ["OWNS"]),
        ("MATCH (a:Pod)-[r:OWNS|SE", ["SELECTS"]),
        ("MATCH (a:Pod|Stateful", ["StatefulSet"]),
        ("MATCH (a:Pod)-[r]->(b) RETURN r.f", ["field", "fields"]),
        ("MATCH route = (a:Pod)-->(b) RETURN rout", ["route"]),
        ("MATCH (w:Deployment|StatefulSet) RETURN w.spec.serviceN", ["serviceName"]),
        ("MATCH (d:CronJob) UNWIND containers(d) AS c RETURN c.imageP", ["imagePullPolicy"]),
        ("MATCH (p:Pod) RETURN image(p.name).reg", ["registry"]),
        ("MATCH (p:Pod) EVI", ["EVICT"]),
        ("MATCH (p:Pod) RETURN p UNI", ["UNION"]),
        ("MATCH (p:Pod) RETURN [c IN p.spec.containers | c.nam", ["name"]),
    ],
)
async def test_completion(before, choices):
    assert (await suggest(before, "", checked_files([]))).choices == choices
