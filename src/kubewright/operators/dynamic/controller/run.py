"""One run of one of a rule's queries, for one watched object."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from kubewright.engine.compile.compiler import compile_statement
from kubewright.engine.compile.program import Program
from kubewright.engine.execute.decision import MAX_ROWS, Decision, Inputs
from kubewright.engine.execute.executor import Executor, View
from kubewright.engine.execute.intents import Intent, Keep, Merge
from kubewright.language.syntax.statement import Dialect
from kubewright.model.changes import Apply, Change, Create, Delete, Patch, Writer, Written
from kubewright.model.errors import AlreadyExists, Forbidden, KubewrightError, Stale
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.objects import (
    Obj,
    Ref,
    annotations_of,
    finalizers_of,
    is_terminating,
    name_of,
    namespace_of,
    owner_reference,
    uid_of,
)
from kubewright.model.overlay import Overlay
from kubewright.model.preview import Preview
from kubewright.model.reader import Reader, read_one
from kubewright.model.values.patches import blend, leaves
from kubewright.operators.dynamic.problems import Problem, problem_from
from kubewright.operators.dynamic.rule import CompiledRule
from kubewright.operators.dynamic.state.owned_objects import with_owner
from kubewright.operators.dynamic.state.owner import key_for
from kubewright.operators.dynamic.state.ownership import Ownership
from kubewright.operators.dynamic.state.records import Records
from kubewright.operators.dynamic.triggers.base import Trigger
from kubewright.operators.dynamic.triggers.reconcile import Reconcile
from kubewright.runtime.cache.live import Reads
from kubewright.runtime.ownership.inventory import Announce
from kubewright.runtime.ownership.marks import OPERATOR_MANAGER, OWNER, NameTaken, may_prune
from kubewright.runtime.ownership.namespaces import StatedNamespaces, is_namespace
from kubewright.runtime.time_limit import time_limit

_WRITES_AT_ONCE = 16
_OWNERS = Fields.of("metadata.ownerReferences", ("metadata", "annotations", OWNER))


class RunContext(NamedTuple):
    """Where a run reads and writes: a cluster, or a preview of one."""

    cached: Reader
    live: Callable[[], Reader]
    writer: Writer
    records: Records
    finalizer_for: Callable[[Ref], Awaitable[str | None]] | None = None
    """The finalizer that a new object should carry, if it can be released later."""
    max_rows: int = MAX_ROWS
    statement_delay: float = 0
    before_prune: Callable[[], None] | None = None
    """Called once live reads have shown that `reconcile` leaves something out. It may raise."""
    announce: Announce = lambda reason, note: None

    @classmethod
    def previewing(cls, preview: Preview, cached: Reader, records: Records) -> "RunContext":
        """Its writes go to the preview, and its reads see them. `records` must be a copy."""
        return cls(preview.over(cached), preview.fresh_view, preview, records)


class _Recorder:
    """A writer that lists the writes that changed something."""

    def __init__(self, writer: Writer) -> None:
        self.written: list[Written] = []
        self._writer = writer

    async def write(self, change: Change) -> Written:
        written = await self._writer.write(change)
        if written.action != "unchanged":
            self.written.append(written)
        return written


class Run(Executor):
    """Carries out the trigger's query, statement by statement, and then prunes.

    `gone` says that `watched` is only the last that was seen of it.
    """

    def __init__(
        self,
        rule: CompiledRule,
        trigger: type[Trigger],
        watched: Obj,
        context: RunContext,
        *,
        gone: bool = False,
    ) -> None:
        self.field = trigger.field
        self._trigger = trigger
        self._reconciles = trigger.reconciles
        self._writer = _Recorder(context.writer)
        self.written = self._writer.written
        self.wake_at: int | None = None
        """The next second at which the same objects could give another decision."""
        self.notices: list[str] = []
        """What its statements had to say without failing, also if a later one failed."""
        self._rule = rule
        self._context = context
        self._watched = watched
        self._ref = Ref.to(rule.kind, watched)
        self._fields = rule.viewed_fields[trigger.field]
        self._gone = gone
        self._awaited: dict[Ref, None] = {}
        self._always_live = False
        self._is_live = False
        """Whether the decision that is being carried out read from the API server itself."""
        self._program: Program
        self._created = StatedNamespaces()
        """The Namespaces that CREATE names. Someone else's fails the run at a write into it."""
        self._merged = StatedNamespaces()
        """Those that a handler's MERGE names."""
        self._made: set[str] = set()
        """The Namespaces that a handler's MERGE has made, in this run or an earlier one."""

    @classmethod
    def for_departed(cls, rule: CompiledRule, ref: Ref, context: RunContext) -> "Run":
        """To `abandon` an object that is gone or no longer selected."""
        name = {"metadata": {"namespace": ref.namespace, "name": ref.name}}
        return cls(rule, Reconcile, name, context, gone=True)

    @cached_property
    def _ownership(self) -> Ownership:
        name, context = self._rule.target.name, self._context
        return Ownership(name, key_for(self._ref), context.records, self._writer, context.announce)

    async def run(self) -> None:
        """Raises Stale to be run again at once, or a Problem."""
        timeout = asyncio.timeout(None)
        try:
            async with time_limit(timeout, self._rule.timeout):
                with _as_problem(self.field):
                    await self._statements()
                    if self._reconciles:
                        await self._prune()
        except TimeoutError:
            if not timeout.expired():
                raise
            limit = self._rule.target.spec.timeout
            raise Problem(
                "Timeout", f"{self.field}: ran for more than {limit} (spec.timeout)"
            ) from None

    @property
    def troubles(self) -> list[Problem]:
        """What a `reconcile` waits for, and what it had to leave alone."""
        awaited = ", ".join(map(str, list(self._awaited)[:5])) if self._reconciles else ""
        waiting = [Problem("Waiting", f"waiting for {awaited}")] if awaited else []
        return waiting + list(self._ownership.owner.notes.values())

    @property
    def is_waiting(self) -> bool:
        """Whether it waits for an object to come or go. Then its prunes are not yet known."""
        return any(each.reason == "Waiting" for each in self.troubles)

    async def abandon(self) -> None:
        """Prunes all that is owned for an object, once the server confirms that it has left."""
        target, live = self._rule.target, self._context.live()
        with _as_problem(self.field):
            if target.covers(self._ref.namespace):
                current = await read_one(live, self._ref, target.selector_fields)
                if current and target.selects(current):
                    raise Stale(f"{self._ref} is watched after all")
            await self._ownership.prune(self._context.live)

    async def _statements(self) -> None:
        rule, context = self._rule, self._context
        inputs = Inputs(self._namespace(), zone=rule.zone, max_rows=context.max_rows)
        for statement in rule.queries[self.field]:
            self._program = program = rule.programs.get(statement) or await compile_statement(
                statement, context.cached, rule.custom, rule.kind, self._watched
            )
            decision, _ = await self.execute(program, inputs)
            self.notices += [each for each in decision.notices if each not in self.notices]
            self._awaited |= dict.fromkeys(decision.awaited)
            self.wake_at = min(filter(None, (self.wake_at, decision.clock.wake_at)), default=None)
            if context.statement_delay:
                await asyncio.sleep(context.statement_delay)
        if not self._reconciles:
            return
        if taken := self._ownership.objects.namespaces.taken:
            raise Problem("NameTaken", f"reconcile: {taken[0]}, and nothing is put into it")
        for failure in self._ownership.objects.failures.values():
            raise failure

    def _namespace(self) -> str:
        if (
            self._rule.kind.resource == "namespaces"
            and self._trigger.dialect is not Dialect.HANDLER
        ):
            return name_of(self._watched)
        return namespace_of(self._watched) or self._rule.target.spec.namespace or ""

    async def _prune(self) -> None:
        if self._awaited or self._gone or not self._ownership.has_surplus:
            return
        if self._always_live:
            if self._context.before_prune:
                self._context.before_prune()
            await self._ownership.prune(self._context.live)
            return
        # "No longer stated" may be the cache's lag, so the whole run is made again without it.
        self._always_live = True
        del self._ownership
        self.notices.clear()
        await self._statements()
        await self._prune()

    async def view(self, *, live: bool) -> View:
        self._is_live = live or self._always_live
        reader = self._context.live() if self._is_live else self._context.cached
        if not self._gone:
            current = await read_one(reader, self._ref, self._fields)
            if current and uid_of(current) == uid_of(self._watched):
                if not self._rule.target.selects(current) and not self._wrote_watched():
                    raise Stale(f"{self._ref} is no longer selected")
                self._watched = current
                return View(reader, current)
            if self._reconciles and not self._wrote_watched():
                raise Stale(f"{self._ref} is gone")
            self._gone = True
        # Another object may have its name by now, and this event is not about that one.
        return View(Overlay(reader, {self._ref: None}), self._watched)

    def _wrote_watched(self, action: str | None = None) -> bool:
        return any(w.change.ref == self._ref and action in (None, w.action) for w in self.written)

    def needs_live_check(self, decision: Decision) -> bool:
        if self._always_live:
            return False
        if decision.tables.missed and not self._reconciles:
            return True  # an event is handled once, so it must not miss what was just created
        deletes = [i for i in decision.intents if isinstance(i, Delete)]
        deletes = [each for each in deletes if not is_terminating(each.before)]
        if not deletes:
            return False
        program = decision.program
        about_another = program.uses_watched and any(each.ref != self._ref for each in deletes)
        return about_another or not program.deletes_rest_on_target

    def concurrency(self, verb: type[Intent]) -> int:
        return _WRITES_AT_ONCE if self._reconciles and verb in (Merge, Keep) else 1

    async def commit(self, intent: Intent, reader: Reader) -> Written | None:
        if self._gone and self._is_too_late(intent):
            return None
        if not self._may_write(intent):
            return None
        reads, statement = Reads(reader, self._is_live, self._context.live), self._program.statement
        try:
            match intent:
                case Keep():
                    read = self._read_of(intent.ref)
                    return await self._ownership.fields.keep(intent, read, reads, statement)
                case Merge() if self._reconciles:
                    return await self._ownership.objects.merge(
                        intent, self._watched, reads, statement
                    )
                case Merge() if is_namespace(intent.ref):
                    return await self._merge_namespace(intent, reader)
                case Merge():
                    return await self._merge(intent, reader)
                case Create() if is_namespace(intent.ref):
                    return await self._create_namespace(intent, reader)
                case Create():
                    return await self._create(intent, reader)
                case Patch():
                    named = Fields.of(*(path for path, _ in leaves(intent.patch) if path))
                    read = self._read_of(intent.ref) | named
                    intent = replace(intent, manager=OPERATOR_MANAGER, read=read)
            return await self._writer.write(intent)
        except Forbidden as error:
            if any(cause.reason == "NamespaceTerminating" for cause in error.causes):
                return None
            raise

    def _may_write(self, intent: Intent) -> bool:
        """Once `reconcile` has met someone else's Namespace, it only sees to those that it owns.

        Anything else, such as a ClusterRoleBinding, may have been meant for the one that it lacks.
        """
        ref = intent.ref
        self._created.check(ref)
        namespaces = self._ownership.objects.namespaces if self._reconciles else self._merged
        if self._reconciles and namespaces.taken:
            return ref.namespace in namespaces.owned or (
                is_namespace(ref) and type(intent) is Merge
            )
        namespaces.check(ref)
        return True

    def _read_of(self, ref: Ref) -> Fields:
        read = self._program.fields_of(ref.kind)
        return read | self._rule.target.selector_fields if ref == self._ref else read

    def _is_too_late(self, intent: Intent) -> bool:
        """An object that is gone is no reason to delete anything, unless that is the event."""
        expected = self._trigger.on_deletion or self._wrote_watched("deleted")
        return intent.ref == self._ref or (isinstance(intent, Delete) and not expected)

    def _owned(self, ref: Ref, body: Obj) -> Obj:
        """The body with an owner reference to the watched object, if an event handler makes it.

        Not on a deletion, when the garbage collector would take it at once. Nor in a Namespace that
        MERGE made, which stays with its contents when the watched object goes.
        """
        owns = (
            not (self._trigger.on_deletion or self._reconciles) and ref.namespace not in self._made
        )
        reference = owner_reference(self._watched, ref.namespace) if owns else None
        return with_owner(body, reference) if reference else body

    async def _create(self, intent: Create, reader: Reader) -> Written | None:
        ref = intent.ref
        if self._reconciles and await read_one(reader, ref, IDENTITY):
            return None
        body = self._owned(ref, intent.body)
        if self._context.finalizer_for and (finalizer := await self._context.finalizer_for(ref)):
            finalizers = [*finalizers_of(body), finalizer]
            body = body | {"metadata": body["metadata"] | {"finalizers": finalizers}}
        try:
            return await self._writer.write(replace(intent, body=body))
        except AlreadyExists:
            return None

    async def _create_namespace(self, intent: Create, reader: Reader) -> Written | None:
        """It is no error if it exists, but unless this rule made it, nothing may go into it."""
        ref, mark = intent.ref, self._ownership.owner.mark
        is_shared = any(
            each.kind == ref.kind and each.name == ref.name for each in self._program.writes
        )
        if is_shared or ref == self._ref or ref.name == self._ref.namespace:
            return await self._create(intent, reader)
        body = blend(intent.body, {"metadata": {"annotations": {OWNER: mark}}})
        if written := await self._create(replace(intent, body=body), reader):
            self._created.own(ref)
            return written
        with suppress(NameTaken, Forbidden), self._created.stating(ref):
            current = reader if self._reconciles else self._context.live()
            found = await read_one(current, ref, _OWNERS)
            if found is None:
                raise Stale(f"{ref} changed after it was read")
            if annotations_of(found).get(OWNER) != mark and not self._is_child(found):
                raise NameTaken(f'{ref} lacks the annotation {OWNER}: "{mark}"')
        return None

    def _is_child(self, obj: Obj) -> bool:
        owners = obj["metadata"].get("ownerReferences", ())
        return any(each["uid"] == uid_of(self._watched) for each in owners)

    async def _merge_namespace(self, intent: Merge, reader: Reader) -> Written | None:
        """A handler may label any Namespace, but fill only its own and the watched object's."""
        ref, mark, written = intent.ref, self._ownership.owner.mark, None
        with suppress(NameTaken), self._merged.stating(ref):
            before = await read_one(reader, ref, _OWNERS | intent.read)
            ours = not before or annotations_of(before).get(OWNER) == mark
            if ours:
                self._made.add(ref.name)
                body = blend(intent.body, {"metadata": {"annotations": {OWNER: mark}}})
                intent = replace(intent, body=body)
            written = await self._apply(intent, before)
            if not ours and ref != self._ref and ref.name != self._ref.namespace:
                raise NameTaken(f'{ref} lacks the annotation {OWNER}: "{mark}"')
        return written

    async def _merge(self, intent: Merge, reader: Reader) -> Written:
        """Outside `reconcile` it is a plain apply, which never adopts an object that it finds."""
        ref, body = intent.ref, intent.body
        before = await read_one(reader, ref, _OWNERS | intent.read)
        ours = not before or self._is_child(before)
        body = self._owned(ref, body) if ours and may_prune(ref.kind) else body
        return await self._apply(replace(intent, body=body), before)

    async def _apply(self, intent: Merge, before: Obj | None) -> Written:
        return await self._writer.write(
            Apply(
                ref=intent.ref,
                body=intent.body,
                before=before,
                manager=f"kubewright/{self._rule.target.name}"[:128],
                sensitive=intent.sensitive,
                read=_OWNERS | self._read_of(intent.ref),
            )
        )


@contextmanager
def _as_problem(field: str) -> Iterator[None]:
    try:
        yield
    except (Stale, Problem):
        raise
    except NameTaken as error:
        raise Problem("NameTaken", f"{field}: {error}") from error
    except KubewrightError as error:
        raise problem_from(error, field) from error
