"""The objects that an operator is installed as, which its Deployment names in two variables."""

import os
from dataclasses import dataclass
from typing import Self

from kubewright.model.errors import KubewrightError
from kubewright.model.kinds import Kind
from kubewright.model.objects import Ref

SERVICE_ACCOUNTS = Kind("", "v1", "ServiceAccount", "serviceaccounts")
DEPLOYMENTS = Kind("apps", "v1", "Deployment", "deployments")
NAMESPACES = Kind("", "v1", "Namespace", "namespaces", False)
_RBAC = "rbac.authorization.k8s.io"
ACCESS_KINDS = (
    SERVICE_ACCOUNTS,
    Kind(_RBAC, "v1", "Role", "roles"),
    Kind(_RBAC, "v1", "RoleBinding", "rolebindings"),
    Kind(_RBAC, "v1", "ClusterRole", "clusterroles", False),
    Kind(_RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings", False),
)
_KINDS = {kind.name.lower(): kind for kind in (DEPLOYMENTS, NAMESPACES, *ACCESS_KINDS)}
_VARIABLE = "KUBEWRIGHT_INSTALLATION"
_DOMAIN = ".kubewright.dev"


@dataclass(frozen=True)
class Installation:
    """Deleting the Deployment, its Namespace or any of `access` uninstalls the operator."""

    deployment: Ref
    namespaces: tuple[Ref, ...]
    """A Namespace that is deleted stops its pods first, while the Deployment is still there."""
    access: tuple[Ref, ...]
    """Its ServiceAccount, and the roles and bindings that it cannot work without."""
    grants: tuple[Ref, ...]
    """Further roles and bindings, which can be revoked while the operator stays."""
    hint: str
    """The end of its finalizer's name, which a Namespace that cannot go shows in its status."""

    @classmethod
    def from_environment(cls, hint: str = "installation") -> Self | None:
        """None where nothing says how the process was installed."""
        if not (refs := _refs(_VARIABLE)):
            return None
        deployments = [ref for ref in refs if ref.kind == DEPLOYMENTS]
        if len(deployments) != 1:
            raise KubewrightError(f"{_VARIABLE} must name one Deployment, the operator's own")
        namespaces = tuple(ref for ref in refs if ref.kind == NAMESPACES)
        access = tuple(ref for ref in refs if ref.kind in ACCESS_KINDS)
        return cls(deployments[0], namespaces, access, _refs("KUBEWRIGHT_GRANTS"), hint)

    @property
    def finalizer(self) -> str:
        """Each Deployment has its own, so that shared rights stay until every shard is done."""
        return f"{self.deployment.name}{_DOMAIN}/{self.hint}"


def deployment_named_by(finalizer: str, hint: str) -> str | None:
    """None unless this is an `Installation.finalizer` with that hint."""
    name, found, rest = finalizer.partition(f"{_DOMAIN}/")
    return name if found and rest == hint else None


def _refs(variable: str) -> tuple[Ref, ...]:
    refs = []
    for entry in os.environ.get(variable, "").replace(",", " ").split():
        spelling, *address = entry.split("/")
        kind = _KINDS.get(spelling.lower())
        if not kind or len(address) != 1 + kind.namespaced or not all(address):
            kinds = ", ".join(each.name for each in _KINDS.values())
            raise KubewrightError(
                f"{variable} lists KIND/NAMESPACE/NAME, or KIND/NAME for a cluster-scoped kind,"
                f" not {entry!r}; the kinds are {kinds}"
            )
        refs.append(Ref(kind, address[0] if kind.namespaced else "", address[-1]))
    return tuple(dict.fromkeys(refs))
