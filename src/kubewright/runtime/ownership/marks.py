"""The annotation and the field manager of owned objects, and rules for what may be stated."""

from base64 import b64encode
from typing import Any

from kubewright.model.errors import Invalid, KubewrightError
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.values.patches import value_at
from kubewright.runtime.ownership.drift import applied_fields

OWNER = "kubewright.dev/owner"
"""The annotation that names an object's owner, so that one made again finds it again."""

APPLIED = "kubewright.dev/applied"
"""On a reconciler's child: a digest of what was last stated."""

PRUNE = "kubewright.dev/prune"
"""The annotation that says `never` or `always` of a stated object, whatever its kind."""

OPERATOR_MANAGER = "kubewright-operator"
"""The field manager of repairs and of reconcilers' patches, which tells them from a person's."""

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


def holds_data(kind: Kind) -> bool:
    return kind.resource in _HOLD_DATA


def prune_policy(obj: Obj) -> str:
    """Empty if it has none."""
    policy = value_at(obj, ("metadata", "annotations", PRUNE))
    return str(policy).strip().lower() if policy else ""


def check_prune_policy(stated: Obj) -> None:
    if (policy := prune_policy(stated)) not in ("", "never", "always"):
        raise Invalid(f"the annotation {PRUNE} is never or always, not {policy[:20]!r}")


def may_prune(kind: Kind, stated: Obj) -> bool:
    """What may not be pruned gets no owner reference either."""
    policy = prune_policy(stated)
    return policy == "always" if policy else not holds_data(kind)


def may_prune_stored(kind: Kind, live: Obj, manager: str) -> bool:
    """Anyone's `never` counts, but only the owner's `always`.

    Or the right to annotate a Namespace or a claim would be the right to have it deleted.
    """
    if holds_data(kind) and prune_policy(live) == "always":
        path = ("f:metadata", "f:annotations", f"f:{PRUNE}")
        return value_at(applied_fields(live, manager), path) is not None
    return prune_policy(live) != "never" and not holds_data(kind)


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
