"""Bringing an object that a rule or a reconciler owns to what is stated.

It is applied, then rid of what people have added, and replaced if the server allows neither.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import replace

from kubewright.kube.api.errors import Immutable
from kubewright.model.changes import Apply, Create, Delete, Patch, Writer, Written
from kubewright.model.errors import AlreadyExists, Invalid, Stale
from kubewright.model.objects import Obj, version_of, with_finalizer
from kubewright.model.reader import read_one
from kubewright.model.values.patches import blend
from kubewright.runtime.cache.live import Reads
from kubewright.runtime.ownership.additions import (
    MARK,
    additions_patch,
    additions_taken_over,
    is_unmarked,
)
from kubewright.runtime.ownership.drift import is_applied_by, taken_over
from kubewright.runtime.ownership.marks import OPERATOR_MANAGER
from kubewright.runtime.ownership.replaceable import why_not_replaceable


class Repair:
    """One forced apply, and what must follow it.

    `irreplaceable` is the owner's own reason, if any, why the object must not be deleted.
    `is_whole` says that `change.before` has all its fields, so that no right to get it is needed.
    """

    def __init__(
        self, change: Apply, writer: Writer, reads: Reads, irreplaceable: str, *, is_whole: bool
    ) -> None:
        self.change = change
        self.before_creating: Callable[[], Awaitable[None]] | None = None
        """Awaited before each creation, also that of a replacement."""
        self.runs_once = False
        """It is a Job that may be replaced once it has ended."""
        self.finalizer: str | None = None
        """Applied beside what is stated."""
        self._is_adopted = False
        self._kind = change.ref.kind
        self._writer = writer
        self._reads = reads
        self._irreplaceable = irreplaceable
        self._is_whole = is_whole
        self._current = change.before

    async def run(self) -> Written:
        """`after` is None, or terminating, while a replaced object has yet to go.

        Raises Invalid if the object cannot be brought to what is stated, and NeedsLiveReads
        before a replacement that rests on a cache.
        """
        try:
            if self._current is None:
                return await self._create()
            try:
                return await self._update()
            except Immutable as refusal:
                return await self._replace(refusal)
        finally:
            self.before_creating = None  # it may refer to this, and a cycle would keep the object

    async def adopt(self) -> None:
        """Takes over the fields of an object that someone else made, but for metadata and status.

        Or what its maker set and we do not would stay for ever, and may contradict us.
        """
        managed = taken_over(await self._whole(), self.change.manager)
        await self._patch({"metadata": {"managedFields": managed}})

    async def adopt_as_it_is(self, predecessor: str) -> None:
        """As `adopt`, but the object is then treated as one that was always ours.

        So what people set in it and we do not state goes, and what controllers keep there stays.
        `predecessor` is the field manager of an owner that has gone, if there was one.
        """
        self._is_adopted = True
        if predecessor:
            entries = (await self._whole())["metadata"].get("managedFields") or []
            ours = {"manager": self.change.manager}
            managed = [
                each | ours if is_applied_by(each, predecessor) else each for each in entries
            ]
            await self._patch({"metadata": {"managedFields": managed}})

    async def _create(self) -> Written:
        if self.before_creating:
            await self.before_creating()
        self._current = None
        return await self._apply()

    async def _apply(self) -> Written:
        body, before = self.change.body, self._current
        is_old = before and is_unmarked(self._kind, before) and not self._is_adopted
        if is_unmarked(self._kind, body) and not is_old:
            body = blend(body, MARK)
        if self.finalizer:
            body = with_finalizer(body, self.finalizer)
        written = await self._writer.write(replace(self.change, body=body, before=before))
        self._current = written.after
        return written

    async def _update(self) -> Written:
        kind, stated = self._kind, self.change.body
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
        change, live = self.change, await self._whole()
        if managed := additions_taken_over(self._kind, change.body, live, change.manager):
            await self._patch({"metadata": {"managedFields": managed}})
        return bool(managed)

    async def _replace(self, refusal: Immutable) -> Written:
        change, live = self.change, await self._whole()
        reason = self._irreplaceable or why_not_replaceable(change, live, runs_once=self.runs_once)
        if reason:
            # The reason comes first, since the server may quote a whole pod template.
            verdict = f"{change.ref} cannot be changed in place, and is not replaced since {reason}"
            raise Immutable(f"{verdict}: {refusal}")
        self._reads.insist_on_live()
        ref, sensitive = change.ref, change.sensitive
        with suppress(AlreadyExists):  # the name is checked last, so all else was accepted
            await self._writer.write(
                Create(ref=ref, body=change.body, sensitive=sensitive, dry_run=True)
            )
        deleted = await self._writer.write(Delete(ref=ref, before=live, sensitive=sensitive))
        # After a crash here the object is simply absent, and the next run creates it.
        return deleted if deleted.after else await self._create()

    async def _whole(self) -> Obj:
        """The version that was last seen, with all its fields and its `managedFields`."""
        seen = self._current
        if seen and (self._is_whole or seen is not self.change.before):  # a write's answer is whole
            return seen
        live = await read_one(self._reads.live(), self.change.ref)
        if not seen or not live or version_of(live) != version_of(seen):
            raise Stale(f"{self.change.ref} changed after it was read")
        self._current = live
        return live

    async def _patch(self, patch: Obj) -> Written:
        change = self.change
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
