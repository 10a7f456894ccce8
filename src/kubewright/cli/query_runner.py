"""Runs statements in the places that they name, and reports their writes."""

import asyncio
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from kubewright.cli.input.data_source import DataSource, open_source
from kubewright.cli.input.relationships import load_custom_relationships
from kubewright.cli.options import GlobalFlags, LogLevel
from kubewright.cli.output.terminal import PROGRESS, Style, say
from kubewright.engine.execute.decision import MAX_ROWS, Inputs
from kubewright.engine.execute.results import Result, merge_contexts
from kubewright.engine.session import check_parameters
from kubewright.engine.user_session import UserSession, check_script
from kubewright.language.syntax.nodes import Statement
from kubewright.language.syntax.source import QueryError
from kubewright.model.changes import Written
from kubewright.model.errors import KubewrightError
from kubewright.model.preview import Preview
from kubewright.model.text import printable

if TYPE_CHECKING:
    from kubewright.cli.signals import StoppableTally
    from kubewright.engine.tally import StatementTally

_Tallies: TypeAlias = Mapping[str | None, "StatementTally"]
"""One statement's, by context. Empty if it only reads or previews."""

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
        self._options = replace(options, dry_run=False)
        self._quiet = options.loglevel not in (None, LogLevel.DEBUG, LogLevel.INFO)
        self._sources = sources
        self._max_rows = max_rows or MAX_ROWS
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

    async def check(self, statements: Sequence[Statement], parameters: Mapping[str, Any]) -> None:
        """Finds a misspelt parameter, context, kind or field without reading any object."""
        check_parameters(statements, parameters)
        for statement in statements:
            if statement.contexts and self._sources:
                raise QueryError("IN names clusters, and --from reads files", statement.span)
            for context in statement.contexts or (None,):
                await self.source(context)
        clusters = {
            key: (source.name, source.fresh_reader()) for key, source in self._opened.items()
        }
        await check_script(statements, clusters, self.custom, parameters)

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
        await self.check(statements, parameters)
        if tally or not any(map(self._really_writes, statements)):
            return await self._run_all(statements, parameters, show, tally)
        from kubewright.cli.signals import stoppable

        async with stoppable() as tally:
            return await self._run_all(statements, parameters, show, tally)

    def _really_writes(self, statement: Statement) -> bool:
        return statement.writes and not (statement.explain or self.dry_run or self._sources)

    async def _run_all(
        self,
        statements: Sequence[Statement],
        parameters: Mapping[str, Any],
        show: Callable[[Result], None],
        tally: "StoppableTally | None",
    ) -> bool:
        tallies = [
            {context: tally.add_statement(context) for context in each.contexts or (None,)}
            if tally and self._really_writes(each)
            else {}
            for each in statements
        ]
        previews = {
            source.name: source.preview()
            for source in self._opened.values()
            if self.dry_run or source.writer is None
        }
        matched = False
        for statement, own in zip(statements, tallies, strict=True):
            if tally:
                tally.check()
            PROGRESS.start()
            ticking = asyncio.create_task(_keep_drawing())
            try:
                result = await self._run_everywhere(statement, parameters, previews, own)
            finally:
                ticking.cancel()
                PROGRESS.stop()
                _report(previews, name_contexts=bool(statement.contexts))
            if statement.writes and not statement.explain and not result.written:
                self._tell("Nothing to change." if result.matched else "Nothing matched.")
            for notice in result.notices:
                say(f"warning: {printable(notice)}", Style.YELLOW)
            with tally.printing() if tally else nullcontext():
                show(result)
            matched |= result.matched
        return matched

    async def _run_everywhere(
        self,
        statement: Statement,
        parameters: Mapping[str, Any],
        previews: dict[str, Preview],
        tallies: _Tallies,
    ) -> Result:
        async def run_in(context: str | None) -> Result:
            source = self._opened[context]
            namespace = self.namespace_in(source)
            inputs = Inputs(namespace, parameters, max_rows=self._max_rows, graph=self.graph)
            session = self._session(source, previews.get(source.name), context, tallies)
            return await session.run(statement, inputs)

        if not statement.contexts:
            return await run_in(None)
        contexts = statement.contexts
        # One cluster's failure must not cut another's writes short.
        outcomes = await asyncio.gather(*map(run_in, contexts), return_exceptions=True)
        results, failures = {}, []
        for context, outcome in zip(contexts, outcomes, strict=True):
            if isinstance(outcome, KubewrightError):
                failures.append(f"context {context}: {outcome}")
            elif isinstance(outcome, BaseException):
                raise outcome
            else:
                results[context] = outcome
        if failures:
            raise KubewrightError("\n".join(failures))
        return merge_contexts(results)

    def _session(
        self, source: DataSource, preview: Preview | None, context: str | None, tallies: _Tallies
    ) -> UserSession:
        def notify(written: Written) -> None:
            if written.action != "unchanged":
                notice = _notice(written, previewed=preview is not None)
                self._tell(printable(f"{notice} (context {context})" if context else notice))

        return UserSession(
            (lambda: preview.over(source.fresh_reader())) if preview else source.fresh_reader,
            preview or source.writer,
            self.custom,
            notify,
            tally=tallies.get(context),
            file_namespaces=source.file_namespaces,
            require_namespaces=self.require_namespaces,
        )

    def _tell(self, notice: str) -> None:
        if not self._quiet:
            say(notice)

    def _log_request(self, method: str, resource: str, status: int, seconds: float) -> None:
        if self.debug:
            say(f"{method} {resource}: {status or 'no answer'} in {seconds:.3f} s", Style.DIM)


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
