"""Keeps a result current: it runs again from watch caches when anything that it read changes."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress

from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj, Ref
from kubewright.runtime.cache import Tracker
from kubewright.web.console import Console
from kubewright.web.messages import describe
from kubewright.web.pictures import neighbours
from kubewright.web.running import Access, Run, Script
from kubewright.web.views import run_view

_LEAST_PAUSE = 0.25
_RETRY_SECONDS = 5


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
            run = Run(console, script, lambda each: Access(lambda: each.reader(tracker=tracker)))
            try:
                view = await run_view(await run.finish(), reader)
                view["expansions"] = [await neighbours(r, reader, console.custom) for r in expanded]
                wake_at = run.wake_at
            except KubewrightError as error:
                view, wake_at = describe(error), time.time() + _RETRY_SECONDS
            if view != last:
                yield (last := view)
            # However busy the cluster is, one result takes at most half of the time.
            await asyncio.sleep(max(_LEAST_PAUSE, time.monotonic() - started))
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), wake_at and wake_at - time.time())
    finally:
        tracker.clear()
