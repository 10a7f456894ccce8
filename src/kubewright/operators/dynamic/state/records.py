"""What a rule remembers, as values by group and key. Each module says what its groups hold.

A group of one part is about the rule as a whole. In any other, the second part is the watched
resource that it is about, and the next two, if any, are a watched object's namespace and name.
"""

import marshal
from collections.abc import Iterable, Sequence
from typing import Any

from kubewright.model.kinds import Kind
from kubewright.operators.dynamic.state.group_map import GroupMap, Key

__all__ = ["Key", "Records", "kind_group"]

_RULE: Key = ("rule",)
_WATCHED: Key = ("watched",)
_IN_MARKS: Key = ("inMarks",)
_BY_VALUE = 2
"""The last version of marshal's format in which equal values give equal bytes."""
_OF_AN_OBJECT = 4
"""The parts in the group of a watched object."""


def kind_group(kind: Kind) -> Key:
    """For the facts about one watched kind."""
    return "kind", kind.resource


class Records:
    """In memory; the subclass `Ledger` stores them. A value is JSON, and is never changed."""

    def __init__(self) -> None:
        self._groups = GroupMap[dict[Key, Any] | bytes]()
        """Every watched object has a group of one. Marshalled, it takes a third of the room.

        Those bytes never leave the process, so a change in marshal's format does no harm.
        """

    def __contains__(self, group: Key) -> bool:
        return self._groups.get(group) is not None

    def get(self, group: Key, key: Key) -> Any:
        return self._entries(group).get(key)

    def group(self, group: Key) -> dict[Key, Any]:
        """A copy, which `put` leaves as it is."""
        return dict(self._entries(group))

    def groups(self, *sections: str) -> list[Key]:
        """Those whose first part is one of these."""
        return self._groups.beginning_with(*sections)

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
        self._change(group, self._entries(group), key, value)

    def _change(self, group: Key, entries: dict[Key, Any], key: Key, value: Any) -> None:
        if value is None:
            entries.pop(key, None)
        else:
            entries[key] = value
        is_single = len(entries) == 1 and len(group) == _OF_AN_OBJECT
        self._groups.put(group, self._packed(group, entries) if is_single else entries or None)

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
                copied._groups.put(group, found if isinstance(found, bytes) else dict(found))
        return copied

    async def flush(self) -> None:
        """Returns once every record so far would outlive a crash."""

    def _entries(self, group: Key) -> dict[Key, Any]:
        found = self._groups.get(group) or {}
        entries: dict[Key, Any] = marshal.loads(found) if isinstance(found, bytes) else found
        return entries

    def _packed(self, group: Key, entries: dict[Key, Any]) -> bytes:
        return marshal.dumps(entries, _BY_VALUE)
