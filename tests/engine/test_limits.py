import asyncio
import json

import pytest

from kubewright.engine.compile.compiler import parse
from kubewright.engine.session import query
from kubewright.language.syntax.source import QueryError
from kubewright.language.syntax.statement import Dialect
from kubewright.language.values import comparisons
from kubewright.model.errors import KubewrightError, LimitExceeded
from kubewright.model.reader import ListTable
from tests.engine.helpers import live
from tests.harness.offline import ask, files, obj, run

PODS = [obj("Pod", f"p{n}", {"app": f"p{n}"}) for n in range(200)]
NESTINGS = [
    ("(", "1", ")"),
    ("[", "p.name", "]"),
    ("{a: ", "p.name", "}"),
    ("toString(", "p.name", ")"),
    ("(1 + 1 * ", "1", ")"),
    ("NOT (true AND ", "p.name = 1", ")"),
    ("CASE WHEN true THEN 1 + ", "1", " END"),
    ("[x IN [1] | ", "x", "][0]"),
    ("reduce(t = 0, x IN [1] | ", "x", ")"),
    ("any(x IN p.spec.initContainers WHERE true AND ", "x.name = 1", ")"),
]


@pytest.mark.parametrize(("before", "core", "after"), NESTINGS)
async def test_nesting_works_to_100_and_no_further(world_client, before, core, after):
    def text(depth):
        depth -= "[1]" in before
        nested = before * depth + core + after * depth
        return f'MATCH (p:Pod {{name: "tools"}}) WHERE {nested} != 0 OR true RETURN {nested} AS v'

    assert len((await run(live(world_client), text(100), "shop")).rows) == 1
    with pytest.raises(QueryError, match="nest at most 100"):
        parse(text(101))


@pytest.mark.parametrize(
    ("before", "after", "deepest"),
    [("COLLECT { RETURN ", " }[0]", 29), ("COUNT { CALL { RETURN ", " AS n } }", 18)],
)
async def test_subqueries_run_as_deep_as_they_may_nest(before, after, deepest):
    assert (await ask([], f"RETURN {before * deepest}1{after * deepest}")).rows == [[1]]
    with pytest.raises(QueryError, match="nest at most"):
        parse(f"RETURN {before * (deepest + 6)}1{after * (deepest + 6)}")


async def test_a_path_of_100_steps_is_read_from_the_server(world_client):
    text = f'MATCH (p:Pod {{name: "tools"}}) RETURN p.spec["a"]{".a" * 98} AS v'
    assert (await run(live(world_client), text, "shop")).rows == [[None]]


def test_a_query_may_be_one_mebibyte():
    text = f'RETURN "{"é" * (2**19 - 7)}" AS v'
    assert len(text.encode()) == 2**20
    assert len(parse(text)) == 1
    with pytest.raises(QueryError, match="at most 1 MiB"):
        parse(text + " ")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("RETURN " + "NOT " * 2000 + "true", "nest at most"),
        ("RETURN " + "- " * 2000 + "self.a", "nest at most"),
        ("RETURN self" + ".a" * 101, "nest at most"),
        ("RETURN {{$" + ".a" * 2000 + "}}", "nest at most"),
        ("RETURN " + "1 < (" * 90 + "1" + ") < 1" * 90, "nest at most"),
        ("RETURN (self)" + "->(:Pod)" * 101, "nest at most"),
        ("RETURN [x IN y" + " IS NULL" * 2000 + ", 1]", "nest at most"),
        ("RETURN true" + " XOR true" * 2000, "nest at most"),
        ("RETURN [1]" + "[..]" * 2000, "nest at most"),
        ("RETURN " + "EXISTS { RETURN " * 90 + "1" + " }" * 90, "nest at most"),
        ("RETURN 1" + " + 1" * 1001, "1,000 operators"),
        ("WITH 1 AS a " * 1001 + "RETURN a", "1,000 (clauses|columns)"),
        ("MATCH (p:Pod)" + "->(:Pod)" * 1000 + " RETURN p", "1,000 nodes"),
        ("RETURN {{$.a[?(@.b" + " " * 500_000 + "c)]}}", "a template's filter"),
        ("RETURN " + "/*" * 500_000, "unexpected|never closed|too early"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_too_deep_or_too_wide_is_refused(text, message):
    with pytest.raises(QueryError, match=message):
        parse(text, Dialect.HANDLER)


@pytest.mark.parametrize(
    ("doubling", "message"),
    [
        ("a + a", "at most 16,777,216"),
        ("[a, a]", "at most 256 MiB"),
        ("{x: a, y: a}", "at most 256 MiB"),
        ("[x IN [1, 2] | a]", "at most 256 MiB"),
        ("[a]", "nest 200 deep"),
    ],
)
async def test_a_value_cannot_grow_without_end(doubling, message):
    with pytest.raises(QueryError, match=message):
        await ask([], 'WITH "a" AS a ' + f"WITH {doubling} AS a " * 250 + "RETURN a")


async def test_fields_that_double_with_each_clause_are_planned():
    text = "MATCH (a:Pod) " + "WITH coalesce(a.x, a.y) AS a " * 60 + "RETURN a"
    assert (await ask(PODS[:1], text)).rows == [[None]]


async def test_a_value_that_nests_past_the_stack_is_a_plain_error():
    with pytest.raises(LimitExceeded, match="nests too deeply"):
        await ask([], "WITH 1 AS a " + "WITH collect(a) AS a " * 900 + "RETURN a")


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (a:Pod) MATCH (b:Pod)",
        "MATCH (a:Pod) OPTIONAL MATCH (b:Pod)",
        "MATCH (a:Pod)->(:Namespace)->(b:Pod)",
        "MATCH (a:Pod) WITH collect(a) AS pods UNWIND pods AS a UNWIND pods AS b",
    ],
)
async def test_rows_stop_at_the_limit(text):
    objects, text = [obj("Namespace", "default"), *PODS[:10]], f"{text} RETURN count(*)"
    assert (await ask(objects, text, max_rows=100)).rows == [[100]]
    with pytest.raises(LimitExceeded, match="at most 99 rows"):
        await ask(objects, text, max_rows=99)


async def test_rows_that_where_drops_do_not_count():
    text = "MATCH (a:Pod), (b:Pod) WHERE toLower(a.name) = b.name RETURN count(*)"
    assert (await ask(PODS[:10], text, max_rows=10)).rows == [[10]]


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (a:Pod), (b:Pod), (c:Pod) WHERE a.name + b.name = c.name RETURN a",
        "MATCH (p:Pod) WITH collect(p) AS l "
        "RETURN any(a IN l WHERE any(b IN l WHERE any(c IN l WHERE any(d IN l WHERE false))))",
    ],
)
async def test_a_runaway_query_lets_other_tasks_run_and_can_be_cancelled(text):
    runaway = asyncio.create_task(ask(PODS, text))
    for _ in range(100):
        await asyncio.sleep(0)
    assert runaway.cancel()
    with pytest.raises(asyncio.CancelledError):
        await runaway


async def test_building_an_index_never_yields_to_the_loop(monkeypatch):
    """A cache builds it over objects that the loop keeps changing."""
    turns, seen, find = [], [], ListTable.find

    def watched_find(table, index, key):
        before = len(turns)
        found = find(table, index, key)
        seen.append(len(turns) - before)
        return found

    async def count_turns():
        while True:
            turns.append(await asyncio.sleep(0))

    monkeypatch.setattr(ListTable, "find", watched_find)
    monkeypatch.setattr("kubewright.model.limits.pacing._SLICE_SECONDS", 0)
    pods = [pod | {"spec": {"containers": []}} for pod in PODS]
    counter = asyncio.create_task(count_turns())
    text = 'MATCH (a:Pod {name: "p1"}), (b:Pod) WHERE b.spec.containers.x = a.name RETURN b'
    await ask(pods, text)
    counter.cancel()
    assert turns
    assert set(seen) == {0}


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (a:Pod), (b:Pod) WHERE a.kind = b.kind AND a.name = b.name",
        "MATCH (a:Pod) MATCH (b:Pod {app: a.name}) WHERE a.kind = b.kind",
        "MATCH (a:Pod) WITH collect(a.name) AS names MATCH (b:Pod) WHERE b.name IN names",
        "MATCH (a:Pod) WITH collect(a) AS pods MATCH (b:Pod) WHERE b IN pods",
        f"MATCH (a:Pod) WHERE a.name IN {json.dumps([f'p{n}' for n in range(200)])}",
    ],
    ids=lambda text: text[:70],
)
async def test_a_join_makes_a_few_comparisons_for_each_row(monkeypatch, text):
    calls, equal = [], comparisons.equal

    def counted(*arguments):
        calls.append(None)
        return equal(*arguments)

    monkeypatch.setattr(comparisons, "equal", counted)
    monkeypatch.setitem(comparisons.COMPARISONS, "=", counted)
    assert (await ask(PODS, f"{text} RETURN count(*)", "")).rows == [[200]]
    assert 200 <= len(calls) <= 600


async def test_a_pattern_in_where_looks_beyond_a_shared_neighbour_once(monkeypatch):
    lookups, find = [], ListTable.find
    monkeypatch.setattr(ListTable, "find", lambda *args: lookups.append(None) or find(*args))
    text = "MATCH (p:Pod) WHERE NOT (p)->(:Namespace)->(:Pod)->(:Secret) RETURN count(*)"
    pods = [pod | {"spec": {"imagePullSecrets": [{"name": "gone"}]}} for pod in PODS]
    assert (await ask([obj("Namespace", "default"), *pods], text)).rows == [[200]]
    assert 200 <= len(lookups) <= 1000


async def test_parameters_from_python_are_json_values():
    assert (await query("RETURN 1 IN $l AS v", files([]), params={"l": (1,)})).rows == [[True]]
    with pytest.raises(KubewrightError, match="must be JSON"):
        await query("RETURN $n AS v", files([]), params={"n": float("nan")})
