"""A Reader over manifests, as if they had been applied to an empty cluster."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import reduce
from typing import Annotated, Any

import msgspec

from kubewright.kube.manifests.builtin import builtin, schema_key
from kubewright.kube.manifests.objects import Manifest
from kubewright.kube.openapi import schema_in_crd
from kubewright.model.documents.limits import FileError
from kubewright.model.kinds import Catalog, Kind, plural_of
from kubewright.model.objects import Obj, key_of, name_of, namespace_of
from kubewright.model.reader import ListTable, Selection, Table, candidates
from kubewright.model.schema.defaults import WrongType, with_defaults
from kubewright.model.schema.types import Schema, either


class _CrdNames(msgspec.Struct, rename="camel"):
    kind: str
    plural: str
    singular: str = ""
    short_names: tuple[str, ...] | None = None


class _CrdVersion(msgspec.Struct):
    name: str
    storage: bool = False
    schema: dict[str, Any] | None = None
    subresources: dict[str, Any] | None = None


class _CrdSpec(msgspec.Struct):
    group: str
    names: _CrdNames
    versions: Annotated[list[_CrdVersion], msgspec.Meta(min_length=1)]
    scope: str = "Namespaced"


class FileReader:
    """Objects that name no namespace are in `namespace`, or "default". A later twin wins.

    It knows the built-in kinds, those that CRDs among the manifests define, and any other that
    an object has. When a kind is first read, its objects get the defaults that a server would
    give them, and one with a value of the wrong type is an error.
    """

    def __init__(self, manifests: Sequence[Manifest], namespace: str) -> None:
        by_type: dict[tuple[str, str], list[Manifest]] = defaultdict(list)
        for manifest in manifests:
            group = manifest.obj["apiVersion"].rpartition("/")[0]
            by_type[group, manifest.obj["kind"]].append(manifest)
        kinds = {(kind.group, kind.name): kind for kind in builtin().kinds}
        self._schemas = dict(builtin().schemas)
        for crd in by_type.get(("apiextensions.k8s.io", "CustomResourceDefinition"), ()):
            kind, schemas = _defined_kind(crd)
            kinds[kind.group, kind.name] = kind
            self._schemas |= schemas
        for (group, name), found in by_type.items():
            if (group, name) not in kinds:
                _refuse_misspelling(found[0], group, kinds.values())
                kinds[group, name] = _guessed_kind(found)
        self._manifests = {kinds[type_]: found for type_, found in by_type.items()}
        self._namespace = namespace or "default"
        self._open_schema = schema_in_crd(None, builtin().metadata)
        self._catalog = Catalog(kinds.values())
        self._tables: dict[Selection, Table] = {}

    async def catalog(self, *, refresh: bool = False) -> Catalog:
        return self._catalog

    async def schema(self, kind: Kind, *, refresh: bool = False) -> Schema:
        """No server converts the objects, so it allows the fields of each version that they use."""
        versions = dict.fromkeys([kind.version, *map(_version, self._manifests.get(kind, ()))])
        return reduce(either, (self._schema_at(kind.at(version)) for version in versions))

    async def open(self, selection: Selection) -> Table:
        if selection not in self._tables:
            whole = Selection(selection.kind)
            if whole not in self._tables:
                self._tables[whole] = ListTable(self._objects(selection.kind))
            found = candidates(self._tables[whole], selection)
            self._tables.setdefault(selection, ListTable(filter(selection.matches, found)))
        return self._tables[selection]

    def manifests_of(self, kind: Kind) -> dict[tuple[str, str], Manifest]:
        """Where its objects come from, by namespace and name."""
        return {
            key_of(_placed(manifest.obj, kind, self._namespace, position)): manifest
            for position, manifest in enumerate(self._manifests.get(kind, ()), 1)
        }

    def with_objects(self, objects: Mapping[Kind, Sequence[Obj]]) -> "FileReader":
        """A copy with these in place of all of their kinds. Each keeps the name that it had."""
        changed = copy(self)
        changed._manifests, changed._tables = dict(self._manifests), {}
        for kind, found in objects.items():
            origins = self.manifests_of(kind)
            changed._manifests[kind] = [replace(origins[key_of(obj)], obj=obj) for obj in found]
        return changed

    def _schema_at(self, kind: Kind) -> Schema:
        return self._schemas.get(schema_key(kind), self._open_schema)

    def _objects(self, kind: Kind) -> Iterable[Obj]:
        objects = {}
        for position, manifest in enumerate(self._manifests.get(kind, ()), 1):
            obj = _placed(manifest.obj, kind, self._namespace, position)
            try:
                obj = with_defaults(obj, self._schema_at(kind.at(_version(manifest))))
            except WrongType as error:
                problem = f"{kind} {name_of(obj)}: {error}"
                raise FileError(manifest.origin, manifest.line, problem) from None
            objects[key_of(obj)] = obj
        return objects.values()


def _version(manifest: Manifest) -> str:
    version: str = manifest.obj["apiVersion"].rpartition("/")[2]
    return version


def _placed(obj: Obj, kind: Kind, namespace: str, position: int) -> Obj:
    metadata = dict(obj["metadata"])
    if not name_of(obj):  # the server would make one up, so no two are the same object
        metadata["name"] = f"{metadata.get('generateName', '')}<{position}>"
    if kind.namespaced:
        metadata["namespace"] = namespace_of(obj) or namespace
    else:
        metadata.pop("namespace", None)
    return obj | {"metadata": metadata}


def _defined_kind(crd: Manifest) -> tuple[Kind, dict[str, Schema]]:
    """The kind at its storage version, and the schema of each version by `schema_key`."""
    try:
        spec = msgspec.convert(crd.obj.get("spec"), _CrdSpec)
        schemas = {
            each.name: schema_in_crd((each.schema or {}).get("openAPIV3Schema"), builtin().metadata)
            for each in spec.versions
        }
    except msgspec.ValidationError as error:
        raise FileError(crd.origin, crd.line, f"this CRD's spec is not valid: {error}") from None
    version = max(spec.versions, key=lambda each: each.storage)
    kind = Kind(
        spec.group,
        version.name,
        spec.names.kind,
        spec.names.plural,
        namespaced=spec.scope == "Namespaced",
        singular=spec.names.singular or spec.names.kind.lower(),
        short_names=spec.names.short_names or (),
        has_status="status" in (version.subresources or ()),
    )
    return kind, {schema_key(kind.at(name)): schema for name, schema in schemas.items()}


def _refuse_misspelling(manifest: Manifest, group: str, known: Iterable[Kind]) -> None:
    """Taken for a new kind, it would hide the objects of the real one from a query."""
    api_version, name = manifest.obj["apiVersion"], manifest.obj["kind"]
    alike = [kind for kind in known if kind.name.lower() == name.lower()]
    if not group or any(kind.group == group for kind in alike):
        hint = f"; did you mean {alike[0].api_version} {alike[0].name}?" if alike else ""
        raise FileError(manifest.origin, manifest.line, f"{api_version} has no kind {name}{hint}")


def _guessed_kind(manifests: Sequence[Manifest]) -> Kind:
    """By convention, for a kind whose CRD is elsewhere."""
    obj = manifests[0].obj
    group, _, version = obj["apiVersion"].rpartition("/")
    placed = any(namespace_of(manifest.obj) for manifest in manifests)
    namespaced = placed or not re.match("Cluster[A-Z]", obj["kind"])
    return Kind(
        group, version, obj["kind"], plural_of(obj["kind"]), namespaced, obj["kind"].lower()
    )
