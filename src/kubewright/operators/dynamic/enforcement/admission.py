"""One policy's answer to one write."""

import asyncio
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from kubewright.engine.compile.program import Program
from kubewright.model.errors import KubewrightError, Unavailable
from kubewright.model.findings import Finding
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, is_terminating, name_of
from kubewright.model.reader import read_one
from kubewright.model.values.patches import leaves, merge_patch, nest, patch_between, value_at
from kubewright.operators.dynamic.enforcement.cached_policy import CachedPolicy
from kubewright.operators.dynamic.enforcement.immutable import without_refused_changes
from kubewright.operators.dynamic.policies.evaluation import Evaluation, Judged, Write, no_verdict
from kubewright.operators.dynamic.policies.matching import CONTROLLERS
from kubewright.operators.dynamic.policies.pod_templates import path_in, pod_of
from kubewright.operators.dynamic.policies.policy import Policy, fields_read
from kubewright.operators.dynamic.policies.rows import MOST_SHOWN, clipped, first_texts
from kubewright.operators.dynamic.problems import problem_from
from kubewright.runtime.cache.tracking import differ
from kubewright.runtime.webhook.reviews import AdmissionRequest, AdmissionResponse

_LONGEST_SECONDS = 9
_TRIES = 3
_CACHE_LAG = (0.005, 0.02, 0.075, 0.2, 0.5)
"""Pauses while an object that the API server has is not yet in the cache."""
_INDEX = re.compile(r"\[\d+\]")
_REPLICAS = ("spec", "replicas")


def seconds_for(policy: Policy) -> int:
    """For one review. The webhook's timeout is a second more, so that the answer says why."""
    return min(policy.rule.timeout, _LONGEST_SECONDS)


class Answer(NamedTuple):
    response: AdmissionResponse = AdmissionResponse()
    errors: Sequence[Finding] = ()
    would_change: Sequence[str] = ()
    """Under `dryRun`, the paths that `mutate` left as they were."""


class PolicyReview:
    """For one request. `others` are the policies that mutate pods."""

    def __init__(
        self,
        cached: CachedPolicy,
        kind: Kind,
        request: AdmissionRequest,
        others: dict[Policy, CachedPolicy],
        max_rows: int,
    ) -> None:
        self.ref = Ref(kind, request.namespace if kind.namespaced else "", request.name)
        self.old = request.old_object
        self.new = request.object or request.old_object or {"metadata": {}}
        """For a `scale`, these two become the scaled object's."""
        if self.ref.namespace and "namespace" not in self.new["metadata"]:
            self.new["metadata"]["namespace"] = self.ref.namespace
        self._cached = cached
        self._policy = cached.policy
        self._request = request
        self._evaluation = Evaluation(
            lambda policy: others.get(policy, cached).reader(),
            seconds_for(cached.policy),
            pod_mutators=list(others),
            max_rows=max_rows,
            unstored=True,
        )

    async def answer(self, webhook: str) -> Answer:
        try:
            if self._request.sub_resource == "scale":
                await self._apply_scale()
            return await (self._mutate() if webhook == "mutate" else self._validate())
        except KubewrightError as error:
            return self._answer(webhook, [no_verdict(self._policy, problem_from(error))], [])

    async def _validate(self) -> Answer:
        for _ in range(_TRIES):  # a review that paused may have missed a write that overtook it
            admitted = self._cached.admitted.additions
            fresh, earlier = await self._findings()
            if fresh or admitted == self._cached.admitted.additions:
                break
        return self._answer("validate", fresh, earlier)

    async def _findings(self) -> tuple[list[Finding], list[Finding]]:
        """Those that the write would bring about, and those that were there before."""
        policy, evaluation, kind = self._policy, self._evaluation, self.ref.kind
        judged = await evaluation.judged(policy, kind, self.new)
        old = await evaluation.judged(policy, kind, self.old) if self.old else None
        was_selected = bool(old and policy.target.selects(old.seen))
        if not (was_selected or policy.target.selects(judged.seen)):
            return [], []
        if evaluation.exemption(policy, judged.seen, judged.obj):
            return [], []
        write = self._write(old.seen if old else None)
        if self._request.operation == "DELETE":
            programs = [each for each in policy.of_request if each.statement.names_operation]
            programs = programs if kind == policy.kind else []
            return await evaluation.findings(policy, judged, programs, write), []
        of_request = await evaluation.findings(policy, judged, policy.of_request, write)
        found = await evaluation.findings(policy, judged, policy.of_state)
        if not (found or of_request):
            return [], []
        if old and was_selected:
            if not self._differ(old, judged):
                return of_request, found
        elif old := await self._made_from(judged):
            _, top = await evaluation.topmost_owner(policy, old.ref, old.obj)
            if evaluation.exemption(policy, top):
                return [], []
        had = await evaluation.findings(policy, old, policy.of_state) if old and found else []
        fresh, earlier = _apart(found, had)
        return of_request + fresh, earlier

    def _differ(self, old: Judged, new: Judged) -> bool:
        """Whether the write changes anything that the policy reads."""
        programs = self._policy.of_state
        return differ(old.seen, new.seen, fields_read(programs, self._policy.kind)) or (
            new.obj is not new.seen
            and differ(old.obj, new.obj, fields_read(programs, new.ref.kind))
        )

    async def _made_from(self, judged: Judged) -> Judged | None:
        """The workload for which Kubernetes is making this pod, or this ReplicaSet or Job.

        It stands for the old object, or a workload that already breaks a new policy could not be
        scaled, and would lose each pod that ends. Anyone can write an owner reference, so only a
        built-in controller's counts.
        """
        policy, user = self._policy, self._request.user_info.username
        if self.old or not user.startswith(CONTROLLERS) or not policy.controller_of(judged.obj):
            return None
        for pause in _CACHE_LAG:
            if owner := await self._evaluation.owner_of(policy, judged.obj):
                ref, workload = owner
                return Judged(ref, workload, pod_of(ref.kind, workload, name_of(judged.obj)))
            await asyncio.sleep(pause)
        return None

    async def _mutate(self) -> Answer:
        policy, new = self._policy, self.new
        if is_terminating(new) or self.ref.kind != policy.kind or not self._request.object:
            return Answer()
        judged = Judged(Ref.to(policy.kind, new), new, new)
        mutated = await self._evaluation.mutated(policy, judged, self._write(self.old))
        if self.old:
            mutated = without_refused_changes(policy.kind, self.old, new, mutated)
        if self._request.sub_resource == "scale":
            replicas = value_at(mutated, self._cached.replicas_path) or None
            new = self._request.object
            mutated = merge_patch(new, nest(_REPLICAS, replicas))
        if not (patch := patch_between(new, mutated)):
            return Answer()
        if not policy.spec.dry_run:
            return Answer(AdmissionResponse(mutated=mutated))
        paths = _paths_in(patch, policy.mutations)
        warning = f"{policy.name} would change {', '.join(paths[:MOST_SHOWN])} (dryRun)"
        return Answer(AdmissionResponse(warnings=[warning]), would_change=paths)

    async def _apply_scale(self) -> None:
        """A Scale holds only the number, so the rest of the object comes from the cache."""
        path, fields = self._cached.replicas_path, self._policy.fields[self.ref.kind]
        for pause in _CACHE_LAG:
            if stored := await read_one(self._cached.reader(), self.ref, fields):
                self.old, self.new = (
                    merge_patch(stored, nest(path, value_at(scale, _REPLICAS) or 0))
                    if path
                    else stored
                    for scale in (self.old, self.new)
                )
                return
            await asyncio.sleep(pause)
        raise Unavailable(f"{self.ref} is not in the cache yet")

    def _write(self, old: Obj | None) -> Write:
        request, user = self._request, self._request.user_info
        stated = {"operation": request.operation, "dryRun": request.dry_run}
        return Write(old, stated | {"user": user.username, "groups": user.groups or []})

    def _answer(self, webhook: str, fresh: list[Finding], earlier: list[Finding]) -> Answer:
        policy = self._policy
        refuses = {"fail": policy.denies, "error": policy.fails_closed(webhook)}
        refused = [self._shown(each) for each in fresh if refuses[each.result]]
        told = [each for each in fresh if not refuses[each.result]] + earlier
        warnings = [f"{policy.name}: {text}" for text in first_texts(map(self._shown, told))]
        about = [clipped(policy.spec.description, 1024)] if policy.spec.description else []
        if warnings and not refused:
            warnings += (f"{policy.name}: {text}" for text in about)
        refusal = ". ".join(["; ".join(first_texts(refused)), *about]) if refused else None
        errors = [each for each in fresh if each.result == "error"]
        return Answer(AdmissionResponse(refusal, warnings), errors)

    def _shown(self, finding: Finding) -> str:
        if finding.result == "error":
            return finding.message
        kind = self.ref.kind
        path = finding.path if kind == self._policy.kind else path_in(kind, finding.path)
        return f"{finding.message} ({', '.join(filter(None, (finding.severity, path)))})"


def _apart(found: list[Finding], had: list[Finding]) -> tuple[list[Finding], list[Finding]]:
    """The new ones and the others. If the old object got no verdict, neither does the write."""
    more = Counter(map(_identity, found))
    more.subtract(_identity(each) for each in had if each.result == "fail")
    fresh, earlier = list[Finding](), list[Finding]()
    for each in found:
        (fresh if more[_identity(each)] > 0 else earlier).append(each)
    errors = [each for each in had if each.result == "error"]
    if errors and any(each.result == "fail" for each in fresh):
        return errors, [each for each in found if each.result == "fail"]
    return fresh, earlier


def _identity(finding: Finding) -> Hashable:
    """Without the indexes in its path, which change when an item is put before another."""
    return finding.message, _INDEX.sub("[]", finding.path), finding.properties


def _paths_in(patch: Obj, programs: Sequence[Program]) -> list[str]:
    """A key may be made of a Secret's value."""
    depth = 1 if any(each.sensitive for each in programs) else None
    return list(dict.fromkeys(clipped(".".join(path[:depth])) for path, _ in leaves(patch)))
