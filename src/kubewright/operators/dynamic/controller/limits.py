"""Brakes on a rule: its delete limit, its pause in a fight, and its stop in a loop."""

import math
from collections.abc import Awaitable, Callable, Hashable

from kubewright.model.changes import Change, Delete, Patch, Writer, Written, content_of
from kubewright.model.clock import clock
from kubewright.model.errors import EvictionRefused, Forbidden, Invalid, Stale
from kubewright.model.objects import Obj, is_terminating, uid_of
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.rule import RuleTarget
from kubewright.operators.dynamic.state.records import Records
from kubewright.runtime.controller.lineage import LOOP, LoopError, Maker
from kubewright.runtime.controller.throttle import LoopThrottle
from kubewright.runtime.ownership.overrides import is_override
from kubewright.runtime.rate_limits import Rate

_DELETES = ("deletes",)
"""A ledger group: the end of a slot of time, in seconds since 1970 -> the deletes within it."""
_STALLED = "stalledAtGeneration"
_SLOTS = 100
_LOOP = "loop"
"""A fact in the ledger: the message, then the name, uid and generation of each rule in a loop."""
_ANY_WRITE = Rate(21, 1)
"""To one object, by the runs for one watched object. The write after 20 begins the pauses."""
_SAME_WRITE = Rate(11, 5)
"""Having to repeat a write means that something undoes it."""


def pause_after(change: Change, watched: Hashable, throttle: LoopThrottle) -> float:
    """Counts a write. Returns the seconds for which the watched object's runs now pause, or 0."""
    pause = throttle.count(watched, change.ref, _ANY_WRITE)
    if isinstance(change, Patch) and is_override(change):  # that is meant to be repeated
        return pause
    content = None if isinstance(change, Delete) else repr(content_of(change))
    return max(pause, throttle.count(watched, (change.ref, content), _SAME_WRITE))


def limit_reached(target: RuleTarget, records: Records) -> Problem | None:
    """Why the rule may not delete, or None. A limit stays reached until the spec is edited."""
    limit = target.spec.delete_limit
    if not limit or records.fact(_STALLED) != target.resource.metadata.generation:
        return None
    message = f"stopped deleting at {limit.count} within {limit.per}; edit the spec to go on"
    return Problem("DeleteLimitReached", message, lasting=True)


def note_loop(records: Records, error: LoopError) -> None:
    if not records.fact(_LOOP):
        records.note(_LOOP, [str(error), *map(list, error.makers)])


async def loop_stall(
    records: Records, read_rule: Callable[[str], Awaitable[Obj | None]]
) -> Problem | None:
    """A rule that looped stays stopped until any rule in the loop is edited or deleted."""
    if not records.fact(_LOOP):
        return None
    message, *makers = records.fact(_LOOP)
    for maker in map(Maker._make, makers):
        rule = await read_rule(maker.name)
        if not rule or (uid_of(rule), rule["metadata"]["generation"]) != maker[1:]:
            records.note(_LOOP, None)
            return None
    which = "the rule" if len(makers) == 1 else "one of these rules"
    return Problem(LOOP, f"{message}; edit {which} to go on", lasting=True)


class LimitedWriter:
    """Counts each delete against `deleteLimit`, durably, before it is sent."""

    def __init__(self, writer: Writer, target: RuleTarget, records: Records) -> None:
        self._writer = writer
        self._target = target
        self._records = records

    async def write(self, change: Change) -> Written:
        limit = self._target.delete_limit
        if not limit or not isinstance(change, Delete) or is_terminating(change.before):
            return await self._writer.write(change)
        slot = await self._spend(*limit)
        try:
            written = await self._writer.write(change)
        except (Stale, Forbidden, Invalid, EvictionRefused):  # after any other, it may have gone
            self._count(slot, -1)
            raise
        if written.action == "unchanged":
            self._count(slot, -1)
        return written

    async def _spend(self, count: int, seconds: int) -> str:
        records, now = self._records, clock.now()
        for key in [key for key in records.group(_DELETES) if int(key[0]) <= now - seconds]:
            records.put(_DELETES, key, None)
        if sum(records.group(_DELETES).values()) >= count:
            records.note(_STALLED, self._target.resource.metadata.generation)
        if problem := limit_reached(self._target, records):
            await records.flush()
            raise problem
        width = math.ceil(seconds / _SLOTS)
        slot = str(math.ceil(now / width) * width)
        self._count(slot, +1)
        try:
            await records.flush()
        except BaseException:
            self._count(slot, -1)
            raise
        return slot

    def _count(self, slot: str, step: int) -> None:
        total = (self._records.get(_DELETES, (slot,)) or 0) + step
        self._records.put(_DELETES, (slot,), total if total > 0 else None)
