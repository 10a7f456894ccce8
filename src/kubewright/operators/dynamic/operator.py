"""The operator of DynamicOperators: it runs a controller for each one in its shard."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from itertools import count
from weakref import WeakValueDictionary

import structlog

from kubewright.engine.compile.compiler import parse
from kubewright.model.errors import ApiError, Forbidden, Invalid, KubewrightError, NotFound, Stale
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.objects import (
    Obj,
    Ref,
    finalizers_of,
    is_terminating,
    key_of,
    labels_of,
    uid_of,
)
from kubewright.model.reader import Selection, read_one
from kubewright.operators.dynamic.api import LEDGERS, RULES
from kubewright.operators.dynamic.controller.report import RuleMetrics
from kubewright.operators.dynamic.controller.rule_controller import RuleController, SharedState
from kubewright.operators.dynamic.enforcement.enforcer import Enforcer
from kubewright.operators.dynamic.ha.shards import (
    Claims,
    holder_of,
    is_shown_waiting,
    placement,
    shard_of,
)
from kubewright.operators.dynamic.ha.standby import StandbyCache
from kubewright.operators.dynamic.installation import RULES_CRD, check_installation, has_ledger_crd
from kubewright.operators.dynamic.problems import problem_from
from kubewright.operators.dynamic.settings import Settings, heartbeat_of, lease_of
from kubewright.operators.dynamic.state.finalizers import RULE_FINALIZER, UPSTREAM_FINALIZER
from kubewright.operators.dynamic.state.ledger import RULE_LABEL
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites
from kubewright.operators.dynamic.uninstall import disarm, release_everything, release_objects
from kubewright.runtime.cache.caches import Caches, Subscription, Tracker
from kubewright.runtime.controller.finalizers import add_finalizer, remove_finalizers
from kubewright.runtime.controller.queue import WorkQueue
from kubewright.runtime.election.heartbeat import heartbeat
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.rate_limits import backoff
from kubewright.runtime.resources.crds import CRDS

log = structlog.get_logger()

_METADATA = ("generation", "labels", "finalizers", "deletionGracePeriodSeconds")
_RULES = Selection(RULES, fields=Fields.of("spec", "status", *(("metadata", k) for k in _METADATA)))


@asynccontextmanager
async def dynamic_operator(context: OperatorContext, settings: Settings) -> AsyncIterator[Enforcer]:
    parse("")  # with no folder to keep them in, building the parser's tables stalls the first rule
    shared = SharedState(
        context, settings, RuleMetrics(context.registry), OwnFinalizerWrites(), set()
    )
    operator = _Operator(shared)
    context.holders.append(operator)
    context.revocations.append(operator.released)
    async with operator.policies.serving(), _sign_of_life(context, settings) as lease:
        try:
            await operator.start(lease)
            yield operator.policies
            await operator.policies.drain()
        finally:
            await operator.stop()


@asynccontextmanager
async def _sign_of_life(context: OperatorContext, settings: Settings) -> AsyncIterator[Ref | None]:
    """The Lease that is held for as long as this process runs rules, if there is one."""
    election = settings.election
    if context.leadership.elected:
        yield election.ref(lease_of(settings.shard))
    elif settings.heartbeat:
        lease = election.ref(heartbeat_of(settings.shard))
        async with heartbeat(context.client, lease, election) as is_held:
            yield lease if is_held else None
    else:
        yield None


class _Operator:
    """A control loop over the rules themselves. A standby only fills each rule's caches.

    Keys are uids, so a rule that is made again under its name is another rule.
    """

    def __init__(self, shared: SharedState) -> None:
        self._shared = shared
        self._caches = shared.context.caches
        self._shard = shared.settings.shard
        self._names: dict[str, tuple[str, str]] = {}
        self._controllers: dict[str, RuleController] = {}
        self._trackers: dict[str, Tracker] = {}
        self._claims = Claims(shared.context, shared.settings, self._wake)
        self.policies = Enforcer(shared.context, shared.settings, self._wake)
        self._closing: set[str] = set()
        """The uids of rules whose controllers have begun to stop, and so cannot go on."""
        self._standby: dict[str, StandbyCache] = {}
        self._unclaimed: dict[str, float] = {}
        """When to say of another shard's new rule that nobody has taken it."""
        self._queue = WorkQueue(self._work, concurrency=32, name="rules")
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._watch: Subscription | None = None
        self._stopping = False
        self._lease: str | None = None

    async def start(self, lease: Ref | None) -> None:
        self._lease = f"{lease.namespace}/{lease.name}" if lease else None
        await self._watch_rules()
        await self.policies.start(self._watch.all() if self._watch else ())
        if not self._shared.context.leadership.leading:
            self._shared.context.leadership.when_leading(self._take_over)
        self._queue.start()

    def _take_over(self) -> None:
        async def clean_up_leftovers() -> None:
            with suppress(ApiError):  # the next start looks again
                await self._find_ledgers()
                for uid in self._names:
                    if not self._cached(uid):
                        self._queue.add(uid)

        for uid in self._names:
            self._wake(uid)
        self._shared.context.spawn(clean_up_leftovers())

    async def stop(self) -> None:
        self._stopping = True
        if self._watch:
            self._watch.close()
        await self._queue.stop(grace=2)
        self._claims.close()
        for standby in self._standby.values():
            standby.close()
        for tracker in self._trackers.values():
            tracker.clear()
        await asyncio.gather(*map(self.policies.stop_leading, self._controllers))
        await asyncio.gather(*(controller.close() for controller in self._controllers.values()))

    async def release(self, caches: Caches, *, last: bool) -> None:
        """The operator has stopped because its installation is being deleted."""
        known = {uid: each.records for uid, each in self._controllers.items() if each.records}
        shard = None if last else self._shard
        if self._shared.settings.webhook:  # first, since they would refuse what follows
            with suppress(Forbidden):  # the garbage collector has taken them with that right
                await disarm(caches, shard)
        await release_everything(caches, shard=shard, known=known)

    @asynccontextmanager
    async def released(self, namespace: str) -> AsyncIterator[None]:
        """While a grant is revoked, the rules that may rest on it are stopped and hold nothing.

        A namespace's grant lets the operator act as the ServiceAccounts there. Afterwards each
        rule starts again, and holds what it still has the rights to release.
        """
        async with AsyncExitStack() as stack:
            for uid in list(self._controllers):
                rule = self._cached(uid)
                account = rule and rule["spec"].get("serviceAccountName")
                if namespace and not (account and self._names[uid][0] == namespace):
                    continue
                stack.callback(self._wake, uid)
                await stack.enter_async_context(self._lock(uid))
                if controller := self._controllers.get(uid):
                    await self._forget(uid)
                    await self._release_objects(controller, rule)
            yield

    async def _release_objects(self, controller: RuleController, rule: Obj | None) -> None:
        """A failure is only logged: the right or the CRD goes whether or not this works."""
        try:
            await release_objects(self._caches, controller.uid, rule, controller.records)
        except KubewrightError as error:
            name = "/".join(self._names[controller.uid])
            log.warning("cannot release", rule=name, error=problem_from(error).message)

    def _lock(self, uid: str) -> asyncio.Lock:
        return self._locks.setdefault(uid, asyncio.Lock())

    async def _watch_rules(self) -> None:
        for failures in count(1):
            try:
                await self._find_ledgers()
                self._watch = await self._caches.subscribe(_RULES, self._saw, self._lost)
                break
            except ApiError as error:
                hint = "; install the CRDs: kubewright crds" if isinstance(error, NotFound) else ""
                log.warning("cannot watch rules", error=problem_from(error).message + hint)
                await asyncio.sleep(backoff(failures, 0.25, 10))
        for uid in self._names:
            self._queue.add(uid)

    async def _find_ledgers(self) -> None:
        """So that a rule whose finalizer was forced off is still cleaned up after."""
        selection = Selection(LEDGERS, fields=Fields.of("metadata.labels", "spec.rule"))
        with suppress(NotFound):
            for chunk in (await self._caches.live().open(selection)).all():
                namespace, _, name = chunk["spec"]["rule"].partition("/")
                if uid := labels_of(chunk).get(RULE_LABEL):
                    self._names.setdefault(uid, (namespace, name))

    def _lost(self, error: ApiError) -> None:
        self._watch = None
        for uid in self._controllers:
            self._queue.add(uid)
        if not self._stopping:
            self._shared.context.spawn(self._watch_rules())

    def _saw(self, old: Obj | None, new: Obj | None, listed: bool) -> None:
        rule = new or old
        assert rule
        if not (old and new and placement(old) == placement(new)):
            self._claims.reconsider(uid_of(rule))
        if old and new and _what_matters(old) == _what_matters(new):
            return
        self._names[uid_of(rule)] = key_of(rule)
        self._wake(uid_of(rule))

    def _wake(self, uid: str) -> None:
        self._queue.forget(uid)
        self._queue.add(uid)

    def _cached(self, uid: str) -> Obj | None:
        rule = self._watch.get(*self._names[uid]) if self._watch else None
        return rule if rule and uid_of(rule) == uid else None

    async def _work(self, uid: str) -> None:
        async with self._lock(uid):
            await self._reconcile(uid)

    async def _reconcile(self, uid: str) -> None:
        if self._watch is None or uid not in self._names:
            return await self._controllers[uid].stop_loop() if uid in self._controllers else None
        rule = self._cached(uid)
        if (seconds := await self.policies.update(uid, rule)) is not None:
            self._queue.add_after(uid, seconds)
        if not self._shared.context.leadership.leading:
            return await self._stand_by(uid, rule)
        await (self._lead(uid, rule) if rule else self._clean_up_deleted(uid))
        return self._close_standby(uid)

    async def _lead(self, uid: str, rule: Obj) -> None:
        """Runs the rule here if this shard may, and puts any failure into its status."""
        try:
            placed = await self._claim_or_release(rule)
        except ApiError as error:
            if not isinstance(error, Stale):
                name, why = "/".join(self._names[uid]), problem_from(error).message
                log.warning("cannot claim or release", rule=name, error=why)
            raise
        if placed is None:
            return
        rule = placed
        if uid not in self._controllers:
            self._controllers[uid] = RuleController(rule, self._shared)
            self._controllers[uid].report.show({"lease": self._lease})
        controller = self._controllers[uid]
        try:
            await self._serve(controller, rule)
        except Stale:
            raise
        except Exception as error:
            await controller.stop_loop()
            problem = problem_from(error)
            controller.report.blocked(problem)
            if problem.reason == "UnknownKind":
                await self._await_new_kinds(uid)
            if not problem.lasting or is_terminating(rule):
                raise
        return

    async def _serve(self, controller: RuleController, rule: Obj) -> None:
        """Brings the rule's controller in line with its spec, or cleans up after a deleted rule."""
        uid, writer = controller.uid, self._caches.writer()
        tracker = self._trackers.setdefault(uid, Tracker(partial(self._wake, uid)))
        tracker.clear()
        reader = self._caches.reader(tracker=tracker)
        check = partial(check_installation, reader, policy=self._shared.settings.require_policy)
        if is_terminating(rule):
            try:
                await self.policies.clean_up(controller)
                await controller.clean_up(await self._orphaning_if_crd_goes(rule))
            except NotFound:
                if await has_ledger_crd(reader):
                    raise
            assert self._watch
            if latest := self._watch.get(*key_of(rule)):
                await remove_finalizers(writer, RULES, latest, [RULE_FINALIZER, UPSTREAM_FINALIZER])
            return await self._forget(uid)
        if not await has_ledger_crd(reader):
            # After a restart, nothing would know where this rule's finalizers are.
            await controller.stop_loop()
            await self._release_objects(controller, rule)
            await check()
        if not rule["spec"].get("dryRun"):
            await add_finalizer(writer, RULES, rule, RULE_FINALIZER)
        target = await controller.observe(rule)
        await check()
        await self.policies.lead(controller, rule)
        standby, since = self._standby.get(uid), self._shared.context.leadership.gap_began
        missed = standby.missed(rule, since) if standby else ()
        await controller.run(target, partial(self._wake, uid), missed)
        return await controller.report.flush()

    async def _orphaning_if_crd_goes(self, rule: Obj) -> Obj:
        """Deleting the CRD deletes every rule, but that is an uninstall, which prunes nothing."""
        if rule["spec"].get("deletionPolicy") == "Delete":
            crd = await read_one(self._caches.live(), RULES_CRD, IDENTITY)
            if crd is None or is_terminating(crd):
                return rule | {"spec": rule["spec"] | {"deletionPolicy": "Orphan"}}
        return rule

    async def _await_new_kinds(self, uid: str) -> None:
        """Without the right to list CRDs, the retries find the kind, only later."""
        with suppress(Forbidden):
            reader = self._caches.reader(tracker=self._trackers[uid])
            (await reader.open(Selection(CRDS, fields=Fields.of("status.conditions")))).all()

    async def _stand_by(self, uid: str, rule: Obj | None) -> None:
        if rule is None:
            del self._names[uid]
        if rule is None or shard_of(rule) != self._shard:
            return self._close_standby(uid)
        if uid not in self._standby:
            again = partial(self._wake, uid)
            self._standby[uid] = StandbyCache(self._caches, self._shared.settings, again)
        return await self._standby[uid].warm(rule)

    def _close_standby(self, uid: str) -> None:
        if standby := self._standby.pop(uid, None):
            standby.close()

    async def _claim_or_release(self, rule: Obj) -> Obj | None:
        """Claims or releases the rule as its label asks. Returns it if it is to run here."""
        uid, here = uid_of(rule), self._shard
        # Another shard writes this status only while it has the rule, or waits for it.
        disturbed = holder_of(rule) not in (None, here) or is_shown_waiting(rule)
        if uid in self._controllers and (
            shard_of(rule) != here or disturbed or uid in self._closing
        ):
            self._closing.add(uid)
            await self._controllers[uid].save()
            await self._forget(uid)
            self._queue.add(uid)  # to go on from the rule as it is by now
            return None
        if shard_of(rule) != here:
            if holder_of(rule) == here or self._is_overlooked(rule):
                await self._claims.release(rule)
            return None
        if uid in self._controllers and holder_of(rule) == here:
            return rule
        try:
            return await self._claims.claim(rule)
        except Invalid:
            return rule  # Cyphernetes' CRD has no status.shard; the installation check says so

    def _is_overlooked(self, rule: Obj) -> bool:
        """A new rule whose label names a shard that is not running would otherwise say nothing."""
        if holder_of(rule) or (rule.get("status") or {}).get("conditions"):
            return False
        uid, patience = uid_of(rule), self._shared.settings.election.lease_duration
        left = self._unclaimed.setdefault(uid, time.monotonic() + patience) - time.monotonic()
        if left > 0:
            self._queue.add_after(uid, left)
        return left <= 0

    async def _clean_up_deleted(self, uid: str) -> None:
        """The rule is gone. If it went the usual way, there is nothing left to do."""
        namespace, name = self._names[uid]
        metadata = {"namespace": namespace, "name": name, "uid": uid, "generation": 0}
        gone = {"apiVersion": RULES.api_version, "kind": RULES.name, "metadata": metadata}
        controller = self._controllers.get(uid) or RuleController(gone, self._shared)
        self._controllers[uid] = controller
        await controller.stop_loop()
        live = await read_one(self._caches.live(), Ref(RULES, namespace, name), IDENTITY)
        if live and uid_of(live) == uid:
            raise Stale(f"rule {namespace}/{name} is not gone")
        try:
            await self.policies.clean_up(controller)
            await controller.clean_up(None)
        except KubewrightError as error:
            log.warning("cannot clean up", rule=f"{namespace}/{name}", error=str(error))
            raise
        await self._forget(uid)
        del self._names[uid]
        self._unclaimed.pop(uid, None)

    async def _forget(self, uid: str) -> None:
        if tracker := self._trackers.pop(uid, None):
            tracker.clear()
        self._closing.discard(uid)
        await self.policies.stop_leading(uid)
        await self._controllers.pop(uid).close()


def _what_matters(rule: Obj) -> tuple[object, ...]:
    """Not its status, which the operator itself keeps changing."""
    return (
        rule["metadata"]["generation"],
        placement(rule),
        is_shown_waiting(rule),
        (rule.get("status") or {}).get("enforcedGeneration"),  # a standby reads the ledger again
        finalizers_of(rule),
        is_terminating(rule),
    )
