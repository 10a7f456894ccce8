"""Remembers findings by the fields that decide them, since most pods are alike in those."""

from collections.abc import Sequence
from functools import reduce

import msgspec

from kubewright.engine.compile.program import Program
from kubewright.model.fields import Tree, merge_trees, project
from kubewright.model.findings import Finding
from kubewright.model.objects import Obj

_MOST_ENTRIES = 256
_MOST_FINDINGS = 16
_LONGEST_KEY = 4096
_encode = msgspec.json.Encoder().encode


class KnownFindings:
    """Of these statements. It knows none if one has a pattern, or reads the clock or a Secret."""

    def __init__(self, programs: Sequence[Program]) -> None:
        self.is_sound = not any(
            each.nodes or each.looked_up or each.uses_clock or each.sensitive for each in programs
        )
        nothing: Tree = {}
        self._parts = reduce(merge_trees, (each.watched_parts for each in programs), nothing)
        self._known: dict[bytes, tuple[Finding, ...]] = {}

    def key_of(self, obj: Obj) -> bytes | None:
        if not self.is_sound:
            return None
        try:
            key = _encode(project(obj, self._parts))
        except UnicodeError:
            return None
        return key if len(key) <= _LONGEST_KEY else None

    def get(self, key: bytes | None) -> tuple[Finding, ...] | None:
        return self._known.get(key) if key else None

    def put(self, key: bytes | None, findings: Sequence[Finding]) -> None:
        """An error names its object, and may pass."""
        if key and len(findings) <= _MOST_FINDINGS and all(e.result == "fail" for e in findings):
            if len(self._known) >= _MOST_ENTRIES:
                self._known.clear()
            self._known[key] = tuple(findings)
