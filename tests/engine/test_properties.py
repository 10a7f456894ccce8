import json
import random
from collections import Counter
from dataclasses import replace

import pytest
from msgspec import structs

from kubewright.engine.compile.compiler import compile_statement, parse
from kubewright.engine.execute.decision import Decision, Inputs
from kubewright.engine.execute.tables import StepCandidates
from kubewright.engine.relationships.registry import Relationships
from kubewright.engine.session import Session
from kubewright.kube.api.live import LiveReader
from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import KubewrightError
from kubewright.model.fields import EVERYTHING
from kubewright.model.limits.pacing import run_paced, wait
from kubewright.model.objects import key_of
from kubewright.model.reader import ListTable, Selection
from kubewright.runtime.cache.caches import Caches
from tests.engine.generated import KINDS, Query, name, random_graph, space
from tests.engine.generated_paths import PATH_FORMS, Graph
from tests.harness.offline import AnyFields, files, previewing, run


class Pruning:
    """Gives only the fields that were asked for, as the server's reader does."""

    def __init__(self, base):
        self.catalog, self.schema, self._open = base.catalog, base.schema, base.open

    async def open(self, selection):
        return ListTable(map(selection.needs.project, (await self._open(selection)).all()))


def over(reader):
    return Session(lambda: AnyFields(reader))


@pytest.mark.parametrize("seed", range(6))
async def test_rows_are_those_of_a_naive_evaluator(seed):
    rng = random.Random(seed)
    objects = random_graph(rng)
    session, matched = over(Pruning(files(objects))), 0
    for _ in range(40):
        query = Query(rng, objects)
        cells = ", ".join(f"{v}.metadata.namespace, {v}.name" for v in query.kinds)
        result = await run(session, f"{query.text} WITH * RETURN {cells}", query.namespace)
        expected = Counter(
            tuple(cell for v in query.kinds for cell in (space(row[v]), name(row[v])))
            for row in query.rows()
        )
        assert Counter(map(tuple, result.rows)) == expected, (query.text, query.namespace)
        matched += bool(expected)
    assert matched >= 5


@pytest.mark.parametrize("seed", range(4))
async def test_paths_subqueries_and_unions_are_those_of_a_naive_evaluator(seed):
    rng = random.Random(seed)
    graph = Graph(rng)
    session, matched = over(Pruning(files(graph.objects))), Counter()
    for _ in range(60):
        namespace = rng.choice(["shop", ""])
        form = rng.choice(PATH_FORMS)
        text, expected = form(rng, graph, namespace)
        try:
            rows = (await run(session, text, namespace)).rows
        except QueryError as error:
            assert "edge leads from" in error.message, text
            continue
        assert Counter(map(str, rows)) == Counter(map(str, expected)), (text, namespace)
        matched[form] += bool(expected)
    assert len(+matched) >= len(PATH_FORMS) - 1


@pytest.mark.parametrize("seed", range(3))
async def test_independent_chains_are_those_of_a_naive_evaluator(seed):
    rng = random.Random(seed)
    objects = random_graph(rng)
    session = over(Pruning(files(objects)))
    for _ in range(40):
        query = Query(rng, objects, one_match=True)
        cells = ", ".join(f"{v}.metadata.namespace AS space" for v in query.kinds)
        data = (await run(session, f"{query.text} RETURN {cells}", query.namespace)).data
        found = {v: [(entry["space"] or "", entry["name"]) for entry in data[v]] for v in data}
        assert found == query.sets(), (query.text, query.namespace)


# Each reads `#` in some way that pruning must follow, and none reads what a controller changes.
ENDINGS = [
    "RETURN #.spec, #.metadata.labels",
    "RETURN #.spec.containers[*].resources.limits.memory, #.spec.ports[0], COUNT{#}",
    "RETURN SUM{#.spec.containers[*].resources.requests.cpu} ORDER BY #.spec.replicas DESC",
    "RETURN size(#.spec.volumes) AS n, keys(#.spec) AS k, #.spec.volumes[1] IS NULL AS one",
    "RETURN DISTINCT #.spec.containers.image",
    "WITH DISTINCT #.spec.selector AS s RETURN count(*) AS n",
    "WITH #.metadata.labels AS l, COUNT{#} AS n RETURN n",
    "WITH #.spec AS s, #.name AS n ORDER BY s DESC LIMIT 2 RETURN n",
    "UNWIND #.spec.containers AS c RETURN c.name, c.envFrom[*].secretRef.name AS secrets",
    "WITH collect(#) AS each RETURN [x IN each WHERE x.spec.replicas > 0 | x.spec.selector] AS s",
    "WITH coalesce(#.spec.template, #) AS p RETURN p.spec.containers[0].image AS image",
    "WITH CASE WHEN #.spec.replicas = 1 THEN #.spec ELSE #.metadata END AS x RETURN x.selector",
    'WITH {o: #.spec} AS m, "selec" + "tor" AS key RETURN m.o[key] AS x',
    'WITH # WHERE #.spec.containers CONTAINS "latest" RETURN hash(#.spec) AS h',
    "WITH [#.spec] + #.spec.containers AS parts RETURN parts.name, parts[-1].resources",
    "RETURN count(DISTINCT #.spec.containers) AS n, max(#.spec.volumes).name AS last",
    'RETURN containers(#).image, podSpec(#).volumes, condition(#, "Ready") IS NULL AS none',
    "RETURN size(containers(#)) AS n, last(#.spec.ports).port, #.spec.volumes[1..].name AS rest",
    "WITH #.spec AS s RETURN s{.replicas, .selector} AS some, s{.*}.containers AS every",
    "RETURN reduce(t = #.spec, k IN [1, 2] | coalesce(t.template, t.spec)).containers AS deep",
    "RETURN reduce(t = null, x IN [#, #] | CASE WHEN t IS NULL THEN x ELSE t.spec END) AS s",
    "MATCH route = (#)-[:OWNS*0..]-(y) RETURN [n IN nodes(route) | n.spec.selector] AS s, route",
    "MATCH (#)-[r:OWNS]-(y) WITH {r: r} AS m RETURN startNode(m.r).spec, m.r.fields",
    "RETURN COLLECT { MATCH (#)-[:OWNS*]-(y) RETURN y.spec }.replicas AS sizes",
    "CALL (#) { RETURN #.spec.selector AS s UNION RETURN #.metadata.labels AS s } RETURN s.app",
]


async def test_the_live_cached_and_file_readers_agree(world, world_client):
    dump = world.kubectl("get", ",".join(KINDS), "--all-namespaces", "--output=json").stdout
    whole = files(json.loads(dump)["items"])
    rng, matched = random.Random(1), 0
    async with Caches(world_client) as caches:
        for ending in ENDINGS * 3:
            for _ in range(3):  # most random queries find nothing, which proves little
                query = Query(rng, ())
                if (await run(over(whole), f"{query.text} RETURN 1", query.namespace)).matched:
                    break
            text = f"{query.text} {ending.replace('#', rng.choice(list(query.kinds)))}"
            readers = (whole, LiveReader(world_client), caches.reader())
            results = [await run(over(reader), text, query.namespace) for reader in readers]
            assert results[0] == results[1] == results[2], (text, query.namespace)
            matched += results[0].matched
    assert matched > 30


@pytest.mark.parametrize("ending", ENDINGS)
async def test_pruning_never_changes_a_result(world_client, ending):
    class Whole(LiveReader):
        async def open(self, selection):
            return await super().open(structs.replace(selection, fields=EVERYTHING))

    for kind in ("Pod", "Deployment", "Service"):
        text = f"MATCH (o:{kind}) {ending.replace('#', 'o')}"
        pruned = await run(over(LiveReader(world_client)), text, "")
        assert pruned == await run(over(Whole(world_client)), text, "")


async def both_ways(reader):
    """For each rule that relates anything, the pairs that each direction finds."""
    catalog = await reader.catalog()
    program = await compile_statement(parse("RETURN 1 AS n")[0], reader)
    program = replace(program, fields={kind: Selection(kind).fields for kind in catalog})
    tables = Decision(program, reader, Inputs(""), None).tables

    def pairs(follow, near, far):
        source = StepCandidates(tables, Selection(far), "", "")
        starts = wait(reader.open(Selection(near))).all()
        return {(key_of(start), key_of(end)) for start in starts for end in follow(start, source)}

    def compare():
        for rule in Relationships(catalog, reader).all_declared():
            if rule.a.listable and rule.b.listable:
                forward = pairs(rule.forward, rule.a, rule.b)
                backward = {pair[::-1] for pair in pairs(rule.backward, rule.b, rule.a)}
                if forward or backward:
                    yield rule.name, forward, backward

    return await run_paced(lambda: list(compare()))


async def test_a_rule_finds_the_same_pairs_forward_and_backward(world_client):
    graphs = [files(random_graph(random.Random(seed))) for seed in range(5)]
    for reader, least in [(LiveReader(world_client), 40), *((graph, 6) for graph in graphs)]:
        found = await both_ways(reader)
        assert len(found) >= least
        for rule, forward, backward in found:
            assert forward == backward, rule


VALUES = [
    *(
        "null",
        "true",
        "0",
        "-1",
        "9223372036854775807",
        "1e308",
        "0.5",
        '""',
        '"3"',
        '"1Gi"',
        '"("',
    ),
    *('"2030-01-01T00:00:00Z"', '"P999999999999Y"', "[]", "[1, null, [2]]", "{}", "{a: {b: 1}}"),
    *("p", "p.spec", "p.spec.volumes[*].secret", "datetime()", 'duration("7d")', 'quantity("1m")'),
    *('semver("1.2")', 'cidr("::/0")', "[q = (p)--(:Secret) | q]", "{days: 1e308}", '"pods"'),
    *('duration("P999999Y")', 'datetime("0001-01-01T00:00:00Z")', "quantity(1e308)", "$p"),
]
FORMS = [
    *(f"(# {op} #)" for op in ["+", "-", "*", "/", "%", "=", "<", "=~", "IN", "CONTAINS", "OR"]),
    *(f"{f}(#)" for f in ["size", "keys", "toString", "toInteger", "toFloat", "toLower", "hash"]),
    *(f"{f}(#)" for f in ["base64Encode", "base64Decode", "quantity", "datetime", "duration"]),
    *("split(#, #)", "join(#, #)", "replace(#, #, #)", "coalesce(#, #)", "(NOT #)", "-(#)"),
    *("(#)[#]", "(#).hour", "(#)[*].a", "[#, #]", "{a: #}", "[x IN # WHERE # | x]"),
    *("(# ^ #)", "(# XOR #)", "(#)[#..#]", "reduce(t = #, x IN # | t + x)", "COLLECT { RETURN # }"),
    *(f"{f}(#)" for f in ["semver", "cidr", "image", "certificate", "fromJson", "fromYaml", "age"]),
    *(f"{f}(#)" for f in ["toJson", "toYaml", "containers", "abs", "round", "exp", "toBoolean"]),
    *(f"{f}(#)" for f in ["reverse", "head", "length", "properties", "nodes", "sign", "cot"]),
    *(f"{f}(#, #)" for f in ["selects", "regexCapture", "range", "left", "condition", "atan2"]),
    *("can(#, #, #)", 'can(#, "get", #)', "regexReplace(#, #, #)", "substring(#, #, #)"),
    *("all(x IN # WHERE x)", "CASE # WHEN # THEN # END", "randomToken(#)"),
]
USES = [
    *("RETURN # AS a ORDER BY #", "RETURN DISTINCT # AS a LIMIT 2", "WHERE # DELETE p"),
    *(f"RETURN {f}(#) AS a, # AS b" for f in ["sum", "avg", "min", "collect", "stDev"]),
    *("RETURN percentileCont(#, #) AS a", "SET p.spec += #", "WITH # AS n EVICT n"),
    *("UNWIND # AS u SET u.a = # RETURN u", "UNWIND # AS u REMOVE u RETURN u"),
    *("UNWIND # AS u WITH SUM{u.cpu} AS t, SUM{u} AS v RETURN *", "WITH # AS n DELETE n"),
    *("SET p.spec.a = #", "SET p[#] = #", "SET p.metadata = #", "SET p.metadata.labels[#] = #"),
    *("REMOVE p.spec.volumes[#]", "MERGE (:cm {name: #, data: #, metadata: #})"),
    *(
        "CREATE (c:cm {data: {a: #}}) SET c.metadata = # RETURN c",
        "MATCH (s:svc {app: #}) RETURN s",
    ),
    *("MATCH (s:svc {name: #, namespace: #}) RETURN s", "MATCH (s:svc) WHERE s.name = # RETURN s"),
    *("WITH # AS n MATCH (n:Pod)->(s:svc) RETURN s", "CREATE (p)->(s:svc {spec: #}) RETURN s"),
]


@pytest.mark.parametrize("seed", range(2))
async def test_any_value_in_any_place_gives_a_result_or_a_plain_error(seed):
    rng = random.Random(seed)

    def fill(form, depth):
        first, *rest = form.split("#")
        inner = (rng.choice(FORMS if rng.random() < depth else VALUES) for _ in rest)
        return first + "".join(fill(x, depth - 0.3) + y for x, y in zip(inner, rest, strict=True))

    reader, ran = files(random_graph(rng)), 0
    for _ in range(300):
        text = f"MATCH (p:Pod) {fill(rng.choice(USES), 0.5)}"
        try:
            result = await run(previewing(lambda: reader)[0], text, "shop", parameters={"p": [{}]})
        except KubewrightError:
            continue
        except Exception as error:
            raise AssertionError(text) from error
        json.dumps([result.data, [each.after for each in result.written]], allow_nan=False)
        ran += 1
    assert ran > 50
