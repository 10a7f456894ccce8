"""The compiler finds all of a query's errors, and none that only follows from another."""

import random

import pytest

from kubewright.engine.compile.compiler import MAX_ERRORS, compile_statement, find_errors, parse
from kubewright.language.syntax.source import QueryError
from tests.harness.offline import checked_files
from tests.language.test_parser import mutated


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (p:Pod) RETURN p.name",
        'MATCH (p:Pod) WHERE p.^sepc.a.b = 1 AND p.status.phase IN [^"Faild", ^"Runing"] RETURN ^q',
        "MATCH (p:Pod) RETURN ^toLowr(p.^nmae), ^size(1, 2), ^count(p, p), ^1e999",
        "MATCH (p:Pod) RETURN count(p) + ^cuont(p)",
        "MATCH (pdo:Pod) WHERE ^pod.name = 1 RETURN pod.name, pod.spec",
        "MATCH (d:^Deploymnet)->(x), (p:Pod) WHERE d.a = x.b RETURN p.^c",
        "MATCH (d:^Deploymnet) CREATE (d)->(s:Service {^sepc: {a: 1}})",
        'MATCH ^(d:Deployment)->(p:Pod {name: "a", ^name: "b"}) RETURN d.^a, p.^b',
        "MATCH ^(pPod) WHERE p.name = 1 RETURN p",
        "MATCH (p:Pod {name: ^q.name}) RETURN q",
        "MATCH (p:Pod) WITH ^p.name RETURN p.name",
        "MATCH (p:Pod) CREATE (^q)->(s:Service) RETURN s",
        "RETURN 1 < ^a < 2; RETURN ^a",
        "MATCH (p:Pod) ^RETRUN q; RETURN a",
    ],
)
async def test_there_is_one_error_at_each_mark(text):
    marks = [at - text[:at].count("^") + 1 for at, each in enumerate(text) if each == "^"]
    errors = await find_errors(text.replace("^", ""), checked_files([]))
    assert [error.column for error in errors] == marks


async def test_errors_stop_at_the_limit():
    text = "MATCH (p:Pod) RETURN " + ", ".join(f"p.a{n}" for n in range(3 * MAX_ERRORS))
    assert len(await find_errors(text, checked_files([]))) == MAX_ERRORS


async def first_error(text, reader):
    try:
        for statement in parse(text):
            await compile_statement(statement, reader)
    except QueryError as error:
        return str(error)
    return None


async def test_the_error_that_stops_any_text_is_among_those_found():
    rng, reader = random.Random(0), checked_files([])
    for _ in range(400):
        text = mutated(rng)
        found = list(map(str, await find_errors(text, reader)))
        first = await first_error(text, reader)
        assert first in found if first else not found, text
