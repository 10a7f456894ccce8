"""Runs a rule's event triggers for each watched object: at least once, and in order.

The watch gives only an object's latest state. Comparing that with the ledger shows which events
are due, also those that happened while no operator ran.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

from kubewright.language.syntax.source import QueryError
from kubewright.model.clock import clock
from kubewright.model.fields import IDENTITY
from kubewright.model.objects import Obj, Ref, is_terminating, key_of, uid_of
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.rule import CompiledRule
from kubewright.operators.dynamic.state.progress import DELETED, Progress
from kubewright.operators.dynamic.state.records import Records
from kubewright.operators.dynamic.triggers.base import Trigger
from kubewright.runtime.controller.finalizers import deletion_began


class Handle(Protocol):
    """Runs a trigger's query. `gone` says that `obj` is only the last that was seen of it."""

    def __call__(self, trigger: Trigger, obj: Obj, *, gone: bool) -> Awaitable[object]: ...


class _Gone(NamedTuple):
    """A deleted object whose last events have yet to be handled."""

    last: Obj
    give_up_at: float


class Delivery:
    """For one version of a rule. `give_up` is told of an event that will not be tried again."""

    def __init__(
        self,
        rule: CompiledRule,
        triggers: Sequence[Trigger],
        records: Records,
        handle: Handle,
        give_up: Callable[[Ref, Problem], None],
        max_hold: float,
    ) -> None:
        self._rule = rule
        self._triggers = triggers
        self._progress = Progress(records, rule.kind)
        self._handle = handle
        self._give_up = give_up
        self._max_hold = max_hold
        self._gone: dict[str, _Gone] = {}
        self._unsaved: set[str] = set()
        """The uids of objects with a run due, of which what was first seen may not be stored."""

    def saw(self, old: Obj | None, new: Obj | None, listed: bool) -> bool:
        """For each change that the watch tells of, ahead of the object's turn in the queue.

        Returns whether the rule selects `new`.
        """
        if new is None:
            if old and self._progress.of(old) is not None:
                self._gone[uid_of(old)] = _Gone(old, deletion_began(old) + self._max_hold)
            return False
        if not self._rule.target.selects(new):
            self._progress.forget(new)
            return False
        before = self._progress.of(new)
        progress, missed = before or {}, listed and before is None
        for trigger in self._triggers:
            if value := trigger.seen(new, progress.get(trigger.field), missed=missed):
                progress = progress | {trigger.field: value}
        if progress != before and self._triggers:
            self._progress.put(key_of(new), uid_of(new), progress)
            if progress and self._due(new, progress, deleted=False):
                self._unsaved.add(uid_of(new))
        return True

    def is_due(self, obj: Obj) -> bool:
        """Whether an event is left to handle under its name, also for an earlier object."""
        recorded = self._progress.under(key_of(obj))
        progress = recorded.pop(uid_of(obj), {})
        return bool(recorded or is_terminating(obj) or self._due(obj, progress, deleted=False))

    async def deliver(self, obj: Obj) -> None:
        """Raises the Problem of the first run that fails."""
        if (progress := self._progress.of(obj)) is None:
            return
        if is_terminating(obj):
            await self._finish(obj, progress, gone=False)
            return
        for trigger in self._due(obj, progress, deleted=False):
            await self._run(trigger, obj, progress, gone=False)

    async def handle_deleted(self, ref: Ref, current: Obj | None) -> None:
        """Handles the earlier objects of this name, which are gone, and then forgets them."""
        key = ref.namespace, ref.name
        for uid, progress in self._progress.under(key).items():
            if current and uid == uid_of(current):
                continue
            try:
                if uid in self._gone:
                    await self._finish(self._gone[uid].last, progress, gone=True)
                elif self._rule.target.covers(ref.namespace) and not progress.get(DELETED):
                    await self._finish_unseen(ref, uid)
            except Problem as problem:
                has_time = uid in self._gone and clock.now() < self._gone[uid].give_up_at
                # Nothing about it can change any more, so a query that failed always will.
                if has_time and not isinstance(problem.__cause__, QueryError):
                    raise
                self._give_up(ref, problem)
            self._progress.put(key, uid, None)
            self._gone.pop(uid, None)

    def _due(self, obj: Obj, progress: Obj, *, deleted: bool) -> list[Trigger]:
        return [each for each in self._triggers if each.is_due_now(obj, progress, deleted=deleted)]

    async def _run(self, trigger: Trigger, obj: Obj, progress: Obj, *, gone: bool) -> None:
        if uid_of(obj) in self._unsaved:
            # After a crash, nothing else could show an update in the second of its creation.
            saving = set(self._unsaved)
            await self._progress.records.flush()
            self._unsaved -= saving
        done = trigger.done(obj)
        if await trigger.confirm(obj, progress.get(trigger.field)):
            await self._handle(trigger, obj, gone=gone)
        self._progress.note(obj, trigger.field, done)

    async def _finish(self, obj: Obj, progress: Obj, *, gone: bool) -> None:
        for trigger in self._due(obj, progress, deleted=True):
            try:
                await self._run(trigger, obj, progress, gone=gone)
            except Problem as problem:
                if trigger.on_deletion:
                    raise
                # An earlier event must not keep the object from going.
                self._give_up(Ref.to(self._rule.kind, obj), problem)
                self._progress.note(obj, trigger.field, trigger.done(obj))
        self._progress.note(obj, DELETED, True)

    async def _finish_unseen(self, ref: Ref, uid: str) -> None:
        """It went while nobody watched, with no finalizer to keep it. Only its name is known."""
        metadata = {"name": ref.name, "uid": uid} | (
            {"namespace": ref.namespace} if ref.namespace else {}
        )
        last = {"apiVersion": ref.kind.api_version, "kind": ref.kind.name, "metadata": metadata}
        for trigger in self._triggers:
            if trigger.outlives_object:
                self._progress.note(last, trigger.field, trigger.done(last))
            elif trigger.on_deletion and not IDENTITY.covers(self._rule.fields_for(trigger.field)):
                message = f"{trigger.field} needs its fields, but it went while nothing held it"
                raise Problem("Missed", message)
        self._gone[uid] = _Gone(last, clock.now() + self._max_hold)
        await self._finish(last, self._progress.of(last) or {}, gone=True)
