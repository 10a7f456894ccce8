"""Telling a person's edit from a controller's, by the field manager that the server noted.

A client that gives no name is noted under its User-Agent, so most managers are a program's name.
"""

import re
from enum import Enum, auto

from kubewright.model.objects import Obj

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
