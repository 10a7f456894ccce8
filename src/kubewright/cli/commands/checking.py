"""Finds the faults in queries and rules that show without a cluster."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias

from kubewright.cli.input.manifest_files import read_manifests
from kubewright.cli.input.unknown_kinds import cause_of, check_assuming_kinds
from kubewright.cli.output.terminal import Style, say, say_error
from kubewright.engine.compile.compiler import find_errors
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.kube.manifests import FileReader, Manifest, manifests_in, read_text
from kubewright.kube.manifests.documents import origin_of
from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import KubewrightError
from kubewright.model.kinds import Kind
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.api import RULES, STATEMENT_FIELDS
from kubewright.operators.dynamic.rule import dialect_of, prepare
from kubewright.operators.dynamic.rule_files import is_rule, target_of, where, with_caret

_Errors: TypeAlias = dict[str, KubewrightError]
"""By the text to show for each."""

_MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")
_LOOKS_LIKE_A_MANIFEST = re.compile(r"\A\s*\{|^apiVersion\s*:", re.MULTILINE)


async def check_files(paths: Sequence[str], custom: Sequence[CustomRelationship]) -> bool:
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

    async def check_query(text: str, reader: Reader) -> _Errors:
        return {str(error): error for error in await find_errors(text, reader, custom)}

    async def check_rule(manifest: Manifest, reader: Reader) -> _Errors:
        try:
            target = target_of(manifest, "default")
            rules = await prepare(target, reader, custom)
        except KubewrightError as error:
            if not cause_of(error, QueryError):
                return {with_caret(error): error}
        else:
            for warning in rules[0].warnings:
                say(f"warning: {where(manifest)}: {warning}", Style.YELLOW)
            return {}
        spec, kinds = target.spec.to_dict(), list[Kind | None]()
        for spelling in target.spellings or [RULES.resource]:
            with suppress(KubewrightError):
                kinds.append((await reader.catalog()).resolve(spelling))
        return {
            f"{field}: {error}": error
            for field in filter(spec.get, STATEMENT_FIELDS)
            for kind in kinds or [None]
            for error in await find_errors(spec[field], reader, custom, dialect_of(field), kind)
        }

    checks = [(name, partial(check_query, text)) for name, text in queries.items()]
    checks += [(where(rule), partial(check_rule, rule)) for rule in rules]
    reader = FileReader(manifests, "")
    return all([await _passes(what, check, reader) for what, check in checks])


async def _passes(what: str, check: Callable[[Reader], Awaitable[_Errors]], files: Reader) -> bool:
    faults, assumed = await check_assuming_kinds(check, files)
    for spelling in assumed:
        hint = "add its CRD to the files to check its fields and relationships too"
        say(f"warning: {what}: {spelling} is not a built-in kind; {hint}", Style.YELLOW)
    for text in faults:
        say_error(f"{what}: {text}")
    if not faults:
        say(f"ok: {what}")
    return not faults
