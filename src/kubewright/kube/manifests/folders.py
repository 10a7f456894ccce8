"""Tells the manifests in a folder from the rest of a repository.

Skipping a broken manifest would let a check pass that should fail. So a file is skipped only if
it belongs to another tool, or has none of the marks of a Kubernetes object.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from kubewright.kube.manifests.documents import located_documents, read_documents, read_text
from kubewright.model.documents.limits import AliasBudget
from kubewright.model.documents.yaml_stream import Document
from kubewright.model.errors import KubewrightError

_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_CHART_FILE = re.compile(r"Chart\.yaml|values([-_.].*)?\.(ya?ml|json)")
_OBJECT_KEYS = frozenset({"apiversion", "kind", "metadata", "spec"})
_API_VERSION = r"([\w.-]+/)?v\d"
_TOOL_SETTINGS = re.compile(
    r"(\w+\.config\.k8s\.io|kubeadm\.k8s\.io|audit\.k8s\.io|kind\.x-k8s\.io|k3d\.io|skaffold)/.*"
    r"|builtin .*|v1 Config"
)
"""`apiVersion kind` of settings that are shaped like objects, but that no API server stores."""
_ANY_MARK = re.compile("apiversion|kind|metadata", re.IGNORECASE)
_STATED_VERSION = re.compile(rf"""\bapiversion["']?\s*[:=]\s*["']?{_API_VERSION}""", re.IGNORECASE)
_OUTERMOST_KEY = re.compile(r"""^["']?(\w+)["']?\s*:""", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*(#|//).*", re.MULTILINE)
_START_BYTES = 1 << 20


class Skipped(NamedTuple):
    path: Path
    renderer: str = ""
    """The command that makes manifests of it, if it is a template or a patch."""


def read_folder(
    folder: Path, budget: AliasBudget, skip: Callable[[Skipped], None]
) -> Iterator[tuple[str, list[Document]]]:
    """Each file that holds manifests, or is meant to, with its documents."""
    files = _files_in(folder)
    patches = {patch for file in files if file.name in _KUSTOMIZATIONS for patch in _inputs(file)}
    for file in files:
        if patches and os.path.realpath(file) in patches:
            skip(Skipped(file, "kustomize build"))
        elif _is_helm_input(file):
            skip(Skipped(file, "helm template"))
        elif _is_chart_file(file) or not (documents := _documents_if_manifests(file, budget)):
            skip(Skipped(file))
        else:
            yield str(file), documents


def _files_in(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> NoReturn:
        raise KubewrightError(f"cannot read {error.filename}: {error.strerror}")

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not _is_foreign(Path(parent, name))]
        files += [
            Path(parent, name)
            for name in names
            if (name.lower().endswith(_SUFFIXES) or name in _KUSTOMIZATIONS)
            and not name.startswith(".")
        ]
    if not files:
        raise KubewrightError(f"{folder} holds no .yaml, .yml or .json file")
    return sorted(files)


def _is_foreign(folder: Path) -> bool:
    """Hidden, or full of installed packages, whose sample manifests are not the user's."""
    name = folder.name
    return name.startswith(".") or name == "node_modules" or _holds(folder, "pyvenv.cfg")


def _holds(folder: Path, name: str) -> bool:
    return os.path.exists(folder / name)  # noqa: PTH110 (Path's raises without the right to look)


def _is_chart_file(file: Path) -> bool:
    """Chart.yaml has an apiVersion, and a chart's values may have any keys."""
    return bool(_CHART_FILE.fullmatch(file.name)) and _holds(file.parent, "Chart.yaml")


def _is_helm_input(file: Path) -> bool:
    """A template, or data for one. A template with no action in it is a manifest as it stands."""
    folders = (each for each in file.absolute().parents if each.name in ("templates", "files"))
    within = {each.name for each in folders if _holds(each.parent, "Chart.yaml")}
    return "{{" in read_text(file) if "templates" in within else bool(within)


def _inputs(kustomization: Path) -> Iterator[str]:
    """Its patches, which would pass for the objects that they patch, and its generators' data."""
    for settings in read_documents(kustomization):
        names = [
            entry.get("path") if isinstance(entry, dict) else entry
            for key in ("patches", "patchesStrategicMerge", "patchesJson6902")
            for entry in _listed(settings, key)
        ]
        names += [
            str(source).split("=", 1)[-1]
            for key in ("configMapGenerator", "secretGenerator")
            for generator in _listed(settings, key)
            for source in _listed(generator, "files")
        ]
        for name in names:
            if isinstance(name, str) and name.isprintable():  # or it is the patch itself
                yield os.path.realpath(kustomization.parent / name)


def _listed(settings: Any, key: str) -> list[Any]:
    value = settings.get(key) if isinstance(settings, dict) else None
    return value if isinstance(value, list) else []


def _documents_if_manifests(file: Path, budget: AliasBudget) -> list[Document]:
    trial = copy(budget)  # the aliases of a file that is skipped are never expanded
    try:
        text = read_text(file)
        documents = located_documents(text, str(file), trial) if _ANY_MARK.search(text) else []
    except KubewrightError:
        with suppress(OSError), file.open("rb") as stream:
            # The marks are ASCII, whichever encoding or fault kept the file from being read.
            start = stream.read(_START_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
            if not _reads_like_an_object(start):
                return []
        raise
    if not any(_is_meant_as_an_object(each.value) for each in documents):
        return []
    budget.follow(trial)
    return documents


def _is_meant_as_an_object(value: Any) -> bool:
    """Also with a key missing or in the wrong case, or in a bare list, as kubectl refuses."""
    if isinstance(value, list):
        return any(isinstance(item, dict) and _is_meant_as_an_object(item) for item in value)
    if not isinstance(value, dict):
        return isinstance(value, str) and _reads_like_an_object(value)
    marks = {key.lower(): below for key, below in value.items() if key.lower() in _OBJECT_KEYS}
    version, kind = (
        text if isinstance(text := marks.get(key), str) else "" for key in ("apiversion", "kind")
    )
    if _TOOL_SETTINGS.fullmatch(f"{version} {kind}"):
        return False
    is_list = kind.endswith("List") and "items" in value
    return len(marks) > 1 or is_list or bool(re.match(_API_VERSION, version))


def _reads_like_an_object(text: str) -> bool:
    """For text that has no structure to go by."""
    text = _COMMENT.sub("", text)
    keys = {key.lower() for key in _OUTERMOST_KEY.findall(text)}
    return len(keys & _OBJECT_KEYS) > 1 or bool(_STATED_VERSION.search(text))
