"""Finds the faults in queries and rules that show without a cluster."""

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from kubewright.cli.input.manifest_files import read_manifests
from kubewright.cli.input.rule_files import is_rule, subject_of, where, with_caret
from kubewright.cli.output.terminal import Style, say, say_error
from kubewright.engine.compile.compiler import make_plan
from kubewright.engine.compile.typecheck.paths import SchemaMismatch
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.kube.manifests import FileReader, Manifest, manifests_in, read_text
from kubewright.kube.manifests.documents import origin_of
from kubewright.language.syntax.parser import parse
from kubewright.model.errors import KubewrightError, UnknownKind
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.overlay import Overlay
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.rule import prepare

E = TypeVar("E", bound=BaseException)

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

    async def check_query(text: str, reader: Reader) -> None:
        for statement in parse(text):
            await make_plan(statement, reader, custom)

    async def check_rule(manifest: Manifest, reader: Reader) -> None:
        await prepare(subject_of(manifest, "default"), reader, custom)

    checks = [(name, partial(check_query, text)) for name, text in queries.items()]
    checks += [(where(rule), partial(check_rule, rule)) for rule in rules]
    reader = FileReader(manifests, "")
    return all([await _passes(what, check, reader) for what, check in checks])


async def _passes(what: str, check: Callable[[Reader], Awaitable[None]], files: Reader) -> bool:
    """A kind that may be a CRD's is assumed to exist, so that the rest is still checked."""
    reader = _Assuming(files)
    while True:
        try:
            await check(reader)
        except KubewrightError as error:
            unknown = _cause(error, UnknownKind)
            if unknown and not (await files.catalog()).is_typo(unknown.spelling):
                hint = "add its CRD to the files to check its fields and relationships too"
                problem = f"{unknown.spelling} is not a built-in kind; {hint}"
                say(f"warning: {what}: {problem}", Style.YELLOW)
                if reader.assume(unknown.spelling):
                    continue
            elif unknown or not reader.assumed or _cause(error, SchemaMismatch):
                say_error(f"{what}: {with_caret(error)}")
                return False
        say(f"ok: {what}")
        return True


class _Assuming(Overlay):
    """Also offers kinds of which only a name is known. All but their metadata is open."""

    def __init__(self, files: Reader) -> None:
        super().__init__(files, {})
        self.assumed: list[Kind] = []

    def assume(self, spelling: str) -> bool:
        """False if that has been tried, and so does not help."""
        name, _, group = spelling.partition(".")
        kind = Kind(group.lower() or "unknown.invalid", "v1", name, name.lower())
        new = kind not in self.assumed
        self.assumed += [kind] * new
        return new

    async def catalog(self, *, refresh: bool = False) -> Catalog:
        return Catalog([*await super().catalog(), *self.assumed])


def _cause(error: BaseException | None, wanted: type[E]) -> E | None:
    while error is not None and not isinstance(error, wanted):
        error = error.__cause__
    return error
