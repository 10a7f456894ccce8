"""Judges all that a reader holds, once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kubewright.model.errors import Forbidden, KubewrightError
from kubewright.model.findings import Finding
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.exemptions import home_of
from kubewright.operators.dynamic.policies.evaluation import Evaluation, Judged, no_verdict
from kubewright.operators.dynamic.policies.policy import (
    SPARED_NAMESPACES,
    Policy,
    template_kinds,
    with_mutators_fields,
)
from kubewright.operators.dynamic.problems import Problem, problem_from
from kubewright.operators.dynamic.rule import CompiledRule


class ScanFinding(NamedTuple):
    policy: Policy
    about: Ref | None
    """None where the objects could not even be listed."""
    finding: Finding


@dataclass
class Scan:
    """`namespace` narrows which objects are judged, and not what their policies read."""

    reader: Reader
    max_rows: int
    namespace: str = ""
    findings: list[ScanFinding] = field(default_factory=list)
    passed: dict[Policy, list[Ref]] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)

    async def mutated(self, mutators: Sequence[Policy], kind: Kind, obj: Obj) -> Obj:
        """As admission would store it. Like the server, it goes round again after a change."""
        ref, failed = Ref.to(kind, obj), set[Policy]()
        for _ in range(2 if home_of(obj) not in SPARED_NAMESPACES else 0):
            before = obj
            for policy in mutators:
                if policy in failed or policy.is_spared_kind:
                    continue
                evaluation = self._evaluation(policy, unstored=True)
                try:
                    obj = await evaluation.mutated(policy, Judged(ref, obj, obj))
                except Problem as problem:
                    failed.add(policy)
                    self.findings.append(ScanFinding(policy, ref, no_verdict(policy, problem)))
            if obj is before:
                break
        return obj

    async def judge(self, rule: CompiledRule, pod_mutators: Sequence[Policy]) -> None:
        policy = Policy(rule, template_kinds(rule.kind, await self.reader.catalog()))
        if not policy.of_state:
            return
        try:
            objects = await self._objects(policy, pod_mutators)
            policy = Policy(rule, [kind for kind in objects if kind != rule.kind])
            await self._judge(policy, objects, pod_mutators)
        except KubewrightError as error:
            self.findings.append(ScanFinding(policy, None, no_verdict(policy, problem_from(error))))

    async def _judge(
        self, policy: Policy, objects: dict[Kind, Sequence[Obj]], pod_mutators: Sequence[Policy]
    ) -> None:
        by_object: dict[Ref, Counter[Finding]] = {}
        for kind, found in objects.items():
            for obj in found:
                evaluation = self._evaluation(policy, pod_mutators=pod_mutators)
                if verdict := await evaluation.verdict(policy, kind, obj):
                    # What a workload and each of its pods all have is listed once.
                    known = by_object.setdefault(verdict.about, Counter())
                    known |= Counter(verdict.findings)
        self.passed[policy] = [ref for ref, found in by_object.items() if not found]
        for ref, counted in by_object.items():
            self.findings += (ScanFinding(policy, ref, each) for each in counted.elements())

    async def _objects(
        self, policy: Policy, pod_mutators: Sequence[Policy]
    ) -> dict[Kind, Sequence[Obj]]:
        if self.namespace and not (policy.kind.namespaced and policy.target.covers(self.namespace)):
            return {}
        objects = {}
        for kind in policy.kinds:
            selection = policy.selection_of(kind, self.namespace or None)
            if kind != policy.kind:
                selection = with_mutators_fields(selection, pod_mutators)
            try:
                objects[kind] = (await self.reader.open(selection)).all()
            except Forbidden:
                if kind == policy.kind:
                    raise
                self.notes[f"you may not list {kind.resource}, so only their pods are judged"] = (
                    None
                )
        return objects

    def _evaluation(
        self, policy: Policy, *, pod_mutators: Sequence[Policy] = (), unstored: bool = False
    ) -> Evaluation:
        return Evaluation(
            lambda _: self.reader,
            policy.rule.timeout,
            pod_mutators=pod_mutators,
            max_rows=self.max_rows,
            unstored=unstored,
        )
