"""Runs statements for `query` and the shell, and tells the terminal of their writes."""

import asyncio
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from kubewright.cli.input.query_source import QuerySource, open_source
from kubewright.cli.input.relationships import load_custom_relationships
from kubewright.cli.options import GlobalFlags, ImpersonationFlags, LogLevel
from kubewright.cli.output.terminal import PROGRESS, Style, say
from kubewright.engine.execute.decision import MAX_ROWS, Inputs
from kubewright.engine.execute.results import Result
from kubewright.engine.script import ScriptRunner, contexts_in
from kubewright.engine.session import check_parameters
from kubewright.engine.user_session import SessionTarget
from kubewright.language.syntax.source import QueryError
from kubewright.language.syntax.statement import Statement
from kubewright.model.changes import Delete, Written
from kubewright.model.preview import Preview
from kubewright.model.values.text import printable

if TYPE_CHECKING:
    from kubewright.cli.signals import StoppableTally

_VERBS = {"created": "create", "patched": "patch", "deleted": "delete", "evicted": "evict"}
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
        self.acting_as = ImpersonationFlags()
        """Set it before the first source is opened."""
        self.custom = load_custom_relationships(options.relationships)
        self._quiet = options.loglevel not in (None, LogLevel.DEBUG, LogLevel.INFO)
        self._max_rows = max_rows or MAX_ROWS
        self._options = options
        self._sources = sources
        self._opened: dict[str | None, QuerySource] = {}
        self._previews: dict[str, Preview] = {}
        """Of the script that was checked last, by the name of their source."""
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._exits.aclose()

    async def source(self, context: str | None = None) -> QuerySource:
        if context not in self._opened:
            options = replace(self._options, context=context or self._options.context)
            opening = open_source(options, self._sources, self._log_request)
            own, user = await self._exits.enter_async_context(opening), self.acting_as
            self._opened[context] = own.impersonating(user.as_user or "", user.as_groups or ())
        return self._opened[context]

    def namespace_in(self, source: QuerySource) -> str:
        return source.namespace if self.namespace is None else self.namespace

    async def check(
        self, statements: Sequence[Statement], parameters: Mapping[str, Any]
    ) -> ScriptRunner:
        """Finds a misspelt parameter, context, kind or field without reading any object."""
        check_parameters(statements, parameters)
        for statement in statements:
            if statement.contexts and self._sources:
                raise QueryError("IN names clusters, and --from reads files", statement.span)
        self._previews.clear()
        targets = {name: await self._target(name, parameters) for name in contexts_in(*statements)}
        script = ScriptRunner(statements, targets, self.custom, side_by_side=True)
        await script.check()
        return script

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
        script = await self.check(statements, parameters)
        if tally or not script.stores:
            return await self._run_all(script, show, tally)
        from kubewright.cli.signals import stoppable

        async with stoppable() as tally:
            return await self._run_all(script, show, tally)

    async def _run_all(
        self, script: ScriptRunner, show: Callable[[Result], None], tally: "StoppableTally | None"
    ) -> bool:
        matched = False
        for statement, run in script.steps(tally):
            if tally:
                tally.check()
            PROGRESS.start()
            ticking = asyncio.create_task(_keep_drawing())
            try:
                result = await run()
            finally:
                ticking.cancel()
                PROGRESS.stop()
                _report(self._previews, name_contexts=bool(statement.contexts))
            if statement.writes and not statement.explain and not result.written:
                self._tell("Nothing to change." if result.matched else "Nothing matched.")
            for notice in result.notices:
                say(f"warning: {printable(notice)}", Style.YELLOW)
            with tally.printing() if tally else nullcontext():
                show(result)
            matched |= result.matched
        return matched

    async def _target(self, context: str | None, parameters: Mapping[str, Any]) -> SessionTarget:
        source = await self.source(context)
        preview = None
        if self.dry_run or source.client is None:
            preview = self._previews.setdefault(source.name, source.preview())

        def notify(written: Written) -> None:
            if written.action != "unchanged":
                notice = _notice(written, previewed=preview is not None)
                self._tell(printable(f"{notice} (context {context})" if context else notice))

        namespace = self.namespace_in(source)
        return SessionTarget(
            name=source.name,
            inputs=Inputs(namespace, parameters, max_rows=self._max_rows, graph=self.graph),
            fresh_reader=(lambda: preview.over(source.fresh_reader()))
            if preview
            else source.fresh_reader,
            writer=preview or source.writer(),
            stores=preview is None,
            notify=notify,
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
    action = (
        "evicted"
        if isinstance(change := written.change, Delete) and change.evict
        else written.action
    )
    verb = f"Dry run mode: would {_VERBS[action]}" if previewed else action.title()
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
