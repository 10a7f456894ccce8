"""Findings as the entries of a report, each with an id that is the same after a restart."""

from collections import Counter
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from kubewright.model.findings import Finding
from kubewright.model.limits.pacing import paced
from kubewright.model.objects import Obj
from kubewright.operators.dynamic.policies.evaluation import Verdict
from kubewright.operators.dynamic.policies.policy import Policy
from kubewright.operators.dynamic.policies.rows import clipped

SOURCE = "kubewright"

_encode = msgspec.json.Encoder(order="sorted").encode


class ReportEntry(NamedTuple):
    id: int
    text: bytes
    """Its JSON, without the time."""
    finding: Finding


def entries_of(policy: Policy, verdict: Verdict) -> list[ReportEntry]:
    ref, ids = verdict.about, EntryIds()
    about = {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, "name": ref.name}
    about |= {"uid": verdict.uid} | ({"namespace": ref.namespace} if ref.namespace else {})
    common = {"source": SOURCE, "policy": policy.name, "rule": policy.target.resource.name}
    described = {"description": clipped(text)} if (text := policy.spec.description) else {}

    def entry(finding: Finding) -> Obj:
        properties = described | dict(finding.properties)
        return common | {
            "result": finding.result,
            "severity": finding.severity,
            "message": finding.message,
            "resources": [about | {"fieldPath": finding.path} if finding.path else about],
            **({"properties": properties} if properties else {}),
        }

    return [ReportEntry(*ids.next(entry(each)), each) for each in paced(verdict.findings)]


class EntryIds:
    """Equal entries are told apart by their number, since each row is a finding."""

    def __init__(self) -> None:
        self._seen = Counter[int]()

    def next(self, entry: Obj) -> tuple[int, bytes]:
        text = _encode(entry)
        first = int.from_bytes(blake2b(text, digest_size=7).digest())
        self._seen[first] += 1
        return first + self._seen[first], text
