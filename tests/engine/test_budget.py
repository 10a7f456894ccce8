"""The memory that runs share. Each test allows this process a little more than it has."""

import asyncio
import gc
import sys

import pytest

import kubewright as kw
from kubewright.model.errors import KubewrightError, LimitExceeded
from kubewright.model.limits.container import (
    cgroup_limit,
    memory_in_use,
    memory_limit,
    return_free_memory,
)
from tests.engine.test_edges import mesh
from tests.harness.offline import ask, files, obj, previewing, run
from tests.support import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the budget is for containers")

PODS = [obj("Pod", f"p{n}") for n in range(300)]
MEBIBYTE = 'WITH "1234567," AS a ' + "WITH a + a AS a " * 17
COLLECTED = f"{MEBIBYTE} MATCH (p:Pod) WITH collect(a) AS many"


@pytest.fixture
def room(monkeypatch):
    def allow(mebibytes):
        gc.collect()
        return_free_memory()
        limit = int((memory_in_use() + 1.5 * mebibytes * 2**20) / 0.85)
        monkeypatch.setenv("KUBEWRIGHT_MEMORY_LIMIT", str(limit))

    return allow


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (a:Pod), (b:Pod) UNWIND [1, 2, 3, 4, 5, 6, 7, 8, 9] AS n RETURN count(*)",
        f"{MEBIBYTE} MATCH (p:Pod) RETURN a + p.name AS text",
        f'{MEBIBYTE} WITH a + a + a + a + a + a + a + a AS a RETURN size(split(a, ",")) AS n',
        f"{COLLECTED} RETURN size(toString(many)) AS n",
        f"{COLLECTED} RETURN hash(many) AS h",
        "RETURN size(range(1, 1000000)) AS n",
        f'{COLLECTED} RETURN many CONTAINS "z" AS found',
        f"{MEBIBYTE} MATCH (p:Pod) WITH a LIMIT 99 WITH collect(a) AS l MERGE (w:Widget {{l: l}})",
        f"{MEBIBYTE} MATCH (p:Pod) MERGE (:cm {{name: p.name, data: {{a: toUpper(a)}}}})",
    ],
    ids=lambda text: text[-45:],
)
async def test_whatever_outgrows_the_budget_fails_and_gives_its_memory_back(room, text):
    reader = files([*PODS, obj("Widget", "other")])
    room(20)
    before = memory_in_use()
    with pytest.raises(LimitExceeded, match="needs more memory") as kept:
        await run(previewing(lambda: reader)[0], text)
    assert kept.value
    assert memory_in_use() < before + 15 * 2**20


async def test_a_path_search_that_outgrows_the_budget_fails_and_keeps_no_path(room):
    """Paths are small objects, whose memory Python reuses but seldom returns."""
    objects = mesh(12)
    await ask(objects, 'MATCH p = (:cm {name: "m0"})-[:OWNS*1]->(:cm) RETURN count(p)')
    room(20)
    before = sys.getallocatedblocks()
    with pytest.raises(LimitExceeded, match="needs more memory") as kept:
        await ask(objects, 'MATCH p = (:cm {name: "m0"})-[:OWNS*]->(:cm) RETURN count(p)')
    assert kept.value
    assert sys.getallocatedblocks() < before + 50_000


def copies(count):
    return f"{MEBIBYTE} MATCH (p:Pod) WITH a, p LIMIT {count} WITH a + p.name AS b RETURN count(b)"


async def test_the_largest_statement_fails_even_if_another_asks_for_the_last_byte(room):
    holding = (
        f"{MEBIBYTE} MATCH (p:Pod) WITH a, p LIMIT 45 WITH collect(a + p.name) AS held "
        "MATCH (p:Pod) WITH held, collect(p) AS l "
        "RETURN any(x IN l WHERE any(y IN l WHERE any(z IN l WHERE any(w IN l WHERE false))))"
    )
    room(60)
    before = memory_in_use()
    large = asyncio.create_task(ask(PODS, holding))
    await eventually(lambda: memory_in_use() > before + 40 * 2**20)
    assert not large.done()
    assert (await ask(PODS, copies(25))).rows == [[25]]
    with pytest.raises(LimitExceeded):
        await large


async def test_what_failed_runs_leave_of_the_heap_fails_no_neighbour(room):
    """Whatever else is allocated meanwhile, and kept, stops Python from returning their memory."""
    kept = []
    room(30)
    for attempt in range(4):
        text = f"MATCH (a:Pod), (b:Pod) UNWIND [1, 2, 3, 4, 5, 6, 7, 8, {attempt}] AS n RETURN 1"
        large = asyncio.create_task(ask(PODS, text))
        while not large.done():
            kept.append([bytes(400) for _ in range(40)])
            await asyncio.sleep(0)
        assert isinstance(large.exception(), LimitExceeded)
    assert (await ask(PODS, copies(2))).rows == [[2]]


async def test_runs_of_one_statement_that_fit_one_at_a_time_all_succeed(room):
    room(100)
    results = await asyncio.gather(*(ask(PODS, copies(40)) for _ in range(8)))
    assert [each.rows for each in results] == [[[40]]] * 8


async def test_a_python_programs_query_is_held_to_the_budget(room, sandbox):
    many = 'UNWIND split("' + "x" * 200 + '", "") AS x'
    async with kw.connect(kubeconfig=sandbox.kubeconfig) as cluster:
        room(20)
        with pytest.raises(LimitExceeded, match="needs more memory"):
            await kw.query(f"{MEBIBYTE} {many} RETURN a + x AS text", cluster)
        assert await kw.query(f"{many} RETURN count(*) AS n", cluster) == [{"n": 200}]


V1 = "sys/fs/cgroup/memory/{}memory.limit_in_bytes"
V2 = "sys/fs/cgroup/{}memory.max"


@pytest.mark.parametrize(
    ("membership", "limits", "expected"),
    [
        ("0::/", {V2.format(""): 128}, 128),
        ("0::/", {V2.format(""): "max"}, None),
        ("0::/pod/box", {V2.format("pod/box/"): "max", V2.format("pod/"): 64}, 64),
        ("5:cpu:/a\n4:memory:/pods/unseen\n0::/", {V1.format(""): 128}, 128),
        ("4:memory:/box", {V1.format("box/"): 32, V1.format(""): 2**63 - 4096}, 32),
        ("4:memory:/", {V1.format(""): 2**63 - 4096}, None),
        ("", {}, None),
    ],
)
def test_the_limit_is_the_least_of_the_cgroups(tmp_path, membership, limits, expected):
    for name, text in (limits | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cgroup_limit(tmp_path) == expected


def test_a_limit_that_is_no_quantity_is_refused(monkeypatch):
    monkeypatch.setenv("KUBEWRIGHT_MEMORY_LIMIT", "128MB")
    with pytest.raises(KubewrightError, match="such as 128Mi"):
        memory_limit()
