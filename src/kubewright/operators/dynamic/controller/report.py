"""What a rule tells of itself: its status, its Events, its log lines and the metrics."""

import asyncio
from collections.abc import Container, Hashable
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import islice

import structlog
from prometheus_client import CollectorRegistry, Counter, Histogram

from kubewright.kube.api.fairness import flow
from kubewright.model.changes import Patch, Written
from kubewright.model.clock import timestamp
from kubewright.model.errors import Stale
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj, Ref
from kubewright.model.values.patches import leaves
from kubewright.model.values.text import printable
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.problems import WAITS, Problem
from kubewright.runtime.controller.batching import Batcher
from kubewright.runtime.controller.fights import UNDOING
from kubewright.runtime.controller.outcomes import Outcome, Ready, Stalled, Waiting
from kubewright.runtime.controller.status import status_after, write_status
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.telemetry.notifications import Rows

log = structlog.get_logger()

_RECENT = 10
_LONGEST_MESSAGE = 1024
_LONGEST_QUERY = 8192
_BATCH_SECONDS = 0.5
_COUNTER_WRITES_AT_ONCE = 4
"""For all rules together. A hundred busy ones would keep the API server busy with counters."""
_LONGEST_DELAY = 30
_HARMLESS = ("Conflict", "AuditOnly", UNDOING)
"""The rule has done all that it may, so it stays Ready."""
_TOLD_ONCE = ("Conflict", "Slowed", "NotifyFailed", "ChildFailed")
"""Troubles that are no failed run, and so would otherwise get no Event."""
_NOTICES_PER_RUN = 3
_NOTICED_OBJECTS = 200
_LONGEST_NOTICE = 400


class RuleMetrics:
    """The series for each rule, under the names that Cyphernetes' dashboards know."""

    def __init__(self, registry: CollectorRegistry) -> None:
        labels, prefix = ("namespace", "name"), "cyphernetes_operator"
        self.runs = Counter(
            f"{prefix}_reconciliations", "Runs of a rule's queries.", labels, registry=registry
        )
        self.errors = Counter(
            f"{prefix}_errors", "Failures of a rule or of its runs.", labels, registry=registry
        )
        self.seconds = Histogram(
            f"{prefix}_query_duration_seconds", "How long a run takes.", labels, registry=registry
        )

    def all(self) -> tuple[Counter | Histogram, ...]:
        return self.runs, self.errors, self.seconds


class Report:
    """Collects what one rule's runs did, and writes its status in batches.

    The status holds paths and names, never values, so nothing that a query read can leak there.
    """

    def __init__(
        self, rule: Obj, context: OperatorContext, metrics: RuleMetrics, behind: set["Report"]
    ) -> None:
        """`behind` is shared by all reports, and holds those with counters that are not stored."""
        self._behind = behind
        self._delayed: asyncio.TimerHandle | None = None
        self._rule = IDENTITY.project(rule)
        self._ref = Ref.to(RULES, rule)
        self._context = context
        self._metrics = metrics
        self._labels = (self._ref.namespace, self._ref.name)
        self._log = log.bind(rule="/".join(self._labels))
        self._stored: Obj = rule.get("status") or {}
        self._status = dict(self._stored)
        self._generation: int = rule["metadata"]["generation"]
        self._dry_run = self._counts_objects = False
        self._overall: Outcome[None] | None = None
        """None until it is known how the current spec fares; until then conditions stay."""
        self._troubles: dict[Hashable, list[Problem]] = {}
        self._of_policy: dict[str, Problem] = {}
        """By field of the spec. A policy stays in force while the rule's loop starts again."""
        self._notices: dict[str, dict[str, list[Obj]]] = {}
        """By watched object, the latest last, and then by query."""
        for entry in reversed(self._stored.get("notices", ())):
            by_field = self._notices.setdefault(entry["object"], {})
            by_field.setdefault(entry["message"].partition(":")[0], []).insert(0, entry)
        self._notice_events = 0
        self._batcher = Batcher(self._write, _BATCH_SECONDS, f"status of {self._ref}")
        for metric in metrics.all():
            metric.labels(*self._labels)

    def restart(self, generation: int, spec: Obj) -> None:
        """What was said of the runs of an earlier spec no longer holds."""
        self._troubles.clear()
        self._overall = None
        if generation != self._stored.get("observedGeneration"):
            self._status.pop("wouldChange", None)
            self._status.pop("notices", None)
            self._status.pop("nextScheduleTime", None)
            self._notices.clear()
            self._notice_events = 0
        self._generation, self._dry_run = generation, bool(spec.get("dryRun"))
        self._counts_objects = bool(spec.get("reportStatus"))

    def ready(self, reason: str, message: str, *, watching: bool) -> None:
        self._set(Ready(reason=reason, message=message), watching=watching)

    def blocked(self, problem: Problem, *, watching: bool = False) -> None:
        """Something keeps the whole rule from working."""
        state = Stalled if problem.lasting else Waiting
        overall: Outcome[None] = state(problem.reason, problem.message[:_LONGEST_MESSAGE])
        if not self._overall or _said(overall) != _said(self._overall):
            self._warn(problem)
        self._set(overall, watching=watching)

    def _set(self, overall: Outcome[None], *, watching: bool) -> None:
        self._overall = overall
        self._status["activeWatchers"] = int(watching)
        self._batcher.soon()

    @cached_property
    def _run_series(self) -> tuple[Counter, Histogram]:
        return self._metrics.runs.labels(*self._labels), self._metrics.seconds.labels(*self._labels)

    def ran(self, query: str, seconds: float) -> None:
        runs, durations = self._run_series
        runs.inc()
        durations.observe(seconds)
        self._status["lastExecutedQuery"] = query[:_LONGEST_QUERY]
        self._status["lastExecutionTime"] = timestamp()
        self._count("runs")

    def changed(self, watched: Ref, field: str, written: Written) -> None:
        change = written.change
        entry: Obj = {"action": written.action, "object": str(change.ref), "trigger": str(watched)}
        entry["query"] = field
        if isinstance(change, Patch):
            entry["fields"] = [".".join(path)[:200] for path, _ in leaves(change.patch)][:_RECENT]
        self._log.info("would change" if self._dry_run else "changed", **entry)
        if self._dry_run:
            self._remember("wouldChange", entry)
        else:
            self._remember("recentChanges", entry)
            self._count("changes")
            note = f"{entry['object']}, for {entry['trigger']} ({field})"
            self._context.events.normal(self._rule, written.action.title(), note)

    def announce(self, reason: str, note: str) -> None:
        """Something that a run did on purpose, and that is no change to an object."""
        if not self._dry_run:
            self._log.info("noted", reason=reason, note=note)
            self._context.events.normal(self._rule, reason, note)

    def warn(self, note: str) -> None:
        """Of something in the rule's queries that is allowed, and seldom meant."""
        self._log.warning("notice", notice=note)
        self._context.events.warning(self._rule, "Notice", note)

    def returned(self, watched: Ref, field: str, rows: Rows) -> None:
        self._log.info(
            "returned", object=str(watched), query=field, rows=rows.first, total=rows.total
        )

    def show(self, fields: Obj) -> None:
        if any(self._status.get(key) != value for key, value in fields.items()):
            self._status |= fields
            self._batcher.soon()

    def failed(self, watched: Ref | str, problem: Problem) -> None:
        self._warn(problem, watched)
        entry = {"reason": problem.reason, "message": problem.message[:_LONGEST_MESSAGE]}
        self._remember("recentFailures", {"object": str(watched)} | entry)

    def troubles(self, watched: Ref | str, problems: list[Problem]) -> None:
        """Replaces the problems of one watched object. The Ready condition names one of them."""
        before = [each.message for each in self._troubles.get(watched, ())]
        if before == [each.message for each in problems]:
            return
        for problem in problems:
            if problem.reason in _TOLD_ONCE and problem.message not in before:
                self.failed(watched, problem)
        if problems:
            self._troubles[watched] = problems
        else:
            del self._troubles[watched]
        self._batcher.soon()

    def policy_trouble(self, field: str, problem: Problem | None) -> None:
        before = self._of_policy.pop(field, None)
        if problem:
            self._of_policy[field] = problem
            if not before or before.reason != problem.reason:
                self._warn(problem, field)
        if (before and before.message) != (problem and problem.message):
            self._batcher.soon()

    def would_mutate(self, ref: Ref, fields: list[str]) -> None:
        entry = {"action": "mutated", "object": str(ref), "trigger": str(ref)}
        self._remember("wouldChange", entry | {"fields": fields[:_RECENT]})

    def notices(self, watched: Ref, field: str, notices: list[str]) -> None:
        """Replaces the notices of one query for one watched object. They never make the rule
        unready.
        """
        if not notices and not self._notices:
            return
        name = str(watched)
        texts = [printable(f"{field}: {each}")[:_LONGEST_NOTICE] for each in notices]
        texts = texts[:_NOTICES_PER_RUN]
        before = [each["message"] for each in self._notices.get(name, {}).get(field, ())]
        if texts == before:
            return
        for text in texts:
            if text not in before:
                self._log.info("notice", object=name, notice=text)
                # An object has only so many Warnings, and failures need them more.
                if self._notice_events < _RECENT:
                    self._notice_events += 1
                    self._context.events.warning(self._rule, "Notice", f"{watched}: {text}")
        entries = [{"time": timestamp(), "object": name, "message": t} for t in texts]
        by_field = self._notices.pop(name, {}) | {field: entries}
        if any(by_field.values()):
            self._notices[name] = by_field
        if len(self._notices) > _NOTICED_OBJECTS:
            del self._notices[next(iter(self._notices))]
        self._show_notices()

    def forget_notices(self, watched: Ref, but: Container[str]) -> None:
        """The object has left. What the queries named in `but` had to tell is still news."""
        for field in list(self._notices.get(str(watched), ())):
            if field not in but:
                self.notices(watched, field, [])

    def _show_notices(self) -> None:
        latest = (
            entry
            for by_field in reversed(self._notices.values())
            for entries in by_field.values()
            for entry in entries
        )
        self._status["notices"] = list(islice(latest, _RECENT)) or None
        self._batcher.soon()

    def _warn(self, problem: Problem, watched: Ref | str | None = None) -> None:
        about = {"object": str(watched)} if watched else {}
        self._log.warning("rule failed", reason=problem.reason, error=problem.message, **about)
        note = f"{watched}: {problem.message}" if watched else problem.message
        self._context.events.warning(self._rule, problem.reason, note)
        if problem.reason not in _HARMLESS:
            self._metrics.errors.labels(*self._labels).inc()
            self._count("errors")

    def _count(self, counter: str) -> None:
        self._status[counter] = self._status.get(counter, 0) + 1
        self._store_counters()

    def _store_counters(self) -> None:
        """Has the status written soon, but later if many rules are busy, to spare the server."""
        if self not in self._behind:
            self._behind.add(self)
            if (crowd := len(self._behind) - _COUNTER_WRITES_AT_ONCE) > 0:
                delay = min(crowd * _BATCH_SECONDS, _LONGEST_DELAY)
                self._delayed = asyncio.get_running_loop().call_later(delay, self._batcher.soon)
            else:
                self._batcher.soon()

    def _remember(self, field: str, entry: Obj) -> None:
        """Newest first, and a repeat takes the place of the entry that it repeats."""
        others = [
            each
            for each in self._status.get(field, ())
            if each.get("object") != entry["object"] or each != entry | {"time": each["time"]}
        ]
        self._status[field] = [entry | {"time": timestamp()}, *others][:_RECENT]
        self._store_counters()

    def _outcome(self, overall: Outcome[None]) -> Outcome[None]:
        """For its conditions: how the rule fares as a whole, unless some object fares worse."""
        if not isinstance(overall, Ready):
            return overall
        troubles: list[tuple[Hashable, Problem]] = [*self._of_policy.items()]
        troubles += [
            (watched, each)
            for watched, found in self._troubles.items()
            for each in found
            if not (self._counts_objects and each.is_objects)
        ]
        if not troubles:
            hint = "; see status.notices" if self._status.get("notices") else ""
            failing = self._status.get("failingObjects")
            hint = f"; {failing} failing, see status.recentFailures" if failing else hint
            return replace(overall, message=overall.message + hint)
        serious = [trouble for trouble in troubles if trouble[1].reason not in _HARMLESS]
        (watched, problem), *others = serious or troubles
        message = f"{watched}: {problem.message}"[:_LONGEST_MESSAGE]
        message += f" (and {len(others)} more)" if others else ""
        return (Waiting if serious else Ready)(reason=problem.reason, message=message)

    def _count_objects(self) -> None:
        objects = [found for watched, found in self._troubles.items() if isinstance(watched, Ref)]
        waiting = sum(all(each.reason in WAITS for each in found) for found in objects)
        counts = {"failingObjects": len(objects) - waiting, "waitingObjects": waiting}
        self._status |= counts if self._counts_objects else dict.fromkeys(counts)

    async def flush(self) -> None:
        if self._delayed:
            self._batcher.soon()
        await self._batcher.now()

    async def close(self) -> None:
        if self._delayed:
            self._batcher.soon()
        await self._batcher.close()
        for metric in self._metrics.all():
            metric.remove(*self._labels)

    async def _write(self) -> None:
        self._behind.discard(self)
        if self._delayed:
            self._delayed.cancel()
            self._delayed = None
        if self._overall:
            self._count_objects()
            outcome = self._outcome(self._overall)
            if (enforced := self._status.get("enforcedGeneration")) not in (None, self._generation):
                hint = f"; generation {enforced} stays in force"
                outcome = replace(outcome, message=outcome.message + hint)
            self._status = status_after(outcome, self._status, self._generation)
        status = {key: value for key, value in self._status.items() if value is not None}
        if status != self._stored:
            before = self._rule | {"status": self._stored}
            urgent = status.get("conditions") != self._stored.get("conditions")
            try:
                with nullcontext() if urgent else flow("status", _COUNTER_WRITES_AT_ONCE):
                    after = await write_status(self._context.caches.writer(), RULES, before, status)
            except Stale:
                return  # the rule is gone
            self._rule, self._stored = IDENTITY.project(after or before), status


def _said(outcome: Outcome[None]) -> tuple[str, str, str]:
    return outcome.state, outcome.reason, outcome.message
