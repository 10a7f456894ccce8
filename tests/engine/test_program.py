"""What a Program tells of its statement, without running it."""

from dataclasses import FrozenInstanceError

import pytest

from kubewright.engine.compile.compiler import compile_statement, parse
from kubewright.language.syntax.statement import Dialect
from tests.harness.offline import checked_files


async def program(text):
    """In a rule on Pods, where the text names `self`."""
    reader, in_rule = checked_files([]), "self" in text
    pods = (await reader.catalog()).resolve("pods") if in_rule else None
    (statement,) = parse(text, Dialect.RECONCILE if in_rule else Dialect.QUERY)
    return await compile_statement(statement, reader, watched_kind=pods)


async def test_reads_have_their_kind_namespace_name_and_fields():
    found = await program(
        'MATCH (c:cm {namespace: "a", name: "b"}), (p:Pod) WHERE NOT (:Node)->(p) '
        "RETURN c.data.key AS key, p.name"
    )
    assert [(each.kind.name, each.namespace, each.name) for each in found.reads] == [
        ("ConfigMap", "a", "b"),
        ("Pod", None, None),
        ("Node", "", None),
    ]
    assert found.reads[0].fields.reaches("data", "key")
    assert not found.reads[0].fields.reaches("data", "other")
    assert (found.columns, found.named_namespaces) == (["key", "p.name"], {"a"})
    with pytest.raises(FrozenInstanceError):
        found.writes = ()


@pytest.mark.parametrize(
    ("text", "writes"),
    [
        ("MATCH (p:Pod) RETURN p", []),
        ("MATCH (p:Pod), (j:Job) REMOVE p.spec.hostname DELETE j", ["SET Pod", "DELETE Job"]),
        ("MATCH (p:Pod), (j:Job) WITH collect(j) AS js UNWIND js AS x DELETE x", ["DELETE Job"]),
        ("MATCH (p:Pod) WITH {a: p} AS m WITH m.a AS x DELETE x", ["DELETE Pod"]),
        ('KEEP self.metadata.labels.a = "b"', ["KEEP Pod"]),
        ('CREATE (a:Namespace), (:cm {name: "b"})', ["CREATE Namespace a", "CREATE ConfigMap b"]),
        ("MERGE (n:Namespace {metadata: {name: self.name}})", ["MERGE Namespace"]),
        ("MATCH (d:Deployment) CREATE (d)->(s:Service)", ["CREATE Service"]),
    ],
)
async def test_writes_have_their_verb_kind_and_fixed_name(text, writes):
    found = (await program(text)).writes
    assert [f"{verb} {kind.name} {name or ''}".strip() for verb, kind, name in found] == writes


FLAGS = {
    "clock": "uses_clock",
    "random": "uses_randomness",
    "watched": "uses_watched",
    "others": "reads_other_objects",
    "any": "matches_any_kind",
    "sensitive": "sensitive",
    "computes": "computes_with_sensitive",
}


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("RETURN self.name", "watched"),
        ('RETURN self.metadata.creationTimestamp < duration("1h")', "clock watched"),
        ("RETURN datetime()", "clock"),
        ("RETURN randomToken(9)", "random sensitive"),
        ("MATCH (self)->(x) RETURN x.name", "watched others any"),
        ("MATCH (s:Secret) RETURN s.name", "others"),
        ("MATCH (s:Secret) RETURN s", "others sensitive"),
        ("MATCH (s:Secret) CREATE (c:cm {data: s.data})", "others sensitive"),
        ("MATCH (s:Secret) CREATE (c:cm {name: s.data.a})", "others sensitive computes"),
        ("MATCH (s:Secret), (c:cm) SET c.data[s.data.a] = 1", "others sensitive computes"),
        ("MATCH (s:Secret) RETURN toLower(s.data.a)", "others sensitive computes"),
    ],
)
async def test_what_it_depends_on_and_must_hide(text, flags):
    found = await program(text)
    assert [flag for flag, name in FLAGS.items() if getattr(found, name)] == flags.split()


@pytest.mark.parametrize(
    ("text", "alone"),
    [
        ("DELETE self", True),
        ('MATCH (p:Pod) WHERE p.status.phase = "Failed" DELETE p', True),
        ("MATCH (p:Pod), (j:Job) DELETE p", False),
        ("MATCH (p:Pod) WHERE NOT (p)->(:Job) DELETE p", False),
        ("MATCH (p:Pod) WITH p LIMIT 1 DELETE p", False),
    ],
)
async def test_whether_a_delete_follows_from_its_object_alone(text, alone):
    assert (await program(text)).deletes_rest_on_target is alone
