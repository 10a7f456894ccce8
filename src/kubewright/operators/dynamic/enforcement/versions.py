"""Which version of a policy is in force: the present one, or else the last one that compiled.

The leader keeps that one's spec in the rule's ledger. The rule's status would not do, since whoever
may write a status could then choose what is enforced, and as whom.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

import structlog

from kubewright.model.clock import clock
from kubewright.model.errors import ApiError, KubewrightError, NotFound, Unavailable
from kubewright.model.objects import Obj, key_of, uid_of
from kubewright.operators.dynamic.api import DynamicOperator
from kubewright.operators.dynamic.controller.rechecks import Rechecks
from kubewright.operators.dynamic.enforcement.cached_policy import CachedPolicy
from kubewright.operators.dynamic.installation import check_installation
from kubewright.operators.dynamic.problems import Problem, problem_from
from kubewright.operators.dynamic.rule import RuleTarget, kinds_used, prepare
from kubewright.operators.dynamic.settings import Settings
from kubewright.operators.dynamic.state.ledger import read_records
from kubewright.runtime.cache.caches import Caches
from kubewright.runtime.rate_limits import backoff

log = structlog.get_logger()

LAST_GOOD = "policy"
"""The fact in the ledger: a generation, and its spec."""


class PolicyVersions:
    """For one rule, on every replica. `again` asks for `update` to be called."""

    def __init__(self, caches: Caches, settings: Settings, again: Callable[[], None]) -> None:
        self.in_force: Sequence[CachedPolicy] = ()
        """One for each watched kind."""
        self.problem: Problem | None = None
        """Why the present version is not in force."""
        self.is_interrupted = False
        """A version should be in force, and cannot run. Its webhook stays, and fails."""
        self.generation = 0
        """The latest that has been looked at."""
        self.retry_at: float | None = None
        """On the clock's `monotonic`."""
        self._caches = caches
        self._settings = settings
        self._again = again
        self._rechecks = Rechecks(caches, again)
        self._has_lost_a_watch = False
        self._tries = 0

    def close(self) -> None:
        self._rechecks.close()
        self._replace(())

    async def update(self, rule: Obj) -> None:
        generation = rule["metadata"]["generation"]
        if generation != self.generation:
            self._tries = 0
        elif not await self._is_out_of_date():
            return
        rechecks = self._rechecks
        is_sound = not (self._has_lost_a_watch or rechecks.schemas_changed)
        self._has_lost_a_watch = False
        rechecks.clear()
        try:
            if rechecks.schemas_changed:
                rechecks.schemas_changed = False
                await self._caches.reader().catalog(refresh=True)
            await check_installation(self._caches.reader(), policy=self._settings.require_policy)
            self._replace(await self._open(rule, generation, rule["spec"]))
            self.problem, self.is_interrupted = None, False
        except Exception as error:  # one rule must not keep a replica from starting
            if not isinstance(error, KubewrightError):
                log.exception("cannot open the policy", rule="/".join(key_of(rule)))
            self.problem = problem_from(error)
            await self._fall_back(rule, is_sound=is_sound)
        self.generation = generation
        self._plan_retry()
        rules = [each.policy.rule for each in self.in_force if not self.problem]
        is_whole = rules and len(rules) == len(rules[0].target.spellings)
        with suppress(ApiError):  # the leader's controller follows them too
            await rechecks.follow_crds(kinds_used(rules) if is_whole else None)

    async def _is_out_of_date(self) -> bool:
        if self._rechecks.awaits_schemas and not self._has_lost_a_watch:
            return False
        if self.problem or self._has_lost_a_watch or self._rechecks.schemas_changed:
            return True
        if self.in_force and self.retry_at is not None and clock.monotonic() >= self.retry_at:
            self._plan_retry()
            return any([await each.may_judge_more() for each in self.in_force])
        return False

    def _plan_retry(self) -> None:
        """Nothing tells of a right that is granted."""
        may_pass = self.is_interrupted or (self.problem and not self.problem.lasting)
        self._tries += 1
        self.retry_at = None
        if may_pass or any(each.lacks_watches for each in self.in_force):
            self.retry_at = clock.monotonic() + backoff(self._tries, 1, 120)

    async def _fall_back(self, rule: Obj, *, is_sound: bool) -> None:
        """`is_sound` says that nothing has changed under the version that was in force."""
        try:
            generation, spec = await self._last_good(rule) or (0, {})
            # So that a policy can always be switched to warnings, whatever else the edit breaks.
            dry_run = bool(spec.get("dryRun") or rule["spec"].get("dryRun"))
            present = self.in_force[0] if self.in_force else None
            if not spec:
                self._replace(())
            elif not (
                present
                and is_sound
                and (present.generation, present.policy.spec.dry_run) == (generation, dry_run)
            ):
                self._replace(await self._open(rule, generation, spec | {"dryRun": dry_run}))
            self.is_interrupted = False
        except KubewrightError as error:
            is_outage = isinstance(error, Unavailable) or isinstance(error.__cause__, Unavailable)
            if is_outage and self.in_force:
                self._has_lost_a_watch |= not is_sound  # so the next try compiles it anew
            else:
                self._replace(())
            self.is_interrupted = True

    async def _last_good(self, rule: Obj) -> tuple[int, Obj] | None:
        try:
            stored = (await read_records(self._caches.live(), uid_of(rule))).fact(LAST_GOOD)
        except NotFound:
            return None
        return (stored[0], stored[1]) if stored else None

    async def _open(self, rule: Obj, generation: int, spec: Obj) -> list[CachedPolicy]:
        metadata = rule["metadata"] | {"generation": generation}
        target = RuleTarget(DynamicOperator.from_dict({"metadata": metadata, "spec": spec}))
        reader = self._caches.reader(target.identity)
        opened: list[CachedPolicy] = []
        with ExitStack() as unless_all_open:
            for compiled in await prepare(target, reader, self._settings.relationships, []):
                opened.append(await CachedPolicy.open(compiled, self._caches, self._lost))
                unless_all_open.callback(opened[-1].close)
            unless_all_open.pop_all()
        return opened

    def _lost(self) -> None:
        self._has_lost_a_watch = True
        self._again()

    def _replace(self, cached: Sequence[CachedPolicy]) -> None:
        for each in self.in_force:
            each.close()
        self.in_force = cached
