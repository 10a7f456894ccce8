"""Holds back a reconciler's prunes after an edit, until it is known that they are not too many.

An object's spec is edited when its generation changes. Whether the code or the settings were
edited cannot be known, so every start counts as an edit of all the objects together.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, annotations_of, is_terminating, key_of, uid_of
from kubewright.runtime.cache.indexes import Key
from kubewright.runtime.controller.outcomes import Stalled
from kubewright.runtime.ownership.mass_prunes import (
    CONFIRM,
    UNCONFIRMED,
    ask_to_confirm,
    is_mass_prune,
    token_for,
)

Uids: TypeAlias = frozenset[str]

_START = "this start of the reconciler, whose code or settings may have changed,"


class Undecided(Exception):
    """Other objects have yet to run. The guard wakes this one when they have."""


@dataclass
class _Start:
    """The count over all the objects that had children when the process started."""

    pending: dict[Key, int] = field(default_factory=dict)
    """How many children each has."""
    held: dict[Key, Uids] = field(default_factory=dict)
    """Those that have run, with the children that they leave out."""
    awaited: set[Key] = field(default_factory=set)
    """Those that must run before the held ones are counted."""
    owned: int = 0
    pruned: int = 0
    """What has been allowed so far."""
    stall: tuple[str, str] | None = None
    """The token and the message."""


class PruneGuard:
    """Counts one reconciler's prunes, for each edited object and for all objects at a start.

    Call `before` and `after` around a run, and `check` before its children are applied.
    """

    def __init__(
        self,
        kind: Kind,
        owners: Callable[[], Iterable[Obj]],
        children: Callable[[Obj], Awaitable[dict[Ref, Obj]]],
        wake: Callable[[Key], None],
    ) -> None:
        self._kind = kind
        self._owners = owners
        self._children = children
        self._wake = wake
        self._starting = asyncio.Lock()
        self._start: _Start | None = None
        self._asked = ""
        """The messages with which an earlier process asked for confirmations."""
        self._accepted: dict[Key, tuple[str, object]] = {}
        """The uid and generation whose prunes need no check."""
        self._before: dict[Key, Uids] = {}
        """An edited object's children from before the edit. New ones must not dilute the count."""

    async def before(self, owner: Obj) -> None:
        if self._start is None:
            async with self._starting:
                self._start = self._start or await self._begin()
        key = key_of(owner)
        if is_terminating(owner):
            self.forget(key)
        elif self._accepted.get(key) != _version(owner) and key not in self._before:
            self._before[key] = _uids((await self._children(owner)).values())

    async def _begin(self) -> _Start:
        start, owners = _Start(), [each for each in self._owners() if not is_terminating(each)]
        confirmed = {annotations_of(each).get(CONFIRM) for each in owners} - {None}
        asked = {key_of(each): _token_shown(each) for each in owners}
        self._asked = " ".join(filter(None, set(asked.values())))
        for owner in owners:
            key = key_of(owner)
            if asked[key] in confirmed:  # the last process did not finish what was confirmed
                self._accepted[key] = _version(owner)
            elif children := _uids((await self._children(owner)).values()):
                self._before[key] = children
                start.pending[key] = len(children)
        start.awaited, start.owned = set(start.pending), sum(start.pending.values())
        return start

    def is_watching(self, owner: Obj) -> bool:
        """Whether a Ready outcome needs a `check`."""
        return key_of(owner) in self._before

    def check(self, owner: Obj, surplus: Iterable[Obj]) -> Stalled[Any] | None:
        """None if the children that a Ready outcome leaves out may go. Raises Undecided."""
        key, start = key_of(owner), self._start
        assert start
        before = self._before[key]
        pruned = before & _uids(surplus)
        confirmation = annotations_of(owner).get(CONFIRM)
        if key in start.pending and pruned:
            self._hold(start, key, pruned)
            if start.stall and confirmation == start.stall[0]:
                self._confirm(start)
            elif start.stall:
                return Stalled(UNCONFIRMED, start.stall[1])
            elif key in start.pending:
                raise Undecided
        if key in self._before:
            token = token_for(*_version(owner), sorted(pruned))
            if self._is_too_many(len(pruned), len(before), token) and confirmation != token:
                edit = "the latest edit of this object or of its reconciler"
                ref = Ref.to(self._kind, owner)
                message = ask_to_confirm(edit, len(pruned), len(before), ref, token)
                return Stalled(UNCONFIRMED, message)
        self.forget(key, deleted=False)
        self._accepted[key] = _version(owner)
        return None

    def after(self, key: Key) -> None:
        """However the run went."""
        if (start := self._start) and key in start.awaited:
            start.awaited.remove(key)
            self._count(start)

    def forget(self, key: Key, *, deleted: bool = True) -> None:
        self._before.pop(key, None)
        self._accepted.pop(key, None)
        if (start := self._start) and key in start.pending:
            start.owned -= start.pending.pop(key) * deleted
            start.held.pop(key, None)
            start.awaited.discard(key)
            self._count(start)

    def _is_too_many(self, pruned: int, owned: int, token: str) -> bool:
        """After a restart, what the edited code has made with `apply` counts as owned."""
        return is_mass_prune(pruned, owned) or token in self._asked

    def _hold(self, start: _Start, key: Key, pruned: Uids) -> None:
        """Puts off one object's prunes until the other objects have shown theirs."""
        if start.held.get(key) == pruned:
            return
        if not start.held and not start.awaited:
            # It failed or waited at first. Whatever let it go on may let the others go on too.
            start.awaited = start.pending.keys() - {key}
            for other in start.awaited:
                self._wake(other)
        start.held[key] = pruned
        start.awaited.discard(key)
        self._count(start)

    def _count(self, start: _Start) -> None:
        """Allows or stalls the prunes that are held, once enough objects have run to tell."""
        if not start.held:
            start.stall = None
            return
        at_most = start.pruned + sum(start.pending.values())
        if start.awaited and (self._asked or is_mass_prune(at_most, start.owned)):
            return
        held = sorted(uid for uids in start.held.values() for uid in uids)
        pruned, token, stall = start.pruned + len(held), token_for(held), None
        # The prunes of one object alone are left to the check of that object.
        if (start.pruned or len(start.held) > 1) and self._is_too_many(pruned, start.owned, token):
            ref = Ref(self._kind, *min(start.held))
            stall = token, ask_to_confirm(_START, pruned, start.owned, ref, token)
        if stall is None or stall != start.stall:
            for key in start.held:
                self._wake(key)
        start.stall = stall
        if stall is None:
            start.pruned = pruned
            for key in start.held:
                del start.pending[key]
            start.held.clear()

    def _confirm(self, start: _Start) -> None:
        for owner in self._owners():
            if (key := key_of(owner)) in start.held:
                del self._before[key]
                self._accepted[key] = _version(owner)
                self._wake(key)
        self._start = _Start()


def _version(owner: Obj) -> tuple[str, object]:
    return uid_of(owner), owner["metadata"].get("generation")


def _uids(objects: Iterable[Obj]) -> Uids:
    return frozenset(map(uid_of, objects))


def _token_shown(owner: Obj) -> str:
    """The confirmation that its Ready condition asks for, if that is about its present spec."""
    match owner:
        case {"status": {"conditions": [{"reason": reason, "message": str(message)} as said, *_]}}:
            current = said.get("observedGeneration") == owner["metadata"].get("generation")
            if current and reason == UNCONFIRMED:
                return message.rpartition("=")[2]
    return ""
