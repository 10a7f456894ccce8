"""How far a rule has got with each watched object: what its triggers have recorded."""

from typing import Any, NamedTuple

from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, key_of, uid_of
from kubewright.operators.dynamic.state.records import Key, Records

SEEN = "seen"
"""Group (SEEN, resource, namespace, name): uid -> a map from query field to recorded value.

A name has several uids while an earlier object's deletion has yet to be handled.
"""
DELETED = "deleted"
"""True in that map once the object's deletion has been handled."""


class Progress(NamedTuple):
    """The records of one watched kind."""

    records: Records
    kind: Kind

    def of(self, obj: Obj) -> Obj | None:
        """None for an object that the rule has not seen, or does not select."""
        found: Obj | None = self.records.get(self._group(key_of(obj)), (uid_of(obj),))
        return found

    def under(self, key: tuple[str, str]) -> dict[str, Obj]:
        """By uid, for one namespace and name."""
        return {uid: each for (uid,), each in self.records.group(self._group(key)).items()}

    def names(self) -> list[tuple[str, str]]:
        return self.records.watched(self.kind.resource, SEEN)

    def put(self, key: tuple[str, str], uid: str, progress: Obj | None) -> None:
        self.records.put(self._group(key), (uid,), progress)

    def forget(self, obj: Obj) -> None:
        if (group := self._group(key_of(obj))) in self.records:
            self.records.put(group, (uid_of(obj),), None)

    def note(self, obj: Obj, name: str, value: Any) -> None:
        """Does nothing if the object has left the selector meanwhile."""
        if value is not None and (progress := self.of(obj)) is not None:
            self.put(key_of(obj), uid_of(obj), progress | {name: value})

    def drop(self, name: str) -> None:
        """Removes one trigger's value for every object."""
        for key in self.names():
            for uid, progress in self.under(key).items():
                self.put(key, uid, {k: value for k, value in progress.items() if k != name})

    def _group(self, key: tuple[str, str]) -> Key:
        return SEEN, self.kind.resource, *key
