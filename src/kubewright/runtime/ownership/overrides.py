"""Taking a field from its manager for a while, and giving it back with the value that it had.

That value is stored before the field is written. Whether the field still has our value, or its
manager has written since, is told by `managedFields`. So a crash at any write loses nothing.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import msgspec

from kubewright.model.changes import Patch, Writer, Written
from kubewright.model.errors import Invalid, Stale
from kubewright.model.objects import Obj, Ref, uid_of
from kubewright.model.reader import Reader, read_one
from kubewright.model.schema.sensitivity import sensitive_fields
from kubewright.model.values.patches import blend, leaves, nest, same, short_digest, value_at
from kubewright.runtime.ownership.managers import holders, release_patch
from kubewright.runtime.ownership.marks import as_stored

Path: TypeAlias = tuple[str, ...]

_LARGEST_VALUE = 64 * 1024
_OVERRIDE, _RESTORE = "/override", "/restore"
_MERGED_MANAGERS = "ancient-changes"
"""The server's name for the oldest of more than ten managers, which may include us."""


class Overridden(NamedTuple):
    """One field, as it is recorded."""

    path: list[str]
    earlier: Any
    """The value to give back. None if the field was absent."""
    stated: str
    stored: str
    """Digests of our value, and of the form that the server gave it."""
    is_written: bool


def stated_fields(ref: Ref, fields: Obj) -> dict[Path, Any]:
    """By path. Raises Invalid for a field whose earlier value must not be stored elsewhere."""
    stated = {path: value for path, value in leaves(as_stored(ref.kind, fields)) if value != {}}
    for hidden in (field.path for field in sensitive_fields(ref.kind)):
        if any(path[: len(hidden)] == hidden[: len(path)] for path in stated):
            raise Invalid(f"{'.'.join(hidden)} of a {ref.kind} is secret, and cannot be overridden")
    return stated


class Overrides(ABC):
    """Lives for one run of one owner. A subclass keeps the record."""

    def __init__(self, writer: Writer, manager: str, live: Callable[[], Reader]) -> None:
        """`manager` is the start of the field manager's name, and differs for each owner."""
        self.contested: dict[Ref, str] = {}
        """Where another owner's override stands, and was left alone."""
        self._writer = writer
        self._manager = manager
        self._live = live
        self._wanted: dict[Ref, set[Path]] = defaultdict(set)

    @abstractmethod
    def _recorded(self, ref: Ref, obj: Obj) -> list[Overridden]:
        """What is overridden in this very object."""

    @abstractmethod
    async def _record(self, ref: Ref, obj: Obj, fields: list[Overridden]) -> Obj:
        """Returns the object as it now stands, once the record would outlive a crash."""

    async def hold(
        self, ref: Ref, seen: Obj, stated: dict[Path, Any], *, sensitive: bool = False
    ) -> Written | None:
        """`seen` has at least the stated fields, and may be a cache's."""
        self._wanted[ref].update(stated)
        fields = self._by_path(ref, seen)
        if all(_is_settled(fields.get(p), value, value_at(seen, p)) for p, value in stated.items()):
            return None
        obj = await read_one(self._live(), ref)
        if not obj or uid_of(obj) != uid_of(seen):
            raise Stale(f"{ref} changed after it was read")
        fields, patch = self._by_path(ref, obj), Obj()
        stated = {
            path: value for path, value in stated.items() if self._is_free(ref, obj, path, value)
        }
        for path, value in stated.items():
            now, field = value_at(obj, path), fields.get(path)
            earlier = field.earlier if field and self._is_ours(field, obj) else now
            if len(msgspec.json.encode(earlier)) > _LARGEST_VALUE:
                raise Invalid(f"{'.'.join(path)} of {ref} is over 64 KiB, too large to give back")
            fields[path] = Overridden(
                list(path), earlier, short_digest(value), short_digest(now), False
            )
            patch = blend(patch, nest(path, value))
        if not stated:
            return None
        obj = await self._record(ref, obj, list(fields.values()))
        written = await self._patch(ref, obj, patch, _OVERRIDE, sensitive=sensitive)
        obj = written.after or obj
        for path in stated:
            stored = short_digest(value_at(obj, path))
            fields[path] = fields[path]._replace(stored=stored, is_written=True)
        await self._record(ref, obj, list(fields.values()))
        return written

    def is_wanted(self, ref: Ref, field: Overridden) -> bool:
        return tuple(field.path) in self._wanted.get(ref, ())

    async def give_back(self, ref: Ref, obj: Obj) -> None:
        """Restores the fields that this run has not stated. `obj` is whole, from a live read."""
        fields = self._recorded(ref, obj)
        surplus, patch = [each for each in fields if not self.is_wanted(ref, each)], Obj()
        for field in surplus:
            if self._is_ours(field, obj):
                patch = blend(patch, nest(field.path, field.earlier))
        obj = (await self._patch(ref, obj, patch, _RESTORE, sensitive=True)).after or obj
        # Or the field's manager would meet a conflict at its next unforced apply.
        ours = (self._manager + _OVERRIDE, self._manager + _RESTORE).__contains__
        release = release_patch(obj, [each.path for each in surplus], ours)
        obj = (await self._patch(ref, obj, release, _RESTORE, sensitive=True)).after or obj
        await self._record(ref, obj, [each for each in fields if each not in surplus])

    def _by_path(self, ref: Ref, obj: Obj) -> dict[Path, Overridden]:
        return {tuple(each.path): each for each in self._recorded(ref, obj)}

    def _others(self, obj: Obj, path: Path) -> set[str]:
        return holders(obj, path) - {self._manager + _OVERRIDE, _MERGED_MANAGERS}

    def _is_free(self, ref: Ref, obj: Obj, path: Path, value: Any) -> bool:
        """Two overrides would each take the other's value for the one to give back."""
        rivals = sorted(each for each in self._others(obj, path) if each.endswith(_OVERRIDE))
        if rivals and not same(value_at(obj, path), value):
            self.contested[ref] = f"{rivals[0]} overrides {'.'.join(path)} of {ref}, so it stays"
            return False
        return True

    def _is_ours(self, field: Overridden, obj: Obj) -> bool:
        """Whether the field's manager has left it alone since its earlier value was recorded."""
        path = tuple(field.path)
        now, is_held = value_at(obj, path), self._manager + _OVERRIDE in holders(obj, path)
        is_known = short_digest(now) in (field.stated, field.stored)
        if isinstance(now, list):  # each item has managers of its own
            return is_known or (is_held and not field.is_written)
        return (is_known or is_held) and not self._others(obj, path)

    async def _patch(
        self, ref: Ref, obj: Obj, patch: Obj, role: str, *, sensitive: bool
    ) -> Written:
        manager = self._manager + role
        change = Patch(ref=ref, patch=patch, before=obj, manager=manager, sensitive=sensitive)
        return await self._writer.write(change)


def is_override(change: Patch) -> bool:
    return (change.manager or "").endswith(_OVERRIDE)


def _is_settled(field: Overridden | None, value: Any, now: Any) -> bool:
    return field is not None and field[2:] == (short_digest(value), short_digest(now), True)
