"""The notifications that a rule has yet to post. In its ledger, they outlive a crash."""

import time
from collections import deque
from secrets import token_hex

import msgspec

from kubewright.model.clock import clock
from kubewright.model.errors import KubewrightError
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import read_one
from kubewright.operators.dynamic.controller.report import Report
from kubewright.operators.dynamic.problems import Problem, problem_from
from kubewright.operators.dynamic.rule import RuleTarget
from kubewright.operators.dynamic.settings import Settings
from kubewright.operators.dynamic.state.records import Records
from kubewright.runtime.controller.queue import WorkQueue
from kubewright.runtime.process.manager import OperatorContext
from kubewright.runtime.rate_limits import Rate, TokenBucket
from kubewright.runtime.telemetry.notifications import NotSent, Rows, notification, post

OUTBOX = ("outbox",)
"""A ledger group: the time in nanoseconds, and a random word -> the body to post."""
_SECRETS = Kind("", "v1", "Secret", "secrets")
_MOST_BYTES = 4 << 20
_RATE = Rate(5, 1)
"""Slack allows one message a second, and short bursts."""


class Outbox:
    """For one version of a rule that has `notify`. No run waits for a post, or fails with it."""

    def __init__(
        self,
        target: RuleTarget,
        secret: str,
        records: Records,
        report: Report,
        context: OperatorContext,
        settings: Settings,
    ) -> None:
        self._target = target
        self._secret = Ref(_SECRETS, target.resource.namespace, secret)
        self._records = records
        self._report = report
        self._context = context
        self._settings = settings
        pending = records.group(OUTBOX)
        self._order = deque(sorted(pending))
        self._bytes = sum(map(_size, pending.values()))
        self._budget = TokenBucket(_RATE)
        self._paused_until = 0.0
        self._queue: WorkQueue[None] = WorkQueue(
            self._send_one, concurrency=1, name="notifications"
        )

    def start(self) -> None:
        self._queue.add(None)
        self._queue.start()

    async def stop(self) -> None:
        await self._queue.stop(grace=2)

    async def add(self, watched: Ref, field: str, rows: Rows) -> None:
        """Returns once it is stored, after which the event may be recorded as handled."""
        about = "" if self._target.watches_itself else f" for {watched}"
        body = notification(f"{self._target.name}: {field}{about}", rows)
        if self._bytes + _size(body) > _MOST_BYTES:
            message = "4 MiB of notifications wait to be posted, so these rows are only in the log"
            return self._report.failed(watched, Problem("NotifyDropped", message))
        self._bytes += _size(body)
        self._order.append(key := (str(time.time_ns()), token_hex(4)))
        self._records.put(OUTBOX, key, body)
        self._queue.add(None)
        return await self._records.flush()

    async def _send_one(self, _: None) -> None:
        now = clock.monotonic()
        if not self._order:
            return
        if (pause := max(self._budget.wait(now), self._paused_until - now)) > 0:
            self._queue.add_after(None, pause)
            return
        self._budget.take(now)
        body = self._records.get(OUTBOX, self._order[0])
        try:
            await self._post(body)
        except KubewrightError as error:
            self._order.rotate(-1)  # one that the receiver never takes must not block the rest
            self._paused_until = now + error.retry_after if isinstance(error, NotSent) else 0
            failure = Problem("NotifyFailed", problem_from(error, "notify").message)
            self._report.troubles("notifications", [failure])
            raise
        self._records.put(OUTBOX, self._order.popleft(), None)
        self._bytes -= _size(body)
        self._report.troubles("notifications", [])
        self._queue.add(None)

    async def _post(self, body: Obj) -> None:
        secret = await read_one(self._context.caches.live(self._target.identity), self._secret)
        if not secret:
            raise NotSent(f"there is no {self._secret}")
        self._context.leadership.check()
        await (self._settings.post or post)(secret, body, self._settings.notify_hosts)


def _size(body: Obj) -> int:
    return len(msgspec.json.encode(body))
