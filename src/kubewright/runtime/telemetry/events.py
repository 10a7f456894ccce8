"""Kubernetes Events: best effort, aggregated, and limited so that they cannot fill etcd."""

import asyncio
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from secrets import token_hex
from typing import Self

import structlog

from kubewright.kube.api.client import Client
from kubewright.kube.api.writer import ApiWriter
from kubewright.model.changes import Create, Patch
from kubewright.model.clock import timestamp
from kubewright.model.errors import ApiError, NotFound, Stale
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, key_of, uid_of
from kubewright.runtime.tasks import start_work

log = structlog.get_logger()

_EVENT = Kind("", "v1", "Event", "events")
_IDENTITY = ("apiVersion", "kind", "namespace", "name", "uid")
_BURST = 25
_SECONDS_PER_EVENT = 300
_ROUTINE = (100, 0.5)
"""For the Normal Events of all objects together, after the first of each subject.

Without it, a hundred busy rules would send about as many Events as they make writes.
"""
_NOTE_BYTES = 1024
_REMEMBERED = 4096


@dataclass(eq=False, slots=True)
class _Series:
    """One Event, and how often it has happened."""

    body: Obj
    count: int = 1
    stored: Obj | None = None


class _Budget:
    """A burst of Events, and then one every so many seconds."""

    __slots__ = ("_burst", "_counted_at", "_seconds", "_tokens")

    def __init__(self, burst: int, seconds: float) -> None:
        self._burst = burst
        self._seconds = seconds
        self._tokens: float = burst
        self._counted_at = time.monotonic()

    def spend(self) -> bool:
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._counted_at) / self._seconds)
        self._counted_at = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


class _Subject:
    """One object's warnings, or its Normal Events of one reason, so that none crowds out others."""

    __slots__ = ("budget", "series")

    def __init__(self) -> None:
        self.budget = _Budget(_BURST, _SECONDS_PER_EVENT)
        self.series: dict[tuple[str, str], _Series] = {}


class Events:
    """Recording never waits and never fails. Leaving the `async with` sends what is left."""

    def __init__(self, client: Client, component: str, flush_seconds: float = 3) -> None:
        self._flush_seconds = flush_seconds
        self._writer = ApiWriter(client)
        self._component = component
        self._subjects: OrderedDict[tuple[str, ...], _Subject] = OrderedDict()
        self._unsent: OrderedDict[_Series, None] = OrderedDict()
        self._routine = _Budget(*_ROUTINE)
        self._sender: asyncio.Task[None] | None = None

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
        note = note.encode(errors="replace")[:_NOTE_BYTES].decode(errors="ignore")
        identity = (obj["apiVersion"], obj["kind"], *key_of(obj), uid_of(obj))
        key = (type_, reason if type_ == "Normal" else "", *identity)
        subject = self._subjects[key] = self._subjects.get(key) or _Subject()
        self._subjects.move_to_end(key)
        if len(self._subjects) > _REMEMBERED:
            self._subjects.popitem(last=False)
        if series := subject.series.get((reason, note)):
            series.count += 1
        if series in self._unsent or len(self._unsent) >= _REMEMBERED:
            return
        if not subject.budget.spend():
            return
        if type_ == "Normal" and subject.series and not self._routine.spend():
            return
        about = dict(zip(_IDENTITY, identity, strict=True))
        series = series or _Series(
            {"involvedObject": about, "type": type_, "reason": reason, "message": note}
        )
        subject.series[reason, note] = series
        if len(subject.series) > _BURST:
            del subject.series[next(iter(subject.series))]
        self._unsent[series] = None
        if self._sender is None or self._sender.done():
            self._sender = start_work(self._send_all())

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
                ref = Ref.to(_EVENT, before)
                patch = Patch(ref=ref, patch=latest, before=before, any_version=True)
                return (await self._writer.write(patch)).after
        about = series.body["involvedObject"]
        name = f"{about['name'][:200].rstrip('.-')}.{token_hex(8)}"
        ref = Ref(_EVENT, about["namespace"] or "default", name)
        body = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": ref.namespace, "name": name},
            "source": {"component": self._component},
            "reportingComponent": self._component,
            "firstTimestamp": now,
        }
        return (await self._writer.write(Create(ref=ref, body=body | series.body | latest))).after
