"""All the policies of one shard. Every replica admits by them, and the leader audits them."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from kubewright.engine.compile.cel.text import FALSE
from kubewright.model.clock import clock
from kubewright.model.errors import Forbidden, Stale
from kubewright.model.objects import Obj, Ref, is_terminating, key_of, uid_of
from kubewright.operators.dynamic.api import RULES, is_policy
from kubewright.operators.dynamic.controller.report import Report
from kubewright.operators.dynamic.controller.rule_controller import RuleController
from kubewright.operators.dynamic.enforcement.admission import Answer
from kubewright.operators.dynamic.enforcement.audit import Audit
from kubewright.operators.dynamic.enforcement.cached_policy import CachedPolicy
from kubewright.operators.dynamic.enforcement.generated import AdmissionPlace, GeneratedPolicies
from kubewright.operators.dynamic.enforcement.metrics import PolicyMetrics
from kubewright.operators.dynamic.enforcement.reports import delete_reports
from kubewright.operators.dynamic.enforcement.reviewer import PolicyReviewer
from kubewright.operators.dynamic.enforcement.versions import LAST_GOOD, PolicyVersions
from kubewright.operators.dynamic.enforcement.webhook_entries import (
    entry_of,
    for_some_pods,
    sparing,
)
from kubewright.operators.dynamic.enforcement.webhooks import Wanted, Webhooks
from kubewright.operators.dynamic.ha.shards import placement
from kubewright.operators.dynamic.installation import WEBHOOK_KINDS
from kubewright.operators.dynamic.policies.matching import entry_name, why_audit_only
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.settings import Settings
from kubewright.operators.dynamic.uninstall import disarm
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.rate_limits import backoff
from kubewright.runtime.webhook.server import WebhookServer

_FIRST_TRIES = 4
_HAS_REPORTS = "hasReports"
_TOLD_BY_THE_CONTROLLER = ("InvalidQuery", "InvalidSpec", "UnknownKind")
"""The rule's controller compiles the rule too, and meets the same faults."""
_NO_WEBHOOK = (
    "this operator serves no webhook, so the policy is only audited; "
    "turn on the chart's dynamic.admission, or run it with --admission-url"
)


class Enforcer:
    """`wake` asks for `update` and `lead` to be called for the rule with that uid."""

    def __init__(
        self, context: OperatorContext, settings: Settings, wake: Callable[[str], None]
    ) -> None:
        self._context = context
        self._settings = settings
        self._wake = wake
        self._metrics = PolicyMetrics(context.registry)
        self._versions: dict[str, PolicyVersions] = {}
        self._names: dict[str, tuple[str, str]] = {}
        self._reports: dict[str, Report] = {}
        self._audits: dict[str, Audit] = {}
        self._reviewer = PolicyReviewer(
            self._versions, self._accepts, self._metrics, self._told, settings.max_rows
        )
        self.find_reviewer = self._reviewer.find
        self._server = WebhookServer(self.find_reviewer)
        self._webhooks = None
        if settings.webhook:
            self._webhooks = Webhooks(context, settings, self._wanted, self._reviewer.changed)
        self._generated = GeneratedPolicies(context.caches, settings, wake)
        self._spared = settings.spared_namespaces

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._close)
            if webhooks := self._webhooks:
                await webhooks.follow()
                address, tls = webhooks.endpoint.bind_address, webhooks.certificates.tls
                await stack.enter_async_context(self._server.serving(address, lambda: tls))
            yield

    async def _close(self) -> None:
        for uid in list(self._reports):
            await self.stop_leading(uid)
        if self._webhooks:
            await self._webhooks.close()
        await self._generated.close()
        for versions in self._versions.values():
            versions.close()

    async def start(self, rules: Iterable[Obj]) -> None:
        """Returns once this replica can answer for each of these that it may be asked about."""
        if not (webhooks := self._webhooks):
            return
        self._context.leadership.when_leading(self._generated.sweep)

        async def open_policy(rule: Obj) -> None:
            for failures in range(_FIRST_TRIES):
                await asyncio.sleep(backoff(failures, 0.5, 5) if failures else 0)
                await self.update(uid_of(rule), rule)
                versions = self._versions.get(uid_of(rule))
                if not (versions and versions.problem and versions.problem.reason == "Unavailable"):
                    return

        registered = webhooks.registered_rules()
        asked = [each for each in rules if uid_of(each) in registered or _wants_webhook(each)]
        for gone in registered.difference(map(uid_of, asked)):
            self._reviewer.withdrawn(gone, math.inf)
        await asyncio.gather(*map(open_policy, asked))
        self._context.leadership.when_leading(webhooks.start_writing)

    async def drain(self) -> None:
        """Before a planned stop."""
        if self._webhooks and self._webhooks.registered_rules():
            await self._server.drain(self._webhooks.endpoint.drain_seconds)

    async def update(self, uid: str, rule: Obj | None) -> float | None:
        """Puts a rule in force, or takes it out. Returns the seconds after which to call again."""
        versions = self._versions.get(uid)
        before = (versions.in_force, versions.is_interrupted) if versions else None
        if rule and self._is_enforced(rule):
            if not versions:
                again = partial(self._wake, uid)
                versions = PolicyVersions(self._context.caches, self._settings, again)
                self._versions[uid], self._names[uid] = versions, key_of(rule)
            await versions.update(rule)
            if before != (versions.in_force, versions.is_interrupted):
                self._changed(uid)
            return versions.retry_at and versions.retry_at - clock.monotonic()
        if versions or (rule and is_policy(rule["spec"])):
            self._reviewer.withdrawn(uid, rule["metadata"]["generation"] if rule else math.inf)
        if versions and not rule and uid in self._reports:
            self._generated.sweep()
        if versions:
            self._versions.pop(uid).close()
            self._changed(uid)
            del self._names[uid]
        return None

    def _is_enforced(self, rule: Obj) -> bool:
        """While a rule moves to another shard, both enforce it."""
        is_on = is_policy(rule["spec"]) and not (
            rule["spec"].get("suspend") or is_terminating(rule)
        )
        return is_on and self._settings.shard in placement(rule)

    def _changed(self, uid: str) -> None:
        in_force = {
            entry_name(*self._names[each]): versions.in_force
            for each, versions in self._versions.items()
            if versions.in_force
        }
        # In the order in which the API server calls them.
        ordered = (each for name in sorted(in_force) if self._webhooks for each in in_force[name])
        mutators = {each.policy: each for each in ordered if each.policy.mutates_pods}
        if list(mutators) != list(self._reviewer.pod_mutators):
            self._reviewer.pod_mutators = mutators
            for audit in self._audits.values():
                audit.use_mutators(list(mutators))
            for each in self._reports:  # a generated policy cannot see what they would do
                self._wake(each)
        cached = in_force.get(entry_name(*self._names[uid]), ())
        is_reviewing = bool(self._webhooks) and any(each.policy.webhooks for each in cached)
        self._metrics.reviewing("/".join(self._names[uid]), is_on=is_reviewing)
        self._reviewer.changed()
        if self._webhooks:
            self._webhooks.soon()

    async def lead(self, controller: RuleController, rule: Obj) -> None:
        """Stores the version in force, registers it and audits by it."""
        uid, report, ledger = controller.uid, controller.report, await controller.ledger()
        versions = self._versions.get(uid)
        if not self._is_enforced(rule):
            if versions:
                raise Stale(f"the policy of {Ref.to(RULES, rule)} has changed")
            return await self.clean_up(controller, is_suspended=is_policy(rule["spec"]))
        if not versions or versions.generation != rule["metadata"]["generation"]:
            raise Stale(f"the policy of {Ref.to(RULES, rule)} has changed")
        cached, self._reports[uid] = next(iter(versions.in_force), None), report
        if cached and not versions.problem:
            ledger.note(LAST_GOOD, [cached.generation, cached.policy.spec.to_dict()])
        if cached and cached.policy.of_state:
            ledger.note(_HAS_REPORTS, True)
        await ledger.flush()
        await self._audit(controller, versions)
        placement = await self._place(uid, versions)
        report.notices(Ref.to(RULES, rule), "validate", _notices(versions.in_force))
        report.policy_trouble("enforcement", self._trouble(versions, placement))
        if self._webhooks or (cached and cached.policy.webhooks):
            await self._register()
        if placement:
            await self._generated.registered(uid)
        report.show(_in_force(cached.generation if cached else None, placement))
        return None

    async def _audit(self, controller: RuleController, versions: PolicyVersions) -> None:
        uid, policies = controller.uid, [each.policy for each in versions.in_force]
        if uid in self._audits and self._audits[uid].policies != policies:
            await self._audits.pop(uid).stop()
        if policies and policies[0].of_state and uid not in self._audits:
            max_rows = self._settings.max_rows
            audit = Audit(policies, self._context, controller.report, self._metrics, max_rows)
            self._audits[uid] = audit
            try:
                await audit.start(list(self._reviewer.pod_mutators))
            except BaseException:
                await self._audits.pop(uid).stop()
                raise
        elif policies and not policies[0].of_state:
            await self._delete_reports(controller)

    async def _place(self, uid: str, versions: PolicyVersions) -> AdmissionPlace | None:
        """None for a rule that judges no write."""
        if cached := self._admitting(versions):
            mutators = list(self._reviewer.pod_mutators)
            return await self._generated.place(cached, mutators, self._conditions(cached))
        if not versions.is_interrupted:  # like its webhook, an interrupted rule's policy stays
            await self._generated.remove(uid)
        return None

    def _trouble(
        self, versions: PolicyVersions, placement: AdmissionPlace | None
    ) -> Problem | None:
        if (problem := versions.problem) and problem.reason not in _TOLD_BY_THE_CONTROLLER:
            return problem
        if placement and placement.place == "Webhook" and not self._webhooks:
            return Problem("NotEnforced", _NO_WEBHOOK)
        for policy in (each.policy for each in versions.in_force if each.policy.webhooks):
            if why := why_audit_only(policy, self._spared):
                return Problem("AuditOnly", why)
        return None

    def _admitting(self, versions: PolicyVersions) -> list[CachedPolicy]:
        """For the kinds whose writes the rule judges."""
        return [
            each
            for each in versions.in_force
            if each.policy.webhooks and not why_audit_only(each.policy, self._spared)
        ]

    async def _register(self) -> None:
        if self._webhooks:
            await self._webhooks.now()
        else:
            with suppress(Forbidden):  # an earlier run's would refuse writes for ever
                await disarm(self._context.caches, self._settings.shard, WEBHOOK_KINDS.values())

    async def stop_leading(self, uid: str) -> None:
        self._generated.forget(uid)
        if audit := self._audits.pop(uid, None):
            await audit.stop()
        if report := self._reports.pop(uid, None):
            report.policy_trouble("enforcement", None)

    async def clean_up(self, controller: RuleController, *, is_suspended: bool = False) -> None:
        """For a rule that is being deleted, or that has nothing in force any more."""
        await self.stop_leading(controller.uid)
        ledger = await controller.ledger()
        if not ledger.fact(LAST_GOOD):
            return
        # The rights to these may go before the rule does, and then so do the objects.
        with suppress(Forbidden):
            await self._register()
            await self._generated.remove(controller.uid)
        controller.report.show(_in_force(None, None))
        if not is_suspended:
            with suppress(Forbidden):
                await self._delete_reports(controller)
            ledger.note(LAST_GOOD, None)

    async def _delete_reports(self, controller: RuleController) -> None:
        ledger = await controller.ledger()
        if ledger.fact(_HAS_REPORTS):
            await delete_reports(self._context.caches, controller.uid)
            ledger.note(_HAS_REPORTS, None)
            controller.report.show({"findings": None})

    def _wanted(self, webhook: str) -> dict[str, Wanted]:
        wanted: dict[str, Wanted] = {}
        for uid, versions in self._versions.items():
            name, cached = entry_name(*self._names[uid]), self._admitting(versions)
            if not versions.in_force:
                if versions.is_interrupted or not versions.generation:
                    wanted.setdefault(name, Wanted(uid, 0, None))
                continue
            body = entry_of(cached, webhook, self._spared, self._conditions(cached))
            if body and webhook == "validate":
                if not (placement := self._generated.placement(uid)):
                    wanted.setdefault(name, Wanted(uid, 0, None))
                    continue
                if placement.place == "APIServer":
                    left = placement.pods_left
                    body = None if left == FALSE else for_some_pods(body, left)
            if body:
                wanted[name] = Wanted(uid, cached[0].generation, body)
        return wanted

    def _conditions(self, cached: Sequence[CachedPolicy]) -> list[Obj]:
        kinds = [each.policy.kind for each in cached]
        return sparing(kinds, self._webhooks.certificates.watch.ref) if self._webhooks else []

    def _accepts(self, token: str) -> bool:
        return bool(self._webhooks and self._webhooks.accepts(token))

    def _told(self, uid: str, ref: Ref, answer: Answer) -> None:
        """Only the leader may write a status. A standby's answers are in its log."""
        if report := self._reports.get(uid):
            for error in answer.errors[:1]:
                report.failed(ref, Problem("NoVerdict", error.cause))
            if answer.would_change:
                report.would_mutate(ref, list(answer.would_change))


def _wants_webhook(rule: Obj) -> bool:
    return bool(rule["spec"].get("mutate")) or rule["spec"].get("enforcement") in ("Warn", "Deny")


def _in_force(generation: int | None, placement: AdmissionPlace | None) -> Obj:
    place, reason = placement[:2] if placement else (None, None)
    return {"enforcedGeneration": generation, "admission": place, "admissionReason": reason}


def _notices(cached: Sequence[CachedPolicy]) -> list[str]:
    kinds = ", ".join(kind.resource for each in cached for kind in each.unjudged)
    return [f"the rule may not list {kinds}, so only their pods are judged"] if kinds else []
