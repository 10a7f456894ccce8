"""What, besides an edit of its spec, makes the operator compile and check a rule again."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import Context
from itertools import count

import structlog

from kubewright.model.errors import Forbidden, KubewrightError
from kubewright.model.fields import Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, name_of
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.operators.dynamic.api import rule_ref
from kubewright.operators.dynamic.controller.published_schemas import publishes_dropped_fields
from kubewright.runtime.cache.caches import Caches, Tracker
from kubewright.runtime.ownership.mass_prunes import CONFIRM
from kubewright.runtime.rate_limits import backoff
from kubewright.runtime.resources.crds import CRDS

log = structlog.get_logger()

_GENERATION = Fields.of("metadata.generation")
_RULE_FIELDS = _GENERATION | Fields.of(("metadata", "annotations", CONFIRM))
_SCHEMA_DELAYS = (0.5, 4.5)
"""Seconds. The server publishes a CRD's schema a moment after it stores it, and does not say."""
_RECOUNT_DELAY = 2


class Rechecks:
    """Makes tracked reads for one rule's controller, and calls `again` when an answer changes.

    They are of the CRDs that the rule uses, of the rules that it is stalled on, and of the objects
    that its prunes were counted from.
    """

    def __init__(self, caches: Caches, again: Callable[[], None]) -> None:
        self.schemas_changed = False
        self.awaits_schemas = False
        """A CRD has only just changed. Its old schema is wrong, and the new is not served."""
        self.recount_delay: float = 0
        """Added to the wait after a change to what `reader` read."""
        self._caches = caches
        self._again = again
        self._rules = Tracker(again)
        self._crds = Tracker(self._crd_changed)
        self._objects = Tracker(self._object_changed)
        self._edited_crds: set[str] = set()
        self._schema_wait: asyncio.Task[None] | None = None
        self._recount_timer: asyncio.TimerHandle | None = None

    async def rule(self, name: str) -> Obj | None:
        """The generation and the confirmation of the rule `namespace/name`."""
        reader = self._caches.reader(tracker=self._rules)
        return await read_one(reader, rule_ref(name), _RULE_FIELDS)

    async def follow_crds(self, kinds: Iterable[Kind] | None) -> None:
        """Watches the CRDs of these kinds, or with None all CRDs."""
        names = [None] if kinds is None else [k.resource for k in kinds if "." in k.group]
        reader = self._caches.reader(tracker=self._crds)
        for name in names:
            with suppress(Forbidden):  # then the rule is checked at the next start or edit
                (await reader.open(Selection(CRDS, name=name, fields=_GENERATION))).all()

    def reader(self, identity: str) -> Reader:
        """For counting prunes. That is costly, so it is repeated only a while after a change."""
        return self._caches.reader(identity, self._objects)

    def forget_objects(self) -> None:
        self._objects.clear()
        if self._recount_timer:
            self._recount_timer.cancel()
            self._recount_timer = None

    def clear(self) -> None:
        self._rules.clear()
        self._crds.clear()
        self.forget_objects()

    def close(self) -> None:
        self.clear()
        if self._schema_wait:
            self._schema_wait.cancel()

    def _crd_changed(self) -> None:
        old, new = self._crds.cause or (None, None)
        if old and new:
            self._edited_crds.add(name_of(new))
        self.schemas_changed = self.awaits_schemas = True
        self._again()
        if self._schema_wait:
            self._schema_wait.cancel()
        self._schema_wait = asyncio.create_task(self._recheck_once_published(), context=Context())

    async def _recheck_once_published(self) -> None:
        for delay in _SCHEMA_DELAYS:
            await asyncio.sleep(delay)
            for name in sorted(self._edited_crds):
                await self._outlast_dropped_fields(name)
                self._edited_crds.discard(name)
            self.schemas_changed, self.awaits_schemas = True, False
            self._again()

    async def _outlast_dropped_fields(self, crd_name: str) -> None:
        for tries in count(1):
            try:
                if not await publishes_dropped_fields(self._caches.live(), crd_name):
                    return
            except Forbidden:
                return  # then only the delay is left to go by
            except KubewrightError as error:
                log.warning("cannot read a changed schema", crd=crd_name, error=str(error))
            await asyncio.sleep(backoff(tries, 0.25, 10))

    def _object_changed(self) -> None:
        if self._recount_timer is None:
            delay = _RECOUNT_DELAY + self.recount_delay
            self._recount_timer = asyncio.get_running_loop().call_later(delay, self._again)
