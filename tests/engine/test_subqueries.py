"""EXISTS, COUNT, COLLECT, CALL, pattern comprehensions and UNION, over objects in memory."""

import pytest

from kubewright.engine.compile.compiler import compile_statement, parse
from kubewright.language.syntax.source import QueryError
from kubewright.language.syntax.statement import Dialect
from kubewright.model.errors import LimitExceeded
from tests.harness.offline import ask, checked_files, obj, previewing, run

WORLD = [
    *(obj("Node", name) for name in ("busy", "idle", "theirs")),
    obj("Pod", "a", {"app": "web"}, spec={"nodeName": "busy"}),
    obj("Pod", "b", {"app": "web"}, spec={"nodeName": "busy"}),
    obj("Pod", "other/c", spec={"nodeName": "theirs"}),
    obj("Service", "web", spec={"selector": {"app": "web"}}),
    obj("Service", "none", spec={"selector": {"app": "none"}}),
]
EACH = "MATCH (s:Service)"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{EACH} RETURN s.name, COUNT {{ (s)-->(:Pod) }}", [["none", 0], ["web", 2]]),
        (f"{EACH} RETURN size((s)-->(:Pod))", [[0], [2]]),
        (f'{EACH} RETURN COUNT {{ MATCH (s)-->(p:Pod) WHERE p.name > "a" }}', [[0], [1]]),
        (f'{EACH} WHERE EXISTS {{ (s)-->(p:Pod) WHERE p.name = "b" }} RETURN s.name', [["web"]]),
        (f"{EACH} RETURN [(s)-->(p:Pod) WHERE p.name > 'a' | p.name]", [[[]], [["b"]]]),
        (f"{EACH} RETURN [q = (s)-->(:Pod) | length(q)]", [[[]], [[1, 1]]]),
        (
            f"{EACH} RETURN COLLECT {{ MATCH (s)-->(p:Pod) RETURN p.name ORDER BY p.name DESC }}",
            [[[]], [["b", "a"]]],
        ),
        (
            f"{EACH} RETURN COLLECT {{ MATCH (s)-->(p:Pod) WITH count(p) AS n RETURN s.name + n }}",
            [[["none0"]], [["web2"]]],
        ),
        (f"{EACH} RETURN sum(COUNT {{ (s)-->(:Pod) }}) + COUNT {{ (:Node) }}", [[5]]),
        (
            f"{EACH} WHERE NOT EXISTS {{ (s)-->(p:Pod) WHERE NOT (p)-->(:Node) }} RETURN count(s)",
            [[2]],
        ),
        ("MATCH (n:Node) WHERE NOT EXISTS { (n)<--(:Pod) } RETURN n.name", [["idle"]]),
        ("RETURN COUNT { MATCH (p:Pod) }, COUNT { (p:Pod {namespace: ''}) }", [[2, 3]]),
        ("RETURN [n IN ['a', 'z'] | EXISTS { (p:Pod {name: n}) }]", [[[True, False]]]),
        (f"{EACH} CALL {{ WITH s MATCH (s)-->(p:Pod) RETURN p LIMIT 1 }} RETURN p.name", [["a"]]),
        (f"{EACH} CALL (s) {{ MATCH (s)-->(p:Pod) RETURN count(p) AS n }} RETURN n", [[0], [2]]),
        (
            f"{EACH} CALL (*) {{ WITH 1 AS one RETURN s.name + one AS n }} RETURN n",
            [["none1"], ["web1"]],
        ),
        (
            f"{EACH} CALL {{ MATCH (s:Node) RETURN count(s) AS n }} RETURN s.name, n",
            [["none", 3], ["web", 3]],
        ),
        (
            f"{EACH} OPTIONAL CALL (s) {{ MATCH (s)-->(p:Pod) RETURN p }} RETURN p.name",
            [[None], ["a"], ["b"]],
        ),
        (
            "RETURN 1 AS a, 2 AS b UNION RETURN 2 AS b, 1 AS a UNION RETURN 3 AS a, 4 AS b",
            [[1, 2], [3, 4]],
        ),
        ("RETURN 1 AS a UNION ALL RETURN 1 AS a", [[1], [1]]),
        (
            "MATCH (x:Pod) RETURN x.name UNION MATCH (x:svc) RETURN x.name LIMIT 1",
            [["a"], ["b"], ["none"]],
        ),
        (
            "CALL { MATCH (x:Pod) RETURN x UNION MATCH (x:svc) RETURN x } RETURN x.kind, count(*)",
            [["Pod", 2], ["Service", 2]],
        ),
        ("MATCH (match:Pod), (call:Node) RETURN COUNT{match}, COUNT{(call).name}", [[2, 3]]),
    ],
)
async def test_a_subquery_gives(text, expected):
    assert (await ask(WORLD, text, read=checked_files)).rows == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{EACH} WHERE EXISTS {{ (s)-->(p:Pod) }} RETURN p", "unknown variable p"),
        (f"{EACH} CALL {{ RETURN s.name AS n }} RETURN n", "unknown variable s"),
        (f"{EACH} CALL (t) {{ RETURN 1 AS n }} RETURN n", "unknown variable t"),
        (f"{EACH} CALL {{ RETURN 1 AS s }} RETURN s", "s is already bound"),
        ("CALL { RETURN 1 } RETURN 2", "needs a name"),
        ("CALL { RETURN 1 AS n }", "does nothing"),
        ("CALL { MATCH (p:Pod) } RETURN 1", "does nothing"),
        (f"{EACH} WHERE EXISTS {{ MATCH (p:Pod) DELETE p }} RETURN s", "needs CALL"),
        ("RETURN COLLECT { RETURN 1, 2 }", "exactly one column"),
        ("RETURN 1 AS a UNION RETURN 1 AS b", "the same columns; the first has a"),
        ("RETURN 1 AS a UNION RETURN 1 AS a UNION ALL RETURN 1 AS a", "either UNION or UNION ALL"),
        (f"{EACH} RETURN count(*) + COUNT {{ (s)-->(:Pod) }}", "s varies within a group"),
        (
            f"{EACH} WHERE NOT EXISTS {{ (s)-->(p:Pod) WHERE p.spc = 1 }} DELETE s",
            "did you mean spec?",
        ),
        ("CALL { MATCH (p:Pod) RETURN p.spec AS s } RETURN s.nodeNam", "did you mean nodeName?"),
        ("RETURN COLLECT { MATCH (p:Pod) RETURN p }[0].sttus", "did you mean status?"),
        (f"{EACH} WHERE NOT EXISTS {{ (s)-->(:Lease) }} DELETE s", "relationship type not found"),
    ],
)
async def test_a_faulty_subquery_is_refused(text, message):
    reader = checked_files(WORLD)
    with pytest.raises(QueryError) as raised:
        await run(previewing(lambda: reader)[0], text)
    assert message in raised.value.message


async def test_a_call_may_write_and_keeps_its_rows():
    reader = checked_files(WORLD)
    text = f"{EACH} CALL (s) {{ MATCH (s)-->(p:Pod) WITH p SKIP 1 DETACH DELETE p }} RETURN s.name"
    result = await run(previewing(lambda: reader)[0], text)
    assert result.rows == [["none"], ["web"]]
    assert [str(each.change.ref) for each in result.written] == ["Pod default/b"]
    with pytest.raises(QueryError, match="here queries only read"):
        await ask(WORLD, text)


async def test_what_is_deleted_through_a_subquery_is_never_a_mere_sign_of_use():
    reader = checked_files([obj("ConfigMap", "c"), obj("Widget", "w", spec={"anything": "c"})])
    for ending in (
        "UNWIND COLLECT { MATCH (c)--(x) RETURN x } AS y DELETE y",
        "UNWIND COLLECT { MATCH (c)--(x) WITH x AS z RETURN z } AS y DELETE y",
        "OPTIONAL MATCH p = (c)--() UNWIND tail(nodes(p)) AS y DELETE y",
    ):
        assert not (await run(previewing(lambda: reader)[0], f"MATCH (c:cm) {ending}")).written


@pytest.mark.parametrize(
    "unused",
    ["WHERE NOT (c)--()", "OPTIONAL MATCH (c)--(x) WITH c, count(x) AS n WHERE n = 0"],
)
async def test_unused_objects_that_are_collected_for_a_delete_show_no_sign_of_use(unused):
    maps = [obj("ConfigMap", name) for name in ("mentioned", "unused")]
    reader = checked_files([*maps, obj("Widget", "w", spec={"anything": "mentioned"})])
    text = f"UNWIND COLLECT {{ MATCH (c:cm) {unused} WITH c AS d RETURN d }} AS y DELETE y"
    written = (await run(previewing(lambda: reader)[0], text)).written
    assert [each.change.ref.name for each in written] == ["unused"]


async def test_the_row_limit_holds_inside_a_subquery():
    with pytest.raises(LimitExceeded):
        await ask(
            [], "RETURN COUNT { UNWIND range(1, 9) AS a UNWIND range(1, 9) AS b }", max_rows=50
        )


@pytest.mark.parametrize("test", ["NOT EXISTS { (x:Service) }", 'NOT can("a", "get", self)'])
async def test_a_delete_that_rests_on_other_objects_is_known_to(test):
    reader = checked_files([])
    pods = (await reader.catalog()).resolve("pods")
    (statement,) = parse(f"MATCH (self) WHERE {test} DELETE self", Dialect.RECONCILE)
    program = await compile_statement(statement, reader, watched_kind=pods)
    assert (program.reads_other_objects, program.deletes_rest_on_target) == (True, False)
    assert program.kinds > {pods}
