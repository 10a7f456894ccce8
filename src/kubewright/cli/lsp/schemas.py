"""The kinds that an editor knows with no cluster, and the descriptions of their fields."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from kubewright.kube.manifests import FileReader, Manifest, manifests_in, read_text
from kubewright.kube.manifests.builtin import DESCRIPTIONS_FILE
from kubewright.model.errors import KubewrightError
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, name_of
from kubewright.model.overlay import Overlay
from kubewright.model.schema.types import Schema
from kubewright.model.values.patches import value_at

_CRD = "CustomResourceDefinition"
_SUFFIXES = (".yaml", ".yml", ".json")
_MOST_FILES = 20_000
_LARGEST_FILE = 8 << 20


def crds_in(text: str) -> list[Manifest]:
    """Those that are valid. A file that is half typed has none."""
    with suppress(KubewrightError):
        found = [e for e in manifests_in(text, "") if e.obj["kind"] == _CRD] if _CRD in text else []
        FileReader(found, "")
        return found
    return []


def crds_below(folders: Iterable[Path]) -> dict[Path, list[Manifest]]:
    found = {}
    for _, path in zip(range(_MOST_FILES), _manifest_files(folders), strict=False):
        with suppress(KubewrightError, OSError):
            if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
                found[path] = crds_in(read_text(path))
    return found


def _manifest_files(folders: Iterable[Path]) -> Iterator[Path]:
    for folder, below, names in (each for top in folders for each in os.walk(top)):
        below[:] = [each for each in below if each[0] != "." and each != "node_modules"]
        yield from (Path(folder, name) for name in names if name.lower().endswith(_SUFFIXES))


class DescribedKinds(Overlay):
    """The built-in kinds and those of these CRDs. Their schemas have descriptions."""

    def __init__(self, crds: list[Manifest]) -> None:
        super().__init__(FileReader(crds, ""), {})
        self._crds = {name_of(each.obj): each.obj for each in crds}
        self._described: dict[Kind, Schema] = {}

    async def schema(self, kind: Kind, *, refresh: bool = False) -> Schema | None:
        if kind not in self._described and (schema := await super().schema(kind)):
            versions = value_at(self._crds.get(kind.resource), ("spec", "versions")) or ()
            own = (each.get("schema") for each in versions if each["name"] == kind.version)
            written = value_at(next(own, None), ["openAPIV3Schema"])
            self._described[kind] = _described(schema, written or {}, "")
        return self._described.get(kind)


@cache
def _built_in() -> dict[str, dict[str, str]]:
    return msgspec.json.decode(DESCRIPTIONS_FILE.read_bytes(), type=dict[str, dict[str, str]])


def _described(schema: Schema, written: Obj, given: str) -> Schema:
    """`written` is the same place in a CRD, and `given` what a built-in parent says of it."""
    known, rest = _built_in().get(schema.name, {}), written.get("items")
    fields = {
        key: _described(below, value_at(written, ("properties", key)) or {}, known.get(key, ""))
        for key, below in schema.fields.items()
    }
    return replace(
        schema,
        fields=fields,
        rest=schema.rest and _described(schema.rest, rest if isinstance(rest, dict) else {}, ""),
        description=str(written.get("description") or given or known.get("", "")),
    )
