"""Tells from outside whether any operator is running a rule.

A status cannot say so by itself, since a process that dies leaves it as it was. It names a Lease,
which the process renews.
"""

from datetime import datetime
from typing import NamedTuple

from kubewright.model.clock import clock
from kubewright.model.errors import Forbidden
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import Reader, read_one
from kubewright.operators.dynamic.ha.shards import is_shown_waiting, shard_of
from kubewright.runtime.election.leases import LEASES

NO_OPERATOR = "NoOperator"
UNINSTALLED = "Uninstalled"
_DURATIONS = 2
"""Twice a Lease's duration leaves room for a takeover, and for clocks that differ."""


class RuleState(NamedTuple):
    """As a Ready condition has it. `ready` is None while nothing is known of this spec."""

    ready: bool | None
    reason: str
    message: str


class RuleStates:
    """Reads each Lease once. `unread` has those that the caller may not read."""

    def __init__(self, reader: Reader) -> None:
        self.unread: set[str] = set()
        self._reader = reader
        self._lapses: dict[str, str | None] = {}

    async def of(self, rule: Obj) -> RuleState:
        status = rule.get("status") or {}
        if why := await self._why_nobody(rule, status):
            return RuleState(False, NO_OPERATOR, f"no operator is running this rule: {why}")
        ready = next((e for e in status.get("conditions", ()) if e["type"] == "Ready"), None)
        if not ready or status.get("observedGeneration") != rule["metadata"]["generation"]:
            return RuleState(None, "NotObserved", "no operator has taken up its present spec")
        return RuleState(ready["status"] == "True", ready["reason"], ready["message"])

    async def _why_nobody(self, rule: Obj, status: Obj) -> str | None:
        if not (status.get("conditions") or status.get("lease")):
            return "none has reported on it. Start one with `kubewright run`"
        if any(each["reason"] == UNINSTALLED for each in status.get("conditions", ())):
            return "its operator was uninstalled. It carries on once one is installed again"
        if is_shown_waiting(rule):
            return f"it waits for the shard {shard_of(rule)}"
        if not (lease := status.get("lease")):
            return None
        if lease not in self._lapses:
            self._lapses[lease] = await self._lapse(lease)
        return self._lapses[lease]

    async def _lapse(self, lease: str) -> str | None:
        namespace, _, name = lease.partition("/")
        try:
            found = await read_one(self._reader, Ref(LEASES, namespace, name))
        except Forbidden:
            self.unread.add(lease)
            return None
        spec = (found or {}).get("spec") or {}
        if not (spec.get("holderIdentity") and spec.get("renewTime")):
            return "its operator has stopped"
        renewed = datetime.fromisoformat(spec["renewTime"])
        if clock.now() > renewed.timestamp() + _DURATIONS * spec.get("leaseDurationSeconds", 0):
            return f"its operator was last heard from at {renewed:%Y-%m-%dT%H:%M:%SZ}"
        return None

    @property
    def doubt(self) -> str | None:
        """What the user must be told beside the states."""
        leases = ", ".join(sorted(self.unread))
        told = f"you may not read the Lease {leases}, so an operator that has gone would not show"
        return told if leases else None
