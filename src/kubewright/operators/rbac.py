"""RBAC rules, for an operator to say what it needs."""

from kubewright.model.objects import Obj

READ = ("get", "list", "watch")


def rule(group: str, resources: list[str], *verbs: str) -> Obj:
    return {"apiGroups": [group], "resources": resources, "verbs": list(verbs)}
