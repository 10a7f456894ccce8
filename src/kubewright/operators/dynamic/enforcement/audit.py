"""Keeps one policy's findings current: an object is judged again when what it rests on changes."""

import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce
from operator import or_

import structlog
from msgspec.structs import replace

from kubewright.kube.api.fairness import flow
from kubewright.model.clock import Timer, clock
from kubewright.model.errors import ApiError, KubewrightError, NotFound, Stale, Unavailable
from kubewright.model.fields import Fields
from kubewright.model.findings import united
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import run_paced
from kubewright.model.objects import Obj, Ref, uid_of
from kubewright.model.reader import read_one
from kubewright.operators.dynamic.controller.report import Report
from kubewright.operators.dynamic.enforcement.metrics import PolicyMetrics
from kubewright.operators.dynamic.enforcement.report_entries import ReportEntry, entries_of
from kubewright.operators.dynamic.enforcement.reports import Reports
from kubewright.operators.dynamic.enforcement.tally import FindingTally
from kubewright.operators.dynamic.policies.evaluation import Evaluation, Verdict, no_verdict
from kubewright.operators.dynamic.policies.policy import Policy, with_mutators_fields
from kubewright.operators.dynamic.problems import Problem, problem_from
from kubewright.runtime.cache.caches import Subscription, Tracker
from kubewright.runtime.cache.tracking import differ
from kubewright.runtime.controller.batching import Batcher
from kubewright.runtime.controller.queue import WorkQueue
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.rate_limits import Rate, TokenBucket

log = structlog.get_logger()

_OBJECTS_AT_ONCE = 2
"""Judging never waits for the server, so more would only delay admission."""
_QUEUED_AT_ONCE = 64
_BATCH_SECONDS = 0.2
_PASSES_SECONDS = 3
"""A count of passes changes with each pod that comes and goes, and nobody waits for it."""
_FIRST_PASS_SECONDS = 10
"""Until then, counts that are still growing are not written over those of an earlier leader."""
_EVENTS = Rate(200, 1)


class Audit:
    """For one version of a policy, on the leader. `policies` has one for each watched kind."""

    def __init__(
        self,
        policies: Sequence[Policy],
        context: OperatorContext,
        report: Report,
        metrics: PolicyMetrics,
        max_rows: int,
    ) -> None:
        self.policies = policies
        self._policy = policy = policies[0]
        """For all that does not depend on the kind."""
        self._of_pods = next((each for each in policies if each.templates), policy)
        self._judges = {
            kind: [each for each in policies if kind in each.kinds]
            for each in policies
            for kind in each.kinds
        }
        """A workload may be judged twice: as itself, and as the pod that it would make."""
        self._context = context
        self._report = report
        self._metrics = metrics
        self._max_rows = max_rows
        self._uid, name = policy.target.resource.metadata.uid, policy.target.resource.name
        self._pod_mutators: Sequence[Policy] = ()
        self._queue = WorkQueue(
            self._judge, concurrency=_OBJECTS_AT_ONCE, name="audit", owner=policy.name
        )
        self._batcher = Batcher(self._publish, _BATCH_SECONDS, f"reports of {policy.name}")
        self._later = Batcher(self._publish_soon, _PASSES_SECONDS, f"passes of {policy.name}")
        self._tally = FindingTally()
        self._reports = Reports(context.caches, self._uid, name, self._batcher.soon)
        self._watches: dict[Kind, Subscription] = {}
        self._trackers: dict[Ref, Tracker] = {}
        self._first_pass: set[Ref] | None = set()
        """Of the objects that existed at the start, those that are queued."""
        self._backlog: deque[Ref] = deque()
        """The rest of them. A queue's entry for each would take far more memory."""
        self._controlled: dict[Ref, set[Ref]] = {}
        """By workload: the objects whose verdict names it. That is cheaper than a Tracker each."""
        self._unlisted: dict[Ref, None] = {}
        """The objects with a finding that the reports had no room for."""
        self._events = TokenBucket(_EVENTS)
        self._deadline: Timer | None = None
        """For the first pass. It is None until that begins."""
        self._is_stopped = False

    async def start(self, pod_mutators: Sequence[Policy]) -> None:
        self._pod_mutators = pod_mutators
        await self._reports.load()
        for kind, policies in self._judges.items():
            fields = reduce(or_, (each.fields[kind] for each in policies))
            # If a watch is lost, the policy is opened anew and gets a new audit.
            self._watches[kind] = await self._context.caches.subscribe(
                replace(policies[0].selection_of(kind), fields=fields),
                partial(self._saw, kind, fields),
                lambda _: None,
                self._policy.target.identity,
            )
        self._deadline = clock.call_later(_FIRST_PASS_SECONDS, self._batcher.soon)
        self._queue.start()
        self._note_progress()

    async def stop(self) -> None:
        await self._queue.stop(grace=0)
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
        for watch in self._watches.values():
            watch.close()
        for tracker in self._trackers.values():
            tracker.clear()
        await self._later.close()
        await self._batcher.close()
        self._is_stopped = True
        self._reports.close()
        self._metrics.found(self._policy.name, None)
        for field in ("validate", "reports"):
            self._report.policy_trouble(field, None)

    def use_mutators(self, pod_mutators: Sequence[Policy]) -> None:
        self._pod_mutators = pod_mutators
        for kind, watch in self._watches.items():
            with suppress(ApiError):  # then this audit is about to be replaced
                for obj in watch.all() if kind in self._of_pods.templates else ():
                    self._queue.add(Ref.to(kind, obj), backlog=True)

    def _saw(
        self, kind: Kind, fields: Fields, old: Obj | None, new: Obj | None, listed: bool
    ) -> None:
        if old and new and not differ(old, new, fields):
            return
        ref = Ref.to(kind, new or old or {})
        if new and self._deadline is None and self._first_pass is not None:
            self._backlog.append(ref)
            return
        if old and (controller := self._of_pods.controller_of(old)):
            self._release(controller[0], ref)
        self._queue.add(ref)
        for below in self._controlled.get(ref, ()):  # such as ReplicaSets, and then their pods
            for each in (below, *self._controlled.get(below, ())):
                self._queue.add(each, backlog=True)

    def _release(self, workload: Ref, ref: Ref) -> None:
        if controlled := self._controlled.get(workload):
            controlled.discard(ref)
            if not controlled:
                del self._controlled[workload]

    async def _judge(self, ref: Ref) -> None:
        policy, caches = self._policy, self._context.caches
        tracker = self._trackers.get(ref) or Tracker(partial(self._queue.add, ref))
        tracker.clear()
        evaluation = Evaluation(
            lambda each: caches.reader(each.target.identity, tracker),
            policy.rule.timeout,
            pod_mutators=self._pod_mutators,
            max_rows=self._max_rows,
            owners=caches.reader(policy.target.identity),
        )
        self._trackers[ref] = tracker
        obj = self._watches[ref.kind].get(ref.namespace, ref.name)
        controller = self._of_pods.controller_of(obj) if obj else None
        if controller:  # before it is read, so that no change to it is missed
            self._controlled.setdefault(controller[0], set()).add(ref)
        try:
            with flow(self._uid):
                verdict = await self._verdict(evaluation, ref, obj, tracker) if obj else None
        except Exception as error:
            if not isinstance(error, KubewrightError):
                log.exception("audit failed", rule=policy.name, object=str(ref))
            evaluation.may_pass_later = True
            verdict = Verdict(ref, uid_of(obj or {}), [no_verdict(policy, problem_from(error))])
        if controller and not verdict and ref.kind == self._of_pods.kind:
            self._release(controller[0], ref)
        if not tracker.reads:
            del self._trackers[ref]
        entries = []
        if verdict and verdict.findings:
            entries = await run_paced(partial(entries_of, policy, verdict))
        self._record(ref, verdict, entries)
        if evaluation.may_pass_later:
            raise Unavailable("no verdict")  # for the queue to try again
        if not obj:
            self._queue.forget(ref)
        elif evaluation.wake_at < math.inf:
            self._queue.add_at(ref, evaluation.wake_at)

    async def _verdict(
        self, evaluation: Evaluation, ref: Ref, obj: Obj, tracker: Tracker
    ) -> Verdict | None:
        verdict: Verdict | None = None
        for policy in self._judges[ref.kind]:
            whole = obj
            if self._pod_mutators and ref.kind != policy.kind:
                selection = with_mutators_fields(policy.selection_of(ref.kind), self._pod_mutators)
                reader = self._context.caches.reader(policy.target.identity, tracker)
                whole = await read_one(reader, ref, selection.fields) or obj
            if found := await evaluation.verdict(policy, ref.kind, whole):
                earlier = verdict.findings if verdict else []
                verdict = found._replace(findings=united(earlier, found.findings))
        return verdict

    def _record(self, ref: Ref, verdict: Verdict | None, entries: list[ReportEntry]) -> None:
        tally, reports, namespace = self._tally, self._reports, ref.namespace
        new = [each for each in entries if each.id not in tally and each.id not in reports]
        before = len(tally), len(reports), tally.passes[namespace]
        gone = tally.put(ref, verdict.about if verdict else None, entries)
        for each in gone:
            reports.remove(each)
        self._unlisted.pop(ref, None)
        for entry in entries:
            if entry.id in reports:
                continue
            if not reports.has_room:
                self._unlisted[ref] = None
                break
            reports.add(namespace, entry)
        for entry in new:
            # At a start, one that is not listed may well have been told of before.
            if verdict and (entry.id in reports or self._first_pass is None):
                self._tell(verdict, entry)
        if before[2] != tally.passes[namespace]:
            reports.passes_changed(namespace)
            self._later.soon()
        if new or gone or before[:2] != (len(tally), len(reports)):
            self._batcher.soon()
        if self._first_pass:
            self._first_pass.discard(ref)
        self._note_progress()

    def _note_progress(self) -> None:
        while (
            self._first_pass is not None
            and self._backlog
            and len(self._first_pass) < _QUEUED_AT_ONCE
        ):
            ref = self._backlog.popleft()
            self._first_pass.add(ref)
            self._queue.add(ref, backlog=True)
        if self._first_pass is not None and not self._first_pass:
            self._first_pass = None
            self._reports.keep_only(self._tally)
            self._batcher.soon()
        if self._unlisted and self._reports.has_room:
            waiting = next(iter(self._unlisted))
            del self._unlisted[waiting]
            self._queue.add(waiting, backlog=True)

    def _tell(self, verdict: Verdict, entry: ReportEntry) -> None:
        finding, (kind, namespace, name), now = entry.finding, verdict.about, time.monotonic()
        if finding.result == "skip" or self._events.wait(now):
            return
        self._events.take(now)
        if finding.result == "error":
            self._report.failed(verdict.about, Problem("NoVerdict", finding.cause))
        elif kind.name != "Event":  # an Event about an Event would be judged in its turn
            metadata = {"namespace": namespace, "name": name, "uid": verdict.uid}
            obj = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
            note = f"{finding.message} ({finding.severity}; rule {self._policy.name})"
            self._context.events.warning(obj, "PolicyViolation", note)

    async def _publish_soon(self) -> None:
        self._batcher.soon()

    async def _publish(self) -> None:
        is_early = self._deadline is None or self._deadline.is_pending
        if self._is_stopped or (self._first_pass is not None and is_early):
            return
        tally, report = self._tally, self._report
        counts = {each: sum(tally.by_severity(each).values()) for each in ("fail", "skip", "error")}
        unlisted = max(0, len(tally) - len(self._reports))
        report.show({"findings": counts | {"pass": tally.passes.total(), "unlisted": unlisted}})
        message = f"{counts['error']} without a verdict; see status.recentFailures"
        report.policy_trouble(
            "validate", Problem("NoVerdict", message) if counts["error"] else None
        )
        self._metrics.found(self._policy.name, tally.by_severity("fail"))
        try:
            with flow(self._uid):
                await self._reports.write(tally.passes)
        except ApiError as error:
            if not isinstance(error, Stale | NotFound):  # a lagging cache, or a CRD that is new
                report.policy_trouble("reports", problem_from(error))
            raise
        report.policy_trouble("reports", None)
