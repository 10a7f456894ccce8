"""Runs the statements of one request, and keeps Secret values out of what it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import structlog
from msgspec.structs import replace

from kubewright.engine.compile.compiler import parse
from kubewright.engine.compile.program import Program
from kubewright.engine.execute.decision import Decision, Inputs
from kubewright.engine.execute.results import Result
from kubewright.engine.script import ScriptRunner, contexts_in
from kubewright.engine.session import check_parameters
from kubewright.engine.tally import Tally
from kubewright.engine.user_session import SessionTarget, UserSession
from kubewright.language.syntax.source import QueryError
from kubewright.language.syntax.statement import Statement
from kubewright.model.changes import Writer, Written
from kubewright.model.limits.pacing import run_paced
from kubewright.model.objects import Obj
from kubewright.model.preview import Preview
from kubewright.model.reader import Reader
from kubewright.runtime.cache.caches import Caches
from kubewright.web.console import Console, context_of, preview_in
from kubewright.web.masking import Masked
from kubewright.web.messages import Refusal
from kubewright.web.views.results import result_view

log = structlog.get_logger()


@dataclass(frozen=True)
class Script:
    statements: list[Statement]
    namespace: str
    reveal: bool = False
    """Whether the user has asked to see Secret values."""

    @property
    def writes(self) -> bool:
        return any(each.writes and not each.explain for each in self.statements)


async def statements_in(text: str) -> list[Statement]:
    try:
        statements = await run_paced(partial(parse, text))
        check_parameters(statements, {})
    except QueryError as error:
        raise Refusal(400, str(error)) from error
    return statements


class ClusterAccess(NamedTuple):
    """How a run reads and writes one cluster."""

    fresh_reader: Callable[[], Reader]
    writer: Writer | None = None


class Previews(dict[Caches, Preview]):
    """Keeps a run's writes from each cluster, and shows them to its later reads."""

    def access(self, cluster: Caches) -> ClusterAccess:
        preview = self.setdefault(cluster, preview_in(cluster))
        return ClusterAccess(lambda: preview.over(cluster.live()), preview)


class ConsoleRun:
    """A script that only reads sees placeholders for Secret values.

    One that writes must see the real ones. From the first statement that touches any, its
    results are withheld, and its errors and diffs name paths only.
    """

    def __init__(
        self,
        console: Console,
        script: Script,
        access: Callable[[Caches], ClusterAccess],
        *,
        stores: bool = False,
    ):
        """`stores` says that its writes are real, so that a failure must say how far they got."""
        self.console = console
        self.script = script
        self.results: list[tuple[Statement, Result]] = []
        self.written: list[tuple[Caches, Written]] = []
        """Complete also after a failure."""
        self.notices: list[str] = []
        self.sensitive = False
        self.wake_at: float | None = None
        """When a comparison with the clock would come out otherwise."""
        self.masks = not script.reveal and not script.writes
        self._access = access
        self._stores = stores

    @property
    def hides(self) -> bool:
        return self.sensitive and not self.script.reveal

    async def finish(self) -> "ConsoleRun":
        if self.script.writes and self.console.read_only:
            raise Refusal(403, "this query writes, and the console was started with --read-only")
        statements = self.script.statements
        targets = {context: await self._target(context) for context in contexts_in(*statements)}
        runner = ScriptRunner(statements, targets, self.console.custom, session=self._session)
        if self.script.writes:
            await runner.check()
        tally = Tally()
        try:
            for statement, run in runner.steps(tally):
                result = await run()
                self.notices += [notice for notice in result.notices if notice not in self.notices]
                if result.columns and (self.masks or not self.hides):
                    self.results.append((statement, result))
        except BaseException as error:
            if tally.is_worth_telling:
                error.add_note(f"Stopped: {tally.summary()}")
                log.warning("a query stopped part-way", writes=tally.summary())
            raise
        return self

    async def view(self, reader: Reader) -> Obj:
        """What the page shows of a run that has finished."""
        results = [
            await result_view(result, reader, at_home=not statement.contexts)
            for statement, result in self.results
        ]
        return {"results": results, "hidden": self.hides, "notices": self.notices}

    async def _target(self, context: str | None) -> SessionTarget:
        cluster = self.console.home if context is None else await self.console.cluster(context)
        fresh_reader, writer = self._access(cluster)
        return SessionTarget(
            name=context_of(cluster),
            inputs=Inputs(self.script.namespace, graph=True),
            fresh_reader=(lambda: Masked(fresh_reader())) if self.masks else fresh_reader,
            writer=writer,
            stores=self._stores,
            notify=lambda written: self.written.append((cluster, written)),
        )

    def _session(self, *arguments: Any) -> UserSession:
        session = _MaskingSession(*arguments)
        session.part_of = self
        return session


class _MaskingSession(UserSession):
    part_of: ConsoleRun

    async def execute(self, program: Program, inputs: Inputs) -> tuple[Decision, Result]:
        run = self.part_of
        run.sensitive |= program.sensitive
        # Such a read would go wrong on placeholders, and such a write could put a value in a
        # name or a key, which even a concealed diff shows.
        if program.computes_with_sensitive and not run.script.reveal:
            message = "this query computes with Secret values, which are hidden until you ask"
            raise Refusal(403, message, hidden=True)
        decision, result = await super().execute(program, replace(inputs, conceal=run.sensitive))
        run.wake_at = min(filter(None, (run.wake_at, result.wake_at)), default=None)
        return decision, result
