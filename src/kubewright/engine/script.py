"""Runs a person's statements in order, for the command line, the shell and the console."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from msgspec import Struct

from kubewright.engine.compile.compiler import check_ahead
from kubewright.engine.execute.results import Result, merge_contexts
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.engine.user_session import SessionTarget, UserSession
from kubewright.language.syntax.statement import Statement
from kubewright.model.errors import KubewrightError

if TYPE_CHECKING:
    from kubewright.engine.tally import StatementTally, Tally

_Step: TypeAlias = tuple[Statement, Callable[[], Awaitable[Result]]]


def contexts_in(*statements: Statement) -> list[str | None]:
    """The names after `IN`, each once. None stands for a statement that has no `IN`."""
    return list(dict.fromkeys(name for each in statements for name in each.contexts or (None,)))


class ScriptRunner(Struct, frozen=True):
    """A script, and where it runs. Call `check`, then await each of `steps` until one fails."""

    statements: Sequence[Statement]
    targets: Mapping[str | None, SessionTarget]
    """One for each of `contexts_in`, so a misspelt context has failed before anything runs."""
    custom: Sequence[CustomRelationship]
    side_by_side: bool = False
    """Whether a statement runs in all its contexts at once, and reports each one's failure."""
    session: Callable[..., UserSession] = UserSession

    async def check(self) -> None:
        """Raises for a typo in any statement, so that the writes before it are not made."""
        if len(self.statements) < 2:
            return  # it is checked as it runs
        for name, target in {each.name: each for each in self.targets.values()}.items():
            own = [
                statement
                for statement in self.statements
                if any(self.targets[context].name == name for context in contexts_in(statement))
            ]
            await check_ahead(own, target.fresh_reader(), self.custom, target.inputs.parameters)

    @property
    def stores(self) -> bool:
        """Whether it may change a cluster, and so has writes to count."""
        return any(map(self._stored_in, self.statements))

    def steps(self, tally: "Tally | None") -> list[_Step]:
        """Each statement, with what runs it. `tally` learns of them all before the first runs."""
        steps: list[_Step] = []
        for each in self.statements:
            own = (
                {name: tally.add_statement(name) for name in self._stored_in(each)} if tally else {}
            )
            steps.append((each, partial(self._run, each, own)))
        return steps

    async def _run(
        self, statement: Statement, tallies: Mapping[str | None, "StatementTally"]
    ) -> Result:
        async def run_in(context: str | None) -> Result:
            target = self.targets[context]
            session = self.session(target, self.custom, tallies.get(context))
            return await session.run(statement, target.inputs)

        contexts = statement.contexts
        if not contexts:
            return await run_in(None)
        if not self.side_by_side:
            return merge_contexts({context: await run_in(context) for context in contexts})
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

    def _stored_in(self, statement: Statement) -> list[str | None]:
        """The contexts in which its writes are real."""
        if not statement.writes or statement.explain:
            return []
        return [context for context in contexts_in(statement) if self.targets[context].stores]
