"""Kubernetes Events: best effort, aggregated, and limited so that they cannot fill etcd."""

import asyncio
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from secrets import token_hex
from typing import Self

import structlog

from kubewright.kube.api.client import Client
from kubewright.model.changes import Create, Patch
from kubewright.model.clock import clock, timestamp
from kubewright.model.errors import ApiError, NotFound, Stale
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, key_of, uid_of
from kubewright.runtime.rate_limits import Rate, TokenBucket
from kubewright.runtime.tasks import start_work

log = structlog.get_logger()

EVENTS = Kind("", "v1", "Event", "events")
_IDENTITY = ("apiVersion", "kind", "namespace", "name", "uid")
_BURST = 25
_PER_TOPIC = Rate(_BURST, 300)
_ROUTINE = Rate(100, 0.5)
"""For the Normal Events of all objects together, after the first of each topic.

Without it, a hundred busy rules would send about as many Events as they make writes.
"""
_NOTE_BYTES = 1024
_REMEMBERED = 4096
_QUIET_SECONDS = 600
"""A topic whose limit has been whole for this long is forgotten, and then gets a new Event."""


@dataclass(eq=False, slots=True)
class _Series:
    """One Event, and how often it has happened."""

    body: Obj
    count: int = 1
    stored: Obj | None = None


class _Topic:
    """One object's warnings, or its Normal Events of one reason, with their own rate limit."""

    __slots__ = ("budget", "series")

    def __init__(self) -> None:
        self.budget = TokenBucket(_PER_TOPIC)
        self.series: dict[tuple[str, str], _Series] = {}


class Events:
    """Sends Events in the background: recording one never waits and never fails.

    Leaving the `async with` sends what is left.
    """

    def __init__(self, client: Client, component: str, flush_seconds: float = 3) -> None:
        self._flush_seconds = flush_seconds
        self._writer = client.writer()
        self._component = component
        self._topics: OrderedDict[tuple[str, ...], _Topic] = OrderedDict()
        self._unsent: OrderedDict[_Series, None] = OrderedDict()
        self._routine = TokenBucket(_ROUTINE)
        self._sender: asyncio.Task[None] | None = None
        self._tidied_at = clock.monotonic()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._sender:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._sender, self._flush_seconds)

    def normal(self, obj: Obj, reason: str, note: str) -> None:
        self._record(obj, "Normal", reason, note)

    def warning(self, obj: Obj, reason: str, note: str) -> None:
        self._record(obj, "Warning", reason, note)

    def _record(self, obj: Obj, type_: str, reason: str, note: str) -> None:
        now = clock.monotonic()
        if now > self._tidied_at + _QUIET_SECONDS / 10:
            self._forget_quiet_topics(now)
        note = note.encode(errors="replace")[:_NOTE_BYTES].decode(errors="ignore")
        identity = (obj["apiVersion"], obj["kind"], *key_of(obj), uid_of(obj))
        key = (type_, reason if type_ == "Normal" else "", *identity)
        topic = self._topics[key] = self._topics.get(key) or _Topic()
        self._topics.move_to_end(key)
        if len(self._topics) > _REMEMBERED:
            self._topics.popitem(last=False)
        if series := topic.series.get((reason, note)):
            series.count += 1
        if series in self._unsent or len(self._unsent) >= _REMEMBERED:
            return
        is_routine = type_ == "Normal" and topic.series
        for budget in (topic.budget, self._routine) if is_routine else (topic.budget,):
            if budget.wait(now):
                return
            budget.take(now)
        about = dict(zip(_IDENTITY, identity, strict=True))
        series = series or _Series(
            {"involvedObject": about, "type": type_, "reason": reason, "message": note}
        )
        topic.series[reason, note] = series
        if len(topic.series) > _BURST:
            del topic.series[next(iter(topic.series))]
        self._unsent[series] = None
        if self._sender is None or self._sender.done():
            self._sender = start_work(self._send_all())

    def _forget_quiet_topics(self, now: float) -> None:
        """Most are of objects that have gone."""
        self._tidied_at = now
        for key, topic in list(self._topics.items()):
            if topic.budget.is_full(now - _QUIET_SECONDS):
                del self._topics[key]

    async def _send_all(self) -> None:
        while self._unsent:
            series, _ = self._unsent.popitem(last=False)
            try:
                series.stored = await self._send(series)
            except ApiError as error:
                log.debug("event not recorded", reason=series.body["reason"], error=str(error))

    async def _send(self, series: _Series) -> Obj | None:
        now = timestamp()
        latest = {"count": series.count, "lastTimestamp": now}
        if before := series.stored:
            with suppress(Stale, NotFound):  # Events expire
                ref = Ref.to(EVENTS, before)
                patch = Patch(ref=ref, patch=latest, before=before, any_version=True)
                return (await self._writer.write(patch)).after
        about = series.body["involvedObject"]
        name = f"{about['name'][:200].rstrip('.-')}.{token_hex(8)}"
        ref = Ref(EVENTS, about["namespace"] or "default", name)
        body = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": ref.namespace, "name": name},
            "source": {"component": self._component},
            "reportingComponent": self._component,
            "firstTimestamp": now,
        }
        return (await self._writer.write(Create(ref=ref, body=body | series.body | latest))).after
