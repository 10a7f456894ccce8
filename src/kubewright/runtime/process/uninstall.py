"""Releases an operator's finalizers when its own installation is deleted.

`kubectl delete -f` and Argo CD delete a Deployment and its RBAC in any order, and the operator
needs those rights in order to release anything. So it keeps a finalizer on its own
ServiceAccount, roles and bindings, which stay in force while they are Terminating, and removes
that finalizer last. A restart, rollout, eviction or scale to zero deletes none of these objects,
and so releases nothing.
"""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from itertools import count
from typing import Protocol

import structlog

from kubewright.kube.api.simultaneous import patch_simultaneously
from kubewright.model.errors import ApiError, KubewrightError, Stale, Unavailable
from kubewright.model.objects import Obj, Ref, finalizers_of, is_terminating
from kubewright.model.reader import Reader, read_one
from kubewright.runtime.cache.caches import Caches, Tracker
from kubewright.runtime.controller.finalizers import (
    FINALIZER_FIELDS,
    Holder,
    add_finalizer,
    release_object,
)
from kubewright.runtime.election.leadership import Leadership
from kubewright.runtime.process.installation import Installation, deployment_named_by
from kubewright.runtime.rate_limits import backoff

log = structlog.get_logger()

_CHECK_SECONDS = 5
"""How long a process that is stopping waits to learn whether it has been uninstalled."""
_STANDBY_SECONDS = 25
"""A standby releases if the leader has not by then. A deleted ServiceAccount works for 60 s."""
_RBAC_SECONDS = 2
"""For every API server to notice that a role has gone."""
_TRIES = 5


class Mounted(Protocol):
    """An operator in this process, with the finalizers that it must release on an uninstall."""

    leadership: Leadership
    holders: list[Holder]
    revocations: list[Callable[[str], AbstractAsyncContextManager[None]]]


class Uninstaller:
    """Watches the operator's own Deployment and RBAC, and releases finalizers when they go.

    `caches` must not be fenced by a Lease, since deleting the namespace deletes the Lease.
    """

    def __init__(
        self, installation: Installation, caches: Caches, operators: Sequence[Mounted]
    ) -> None:
        """`operators` may grow while the process starts."""
        self._installation = installation
        self._finalizer = installation.finalizer
        self._essential = (installation.deployment, *installation.namespaces, *installation.access)
        self._caches = caches
        self._operators = operators

    @property
    def _leading(self) -> bool:
        return any(each.leadership.leading for each in self._operators if each.holders)

    async def until_deleted(self) -> None:
        """Meanwhile a leader keeps the finalizer on, and sees to each grant that is revoked."""
        changed = asyncio.Event()
        tracker = Tracker(changed.set)
        for each in self._operators:
            each.leadership.when_leading(changed.set)
        failures = 0
        try:
            while True:
                changed.clear()
                tracker.clear()
                reader = self._caches.reader(tracker=tracker)
                try:
                    if _is_deleted(await _read(reader, self._essential)):
                        return
                    if self._leading:
                        await self._protect(reader)
                except KubewrightError as error:
                    failures += 1
                    if not isinstance(error, Stale):
                        log.warning("cannot guard the installation", error=str(error))
                    await asyncio.sleep(backoff(failures, 0.1, 30))
                else:
                    failures = 0
                    await changed.wait()
        finally:
            tracker.clear()

    async def _protect(self, reader: Reader) -> None:
        installation = self._installation
        for ref, obj in (await _read(reader, (*installation.access, *installation.grants))).items():
            if obj and not is_terminating(obj):
                obj = await add_finalizer(self._caches.writer(), ref.kind, obj, self._finalizer)
            elif obj and ref in installation.grants and self._finalizer in finalizers_of(obj):
                await self._revoke(ref.namespace)
                continue
            # A shard that was not running when it was removed has left its finalizer behind.
            if obj and (
                stale := [f for f, there in (await self._others(obj)).items() if not there]
            ):
                await self._drop(ref, obj, stale)

    async def _revoke(self, namespace: str) -> None:
        """Lets the grants of one namespace go, or with "" the cluster-wide ones."""
        grants = [ref for ref in self._installation.grants if ref.namespace == namespace]
        async with AsyncExitStack() as stack:
            for each in self._operators:
                for released in each.revocations:
                    await stack.enter_async_context(released(namespace))
            for ref, obj in (await _read(self._caches.live(), grants)).items():
                if obj and is_terminating(obj):
                    await self._drop(ref, obj, [self._finalizer])
            await asyncio.sleep(_RBAC_SECONDS)

    async def _drop(self, ref: Ref, obj: Obj, names: Sequence[str]) -> None:
        live, writer = self._caches.live, self._caches.writer()
        await release_object(live, writer, ref.kind, obj, names.__contains__)

    async def _others(self, obj: Obj) -> dict[str, bool]:
        """The other shards' finalizers on it, and whether each one's Deployment is there."""
        found = {}
        for finalizer in finalizers_of(obj):
            name = deployment_named_by(finalizer, self._installation.hint)
            if name and finalizer != self._finalizer:
                ref = self._installation.deployment._replace(name=name)
                found[finalizer] = not _is_deleted(await _read(self._caches.live(), [ref]))
        return found

    async def release_if_deleted(self) -> None:
        """For when the operators have stopped. After a failure the RBAC stays Terminating."""
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                if not _is_deleted(await _read(self._caches.live(), self._essential)):
                    return
        except (ApiError, TimeoutError) as error:
            log.warning("cannot tell whether the operator is uninstalled", error=str(error))
            return
        if not self._leading and await self._leader_has_released():
            return
        log.info("uninstalled; releasing finalizers")
        for tries in count(1):
            try:
                await self._release()
                break
            except Unavailable:
                if tries == _TRIES:
                    raise
                await asyncio.sleep(backoff(tries, 0.5, 5))
        log.info("released every finalizer")

    async def _leader_has_released(self) -> bool:
        deadline = time.monotonic() + _STANDBY_SECONDS
        while time.monotonic() < deadline:
            try:
                with suppress(Unavailable):
                    if not await self._held(self._installation.access):
                        return True
            except ApiError:  # the rights have gone, which is the leader's last step
                return True
            await asyncio.sleep(0.5)
        return False

    async def _release(self) -> None:
        installation = self._installation
        shared = await _read(self._caches.live(), (*installation.namespaces, *installation.access))
        others = [await self._others(obj) for obj in shared.values() if obj]
        last = _is_deleted(shared) or not any(any(each.values()) for each in others)
        for each in self._operators:
            for holder in each.holders:
                await holder.release(self._caches, last=last)
        for ref, obj in (await self._held(installation.grants)).items():
            await self._drop(ref, obj, [self._finalizer])
        patch = {"metadata": {"$deleteFromPrimitiveList/finalizers": [self._finalizer]}}
        config = self._caches.client().config
        await patch_simultaneously(config, await self._held(installation.access), patch)

    async def _held(self, refs: Sequence[Ref]) -> dict[Ref, Obj]:
        found = (await _read(self._caches.live(), refs)).items()
        return {ref: obj for ref, obj in found if obj and self._finalizer in finalizers_of(obj)}


async def _read(reader: Reader, refs: Sequence[Ref]) -> dict[Ref, Obj | None]:
    return {ref: await read_one(reader, ref, FINALIZER_FIELDS) for ref in refs}


def _is_deleted(found: dict[Ref, Obj | None]) -> bool:
    return any(obj is None or is_terminating(obj) for obj in found.values())
