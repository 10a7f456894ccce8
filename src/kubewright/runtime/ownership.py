"""What rules and reconcilers agree on about the objects that they own."""

from base64 import b64encode

from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj

OWNER = "kubewright.dev/owner"
"""The annotation that names an object's owner, so that one made again finds it again."""

OPERATOR_MANAGER = "kubewright-operator"
"""The field manager of patches by rules and reconcilers, which tells them from a person's."""

_HOLD_DATA = {
    "persistentvolumeclaims",
    "persistentvolumes",
    "namespaces",
    "customresourcedefinitions.apiextensions.k8s.io",
}


def may_prune(kind: Kind) -> bool:
    """Kinds that hold data are never pruned, and get no owner reference."""
    return kind.resource not in _HOLD_DATA


def as_stored(kind: Kind, body: Obj) -> Obj:
    """The server keeps no `stringData`, so a Secret's can be compared only as `data`."""
    if kind.resource != "secrets" or not isinstance(body.get("stringData"), dict):
        return body
    stored = dict(body)
    texts = stored.pop("stringData")
    encoded = {key: b64encode(str(text).encode()).decode() for key, text in texts.items()}
    return stored | {"data": (stored.get("data") or {}) | encoded}
