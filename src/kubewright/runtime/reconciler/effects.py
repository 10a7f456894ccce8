"""The one way out of a reconciler: changes to the cluster, and effects on other systems."""

from collections.abc import Awaitable, Callable, Sequence
from copy import copy
from functools import partial
from subprocess import CompletedProcess
from typing import Self, TypeVar

import structlog

from kubewright.kube.api.exec import run_in
from kubewright.model.changes import Change, Writer, Written
from kubewright.model.objects import Obj, Ref
from kubewright.runtime.process.manager import OperatorContext

R = TypeVar("R")

log = structlog.get_logger()


class PreviewEnded(BaseException):
    """A dry run came to an effect, whose result it cannot know. Not for reconcilers to catch."""


class EffectWriter:
    """A Writer that also carries out effects, and logs both. A dry run only logs."""

    def __init__(self, context: OperatorContext, *, dry_run: bool = False) -> None:
        self._new_writer = context.caches.preview if dry_run else context.caches.writer
        self._writer: Writer = self._new_writer()
        self._client = context.client
        self._events = None if dry_run else context.events
        self._leadership = context.leadership
        self._dry_run = dry_run
        self._marks = {"dry_run": True} if dry_run else {}
        self.changed = False
        """Whether it has made a write or begun an effect."""

    def for_one_run(self, wrap: Callable[[Writer], Writer]) -> Self:
        """The same writer, with a `changed` of its own. Its writes pass through `wrap`."""
        own = copy(self)
        own.changed = False
        own._writer = wrap(self._new_writer())
        return own

    async def write(self, change: Change) -> Written:
        written = await self._writer.write(change)
        if written.action != "unchanged":
            self.changed = not self._dry_run
            log.info(written.action, target=str(change.ref), **self._marks)
        return written

    async def rehearse(self, change: Change) -> None:
        """Raises what the server would, and changes nothing."""
        await self._client.writer(dry_run=True).write(change)

    async def perform(self, name: str, action: Callable[[], Awaitable[R]]) -> R:
        log.info("effect", effect=name, **self._marks)
        if self._dry_run:
            raise PreviewEnded
        self._leadership.check()
        self.changed = True
        return await action()

    async def execute(
        self, pod: Ref, container: str, command: Sequence[str]
    ) -> CompletedProcess[str]:
        action = partial(run_in, self._client, pod, container, command)
        # Arguments may be secret.
        return await self.perform(f"run {command[0]} in {pod}", action)

    def event(self, obj: Obj, reason: str, note: str, *, warning: bool = False) -> None:
        if self._events:
            (self._events.warning if warning else self._events.normal)(obj, reason, note)
