"""Writes through a variable that holds a part of an object, `+=`, and EVICT, on a real server."""

import pytest

from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import EvictionRefused
from tests.harness.offline import checked_files, obj, previewing, run
from tests.harness.server import Harness

CONTAINERS = """[
    {name: "a", image: "a:1", args: ["x"], env: [{name: "K", value: "1"}, {name: "L"}]},
    {name: "b", image: "b:1", resources: {limits: {memory: "1Gi"}}}]"""
WORKLOAD = f"""CREATE (:Deployment {{name: "b", spec: {{replicas: 0,
    selector: {{matchLabels: {{app: "b"}}}},
    template: {{metadata: {{labels: {{app: "b"}}}}, spec: {{containers: {CONTAINERS}}}}}}}}})"""
EACH = "MATCH (d:Deployment) UNWIND containers(d) AS c"


@pytest.fixture
def lab(sandbox, client, namespace):
    return Harness(sandbox, client, namespace)


async def test_items_change_in_one_write_and_keep_what_was_not_read(do):
    await do(WORKLOAD)
    text = f"""{EACH} WITH c WHERE c.resources.limits.memory IS NULL
        SET c.image = "mirror/" + c.image, c.resources += {{limits: {{memory: "64Mi"}}}}
        WITH c UNWIND c.env AS e WITH c, e WHERE e.name = "K" REMOVE e RETURN c.image, c.env"""
    result = await do(text)
    assert (len(result.written), result.rows) == (1, [["mirror/a:1", [{"name": "L"}]]])
    assert (await do(f"{EACH} RETURN c.image, c.args, c.env, c.resources.limits.memory")).rows == [
        ["mirror/a:1", ["x"], [{"name": "L"}], "64Mi"],
        ["b:1", None, None, "1Gi"],
    ]


async def test_a_list_that_has_moved_is_decided_on_again(do, interrupted):
    await do(WORKLOAD)
    moving = "MATCH (d:Deployment) WITH podSpec(d) AS s SET s.containers = reverse(s.containers)"
    await interrupted(f'{EACH} WITH c WHERE c.name = "a" SET c.image = "new"', moving)
    assert (await do(f"{EACH} RETURN c.name, c.image")).rows == [["b", "b:1"], ["a", "new"]]


async def test_plus_equals_adds_keys_and_a_written_null_removes_one(do):
    await do('CREATE (:cm {name: "c", data: {a: "1", b: "2"}})')
    await do('MATCH (c:cm {name: "c"}) SET c.data += {b: null, c: 3}, c.metadata.labels += c.data')
    await do(
        'MATCH (c:cm {name: "c"}) SET c.data += $more', parameters={"more": {"a": None, "d": 4}}
    )
    assert (await do('MATCH (c:cm {name: "c"}) RETURN c.data, c.metadata.labels')).rows == [
        [{"a": "1", "c": "3", "d": "4"}, {"a": "1", "b": "2"}]
    ]


SHARED = {"name": "c", "image": "same"}
TWINS = [obj("Pod", name, spec={"containers": [SHARED]}) for name in "ab"]


async def test_a_map_that_two_objects_share_is_written_in_the_right_one():
    reader = checked_files(TWINS)
    text = (
        'MATCH (p:Pod) WITH p.name AS n, p.spec.containers[0] AS c WHERE n = "b" SET c.name = "d"'
    )
    (written,) = (await run(previewing(lambda: reader)[0], text)).written
    assert (written.change.ref.name, written.after["spec"]["containers"][0]["name"]) == ("b", "d")


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("UNWIND containers(p) AS c SET c.imag = 1", "did you mean image?"),
        ("UNWIND containers(p) AS c SET c += {imag: 1}", "c has no field imag"),
        ("UNWIND containers(p) AS c WITH c + {} AS d SET d.image = 1", "a map taken from"),
        ("UNWIND containers(p) AS c WITH {c: c}.c AS d SET d.image = 1", "a map taken from"),
        ("UNWIND containers(p).image AS i SET i = 1", "a map taken from"),
        ('WITH p.metadata AS m SET m.name = "x"', "identifies the object"),
        (
            "UNWIND containers(p) AS c SET p.spec.containers = [{name: 'new'}, c], c.image = 'x'",
            "has replaced the list",
        ),
        ("SET p = {}", "name a field"),
        ("SET p.metadata += p.metadata", "identifies the object"),
        ("SET p.spec += 1", "+= adds the keys of a map"),
        ("MATCH (s:Service) EVICT s", "only a Pod can be evicted"),
    ],
)
async def test_a_write_with_no_sure_place_is_refused(ending, message):
    reader = checked_files(TWINS)
    with pytest.raises(QueryError) as raised:
        await run(previewing(lambda: reader)[0], f"MATCH (p:Pod) {ending}")
    assert message in raised.value.message


async def running_pod(lab, name, app):
    await lab.until("serviceaccount", "default")
    await lab.create("pod", name, labels={"app": app}, spec={"containers": [SHARED]})
    ready = [{"type": "Ready", "status": "True"}]
    await lab.patch("pod", name, status={"phase": "Running", "conditions": ready})


async def budget(lab, app, least):
    await lab.create(
        "pdb", app, spec={"minAvailable": least, "selector": {"matchLabels": {"app": app}}}
    )
    await lab.until("pdb", app, lambda found: found["status"]["currentHealthy"] >= least)


async def test_a_budget_holds_and_keeps_no_other_pod_but_stops_what_follows(lab, do):
    for name in ("db-1", "db-2", "web-1"):
        await running_pod(lab, name, name[:-2])
    await budget(lab, "db", 1)
    await lab.create("configmap", "after")
    with pytest.raises(EvictionRefused, match=r"Pod \S+/db-2 was not evicted: .*budget db"):
        await do('MATCH (p:Pod) EVICT p WITH count(p) AS n MATCH (c:cm {name: "after"}) DELETE c')
    await lab.has("pod", ["db-2"])
    assert await lab.get("configmap", "after")


async def test_an_eviction_is_guarded_by_the_version_that_was_read(lab, interrupted):
    await running_pod(lab, "b", "old")
    relabel = 'MATCH (p:Pod) SET p.metadata.labels.app = "new"'
    assert not (await interrupted('MATCH (p:Pod {app: "old"}) EVICT p', relabel)).written
    assert await lab.names("pod") == {"b"}
