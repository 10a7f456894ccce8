"""Bringing an object that a rule or a reconciler owns to what is stated.

It is applied, then rid of what people have added, and replaced if the server allows neither.
"""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace

from kubewright.kube.api.errors import Immutable
from kubewright.model.changes import Apply, Create, Delete, Patch, Writer, Written
from kubewright.model.errors import AlreadyExists, Invalid, Stale
from kubewright.model.objects import Obj, version_of
from kubewright.model.patches import blend
from kubewright.runtime.ownership.additions import (
    MARK,
    additions_patch,
    additions_taken_over,
    is_unmarked,
)
from kubewright.runtime.ownership.marks import OPERATOR_MANAGER
from kubewright.runtime.ownership.replaceable import why_not_replaceable


class Repair(ABC):
    """One forced apply, and what must follow it. A subclass says how its owner reads."""

    def __init__(self, change: Apply, writer: Writer, *, irreplaceable: str = "") -> None:
        """`irreplaceable` is the owner's own reason, if any, why the object must not be deleted."""
        self._change = change
        self._kind = change.ref.kind
        self._writer = writer
        self._irreplaceable = irreplaceable
        self._current = change.before

    @abstractmethod
    async def read_whole(self) -> Obj | None:
        """The object, with its `managedFields`."""

    @abstractmethod
    def insist_on_live_reads(self) -> None:
        """Raises, so that the owner decides again, if it has read from a cache."""

    async def before_creating(self) -> None:  # noqa: B027
        """Called before each creation, also that of a replacement."""

    async def run(self) -> Written:
        """`after` is None, or terminating, while a replaced object has yet to go.

        Raises Invalid if the object cannot be brought to what is stated.
        """
        if self._current is None:
            return await self._create()
        try:
            return await self._update()
        except Immutable as refusal:
            return await self._replace(refusal)

    async def _create(self) -> Written:
        await self.before_creating()
        self._current = None
        return await self._apply()

    async def _apply(self) -> Written:
        body, before = self._change.body, self._current
        if is_unmarked(self._kind, body) and not (before and is_unmarked(self._kind, before)):
            body = blend(body, MARK)
        written = await self._writer.write(replace(self._change, body=body, before=before))
        self._current = written.after
        return written

    async def _update(self) -> Written:
        kind, stated = self._kind, self._change.body
        try:
            written = await self._apply()
        except Immutable:
            raise
        except Invalid:
            # An addition may contradict what is stated, as `valueFrom` does `value`. Once it is
            # ours, one apply withdraws the one and restores the other.
            if not await self._take_over_additions():
                raise
            written = await self._apply()
        if self._current and (patch := additions_patch(kind, stated, self._current)):
            patched = await self._patch(patch)
            written = written if patched.action == "unchanged" else patched
            # What is still there equals the server's default. It must not be removed at every run.
            await self._take_over_additions()
        live = self._current
        unmarked = live and is_unmarked(kind, stated) and is_unmarked(kind, live)
        if unmarked and not additions_patch(kind, stated, blend(live, MARK)):
            await self._patch(MARK)
        return replace(written, after=self._current)

    async def _take_over_additions(self) -> bool:
        change, live = self._change, await self._whole()
        if managed := additions_taken_over(self._kind, change.body, live, change.manager):
            await self._patch({"metadata": {"managedFields": managed}})
        return bool(managed)

    async def _replace(self, refusal: Immutable) -> Written:
        change, live = self._change, await self._whole()
        reason = self._irreplaceable or why_not_replaceable(change, live)
        if reason:
            # The reason comes first, since the server may quote a whole pod template.
            verdict = f"{change.ref} cannot be changed in place, and is not replaced since {reason}"
            raise Immutable(f"{verdict}: {refusal}")
        self.insist_on_live_reads()
        ref, sensitive = change.ref, change.sensitive
        with suppress(AlreadyExists):  # the name is checked last, so all else was accepted
            await self._writer.write(
                Create(ref=ref, body=change.body, sensitive=sensitive, dry_run=True)
            )
        deleted = await self._writer.write(Delete(ref=ref, before=live, sensitive=sensitive))
        # After a crash here the object is simply absent, and the next run creates it.
        return deleted if deleted.after else await self._create()

    async def _whole(self) -> Obj:
        seen = self._current
        if seen and seen is not self._change.before:  # only that may be a cache's part of it
            return seen
        live = await self.read_whole()
        if not seen or not live or version_of(live) != version_of(seen):
            raise Stale(f"{self._change.ref} changed after it was read")
        self._current = live
        return live

    async def _patch(self, patch: Obj) -> Written:
        change = self._change
        assert self._current
        written = await self._writer.write(
            Patch(
                ref=change.ref,
                patch=patch,
                before=self._current,
                manager=OPERATOR_MANAGER,
                sensitive=change.sensitive,
            )
        )
        self._current = written.after
        return written
