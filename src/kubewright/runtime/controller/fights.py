"""Notices when a control loop keeps undoing another field manager's writes, and names that one."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from kubewright.model.changes import Apply, Change, Patch, Writer, Written, content_of
from kubewright.model.errors import Forbidden
from kubewright.model.fields import Fields
from kubewright.model.objects import Obj, version_of
from kubewright.model.reader import Reader, read_one
from kubewright.model.values.patches import alters
from kubewright.runtime.controller.latest import LatestByKey
from kubewright.runtime.controller.throttle import LoopThrottle
from kubewright.runtime.ownership.managers import overruled
from kubewright.runtime.rate_limits import Rate

UNDOING = "Undoing"
"""The reason of the Warning."""

_MANAGERS = Fields.of("metadata.managedFields")
_REMEMBERED = 4096
_TOLERATED = Rate(2, 3600)
"""Slow enough to catch a GitOps tool that applies every ten minutes."""


class Fights:
    """One for each control loop. Only a write that it has made before costs a request more."""

    def __init__(self, live: Callable[[], Reader]) -> None:
        self._live = live
        self._made: LatestByKey[bool] = LatestByKey(_REMEMBERED)
        """The latest writes."""
        self._counts = LoopThrottle()

    def writer(self, writer: Writer, warn: Callable[[str], None]) -> Writer:
        return _FightWriter(self, writer, warn)

    async def write(self, change: Change, writer: Writer, warn: Callable[[str], None]) -> Written:
        if not isinstance(change, Apply | Patch) or not change.before:
            return await writer.write(change)
        content = content_of(change)
        key, before = hash((change.ref, repr(content))), None
        if self._made.get(key) and (isinstance(change, Apply) or alters(change.before, content)):
            before = await self._with_managers(change, change.before)
        written = await writer.write(change)
        if written.action != "patched" or not written.after:
            return written
        self._made.put(key, True)
        for manager in (
            sorted(overruled(before, written.after) - {change.manager}) if before else ()
        ):
            if self._counts.count(None, (change.ref, manager), _TOLERATED):
                warn(f'keeps undoing what the field manager "{manager}" writes in {change.ref}')
        return written

    async def _with_managers(self, change: Change, seen: Obj) -> Obj | None:
        if "managedFields" in seen["metadata"]:
            return seen
        with suppress(Forbidden):
            found = await read_one(self._live(), change.ref, _MANAGERS)
            return found if found and version_of(found) == version_of(seen) else None
        return None


class _FightWriter(NamedTuple):
    fights: Fights
    writer: Writer
    warn: Callable[[str], None]

    async def write(self, change: Change) -> Written:
        return await self.fights.write(change, self.writer, self.warn)
