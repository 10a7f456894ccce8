"""Signs that an object may be in use, too unsure to count as relationships.

They count only where a query asks that nothing use an object, as in `WHERE NOT (s)->()`.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from kubewright.engine.relationships.links import Candidates, Keys, Link, Relationship
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, labels_of, name_of, namespace_of
from kubewright.model.reader import Index
from kubewright.model.schema.types import Schema

_LONGEST_REFERENCE = 63 + 1 + 253
"""A namespace, a slash and a name."""
_BUILT_IN_GROUPS = {
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "authentication"),
        *("authorization", "certificates", "coordination", "discovery", "events"),
        *("flowcontrol.apiserver", "internal.apiserver", "networking", "node"),
        *("rbac.authorization", "resource", "scheduling", "storage", "storagemigration"),
        *("metrics", "custom.metrics", "external.metrics"),
    )
}


def could_be_a_crd(group: str) -> bool:
    return "." in group and group not in _BUILT_IN_GROUPS


@dataclass(frozen=True, eq=False)
class Mentions(Relationship):
    """The custom resource `a` holds the name of `b`, in whatever field.

    From another namespace, it must hold that of `b` too: alone, or as `namespace/name`.
    """

    top_fields: tuple[str, ...] | None
    """The fields to search; None for a kind that does not declare them all."""

    def reads(self) -> Iterable[tuple[Kind, Keys]]:
        return (
            [(self.a, ())]
            if self.top_fields is None
            else [(self.a, (top,)) for top in self.top_fields]
        )

    def fields(self, a: Obj, b: Obj) -> list[Keys]:
        return []

    def forward(self, a: Obj, candidates: Candidates) -> Iterable[Obj]:
        return ()  # naming something is no sign of being used

    def backward(self, b: Obj, candidates: Candidates) -> Iterable[Obj]:
        home, name = namespace_of(b), name_of(b)
        index = Index(("mentions", self.top_fields), self._texts)
        for place in {home or candidates.scope, candidates.scope}:
            table = candidates.table(place)
            found = [*table.find(index, f"{home}/{name}")] if home else []
            found += (
                a
                for a in table.find(index, name)
                if not home or namespace_of(a) in ("", home) or home in self._texts(a)
            )
            yield from (a for a in found if Ref.to(self.a, a) != Ref.to(self.b, b))

    def _texts(self, a: Obj) -> set[Hashable]:
        top_fields = a.keys() - _NOT_SEARCHED if self.top_fields is None else self.top_fields
        pending: list[Any] = [a.get(top) for top in top_fields]
        texts: set[Hashable] = set()
        while pending:
            value = pending.pop()
            if isinstance(value, dict | list):
                pending += value.values() if isinstance(value, dict) else value
            elif isinstance(value, str) and len(value) <= _LONGEST_REFERENCE:
                texts.add(value)
        return texts


_NOT_SEARCHED = {"apiVersion", "kind", "metadata"}


def mentioned_by(used: Kind, holder: Kind, schema: Schema) -> Link:
    closed = schema.type == "object" and schema.rest is None
    top_fields = tuple(sorted(schema.fields.keys() - _NOT_SEARCHED)) if closed else None
    return Link(
        Mentions(f"{holder.name}_MENTION_{used.name}".upper(), holder, used, top_fields), False
    )


@dataclass(frozen=True, eq=False)
class UsedFromOutside(Relationship):
    """Helm or Kubernetes itself reads the object, and no other names it: it relates to itself."""

    paths: tuple[Keys, ...]
    test: Callable[[Obj], bool]

    def reads(self) -> Iterable[tuple[Kind, Keys]]:
        return [(self.a, path) for path in self.paths]

    @property
    def goes_by_name(self) -> bool:
        return True

    def forward(self, a: Obj, candidates: Candidates) -> Iterable[Obj]:
        return [a] if self.test(a) else []

    def backward(self, b: Obj, candidates: Candidates) -> Iterable[Obj]:
        return self.forward(b, candidates)


def _secret_is_used(secret: Obj) -> bool:
    return secret.get("type") in ("helm.sh/release.v1", "bootstrap.kubernetes.io/token")


def _config_is_used(config: Obj) -> bool:
    return labels_of(config).get("owner") == "helm" or name_of(config) in (
        "kube-root-ca.crt",
        "kube-apiserver-legacy-service-account-token-tracking",
    )


_USED_FROM_OUTSIDE: dict[str, tuple[tuple[Keys, ...], Callable[[Obj], bool]]] = {
    "secrets": ((("type",),), _secret_is_used),
    "configmaps": ((("metadata", "labels", "owner"),), _config_is_used),
    "serviceaccounts": ((), lambda account: name_of(account) == "default"),
}


def used_from_outside(kind: Kind) -> list[Link]:
    if kind.resource not in _USED_FROM_OUTSIDE:
        return []
    paths, test = _USED_FROM_OUTSIDE[kind.resource]
    return [Link(UsedFromOutside("IN_USE", kind, kind, paths, test, points_to_a=True), True)]
