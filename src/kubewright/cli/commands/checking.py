"""Finds the faults in queries and rules that show without a cluster."""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

from kubewright.cli.input.manifest_files import read_manifests
from kubewright.cli.input.rule_files import is_rule, target_of, where, with_caret
from kubewright.cli.output.terminal import Style, say, say_error
from kubewright.engine.compile.compiler import find_errors
from kubewright.engine.compile.typecheck.paths import SchemaMismatch
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.kube.manifests import FileReader, Manifest, manifests_in, read_text
from kubewright.kube.manifests.documents import origin_of
from kubewright.language.syntax.source import QueryError
from kubewright.model.errors import KubewrightError, UnknownKind
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.overlay import Overlay
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.api import RULES, STATEMENT_FIELDS
from kubewright.operators.dynamic.rule import dialect_of, prepare

E = TypeVar("E", bound=BaseException)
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
            rule = await prepare(target, reader, custom)
        except KubewrightError as error:
            if not _cause(error, QueryError):
                return {with_caret(error): error}
        else:
            for warning in rule.warnings:
                say(f"warning: {where(manifest)}: {warning}", Style.YELLOW)
            return {}
        spec, kind = target.spec.to_dict(), None
        with suppress(KubewrightError):
            kind = (await reader.catalog()).resolve(
                (target.spec.resource_kind or RULES.resource).strip()
            )
        return {
            f"{field}: {error}": error
            for field in filter(spec.get, STATEMENT_FIELDS)
            for error in await find_errors(spec[field], reader, custom, dialect_of(field), kind)
        }

    checks = [(name, partial(check_query, text)) for name, text in queries.items()]
    checks += [(where(rule), partial(check_rule, rule)) for rule in rules]
    reader = FileReader(manifests, "")
    return all([await _passes(what, check, reader) for what, check in checks])


async def _passes(what: str, check: Callable[[Reader], Awaitable[_Errors]], files: Reader) -> bool:
    """A kind that may be a CRD's is assumed to exist, so that the rest is still checked."""
    reader, catalog = _Assuming(files), await files.catalog()

    def possible_crd(error: KubewrightError) -> str | None:
        unknown = _cause(error, UnknownKind)
        return unknown.spelling if unknown and not catalog.is_typo(unknown.spelling) else None

    errors = certain = await check(reader)
    while spelling := next(filter(None, map(possible_crd, errors.values())), None):
        hint = "add its CRD to the files to check its fields and relationships too"
        say(f"warning: {what}: {spelling} is not a built-in kind; {hint}", Style.YELLOW)
        if not reader.assume(spelling):
            break
        errors = await check(reader)
    # Any other error that the assumptions brought may come from what they do not know.
    faults = [
        text
        for text, error in errors.items()
        if not possible_crd(error)
        and (text in certain or _cause(error, UnknownKind) or _cause(error, SchemaMismatch))
    ]
    for text in faults:
        say_error(f"{what}: {text}")
    if not faults:
        say(f"ok: {what}")
    return not faults


class _Assuming(Overlay):
    """Also offers kinds of which only a name is known. All but their metadata is open."""

    def __init__(self, files: Reader) -> None:
        super().__init__(files, {})
        self.assumed: list[Kind] = []

    def assume(self, spelling: str) -> bool:
        """False if that has been tried, and so does not help."""
        name, _, group = spelling.partition(".")
        kind = Kind(group.lower() or "unknown.invalid", "v1", name, name.lower(), has_status=True)
        new = kind not in self.assumed
        self.assumed += [kind] * new
        return new

    async def catalog(self, *, refresh: bool = False) -> Catalog:
        return Catalog([*await super().catalog(), *self.assumed])


def _cause(error: BaseException | None, wanted: type[E]) -> E | None:
    while error is not None and not isinstance(error, wanted):
        error = error.__cause__
    return error
