"""Runs statements for `query` and the shell, and tells the terminal of their writes."""

import asyncio
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from kubewright.cli.input.data_source import DataSource, open_source
from kubewright.cli.input.relationships import load_custom_relationships
from kubewright.cli.options import GlobalFlags, LogLevel
from kubewright.cli.output.terminal import PROGRESS, Style, say
from kubewright.engine.execute.decision import MAX_ROWS, Inputs
from kubewright.engine.execute.results import Result
from kubewright.engine.script import ScriptRun, Tallies
from kubewright.engine.session import check_parameters
from kubewright.engine.user_session import SessionTarget
from kubewright.language.syntax.source import QueryError
from kubewright.language.syntax.statement import Statement
from kubewright.model.changes import Written
from kubewright.model.preview import Preview
from kubewright.model.text import printable

if TYPE_CHECKING:
    from kubewright.cli.signals import StoppableTally

_VERBS = {"created": "create", "patched": "patch", "deleted": "delete"}
_REDRAW_SECONDS = 0.25


class QueryRunner:
    """Keeps its connections until it is closed. Its attributes may change between runs."""

    def __init__(
        self, options: GlobalFlags, sources: Sequence[str] | None, max_rows: int | None
    ) -> None:
        self.dry_run = options.dry_run
        self.debug = options.loglevel is LogLevel.DEBUG
        self.graph = False
        self.namespace: str | None = None
        """Overrides every source's own. Empty for all namespaces."""
        self.require_namespaces = False
        """Whether a namespace that does not exist is an error even for a read."""
        self.custom = load_custom_relationships(options.relationships)
        self.quiet = options.loglevel not in (None, LogLevel.DEBUG, LogLevel.INFO)
        self.max_rows = max_rows or MAX_ROWS
        self._options = options
        self._sources = sources
        self._opened: dict[str | None, DataSource] = {}
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._exits.aclose()

    async def source(self, context: str | None = None) -> DataSource:
        if context not in self._opened:
            options = replace(self._options, context=context or self._options.context)
            opening = open_source(options, self._sources, self._log_request)
            self._opened[context] = await self._exits.enter_async_context(opening)
        return self._opened[context]

    def namespace_in(self, source: DataSource) -> str:
        return source.namespace if self.namespace is None else self.namespace

    async def check(self, statements: Sequence[Statement]) -> None:
        """Finds a misspelt parameter, context, kind or field without reading any object."""
        await self._checked(statements, {}, lambda result: None)

    async def run(
        self,
        statements: Sequence[Statement],
        parameters: Mapping[str, Any],
        show: Callable[[Result], None],
        tally: "StoppableTally | None" = None,
    ) -> bool:
        """Whether any statement matched. All are checked before any runs.

        `tally` is for statements that are part of a longer script.
        """
        script = await self._checked(statements, parameters, show)
        if tally or not script.stores:
            return await script.finish(tally)
        from kubewright.cli.signals import stoppable

        async with stoppable() as tally:
            return await script.finish(tally)

    async def _checked(
        self,
        statements: Sequence[Statement],
        parameters: Mapping[str, Any],
        show: Callable[[Result], None],
    ) -> "_TerminalRun":
        check_parameters(statements, parameters)
        for statement in statements:
            if statement.contexts and self._sources:
                raise QueryError("IN names clusters, and --from reads files", statement.span)
        script = _TerminalRun(self, statements, parameters, show)
        await script.open()
        await script.check()
        return script

    def _log_request(self, method: str, resource: str, status: int, seconds: float) -> None:
        if self.debug:
            say(f"{method} {resource}: {status or 'no answer'} in {seconds:.3f} s", Style.DIM)


class _TerminalRun(ScriptRun):
    """Tells stderr of its progress, of each write, and of the diffs of a dry run."""

    side_by_side = True

    def __init__(
        self,
        queries: QueryRunner,
        statements: Sequence[Statement],
        parameters: Mapping[str, Any],
        print_result: Callable[[Result], None],
    ) -> None:
        super().__init__(statements, queries.custom)
        self._queries = queries
        self._parameters = parameters
        self._previews: dict[str, Preview] = {}
        self._print_result = print_result
        self._tally: StoppableTally | None = None
        self._matched = False

    async def finish(self, tally: "StoppableTally | None") -> bool:
        """Whether any statement matched."""
        self._tally = tally
        await self.run(tally)
        return self._matched

    async def target(self, context: str | None) -> SessionTarget:
        queries = self._queries
        source = await queries.source(context)
        preview = None
        if queries.dry_run or source.client is None:
            preview = self._previews.setdefault(source.name, source.preview())

        def notify(written: Written) -> None:
            if written.action != "unchanged":
                notice = _notice(written, previewed=preview is not None)
                self._tell(printable(f"{notice} (context {context})" if context else notice))

        namespace = queries.namespace_in(source)
        return SessionTarget(
            name=source.name,
            inputs=Inputs(
                namespace, self._parameters, max_rows=queries.max_rows, graph=queries.graph
            ),
            fresh_reader=(lambda: preview.over(source.fresh_reader()))
            if preview
            else source.fresh_reader,
            writer=preview or source.writer(),
            stores=preview is None,
            notify=notify,
            file_namespaces=source.file_namespaces,
            require_namespaces=queries.require_namespaces,
        )

    async def run_statement(self, statement: Statement, tallies: Tallies) -> Result:
        if self._tally:
            self._tally.check()
        PROGRESS.start()
        ticking = asyncio.create_task(_keep_drawing())
        try:
            return await super().run_statement(statement, tallies)
        finally:
            ticking.cancel()
            PROGRESS.stop()
            _report(self._previews, name_contexts=bool(statement.contexts))

    def show(self, statement: Statement, result: Result) -> None:
        if statement.writes and not statement.explain and not result.written:
            self._tell("Nothing to change." if result.matched else "Nothing matched.")
        for notice in result.notices:
            say(f"warning: {printable(notice)}", Style.YELLOW)
        with self._tally.printing() if self._tally else nullcontext():
            self._print_result(result)
        self._matched |= result.matched

    def _tell(self, notice: str) -> None:
        if not self._queries.quiet:
            say(notice)


async def _keep_drawing() -> None:
    while True:
        await asyncio.sleep(_REDRAW_SECONDS)
        PROGRESS.draw()


def _notice(written: Written, *, previewed: bool) -> str:
    kind, namespace, name = written.change.ref
    verb = f"Dry run mode: would {_VERBS[written.action]}" if previewed else written.action.title()
    where = f" in namespace {namespace}" if namespace else ""
    return f"{verb} {kind.name.lower()}/{name}{where}"


def _report(previews: dict[str, Preview], *, name_contexts: bool) -> None:
    for name, preview in previews.items():
        if preview.differences:
            from kubewright.cli.output.diffs import print_differences

            if name_contexts:
                say(f"In context {name}:")
            print_differences(preview.differences, sys.stderr)
            preview.differences.clear()
