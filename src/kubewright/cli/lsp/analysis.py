"""Diagnostics, completion and hover for one file, by offsets in its text."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import yaml

from kubewright.cli.input.unknown_kinds import check_assuming_kinds
from kubewright.cli.lsp.embedded import EmbeddedText, WrittenField, rules_in, whole_file
from kubewright.engine.compile.compiler import find_errors
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.language.editor.hover import describe
from kubewright.language.editor.suggestions import Suggestions, kinds_starting_with, suggest
from kubewright.language.syntax.parser import MAX_QUERY_BYTES
from kubewright.language.syntax.source import QueryError
from kubewright.language.syntax.statement import Dialect
from kubewright.model.errors import KubewrightError, UnknownKind, did_you_mean
from kubewright.model.kinds import Kind
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.api import RULES, SPEC_FIELDS, STATEMENT_FIELDS
from kubewright.operators.dynamic.rule import dialect_of

_KIND_FIELDS = ("resourceKind", "resourceKinds")


class Fault(NamedTuple):
    span: tuple[int, int]
    message: str
    is_error: bool = True


class _FoundQuery(NamedTuple):
    text: EmbeddedText
    dialect: Dialect
    watched: Sequence[EmbeddedText]
    """The spellings of its rule's kinds."""


class FileAnalysis:
    """Of a file of queries, or with `is_yaml` of the rules among its manifests."""

    def __init__(
        self, source: str, reader: Reader, custom: Sequence[CustomRelationship], *, is_yaml: bool
    ) -> None:
        self._reader = reader
        self._custom = custom
        self._specs: list[dict[str, WrittenField]] = []
        self._not_yaml: yaml.YAMLError | None = None
        self._queries = [] if is_yaml else [_FoundQuery(whole_file(source), Dialect.QUERY, ())]
        if is_yaml and RULES.name.lower() in source.lower() and len(source) <= MAX_QUERY_BYTES:
            self._specs, self._not_yaml = rules_in(source)
        for spec in self._specs:
            self._queries += (
                _FoundQuery(text, dialect_of(field), list(_texts(spec, _KIND_FIELDS)))
                for field in STATEMENT_FIELDS
                for text in _texts(spec, [field])
            )

    async def faults(self) -> list[Fault]:
        found, catalog = [], await self._reader.catalog()
        if isinstance(self._not_yaml, yaml.MarkedYAMLError) and self._not_yaml.problem_mark:
            at = self._not_yaml.problem_mark.index
            found.append(Fault((at, at), f"not valid YAML: {self._not_yaml.problem}"))
        for spec in self._specs:
            for name in spec.keys() - set(SPEC_FIELDS) - {"<<"}:
                message = f"unknown field spec.{name}{did_you_mean(name, SPEC_FIELDS)}"
                found.append(Fault((spec[name].key.start, spec[name].key.end), message))
            for text in _texts(spec, _KIND_FIELDS):
                try:
                    catalog.resolve(spelling := text.value.strip())
                except KubewrightError as error:
                    may_be_custom = isinstance(error, UnknownKind) and not catalog.is_typo(spelling)
                    message = _not_built_in(spelling) if may_be_custom else str(error)
                    found.append(Fault((text.start, text.end), message, not may_be_custom))
        for query in self._queries:
            found += await self._faults_in(query)
        return sorted(set(found))

    async def _faults_in(self, query: _FoundQuery) -> list[Fault]:
        text, kinds = query.text, list[Kind | None](await self._watched(query)) or [None]

        async def check(reader: Reader) -> dict[str, KubewrightError]:
            return {
                str(error): error
                for kind in kinds
                for error in await find_errors(
                    text.value, reader, self._custom, query.dialect, kind
                )
            }

        errors, assumed = await check_assuming_kinds(check, self._reader)
        found = [_located(error, text) for error in errors.values()]
        for spelling in dict.fromkeys(assumed):
            at = max(0, text.value.find(spelling))
            span = text.span_of(at, at + len(spelling))
            found.append(Fault(span, _not_built_in(spelling), is_error=False))
        return found

    async def completions(self, offset: int) -> Suggestions:
        for spec in self._specs:
            for text in (each for each in _texts(spec, _KIND_FIELDS) if each.holds(offset)):
                typed = text.around(offset)[0].strip()
                return kinds_starting_with(typed, await self._reader.catalog())
        for query in (each for each in self._queries if each.text.holds(offset)):
            with suppress(KubewrightError):  # its diagnostics say what is wrong
                watched = await self._watched(query)
                return await suggest(*query.text.around(offset), self._reader, watched)
        return Suggestions("", [])

    async def hover(self, offset: int) -> str:
        for query in (each for each in self._queries if each.text.holds(offset)):
            with suppress(KubewrightError):
                watched = await self._watched(query)
                return await describe(*query.text.around(offset), self._reader, watched)
        return ""

    async def _watched(self, query: _FoundQuery) -> list[Kind]:
        """Those of its rule's kinds that are known."""
        catalog, kinds = await self._reader.catalog(), []
        for each in query.watched:
            with suppress(KubewrightError):
                kinds.append(catalog.resolve(each.value.strip()))
        return kinds if query.watched or query.dialect is Dialect.QUERY else [RULES]


def _texts(spec: dict[str, WrittenField], names: Sequence[str]) -> Iterator[EmbeddedText]:
    return (text for name in names if name in spec for text in spec[name].values)


def _not_built_in(spelling: str) -> str:
    return f"{spelling} is not a built-in kind; with its CRD in this folder, its fields are checked"


def _located(error: KubewrightError, text: EmbeddedText) -> Fault:
    if not isinstance(error, QueryError):
        return Fault((text.start, text.start), str(error))
    above = text.value.split("\n")[: error.line - 1]
    at = sum(map(len, above)) + len(above) + error.column - 1
    return Fault(text.span_of(at, at + error.length), error.message)
