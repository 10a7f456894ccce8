"""RBAC rules, for an operator to say what it needs."""

import kubewright as kw

READ = ("get", "list", "watch")


def rule(group: str, resources: list[str], *verbs: str) -> kw.JsonDict:
    return {"apiGroups": [group], "resources": resources, "verbs": list(verbs)}
