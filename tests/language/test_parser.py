import random
import re
from contextlib import suppress

import pytest

from kubewright.engine.compile.compiler import parse
from kubewright.language.syntax.nodes import variables_in
from kubewright.language.syntax.source import QueryError
from kubewright.language.syntax.statement import Dialect
from kubewright.model.errors import KubewrightError
from tests.engine.generated import random_graph
from tests.harness.offline import files, previewing, run

CYPHERNETES = r"""
match (p:pod) Where p.a = 1, NOT p.b != "x" and p.c =~ "\d" return p.name As n order by n desc
MATCH (p:Pod) /* ; */ RETURN p, COUNT{p}, sum{p.a[*].b} OFFSET 1 LIMIT 2; // done
MATCH (p:Pod) RETURN p.a[0].b ORDER BY p.c ASC, p.d LIMIT 0 SKIP 1
MATCH (a:rs)<-(b:Pod)--(c:svc)-[r:T {a: 1}]->(d:ing)<-[q:U]-(:Secret)->[r:T]->() RETURN a
MATCH (p:Pod {name: "a", app: "b", "acme.io/c": 1, metadata: {namespace: ""}}) DELETE p
MATCH (e:events.events.k8s.io), (s:core.secrets) WHERE e.count > -1 AND e.a = s.limit RETURN e.order
MATCH (s:Secret) WHERE NOT (s)->(:Pod {app: "a"})->(:rs) AND NOT EXISTS(s.a) DELETE s
MATCH (j:Job) WHERE j.t < datetime() - duration("P2D"), j.u > duration("PT1H") DELETE j
MATCH (d:deploy) SET d.a\.b/c-d = NULL AND d.e = {f: [1.5, TRUE]}, d.g[*].h = "i" RETURN d
MATCH (d:deploy) CREATE (d)->(s:Service {"spec": {"a": null}}) RETURN s
IN prod-1, "arn:aws:eks/a" CREATE (c:ConfigMap {name: "a"})
""".strip().splitlines()
ADDITIONS = """
MATCH (p:Pod) WHERE p.a = 1 OR p.b = 2 RETURN p
MATCH (p:Pod) WHERE (p.a = 1) RETURN p
MATCH (p:Pod) WHERE p.a = 'x' RETURN p
MATCH (p:Pod) WHERE p.a IS NULL RETURN p
MATCH (p:Pod) WHERE p["a"] = 1 RETURN p
MATCH (p:Pod {name: $n}) RETURN p
MATCH (p:Pod) MATCH (s:svc) RETURN p
MATCH (p:Pod) OPTIONAL MATCH (p)-->(s:svc) WITH p, count(s) AS n WHERE n > 1 RETURN * LIMIT 1 + 1
MATCH (p:Pod) UNWIND p.spec.volumes AS v RETURN DISTINCT CASE WHEN v.a IN [1] THEN 2 END AS c
MATCH (p:Pod) WHERE any(v IN p.a WHERE v STARTS WITH "a") RETURN [v IN p.b | toLower(v)] AS l
MATCH (p:Pod) REMOVE p.a
MATCH (p:Pod) SET p.a = p.b
MERGE (c:ConfigMap {name: "a"})
""".strip().splitlines()


@pytest.mark.parametrize("text", CYPHERNETES + ADDITIONS)
def test_cyphernetes_syntax_and_the_additions_parse(text):
    statements = parse(f"RETURN ('another') AS a; {text}")
    assert [each.span.text for each in statements[1:]] == [text.removesuffix("; // done")]


def test_statements_are_split_by_token():
    text = '\ufeff// it\'s; one\r\nRETURN ";" AS a; /* ; */ ;\r\nRETURN 2 // two\rAS b;'
    assert [each.tree.returns.items[0].column for each in parse(text)] == ["a", "b"]
    assert parse("/* nothing */ // at all") == []


NEW_WORDS = """
all any none case when then else end distinct explain is keep merge optional or remove starts ends
unwind with count sum size
"""


@pytest.mark.parametrize("word", NEW_WORDS.split())
def test_a_new_keyword_may_still_be_a_variable(word):
    for form in (
        'MATCH (@:Pod)->(s:svc) WHERE @.@ = "a" AND NOT (@)->(:cm) RETURN @, @.a AS @ ORDER BY @',
        "MATCH (@:Pod) WHERE EXISTS(@.a) SET @.a = 1, @.b = 2 AND @.c = 3 RETURN COUNT{@}",
        "MATCH (@:Pod {@: 1}) DELETE @",
    ):
        assert word in variables_in(parse(form.replace("@", word))[0].tree)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MATCH (p:Pod)^", "the statement does nothing"),
        ("MATCH ^(:Pod) RETURN 1", "needs a variable"),
        ("MATCH ^(p) RETURN p", "needs a kind"),
        ("MATCH (p:Pod)->(a)->^(b) RETURN p", "needs a kind"),
        ("MATCH (pod:Pod)\nWHERE ^pdo.a = 1 DELETE pod", "unknown variable pdo; did you mean pod?"),
        ("MATCH (p:Pod) DELETE ^P", "unknown variable P"),
        ("MATCH (p:Pod) WHERE NOT (p)->(^s:svc) DELETE p", "unknown variable s"),
        ("MATCH (p:Pod) WHERE ^(:rs)->(:Pod) DELETE p", "must name a bound variable"),
        ("MATCH (p:Pod) WITH p.a AS a RETURN ^p", "unknown variable p"),
        ("MATCH (p:Pod) WITH COUNT{p} AS n WHERE ^p.a = 1 RETURN n", "unknown variable p"),
        ("MATCH (p:Pod) RETURN COUNT{p} + ^p.a AS n", "varies within a group"),
        ("MATCH (p:Pod) WHERE ^count(p) > 1 RETURN p", "an aggregate belongs"),
        ("MATCH (p:Pod) DELETE p RETURN 1 AS a, ^2 AS a", "two columns named a"),
        ("MATCH (p:Pod) ^RETRUN p", "did you mean RETURN?"),
        ("MATCH (p:Pod) RETURN ^toLowr(p.a)", "did you mean toLower?"),
        ("MATCH (p:Pod) RETURN p ^/* open", "never closed"),
        ('MATCH (p:Pod) WHERE p.a = ^"open', "never closed"),
        ("MATCH (p:Pod) WHERE p.a = ^“a” RETURN p", "typographic quote"),
        ('MATCH (p:Pod) WHERE p.a =~ ^"(?=a)" RETURN p', "not an RE2"),
        ('MATCH (p:Pod) SET ^p.metadata.name = "a"', "identifies the object"),
        ("MATCH (p:Pod) SET p.a ^> 1", "unexpected '>'"),
        ("MATCH (p:Pod) ^KEEP p.a = 1", "only in a rule's reconcile"),
        ("MATCH (p:Pod), (s:svc) CREATE ^(p)->(s)", "one new node"),
        ("MATCH (p:Pod) RETURN p LIMIT ^-1", "whole number"),
        ("WITH 2 AS n RETURN ^n-1", "put spaces around"),
        ("RETURN ^self.name", "a query has none"),
        ('RETURN "^\udcff"', "not valid UTF-8"),
    ],
)
def test_an_error_points_at_the_fault(text, message):
    before = text.partition("^")[0].split("\n")
    with pytest.raises(QueryError) as raised:
        parse(text.replace("^", ""))
    error = raised.value
    assert message in error.message
    assert (error.line, error.column) == (len(before), len(before[-1]) + 1)
    assert str(error).splitlines()[-1].index("^") == error.column + 1


@pytest.mark.parametrize(
    ("dialect", "text", "message"),
    [
        (Dialect.RECONCILE, "MERGE (s:Secret {a: randomToken(9)})", "use it in CREATE"),
        (Dialect.RECONCILE, "KEEP self.a[0] = 1", "not elements of lists"),
        (Dialect.SCHEDULE, "KEEP self.a = 1", "only in a rule's reconcile"),
        (Dialect.HANDLER, "IN a DELETE self", "not in a rule"),
        (Dialect.HANDLER, "SET self.a = $b", "no parameters"),
        (Dialect.HANDLER, "SET self.a = [self IN [1]]", "already bound"),
        (Dialect.HANDLER, "MATCH ({{$.a}}:Pod) RETURN 1", "cannot name a variable"),
        (Dialect.HANDLER, "SET self.a = {{$.a b}}", "not a JSONPath"),
        (Dialect.QUERY, "RETURN {{$.a}}", "only in a rule"),
    ],
)
def test_a_dialect_refuses_what_it_cannot_do(dialect, text, message):
    with pytest.raises(QueryError, match=message):
        parse(text, dialect)


def test_self_outlasts_with_unless_a_handler_binds_it():
    assert parse("WITH 1 AS n SET self.a = n", Dialect.RECONCILE)[0].watched_variable
    assert not parse("MATCH (self:Pod) DELETE self", Dialect.HANDLER)[0].watched_variable


SAMPLES = [re.findall(r'"[^"]*"|\w+|\s+|.', text) for text in CYPHERNETES + ADDITIONS]
TOKENS = sorted({token for sample in SAMPLES for token in sample})
TOKENS += ["{{$.a}}", "{{$", "}}", "self", "`", "\\", "\n", "\0", "é", "٣", "\ue000", "1e999", "'"]


def mutated(rng):
    if rng.random() < 0.1:
        return " ".join(rng.choices(TOKENS, k=rng.randrange(12)))
    tokens = list(rng.choice(SAMPLES))
    for _ in range(rng.choice([1, 1, 2])):
        at, donor = rng.randrange(len(tokens)), rng.choice(SAMPLES)
        start = rng.randrange(len(donor))
        new = rng.choice([[], [rng.choice(TOKENS)], [rng.choice(tokens)], donor[start : start + 6]])
        tokens[at : at + rng.randrange(3)] = new
    return "".join(tokens)


@pytest.mark.parametrize("seed", range(3))
async def test_any_text_parses_or_gives_a_located_error(seed):
    rng = random.Random(seed)
    reader, parsed = files(random_graph(rng)), 0
    for _ in range(400):
        text, dialect = mutated(rng), rng.choice([Dialect.QUERY, Dialect.QUERY, *Dialect])
        try:
            statements = parse(text, dialect)
        except QueryError as error:
            assert 1 <= error.column <= len(text.split("\n")[error.line - 1]) + 1, text
            continue
        if statements and dialect is Dialect.QUERY:
            parsed += 1
            with suppress(KubewrightError):
                await run(previewing(lambda: reader)[0], text, "shop", parameters={"n": "web"})
    assert parsed > 10


def test_each_step_of_a_path_knows_where_it_is_written():
    (statement,) = parse('MATCH (p:Pod) RETURN p.a. `b c`[0]["d"][*]')
    spans = statement.tree.returns.items[0].expr.spans
    assert [span.text for span in spans] == ["a", "`b c`", "[0]", '["d"]', "[*]"]
