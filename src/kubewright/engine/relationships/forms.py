"""The ways in which an object of one kind can be related to an object of another."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from kubewright.engine.relationships.links import Candidates, Keys, Relationship, everything_in
from kubewright.model.errors import KubewrightError
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import pace, unpaced
from kubewright.model.objects import Obj, name_of, namespace_of, uid_of
from kubewright.model.reader import Index
from kubewright.model.values.selectors import Selector


def values_at(value: Any, keys: Keys) -> Iterator[Any]:
    if type(value) is list:
        for item in value:
            yield from values_at(item, keys)
    elif not keys:
        if value is not None:
            yield value
    elif type(value) is dict and keys[0] in value:
        yield from values_at(value[keys[0]], keys[1:])


def map_at(obj: Obj, keys: Keys) -> Obj | None:
    return next((value for value in values_at(obj, keys) if type(value) is dict), None)


class ReferenceField(NamedTuple):
    """A place in an object that names another."""

    holder: Keys
    name: str = "name"
    namespace: str | None = None
    """The key beside the name that may give another namespace."""
    typed: bool = False
    """Whether `kind`, `apiVersion` and `uid` beside the name say more about the target."""
    group: str | None = None
    """The key beside the name that may give the target's API group."""


@dataclass(frozen=True, eq=False)
class RefersTo(Relationship):
    """`a` names `b`."""

    references: tuple[ReferenceField, ...]

    def reads(self) -> Iterable[tuple[Kind, Keys]]:
        for field in self.references:
            beside = ("kind", "apiVersion", "uid") if field.typed else ()
            for key in filter(None, (field.name, field.namespace, field.group, *beside)):
                yield self.a, (*field.holder, key)

    @property
    def goes_by_name(self) -> bool:
        return True

    @property
    def crosses_namespaces(self) -> bool:
        return self.a.namespaced and any(field.namespace for field in self.references)

    def fields(self, a: Obj, b: Obj) -> list[Keys]:
        return [
            field.holder if field.typed else (*field.holder, field.name)
            for field in self.references
            if replace(self, references=(field,))._holds(a, b)
        ]

    def targets(self, a: Obj) -> Iterator[tuple[str, str, str]]:
        """Namespace, name and uid; the first and last are empty where they are left open."""
        for field in self.references:
            for holder in values_at(a, field.holder):
                if type(holder) is not dict or (field.typed and not self._is_b(holder)):
                    continue
                if field.group and holder.get(field.group, self.b.group) != self.b.group:
                    continue
                name, namespace = holder.get(field.name), holder.get(field.namespace)
                if not self.b.namespaced:
                    namespace = ""
                elif type(namespace) is not str or not namespace:
                    namespace = namespace_of(a)
                if type(name) is str and name:
                    yield namespace, name, (holder.get("uid") or "") if field.typed else ""

    def _is_b(self, holder: Obj) -> bool:
        version = holder.get("apiVersion")
        return str(holder.get("kind") or self.b.name) == self.b.name and (
            not version or str(version).rpartition("/")[0] == self.b.group
        )

    def _holds(self, a: Obj, b: Obj) -> bool:
        return any(
            name == name_of(b) and namespace in ("", namespace_of(b)) and _same_uid(uid, b)
            for namespace, name, uid in self.targets(a)
        )

    def forward(self, a: Obj, candidates: Candidates) -> Iterable[Obj]:
        for namespace, name, uid in self.targets(a):
            for b in candidates.named(namespace or candidates.scope, name):
                if _same_uid(uid, b):
                    yield b

    @cached_property
    def _index(self) -> Index:
        return Index(
            (self.b, self.references), lambda a: [target[:2] for target in self.targets(a)]
        )

    def backward(self, b: Obj, candidates: Candidates) -> Iterable[Obj]:
        home = namespace_of(b)
        places = {home} if home else {candidates.scope}
        if any(field.namespace for field in self.references):
            places.add(candidates.scope)
        for place in places:
            table = candidates.table(place)
            for namespace in {home} if self.a.namespaced else {home, ""}:
                for a in table.find(self._index, (namespace, name_of(b))):
                    if (not place or namespace_of(a) in ("", place)) and self._holds(a, b):
                        yield a


def _same_uid(uid: str, obj: Obj) -> bool:
    """Manifests in files have no uids, and a kubelet's Events give its Node's name as the uid."""
    return not uid or uid_of(obj) in ("", uid) or uid == name_of(obj)


@dataclass(frozen=True, eq=False)
class LivesIn(Relationship):
    """`a` is in the Namespace `b`."""

    def reads(self) -> Iterable[tuple[Kind, Keys]]:
        return ()

    @property
    def goes_by_name(self) -> bool:
        return True

    def fields(self, a: Obj, b: Obj) -> list[Keys]:
        return [("metadata", "namespace")]

    def forward(self, a: Obj, candidates: Candidates) -> Iterable[Obj]:
        return candidates.named("", namespace_of(a))

    def backward(self, b: Obj, candidates: Candidates) -> Iterable[Obj]:
        return everything_in(candidates, name_of(b))


@dataclass(frozen=True, eq=False)
class Selects(Relationship):
    """A label selector in `a` matches labels in `b`."""

    selector: Keys
    labels: Keys
    bare: bool
    """A Service's form: only pairs, and an empty one selects nothing rather than everything."""

    def reads(self) -> Iterable[tuple[Kind, Keys]]:
        return (self.a, self.selector), (self.b, self.labels)

    def _selector(self, a: Obj) -> tuple[Selector, list[tuple[str, str]]] | None:
        """The selector, and the pairs that every match must carry."""
        written = map_at(a, self.selector)
        if written is None and self.selector[-1] == "podSelector":
            written = {}  # as the server would store a NetworkPolicy that omits it
        if written is None or (self.bare and not written):
            return None
        try:
            selector = Selector.parse({"matchLabels": written} if self.bare else written)
        except (AttributeError, TypeError):
            raise KubewrightError(f"{self.a} {name_of(a)} has a malformed selector") from None
        pairs = [
            (key, str(values[0]))
            for key, operator, values in selector.requirements
            if operator == "In" and len(values) == 1
        ]
        return selector, pairs

    def _labels(self, b: Obj) -> Obj:
        return map_at(b, self.labels) or {}

    def forward(self, a: Obj, candidates: Candidates) -> Iterable[Obj]:
        parsed = self._selector(a)
        if parsed is None:
            return ()
        selector, pairs = parsed
        home, index = namespace_of(a), _label_index(self.labels)
        buckets = [candidates.table(home).find(index, (home, *pair)) for pair in pairs]
        fewest = min(buckets, key=len) if buckets else everything_in(candidates, home)
        return [b for b in fewest if selector.matches(self._labels(b))]

    def backward(self, b: Obj, candidates: Candidates) -> Iterable[Obj]:
        home = namespace_of(b)
        indexed = candidates.memo.get((self, home))
        if indexed is None:
            indexed = candidates.memo[self, home] = self._index_selectors(
                everything_in(candidates, home)
            )
        labels = self._labels(b)
        for pair in (None, *((key, str(value)) for key, value in labels.items())):
            for selector, a in indexed.get(pair, ()):
                if selector.matches(labels):
                    yield a

    def _index_selectors(self, holders: Iterable[Obj]) -> dict[Any, list[tuple[Selector, Obj]]]:
        """Each selector under its rarest pair, so a label that all share costs nothing."""
        parsed = [(*found, a) for a in holders if (found := self._selector(a))]
        counts = Counter(pair for _, pairs, _ in parsed for pair in pairs)
        indexed: dict[Any, list[tuple[Selector, Obj]]] = {}
        for selector, pairs, a in parsed:
            rarest = min(pairs, key=counts.__getitem__, default=None)
            indexed.setdefault(rarest, []).append((selector, a))
        return indexed


def _label_index(labels: Keys) -> Index:
    def keys(obj: Obj) -> Iterable[Hashable]:
        namespace = namespace_of(obj)
        return [(namespace, key, str(value)) for key, value in (map_at(obj, labels) or {}).items()]

    return Index(("labels", labels), keys)


class Side(NamedTuple):
    """What one end of a `Compares` relationship contributes."""

    path: Keys
    values: Callable[[Obj], Iterable[Any]]


@dataclass(frozen=True, eq=False)
class Compares(Relationship):
    """Some value of `a` and some value of `b` pass a test; with no test, are equal."""

    side_a: Side
    side_b: Side
    test: Callable[[Any, Any], bool] | None = None
    across_namespaces: bool = False

    def reads(self) -> Iterable[tuple[Kind, Keys]]:
        return (self.a, self.side_a.path), (self.b, self.side_b.path)

    @property
    def crosses_namespaces(self) -> bool:
        return self.across_namespaces

    def fields(self, a: Obj, b: Obj) -> list[Keys]:
        return [(self.side_b if self.points_to_a else self.side_a).path]

    def forward(self, a: Obj, candidates: Candidates) -> Iterable[Obj]:
        return self._find(a, self.side_a, self.side_b, candidates, self.test)

    def backward(self, b: Obj, candidates: Candidates) -> Iterable[Obj]:
        test = self.test
        return self._find(
            b, self.side_b, self.side_a, candidates, test and (lambda x, y: test(y, x))
        )

    def _find(
        self,
        obj: Obj,
        near: Side,
        far: Side,
        candidates: Candidates,
        test: Callable[..., bool] | None,
    ) -> Iterator[Obj]:
        home = ("" if self.across_namespaces else namespace_of(obj)) or candidates.scope
        for value in near.values(obj):
            if test is None:
                index = Index((self.name, far.path), unpaced(far.values))
                found = candidates.table(home).find(index, value)
                yield from (each for each in found if not home or namespace_of(each) in ("", home))
                continue
            if (self, far, home) not in candidates.memo:
                others = everything_in(candidates, home)
                candidates.memo[self, far, home] = [(v, o) for o in others for v in far.values(o)]
            pace()
            yield from (other for v, other in candidates.memo[self, far, home] if test(value, v))


@dataclass(frozen=True, eq=False)
class Through(Relationship):
    """`a` is related to something that is related to `b`."""

    first: Relationship
    second: Relationship

    def reads(self) -> Iterable[tuple[Kind, Keys]]:
        return (*self.first.reads(), *self.second.reads())

    @property
    def is_direct(self) -> bool:
        return False

    def fields(self, a: Obj, b: Obj) -> list[Keys]:
        return []

    def forward(self, a: Obj, candidates: Candidates) -> Iterable[Obj]:
        for middle in self.first.forward(a, candidates.of_kind(self.first.b)):
            yield from self.second.forward(middle, candidates)

    def backward(self, b: Obj, candidates: Candidates) -> Iterable[Obj]:
        for middle in self.second.backward(b, candidates.of_kind(self.first.b)):
            yield from self.first.backward(middle, candidates)
