"""The objects in files and folders."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from kubewright.kube.manifests.documents import STDIN, located_documents, origin_of, read_text
from kubewright.kube.manifests.folders import Skipped, read_folder
from kubewright.model.documents.limits import AliasBudget, FileError
from kubewright.model.documents.yaml_stream import Document
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj


@dataclass(frozen=True, slots=True)
class Manifest:
    obj: Obj = field(repr=False)
    """As written, and with `apiVersion`, `kind` and `metadata`. It may have no name."""
    origin: str
    line: int
    """Where the object starts; for an item of a JSON list, where the list does."""


class _CheckedOwner(msgspec.Struct, rename="camel"):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""


class _CheckedMetadata(msgspec.Struct, rename="camel"):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    labels: dict[str, str | None] | None = None
    annotations: dict[str, str | None] | None = None
    finalizers: list[str] | None = None
    owner_references: list[_CheckedOwner] | None = None


class _CheckedObject(msgspec.Struct, rename="camel"):
    """What every reader of an object relies on."""

    api_version: Annotated[str, msgspec.Meta(pattern=r"^([a-z0-9.-]+/)?[a-z0-9-]+$")]
    kind: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z][A-Za-z0-9-]*$")]
    metadata: _CheckedMetadata | None = None


def read_manifests(
    paths: Sequence[str], on_skipped: Callable[[list[Skipped]], None] | None = None
) -> list[Manifest]:
    """In the order given, with lists opened up. `-` is standard input.

    A file that is named must hold manifests. A folder stands for those of its files that do, and
    `on_skipped` hears of the others.
    """
    if "" in paths:
        raise KubewrightError("the name of a file or folder is empty")
    budget = AliasBudget()
    files: list[tuple[str, list[Document]]] = []
    skipped: list[Skipped] = []
    for path in dict.fromkeys(paths):
        if path != STDIN and Path(path).is_dir():
            files += read_folder(Path(path), budget, skipped.append)
        else:
            origin = origin_of(path)
            files.append((origin, located_documents(read_text(path), origin, budget)))
    if skipped and on_skipped:
        on_skipped(skipped)
    documents = [(document, origin) for origin, found in files for document in found]
    if paths and not documents:  # as a renderer that failed leaves it: a check must not pass
        raise KubewrightError(f"there is no manifest in {', '.join(map(origin_of, paths))}")
    return [found for each, origin in documents for found in _manifests(each.value, origin, each)]


def manifests_in(text: str, origin: str) -> list[Manifest]:
    documents = located_documents(text, origin)
    return [found for each in documents for found in _manifests(each.value, origin, each)]


def manifests_of(value: Any, origin: str, line: int) -> Iterator[Manifest]:
    """For an object that stands inside another file."""
    return _manifests(value, origin, Document(value, line, {}))


def _manifests(value: Any, origin: str, document: Document, place: str = "") -> Iterator[Manifest]:
    line = document.line
    if _is_list(value):
        # The API server leaves these out of the items of a typed list.
        implied = {"apiVersion": value.get("apiVersion"), "kind": value["kind"][: -len("List")]}
        for position, item in enumerate(value["items"] or ()):
            inner = document._replace(line=document.item_lines.get(id(item), line))
            whole = implied | item if isinstance(item, dict) and implied["kind"] else item
            yield from _manifests(whole, origin, inner, f"{place}items[{position}]: ")
        return
    try:
        msgspec.convert(value, _CheckedObject)
    except msgspec.ValidationError as error:
        raise FileError(origin, line, f"{place}not a Kubernetes object: {error}") from None
    metadata = value.get("metadata") or {}
    stated = {key: below for key, below in metadata.items() if below is not None}
    yield Manifest(value | {"metadata": stated}, origin, line)


def _is_list(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and str(value.get("kind")).endswith("List")
        and isinstance(value.get("items", False), list | None)
    )
