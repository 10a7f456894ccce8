"""The rights that the Kanidm operator needs, for a ClusterRole."""

from kubewright.model.objects import Obj


def _rule(group: str, resources: list[str], *verbs: str) -> Obj:
    return {"apiGroups": [group], "resources": resources, "verbs": list(verbs)}


_PLURALS = [
    "kanidms",
    "kanidmrestores",
    "kanidmpersonaccounts",
    "kanidmgroups",
    "kanidmoauth2clients",
    "kanidmserviceaccounts",
]
_READ = ("get", "list", "watch")
_OWN = (*_READ, "create", "patch", "delete")

RBAC = [
    _rule("kaniop.rs", _PLURALS, *_READ, "patch"),
    _rule("kaniop.rs", [f"{each}/status" for each in _PLURALS], "patch"),
    _rule("", ["secrets", "configmaps", "services"], *_OWN),
    _rule("", ["namespaces", "pods"], *_READ),
    # A WebSocket opens with a GET, and newer API servers ask for both.
    _rule("", ["pods/exec"], "get", "create"),
    _rule("", ["persistentvolumeclaims"], *_READ, "delete"),
    _rule("", ["events"], "create", "patch"),
    _rule("apps", ["deployments", "statefulsets"], *_OWN),
    _rule("batch", ["jobs"], *_OWN),
    _rule("networking.k8s.io", ["ingresses"], *_OWN),
    _rule("gateway.networking.k8s.io", ["httproutes", "backendtlspolicies"], *_OWN),
    _rule("storage.k8s.io", ["volumeattachments"], "list", "watch"),
]
