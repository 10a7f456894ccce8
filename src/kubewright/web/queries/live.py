"""Keeps a result current: it runs again from watch caches when anything that it read changes."""

from collections.abc import AsyncGenerator, Callable, Sequence

from kubewright.model.errors import KubewrightError
from kubewright.model.objects import Obj, Ref
from kubewright.runtime.cache.reruns import on_each_change
from kubewright.runtime.cache.tracking import Tracker
from kubewright.web.console import Console
from kubewright.web.messages import describe
from kubewright.web.queries.script import ClusterAccess, ConsoleRun, Script
from kubewright.web.views.graph import neighbours


def updates(
    console: Console, script: Script, expanded: Sequence[Ref], keep: Callable[[ConsoleRun], None]
) -> AsyncGenerator[Obj]:
    """The result now, and again whenever it differs. A failure is told, and tried again."""

    async def current(tracker: Tracker) -> tuple[Obj, float | None]:
        reader = console.home.reader(tracker=tracker)
        run = ConsoleRun(
            console, script, lambda each: ClusterAccess(lambda: each.reader(tracker=tracker))
        )
        try:
            await run.finish()
            view = await run.view(reader)
            view["expansions"] = [await neighbours(r, reader, console.custom) for r in expanded]
        except KubewrightError as error:
            return describe(error), None
        keep(run)
        return view, run.wake_at

    return on_each_change(current)
