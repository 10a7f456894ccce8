"""Reads case files. Each fault is told with its line, before any case runs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from kubewright.cases import steps as s
from kubewright.kube.manifests import FileReader, Manifest, read_manifests, read_text
from kubewright.kube.manifests.documents import located_documents
from kubewright.kube.manifests.objects import manifests_of
from kubewright.language.values.times import Duration, Time
from kubewright.model.documents.limits import FileError
from kubewright.model.documents.yaml_stream import Document
from kubewright.model.errors import KubewrightError, UnknownKind, did_you_mean
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, Ref, name_of
from kubewright.model.schema.types import unknown_fields
from kubewright.operators.dynamic import installation
from kubewright.operators.dynamic.policies import library
from kubewright.operators.dynamic.rule_files import is_rule, library_rules, target_of

SUFFIXES = (".test.yaml", ".test.yml")
_DEFAULT_TIME = "2030-01-01T00:00:00Z"
_LONGEST_ADVANCE = 10 * 366 * 86400
_CASE_KEYS = ("name", "rules", "library", "time", "given", "steps")
_WRITES = ("apply", "patch", "delete")
_EXPECTATIONS = ("expect", "absent", "findings", "notified", "admit", "scan")
_STEP_KEYS = (*_WRITES, "advance", *_EXPECTATIONS)


class _WrittenFinding(msgspec.Struct, forbid_unknown_fields=True):
    object: str
    rule: str = ""
    message: str = ""


class _WrittenAdmit(msgspec.Struct, forbid_unknown_fields=True):
    user: str
    groups: list[str] = []
    apply: Obj | None = None
    patch: Obj | None = None
    delete: str | None = None
    refused: str | bool = False


class _WrittenScan(msgspec.Struct, forbid_unknown_fields=True):
    manifests: list[Obj]
    findings: list[Obj]


async def read_cases(paths: Sequence[str]) -> list[s.RuleCase]:
    """A folder stands for the files at any depth in it whose names end in one of SUFFIXES."""
    cases = []
    for path in map(Path, paths):
        found = sorted(e for e in path.rglob("*") if e.name.lower().endswith(SUFFIXES))
        if path.is_dir() and not found:
            raise KubewrightError(f"there is no *{SUFFIXES[0]} file in {path}")
        for file in found or [path]:
            text = read_text(file)
            if not (documents := located_documents(text, str(file))):
                raise FileError(str(file), 1, "there is no case in this file")
            cases += [await _CaseReader(file, text, each).read() for each in documents]
    return cases


class _CaseReader:
    def __init__(self, file: Path, text: str, document: Document) -> None:
        self._file = file
        self._lines = text.split("\n")
        self._document = document
        self._files: FileReader
        self._catalog: Catalog

    async def read(self) -> s.RuleCase:
        written, start = self._document.value, self._document.line
        if not isinstance(written, dict) or "apiVersion" in written:
            raise FileError(str(self._file), start, "a case is a map with rules, given and steps")
        for key in written:
            with self._at(self._line_of(key)):
                _check_key(key, _CASE_KEYS)
        with self._at(self._line_of("time")):
            if not (time := Time.parse(str(written.get("time", _DEFAULT_TIME)))):
                raise KubewrightError(f"time is written as {_DEFAULT_TIME}")
        rules, given = await self._given(written)
        steps = []
        for step in _listed(written.get("steps")):
            with self._at(line := self._line_of("steps", step)):
                steps.append((line, await self._step(step, line)))
        if not any(set(step).intersection(_EXPECTATIONS) for step in _listed(written.get("steps"))):
            message = f"this case expects nothing; give it a step of {', '.join(_EXPECTATIONS)}"
            raise FileError(str(self._file), start, message)
        name = str(written.get("name") or f"the case at line {start}")
        return s.RuleCase(name, str(self._file), start, time.seconds, rules, given, steps)

    async def _given(self, written: Obj) -> tuple[list[Manifest], list[Manifest]]:
        """The rules, and all else."""
        found: list[Manifest] = []
        for key in ("given", "rules"):
            for item in _listed(written.get(key)):
                with self._at(line := self._line_of(key, item)):
                    if isinstance(item, str):
                        found += read_manifests([str(self._file.parent / item)])
                    else:
                        found.append(Manifest(msgspec.convert(item, Obj), str(self._file), line))
        with self._at(self._line_of("library")):
            for name in _listed(written.get("library")):
                found += _from_library(msgspec.convert(name, str))
        crds = [each for each in found if each.obj.get("kind") == "CustomResourceDefinition"]
        own = [Manifest(each, "", 0) for each in installation.crds()]
        self._files = FileReader([*own, *crds], "")
        self._catalog = await self._files.catalog()
        manifests = []
        for each in found:
            with self._at(each.line, each.origin):
                manifests.append(Manifest(await self._whole(each.obj), each.origin, each.line))
                if is_rule(manifests[-1]):
                    target_of(manifests[-1], "")
        if not (rules := list(filter(is_rule, manifests))):
            message = "this case has no rule; name its file under rules"
            raise FileError(str(self._file), self._line_of("rules"), message)
        return rules, [each for each in manifests if not is_rule(each)]

    async def _step(self, written: Any, line: int) -> s.CaseStep:
        if not isinstance(written, dict) or len(written) != 1:
            raise KubewrightError(f"a step is a map with one key: {', '.join(_STEP_KEYS)}")
        ((key, value),) = written.items()
        _check_key(key, _STEP_KEYS)
        items = _listed(value)
        if value is None or (not items and key not in ("findings", "notified")):
            raise KubewrightError(f"{key} is empty")
        match key:
            case "advance":
                length = Duration.parse(str(value))
                if not length or not 0 < length.seconds <= _LONGEST_ADVANCE:
                    raise KubewrightError("advance takes 90s, 36h, 7d or the like, up to ten years")
                return s.AdvanceClock(float(length.seconds))
            case "admit":
                return await self._admit(msgspec.convert(value, _WrittenAdmit))
            case "scan":
                scan = msgspec.convert(value, _WrittenScan)
                whole = (
                    each if "apiVersion" in each else self._placed(each) for each in scan.manifests
                )
                manifests = [m for each in whole for m in manifests_of(each, str(self._file), line)]
                catalog = await FileReader(manifests, "").catalog()
                return s.ScanManifests(manifests, _findings(scan.findings, catalog, manifests))
            case "expect":
                return s.ExpectObjects([await self._checked(self._placed(each)) for each in items])
            case "absent":
                return s.ExpectAbsent([_ref(each, self._catalog) for each in items])
            case "findings":
                return s.ExpectFindings(_findings(items, self._catalog))
            case "notified":
                return s.ExpectNotified(msgspec.convert(items, list[str]))
        return await self._write(key, items)

    async def _write(self, key: str, items: list[Any]) -> s.ObjectWrite:
        if key == "apply":
            return s.ApplyObjects([await self._whole(each) for each in items])
        if key == "patch":
            return s.PatchObjects([await self._checked(self._placed(each)) for each in items])
        return s.DeleteObjects([_ref(each, self._catalog) for each in items])

    async def _admit(self, written: _WrittenAdmit) -> s.Admit:
        given = {key: value for key in _WRITES if (value := getattr(written, key))}
        if len(given) != 1 or not written.user:
            raise KubewrightError(f"admit takes a user, and one of {', '.join(_WRITES)}")
        ((key, value),) = given.items()
        refused = "" if written.refused is True else written.refused or None
        return s.Admit(await self._write(key, [value]), written.user, written.groups, refused)

    async def _whole(self, written: Any) -> Obj:
        placed = self._placed(written)
        return await self._checked(next(iter(manifests_of(placed, "", 0))).obj)

    async def _checked(self, obj: Obj) -> Obj:
        """Or a misspelt field would pass for one that is rightly absent."""
        kind = self._catalog.find(obj["apiVersion"], obj["kind"])
        assert kind
        schema = await self._files.schema(kind.at(obj["apiVersion"].rpartition("/")[2]))
        for fault in unknown_fields(obj, schema):
            raise KubewrightError(fault)
        return obj

    def _placed(self, written: Any) -> Obj:
        """With its `apiVersion`, its kind as a server spells it, and its namespace."""
        obj = msgspec.convert(written, Obj)
        metadata = obj.get("metadata")
        if not (obj.get("kind") and isinstance(metadata, dict) and isinstance(name_of(obj), str)):
            raise KubewrightError("an object needs a kind and a metadata.name")
        if not name_of(obj):
            raise KubewrightError("an object needs a metadata.name")
        group = str(obj.get("apiVersion", "")).rpartition("/")[0]
        kind = _resolved(".".join(filter(None, (str(obj["kind"]), group))), self._catalog)
        metadata = {key: value for key, value in metadata.items() if key != "namespace"}
        if kind.namespaced:
            metadata["namespace"] = str(obj["metadata"].get("namespace") or "default")
        return {"apiVersion": kind.api_version} | obj | {"kind": kind.name, "metadata": metadata}

    def _line_of(self, key: str, item: object = None) -> int:
        """Of an item in one of the case's lists, else of that list's key, else of the case."""
        start = self._document.line
        is_key = re.compile(rf"""["']?{re.escape(key)}["']?\s*:""").match
        for number, text in enumerate(self._lines[start - 1 :], start):
            if text.startswith("---") and number > start:
                break
            if is_key(text):
                return self._document.item_lines.get(id(item), number)
        return self._document.item_lines.get(id(item), start)

    @contextmanager
    def _at(self, line: int, origin: str = "") -> Iterator[None]:
        try:
            yield
        except (KubewrightError, msgspec.ValidationError) as error:
            if isinstance(error, FileError) and not str(error).startswith(":"):
                raise
            problem = str(error).removeprefix(":0: ")
            raise FileError(origin or str(self._file), line, problem) from None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _check_key(key: str, known: Sequence[str]) -> None:
    if key not in known:
        hint = did_you_mean(key, known) or f"; there are {', '.join(known)}"
        raise KubewrightError(f"unknown key {key}{hint}")


def _from_library(name: str) -> list[Manifest]:
    """A set, or one rule."""
    shipped = library_rules(library.SETS, for_files=True)
    named = [each for each in shipped if name_of(each.obj) == name.lower()]
    return named or library_rules([name], for_files=False)


def _resolved(spelling: str, catalog: Catalog) -> Kind:
    try:
        return catalog.resolve(spelling)
    except UnknownKind as error:
        if catalog.is_typo(spelling.partition(".")[0]):
            raise
        raise KubewrightError(f"{spelling} is not built in; put its CRD under given") from error


def _ref(written: Any, catalog: Catalog) -> Ref:
    spelling, *place = str(written).split("/")
    if not isinstance(written, str) or len(place) not in (1, 2) or not all(place):
        raise KubewrightError("an object is named as Kind/name, or Kind/namespace/name")
    kind = _resolved(spelling, catalog)
    return Ref(kind, ["default", *place][-2] if kind.namespaced else "", place[-1])


def _findings(
    written: list[Any], catalog: Catalog, manifests: Sequence[Manifest] = ()
) -> list[s.ExpectedFinding]:
    """A kind of a removed API may share its name with one that is served."""
    held = (catalog.find(each.obj["apiVersion"], each.obj["kind"]) for each in manifests)
    catalog = Catalog(filter(None, held)) if manifests else catalog
    found = msgspec.convert(written, list[_WrittenFinding])
    return [
        s.ExpectedFinding(_ref(each.object, catalog), each.rule, each.message) for each in found
    ]
