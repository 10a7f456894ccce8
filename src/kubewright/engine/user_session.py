"""Runs a statement that a person typed, on the command line, in the shell or in the console."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from kubewright.engine.compile.program import Program
from kubewright.engine.execute.decision import Decision, Inputs
from kubewright.engine.execute.intents import Intent
from kubewright.engine.execute.results import Result
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.engine.session import Session
from kubewright.model.changes import Writer, Written
from kubewright.model.errors import KubewrightError, NotFound
from kubewright.model.overlay import Overlay
from kubewright.model.reader import Reader, Selection, Table

if TYPE_CHECKING:
    from kubewright.engine.tally import StatementTally


class SessionTarget(Struct, frozen=True, kw_only=True):
    """Where statements run, and with what: one cluster, or one set of files."""

    name: str
    """Equal for two contexts that are the same cluster."""
    inputs: Inputs
    fresh_reader: Callable[[], Reader]
    writer: Writer | None
    stores: bool
    """Whether the writer's changes are real, and not a preview's."""
    notify: Callable[[Written], None]
    file_namespaces: Collection[str] | None = None
    """The namespaces that the files' objects are in. None for a cluster."""
    require_namespaces: bool = False
    """Whether a namespace that does not exist is an error even for a read."""


class UserSession(Session):
    """For one statement. It counts the writes, and looks out for a misspelt namespace.

    A namespace is looked up only if the user named it and every read in it came back empty, so a
    query that finds its object costs no extra request. One that is missing is a notice, since a
    script may well clean up after it has gone. It is an error where the empty reads would lead
    to a write elsewhere, as in `WHERE NOT (n)->(:Pod) DELETE n`.
    """

    def __init__(
        self,
        target: SessionTarget,
        custom: Sequence[CustomRelationship],
        tally: "StatementTally | None",
    ) -> None:
        self._reads: list[tuple[Selection, Table]] = []
        reads = self._reads  # not through `self`: a cycle would keep them until a collection
        super().__init__(
            lambda: _Recording(target.fresh_reader(), reads), target.writer, custom, target.notify
        )
        self._target = target
        self._tally = tally
        self._own = ""
        self._named: set[str] = set()
        self._answers: dict[str, str | None] = {}

    async def execute(self, program: Program, inputs: Inputs) -> tuple[Decision, Result]:
        self._own = inputs.namespace
        self._named = {inputs.namespace, *program.named_namespaces} - {"", "default"}
        decision, result = await super().execute(program, inputs)
        filled = {_namespace_touched(intent) for intent in decision.intents}
        for name in self._found_empty(matched=result.matched):
            if name not in filled and (message := await self._missing(name)):
                if self._target.require_namespaces:
                    raise KubewrightError(message)
                result.notices.append(message)
        return decision, result

    async def before_writes(self, decision: Decision) -> None:
        for name in self._found_empty(matched=True) if decision.intents else ():
            is_about_it = any(_namespace_touched(intent) == name for intent in decision.intents)
            if not is_about_it and (message := await self._missing(name)):
                raise KubewrightError(message)
        if self._tally:
            self._tally.expect(decision.intents)

    async def commit(self, intent: Intent, reader: Reader) -> Written:
        write = partial(super().commit, intent, reader)
        try:
            return await (self._tally.commit(intent, write) if self._tally else write())
        except NotFound as error:
            if intent.ref.namespace and (message := await self._missing(intent.ref.namespace)):
                raise NotFound(f"{intent.ref}: {message}", code=error.code) from None
            raise

    def _found_empty(self, *, matched: bool) -> list[str]:
        is_empty: dict[str, bool] = {}
        for selection, table in self._reads:
            if (name := selection.namespace) in self._named:
                is_empty[name] = is_empty.get(name, True) and not table.all()
        # A pattern that starts at a Namespace keeps to the query's own, and may read nothing in it.
        kinds = (selection.kind.resource for selection, _ in self._reads)
        if not matched and self._own in self._named and "namespaces" in kinds:
            is_empty.setdefault(self._own, True)
        return sorted(name for name, empty in is_empty.items() if empty)

    async def _missing(self, name: str) -> str | None:
        from kubewright.engine.namespaces import missing_namespace

        if name not in self._answers:
            reader, in_files = self._target.fresh_reader(), self._target.file_namespaces
            self._answers[name] = await missing_namespace(name, reader, in_files)
        return self._answers[name]


class _Recording(Overlay):
    """Notes each table that is opened."""

    def __init__(self, base: Reader, reads: list[tuple[Selection, Table]]) -> None:
        super().__init__(base, {})
        self._reads = reads

    async def open(self, selection: Selection) -> Table:
        table = await super().open(selection)
        self._reads.append((selection, table))
        return table


def _namespace_touched(intent: Intent) -> str:
    return intent.ref.name if intent.ref.kind.resource == "namespaces" else intent.ref.namespace
