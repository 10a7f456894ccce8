"""Misspells each field in each query of the manual and the examples, in a seeded way."""

import random
import re
from pathlib import Path

import pytest

from kubewright.engine.compile.compiler import check_ahead, parse
from kubewright.kube.api.live import LiveReader
from kubewright.kube.manifests import FileReader, manifests_in
from kubewright.language.editor.tokens import tokens
from kubewright.language.syntax.source import QueryError
from kubewright.operators.dynamic.api import QUERY_FIELDS, DynamicOperator
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.rule import RuleTarget, prepare
from tests.engine.helpers import live
from tests.engine.test_docs import QUERIES, RECIPES
from tests.harness.offline import run
from tests.harness.server import connect
from tests.manual.pages import PAGES

ROOT = Path(__file__).parents[2]
IN_RULE = re.compile(r"\bself\b|\{\{\s*\$")
# Below these, Kubernetes allows any key. A node's own map holds labels.
OPEN = {"labels", "annotations", "data", "stringData", "limits", "requests", "hard", "matchLabels"}
OPEN |= {"selector", "default", "defaultRequest"}

TEXTS = [*QUERIES.values(), *(text for (text,) in RECIPES.values())]
TEXTS += [
    text
    for page in PAGES
    for text in re.findall(r"'(MATCH \([^']*(?:RETURN|SET|DELETE) [^']*)'", page.read_text())
]
MANIFESTS = [
    manifest
    for text in (
        *(e.read_text() for e in sorted(ROOT.glob("examples/**/*.yaml")) if ".test" not in e.name),
        *(
            block
            for page in PAGES
            for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.M | re.S)
            if "kind: DynamicOperator" in block
        ),
    )
    for manifest in manifests_in(text, "example")
]
RULES = [each.obj for each in MANIFESTS if each.obj["kind"] == "DynamicOperator"]
RULES += [
    {"metadata": {"name": "manual"}, "spec": {"resourceKind": "deployments", "reconcile": text}}
    for text in TEXTS
    if IN_RULE.search(text)
]


def misspelt(word, rng):
    at = rng.randrange(1, len(word))
    swapped = word[: at - 1] + word[at] + word[at - 1] + word[at + 1 :]
    ways = [word[:at] + word[at + 1 :], word[:at] + word[at] + word[at:], swapped]
    return rng.choice([each for each in [*ways, word[0].swapcase() + word[1:]] if each != word])


def fields_in(text):
    """The offset and word of each field, in paths, templates and the maps of new objects, and
    whether the text shows it to lie in an open part. This knows no schema."""
    found = [token for token, _ in tokens(text) if token.lastgroup != "comment"]
    roles = {token.start(): role for token, role in tokens(text)}
    path, maps, stating = [], [], False
    for before, token, after in zip([None, *found], found, [*found[1:], None], strict=False):
        word = token[0]
        if token.lastgroup == "string":
            for template in re.finditer(r"\{\{\s*\$([\w.]+)", word):
                for step in re.finditer(r"\w+", template[1]):
                    above = set(template[1][: step.start()].split("."))
                    yield (
                        token.start() + template.start(1) + step.start(),
                        step[0],
                        bool(above & OPEN),
                    )
        elif roles[token.start()] == "field":
            yield token.start(), word, bool(OPEN & set(path))
            path.append(word)
        elif word == "{":
            maps.append(path[-1] if path else "")
        elif word == "}":
            maps.pop()
        elif token.lastgroup == "word":
            stating = word in ("CREATE", "MERGE") or (stating and bool(maps or not word.isupper()))
            if maps and after and after[0] == ":" and before[0] in "{," and stating:
                yield token.start(), word, bool(OPEN & set(maps))
            path = [word]


def misspellings(text, seed):
    rng = random.Random(f"{seed} {text}")
    for at, word, is_open in fields_in(text):
        if len(word) > 1 and word.isalnum() and not is_open:
            yield at, text[:at] + misspelt(word, rng) + text[at + len(word) :]


def offset_of(error, text):
    return sum(map(len, text.splitlines(keepends=True)[: error.line - 1])) + error.column - 1


async def test_a_misspelt_query_is_refused_at_the_typo_and_writes_nothing(world):
    user, refused = "typist", 0
    async with connect(world.kubeconfig_for(user, ["system:masters"])) as client:
        for text in (each for each in TEXTS if not IN_RULE.search(each)):
            parameters = dict.fromkeys(re.findall(r"\$(\w+)", text), "web")
            for at, wrong in misspellings(text, seed=1):
                with pytest.raises(QueryError) as raised:
                    await check_ahead(parse(wrong), LiveReader(client), parameters=parameters)
                    await run(live(client), wrong, "shop", parameters=parameters)
                assert offset_of(raised.value, wrong) == at, wrong
                refused += 1
    assert refused > 150
    assert {each.verb for each in world.requests(user)} == {"get"}


async def test_a_misspelt_rule_is_refused_at_the_typo():
    reader, refused, accepted = FileReader(MANIFESTS, ""), 0, []

    async def compile_rule(rule, **queries):
        metadata = {"name": rule["metadata"]["name"], "namespace": "default"}
        resource = DynamicOperator.from_dict({"metadata": metadata, "spec": rule["spec"] | queries})
        return await prepare(RuleTarget(resource), reader, ())

    assert len(RULES) > 14
    for rule in RULES:
        await compile_rule(rule)
        for field in rule["spec"].keys() & set(QUERY_FIELDS):
            for at, wrong in misspellings(rule["spec"][field], seed=1):
                try:
                    await compile_rule(rule, **{field: wrong})
                except Problem as problem:
                    assert problem.reason == "InvalidQuery", wrong
                    assert offset_of(problem.__cause__, wrong) == at, (wrong, problem)
                    refused += 1
                else:
                    accepted.append(wrong[max(0, at - 20) : at + 20])
    assert accepted == []
    assert refused > 200
