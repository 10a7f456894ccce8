"""Objects are plain dicts, as the API server sent them. They are shared: never change one."""

from typing import Any, NamedTuple, TypeAlias

from kubewright.model.kinds import Kind

Obj: TypeAlias = dict[str, Any]

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def name_of(obj: Obj) -> str:
    name: str = obj["metadata"].get("name", "")
    return name


def namespace_of(obj: Obj) -> str:
    """Empty for a cluster-scoped object."""
    namespace: str = obj["metadata"].get("namespace", "")
    return namespace


def uid_of(obj: Obj) -> str:
    """Empty for an object that no server has stored."""
    uid: str = obj["metadata"].get("uid", "")
    return uid


def version_of(obj: Obj) -> str:
    version: str = obj["metadata"].get("resourceVersion", "")
    return version


def labels_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def finalizers_of(obj: Obj) -> list[str]:
    return obj["metadata"].get("finalizers") or []


def with_finalizer(body: Obj, name: str) -> Obj:
    return body | {"metadata": body["metadata"] | {"finalizers": [*finalizers_of(body), name]}}


def is_terminating(obj: Obj) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def key_of(obj: Obj) -> tuple[str, str]:
    """Namespace and name: the object's identity within its kind, and the order of results."""
    metadata = obj["metadata"]
    return metadata.get("namespace", ""), metadata.get("name", "")


def owner_reference(owner: Obj, child_namespace: str) -> Obj | None:
    """A reference to `owner`, or None where the garbage collector would not honour one.

    A child with an owner in another namespace is collected at once.
    """
    if not uid_of(owner) or namespace_of(owner) not in ("", child_namespace):
        return None
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": name_of(owner),
        "uid": uid_of(owner),
    }


class Ref(NamedTuple):
    """Where an object lives, whether or not it exists."""

    kind: Kind
    namespace: str
    name: str

    @classmethod
    def to(cls, kind: Kind, obj: Obj) -> "Ref":
        return cls(kind, *key_of(obj))

    def __str__(self) -> str:
        place = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return f"{self.kind.name} {place}"


def uid_and_generation(obj: Obj | None) -> tuple[str, int]:
    """They change when an object is deleted, made again or given another spec."""
    return (uid_of(obj), obj["metadata"].get("generation", 0)) if obj else ("", 0)
