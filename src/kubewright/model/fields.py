"""Which parts of an object a reader needs, so that the rest is never decoded or kept."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from typing import Any, TypeAlias

Tree: TypeAlias = "dict[str, Tree] | None"
"""The keys wanted below a value; None wants all of it. Lists are transparent."""

_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "deletionTimestamp")


class Fields:
    """An immutable set of paths, each with everything below it.

    Every set includes `apiVersion`, `kind` and the metadata that identifies an object.
    Projection keeps every scalar that it meets and every element of a list, so a path reads
    the same before and after.
    """

    __slots__ = ("_hash", "tree")

    def __init__(self, tree: Tree) -> None:
        identity: Tree = {"apiVersion": None, "kind": None, "metadata": dict.fromkeys(_IDENTITY)}
        self.tree: Tree = merge_trees(identity, tree)
        self._hash = hash(frozenset(self.paths()))

    @staticmethod
    def of(*paths: str | Sequence[str]) -> "Fields":
        """From dotted paths, or from sequences of keys where a key holds a dot."""
        return _of(*(path if isinstance(path, str) else tuple(path) for path in paths))

    def __or__(self, other: "Fields") -> "Fields":
        return self if self.covers(other) else _union(self, other)

    def with_all(self, others: Iterable["Fields"]) -> "Fields":
        """The same as `|` for many, but the steps between are not remembered."""
        return Fields(reduce(merge_trees, (each.tree for each in others), self.tree))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fields) and self.tree == other.tree

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"Fields({', '.join('.'.join(path) or '*' for path in self.paths())})"

    def covers(self, other: "Fields") -> bool:
        return _covers(self.tree, other.tree)

    def reaches(self, *path: str) -> bool:
        """Whether any part of the value at this path is wanted."""
        tree = self.tree
        for key in path:
            if tree is None:
                return True
            if key not in tree:
                return False
            tree = tree[key]
        return True

    @property
    def metadata_only(self) -> bool:
        return self.tree is not None and len(self.tree) == 3

    def paths(self) -> list[tuple[str, ...]]:
        return sorted(_paths(self.tree, ()))

    def project(self, obj: dict[str, Any]) -> dict[str, Any]:
        projected: dict[str, Any] = project(obj, self.tree)
        return projected


# Every run of a rule asks these the same few questions.
@lru_cache(maxsize=1024)
def _of(*paths: str | tuple[str, ...]) -> Fields:
    return Fields(tree_of(path.split(".") if isinstance(path, str) else path for path in paths))


# Small, since each entry keeps three trees, perhaps of rules that have gone.
@lru_cache(maxsize=64)
def _union(a: Fields, b: Fields) -> Fields:
    return Fields(merge_trees(a.tree, b.tree))


def _covers(a: Tree, b: Tree) -> bool:
    if a is None or b is None:
        return a is None
    for key, below in b.items():
        if key not in a or (a[key] is not below and not _covers(a[key], below)):
            return False
    return True


def tree_of(paths: Iterable[Sequence[str]], *, whole: bool = True) -> Tree:
    """A tree of these paths. Unless `whole`, it wants only to see that they are there."""
    top: dict[str, Any] = {}
    for path in paths:
        holder, last = top, ""
        for key in path:
            holder, last = holder.setdefault(last, {}), key
            if holder is None:
                break
        else:
            holder[last] = None if whole else holder.get(last, {})
    tree: Tree = top.get("", {})
    return tree


def merge_trees(a: Tree, b: Tree) -> Tree:
    if a is None or b is None:
        return None
    return a | {key: merge_trees(a[key], tree) if key in a else tree for key, tree in b.items()}


def project(value: Any, tree: Tree) -> Any:
    if tree is None:
        return value
    if type(value) is dict:
        return {key: project(value[key], below) for key, below in tree.items() if key in value}
    if type(value) is list:
        return [project(item, tree) for item in value]
    return value


def _paths(tree: Tree, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if not tree:
        yield above
        return
    for key, below in tree.items():
        yield from _paths(below, (*above, key))


EVERYTHING = Fields(None)
IDENTITY = Fields({})
