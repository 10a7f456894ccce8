"""A queue of keys to work on: each once however often it was added, and again if that fails."""

import asyncio
import time
from collections import OrderedDict, defaultdict, deque
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import structlog

from kubewright.model.clock import Timer, clock
from kubewright.model.errors import KubewrightError
from kubewright.runtime.rate_limits import backoff
from kubewright.runtime.tasks import start_work
from kubewright.runtime.telemetry.metrics import QUEUE_DEPTH, QUEUE_RETRIES, QUEUE_WAIT, QUEUE_WORK

K = TypeVar("K", bound=Hashable)

log = structlog.get_logger()

_by_name: dict[str, WeakSet["WorkQueue[Any]"]] = defaultdict(WeakSet)
_FEW_WORKERS = 48


class _RoundRobin:
    """Makes the queues of one event loop take turns at starting work, once there is much of it.

    The event loop gives every task a step in each round. With a thousand busy workers, each step of
    a run in a quiet queue would wait for a thousand whole runs.
    """

    def __init__(self) -> None:
        self.workers = 0
        self._turn = asyncio.Lock()

    async def wait(self, own: asyncio.Lock) -> None:
        """`own` is the queue's lock, which keeps it to one place in the line."""
        async with own, self._turn:
            await asyncio.sleep(0)


_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, _RoundRobin] = WeakKeyDictionary()


class _Backlog(Generic[K]):
    """Keys in order, each once. At a start it holds every object, so it keeps no time for each."""

    def __init__(self) -> None:
        self.since = 0.0
        """When it was last empty."""
        self._keys: dict[K, None] = {}
        self._order: deque[K] = deque()

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, key: K) -> None:
        if not self._keys:
            self.since = time.monotonic()
        if key not in self._keys:
            self._keys[key] = None
            self._order.append(key)

    def discard(self, key: K) -> bool:
        if key not in self._keys:
            return False
        del self._keys[key]
        if not self._keys:
            self._keys.clear()  # or it would keep the room that it had
            self._order.clear()
        return True

    def pop(self) -> tuple[K, float]:
        while not self.discard(key := self._order.popleft()):
            pass
        return key, self.since


class WorkQueue(Generic[K]):
    """Runs `work` for up to `concurrency` keys at a time, and never twice at once for one key.

    A key whose work raises is retried with backoff. Reporting a KubewrightError is the
    worker's job; anything else is logged. A queue with nothing to do has no tasks.
    """

    def __init__(
        self, work: Callable[[K], Awaitable[None]], *, concurrency: int, name: str, owner: str = ""
    ) -> None:
        """Metrics add up the queues of one `name`, so names are few. `owner` is for the log."""
        self._work = work
        self._concurrency = concurrency
        self._name = owner or name
        self._fresh: OrderedDict[K, float] = OrderedDict()
        """Each key, and since when it has been due."""
        self._backlog = _Backlog[K]()
        self._running: set[K] = set()
        self._again: set[K] = set()
        self._timers: dict[K, Timer] = {}
        self._retries: dict[K, Timer] = {}
        self._failures: dict[K, int] = {}
        self._workers: set[asyncio.Task[None]] = set()
        self._in_line = asyncio.Lock()
        self._started = False
        self._stopped = False
        self._waited = QUEUE_WAIT.labels(name)
        self._worked = QUEUE_WORK.labels(name)
        self._retried = QUEUE_RETRIES.labels(name)
        _by_name[name].add(self)
        QUEUE_DEPTH.labels(name).set_function(
            lambda: sum(len(each) for each in _by_name[name] if each._started)
        )

    def __len__(self) -> int:
        """Keys that are due and have not begun."""
        return len(self._fresh) + len(self._backlog) + len(self._again)

    @property
    def idle(self) -> bool:
        """Nothing is running or due. Timers and retries may still be pending."""
        return not self._running and not len(self)

    def is_failing(self, key: K) -> bool:
        """Its last run failed, and another is to come."""
        return key in self._retries

    def add(self, key: K, backlog: bool = False) -> None:
        """Runs the key soon, without waiting out a backoff. The backlog yields to all others."""
        if self._stopped:
            return
        _cancel(self._retries, key)
        if key in self._running:
            self._again.add(key)
            return
        if not backlog:
            since = self._backlog.since if self._backlog.discard(key) else time.monotonic()
            self._fresh.setdefault(key, since)
        elif key not in self._fresh:
            self._backlog.add(key)
        self._start_worker()

    def add_after(self, key: K, seconds: float) -> None:
        """Of several times for one key, the earliest holds."""
        if self._is_earliest(key, seconds):
            self._timers[key] = clock.call_later(seconds, partial(self._timer_fired, key))

    def add_at(self, key: K, when: float) -> None:
        """The same, for a time in seconds since 1970."""
        if self._is_earliest(key, when - clock.now()):
            self._timers[key] = clock.call_at(when, partial(self._timer_fired, key))

    def _is_earliest(self, key: K, seconds: float) -> bool:
        """If so, it cancels the key's timer."""
        timer = self._timers.get(key)
        if self._stopped or (timer and timer.remaining <= seconds):
            return False
        _cancel(self._timers, key)
        return True

    def forget(self, key: K) -> None:
        """Drops the key's timer and backoff. A run that is due or under way is left alone."""
        _cancel(self._timers, key)
        _cancel(self._retries, key)
        self._failures.pop(key, None)

    def start(self) -> None:
        self._started = True
        self._backlog.since = now = time.monotonic()  # time on standby is no delay
        self._fresh.update(dict.fromkeys(self._fresh, now))
        for _ in range(min(len(self), self._concurrency)):
            self._start_worker()

    async def stop(self, grace: float) -> None:
        """Starts nothing more, and cancels what is still running after `grace` seconds."""
        self._stopped = True
        for key in [*self._timers, *self._retries]:
            self.forget(key)
        self._fresh.clear()
        self._backlog = _Backlog()
        self._again.clear()
        workers = list(self._workers)
        try:
            if workers:
                await asyncio.wait(workers, timeout=grace)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

    def _timer_fired(self, key: K) -> None:
        del self._timers[key]
        self.add(key)

    def _start_worker(self) -> None:
        if self._started and len(self._workers) < self._concurrency:
            self._workers.add(start_work(self._drain()))

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        turns = _turns.get(loop) or _turns.setdefault(loop, _RoundRobin())
        turns.workers += 1
        try:
            while self._fresh or self._backlog:
                if turns.workers > _FEW_WORKERS:
                    await turns.wait(self._in_line)
                if not (self._fresh or self._backlog):
                    break
                key, since = self._fresh.popitem(last=False) if self._fresh else self._backlog.pop()
                began = time.monotonic()
                self._waited.observe(began - since)
                await self._run(key)
                self._worked.observe(time.monotonic() - began)
                await asyncio.sleep(0)  # work on a warm cache never yields by itself
        finally:
            turns.workers -= 1
            self._workers.discard(asyncio.current_task())

    async def _run(self, key: K) -> None:
        self._running.add(key)
        try:
            await self._work(key)
            self._failures.pop(key, None)
        except Exception as error:
            if not isinstance(error, KubewrightError):
                log.exception("work failed", queue=self._name, key=str(key))
            if not self._stopped:
                self._retried.inc()
                failures = self._failures[key] = self._failures.get(key, 0) + 1
                delay = backoff(failures, 0.1, 60)
                self._retries[key] = clock.call_later(delay, partial(self.add, key))
        finally:
            self._running.remove(key)
        if key in self._again:
            self._again.remove(key)
            self.add(key)


def _cancel(timers: dict[K, Timer], key: K) -> None:
    if timer := timers.pop(key, None):
        timer.cancel()
