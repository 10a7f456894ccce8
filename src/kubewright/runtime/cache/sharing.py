"""Keeps one copy of the parts that cached objects have in common.

The pods of one workload differ in little but their names, and a rule may keep a large ConfigMap
in every namespace. Nobody changes a cached object, so equal parts can be the same part.
"""

from typing import Any

import msgspec

from kubewright.model.objects import Obj

_UNIQUE = frozenset(("name", "uid", "resourceVersion"))
_GENERATION_BYTES = 4 << 20
_ENTRY_BYTES = 1024
"""What a part counts for besides its JSON, so that small ones are limited in number too."""
_encode = msgspec.json.Encoder().encode


class _RecentParts:
    """By the hash of their JSON. One that goes unused for a whole generation is forgotten."""

    def __init__(self) -> None:
        self._recent: dict[int, Any] = {}
        self._older: dict[int, Any] = {}
        self._bytes = 0

    def shared(self, part: Any, *, is_top: bool = False) -> Any:
        if type(part) not in (str, dict, list):
            return part
        text = _encode(part)
        key = hash(text)
        if (known := self._recent.get(key)) == part:
            return known
        size = len(text)
        if (known := self._older.get(key)) == part:
            part = known
        elif is_top and type(part) is dict:
            part, size = {name: self.shared(each) for name, each in part.items()}, 0
        if self._bytes > _GENERATION_BYTES:
            self._recent, self._older, self._bytes = {}, self._recent, 0
        self._recent[key] = part
        self._bytes += size + _ENTRY_BYTES
        return part


_parts = _RecentParts()


def sharing(obj: Obj) -> Obj:
    """An equal object."""
    shared = _parts.shared
    metadata = {k: each if k in _UNIQUE else shared(each) for k, each in obj["metadata"].items()}
    return {k: metadata if k == "metadata" else shared(top, is_top=True) for k, top in obj.items()}
