import asyncio

import pytest

from kubewright.engine.session import Session
from kubewright.kube.api.live import LiveReader
from kubewright.kube.api.writer import ApiWriter
from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import AlreadyExists, Forbidden, Invalid, Stale
from tests.engine.helpers import live, names
from tests.harness.offline import files, obj, previewing, reference, run
from tests.harness.server import connect
from tests.support import eventually, wait_for

POD = '{metadata: {labels: {app: "db"}}, spec: {containers: [{name: "a", image: "a:1"}]}}'
WORKLOAD = f'{{spec: {{replicas: 0, selector: {{matchLabels: {{app: "db"}}}}, template: {POD}}}}}'
COUNTERS = 'UNWIND ["a", "b"] AS n CREATE (:cm {name: n, data: {n: "0"}})'
INCREMENT = "MATCH (c:cm) WHERE EXISTS(c.data.n) SET c.data.n = toInteger(c.data.n) + 1"
COUNTS = "MATCH (c:cm) WHERE EXISTS(c.data.n) RETURN c.name, c.data.n"


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("", "c"),
        ('{metadata: {name: "inner"}}', "inner"),
        ('{name: "top", metadata: {name: "inner"}}', "top"),
        ('{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "json"}}', "json"),
    ],
)
async def test_create_names_its_object(do, namespace, given, name):
    result = await do(f"CREATE (c:ConfigMap {given}) RETURN c.name, c.metadata.namespace")
    assert result.rows == [[name, namespace]]
    with pytest.raises(AlreadyExists):
        await do(f"CREATE (c:ConfigMap {given})")


async def test_create_keeps_types_and_a_given_namespace(client, do, namespace):
    given = f'{{metadata: {{namespace: "{namespace}"}}, immutable: true, data: {{n: 1, m: null}}}}'
    assert (await run(live(client), f"CREATE (c:cm {given})")).data == {}
    assert (await do('MATCH (c:cm {name: "c"}) RETURN c.immutable, c.data')).rows == [
        [True, {"n": "1"}]
    ]


async def test_create_by_relationship_copies_what_relates_them(do):
    await do(f"CREATE (db:StatefulSet {WORKLOAD}), (api:StatefulSet {WORKLOAD})")
    made = await do(
        "MATCH (w:sts) CREATE (w)->(s:Service) RETURN s.name, s.spec.selector, s.spec.ports[0].port"
    )
    assert made.rows == [["api", {"app": "db"}, 80], ["db", {"app": "db"}, 80]]
    made = await do('MATCH (s:svc {name: "db"}) CREATE (i:Ingress)<-(s) RETURN i.spec.rules')
    backend = {"service": {"name": "db", "port": {"number": 80}}}
    path = {"path": "/", "pathType": "ImplementationSpecific", "backend": backend}
    assert made.rows == [[[{"http": {"paths": [path]}}]]]


async def test_given_values_win_when_creating_by_relationship(do):
    await do(f"CREATE (db:Deployment {WORKLOAD})")
    made = await do(
        'MATCH (d:deploy) CREATE (d)->(s:Service {name: "sql", spec: {ports: [{port: 5432}]}}) '
        "RETURN s.name, s.spec.selector.app, s.spec.ports[*].port"
    )
    assert made.rows == [["sql", "db", [5432]]]


async def test_an_autoscaler_is_created_for_its_target(do):
    await do(f"CREATE (db:Deployment {WORKLOAD})")
    await do("MATCH (d:deploy) CREATE (d)->(:hpa {spec: {maxReplicas: 3}})")
    assert (await do("MATCH (h:hpa)->(d:deploy) RETURN h.name, d.name")).rows == [["db", "db"]]


async def test_what_is_created_beside_a_custom_resource_is_owned_by_it():
    widget = obj("Widget", "w", metadata={"uid": "1"})
    session, _ = previewing(lambda: files([widget]))
    text = "MATCH (w:Widget) CREATE (w)->(c:cm) RETURN c.metadata.ownerReferences"
    assert (await run(session, text)).rows == [[[reference(widget)]]]


@pytest.mark.parametrize(
    "unrelated",
    ["WHERE NOT (s)->(:Widget)", "OPTIONAL MATCH (s)->(w:Widget) WITH s, w WHERE w IS NULL"],
)
async def test_a_missing_rule_for_a_custom_kind_deletes_nothing(unrelated):
    session, preview = previewing(lambda: files([obj("Widget", "w"), obj("Secret", "s")]))
    assert (await run(session, f"MATCH (s:Secret) {unrelated} RETURN s.name")).rows == [["s"]]
    with pytest.raises(QueryError, match="not found between secrets and widgets"):
        await run(session, f"MATCH (s:Secret) {unrelated} DELETE s")
    assert preview.differences == []


@pytest.mark.parametrize(
    ("change", "written"),
    [
        ('SET w.spec.t = duration("P1D")', "P1D"),
        ('WITH w SET w.spec.t = duration("1d")', "P1D"),
        ('SET w.spec.t = datetime("1970-01-04") - duration("P1D")', "1970-01-03T00:00:00Z"),
        ('SET w.spec.t = quantity("100m") * 0.031', "3100000n"),
        ('SET w.spec.t = "limit=" + toString(quantity("2000Mi"))', "limit=2000Mi"),
        ('SET w.spec.t = quantity("1Gi") * 0.01', "10737419"),
    ],
)
async def test_a_duration_is_written_as_a_length_and_a_quantity_exactly(change, written):
    assert await previewed(change) == [{"t": written}]


@pytest.mark.parametrize("write", ["CREATE (d)->(s:Service)", "CREATE (c:cm)", "MERGE (c:cm)"])
async def test_no_match_writes_nothing(do, write):
    assert (await do(f"MATCH (d:Deployment) {write}")).written == []


async def test_set_writes_typed_values_once_and_keeps_siblings(do):
    await do(f"CREATE (db:StatefulSet {WORKLOAD})")
    result = await do(
        'MATCH (w:sts) SET w.spec.template.spec.containers[*].image = "a:2" AND '
        "w.spec.minReadySeconds = 5, w.metadata.labels.n = 3, w.spec.template.spec.nodeSelector = "
        '{zone: "a"}, w.spec.template.spec.containers[0].resources.limits.cpu = 0.5 RETURN w'
    )
    (written,) = result.written
    spec = written.after["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    assert result.data["w"][0]["$"] == written.after
    assert (spec["minReadySeconds"], written.after["metadata"]["labels"]) == (5, {"n": "3"})
    assert spec["template"]["spec"]["nodeSelector"] == {"zone": "a"}
    assert (container["name"], container["image"]) == ("a", "a:2")
    assert container["resources"] == {"limits": {"cpu": "500m"}}


@pytest.mark.parametrize(
    ("change", "data"),
    [
        (r'SET c.data.a\.ini = "new"', {"a.ini": "new", "b": "2"}),
        (
            'SET c.data["a" + ".ini"] = c.data.b, c.data.b = c.data["a.ini"]',
            {"a.ini": "2", "b": "1"},
        ),
        ("SET c.data.b = NULL", {"a.ini": "1"}),
        ("REMOVE c.data.b, c.binaryData.x", {"a.ini": "1"}),
        ("SET c.data.b = c.data.missing", {"a.ini": "1", "b": "2"}),
        ('SET c.data = {z: "9"}', {"z": "9"}),
        ('SET c.data = c.data + {b: quantity("1Gi") + "1Mi"}', {"a.ini": "1", "b": "1025Mi"}),
    ],
)
async def test_a_write_changes_only_what_it_names(do, change, data):
    await do('CREATE (c:cm {data: {"a.ini": "1", b: "2"}})')
    await do(f'MATCH (c:cm {{name: "c"}}) {change}')
    assert (await do('MATCH (c:cm {name: "c"}) RETURN c.data')).rows == [[data]]


async def test_set_reaches_status_and_cluster_scoped_objects(do, namespace):
    await do(f"CREATE (p:Pod {POD})")
    await do(
        'MATCH (p:Pod)->(n:Namespace) SET p.status.phase = "Failed", p.metadata.labels.app = NULL, '
        'n.metadata.annotations.seen = "yes"'
    )
    read = "MATCH (p:Pod)->(n:ns) RETURN p.status.phase, p.metadata.labels, n.metadata.annotations"
    assert (await do(read)).rows == [["Failed", None, {"seen": "yes"}]]


async def test_merge_creates_then_repairs_and_leaves_other_fields(do):
    merge = 'MERGE (c:cm {data: {a: "1"}}) RETURN c.data'
    assert [each.action for each in (await do(merge)).written] == ["created"]
    assert (await do(merge)).written == []
    await do('MATCH (c:cm {name: "c"}) SET c.data.a = "2", c.data.b = "2"')
    assert (await do(merge)).rows == [[{"a": "1", "b": "2"}]]


async def test_a_deleted_job_takes_its_pods(do):
    template = '{spec: {restartPolicy: "Never", containers: [{name: "a", image: "a:1"}]}}'
    await do(f"CREATE (j:Job {{spec: {{template: {template}}}}})")

    async def pods(count):
        return len((await do("MATCH (p:Pod) RETURN p.name")).rows) == count

    await eventually(lambda: pods(1))
    assert [each.action for each in (await do("MATCH (j:Job) DELETE j")).written] == ["deleted"]
    await eventually(lambda: pods(0))


async def test_the_first_error_stops_the_statement(do):
    with pytest.raises(Invalid):
        await do('UNWIND ["a", "NOT VALID", "c"] AS n CREATE (:Secret {name: n})')
    assert names(await do("MATCH (s:Secret) RETURN s"), "s") == ["a"]


async def test_a_conflict_decides_again_and_adds_once(do, interrupted):
    await do(COUNTERS)
    other = 'MATCH (c:cm {name: "b"}) SET c.data.n = "10"'
    result = await interrupted(f"{INCREMENT} RETURN c.name, c.data.n", other)
    assert result.rows == (await do(COUNTS)).rows == [["a", "1"], ["b", "11"]]


@pytest.mark.parametrize("match", ['(c:cm {name: "b"})', '(c:cm) WHERE c.name STARTS WITH "b"'])
async def test_merge_is_guarded_by_the_version_that_match_saw(client, do, namespace, match):
    await do(COUNTERS)
    others = ['MATCH (c:cm {name: "b"}) SET c.data.n = "10"']

    class Interrupted(Session):
        async def commit(self, intent, reader):
            if others:
                await do(others.pop())
            return await super().commit(intent, reader)

    text = f"MATCH {match} MERGE (:cm {{name: c.name, data: {{n: toInteger(c.data.n) + 1}}}})"
    await run(Interrupted(lambda: LiveReader(client), ApiWriter(client)), text, namespace)
    assert (await do(COUNTS)).rows == [["a", "0"], ["b", "11"]]


async def test_a_conflict_does_not_read_the_statements_own_writes(do, interrupted):
    await do(COUNTERS)
    swap = (
        'MATCH (a:cm {name: "a"}), (b:cm {name: "b"}) SET a.data.n = "5", b.data.n = a.data.n + "!"'
    )
    await interrupted(swap, 'MATCH (c:cm {name: "b"}) SET c.data.other = "x"')
    assert (await do(COUNTS)).rows == [["a", "5"], ["b", "0!"]]


async def test_a_conflict_keeps_the_random_tokens_already_written(do, interrupted):
    await do(COUNTERS)
    await interrupted(
        'MATCH (b:cm {name: "b"}) WITH b, toLower(randomToken(9)) AS token '
        "CREATE (:Secret {name: token}) SET b.data.n = token",
        'MATCH (c:cm {name: "b"}) SET c.data.other = "x"',
    )
    (secret,) = names(await do("MATCH (s:Secret) RETURN s"), "s")
    assert (await do(COUNTS)).rows[1] == ["b", secret]


@pytest.mark.parametrize(
    ("other", "left"),
    [
        ('SET c.data.n = "1"', [["b", "1"]]),
        ('DELETE c; CREATE (b:cm {data: {n: "2"}})', [["b", "2"]]),
        ('SET c.data.other = "x"', []),
        ("DELETE c", []),
    ],
)
async def test_a_delete_takes_only_what_still_matches(do, interrupted, other, left):
    await do(COUNTERS)
    other = f'MATCH (c:cm {{name: "b"}}) {other}'
    await interrupted("MATCH (c:cm) WHERE c.data.n = 0 DELETE c", other)
    assert (await do(COUNTS)).rows == left


async def test_an_object_that_never_holds_still_is_an_error(do, interrupted):
    await do(COUNTERS)
    with pytest.raises(Stale):
        await interrupted(INCREMENT, 'MATCH (c:cm {name: "b"}) SET c.data.x = randomToken(9)', 99)
    assert (await do(COUNTS)).rows == [["a", "1"], ["b", "0"]]


async def test_statements_that_race_lose_no_update(do):
    await do(COUNTERS)
    await asyncio.gather(*(do(INCREMENT) for _ in range(5)))
    assert (await do(COUNTS)).rows == [["a", "5"], ["b", "5"]]


async def test_a_dry_run_sees_its_own_writes_and_stores_none(client, do, namespace):
    await do(COUNTERS)
    session, preview = previewing(lambda: LiveReader(client), ApiWriter(client, dry_run=True))
    script = f'CREATE (c:cm {{data: {{n: "7"}}}}); MATCH (c:cm {{name: "a"}}) DELETE c; {INCREMENT}'
    result = await run(session, f"{script}; {INCREMENT}; {COUNTS}", namespace)
    assert result.rows == [["b", "2"], ["c", "9"]]
    assert [f"{each.action} {each.ref.name}" for each in preview.differences] == [
        *("created c", "deleted a"),
        *("patched b", "patched c") * 2,
    ]
    with pytest.raises(Invalid):
        await run(session, "CREATE (p:Pod)", namespace)
    assert (await do(COUNTS)).rows == [["a", "0"], ["b", "0"]]


async def test_a_forbidden_read_is_not_an_absence(sandbox, kubectl, do, namespace):
    await do("CREATE (s:Secret)")
    kubectl("-n", namespace, "create", "role", "r", "--verb=*", "--resource=secrets")
    kubectl("-n", namespace, "create", "rolebinding", "r", "--role=r", f"--user={namespace}")
    async with connect(sandbox.kubeconfig_for(namespace)) as limited:
        with pytest.raises(Forbidden, match="pods"):
            await run(live(limited), "MATCH (s:Secret) WHERE NOT (s)->(:Pod) DELETE s", namespace)
    assert names(await do("MATCH (s:Secret) RETURN s"), "s") == ["s"]


async def test_each_object_costs_one_call_and_an_unchanged_one_none(sandbox, do, namespace):
    await do(COUNTERS)
    text = 'MATCH (c:cm) WHERE c.data.n = 0 UNWIND [1, 2] AS row SET c.data.x = "1", c.data.y = "2"'
    async with connect(sandbox.kubeconfig_for(namespace, ["system:masters"])) as own:
        await run(live(own), f'{text}; {text}; MATCH (c:cm {{name: "a"}}) DELETE c', namespace)

    def calls():
        return [f"{r.verb} {r.name}".strip() for r in sandbox.requests(namespace) if r.resource]

    wait_for(lambda: "delete a" in calls())
    assert calls() == ["list", "patch a", "patch b", "list", "get a", "delete a"]


async def previewed(text, **spec):
    reader = files([obj("Widget", "w", spec=spec)])
    session, preview = previewing(lambda: reader)
    await run(session, f"MATCH (w:Widget) {text}")
    return [each.after and each.after.get("spec") for each in preview.differences]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("UNWIND [1, 2] AS row REMOVE w.spec.items[0]", [2, 3]),
        ("REMOVE w.spec.items[0], w.spec.items[1]", [3]),
        ("REMOVE w.spec.items[0] SET w.spec.items[1] = 9", [9, 3]),
        ("REMOVE w.spec.items[*]", []),
        ("SET w.spec.items[-1] = w.spec.items[0]", [1, 2, 1]),
    ],
)
async def test_an_index_means_the_element_that_was_read(text, items):
    assert await previewed(text, items=[1, 2, 3]) == [{"items": items}]


@pytest.mark.parametrize(
    "text",
    [
        "SET w.spec.missing.items[*].a = 1",
        "REMOVE w.spec.missing.a, w.spec.items[7]",
        "SET w.spec[w.spec.missing] = 1",
        "OPTIONAL MATCH (s:Secret) DELETE s",
    ],
)
async def test_a_write_that_reaches_nothing_changes_nothing(text):
    assert await previewed(text, items=[1]) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SET w.spec.items.a = 1", r"pick elements with \[0\] or \[\*\]"),
        ("SET w.spec.items[1] = 1", "no element 1"),
        ("UNWIND [1, 2] AS n MERGE (c:cm {data: {n: n}})", "two rows state"),
        ('DELETE w CREATE (:Widget {name: "w"})', "both changed and stated"),
        ('SET w.spec.a = 1 MERGE (:Widget {name: "w"})', "both changed and stated"),
        ("CREATE (c:cm {namespace: w.spec.missing})", "namespace is missing"),
        ("CREATE (c:cm {name: w.spec.missing})", "name is missing"),
        ("CREATE (c:cm {metadata: w.spec.missing})", "must be a map"),
        ('CREATE (c:cm {kind: "Secret"})', "not that of ConfigMap"),
        ('SET w.metadata["na" + "me"] = "x"', "identifies the object"),
        ("SET w.metadata = {}", "identifies the object"),
        ("WITH w.spec AS s DELETE s", "only an object"),
    ],
)
async def test_a_write_that_is_unclear_is_refused(text, message):
    with pytest.raises(QueryError, match=message):
        await previewed(text, items=[1])


async def test_a_secrets_values_stay_out_of_errors(do):
    await do('CREATE (s:Secret {stringData: {a: "hunter2"}})')
    for text, error in [
        ("RETURN toInteger(base64Decode(s.data.a)) AS n", QueryError),
        ('SET s.metadata.labels.a = base64Decode(s.data.a) + "!"', Invalid),
    ]:
        with pytest.raises(error) as raised:
            await do(f"MATCH (s:Secret) {text}")
        assert "hunter2" not in str(raised.value)
