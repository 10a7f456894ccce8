"""Reading objects, the same way from the API server, a watch cache or files."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from msgspec import Struct

from kubewright.model.errors import UnknownKind
from kubewright.model.fields import EVERYTHING, Fields
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, Ref, key_of, labels_of, name_of, namespace_of
from kubewright.model.schema.types import Schema
from kubewright.model.values.patches import value_at
from kubewright.model.values.selectors import Selector

Picked = TypeVar("Picked", bound=Kind | None)


class Selection(Struct, frozen=True):
    """Some objects of one kind, and the fields of them that will be looked at."""

    kind: Kind
    namespace: str = ""
    """Empty for all namespaces, and for a cluster-scoped kind."""
    name: str | None = None
    labels: Selector = Selector()
    where: tuple[tuple[str, str], ...] = ()
    """Dotted paths and their exact text, among the field selectors that the server supports."""
    fields: Fields = EVERYTHING

    @classmethod
    def one(cls, ref: Ref, fields: Fields = EVERYTHING) -> "Selection":
        return cls(ref.kind, ref.namespace, ref.name, fields=fields)

    @property
    def ref(self) -> Ref | None:
        """The one object that it can hold, if it is that narrow."""
        if self.name is not None and (self.namespace or not self.kind.namespaced):
            return Ref(self.kind, self.namespace, self.name)
        return None

    @property
    def needs(self) -> Fields:
        """`fields`, and what `matches` looks at."""
        if not self.labels and not self.where:
            return self.fields
        labels = [("metadata", "labels", wanted.key) for wanted in self.labels.requirements]
        return self.fields | Fields.of(*labels, *(path for path, _ in self.where))

    def matches(self, obj: Obj) -> bool:
        return (
            (not self.namespace or namespace_of(obj) == self.namespace)
            and (self.name is None or name_of(obj) == self.name)
            and (not self.labels.requirements or self.labels.matches(labels_of(obj)))
            and (
                not self.where or all(value_at(obj, p.split(".")) == text for p, text in self.where)
            )
        )


@dataclass(frozen=True, slots=True)
class Index:
    """A way to file objects under keys. Indexes with equal `identity` file alike."""

    identity: Hashable
    keys: Callable[[Obj], Iterable[Hashable]] = field(compare=False)
    """Looks only at fields of the selection that it is used with, and never raises."""


BY_KEY = Index("namespace and name", lambda obj: (key_of(obj),))
BY_NAME = Index("name", lambda obj: (name_of(obj),))
BY_NAMESPACE = Index("namespace", lambda obj: (namespace_of(obj),))


class Table(Protocol):
    """The objects of one selection, in namespace and name order.

    Each has `apiVersion`, `kind` and at least the selection's fields. A cache's table notes
    each call, and wakes its reader when the answer changes: ask for as little as will do.
    """

    def all(self) -> Sequence[Obj]: ...

    def find(self, index: Index, key: Hashable) -> Sequence[Obj]: ...


class Reader(Protocol):
    """A read that fails, is forbidden or cannot be known yet raises. It is never empty."""

    async def catalog(self, *, refresh: bool = False) -> Catalog:
        """The kinds on offer. It may be out of date, which `find_kind` allows for."""

    async def schema(self, kind: Kind, *, refresh: bool = False) -> Schema | None:
        """None if the server publishes none. Without `refresh` it may be out of date."""

    async def open(self, selection: Selection) -> Table: ...


async def find_kind(reader: Reader, pick: Callable[[Catalog], Picked]) -> Picked:
    """What `pick` finds in the catalog.

    The kind may be a new CRD's. So if `pick` gives None or raises UnknownKind, discovery is
    refreshed once, and its second answer stands.
    """
    with suppress(UnknownKind):
        if kind := pick(await reader.catalog()):
            return kind
    return pick(await reader.catalog(refresh=True))


async def read_one(reader: Reader, ref: Ref, fields: Fields = EVERYTHING) -> Obj | None:
    found = (await reader.open(Selection.one(ref, fields))).all()
    return found[0] if found else None


def candidates(table: Table, selection: Selection) -> Sequence[Obj]:
    """The objects of a wider table that have the selection's namespace and name."""
    namespace, name = selection.namespace, selection.name
    if name is None:
        return table.find(BY_NAMESPACE, namespace) if namespace else table.all()
    return table.find(BY_KEY, (namespace, name)) if namespace else table.find(BY_NAME, name)


class ListTable:
    """A table over objects that no longer change. Each index is built on first use."""

    def __init__(self, objects: Iterable[Obj]) -> None:
        self._objects = sorted(objects, key=key_of)
        self._indexes: dict[Index, dict[Hashable, list[Obj]]] = {}

    def all(self) -> Sequence[Obj]:
        return self._objects

    def find(self, index: Index, key: Hashable) -> Sequence[Obj]:
        filed = self._indexes.get(index)
        if filed is None:
            filed = self._indexes[index] = {}
            for obj in self._objects:
                for each in set(index.keys(obj)):
                    filed.setdefault(each, []).append(obj)
        return filed.get(key, ())
