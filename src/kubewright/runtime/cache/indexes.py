"""Where a read looks. The same place finds its objects and, on a change, finds the read."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias, cast

from kubewright.model.objects import Obj, key_of, name_of, namespace_of
from kubewright.model.patches import value_at
from kubewright.model.reader import BY_KEY, BY_NAMESPACE, Index, Selection

Key: TypeAlias = tuple[str, str]


class Filing(NamedTuple):
    """An index over all namespaces, or one that keeps each namespace apart."""

    by: Index
    per_namespace: bool = False

    def keys(self, obj: Obj | None) -> set[Hashable]:
        if obj is None:
            return set()
        if self.per_namespace:
            namespace = namespace_of(obj)
            return {(namespace, key) for key in self.by.keys(obj)}
        return set(self.by.keys(obj))


Place: TypeAlias = tuple[Filing, Hashable]

_KEY = Filing(BY_KEY)
_NAMESPACE = Filing(BY_NAMESPACE)
_NAME = Filing(Index((__name__, "name"), lambda obj: (name_of(obj),)))
_WHOLE = Filing(Index((__name__, "whole"), lambda obj: (None,)))


@lru_cache(maxsize=1024)
def _by_text_at(*path: str) -> Index:
    def keys(obj: Obj) -> Iterable[Hashable]:
        value = value_at(obj, path)
        return (value,) if isinstance(value, str) else ()

    return Index((__name__, path), keys)


def place_in(selection: Selection, index: Index, key: Hashable) -> Place:
    """Where the objects of `selection` that `index` files under `key` are."""
    if index is BY_KEY:
        return _KEY, key
    if selection.namespace:
        return Filing(index, True), (selection.namespace, key)
    return Filing(index), key


def place_of(selection: Selection) -> Place:
    """The narrowest place that holds all of `selection`."""
    if selection.name is not None:
        if selection.namespace or not selection.kind.namespaced:
            return _KEY, (selection.namespace, selection.name)
        return _NAME, selection.name
    for path, text in selection.where:
        return place_in(selection, _by_text_at(*path.split(".")), text)
    for label, operator, values in selection.labels.requirements:
        if operator == "In" and len(values) == 1:
            return place_in(selection, _by_text_at("metadata", "labels", label), values[0])
    return (_NAMESPACE, selection.namespace) if selection.namespace else (_WHOLE, None)


class IndexedObjects:
    """Objects by key. Each index is built on first use and then kept up to date."""

    def __init__(self) -> None:
        self.by_key: dict[Key, Obj] = {}
        self._filed: dict[Filing, dict[Hashable, set[Key]]] = {}

    def at(self, place: Place) -> list[Obj]:
        """A new list, in namespace and name order."""
        filing, key = place
        if filing is _KEY:
            found = self.by_key.get(cast(Key, key))
            return [] if found is None else [found]
        if filing is _WHOLE:
            return [self.by_key[each] for each in sorted(self.by_key)]
        filed = self._filed.get(filing)
        if filed is None:
            filed = self._filed[filing] = {}
            for obj in self.by_key.values():
                for each in filing.keys(obj):
                    filed.setdefault(each, set()).add(key_of(obj))
        return [self.by_key[each] for each in sorted(filed.get(key, ()))]

    def put(self, key: Key, new: Obj | None) -> None:
        old = self.by_key.pop(key, None)
        if new is not None:
            self.by_key[key] = new
        for filing, filed in self._filed.items():
            was, now = filing.keys(old), filing.keys(new)
            for each in was - now:
                filed[each].remove(key)
                if not filed[each]:
                    del filed[each]
            for each in now - was:
                filed.setdefault(each, set()).add(key)

    def drop_indexes(self, keep: Iterable[Filing] = ()) -> None:
        self._filed = {filing: self._filed[filing] for filing in keep if filing in self._filed}
