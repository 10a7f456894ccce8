"""Hands each admission review to the policy that its path names."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce

import structlog

from kubewright.model.errors import Unavailable
from kubewright.model.objects import Ref
from kubewright.model.values.patches import digest
from kubewright.operators.dynamic.enforcement.admission import Answer, PolicyReview
from kubewright.operators.dynamic.enforcement.cached_policy import CachedPolicy
from kubewright.operators.dynamic.enforcement.metrics import PolicyMetrics
from kubewright.operators.dynamic.enforcement.versions import PolicyVersions
from kubewright.operators.dynamic.enforcement.webhooks import WebhookPath
from kubewright.operators.dynamic.policies.policy import Policy
from kubewright.runtime.webhook.reviews import AdmissionRequest, AdmissionResponse, Reviewer

log = structlog.get_logger()

_TOKEN_SECONDS = 2
_COMPILE_SECONDS = 8
"""How long a replica may take to catch up with the leader that registered a rule."""
_SIBLING_SECONDS = 0.5
"""The API server asks all policies about a write at once, and their answers come this close."""
_REMEMBERED = 1024


class PolicyReviewer:
    """`versions` is by rule uid. `told` hears of each answer that has errors or a dry run."""

    def __init__(
        self,
        versions: Mapping[str, PolicyVersions],
        accepts: Callable[[str], bool],
        metrics: PolicyMetrics,
        told: Callable[[str, Ref, Answer], None],
        max_rows: int,
    ) -> None:
        self.pod_mutators: dict[Policy, CachedPolicy] = {}
        self._versions = versions
        self._accepts = accepts
        self._metrics = metrics
        self._told = told
        self._max_rows = max_rows
        self._withdrawn: OrderedDict[str, float] = OrderedDict()
        """By uid: the generation from which a rule has nothing in force here."""
        self._refused: dict[Ref, tuple[str, float]] = {}
        """The digest of what was last refused under each name, and when."""
        self._news = asyncio.Event()

    def changed(self) -> None:
        """A rule or a token has, for the reviews that wait for one."""
        self._news.set()
        self._news = asyncio.Event()

    def withdrawn(self, uid: str, generation: float) -> None:
        self._withdrawn[uid] = generation
        self._withdrawn.move_to_end(uid)
        if len(self._withdrawn) > _REMEMBERED:
            self._withdrawn.popitem(last=False)

    async def find(self, written: str) -> Reviewer | None:
        path = WebhookPath.parse(written)
        if not path or not await self._until(partial(self._accepts, path.token), _TOKEN_SECONDS):
            return None
        if not await self._until(partial(self._knows, path), _COMPILE_SECONDS):
            raise Unavailable("this replica does not have the policy yet")
        versions = self._versions.get(path.uid)
        if versions and versions.is_interrupted and not versions.in_force:
            raise Unavailable("the policy cannot run; its status says why")
        cached = versions.in_force if versions else ()
        if not cached or path.webhook not in cached[0].policy.webhooks:
            return _allow  # the API server has not yet heard that the entry is gone
        return partial(self._review, path, cached)

    def _knows(self, path: WebhookPath) -> bool:
        if not (versions := self._versions.get(path.uid)):
            return self._withdrawn.get(path.uid, 0) >= path.generation
        if versions.in_force:
            return versions.in_force[0].generation >= path.generation
        return versions.is_interrupted

    async def _until(self, holds: Callable[[], bool], seconds: float) -> bool:
        if holds():
            return True
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not holds():
                    await self._news.wait()
        return holds()

    async def _review(
        self, path: WebhookPath, cached: Sequence[CachedPolicy], request: AdmissionRequest
    ) -> AdmissionResponse:
        began, policy, asked = time.monotonic(), cached[0].policy, request.resource
        # There are two if the rule watches both pods and the workload that is being written.
        reviews = [
            PolicyReview(each, kind, request, self.pod_mutators, self._max_rows)
            for each in cached
            for kind in (each.policy.kinds if path.webhook == "validate" else [each.policy.kind])
            if (kind.group, kind.plural) == (asked.group, asked.resource)
            and (kind == each.policy.kind or not request.sub_resource)
        ]
        if not reviews:
            return AdmissionResponse()
        review = reviews[0]
        answer = reduce(_both, [await each.answer(path.webhook) for each in reviews])
        if path.webhook == "validate" and request.object and not request.dry_run:
            self._note(review, began, is_refused=answer.response.refusal is not None)
        if answer.would_change and not request.dry_run:
            fields = answer.would_change
            log.info("would change", rule=policy.name, object=str(review.ref), fields=fields)
        for error in answer.errors:
            log.warning("no verdict", rule=policy.name, object=str(review.ref), error=error.cause)
        if (answer.errors or answer.would_change) and not request.dry_run:
            self._told(path.uid, review.ref, answer)
        self._metrics.reviewed(policy.name, _result(answer), time.monotonic() - began)
        return answer.response

    def _note(self, review: PolicyReview, began: float, *, is_refused: bool) -> None:
        """Shows an admitted write to the next reviews, unless another policy has refused it."""
        ref, now = Ref.to(review.ref.kind, review.new), time.monotonic()
        in_force = [each for versions in self._versions.values() for each in versions.in_force]
        while self._refused and next(iter(self._refused.values()))[1] < now - _COMPILE_SECONDS:
            del self._refused[next(iter(self._refused))]
        if is_refused:
            self._refused.pop(ref, None)
            self._refused[ref] = digest(review.new), now
            for cached in in_force:
                cached.withdraw(ref, review.new)
            return
        refused, when = self._refused.get(ref, ("", 0))
        if when < began - _SIBLING_SECONDS or refused != digest(review.new):
            for cached in in_force:
                cached.admit(ref, review.new, review.old)


async def _allow(request: AdmissionRequest) -> AdmissionResponse:
    return AdmissionResponse()


def _both(a: Answer, b: Answer) -> Answer:
    refusal = "; ".join(dict.fromkeys(filter(None, (a.response.refusal, b.response.refusal))))
    warnings = list(dict.fromkeys((*a.response.warnings, *b.response.warnings)))
    return Answer(AdmissionResponse(refusal or None, warnings), (*a.errors, *b.errors))


def _result(answer: Answer) -> str:
    refusal, warnings, mutated = answer.response
    if answer.errors or refusal:
        return "error" if answer.errors else "denied"
    return "mutated" if mutated else "warned" if warnings else "allowed"
