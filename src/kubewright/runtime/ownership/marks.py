"""The annotation and the field manager of owned objects, and rules for what may be stated."""

from base64 import b64encode
from typing import Any

from kubewright.model.errors import KubewrightError
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj

OWNER = "kubewright.dev/owner"
"""The annotation that names an object's owner, so that one made again finds it again."""

OPERATOR_MANAGER = "kubewright-operator"
"""The field manager of patches by rules and reconcilers, which tells them from a person's."""

_HAVE_CA_BUNDLES = (
    "admissionregistration.k8s.io",
    "apiregistration.k8s.io",
    "apiextensions.k8s.io",
)
_HOLD_DATA = {
    "persistentvolumeclaims",
    "persistentvolumes",
    "namespaces",
    "customresourcedefinitions.apiextensions.k8s.io",
}


class NameTaken(KubewrightError):
    """A stated name belongs to someone else's object."""


def may_prune(kind: Kind) -> bool:
    """Kinds that hold data are never pruned, and get no owner reference."""
    return kind.resource not in _HOLD_DATA


def without_placeholders(kind: Kind, body: Obj) -> Obj:
    """Manifests leave these blank for a controller to fill. Applying the blank would undo that."""
    if kind.plural == "clusterroles" and body.get("aggregationRule"):
        return {top: value for top, value in body.items() if top != "rules"}
    if kind.group in _HAVE_CA_BUNDLES:
        return {top: _without_blank_ca(value) for top, value in body.items()}
    return body


def _without_blank_ca(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_blank_ca, value))
    if not isinstance(value, dict):
        return value
    return {
        key: _without_blank_ca(below)
        for key, below in value.items()
        if key != "caBundle" or below not in ("", "Cg==")  # a newline, which generators write
    }


def as_stored(kind: Kind, body: Obj) -> Obj:
    """The server keeps no `stringData`, so a Secret's can be compared only as `data`."""
    if kind.resource != "secrets" or not isinstance(body.get("stringData"), dict):
        return body
    stored = dict(body)
    texts = stored.pop("stringData")
    encoded = {key: b64encode(str(text).encode()).decode() for key, text in texts.items()}
    return stored | {"data": (stored.get("data") or {}) | encoded}
