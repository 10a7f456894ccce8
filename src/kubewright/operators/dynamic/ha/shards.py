"""Which shard runs a rule. The label says which should, and `status.shard` which does.

Every change of `status.shard` is guarded by the rule's version, so it also proves that the label
was still as it had been seen.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

import structlog

from kubewright.model.changes import Patch
from kubewright.model.errors import KubewrightError, Stale
from kubewright.model.objects import Obj, Ref, labels_of, uid_of
from kubewright.model.reader import read_one
from kubewright.operators.dynamic.api import RULES, SHARD_LABEL
from kubewright.operators.dynamic.problems import problem_from
from kubewright.operators.dynamic.settings import Settings, lease_of
from kubewright.runtime.controller.outcomes import Waiting
from kubewright.runtime.controller.status import status_after
from kubewright.runtime.election.leases import LeaseObserver
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.rate_limits import backoff

log = structlog.get_logger()

_WAITING = "WaitingForShard"
_USUAL_RELEASE_SECONDS = 1


def shard_of(rule: Obj) -> str:
    return labels_of(rule).get(SHARD_LABEL) or "default"


def holder_of(rule: Obj) -> str | None:
    return _status(rule).get("shard")


def placement(rule: Obj) -> tuple[str, str | None]:
    return shard_of(rule), holder_of(rule)


def is_shown_waiting(rule: Obj) -> bool:
    return any(each.get("reason") == _WAITING for each in _status(rule).get("conditions", ()))


def _status(rule: Obj) -> Obj:
    return rule.get("status") or {}


@dataclass
class _Wait:
    """A wait for another shard to release a rule, or for that shard's Lease to lapse."""

    task: asyncio.Task[object] = field(init=False)
    message: str = ""
    holder_is_dead: bool = False


class Claims:
    """Claims and releases rules for one shard. Call `reconsider` when a rule's shard changes."""

    def __init__(
        self, context: OperatorContext, settings: Settings, wake: Callable[[str], None]
    ) -> None:
        self._context = context
        self._shard = settings.shard
        self._election = settings.election
        self._wake = wake
        self._waits: dict[str, _Wait] = {}

    async def claim(self, rule: Obj) -> Obj | None:
        """The rule as the server has it, now ours; or None, and `wake` is called later."""
        uid, holder = uid_of(rule), holder_of(rule)
        if holder == self._shard:
            # A cache could be from before another shard took this one for dead.
            live = await read_one(self._context.caches.live(), Ref.to(RULES, rule))
            if not live or (uid_of(live), placement(live)) != (uid, placement(rule)):
                raise Stale(f"{Ref.to(RULES, rule)} has moved")
            return live
        if holder:
            wait = self._waits.get(uid) or self._begin_wait(uid, holder)
            if not wait.holder_is_dead:
                if wait.message:
                    await self._set(rule, _waiting(rule, wait.message))
                return None
            log.warning("taking over from a dead shard", rule=_name(rule), shard=holder)
        return await self._set(rule, {"shard": self._shard})

    async def release(self, rule: Obj) -> None:
        """All work on the rule must have stopped, and its progress must be stored."""
        waiting = _waiting(rule, f"waiting for the shard {shard_of(rule)} to take the rule")
        await self._set(rule, waiting | {"shard": None, "activeWatchers": 0})
        log.info("left to another shard", rule=_name(rule), shard=shard_of(rule))

    def reconsider(self, uid: str) -> None:
        """The holder may have been given the rule back meanwhile, and be at work on it."""
        if wait := self._waits.pop(uid, None):
            wait.task.cancel()

    def close(self) -> None:
        for uid in list(self._waits):
            self.reconsider(uid)

    def _begin_wait(self, uid: str, holder: str) -> _Wait:
        wait = self._waits[uid] = _Wait()
        wait.task = self._context.spawn(self._wait_for_lease(uid, holder, wait))
        return wait

    async def _wait_for_lease(self, uid: str, holder: str, wait: _Wait) -> None:
        lease = self._election.ref(lease_of(holder))
        # A shard that runs without an election has no Lease, and still needs time to let go.
        observer = LeaseObserver(
            self._context.client, lease, patience=self._election.lease_duration
        )
        message = f"waiting for the shard {holder} to release the rule, or for {lease} to lapse"
        await asyncio.sleep(_USUAL_RELEASE_SECONDS)
        wait.message = message
        for failures in count(1):
            self._wake(uid)
            try:
                await observer.until_vacant()
                break
            except KubewrightError as error:
                wait.message = f"{message}, which cannot be read: {problem_from(error)}"
                await asyncio.sleep(backoff(failures, 0.25, 10))
        wait.holder_is_dead = True
        self._wake(uid)

    async def _set(self, rule: Obj, status: Obj) -> Obj | None:
        change = Patch(ref=Ref.to(RULES, rule), patch={"status": status}, before=rule)
        return (await self._context.caches.writer().write(change)).after


def _waiting(rule: Obj, message: str) -> Obj:
    """Only the conditions, since no shard has observed the spec."""
    status = status_after(Waiting(_WAITING, message), _status(rule), rule["metadata"]["generation"])
    return {"conditions": status["conditions"]}


def _name(rule: Obj) -> str:
    return "/".join(Ref.to(RULES, rule)[1:])
