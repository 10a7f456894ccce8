"""Keeps a result current: it runs again from watch caches when anything that it read changes."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from math import inf

from kubewright.model.clock import clock
from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj, Ref
from kubewright.runtime.cache.caches import Tracker
from kubewright.web.console import Console
from kubewright.web.messages import describe
from kubewright.web.queries.script import ClusterAccess, ConsoleRun, Script
from kubewright.web.views.graph import neighbours

_LEAST_PAUSE = 0.25
_PATIENCE = 3
"""A watch that breaks wakes nobody, so after about this many seconds the caches are asked again."""


async def updates(console: Console, script: Script, expanded: Sequence[Ref]) -> AsyncGenerator[Obj]:
    """The result now, and again whenever it differs. A failure is told, and tried again."""
    changed = asyncio.Event()
    tracker = Tracker(changed.set)
    reader = console.home.reader(tracker=tracker)
    last = None
    try:
        while True:
            tracker.clear()
            changed.clear()
            started = time.monotonic()
            run = ConsoleRun(
                console, script, lambda each: ClusterAccess(lambda: each.reader(tracker=tracker))
            )
            try:
                await run.finish()
                view = await run.view(reader)
                view["expansions"] = [await neighbours(r, reader, console.custom) for r in expanded]
                wake_at = run.wake_at
            except KubewrightError as error:
                view, wake_at = describe(error), None
            if view != last:
                yield (last := view)
            # However busy the cluster is, one result takes at most half of the time.
            took = time.monotonic() - started
            await asyncio.sleep(max(_LEAST_PAUSE, took))
            longest = min(_PATIENCE + 10 * took, (wake_at or inf) - clock.now())
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), longest)
    finally:
        tracker.clear()
