"""Who holds a field, and whether that is a person or a controller, as `managedFields` tell it.

A client that gives no name is noted under its User-Agent, so most managers are a program's name.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto

from kubewright.model.objects import Obj
from kubewright.model.values.patches import leaves, value_at

_TOOLS = re.compile(
    r"kubectl.*|kubewright|oc|k9s|curl|wget|httpie|postman.*|mozilla|node-fetch|lens|freelens"
    r"|headlamp.*|dashboard|kubernetes-dashboard.*|helm|terraform.*",
    re.IGNORECASE,
)
_CONTROLLERS = re.compile(
    r"controller|operator|manager|injector|scaler|[./]|^(kube-.*|k3s|hpa|keda)$", re.IGNORECASE
)
"""A dot or a slash is a domain, as in a reconciler's name, or the name of a rule."""


class Editor(Enum):
    """Who is behind a field manager. What a person adds to an owned object is drift."""

    PERSON = auto()
    CONTROLLER = auto()
    UNKNOWN = auto()


def editor_of(entry: Obj) -> Editor:
    """Who wrote this entry of `managedFields`. Scaling and status are controllers' work."""
    name = entry.get("manager", "").removesuffix(".exe")
    if entry.get("subresource") in ("scale", "status"):
        return Editor.CONTROLLER
    if "@" in name or _TOOLS.fullmatch(name):
        return Editor.PERSON
    return Editor.CONTROLLER if _CONTROLLERS.search(name) else Editor.UNKNOWN


def _entries(obj: Obj) -> list[Obj]:
    return obj["metadata"].get("managedFields") or []


def holders(obj: Obj, path: Sequence[str]) -> set[str]:
    """The managers of this field, or of anything in it."""
    names = ["fieldsV1", *(f"f:{key}" for key in path)]
    return {each.get("manager", "") for each in _entries(obj) if value_at(each, names) is not None}


def release_patch(
    obj: Obj, paths: Iterable[Sequence[str]], leaves_them: Callable[[str], bool]
) -> Obj:
    """The merge patch by which some managers give up these fields. No value changes."""
    tracks = [[f"f:{key}" for key in path] for path in paths]
    kept = []
    for entry in _entries(obj):
        for names in tracks if leaves_them(entry.get("manager", "")) else ():
            entry = entry | {"fieldsV1": _without(entry.get("fieldsV1") or {}, names)}
        kept += [entry] if entry.get("fieldsV1") else []
    # The server takes an empty list for no change, and one empty entry for none left.
    return {} if kept == _entries(obj) else {"metadata": {"managedFields": kept or [{}]}}


def _without(fields: Obj, names: list[str]) -> Obj:
    name, *below = names
    rest = _without(fields[name], below) if below and fields.get(name) else {}
    if name not in fields or (below and not fields[name]):
        return fields
    others = {key: value for key, value in fields.items() if key != name}
    return others | {name: rest} if rest.keys() - {"."} else others


def overruled(before: Obj, after: Obj) -> set[str]:
    """The managers that a write has taken fields from."""

    def held(obj: Obj) -> set[tuple[str, tuple[str, ...]]]:
        return {
            (entry.get("manager", ""), path)
            for entry in _entries(obj)
            for path, _ in leaves(entry.get("fieldsV1") or {})
        }

    return {manager for manager, _ in held(before) - held(after)}
