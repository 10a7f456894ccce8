import pytest

from kubewright.engine.compile.compiler import compile_statement, parse
from kubewright.engine.execute.decision import Decision, Inputs
from kubewright.language.syntax.source import QueryError
from kubewright.language.syntax.statement import Dialect
from kubewright.model.limits.pacing import run_paced
from tests.harness.offline import files, obj

TRICKY = "\"}) DELETE p; // it's {{$.kind}} \\n\n"
PORTS = [{"name": "http", "port": 80}, {"name": "tls", "port": 443}, {"port": 1000000}]
SPEC = {"text": TRICKY, "ports": PORTS, "n": "3", "code": "007", "of": "Secret", "empty": ""}
WATCHED = obj("Widget", "default/w", {"a.b/c": "d"}, spec=SPEC)


async def rows(text):
    """From a watched object that holds only the fields that the program asked for."""
    reader = files([WATCHED, obj("Secret", "w", {"n": "3"}), obj("Secret", "other/w")])
    kind = (await reader.catalog()).resolve("Widget")
    program = await compile_statement(parse(text, Dialect.HANDLER)[0], reader, (), kind, WATCHED)
    decision = Decision(program, reader, Inputs(), program.fields_of(kind).project(WATCHED))
    await run_paced(decision.decide)
    return (await run_paced(lambda: decision.result({}))).rows


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ('"{{$.spec.text}}"', TRICKY),
        ("{{ $.spec.text }}", TRICKY),
        ('"a-{{$.metadata.name}}-{{$.spec.ports[2].port}}"', "a-w-1000000"),
        ("{{$.spec.ports[0]}}", PORTS[0]),
        ('"{{$.spec.ports[0]}}"', '{"name":"http","port":80}'),
        ("{{$.spec.ports[-1].port}}", 1000000),
        ("{{$.spec.ports[*].name}}", ["http", "tls"]),
        ("{{$.spec.ports[:1].port}}", [80]),
        ('"{{$.spec.ports[?(@.name == "tls")].port}}"', "443"),
        ("{{$.spec.ports[?(@.port > 80 && @.name)].name}}", "tls"),
        ("{{$.spec.ports[?(@.name =~ /^H/i || @.port == 443)].port}}", [80, 443]),
        ("{{$.metadata.labels['a.b/c']}}", "d"),
        (r"{{$.metadata.labels.a\.b/c}}", "d"),
        ("[{{$.spec.n}}, {{$.spec.code}}, '{{$.spec.n}}']", [3, "007", "3"]),
        ("{k: {{$.kind}}}", {"k": "Widget"}),
    ],
)
async def test_a_template_is_data(template, value):
    assert await rows(f"RETURN {template} AS v") == [[value]]


@pytest.mark.parametrize(
    ("match", "found"),
    [
        ("(s:{{$.spec.of}} {name: {{$.metadata.name}}})", 1),
        ("(s:Secret {n: {{$.spec.n}}})", 1),
        ('(s:Secret {name: "{{$.spec.text}}"})', 0),
        ('(s:Secret {namespace: "{{$.spec.empty}}"})', 0),
        ('(s:Secret {name: "{{$.spec.empty}}"})', 0),
        ("(s:Secret) WHERE s.metadata.labels.{{$.metadata.name}} = NULL", 1),
    ],
)
async def test_a_template_may_pick_objects(match, found):
    assert len(await rows(f"MATCH {match} RETURN s.name")) == found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('MATCH (s:Secret {name: "{{$.spec.absent}}"}) DELETE s', r"has no \$.spec.absent"),
        ("MATCH (s:{{$.spec.text}}) DELETE s", "only a valid name"),
        ("MATCH (s:Secret) SET s.data.{{$.spec.text}} = 1", "only a valid name"),
    ],
)
async def test_a_template_that_is_missing_or_no_name_is_an_error(text, message):
    with pytest.raises(QueryError, match=message):
        await rows(text)
