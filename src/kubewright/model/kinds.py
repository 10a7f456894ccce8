"""Kinds of object, and finding one by any of the names that people use for it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from kubewright.model.errors import AmbiguousKind, UnknownKind, did_you_mean

_TYPO = 0.85


@dataclass(frozen=True)
class Kind:
    """One API resource at one version. Equal to the same resource at any other version."""

    group: str
    version: str = field(compare=False)
    name: str = field(compare=False)
    plural: str
    namespaced: bool = field(default=True, compare=False)
    singular: str = field(default="", compare=False)
    short_names: tuple[str, ...] = field(default=(), compare=False)
    has_status: bool = field(default=False, compare=False)
    """Whether `status` is written through a subresource."""
    listable: bool = field(default=True, compare=False)
    watchable: bool = field(default=True, compare=False)
    """False for a kind that the server computes when asked, such as PodMetrics."""

    def __hash__(self) -> int:
        return hash(self.plural)

    @cached_property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @cached_property
    def resource(self) -> str:
        """`plural.group`, as RBAC and kubectl spell it: `pods`, `deployments.apps`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def qualified(self) -> str:
        """A spelling that resolves to this kind and no other."""
        return self.resource if self.group else f"core.{self.plural}"

    def at(self, version: str) -> "Kind":
        return self if version == self.version else replace(self, version=version)

    def __str__(self) -> str:
        return self.name


class Catalog:
    """The kinds that a cluster serves, each at its preferred version."""

    def __init__(self, kinds: Iterable[Kind], unavailable: Iterable[str] = ()) -> None:
        self.unavailable = tuple(sorted(unavailable))
        """API groups that did not answer discovery: their kinds are unknown, not absent."""
        self._by_resource = {kind.resource: kind for kind in kinds}
        self._by_kind_name = {(kind.group, kind.name): kind for kind in self}
        self._by_spelling: dict[str, list[Kind]] = defaultdict(list)
        for kind in self:
            names = {kind.name.lower(), kind.plural, kind.singular, *kind.short_names} - {""}
            for name in names:
                self._by_spelling[name].append(kind)
                qualified = f"{name}.{kind.group}" if kind.group else f"core.{name}"
                self._by_spelling[qualified].append(kind)

    def __iter__(self) -> Iterator[Kind]:
        return iter(self._by_resource.values())

    def get(self, resource: str) -> Kind | None:
        """The kind whose `Kind.resource` this is."""
        return self._by_resource.get(resource)

    def find(self, api_version: str, name: str) -> Kind | None:
        """The kind that a manifest or an owner reference names."""
        return self._by_kind_name.get((api_version.rpartition("/")[0], name))

    def is_typo(self, spelling: str) -> bool:
        """Whether a name that no kind has is close to one. Any other may well be a CRD's."""
        from difflib import SequenceMatcher  # only failures pay for the import

        word = spelling.lower()
        return "." not in word and any(
            sorted(word) == sorted(name) or SequenceMatcher(None, word, name).ratio() >= _TYPO
            for kind in self
            for name in (kind.name.lower(), kind.plural)
        )

    def resolve(self, spelling: str) -> Kind:
        """By kind, plural, singular or short name, in any case, with or without its group."""
        found = self._by_spelling.get(spelling.lower(), [])
        if len(found) > 1:
            found = [kind for kind in found if not kind.group] or found
        if len(found) == 1:
            return found[0]
        if found:
            choices = ", ".join(sorted(kind.qualified for kind in found))
            raise AmbiguousKind(f"kind {spelling} is ambiguous; use one of {choices}")
        known = [name for kind in self for name in (kind.resource, kind.plural, kind.name)]
        message = f"unknown kind {spelling}{did_you_mean(spelling, known)}"
        if self.unavailable:
            message += f" (these APIs did not answer: {', '.join(self.unavailable)})"
        raise UnknownKind(message, spelling)


def plural_of(kind_name: str) -> str:
    """The resource name that convention gives a kind. CRDs are named by it: never change it."""
    word = kind_name.lower()
    if word.endswith(("s", "x", "ch", "sh")):
        return f"{word}es"
    if word.endswith("y") and not word.endswith(("ay", "ey", "oy", "uy")):
        return f"{word[:-1]}ies"
    return f"{word}s"
