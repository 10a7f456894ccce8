"""A case, as its file gives it: rules, objects and a time, and then steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import msgspec

from kubewright.kube.manifests import Manifest
from kubewright.model.objects import Obj, Ref


class ExpectedFinding(NamedTuple):
    about: Ref
    rule: str
    message: str
    """A part of it. With no `rule` or `message`, any will do."""


class ApplyObjects(NamedTuple):
    objects: list[Obj]


class PatchObjects(NamedTuple):
    patches: list[Obj]


class DeleteObjects(NamedTuple):
    refs: list[Ref]


class AdvanceClock(NamedTuple):
    seconds: float


class Admit(NamedTuple):
    """One user's write. `refused` is a part of the refusal, or None if it must be let in."""

    write: ApplyObjects | PatchObjects | DeleteObjects
    user: str
    groups: list[str]
    refused: str | None


class ExpectObjects(NamedTuple):
    parts: list[Obj]


class ExpectAbsent(NamedTuple):
    refs: list[Ref]


class ExpectFindings(NamedTuple):
    findings: list[ExpectedFinding]


class ExpectNotified(NamedTuple):
    texts: list[str]


class ScanManifests(NamedTuple):
    """As `kubewright scan --from`, which stores nothing."""

    manifests: list[Manifest]
    findings: list[ExpectedFinding]


ObjectWrite: TypeAlias = ApplyObjects | PatchObjects | DeleteObjects
Expectation: TypeAlias = ExpectObjects | ExpectAbsent | ExpectFindings | ExpectNotified
CaseStep: TypeAlias = ObjectWrite | AdvanceClock | Admit | ScanManifests | Expectation


@dataclass(frozen=True)
class RuleCase:
    name: str
    origin: str
    line: int
    time: int
    rules: list[Manifest]
    given: list[Manifest]
    """Each has its `apiVersion`, and a namespace if its kind has one."""
    steps: list[tuple[int, CaseStep]]
    """Each with its line."""

    @property
    def crds(self) -> list[Manifest]:
        return [each for each in self.given if each.obj["kind"] == "CustomResourceDefinition"]

    def objects(self) -> Iterator[Obj]:
        """All that the case writes whole, but for its rules."""
        yield from (each.obj for each in self.given)
        for _, step in self.steps:
            write = step.write if isinstance(step, Admit) else step
            yield from write.objects if isinstance(write, ApplyObjects) else ()


class CaseFailure(Exception):
    """What was expected did not hold. The text may have several lines."""


class CaseResult(msgspec.Struct, frozen=True):
    case: RuleCase
    seconds: float
    failure: str = ""
    line: int = 0
    """Of the step that failed."""
