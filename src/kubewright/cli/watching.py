"""`query --watch`: prints a result, and again each time that it changes."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, aclosing
from functools import partial
from typing import Any

from msgspec.structs import replace

from kubewright.cli.output.formats import Printer
from kubewright.cli.output.terminal import Style, say
from kubewright.cli.query_runner import QueryRunner
from kubewright.engine.execute.results import Result
from kubewright.language.syntax.source import QueryError
from kubewright.language.syntax.statement import Statement
from kubewright.model.errors import KubewrightError, Unavailable
from kubewright.model.values.text import printable
from kubewright.runtime.cache.caches import Caches
from kubewright.runtime.cache.reruns import on_each_change
from kubewright.runtime.cache.tracking import Tracker


async def watch(
    queries: QueryRunner,
    statements: Sequence[Statement],
    parameters: Mapping[str, Any],
    printer: Printer,
) -> None:
    """Until it is interrupted, or meets an error other than a server that is away."""
    for statement in statements:
        if statement.writes:
            raise QueryError("--watch only reads; a rule can keep writing", statement.span)
        if "random" in statement.purities:
            raise QueryError("--watch cannot follow a random value", statement.span)
    if not statements:
        raise KubewrightError("the query is empty, so there is nothing to watch")
    script = await queries.check(statements, parameters)
    latest: list[Result] = []

    async with AsyncExitStack() as stack:
        caches = {}
        for context in script.targets:
            client = (await queries.source(context)).client
            assert client
            caches[context] = await stack.enter_async_context(Caches(client))

        async def current(
            tracker: Tracker,
        ) -> tuple[tuple[list[str], list[str] | None], int | None]:
            """The warnings, and the results as text unless the server is away."""
            targets = {
                context: replace(target, fresh_reader=partial(caches[context].reader, "", tracker))
                for context, target in script.targets.items()
            }
            steps = replace(script, targets=targets, side_by_side=False).steps(None)
            try:
                latest[:] = [await run() for _, run in steps]
            except Unavailable as error:
                if not latest:
                    raise
                return ([f"{error}; trying again"], None), None
            notices = [notice for result in latest for notice in result.notices]
            wake_at = min(filter(None, (result.wake_at for result in latest)), default=None)
            return (notices, list(map(printer.spell, latest))), wake_at

        changes = await stack.enter_async_context(aclosing(on_each_change(current)))
        async for warnings, texts in changes:
            for warning in warnings:
                say(f"warning: {printable(warning)}", Style.YELLOW)
            for result in latest if texts else ():
                printer.print(result)
