"""A Reader over manifests, as if they had been applied to an empty cluster."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import msgspec

from kubewright.kube.files.builtin import builtin_shapes
from kubewright.kube.files.limits import FileError
from kubewright.kube.files.manifests import Manifest
from kubewright.kube.openapi import shape_of_schema
from kubewright.model.kinds import Catalog, Kind, Shape
from kubewright.model.objects import Obj, key_of, name_of, namespace_of
from kubewright.model.reader import BY_KEY, BY_NAMESPACE, ListTable, Selection, Table


class _Names(msgspec.Struct, rename="camel"):
    kind: str
    plural: str
    singular: str = ""
    short_names: tuple[str, ...] | None = None


class _Version(msgspec.Struct):
    name: str
    storage: bool = False
    schema: dict[str, Any] | None = None
    subresources: dict[str, Any] | None = None


class _Definition(msgspec.Struct):
    group: str
    names: _Names
    versions: Annotated[list[_Version], msgspec.Meta(min_length=1)]
    scope: str = "Namespaced"


class FileReader:
    """Objects that name no namespace are in `namespace`, or "default". A later twin wins.

    It knows the built-in kinds, those that CRDs among the manifests define, and any other that
    an object has.
    """

    def __init__(self, manifests: Sequence[Manifest], namespace: str) -> None:
        by_type: dict[tuple[str, str], list[Manifest]] = defaultdict(list)
        for manifest in manifests:
            group = manifest.obj["apiVersion"].rpartition("/")[0]
            by_type[group, manifest.obj["kind"]].append(manifest)
        crds = by_type.get(("apiextensions.k8s.io", "CustomResourceDefinition"), ())
        self._shapes = builtin_shapes() | dict(map(_defined_kind, crds))
        kinds = {(kind.group, kind.name): kind for kind in self._shapes}
        self._objects: dict[Kind, dict[tuple[str, str], Obj]] = defaultdict(dict)
        for (group, name), found in by_type.items():
            kind = kinds.get((group, name))
            if kind is None:
                _refuse_misspelling(found[0], group, self._shapes)
                kind = _guessed_kind(found)
                self._shapes[kind] = {}
            for position, manifest in enumerate(found, 1):
                obj = _placed(manifest.obj, kind, namespace or "default", position)
                self._objects[kind][key_of(obj)] = obj
        self._catalog = Catalog(self._shapes)
        self._tables: dict[Selection, Table] = {}

    async def catalog(self, *, refresh: bool = False) -> Catalog:
        return self._catalog

    async def shape(self, kind: Kind) -> Shape:
        return self._shapes.get(kind, {})

    async def open(self, selection: Selection) -> Table:
        if selection not in self._tables:
            whole = Selection(selection.kind)
            if whole not in self._tables:
                self._tables[whole] = ListTable(self._objects[selection.kind].values())
            candidates = _candidates(self._tables[whole], selection)
            self._tables.setdefault(selection, ListTable(filter(selection.matches, candidates)))
        return self._tables[selection]


def _candidates(table: Table, selection: Selection) -> Sequence[Obj]:
    if selection.name is not None and (selection.namespace or not selection.kind.namespaced):
        return table.find(BY_KEY, (selection.namespace, selection.name))
    return table.find(BY_NAMESPACE, selection.namespace) if selection.namespace else table.all()


def _placed(obj: Obj, kind: Kind, namespace: str, position: int) -> Obj:
    metadata = dict(obj["metadata"])
    if not name_of(obj):  # the server would make one up, so no two are the same object
        metadata["name"] = f"{metadata.get('generateName', '')}<{position}>"
    if kind.namespaced:
        metadata["namespace"] = namespace_of(obj) or namespace
    else:
        metadata.pop("namespace", None)
    return obj | {"metadata": metadata}


def _defined_kind(crd: Manifest) -> tuple[Kind, Shape]:
    try:
        spec = msgspec.convert(crd.obj.get("spec"), _Definition)
        version = max(spec.versions, key=lambda each: each.storage)
        shape = shape_of_schema((version.schema or {}).get("openAPIV3Schema") or {})
    except (msgspec.ValidationError, AttributeError, TypeError) as error:
        raise FileError(crd.origin, crd.line, f"this CRD's spec is not valid: {error}") from None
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
    # The server adds the fields that every object has.
    metadata = next(iter(builtin_shapes().values()))["metadata"]
    return kind, shape and shape | {"apiVersion": {}, "kind": {}, "metadata": metadata}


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
    singular = obj["kind"].lower()
    stem = re.sub(r"(?<=[^aeiou])y$", "i", singular)
    plural = stem + ("es" if stem != singular or re.search("(s|x|z|ch|sh)$", stem) else "s")
    placed = any(namespace_of(manifest.obj) for manifest in manifests)
    namespaced = placed or not re.match("Cluster[A-Z]", obj["kind"])
    return Kind(group, version, obj["kind"], plural, namespaced, singular)
