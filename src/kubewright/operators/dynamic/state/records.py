"""What a rule remembers, as values by group and key. Each module says what its groups hold.

A group of one part is about the rule as a whole. In any other, the second part is the watched
resource that it is about, and the next two, if any, are a watched object's namespace and name.
"""

import marshal
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from kubewright.model.kinds import Kind

Key: TypeAlias = tuple[str, ...]
Entry: TypeAlias = tuple[Any, int]
"""A value, and the number of the ledger chunk that stores it."""

_RULE: Key = ("rule",)
_WATCHED: Key = ("watched",)
_IN_MARKS: Key = ("inMarks",)


def kind_group(kind: Kind) -> Key:
    """For the facts about one watched kind."""
    return "kind", kind.resource


class Records:
    """In memory; the subclass `Ledger` stores them. A value is JSON, and is never changed."""

    def __init__(self) -> None:
        self._groups: dict[Key, dict[Key, Entry] | bytes] = {}
        """Every watched object has a group of one. Marshalled, it takes a third of the room.

        Those bytes never leave the process, so a change in marshal's format does no harm.
        """

    def __contains__(self, group: Key) -> bool:
        return group in self._groups

    def get(self, group: Key, key: Key) -> Any:
        entry = self._entries(group).get(key)
        return entry and entry[0]

    def group(self, group: Key) -> dict[Key, Any]:
        """A copy, which `put` leaves as it is."""
        return {key: value for key, (value, _) in self._entries(group).items()}

    def groups(self, *sections: str) -> list[Key]:
        """Those whose first part is one of these."""
        return [group for group in self._groups if group[0] in sections]

    def watched(self, resource: str, *sections: str) -> list[tuple[str, str]]:
        """The namespace and name of each object of this resource that has one of those groups."""
        groups = self.groups(*sections)
        return list(dict.fromkeys((each[2], each[3]) for each in groups if each[1] == resource))

    def is_watched(self, kind: Kind) -> bool:
        """Whether the rule watched this kind when it last ran."""
        return bool(self.get(kind_group(kind), _WATCHED))

    def watch_only(self, kinds: Sequence[Kind], *, forget: bool = True) -> bool:
        """Says whether that changes anything. With `forget`, the records of other kinds go.

        What was owned for those stays in the cluster, as it would if the rule were deleted.
        """
        wanted, known = {kind.resource for kind in kinds}, self.groups("kind")
        before = {group[1] for group in known if self.get(group, _WATCHED)}
        for group in [each for each in self._groups if each[1:] and each[1] not in wanted]:
            if forget:
                self.drop(group)
            elif group in known:
                self.put(group, _WATCHED, None)
        for group in map(kind_group, kinds):
            if group not in self and any(not self.get(e, _IN_MARKS) for e in self.groups("kind")):
                self.put(group, _IN_MARKS, True)
            self.put(group, _WATCHED, True)
        return before != wanted

    def is_named_in_marks(self, resource: str) -> bool:
        """Watched objects of two kinds may have one name, so all but one kind's marks name it."""
        return bool(self.get(("kind", resource), _IN_MARKS))

    def put(self, group: Key, key: Key, value: Any) -> None:
        """None removes the record."""
        self._set(group, key, value, 0)

    def drop(self, group: Key) -> None:
        for key in self.group(group):
            self.put(group, key, None)

    def fact(self, name: str) -> Any:
        """A record about the rule as a whole."""
        return self.get(_RULE, (name,))

    def note(self, name: str, value: Any) -> None:
        self.put(_RULE, (name,), value)

    def copy(self, groups: Iterable[Key] | None = None) -> "Records":
        """All of it, or some groups, for a preview that must leave no trace."""
        copied = Records()
        for group in groups or self._groups:
            if found := self._groups.get(group):
                copied._groups[group] = found if isinstance(found, bytes) else dict(found)
        return copied

    async def flush(self) -> None:
        """Returns once every record so far would outlive a crash."""

    def _entries(self, group: Key) -> dict[Key, Entry]:
        found = self._groups.get(group) or {}
        entries: dict[Key, Entry] = marshal.loads(found) if isinstance(found, bytes) else found
        return entries

    def _set(self, group: Key, key: Key, value: Any, chunk: int) -> None:
        entries = self._entries(group)
        if value is None:
            entries.pop(key, None)
        else:
            entries[key] = value, chunk
        if entries:
            self._groups[group] = entries if len(entries) > 1 else marshal.dumps(entries)
        else:
            self._groups.pop(group, None)
