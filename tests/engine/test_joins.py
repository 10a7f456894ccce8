"""A join gives through an index what it gives pair by pair, and with far fewer comparisons."""

import random

import pytest

from kubewright.engine.execute.joins import JoinLookup
from kubewright.language.syntax.source import QueryError
from kubewright.language.values import comparisons
from tests.harness.offline import ask

SIZE = 100
VALUES = [None, "a", "A", "b", "", "1", "1.0", 1, 1.0, 2, True, "true", "1Gi", "1024Mi", "[a]"]
VALUES += [[], ["a"], ["a", None, 1], [["a"]], {}, {"k": 1}, {"k": 1.0}, {"k": "1"}, "map[k:1]"]
VALUES += ["x" * 300, ["x" * 300], "2030-01-01", "2030-01-01T00:00:00Z", "10.0.0.1", "10.0.0.0/8"]
SIDES = [
    *("@.spec.v", "@.spec.w", "@.spec.items[*].v", "@.spec.v[*]", "@.spec.items[0].v", "@.spec"),
    *("toLower(@.spec.v)", "toString(@.spec.v)", "toIntegerOrNull(@.spec.w)", "@.spec.v + 1"),
    *("[@.spec.v, @.spec.w]", "{k: @.spec.v}", "coalesce(@.spec.v, $p)", "quantity(@.spec.v)"),
    *("[x IN @.spec.items | x.v]", "cidr(@.spec.v)", "datetime(@.spec.v).year", "@"),
    'CASE WHEN @.spec.v < datetime() THEN "a" ELSE "b" END',
    'CASE WHEN @.spec.v < "2030-01-01T00:00:01Z" THEN "a" ELSE "b" END',
]
FORMS = [
    *["{a} = {b}", "{b} = {a}", "{a} IN {b}", "{b} IN {a}"] * 2,
    "any(i IN a.spec.items WHERE i.v = {b})",
    "single(i IN b.spec.items WHERE {a} = toString(i.v) AND i.w IS NOT NULL)",
    "any(i IN a.spec.items WHERE toInteger(i.w) > 0 AND i.v = {b})",
    "any(i IN a.spec.items WHERE any(j IN i.v WHERE j = {b}))",
    "any(i IN a.spec.items WHERE any(j IN b.spec.items WHERE i.v = j.w))",
    "any(b IN a.spec.v WHERE b = a.spec.w)",
    "none(i IN a.spec.items WHERE i.v = {b})",
    "({a} = {b} OR a.spec.w = b.spec.items[*].w)",
    '({a} = {b} OR a.spec.w = "a")',
    "toInteger(a.spec.w) > 0",
    'valueType(a.spec.v) = "string"',
]


def thing(kind, number, spec):
    metadata = {"name": f"n{number}", "namespace": "default"}
    return {"apiVersion": "example.com/v1", "kind": kind, "metadata": metadata, "spec": spec}


async def outcome(objects, text):
    try:
        return (await ask(objects, text, parameters={"p": "a"})).rows
    except QueryError:
        return "fails"


@pytest.mark.parametrize("seed", range(2))
async def test_an_index_changes_neither_the_rows_nor_whether_it_fails(seed, monkeypatch):
    draw, matched = random.Random(seed), 0
    for _ in range(150):
        values = draw.sample(VALUES, 3) if draw.random() < 0.6 else ["a", "A", "1"]

        def pair(values=values):
            return {"v": draw.choice(values), "w": draw.choice(values)}

        objects = [
            thing(kind, n, pair() | {"items": [pair() for _ in range(draw.randrange(3))]})
            for kind in ("Left", "Right")
            for n in range(3)
        ]
        sides = draw.sample(SIDES, 2)
        where = " AND ".join(
            form.format(**{name: draw.choice(sides).replace("@", name) for name in "ab"})
            for form in draw.choices(FORMS, k=draw.choice((1, 1, 2)))
        )
        rest = f"WHERE {where} RETURN a.name AS x, b.name AS y ORDER BY x, y"
        found = await outcome(objects, f"MATCH (a:Left), (b:Right) {rest}")
        assert await outcome(objects, f"MATCH (b:Right), (a:Left) {rest}") == found, where
        with monkeypatch.context() as unindexed:
            unindexed.setattr(JoinLookup, "find", lambda *_: None)
            assert await outcome(objects, f"MATCH (a:Left), (b:Right) {rest}") == found, where
        matched += found not in ("fails", [])
    assert matched > 20


@pytest.mark.parametrize("nodes", ["(a:Left), (b:Right)", "(b:Right), (a:Left)"])
@pytest.mark.parametrize(
    "where",
    [
        "a.spec.items[*].refs[*].name = b.name",
        "a.spec.items[*].refs[*].name = b.spec.items[*].refs[*].name",
        "b.name IN a.spec.names",
        "a.spec.labels = b.spec.labels",
        "a.spec.names = b.spec.names",
        'toUpper(a.name) = "N" + substring(b.name, 1)',
        "{n: a.name} = b.spec.labels",
        "any(i IN a.spec.items WHERE any(r IN i.refs WHERE r.name = b.name))",
        "a.spec.missing[*].name = b.name OR b.name IN a.spec.names",
        "size(a.spec.names) > 0 AND toLower(a.name) = b.name",
    ],
)
async def test_a_join_makes_a_few_comparisons_for_each_row(monkeypatch, nodes, where):
    calls, equal = [], comparisons.equal

    def counted(*arguments):
        calls.append(None)
        return equal(*arguments)

    def spec(name):
        return {"items": [{"refs": [{"name": name}]}], "names": [name], "labels": {"n": name}}

    objects = [thing(kind, n, spec(f"n{n}")) for kind in ("Left", "Right") for n in range(SIZE)]
    monkeypatch.setattr(comparisons, "equal", counted)
    monkeypatch.setitem(comparisons.COMPARISONS, "=", counted)
    assert (await ask(objects, f"MATCH {nodes} WHERE {where} RETURN count(*)")).rows == [[SIZE]]
    assert SIZE <= len(calls) <= 3 * SIZE


async def test_a_key_that_cannot_be_computed_fails_the_query_unless_a_guard_keeps_it_out():
    objects = [thing("Left", 0, {"v": "N0"}), thing("Left", 1, {"v": 1}), thing("Right", 0, {})]
    join = "toLower(a.spec.v) = b.name RETURN count(*)"
    with pytest.raises(QueryError, match="Left default/n1: toLower"):
        await ask(objects, f"MATCH (b:Right), (a:Left) WHERE {join}")
    guarded = f'MATCH (b:Right), (a:Left) WHERE toString(a.spec.v) != "1" AND {join}'
    assert (await ask(objects, guarded)).rows == [[1]]
