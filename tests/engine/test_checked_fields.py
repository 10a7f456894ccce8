import asyncio
import json
import re

import pytest
import yaml

import kubewright as kw
from kubewright.engine.compile.compiler import check_ahead, compile_statement, parse
from kubewright.kube.api.client import Client
from kubewright.kube.auth.config import load_config
from kubewright.language.syntax.source import QueryError
from kubewright.language.syntax.statement import Dialect
from kubewright.model.errors import Unavailable
from kubewright.model.kinds import Kind
from tests.engine.helpers import live, names
from tests.harness.offline import ask, checked_files, obj, previewing, run
from tests.harness.server import connect
from tests.kube.helpers import crd
from tests.support import apply, eventually

D, P = "MATCH (d:Deployment)", "MATCH (p:Pod)"


async def planned(text, **parameters):
    """In a rule on Pods, where the text names `self` or has a template."""
    reader, in_rule = checked_files([]), "self" in text or ("{{" in text and "$." in text)
    pods = (await reader.catalog()).resolve("pods") if in_rule else None
    (statement,) = parse(text, Dialect.RECONCILE if in_rule else Dialect.QUERY)
    return await compile_statement(statement, reader, watched_kind=pods, parameters=parameters)


async def refusal(text, **parameters):
    """The text under the caret, and the message."""
    with pytest.raises(QueryError) as raised:
        await planned(text, **parameters)
    error = raised.value
    return text[error.column - 1 :][: error.length], error.message


@pytest.mark.parametrize(
    "text",
    [
        f"{P} WHERE p.spec.containers[*].imgae IS NULL DELETE p",
        f"{P} WHERE p.spec.containers.imgae = NULL DELETE p",
        f"{P} WHERE NOT EXISTS(p.spec.containers[0].imgae) DELETE p",
        f"{P} WITH p.spec AS s WITH s.containers[-1] AS c RETURN c.imgae",
        f"{P} WITH * UNWIND p.spec.containers AS c RETURN c.imgae",
        f"{P} UNWIND p.spec.containers + coalesce(p.spec.initContainers, []) AS c RETURN c.imgae",
        f"{P} WHERE none(c IN p.spec.containers WHERE c.imgae IS NULL) DELETE p",
        f"{P} RETURN [c IN p.spec.containers | c.imgae] AS images",
        f"{P} RETURN [c IN p.spec.containers WHERE c.tty][0].imgae AS image",
        f"{P} WITH collect(p) AS pods UNWIND pods AS q RETURN q.spec.containers.imgae",
        f"{P} WITH {{all: p.spec.containers}} AS m RETURN m.all[0].imgae",
        f"{P} RETURN CASE WHEN true THEN p.spec.containers[0] ELSE {{}} END.imgae AS image",
        f"{P} RETURN p.name ORDER BY p.spec.containers[0].imgae",
        f"{P} RETURN SUM{{p.spec.containers[*].imgae}}",
        f'{P} RETURN p["spec"].containers[0].imgae',
        f"{P} MATCH (s:Service {{name: p.spec.containers[0].imgae}}) RETURN s",
        f"{P} WHERE NOT (p)->(:Service {{app: p.spec.containers[0].imgae}}) DELETE p",
        f'{P} SET p.spec.containers[*].imgae = "a"',
        f"{P} REMOVE p.spec.containers[0].imgae",
        f'{P} SET p.spec.containers = p.spec.containers + {{imgae: "a"}}',
        f'{P} SET p.spec.containers = [c IN p.spec.containers | c + {{imgae: "a"}}]',
        'CREATE (:Pod {name: "p", spec: {containers: [{name: "a", imgae: "a"}]}})',
        'WITH {imgae: "a"} AS c MERGE (:Pod {name: "p", spec: {containers: [c]}})',
        "CREATE (p:Pod) RETURN p.spec.containers[0].imgae",
        "MATCH (:Service)->(x) RETURN x.spec.containers[0].imgae",
        "WITH self.spec.containers AS all WHERE all.imgae IS NULL DELETE self",
        'MERGE (:ConfigMap {name: "c", data: {a: "{{$.spec.containers[0].imgae}}"}})',
        "RETURN {{ $.spec.containers[?(@.imgae == 'a')].name }} AS n",
        "RETURN {{$.spec.containers[?(@.name == 'a')].imgae}} AS n",
    ],
)
async def test_an_unknown_field_is_found_wherever_its_value_has_gone(text):
    caret, message = await refusal(text)
    assert caret == "imgae"
    assert message.endswith("has no field imgae; did you mean image?")


# A query, with the text under the caret between « and », and then how the message ends.
REFUSALS = """
MATCH (d:Deployment) WHERE d.spec.«replica» IS NULL DELETE d
    d.spec has no field replica; did you mean replicas?
MATCH (j:Job) WHERE j.status.«actve» = NULL DELETE j
    did you mean active?
MATCH (d:Deployment) RETURN d.spec.«containers»
    did you mean d.spec.template.spec.containers?
MATCH (d:Deployment) RETURN d.«replicas»
    Deployment has no field replicas; did you mean d.spec.replicas?
MATCH (d:Deployment) RETURN d.metadata.«replicas»
    did you mean d.spec.replicas?
MATCH (p:Pod) RETURN p.spec.«image»
    did you mean p.spec.containers[*].image?
MATCH (d:Deployment) RETURN d.«Spec»
    did you mean spec?
MATCH (d:Deployment) RETURN d.«zzz»
    it has apiVersion, kind, metadata, spec, status
MATCH (d:Deployment) RETURN d.spec.«replicas-1»
    to subtract, put spaces around the -
MATCH (d:Deployment) RETURN d.spec.replicas.«count»
    d.spec.replicas is an integer, and has no field count
MATCH (d:Deployment) RETURN d.spec.template«[0]»
    d.spec.template is a map, not a list
MATCH (d:Deployment) RETURN d.metadata.labels«[*]»
    d.metadata.labels is a map, not a list
MERGE (:Deployment {name: "d", «"replicas"»: 1})
    did you mean spec.replicas?
MERGE (:Service {name: "s", spec: {«tpye»: "NodePort"}})
    spec has no field tpye; did you mean type?
MATCH (d:Deployment) WITH d, {keep: true} AS m WHERE m.«kepe» IS NULL DELETE d
    m has no key kepe; did you mean keep?
KEEP self.metadata.«lables».a = 1
    did you mean labels?
MATCH (p:Pod) WHERE p.status.phase = «"Faild"» DELETE p
    p.status.phase never has this value; did you mean Failed?
MATCH (p:Pod) WHERE «"running"» <> p.status.phase DELETE p
    did you mean Running?
MATCH (p:Pod) WHERE NOT p.status.phase IN ["Pending", «"Done"»] DELETE p
    it is one of Failed, Pending, Running, Succeeded, Unknown
MATCH (p:Pod) WHERE NOT p.status.phase STARTS WITH «"run"» DELETE p
    did you mean Running?
MATCH (p:Pod) WHERE coalesce(p.status.phase, "None") != «"Faild"» DELETE p
    did you mean Failed?
MATCH (p:Pod) WITH p, «"Faild"» AS bad WHERE p.status.phase != bad DELETE p
    did you mean Failed?
MATCH (p:Pod) WHERE p.status.phase != «$bad» DELETE p
    did you mean Failed?
MATCH (p:Pod) RETURN CASE p.status.phase WHEN «"Faild"» THEN 1 END AS n
    did you mean Failed?
MATCH (p:Pod) WHERE p.spec.containers[*].imagePullPolicy != «"always"» DELETE p
    did you mean Always?
MATCH (c:pvc) WHERE NOT «"ReadWriteOne"» IN c.spec.accessModes DELETE c
    did you mean ReadWriteOnce?
MATCH (s:Service) SET s.spec.type = «"Nodeport"»
    did you mean NodePort?
MATCH (:Service)->(x) WHERE x.kind != «"pod"» DELETE x
    no object has this kind; did you mean Pod?
MATCH (d:Deployment) WHERE d.spec.replicas != «"two"» DELETE d
    d.spec.replicas is an integer, so this comparison can never hold
MATCH (d:Deployment) WHERE d.spec.replicas != «1.5» DELETE d
    can never hold
MATCH (d:Deployment) WHERE d.spec.paused != «"yes"» DELETE d
    is a boolean, so this comparison can never hold
MATCH (d:Deployment) WHERE d.spec.replicas < «datetime() - duration("1d")» DELETE d
    can never hold
MATCH (d:Deployment) WHERE d.metadata.creationTimestamp < «"yesterday"» DELETE d
    is a time, so this comparison can never hold
MATCH (p:Pod) WHERE p.spec.containers[0].resources.limits.memory != «"1GB"» DELETE p
    is a quantity, so this comparison can never hold
MATCH (p:Pod) WHERE p.spec.containers.image != «"web"» DELETE p
    to test its elements, put [*] after the list
""".strip().splitlines()


@pytest.mark.parametrize(
    ("marked", "message"), list(zip(REFUSALS[::2], REFUSALS[1::2], strict=True))
)
async def test_a_refusal_points_at_the_fault_and_says_what_would_do(marked, message):
    before, caret, after = re.split("[«»]", marked)
    pointed, said = await refusal(before + caret + after, bad="Faild")
    assert pointed == caret
    assert said.endswith(message.strip())


@pytest.mark.parametrize(
    "text",
    [
        f"{D} RETURN d.name, d.namespace, d.metadata.labels.any, d.metadata.annotations.thing",
        f'{D} RETURN d.spec["newer"], d["spec"]["newer"].still.open[0]',
        f'{P} WHERE p.status["phase"] = "Newer" RETURN p',
        f'{P} WHERE p.status.phase != "" AND p.spec.priority != "" RETURN p',
        f'{P} WHERE coalesce(p.status.phase, "None") = "None" RETURN p',
        f'{P} WHERE p.status.phase = coalesce(p.metadata.labels.phase, "none") RETURN p',
        f'{P} WHERE p.status.phase =~ "(?i)^fail" AND p.spec.containers CONTAINS "a" RETURN p',
        f'{P} WHERE p.spec.hostNetwork = "true" AND p.spec.priority = "3" RETURN p',
        f"{P} WHERE p.metadata.labels.n > 3 AND p.metadata.annotations.at < datetime() RETURN p",
        f'{P} WHERE p.status.startTime < duration("1h") AND p.spec.priority > "1k" RETURN p',
        f'{P} WHERE p.status.phase + "!" = "Failed!" RETURN datetime(p.status.startTime).hour',
        f"{P} RETURN p.metadata.managedFields[*].fieldsV1.anything",
        f"{P} WITH {{a: 1}} AS m, p.spec + {{extra: 1}} AS s RETURN m.b, s.extra, s.nodeName",
        f'{P} WITH p, "spec" AS key RETURN p[key].whatever',
        'MATCH (:Service)->(x) WHERE x.kind != "Rollout" RETURN x.spec.replicas, x.spec.nodeName',
        'CREATE (h:hpa {apiVersion: "autoscaling/v1", spec: {targetCPUUtilizationPercentage: 5}})',
        "RETURN {{$.metadata.labels.*}} AS a, {{$.spec['newer']}} AS b",
    ],
)
async def test_what_could_be_right_is_accepted(text):
    assert await planned(text)


async def test_a_node_has_its_namespace_as_it_has_its_name(world_client):
    text = 'MATCH (d:DaemonSet) WHERE d.namespace = "staging" RETURN d.namespace, d.name'
    assert (await run(live(world_client), text, "")).rows == [["staging", "agent"]]


async def test_the_python_api_checks_fields_too(world):
    async with kw.connect(kubeconfig=world.kubeconfig) as cluster:
        with pytest.raises(kw.KubewrightError, match="did you mean replicas"):
            await kw.query(f"{D} WHERE d.spec.replica IS NULL RETURN d.name", cluster)


async def test_values_that_double_at_each_clause_are_checked_quickly():
    doubling = " ".join(["WITH [x, {a: x, b: x}] AS x"] * 400)
    async with asyncio.timeout(60):
        assert await planned(f"{P} WITH p.spec AS x {doubling} RETURN x.a.b")


KEY = "app.kubernetes.io/name"


async def test_the_rest_of_a_dotted_path_into_a_flat_map_is_the_key(client, kubectl, namespace):
    for name, labels in (("has", {KEY: "web"}), ("lacks", {})):
        made = obj("ConfigMap", name, labels | {"mine": "yes"}, data={"app.conf": name})
        kubectl("create", "-n", namespace, "-f-", input=json.dumps(made))

    async def result(text):
        return await run(live(client), f'MATCH (c:cm {{mine: "yes"}}) {text}', namespace)

    found = await result(f'WHERE c.metadata.labels.{KEY} = "web" RETURN c.data.app.conf')
    assert found.data == {"c": [{"name": "has", "data": {"app.conf": "has"}}]}
    await result(f"WHERE c.metadata.labels.{KEY} IS NULL DELETE c")
    await result(f"SET c.data.a.b.c = c.metadata.labels.{KEY} REMOVE c.data.app.conf")
    assert (await result("RETURN c.name, c.data")).rows == [["has", {"a.b.c": "web"}]]


@pytest.mark.parametrize(
    "text",
    [
        "WITH p.metadata.labels AS l RETURN l.nvidia.com/gpu",
        "RETURN coalesce(p.metadata.labels, {}).nvidia.com/gpu",
        'RETURN p["metadata"].labels.nvidia.com/gpu',
        r"RETURN p.metadata.labels.nvidia\.com/gpu",
        "RETURN p.spec.containers[0].resources.limits.nvidia.com/gpu",
        "UNWIND p.spec.containers[*].resources.limits.nvidia.com/gpu AS n RETURN n",
        "UNWIND p.spec.containers.resources.limits.nvidia.com/gpu AS n RETURN n",
        "WITH [1] AS l, p RETURN p.metadata.labels[p.metadata.labels.key.of.gpu]",
    ],
)
async def test_a_dotted_key_is_found_however_its_map_is_reached(text):
    gpu = {"nvidia.com/gpu": "2"}
    spec = {"containers": [{"resources": {"limits": gpu}}]}
    pod = obj("Pod", "p", gpu | {"key.of.gpu": "nvidia.com/gpu"}, spec=spec)
    assert (await ask([pod], f"{P} {text}", read=checked_files)).rows == [["2"]]


async def test_a_file_may_use_the_fields_of_the_version_that_it_is_written_in():
    scaler = obj("HorizontalPodAutoscaler", "h", spec={"targetCPUUtilizationPercentage": 5})
    text = "MATCH (h:hpa) RETURN h.spec.targetCPUUtilizationPercentage, h.spec.metrics"
    assert (
        await ask([scaler | {"apiVersion": "autoscaling/v1"}], text, read=checked_files)
    ).rows == [[5, None]]


async def test_a_kind_whose_crd_is_not_among_the_files_is_open_but_for_its_metadata():
    widget = obj("Widget", "w", {KEY: "web"}, spec={"any": 1})
    text = f"MATCH (w:Widget) RETURN w.spec.any, w.metadata.labels.{KEY}"
    assert (await ask([widget], text, read=checked_files)).rows == [[1, "web"]]
    with pytest.raises(QueryError, match="did you mean labels"):
        await ask([widget], "MATCH (w:Widget) RETURN w.metadata.lables", read=checked_files)


async def test_a_typo_in_a_later_statement_stops_the_first():
    reader = checked_files([])
    with pytest.raises(QueryError, match="did you mean replicas"):
        await check_ahead(parse(f"{P} DELETE p; {D} RETURN d.spec.replica"), reader)
    await check_ahead(parse('CREATE (:crd {name: "a"}); MATCH (n:NewKind) RETURN n'), reader)


async def test_a_dotted_key_is_written_in_a_preview_too():
    reader = checked_files([obj("Pod", "p")])
    session, preview = previewing(lambda: reader)
    await run(session, f'{P} SET p.metadata.annotations.{KEY} = "web"')
    assert preview.differences[0].after["metadata"]["annotations"] == {KEY: "web"}


def with_fields(kind, *fields):
    definition = crd(kind)
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"] = dict.fromkeys(fields, {"type": "string"})  # noqa: RUF024
    return definition


async def test_a_remembered_schema_neither_refuses_a_new_field_nor_passes_a_lost_one(
    sandbox, client, namespace, tmp_path
):
    kind = Kind("remembered.test", "v1", "Memo", "memos")

    async def in_a_new_process(text):
        async with Client(load_config(sandbox.kubeconfig), cache_dir=tmp_path) as remembering:
            return await run(live(remembering), text, namespace)

    async def define(*fields):
        async def is_published():
            schema = await client.schema(kind, refresh=True)
            return schema and tuple(schema.fields["spec"].fields) == fields

        apply(sandbox, with_fields(kind, *fields))
        await eventually(is_published)

    apply(sandbox, with_fields(kind, "keep"))
    await eventually(lambda: _served(client, kind))
    await in_a_new_process('CREATE (:Memo {name: "m", spec: {keep: "yes"}})')
    await define("added", "keep")
    assert (await in_a_new_process("MATCH (m:Memo) RETURN m.spec.added")).rows == [[None]]
    await define("added")
    with pytest.raises(QueryError, match="has no field keep"):
        await in_a_new_process("MATCH (m:Memo) WHERE m.spec.keep IS NULL DELETE m")
    assert names(await in_a_new_process("MATCH (m:Memo) RETURN m"), "m") == ["m"]


async def _served(client, kind):
    return (await client.catalog(refresh=True)).get(kind.resource)


async def test_a_schema_that_cannot_be_read_stops_only_a_statement_that_writes(
    sandbox, client, namespace, tmp_path
):
    rules = [
        {"nonResourceURLs": ["/api", "/apis"], "verbs": ["get"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]},
    ]
    role = obj("ClusterRole", namespace, rules=rules)
    apply(sandbox, role | {"apiVersion": "rbac.authorization.k8s.io/v1"})
    grant = f"--clusterrole={namespace}", f"--user={namespace}"
    sandbox.kubectl("create", "clusterrolebinding", namespace, *grant)
    sandbox.kubectl("create", "configmap", "kept", "-n", namespace)
    # Every user in system:authenticated may read the schemas.
    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    config["users"][0]["user"] |= {"as": namespace, "as-groups": ["system:unauthenticated"]}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    match = 'MATCH (c:cm {name: "kept"}) WHERE c.dtaa IS NULL'

    async with connect(tmp_path / "kubeconfig") as limited:
        await eventually(
            lambda: (
                sandbox.kubectl(
                    "auth", "can-i", "list", "cm", f"--as={namespace}", check=False
                ).returncode
                == 0
            )
        )
        with pytest.raises(Unavailable, match=r"nothing is written.*ConfigMap.*/openapi/v3"):
            await run(live(limited), f"{match} DELETE c", namespace)
        result = await run(live(limited), f"{match} RETURN c.name", namespace)
    assert result.rows == [["kept"]]
    assert result.notices[0].startswith("the fields of ConfigMap were not checked")
