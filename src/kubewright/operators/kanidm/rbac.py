"""The rights that the Kanidm operator needs, for a ClusterRole."""

from kubewright.operators.rbac import READ, rule

_PLURALS = [
    "kanidms",
    "kanidmrestores",
    "kanidmpersonaccounts",
    "kanidmgroups",
    "kanidmoauth2clients",
    "kanidmserviceaccounts",
]
_OWN = (*READ, "create", "patch", "delete")

RBAC = [
    rule("kaniop.rs", _PLURALS, *READ, "patch"),
    rule("kaniop.rs", [f"{each}/status" for each in _PLURALS], "patch"),
    rule("", ["secrets", "configmaps", "services"], *_OWN),
    rule("", ["namespaces"], *READ),
    rule("", ["pods"], *READ, "patch"),
    # A WebSocket opens with a GET, and newer API servers ask for both.
    rule("", ["pods/exec"], "get", "create"),
    rule("", ["persistentvolumeclaims"], *READ, "create", "delete"),
    rule("", ["events"], "create", "patch"),
    rule("apps", ["deployments", "statefulsets"], *_OWN),
    rule("batch", ["jobs"], *_OWN),
    rule("networking.k8s.io", ["ingresses"], *_OWN),
    rule("gateway.networking.k8s.io", ["httproutes", "backendtlspolicies"], *_OWN),
    rule("storage.k8s.io", ["volumeattachments"], "list", "watch"),
]
