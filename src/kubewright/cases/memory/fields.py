"""Server-side apply and `managedFields`, for objects in memory. A list counts as one value."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from kubewright.model.clock import timestamp
from kubewright.model.errors import Cause, FieldConflict
from kubewright.model.objects import Obj
from kubewright.model.values.patches import leaves, merge_patch, nest, same, value_at

FieldPath: TypeAlias = tuple[str, ...]

_HELD_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")
_SHARED_LISTS = (("metadata", "finalizers"), ("metadata", "ownerReferences"))


class FieldManager(NamedTuple):
    name: str
    operation: str
    subresource: str


class HeldFields:
    """Who holds which fields of one object, while a write changes that."""

    def __init__(self, obj: Obj, *, has_status: bool) -> None:
        self._has_status = has_status
        self._held: dict[FieldManager, set[FieldPath]] = {}
        self._times: dict[FieldManager, str] = {}
        for entry in filter(None, obj["metadata"].get("managedFields") or ()):
            by = FieldManager(entry["manager"], entry["operation"], entry.get("subresource", ""))
            paths = (path for path, _ in leaves(entry.get("fieldsV1") or {}) if path)
            self._held.setdefault(by, set()).update(tuple(k[2:] for k in path) for path in paths)
            self._times[by] = entry.get("time", "")

    def apply(self, current: Obj, body: Obj, manager: str, *, force: bool) -> Obj:
        """The object with `body` in it, and without what only this manager had applied before."""
        stated = _fields_in(body)
        for path in stated.keys() & set(_SHARED_LISTS):
            present = value_at(current, path) or []
            stated[path] = present + [each for each in stated[path] if each not in present]
        changed = {p for p, v in stated.items() if v != {} and not same(value_at(current, p), v)}
        parts = {self._part_of((top,)) for top in body if top not in ("apiVersion", "kind")}
        own = [FieldManager(manager, "Apply", part) for part in parts]
        others = {by: held for by, held in self._held.items() if by not in own}
        taken = [p for p in changed - set(_SHARED_LISTS) if any(p in h for h in others.values())]
        if taken and not force:
            causes = [Cause("FieldManagerConflict", "." + ".".join(path), "") for path in taken]
            raise FieldConflict("another manager holds a field", code=409, causes=causes)
        self._release(taken)
        obj = current
        for by in own:
            now = {path for path in stated if self._part_of(path) == by.subresource}
            for path in self._held.get(by, set()) - now - set(_SHARED_LISTS):
                if not any(path in held for held in others.values()):
                    obj = _without(obj, path)
            self._hold(by, now, is_news=bool(now & changed))
        for path, value in stated.items():
            obj = merge_patch(obj, nest(path, value))
        return obj

    def update(self, before: Obj, after: Obj, manager: str) -> None:
        """Whoever changes a field takes it from all who held it."""
        old, new = _fields_in(before), _fields_in(after)
        changed = {path for path in old | new if not same(old.get(path), new.get(path))}
        self._release(changed)
        for part in set(map(self._part_of, changed)):
            by = FieldManager(manager, "Update", part)
            taken = {path for path in changed if path in new and self._part_of(path) == part}
            self._hold(by, self._held.get(by, set()) | taken, is_news=True)

    def entries(self, api_version: str) -> list[Obj]:
        entries = []
        for by, paths in self._held.items():
            tree: Obj = {}
            for path in sorted(paths):
                tree = merge_patch(tree, nest([f"f:{key}" for key in path], {}))
            entry = {"manager": by.name, "operation": by.operation, "apiVersion": api_version}
            entry |= {"time": self._times[by], "fieldsType": "FieldsV1"}
            entry |= {"subresource": by.subresource} if by.subresource else {}
            entries += [entry | {"fieldsV1": tree}] if tree else []
        return entries

    def _part_of(self, path: FieldPath) -> str:
        return "status" if self._has_status and path[0] == "status" else ""

    def _hold(self, by: FieldManager, paths: set[FieldPath], *, is_news: bool) -> None:
        if is_news or paths != self._held.get(by):
            self._held[by], self._times[by] = paths, timestamp()

    def _release(self, paths: Iterable[FieldPath]) -> None:
        for held in self._held.values():
            held.difference_update(paths)


def _fields_in(obj: Obj) -> dict[FieldPath, Any]:
    metadata = obj.get("metadata") or {}
    held = {key: metadata[key] for key in _HELD_METADATA if metadata.get(key)}
    content = {k: v for k, v in obj.items() if k not in ("apiVersion", "kind", "metadata")}
    return {
        path: value
        for path, value in leaves(content | {"metadata": held})
        if value is not None and (len(path) > 1 or value != {})
    }


def _without(obj: Obj, path: FieldPath) -> Obj:
    """Also without the maps that this leaves empty. A map that others have filled stays."""
    if isinstance(value := value_at(obj, path), dict) and value:
        return obj
    rest: Obj = merge_patch(obj, nest(path, None))
    return _without(rest, path[:-1]) if len(path) > 1 else rest
