"""A map from a ledger's groups, lean enough for a hundred rules to have one group for each pod."""

from collections.abc import Iterator
from typing import Generic, TypeAlias, TypeVar

V = TypeVar("V")
Key: TypeAlias = tuple[str, ...]


class GroupMap(Generic[V]):
    """It keeps no tuple for a group: only its last part, a name that the cache holds anyway."""

    def __init__(self) -> None:
        self._by_start: dict[Key, dict[str, V]] = {}

    def get(self, group: Key) -> V | None:
        names = self._by_start.get(group[:-1])
        return names.get(group[-1]) if names else None

    def put(self, group: Key, value: V | None) -> None:
        """None removes the group."""
        start = group[:-1]
        if value is not None:
            self._by_start.setdefault(start, {})[group[-1]] = value
        elif names := self._by_start.get(start):
            names.pop(group[-1], None)
            if not names:
                del self._by_start[start]

    def __iter__(self) -> Iterator[Key]:
        return ((*start, name) for start, names in self._by_start.items() for name in names)

    def beginning_with(self, *firsts: str) -> list[Key]:
        return [
            (*start, name)
            for start, names in self._by_start.items()
            if not start or start[0] in firsts
            for name in names
            if start or name in firsts
        ]
