"""Runs a policy for one object. A scan, the audit and admission all judge through this."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from kubewright.engine.compile.program import Program
from kubewright.engine.execute.decision import MAX_ROWS, Decision, Inputs
from kubewright.engine.execute.executor import decide_only
from kubewright.language.messages import ONLY_SELF_IN_MUTATE
from kubewright.language.syntax.source import QueryError
from kubewright.model.changes import Patch
from kubewright.model.clock import clock
from kubewright.model.errors import KubewrightError
from kubewright.model.findings import Finding
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, name_of, uid_of
from kubewright.model.overlay import Overlay
from kubewright.model.reader import Reader, read_one
from kubewright.model.values.patches import merge_patch, same
from kubewright.operators.dynamic.exemptions import CheckedExemption, home_of
from kubewright.operators.dynamic.policies.pod_templates import path_in, pod_of
from kubewright.operators.dynamic.policies.policy import SPARED_NAMESPACES, Policy
from kubewright.operators.dynamic.policies.rows import LONGEST_MESSAGE, clipped, findings_in
from kubewright.operators.dynamic.problems import Problem, problem_from

T = TypeVar("T")

_MOST_OWNERS = 3


class Judged(NamedTuple):
    """An object, and what a policy sees of it as `self`: for a workload, its pod."""

    ref: Ref
    obj: Obj
    seen: Obj


class Write(NamedTuple):
    """`oldSelf` and `request`."""

    old: Obj | None
    request: Obj


class Verdict(NamedTuple):
    """The findings for one object. Those of a pod are about its topmost owner."""

    about: Ref
    uid: str
    findings: list[Finding]


class Evaluation:
    """For one verdict: its statements share a present and a deadline.

    `pod_mutators` are applied to each workload's pod, as they will be to the real ones. With
    `unstored`, the judged object stands in the graph in place of what the reader has. Workloads
    that control it are read from `owners`, if that is given.
    """

    def __init__(
        self,
        reader_of: Callable[[Policy], Reader],
        seconds: float,
        *,
        pod_mutators: Sequence[Policy] = (),
        max_rows: int = MAX_ROWS,
        unstored: bool = False,
        owners: Reader | None = None,
    ) -> None:
        self.wake_at = math.inf
        """The next second at which the same objects could get another verdict."""
        self.may_pass_later = False
        """An error had a cause that no change to an object need remove."""
        self._reader_of = reader_of
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._pod_mutators = pod_mutators
        self._max_rows = max_rows
        self._unstored = unstored
        self._owners = owners
        self._now = int(clock.now())

    async def verdict(self, policy: Policy, kind: Kind, obj: Obj) -> Verdict | None:
        """On a stored object. None if it is not selected, or its owner's verdict covers it."""
        return await self.verdict_on(policy, await self.judged(policy, kind, obj))

    async def verdict_on(self, policy: Policy, judged: Judged) -> Verdict | None:
        obj = judged.obj
        is_controlled = bool(policy.controller_of(obj))
        if is_controlled and obj is not judged.seen and await self.owner_of(policy, obj):
            return None  # such as a Deployment's old ReplicaSet, which runs nothing
        if not policy.target.selects(judged.seen):
            return None
        findings = await self.findings(policy, judged, policy.of_state)
        if not findings:
            return None if is_controlled else Verdict(judged.ref, uid_of(obj), findings)
        # Pods are judged too, since they may be older than the template, or have gained a sidecar.
        about, top = await self.topmost_owner(policy, judged.ref, obj)
        if top is not obj:
            findings = [_renamed(each, name_of(obj), about.name) for each in findings]
        if about.kind != policy.kind:
            findings = [each._replace(path=path_in(about.kind, each.path)) for each in findings]
        if exemption := self.exemption(policy, judged.seen, obj, top):
            findings = [_skipped(each, exemption) for each in findings]
        return Verdict(about, uid_of(top), findings)

    async def judged(self, policy: Policy, kind: Kind, obj: Obj) -> Judged:
        ref = Ref.to(kind, obj)
        if kind == policy.kind:
            return Judged(ref, obj, obj)
        judged = Judged(ref, obj, pod_of(kind, obj))
        for mutator in self._pod_mutators if ref.namespace not in SPARED_NAMESPACES else ():
            try:
                judged = judged._replace(seen=await self.mutated(mutator, judged))
            except Problem:
                continue  # that policy tells of its own failures, when a pod is made
        return judged

    async def owner_of(self, policy: Policy, obj: Obj) -> tuple[Ref, Obj] | None:
        """The workload that controls it, if that exists and the policy judges it."""
        if not (controller := policy.controller_of(obj)):
            return None
        ref, uid = controller
        owner = await read_one(
            self._owners or self._reader_of(policy), ref, policy.fields[ref.kind]
        )
        return (ref, owner) if owner and uid_of(owner) in ("", uid) else None

    async def topmost_owner(self, policy: Policy, ref: Ref, obj: Obj) -> tuple[Ref, Obj]:
        """Or the object itself."""
        for _ in range(_MOST_OWNERS):
            if not (owner := await self.owner_of(policy, obj)):
                break
            ref, obj = owner
        return ref, obj

    def exemption(self, policy: Policy, *objects: Obj) -> CheckedExemption | None:
        """One that is in force for any of these."""
        for each in policy.rule.exemptions:
            if self._now < each.until and any(map(each.matches, objects)):
                self.wake_at = min(self.wake_at, each.until)
                return each
        return None

    async def findings(
        self,
        policy: Policy,
        judged: Judged,
        programs: Sequence[Program],
        write: Write | None = None,
    ) -> list[Finding]:
        """A statement that fails gives one with the result `error`, and stops no other."""

        def conclude(decision: Decision) -> list[Finding]:
            return findings_in(decision.result({}), decision.program, policy.severity)

        key = policy.known.key_of(judged.seen) if programs is policy.of_state else None
        if (known := policy.known.get(key)) is not None:
            return list(known)
        found = []
        for program in programs:
            try:
                found += await self._run(policy, program, judged, write, conclude)
            except Problem as problem:
                found.append(no_verdict(policy, problem))
        policy.known.put(key, found)
        return found

    async def mutated(self, policy: Policy, judged: Judged, write: Write | None = None) -> Obj:
        """`judged.seen` as `mutate` leaves it. Raises a Problem."""
        if not policy.target.selects(judged.seen) or self.exemption(policy, *judged[1:]):
            return judged.seen
        once = await self._mutate(policy, judged, write)
        if once is not judged.seen:
            again = judged._replace(
                seen=once, obj=once if judged.obj is judged.seen else judged.obj
            )
            if not same(await self._mutate(policy, again, write), once):
                message = "mutate: running it again changes the object again"
                raise Problem("QueryFailed", message, public=message)
        return once

    async def _mutate(self, policy: Policy, judged: Judged, write: Write | None) -> Obj:
        own = Ref.to(policy.kind, judged.seen)

        def patch(decision: Decision) -> Obj:
            patches = [i for i in decision.intents if isinstance(i, Patch) and i.ref == own]
            if len(patches) < len(decision.intents):
                raise QueryError(ONLY_SELF_IN_MUTATE, decision.program.statement.span)
            return patches[0].patch if patches else {}

        for program in policy.mutations:
            applies = write or not program.statement.needs_admission
            if applies and (found := await self._run(policy, program, judged, write, patch)):
                seen = merge_patch(judged.seen, found)
                judged = Judged(judged.ref, seen if judged.obj is judged.seen else judged.obj, seen)
        return judged.seen

    async def _run(
        self,
        policy: Policy,
        program: Program,
        judged: Judged,
        write: Write | None,
        conclude: Callable[[Decision], T],
    ) -> T:
        def concluded(decision: Decision) -> T:
            outcome = conclude(decision)
            self.wake_at = min(self.wake_at, decision.clock.wake_at or math.inf)
            return outcome

        reader = self._reader_of(policy)
        if self._unstored and program.reads_other_objects:
            reader = Overlay(reader, {judged.ref: judged.obj})
        inputs = Inputs(
            home_of(judged.seen) or policy.spec.namespace or "",
            zone=policy.rule.zone,
            max_rows=self._max_rows,
            now=self._now,
            old=write.old if write else None,
            request=write.request if write else None,
            prefetch=False,
        )
        field = "mutate" if program.statement.writes else "validate"
        try:
            async with asyncio.timeout(self._deadline - time.monotonic()):
                return await decide_only(program, reader, inputs, judged.seen, concluded)
        except TimeoutError:
            self.may_pass_later = True
            message = f"{field}: ran for more than {self._seconds:g}s"
            raise Problem("Timeout", message, public=message) from None
        except KubewrightError as error:
            problem = problem_from(error, field)
            if not isinstance(error, QueryError):
                self.may_pass_later = True
            elif not program.reads_other_objects:
                problem.public = problem.message
            raise problem from error


def no_verdict(policy: Policy, problem: Problem) -> Finding:
    told = problem.public or f"{problem.reason}; the policy's owner can see why"
    message = clipped(f"no verdict: {told}", LONGEST_MESSAGE)
    cause = clipped(problem.message, LONGEST_MESSAGE)
    return Finding("error", policy.severity, message, cause=cause)


def _renamed(finding: Finding, pod: str, owner: str) -> Finding:
    """Or a message that names its pod would be listed once for each replica."""
    if not pod.startswith(owner):
        return finding
    properties = tuple((key, text.replace(pod, owner)) for key, text in finding.properties)
    return finding._replace(message=finding.message.replace(pod, owner), properties=properties)


def _skipped(finding: Finding, exemption: CheckedExemption) -> Finding:
    reason = (("exemption", clipped(exemption.reason)),) if exemption.reason else ()
    return finding._replace(result="skip", properties=finding.properties + reason, cause="")
