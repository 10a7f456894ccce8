"""Leader election on a Lease, in the format that client-go reads and writes.

Other machines' clocks are never trusted: a Lease has expired once this process has itself seen
it stay unchanged for its duration.
"""

import asyncio
import math
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import uuid4

import structlog

from kubewright.kube.api.client import Client
from kubewright.kube.api.errors import Expired
from kubewright.kube.api.paths import collection_path, object_path
from kubewright.model.errors import AlreadyExists, KubewrightError, NotFound, Stale
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import Selection
from kubewright.runtime.election.leadership import Leadership
from kubewright.runtime.health import Health
from kubewright.runtime.telemetry.metrics import LEADER, LEASE_FAILURES

log = structlog.get_logger()

LEASES = Kind("coordination.k8s.io", "v1", "Lease", "leases")

_RELEASE_SECONDS = 3
_PAUSE_SECONDS = 0.1
_UNSAVED_SECONDS = 3
"""How far a leader's stored progress may trail its last renewal."""


@dataclass(frozen=True, kw_only=True)
class Election:
    """Where Leases are, and their times in seconds."""

    namespace: str = "default"
    lease_duration: float = 15
    renew_deadline: float = 10
    retry_period: float = 2

    def __post_init__(self) -> None:
        if not 0 < self.retry_period < self.renew_deadline < self.lease_duration < 2**31 - 1:
            raise KubewrightError(
                "the retry period must be above 0 and below the renew deadline, and that below "
                f"the lease duration, not {self.retry_period:g}s, {self.renew_deadline:g}s "
                f"and {self.lease_duration:g}s"
            )

    def ref(self, name: str) -> Ref:
        return Ref(LEASES, self.namespace, name)


def _spec(lease: Obj | None) -> Obj:
    return (lease or {}).get("spec") or {}


def _holder(lease: Obj | None) -> str:
    return _spec(lease).get("holderIdentity") or ""


class LeaseObserver:
    """Watches one Lease, to tell when it is free. What it has seen outlasts a failed request."""

    def __init__(self, client: Client, ref: Ref, *, patience: float = 0, me: str = "") -> None:
        """Whatever its state, the Lease counts as held for the first `patience` seconds."""
        self._client = client
        self._selection = Selection.one(ref)
        self._me = me
        self._lease: Obj | None = None
        self._free_at = self._earliest = time.monotonic() + patience
        self.changed_at = time.monotonic()

    async def until_vacant(self) -> Obj | None:
        """The Lease as just read from the server, once it is released, expired or absent."""
        while True:
            asked = time.monotonic()
            listing = await self._client.list(self._selection)
            self._see(listing.items[0] if listing.items else None)
            if self._free_at <= asked:
                return self._lease
            with suppress(TimeoutError, Expired):
                await self._watch(listing.version)
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _watch(self, version: str) -> None:
        clock = asyncio.get_running_loop().time
        async with (
            asyncio.timeout(self._free_at - time.monotonic()) as timeout,
            aclosing(self._client.watch(self._selection, version)) as events,
        ):
            async for event in events:
                if event.type != "BOOKMARK" and not timeout.expired():
                    self._see(None if event.type == "DELETED" else event.object)
                    timeout.reschedule(clock() + max(0, self._free_at - time.monotonic()))

    def _see(self, lease: Obj | None) -> None:
        before, self._lease = self._lease, lease
        if _spec(lease) != _spec(before):
            self.changed_at = time.monotonic()
        if lease and _holder(lease) in ("", self._me):
            self._free_at = self._earliest
        elif _spec(lease) != _spec(before) and _holder(held := lease or before):
            # Deleting a Lease does not stop its holder, who may just have renewed it.
            expiry = time.monotonic() + _spec(held).get("leaseDurationSeconds", 0)
            self._free_at = max(expiry, self._earliest)


class Elector:
    """Takes a Lease when it is vacant, and keeps it. A term that has ended never resumes."""

    def __init__(
        self,
        name: str,
        election: Election,
        leadership: Leadership,
        health: Health,
        end_by: Callable[[float], None],
    ) -> None:
        """`end_by` is told the time by which the process must be gone, each time that moves."""
        self._ref = election.ref(name)
        self._election = election
        self._leadership = leadership
        self._health = health
        self._end_by = end_by
        self._me = new_identity()
        self._lease: Obj | None = None
        self._has_bid = False
        self._log = log.bind(lease=f"{election.namespace}/{name}")
        self._failures = LEASE_FAILURES.labels(name)
        LEADER.labels(name).set_function(lambda: time.monotonic() < leadership.deadline)

    @asynccontextmanager
    async def campaigning(self, client: Client) -> AsyncIterator[None]:
        """Leaving releases the Lease, so all work must have stopped by then."""
        async with client:
            term = asyncio.create_task(self._serve(client))
            try:
                yield
            finally:
                term.cancel()
                await asyncio.wait([term])
                self._leadership.deadline = -math.inf
                if term.cancelled():
                    self._end_by(math.inf)
                    await self._release(client)

    async def _serve(self, client: Client) -> None:
        try:
            gap_began = await self._acquire(client)
            self._log.info("leading", identity=self._me)
            self._leadership.won(gap_began)
            await self._keep(client)
        except Exception as error:
            self._leadership.lost(error)
            self._log.error("lost the Lease", error=str(error))  # the alarm may cut stopping short

    async def _acquire(self, client: Client) -> float:
        """Returns the time up to which the last leader's work is known to be stored."""
        observer = LeaseObserver(client, self._ref, me=self._me)
        self._log.info("standing by", identity=self._me)
        while True:
            while not self._health.ready or self._health.fault():
                await asyncio.sleep(_PAUSE_SECONDS)
            try:
                self._lease = await observer.until_vacant()
                if self._health.ready and not self._health.fault():
                    released = self._lease and not _holder(self._lease)
                    async with asyncio.timeout(self._election.renew_deadline / 2):
                        await self._hold(client)
                    return observer.changed_at - (0 if released else _UNSAVED_SECONDS)
            except (Stale, AlreadyExists):
                continue  # another standby was quicker
            except (KubewrightError, TimeoutError) as error:
                self._failed("cannot take the Lease", error)
                await asyncio.sleep(self._election.retry_period)

    async def _keep(self, client: Client) -> None:
        election, why = self._election, "no renewal was made in time"
        tried = time.monotonic()
        while True:
            due = min(tried + election.retry_period, self._leadership.deadline)
            await asyncio.sleep(due - time.monotonic())
            tried = time.monotonic()
            left = self._leadership.deadline - tried
            if left <= 0:
                raise KubewrightError(f"lost {self._ref}: {why}")
            if fault := self._health.fault():
                why = fault  # a stuck leader must make way
                continue
            try:
                # Not all the time that is left, so that a silent connection costs only one try.
                async with asyncio.timeout(min(left, election.renew_deadline / 2)):
                    ours = await self._while_ours(client, self._hold)
            except (KubewrightError, TimeoutError) as error:
                why = self._failed("cannot renew the Lease", error)
                continue
            if not ours:
                self._end_by(time.monotonic() + self._margin)
                raise KubewrightError(f"lost {self._ref} to {_holder(self._lease) or 'nobody'}")

    @property
    def _margin(self) -> float:
        """Time for an orderly exit, well before a standby may start."""
        return (self._election.lease_duration - self._election.renew_deadline) / 2

    async def _while_ours(self, client: Client, write: Callable[[Client], Awaitable[None]]) -> bool:
        """An earlier write may have landed unanswered, or someone may have deleted the Lease."""
        with suppress(Stale, NotFound, AlreadyExists):
            if _holder(self._lease) == self._me:
                await write(client)
                return True
        self._lease = await client.get(self._ref)
        if self._lease and _holder(self._lease) != self._me:
            return False
        await write(client)
        return True

    async def _hold(self, client: Client) -> None:
        """The term counts from before the request, which is before anyone can have seen it."""
        began, now = time.monotonic(), lease_time()
        spec = {
            "holderIdentity": self._me,
            "leaseDurationSeconds": math.ceil(self._election.lease_duration),
            "renewTime": now,
        }
        if _holder(self._lease) != self._me:
            transitions = _spec(self._lease).get("leaseTransitions", -1) + 1
            spec |= {"acquireTime": now, "leaseTransitions": transitions}
        self._has_bid = True
        await self._write(client, spec)
        self._leadership.deadline = began + self._election.renew_deadline
        self._end_by(self._leadership.deadline + self._margin)

    async def _release(self, client: Client) -> None:
        async def vacate(client: Client) -> None:
            if self._lease:
                spec = {"holderIdentity": "", "leaseDurationSeconds": 1, "renewTime": lease_time()}
                await self._write(client, spec)

        try:
            async with asyncio.timeout(_RELEASE_SECONDS):
                if self._has_bid and await self._while_ours(client, vacate):
                    self._log.info("released the Lease")
        except (KubewrightError, TimeoutError) as error:
            self._failed("cannot release the Lease", error)

    async def _write(self, client: Client, spec: Obj) -> None:
        self._lease = await write_lease(client, self._ref, self._lease, spec)

    def _failed(self, what: str, error: Exception) -> str:
        why = str(error) or "the API server did not answer in time"
        self._failures.inc()
        self._log.warning(what, error=why)
        return why


def lease_time() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def new_identity() -> str:
    return f"{socket.gethostname()}_{uuid4()}"


async def write_lease(client: Client, ref: Ref, seen: Obj | None, spec: Obj) -> Obj:
    """Guarded by the version that was seen."""
    body = (seen or {"metadata": {"name": ref.name}}) | {"spec": _spec(seen) | spec}
    path = object_path(ref) if seen else collection_path(LEASES, ref.namespace)
    stored: Obj = await client.request("PUT" if seen else "POST", path, body=body)
    return stored
