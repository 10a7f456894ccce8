"""Chains that are not connected, and that no spelling changes what a statement means."""

import json
import random
import re

import pytest

from kubewright.engine.compile.compiler import compile_statement, parse
from kubewright.engine.execute.decision import Inputs
from kubewright.engine.execute.results import merge_contexts
from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import LimitExceeded
from tests.engine.generated import Query, name, random_graph, space
from tests.engine.helpers import live, names
from tests.harness.offline import ask, files, obj, previewing, run

JOB = obj("Job", "j")
MANY = [obj(kind, f"o{n}") for kind in ("Job", "Secret", "Pod") for n in range(20)]


async def writes(objects, text, namespace="default", **inputs):
    reader = files(objects)
    session, preview = previewing(lambda: reader)
    result = await run(session, text, namespace, **inputs)
    return result, {(each.action, str(each.ref)): each.after for each in preview.differences}


@pytest.mark.parametrize(
    "match",
    [
        'MATCH (c:cm {name: "c"}), (s:Secret {name: "done"})',
        "MATCH (c:cm {name: 'c'}), (s:Secret {name: $name})",
        'MATCH (s:Secret {name: "done"}), (c:cm {name: "c"})',
        'MATCH (c:cm {name: "c"}) MATCH (s:Secret {name: "done"})',
        'MATCH (c:cm {name: "c"}), (s:Secret {name: "done"}) WITH c, s',
    ],
)
async def test_a_chain_that_matches_nothing_stops_every_write_and_says_so(client, namespace, match):
    async def do(text):
        return await run(live(client), text, namespace, parameters={"name": "done"})

    await do("CREATE (c:cm)")
    result = await do(f"{match} DELETE c, s")
    (notice,) = result.notices
    assert re.match(
        r"nothing was written: \(c:cm .*\) matched, but \(s:Secret .*\) did not", notice
    )
    assert merge_contexts({"eu": result}).notices == [f"eu: {notice}"]
    assert names(await do('MATCH (c:cm {name: "c"}) RETURN c'), "c") == ["c"]
    await do("CREATE (done:Secret)")
    result = await do(f"{match} DELETE c, s")
    assert ([each.action for each in result.written], result.notices) == (["deleted"] * 2, [])


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (p:Pod), (s:Secret) DELETE p, s",
        "MATCH (j:Job), (s:Secret) WHERE j.name = s.name DELETE j",
        "MATCH (j:Job), (s:Secret) RETURN j.name",
        "MATCH (j:Job) OPTIONAL MATCH (s:Secret) DELETE s",
        "MATCH (j:Job), (s:Secret) WITH count(*) AS n CREATE (c:cm {data: {n: n}})",
    ],
)
async def test_no_notice_where_no_match_was_left_alone(text):
    assert (await writes([JOB], text))[0].notices == []


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("MATCH (j:Job), (s:Secret), (p:Pod) DELETE j, s, p", 60),
        ("MATCH (j:Job) MATCH (s:Secret) OPTIONAL MATCH (p:Pod) DELETE j, p", 40),
        ("MATCH (j:Job), (s:Secret) SET j.spec.suspend = true, s.type = s.name RETURN j, s", 40),
        ("MATCH (j:Job), (s:Secret) MERGE (:cm {name: s.name}) CREATE (c:cm) DELETE j", 41),
        ('MATCH (j:Job), (s:Secret) UNWIND [s.name] AS n MERGE (:cm {name: n + "-x"})', 20),
    ],
)
async def test_unconnected_chains_cost_their_sum(text, count):
    assert len((await writes(MANY, text, max_rows=20))[1]) == count


@pytest.mark.parametrize("given", ["j.name + s.name", "toLower(randomToken(20))"])
async def test_a_write_that_differs_for_each_combination_gets_them_all(given):
    text = f"MATCH (j:Job), (s:Secret) CREATE (:cm {{name: {given}}})"
    assert len((await writes(MANY, text))[1]) == 400
    with pytest.raises(LimitExceeded):
        await writes(MANY, text, max_rows=399)


@pytest.mark.parametrize("chains", ["(j:Job), (s:Secret)", "(s:Secret), (j:Job)"])
async def test_a_condition_fails_only_on_a_complete_match(chains):
    text = f"MATCH {chains} WHERE toInteger(j.name) > 0 DELETE j"
    assert (await writes([JOB], text))[1] == {}
    with pytest.raises(QueryError, match="cannot read a number"):
        await writes([JOB, obj("Secret", "s")], text)


async def test_a_rule_waits_for_no_object_behind_a_chain_that_matched_nothing():
    """A rule that waits prunes nothing."""

    async def awaited(objects):
        reader = files(objects)
        (statement,) = parse(
            'MATCH (j:Job), (s:Secret {name: "source"}) MERGE (:cm {name: j.name})'
        )
        session, _ = previewing(lambda: reader)
        decision, _ = await session.execute(await compile_statement(statement, reader), Inputs())
        return list(map(str, decision.awaited))

    assert (await awaited([]), await awaited([JOB])) == ([], ["Secret default/source"])


@pytest.mark.parametrize("quote", ['"', "'"])
async def test_paging_counts_distinct_combinations_of_what_is_returned(quote):
    text = f"MATCH (j:Job), (p:Pod) WHERE j.name != {quote}{quote} RETURN j.name SKIP 1 LIMIT 2"
    assert (await ask(MANY, text)).rows == [["o1"], ["o10"]]


async def test_an_order_over_two_chains_connects_them():
    text = "MATCH (j:Job), (p:Pod) RETURN j.name AS a, p.name ORDER BY a + p.name DESC LIMIT 2"
    assert (await ask(MANY, text)).rows == [["o9", "o9"], ["o9", "o8"]]


@pytest.mark.parametrize("seed", range(3))
async def test_deletes_are_those_of_a_naive_evaluators_rows(seed):
    rng = random.Random(seed)
    objects, deleting = random_graph(rng), 0
    for _ in range(30):
        query = Query(rng, objects)
        chosen = rng.sample(list(query.kinds), min(2, len(query.kinds)))
        text = f"{query.text} DELETE {', '.join(chosen)}"
        result, _ = await writes(objects, text, query.namespace)
        found = [row[variable] for row in query.rows() for variable in chosen if row[variable]]
        expected = {(each["kind"], space(each) or "", name(each)) for each in found}
        refs = [each.change.ref for each in result.written]
        assert {(ref.kind.name, ref.namespace, ref.name) for ref in refs} == expected, text
        deleting += bool(expected)
    assert deleting >= 5


def respelt(rng, text, parameters):
    def sometimes(pattern, spell):
        return re.sub(pattern, lambda found: spell(found) if rng.random() < 0.5 else found[0], text)

    def as_parameter(found):
        parameters[f"p{len(parameters)}"] = json.loads(found[0])
        return f"$p{len(parameters) - 1}"

    text = sometimes(r"(?<= )(\S+) = NULL", lambda found: f"{found[1]} IS NULL")
    text = sometimes(r" != ", lambda found: " <> ")
    text = sometimes(
        r"\b(v\d+\.metadata)\.(?!labels.app = .new|annot)", lambda found: f"({found[1]})."
    )
    text = sometimes(r"\.labels\.app\b", lambda found: '.labels["app"]')
    text = sometimes(r"\b(v\d+|spec|name)\b(?![:\"])", lambda found: f"`{found[0]}`")
    text = sometimes(r'(?<!\[)"[\w-]+"', as_parameter)
    text = sometimes(r'(?<=[=<>] )("[\w-]+"|\d)(?![\w.])', lambda found: f"({found[0]})")
    return sometimes(r'"([\w-]*)"', lambda found: f"'{found[1]}'")


ENDINGS = [
    "RETURN #.metadata.namespace AS a, @.name AS b",
    "RETURN #.metadata.labels.app AS a ORDER BY #.name DESC SKIP 1 LIMIT 2",
    "RETURN #.name AS a, COUNT{@} AS b LIMIT 3",
    "DELETE #, @",
    'SET #.metadata.labels.app = "new", @.metadata.annotations.ttl = duration("P1D")',
    'CREATE (c:ConfigMap {name: "made"}) RETURN c.name AS a, #.name AS b',
]


@pytest.mark.parametrize("seed", range(3))
async def test_respelling_changes_neither_result_nor_writes(seed):
    rng = random.Random(seed)
    objects, changed, matched = random_graph(rng), 0, 0
    for ending in ENDINGS * 5:
        query, parameters = Query(rng, objects, one_match=rng.random() < 0.7), {}
        first, *_, last = list(query.kinds) * 2
        where = re.sub(r"NOT (v[\w.]+) = (?=[\"\dv])", r"\1 != ", query.text)
        text = f"{where} {ending.replace('#', first).replace('@', last)}"
        other = respelt(rng, text, parameters)
        outcomes = []
        for each in (text, other):
            result, written = await writes(objects, each, query.namespace, parameters=parameters)
            outcomes.append((result.data, result.rows, len(result.notices), written))
        assert outcomes[0] == outcomes[1], (text, other)
        changed, matched = changed + (other != text), matched + result.matched
    assert changed >= 25
    assert matched >= 5
