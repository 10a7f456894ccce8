"""Running queries: the entry point for the command line and for Python programs."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kubewright.engine.compile.compiler import compile_statement, parse
from kubewright.engine.execute.decision import Decision, Inputs
from kubewright.engine.execute.executor import Executor, View
from kubewright.engine.execute.intents import Intent, Keep, Merge
from kubewright.engine.execute.results import Result
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.language.environment import parameter
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.syntax.statement import Statement
from kubewright.model.changes import Apply, Writer, Written
from kubewright.model.errors import KubewrightError
from kubewright.model.reader import Reader, read_one


class Session(Executor):
    """Runs statements against one cluster or one set of files.

    `fresh_reader` is called for each decision, so that each statement sees the writes before
    it. `notify` hears of each write as it happens, also when a later one fails.
    """

    def __init__(
        self,
        fresh_reader: Callable[[], Reader],
        writer: Writer | None = None,
        custom: Sequence[CustomRelationship] = (),
        notify: Callable[[Written], None] | None = None,
    ) -> None:
        self._fresh_reader = fresh_reader
        self._writer = writer
        self._custom = custom
        self._notify = notify

    async def run(self, statement: Statement, inputs: Inputs) -> Result:
        """Ignores `IN`: the caller runs the statement in a session for each context."""
        check_parameters([statement], inputs.parameters)
        reader = self._fresh_reader()
        program = await compile_statement(
            statement, reader, self._custom, parameters=inputs.parameters
        )
        if statement.explain:
            from kubewright.engine.execute.explain import explain

            return explain(Decision(program, reader, inputs, None))
        if statement.writes and self._writer is None:
            raise QueryError("this statement writes, and here queries only read", statement.span)
        return (await self.execute(program, inputs))[1]

    async def view(self, *, live: bool) -> View:
        return View(self._fresh_reader())

    async def commit(self, intent: Intent, reader: Reader) -> Written:
        assert self._writer and not isinstance(intent, Keep)
        if isinstance(intent, Merge):
            ref, body, sensitive = intent.ref, intent.body, intent.sensitive
            before = await read_one(reader, ref, intent.read)
            written = await self._writer.write(
                Apply(ref=ref, body=body, before=before, manager="kubewright", sensitive=sensitive)
            )
        else:
            written = await self._writer.write(intent)
        if self._notify:
            self._notify(written)
        return written


def check_parameters(statements: Sequence[Statement], parameters: Mapping[str, Any]) -> None:
    """A missing parameter is an error before anything runs, whether or not a row would need it."""
    for statement in statements:
        for written in statement.parameters:
            parameter(written, parameters)


async def query(
    text: str,
    reader: Reader,
    *,
    namespace: str = "default",
    params: Mapping[str, Any] | None = None,
) -> Result:
    """The result of one statement that only reads."""
    statements = parse(text)
    if len(statements) != 1 or statements[0].contexts:
        span = statements[-1].span if statements else Span(text, 0, 0)
        raise QueryError("expected exactly one statement, without IN", span)
    try:
        parameters = json.loads(json.dumps(dict(params or {}), allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise KubewrightError(f"parameters must be JSON values: {error}") from None
    return await Session(lambda: reader).run(statements[0], Inputs(namespace, parameters))
