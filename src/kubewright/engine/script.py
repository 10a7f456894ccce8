"""Runs a person's statements in order, for the command line, the shell and the console."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from kubewright.engine.compile.compiler import check_ahead
from kubewright.engine.execute.results import Result, merge_contexts
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.engine.user_session import SessionTarget, UserSession
from kubewright.language.syntax.statement import Statement
from kubewright.model.errors import KubewrightError

if TYPE_CHECKING:
    from kubewright.engine.tally import StatementTally, Tally

Tallies: TypeAlias = Mapping[str | None, "StatementTally"]
"""One statement's, by context. Empty if it only reads or previews."""


class ScriptRun(ABC):
    """One run of a script: `open`, then `check`, then `run`.

    A subclass says where statements run and what becomes of their results. A context is a name
    after `IN`, or None for a statement that has no `IN`.
    """

    side_by_side = False
    """Whether a statement runs in all its contexts at once, and reports each one's failure."""

    def __init__(
        self, statements: Sequence[Statement], custom: Sequence[CustomRelationship]
    ) -> None:
        self.statements = statements
        self.custom = custom
        self._targets: dict[str | None, SessionTarget] = {}

    @abstractmethod
    async def target(self, context: str | None) -> SessionTarget:
        """Asked once for each context."""

    @abstractmethod
    def show(self, statement: Statement, result: Result) -> None:
        """Gets each result before the next statement starts."""

    def session(self, target: SessionTarget, tally: "StatementTally | None") -> UserSession:
        return UserSession(target, self.custom, tally)

    async def open(self) -> None:
        """Opens every context, so that a misspelt one stops the script before it writes."""
        for statement in self.statements:
            for context in _contexts_of(statement):
                if context not in self._targets:
                    self._targets[context] = await self.target(context)

    async def check(self) -> None:
        """Raises for a typo in any statement, so that the writes before it are not made."""
        if len(self.statements) < 2:
            return  # it is checked as it runs
        for name, target in {each.name: each for each in self._targets.values()}.items():
            own = [
                statement
                for statement in self.statements
                if any(self._targets[context].name == name for context in _contexts_of(statement))
            ]
            await check_ahead(own, target.fresh_reader(), self.custom, target.inputs.parameters)

    @property
    def stores(self) -> bool:
        """Whether it may change a cluster, and so has writes to count."""
        return any(map(self._stored_in, self.statements))

    async def run(self, tally: "Tally | None") -> None:
        """A failure skips the statements that follow. `tally` then says how far the writes got."""
        tallies = [
            {context: tally.add_statement(context) for context in self._stored_in(statement)}
            if tally
            else {}
            for statement in self.statements
        ]
        for statement, own in zip(self.statements, tallies, strict=True):
            self.show(statement, await self.run_statement(statement, own))

    async def run_statement(self, statement: Statement, tallies: Tallies) -> Result:
        async def run_in(context: str | None) -> Result:
            target = self._targets[context]
            return await self.session(target, tallies.get(context)).run(statement, target.inputs)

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
        return [context for context in _contexts_of(statement) if self._targets[context].stores]


def _contexts_of(statement: Statement) -> Sequence[str | None]:
    return statement.contexts or (None,)
