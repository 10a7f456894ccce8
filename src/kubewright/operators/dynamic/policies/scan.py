"""Judges all that a reader holds, once."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import NamedTuple

from msgspec.structs import replace

from kubewright.model.errors import Forbidden, KubewrightError
from kubewright.model.findings import Finding, united
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.exemptions import home_of
from kubewright.operators.dynamic.policies.evaluation import Evaluation, Judged, no_verdict
from kubewright.operators.dynamic.policies.known_findings import KnownFindings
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
    whole_namespaces: Container[str] | None = None
    """Over files: those of which they hold everything."""
    uncertain: int = 0
    """How many findings were left out, since what they miss may be in the cluster."""
    _listed: dict[tuple[str, Ref], list[Finding]] = field(default_factory=dict)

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

    async def judge(self, rules: Sequence[CompiledRule], pod_mutators: Sequence[Policy]) -> None:
        """Rules that watch the same objects share one list of them, and each workload's pod."""
        catalog, groups = await self.reader.catalog(), defaultdict(list)
        for rule in rules:
            policy = Policy(rule, template_kinds(rule.kind, catalog))
            is_in_reach = policy.kind.namespaced and policy.target.covers(self.namespace)
            if policy.of_state and (is_in_reach or not self.namespace):
                groups[rule.kind, rule.selection.namespace].append(policy)
        for group in groups.values():
            try:
                objects = await self._objects(group, pod_mutators)
            except KubewrightError as error:
                self.findings += (_unjudged(each, error) for each in group)
                continue
            templates = [kind for kind in objects if kind != group[0].kind]
            await self._judge([Policy(e.rule, templates) for e in group], objects, pod_mutators)

    async def _judge(
        self, group: list[Policy], objects: dict[Kind, Sequence[Obj]], mutators: Sequence[Policy]
    ) -> None:
        verdicts: dict[Policy, dict[Ref, list[Finding]]] = {each: {} for each in group}
        # Most objects pass these, and are alike in all that they read. One lookup then serves.
        plain = {each: None for each in group if each.known.is_sound and not each.target.selector}
        together = KnownFindings([program for each in plain for program in each.of_state])
        for kind, obj in ((kind, obj) for kind, found in objects.items() for obj in found):
            first = self._evaluation(group[0], pod_mutators=mutators)
            judged = await first.judged(group[0], kind, obj)
            key = None if group[0].controller_of(obj) else together.key_of(judged.seen)
            passes = together.get(key) is not None
            for policy, by_object in list(verdicts.items()):
                if passes and policy in plain:
                    by_object.setdefault(judged.ref, [])
                    continue
                try:
                    verdict = await self._evaluation(policy).verdict_on(policy, judged)
                except KubewrightError as error:
                    self.findings.append(_unjudged(policy, error))
                    del verdicts[policy]
                    continue
                if verdict:
                    known = by_object.get(verdict.about, [])
                    by_object[verdict.about] = united(known, verdict.findings)
            if not passes and all(verdicts.get(each, {}).get(judged.ref) == [] for each in plain):
                together.put(key, [])
        for policy, by_object in verdicts.items():
            self.passed[policy] = []
            for ref, found in by_object.items():
                certain = found and list(filter(self._is_certain, found))
                self.uncertain += len(found) - len(certain)
                self._list(policy, ref, certain)
                self.passed[policy] += [] if found else [ref]

    def _list(self, policy: Policy, ref: Ref, found: list[Finding]) -> None:
        """A workload may be judged twice: as itself, and as the pod that it would make."""
        if found:
            earlier = self._listed.get((policy.name, ref), [])
            both = self._listed[policy.name, ref] = united(earlier, found)
            self.findings += [ScanFinding(policy, ref, each) for each in both[len(earlier) :]]

    def _is_certain(self, finding: Finding) -> bool:
        namespace, whole = dict(finding.properties).get("missingIn"), self.whole_namespaces
        return whole is None or namespace is None or namespace in whole

    async def _objects(
        self, group: list[Policy], pod_mutators: Sequence[Policy]
    ) -> dict[Kind, Sequence[Obj]]:
        objects, first = {}, group[0]
        for kind in first.kinds:
            fields = reduce(or_, (each.fields[kind] for each in group))
            selection = replace(first.selection_of(kind, self.namespace or None), fields=fields)
            if kind != first.kind:
                selection = with_mutators_fields(selection, pod_mutators)
            try:
                objects[kind] = (await self.reader.open(selection)).all()
            except Forbidden:
                if kind == first.kind:
                    raise
                note = f"you may not list {kind.resource}, so only their pods are judged"
                self.notes[note] = None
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


def _unjudged(policy: Policy, error: KubewrightError) -> ScanFinding:
    return ScanFinding(policy, None, no_verdict(policy, problem_from(error)))
