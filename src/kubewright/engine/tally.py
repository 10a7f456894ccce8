"""Counts a script's writes, so that one which stops part-way can say how far it got.

Kubernetes has no transactions. Each write is made, not made, or sent with no answer to tell.
"""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeAlias

from kubewright.engine.execute.intents import Intent, Merge
from kubewright.model.changes import Create, Patch, Written
from kubewright.model.errors import KubewrightError, Stale, Unavailable
from kubewright.model.objects import Ref

_Write: TypeAlias = tuple[Ref, type]
_NAMED = 3
_TOO_MANY_REQUESTS = 429


class Tally:
    """All the writes of one script."""

    def __init__(self) -> None:
        self.written = 0
        self.unanswered: list[str] = []
        self.more_follows = False
        """Whether statements that may write are still to come, beyond those that were added."""
        self._statements: list[StatementTally] = []

    def add_statement(self, context: str | None) -> "StatementTally":
        """For each statement that writes, and each of its contexts, before the first one runs."""
        self._statements = [each for each in self._statements if not each.is_complete]
        self._statements.append(StatementTally(self, context))
        return self._statements[-1]

    async def send(self, write: Callable[[], Awaitable[Written]]) -> Written:
        """Every write passes through here, so that a subclass can hold it back or wait for it."""
        return await write()

    @property
    def expects_writes(self) -> bool:
        return self.more_follows or bool(self._statements)

    @property
    def not_written(self) -> list[str]:
        return [name for each in self._statements for name in each.waiting()]

    @property
    def has_statements_left(self) -> bool:
        return self.more_follows or not all(each.has_decided for each in self._statements)

    @property
    def is_worth_telling(self) -> bool:
        """Not if the only write was refused, or none was decided on: the error says it all."""
        return bool(self.written or self.unanswered or len(self.not_written) > 1)

    def summary(self) -> str:
        parts = [f"{self.written:,} written"]
        if names := self.not_written:
            parts.append(f"{len(names):,} not written ({_some_of(names)})")
        if names := self.unanswered:
            parts.append(f"{len(names):,} sent with an unknown outcome ({'; '.join(names)})")
        rest = "; the remaining statements wrote nothing" * self.has_statements_left
        return ", ".join(parts) + rest


class StatementTally:
    """The writes of one statement in one cluster."""

    def __init__(self, whole: Tally, context: str | None) -> None:
        self.has_decided = False
        self._whole = whole
        self._context = context
        self._waiting: dict[_Write, None] = {}
        self._made: set[_Write] = set()

    @property
    def is_complete(self) -> bool:
        return self.has_decided and not self._waiting

    def waiting(self) -> list[str]:
        return [self._name(ref) for ref, _ in self._waiting]

    def expect(self, intents: Sequence[Intent]) -> None:
        """A statement decides again when an object changes under it, and then this replaces."""
        self.has_decided = True
        writes = ((intent.ref, type(intent)) for intent in intents)
        self._waiting = dict.fromkeys(write for write in writes if write not in self._made)

    async def commit(self, intent: Intent, write: Callable[[], Awaitable[Written]]) -> Written:
        return await self._whole.send(partial(self._counted, intent, write))

    async def _counted(self, intent: Intent, write: Callable[[], Awaitable[Written]]) -> Written:
        key = intent.ref, type(intent)
        try:
            written = await write()
        except BaseException as error:
            if not _proves_no_write(error, intent):
                self._waiting.pop(key, None)
                self._whole.unanswered.append(self._name(intent.ref))
            raise
        self._waiting.pop(key, None)
        if written.action != "unchanged":
            self._made.add(key)
            self._whole.written += 1
        return written

    def _name(self, ref: Ref) -> str:
        return f"{ref} in context {self._context}" if self._context else str(ref)


def _proves_no_write(error: BaseException, intent: Intent) -> bool:
    """Only a refusal does. After a timeout or a lost connection the server may have gone on."""
    if isinstance(error, Unavailable) and error.code != _TOO_MANY_REQUESTS:
        return False
    if isinstance(error, Stale):
        return True  # the statement decides again, and so finds out
    return isinstance(error, KubewrightError) and not _takes_two_requests(intent)


def _takes_two_requests(intent: Intent) -> bool:
    """The status is sent after the rest, which may have been stored when it is refused."""
    fields = intent.body if isinstance(intent, Create | Merge) else {}
    fields = intent.patch if isinstance(intent, Patch) else fields
    return intent.ref.kind.has_status and "status" in fields and len(fields) > 1


def _some_of(names: Sequence[str]) -> str:
    return "; ".join(names) if len(names) <= _NAMED else f"{names[0]} to {names[-1]}"
