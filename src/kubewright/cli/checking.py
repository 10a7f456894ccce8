"""Finds the faults in queries and rules that show without a cluster."""

import re
from collections.abc import Awaitable, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from kubewright.cli.rule_files import is_rule, subject_of, where, with_caret
from kubewright.cli.terminal import Style, say, say_error
from kubewright.graph.compiler import make_plan
from kubewright.graph.custom_rules import CustomRule
from kubewright.kube.files import FileReader, Manifest, manifests_in, read_manifests, read_text
from kubewright.kube.files.documents import origin_of
from kubewright.language.parser import parse
from kubewright.model.errors import KubewrightError, UnknownKind
from kubewright.model.kinds import Catalog
from kubewright.operators.dynamic.rule import prepare

_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
_LOOKS_LIKE_A_MANIFEST = re.compile(r"\A\s*\{|^apiVersion\s*:", re.MULTILINE)
_TYPO = 0.85


async def check_files(paths: Sequence[str], custom: Sequence[CustomRule]) -> bool:
    """Tells of every faulty file and rule. CRDs among the files make their kinds known."""
    manifests: list[Manifest] = []
    queries: dict[str, str] = {}
    for path in dict.fromkeys(paths):
        if Path(path).is_dir() or path.lower().endswith(_MANIFEST_SUFFIXES):
            manifests += read_manifests([path])
        elif _LOOKS_LIKE_A_MANIFEST.search(text := read_text(path)):
            manifests += manifests_in(text, origin_of(path))
        else:
            queries[origin_of(path)] = text
    rules = list(filter(is_rule, manifests))
    if not rules and not queries:
        raise KubewrightError("there is no query and no DynamicOperator to check")
    reader = FileReader(manifests, "")
    catalog = await reader.catalog()

    async def check_query(text: str) -> None:
        for statement in parse(text):
            await make_plan(statement, reader, custom)

    async def check_rule(manifest: Manifest) -> None:
        await prepare(subject_of(manifest, "default"), reader, custom)

    passed = [await _passes(name, check_query(text), catalog) for name, text in queries.items()]
    passed += [await _passes(where(rule), check_rule(rule), catalog) for rule in rules]
    return all(passed)


async def _passes(what: str, checking: Awaitable[None], catalog: Catalog) -> bool:
    try:
        await checking
    except KubewrightError as error:
        kind = _unknown_kind(error)
        if kind is None or _is_a_typo(kind, catalog):
            say_error(f"{what}: {with_caret(error)}")
            return False
        hint = "add its CRD to the files to check the kinds and relationships too"
        say(f"warning: {what}: {kind} is not a built-in kind; {hint}", Style.YELLOW)
    say(f"ok: {what}")
    return True


def _unknown_kind(error: BaseException) -> str | None:
    while not isinstance(error, UnknownKind):
        if error.__cause__ is None:
            return None
        error = error.__cause__
    return error.spelling


def _is_a_typo(spelling: str, catalog: Catalog) -> bool:
    """Any other unknown name may well be a CRD's."""
    word = spelling.lower()
    return "." not in word and any(
        sorted(word) == sorted(name) or SequenceMatcher(None, word, name).ratio() >= _TYPO
        for kind in catalog
        for name in (kind.name.lower(), kind.plural)
    )
