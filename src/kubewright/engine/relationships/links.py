"""What it means for two objects to be related, as in the pattern `(a)->(b)`.

The relationships themselves are in the other modules, which load only for a pattern with an edge.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

from kubewright.language.values.graph import REFERENCES
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj
from kubewright.model.reader import BY_NAMESPACE, Table

Keys: TypeAlias = tuple[str, ...]
"""A path of map keys. Lists on the way are searched."""


class Candidates(Protocol):
    """The candidates for the far end of a relationship."""

    kind: Kind
    scope: str
    """Where to look when the near end says nothing of a namespace; empty for everywhere."""
    memo: dict[Hashable, Any]
    """Where a relationship may keep what it has worked out about these objects."""

    def table(self, namespace: str) -> Table:
        """Holds at least the candidates in this namespace."""

    def named(self, namespace: str, name: str) -> Sequence[Obj]: ...

    def of_kind(self, kind: Kind) -> "Candidates":
        """Every object of another kind, for a relationship that passes through it."""


def everything_in(candidates: Candidates, namespace: str) -> Sequence[Obj]:
    table = candidates.table(namespace)
    narrow = namespace and candidates.kind.namespaced
    return table.find(BY_NAMESPACE, namespace) if narrow else table.all()


@dataclass(frozen=True, eq=False)
class Relationship(ABC):
    """Relates objects of kind `a` to objects of kind `b`.

    `forward` and `backward` find the same pairs, each from its own side, through indexes.
    """

    name: str
    a: Kind
    b: Kind
    initial_fields: Callable[[Obj, bool], Obj] | None = field(default=None, kw_only=True)
    """From a bound object and whether it is side `a`, what a new related object starts with."""
    type: str = field(default=REFERENCES, kw_only=True)
    points_to_a: bool = field(default=False, kw_only=True)
    """Whether its edge goes from `b` to `a`, as from an owner to the object that names it."""

    @abstractmethod
    def reads(self) -> Iterable[tuple[Kind, Keys]]:
        """The fields that it looks at."""

    @abstractmethod
    def forward(self, a: Obj, candidates: Candidates) -> Iterable[Obj]: ...

    @abstractmethod
    def backward(self, b: Obj, candidates: Candidates) -> Iterable[Obj]: ...

    @property
    def goes_by_name(self) -> bool:
        """Whether `forward` only gets objects by name, and so needs no list."""
        return False

    @property
    def is_direct(self) -> bool:
        """False for a shortcut over several edges."""
        return True

    @property
    def crosses_namespaces(self) -> bool:
        """Whether it may relate objects in two different namespaces."""
        return False

    def fields(self, a: Obj, b: Obj) -> list[Keys]:
        """The paths that make the link between two related objects."""
        return [keys for kind, keys in self.reads() if kind == self.a][:1]


class Link(NamedTuple):
    """A relationship, as followed from one of its sides."""

    relationship: Relationship
    from_a: bool

    def follow(self, obj: Obj, candidates: Candidates) -> Iterable[Obj]:
        return (self.relationship.forward if self.from_a else self.relationship.backward)(
            obj, candidates
        )

    @property
    def goes_by_name(self) -> bool:
        return self.from_a and self.relationship.goes_by_name

    @property
    def direction(self) -> int:
        """1 if following it goes as its edge points, else -1."""
        return -1 if self.from_a == self.relationship.points_to_a else 1

    def fields(self, near: Obj, far: Obj) -> list[Keys]:
        return self.relationship.fields(*((near, far) if self.from_a else (far, near)))

    def reversed(self) -> "Link":
        return Link(self.relationship, not self.from_a)


def is_custom(kind: Kind) -> bool:
    return "." in kind.group and not kind.group.endswith(".k8s.io")
