"""Counts one policy's findings, and holds no more of each than a number."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from kubewright.model.findings import SEVERITIES
from kubewright.model.objects import Ref
from kubewright.operators.dynamic.enforcement.report_entries import ReportEntry

_CLASSES = list(product(("fail", "skip", "error"), SEVERITIES))
_CODES = {each: code for code, each in enumerate(_CLASSES)}


class _Counted(NamedTuple):
    """One judged object's findings: the id of each, and its place in _CLASSES."""

    about: Ref
    ids: tuple[int, ...]
    codes: bytes


class FindingTally:
    """A workload and its pods may all give the same finding, which counts once."""

    def __init__(self) -> None:
        self.passes = Counter[str]()
        """By namespace: the objects that were judged, and that no finding is about."""
        self._judged: dict[Ref, _Counted | None] = {}
        self._givers: dict[int, int] = {}
        """By finding: how many objects give it."""
        self._about = Counter[Ref]()
        self._classes = [0] * len(_CLASSES)

    def __contains__(self, finding: object) -> bool:
        return finding in self._givers

    def __len__(self) -> int:
        return len(self._givers)

    def by_severity(self, result: str) -> dict[str, int]:
        return {severity: self._classes[_CODES[result, severity]] for severity in SEVERITIES}

    def put(self, ref: Ref, about: Ref | None, entries: Sequence[ReportEntry]) -> list[int]:
        """`about` is None for an object that is not judged. Returns the findings that have gone."""
        before = self._judged.get(ref)
        touched = {ref, about or ref, before.about if before else ref}
        self.passes[ref.namespace] -= sum(map(self._passes, touched))
        self._judged.pop(ref, None)
        if about:
            codes = bytes(_CODES[each.finding.result, each.finding.severity] for each in entries)
            counted = _Counted(about, tuple(each.id for each in entries), codes)
            self._judged[ref] = counted if entries else None
            self._count(counted, +1)
        gone = self._count(before, -1) if before else []
        self.passes[ref.namespace] += sum(map(self._passes, touched))
        if not self.passes[ref.namespace]:
            del self.passes[ref.namespace]
        return gone

    def _passes(self, ref: Ref) -> bool:
        return ref in self._judged and not self._judged[ref] and ref not in self._about

    def _count(self, counted: _Counted, step: int) -> list[int]:
        """Returns the findings that it was the first or the last to give."""
        turned, givers = [], self._givers
        for finding, code in zip(counted.ids, counted.codes, strict=True):
            before = givers.pop(finding, 0)
            if before + step:
                givers[finding] = before + step
            if not (before and before + step):
                turned.append(finding)
                self._classes[code] += step
        self._about[counted.about] += step * len(turned)
        if not self._about[counted.about]:
            del self._about[counted.about]
        return turned
