"""The control loop: watch a kind, and run for each object whenever that is due.

A rule and a Python reconciler each subclass it, and say what a run does.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from kubewright.kube.api.fairness import flow
from kubewright.model.changes import Change, Writer
from kubewright.model.clock import clock
from kubewright.model.errors import ApiError
from kubewright.model.fields import Fields
from kubewright.model.objects import Obj, key_of, uid_of
from kubewright.model.reader import Reader, Selection
from kubewright.runtime.cache.caches import Caches
from kubewright.runtime.cache.indexes import Key
from kubewright.runtime.cache.tracking import Subscription, Tracker, differ
from kubewright.runtime.controller.fights import Fights
from kubewright.runtime.controller.lineage import Causes, Lineage, LoopWriter, Maker, lineages_in
from kubewright.runtime.controller.queue import WorkQueue
from kubewright.runtime.controller.throttle import LoopThrottle


@dataclass(slots=True)
class LastRun:
    """What must change, or what time must come, for an object's run to be made again."""

    tracker: Tracker
    uid: str = ""
    due: float = 0
    """In seconds since 1970. It is 0 once anything that the run read has changed."""
    causes: Causes | None = None
    """Those changes."""


class ControlLoop(ABC):
    """Calls `sync` for each key in `queue`: never twice at once, and again if it raises.

    A key is an object's namespace and name. It is queued by the subclass's `changed`, by a change
    to what its last run read under `tracking`, and by `run_again_at`.
    """

    stores_lineage = False
    """Whether new objects carry their lineage in an annotation, for want of another place."""

    def __init__(
        self,
        caches: Caches,
        selection: Selection,
        maker: Maker,
        *,
        identity: str = "",
        concurrency: int,
        queue_name: str,
    ) -> None:
        """`identity` is a user to impersonate. `queue_name` labels the queue's metrics."""
        self.caches = caches
        self.selection = selection
        self.maker = maker
        self.identity = self.watch_identity = identity
        self.queue = WorkQueue(
            self._work, concurrency=concurrency, name=queue_name, owner=maker.name
        )
        self.throttle = LoopThrottle()
        self.lineages = lineages_in(caches)
        self._fights = Fights(partial(caches.live, identity))
        self._last_runs: dict[Key, LastRun] = {}
        self._self_contained: dict[str, Fields] = {}
        """By uid, in place of a LastRun: all that a run read, if it read no other object."""
        self._watch: Subscription | None = None

    @abstractmethod
    def changed(self, old: Obj | None, new: Obj | None, listed: bool) -> None:
        """A watched object has come, changed or gone. `listed`: a list told of it, not a watch."""

    @abstractmethod
    def watch_lost(self, error: ApiError) -> None:
        """The right to watch has gone, or the kind has. `subscribe` starts the watch again."""

    @abstractmethod
    async def sync(self, key: Key, obj: Obj | None) -> None:
        """Does all that is due for the object, which is None if it has gone."""

    @abstractmethod
    def lineage_of_run(self, obj: Obj, causes: Causes) -> Lineage:
        """Who made what has led to a run for this watched object."""

    @abstractmethod
    def undoing(self, obj: Obj, note: str) -> None:
        """The runs for this watched object keep undoing another field manager's writes."""

    def throttled(self, key: Key) -> None:
        """A run that was due has been put off."""

    @property
    def watch(self) -> Subscription:
        assert self._watch
        return self._watch

    async def subscribe(self) -> None:
        """Returns once `changed` has been told of every object that exists."""
        self._watch = await self.caches.subscribe(
            self.selection, self._heard, self.watch_lost, self.watch_identity
        )

    def _heard(self, old: Obj | None, new: Obj | None, listed: bool) -> None:
        fields = self._self_contained.get(uid_of(old)) if old else None
        if old and fields and (not new or differ(old, new, fields)):
            del self._self_contained[uid_of(old)]
            self.queue.add(key_of(old))
        self.changed(old, new, listed)

    async def stop(self, grace: float) -> None:
        """Runs under way get `grace` seconds to end."""
        await self.queue.stop(grace)
        if self._watch:
            self._watch.close()
        for last in self._last_runs.values():
            last.tracker.clear()

    def is_out_of_date(self, obj: Obj) -> bool:
        """Whether a run under `tracking` could now decide otherwise than the last one did."""
        if last := self._last_runs.get(key_of(obj)):
            return last.uid != uid_of(obj) or last.due <= clock.now()
        return uid_of(obj) not in self._self_contained

    @contextmanager
    def tracking(self, obj: Obj) -> Iterator[tuple[Reader, Causes]]:
        """Around one run. Gives a reader whose answers are watched, and what made the run due."""
        key = key_of(obj)
        self._self_contained.pop(uid_of(obj), None)
        if key not in self._last_runs:
            self._last_runs[key] = LastRun(Tracker(partial(self.read_changed, key)))
        last = self._last_runs[key]
        last.tracker.clear()
        causes = last.causes or Causes()
        last.uid, last.due, last.causes = uid_of(obj), math.inf, None
        try:
            yield self.caches.reader(self.identity, last.tracker), causes
        except BaseException:
            last.due, last.causes = 0, causes.plus(last.causes)
            raise

    def tracker_of(self, key: Key) -> Tracker:
        """During a run under `tracking`, for reads with other rights."""
        return self._last_runs[key].tracker

    def read_changed(self, key: Key) -> None:
        last = self._last_runs[key]
        last.due = 0
        if last.tracker.cause:
            last.causes = last.causes or Causes()
            last.causes.note(last.tracker.cause, self.lineages)
        self.queue.add(key)

    def run_again_at(self, key: Key, when: float) -> None:
        """After a run under `tracking`. `when` is in seconds since 1970."""
        last = self._last_runs[key]
        last.due = min(last.due, when)
        self.queue.add_at(key, when)

    def track_cheaply(self, key: Key) -> None:
        """After a run under `tracking`. If it read only its own object, the watch can tell when
        the next is due, at a thirtieth of the memory.
        """
        last, watch = self._last_runs[key], self.watch
        if last.due == math.inf and (fields := last.tracker.fields_if_only(key, watch)):
            watch.heed_too(fields)
            self.stop_tracking(key)
            self._self_contained[last.uid] = fields

    def stop_tracking(self, key: Key) -> None:
        """The object has gone, or is no longer selected."""
        if last := self._last_runs.pop(key, None):
            last.tracker.clear()

    def guarded(self, obj: Obj, causes: Causes, writer: Writer, *, deleted: bool = False) -> Writer:
        """The writer for one run. It raises LoopError for a creation that the loop's own creations
        led to, and tells of fights. `deleted` says that the object's deletion caused the run.
        """

        def cause(change: Change) -> Lineage:
            name = change.ref.name
            if deleted or name in causes.deleted:
                return ()
            return max(self.lineage_of_run(obj, causes), causes.namesake(name), key=len)

        writer = self._fights.writer(writer, partial(self.undoing, obj))
        return LoopWriter(writer, self.lineages, self.maker, cause, store=self.stores_lineage)

    async def _work(self, key: Key) -> None:
        if pause := self.throttle.pause(key):
            self.throttled(key)
            self.queue.add_after(key, pause)
            return
        if (last := self._last_runs.get(key)) and clock.now() < last.due < math.inf:
            self.queue.add_at(key, last.due)
        with flow(self.maker.uid or self.maker.name):
            await self.sync(key, self.watch.get(*key))
