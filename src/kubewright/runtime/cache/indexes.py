"""Indexes over cached objects. Each read looks in one bucket of one index.

Reads are filed under that same bucket, so a changed object's keys find the reads that it affects.
"""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias, cast

from kubewright.model.objects import Obj, key_of, name_of, namespace_of
from kubewright.model.reader import BY_KEY, BY_NAMESPACE, Index, Selection
from kubewright.model.values.patches import value_at

Key: TypeAlias = tuple[str, str]


class IndexSpec(NamedTuple):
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


IndexBucket: TypeAlias = tuple[IndexSpec, Hashable]

_KEY = IndexSpec(BY_KEY)
_NAMESPACE = IndexSpec(BY_NAMESPACE)
_NAME = IndexSpec(Index((__name__, "name"), lambda obj: (name_of(obj),)))
_WHOLE = IndexSpec(Index((__name__, "whole"), lambda obj: (None,)))


@lru_cache(maxsize=1024)
def _by_text_at(*path: str) -> Index:
    def keys(obj: Obj) -> Iterable[Hashable]:
        value = value_at(obj, path)
        return (value,) if isinstance(value, str) else ()

    return Index((__name__, path), keys)


def bucket_in(selection: Selection, index: Index, key: Hashable) -> IndexBucket:
    """Where the objects of `selection` that `index` files under `key` are."""
    if index is BY_KEY:
        return _KEY, key
    if selection.namespace:
        return IndexSpec(index, True), (selection.namespace, key)
    return IndexSpec(index), key


def bucket_of(selection: Selection) -> IndexBucket:
    """The narrowest bucket that holds all of `selection`."""
    if selection.name is not None:
        if selection.namespace or not selection.kind.namespaced:
            return _KEY, (selection.namespace, selection.name)
        return _NAME, selection.name
    for path, text in selection.where:
        return bucket_in(selection, _by_text_at(*path.split(".")), text)
    for label, operator, values in selection.labels.requirements:
        if operator == "In" and len(values) == 1:
            return bucket_in(selection, _by_text_at("metadata", "labels", label), values[0])
    return (_NAMESPACE, selection.namespace) if selection.namespace else (_WHOLE, None)


class IndexedObjects:
    """Objects by key. Each index is built on first use and then kept up to date."""

    def __init__(self) -> None:
        self.by_key: dict[Key, Obj] = {}
        self._filed: dict[IndexSpec, dict[Hashable, set[Key]]] = {}

    def at(self, bucket: IndexBucket) -> list[Obj]:
        """A new list, in namespace and name order."""
        spec, key = bucket
        if spec is _KEY:
            found = self.by_key.get(cast(Key, key))
            return [] if found is None else [found]
        if spec is _WHOLE:
            return [self.by_key[each] for each in sorted(self.by_key)]
        filed = self._filed.get(spec)
        if filed is None:
            filed = self._filed[spec] = {}
            for obj in self.by_key.values():
                for each in spec.keys(obj):
                    filed.setdefault(each, set()).add(key_of(obj))
        return [self.by_key[each] for each in sorted(filed.get(key, ()))]

    def put(self, key: Key, new: Obj | None) -> None:
        old = self.by_key.pop(key, None)
        if new is not None:
            self.by_key[key] = new
        for spec, filed in self._filed.items():
            was, now = spec.keys(old), spec.keys(new)
            for each in was - now:
                filed[each].remove(key)
                if not filed[each]:
                    del filed[each]
            for each in now - was:
                filed.setdefault(each, set()).add(key)

    def drop_indexes(self, keep: Iterable[IndexSpec] = ()) -> None:
        self._filed = {spec: self._filed[spec] for spec in keep if spec in self._filed}
