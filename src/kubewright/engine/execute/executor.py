"""Carries out one statement: decide, write, and decide again while objects change under it.

Deciding reads objects and gives intents: the changes that the statement wants, one for each object.
"""

import asyncio
import random
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from kubewright.engine.compile.program import Program
from kubewright.engine.execute.decision import Decision, Inputs
from kubewright.engine.execute.intents import Intent, Keep, Merge
from kubewright.engine.execute.results import Result
from kubewright.language.values.basic import weight
from kubewright.model.changes import Delete, Patch, Written
from kubewright.model.errors import EvictionRefused, LimitExceeded, Stale
from kubewright.model.limits.container import memory_limit
from kubewright.model.limits.memory import RunMemory
from kubewright.model.limits.pacing import keep, run_paced
from kubewright.model.objects import Obj, Ref
from kubewright.model.overlay import Overlay
from kubewright.model.reader import Reader

T = TypeVar("T")

_ATTEMPTS = 10
_NAMED = 3
_FIRST_PAUSE = 0.002


class View(NamedTuple):
    """What one attempt reads through, and a rule's watched object as that reader has it."""

    reader: Reader
    watched: Obj | None = None


class Executor(ABC):
    """A subclass says where reads come from and how an intent becomes a write."""

    @abstractmethod
    async def view(self, *, live: bool) -> View:
        """With `live`, from the API server itself, not from a watch cache."""

    @abstractmethod
    async def commit(self, intent: Intent, reader: Reader) -> Written | None:
        """None if nothing needed sending. Raises Stale to have the statement decide again."""

    def needs_live_check(self, decision: Decision) -> bool:
        """Whether a decision from cached reads must be made again from live ones."""
        return False

    async def before_writes(self, decision: Decision) -> None:
        """Sees each decision that is about to be committed, and may raise to refuse it."""

    def concurrency(self, verb: type[Intent]) -> int:
        """How many such writes may be under way at once. At 1, an error stops all that follow."""
        return 1

    async def execute(self, program: Program, inputs: Inputs) -> tuple[Decision, Result]:
        # A rule parses its statements once. A query is parsed anew for each run.
        with RunMemory(
            program.statement if program.watched else program.statement.span.text
        ) as memory:
            return await self._execute(program, inputs, memory)

    async def _execute(
        self, program: Program, inputs: Inputs, memory: RunMemory
    ) -> tuple[Decision, Result]:
        progress = _WritesSoFar(memory)
        decision: Decision | None = None
        for attempt in range(_ATTEMPTS):
            if attempt > 1:  # or writers that collided would collide again
                await asyncio.sleep(random.uniform(0, _FIRST_PAUSE * 2**attempt))
            reader, watched = await self.view(live=attempt > 0)
            # Deciding again must not see this statement's own writes, or `n + 1` would add twice.
            seen = Overlay(reader, progress.originals) if progress.originals else reader
            if watched and program.watched:
                watched = progress.originals.get(Ref.to(program.watched, watched)) or watched
            decision = Decision(program, seen, inputs, watched).with_tokens_of(decision)
            await _run(decision.decide, memory)
            if attempt == 0 and self.needs_live_check(decision):
                continue
            await self.before_writes(decision)
            progress.stale = None
            progress.refused.clear()
            for (verb, _), batch in groupby(decision.intents, lambda i: (type(i), i.ref.kind)):
                intents = list(batch)
                # What follows an eviction, such as deleting the Node, may rest on it.
                if not progress.refused or all(type(i) is Delete and i.evict for i in intents):
                    await self._commit_all(intents, self.concurrency(verb), reader, progress)
            if progress.stale is None:
                break
        else:
            assert progress.stale
            raise progress.stale
        if refused := list(progress.refused.values()):
            more = f"; and {len(refused) - _NAMED:,} more" * (len(refused) > _NAMED)
            raise EvictionRefused("; ".join(map(str, refused[:_NAMED])) + more, code=429)
        shape = partial(decision.result, progress.latest)
        result = await _run(shape, memory) if program.returns else shape()
        result.written = progress.written
        return decision, result

    async def _commit_all(
        self, intents: list[Intent], concurrency: int, reader: Reader, progress: "_WritesSoFar"
    ) -> None:
        waiting = iter(intents)

        async def work() -> None:
            try:
                for intent in waiting:
                    if (intent.ref, type(intent)) not in progress.done:
                        await self._commit_one(intent, reader, progress)
            finally:
                for _ in waiting:  # after a failure, the others start nothing new
                    pass

        if concurrency == 1 or len(intents) == 1:
            return await work()
        for outcome in await asyncio.gather(
            *(work() for _ in range(concurrency)), return_exceptions=True
        ):
            if outcome is not None:
                raise outcome
        return None

    async def _commit_one(self, intent: Intent, reader: Reader, progress: "_WritesSoFar") -> None:
        ref = intent.ref
        original = intent.before if isinstance(intent, Patch | Keep | Delete) else None
        if ref in progress.latest and isinstance(intent, Patch | Keep | Delete):
            intent = replace(intent, before=progress.latest[ref])
        try:
            written = await self.commit(intent, reader)
        except Stale as error:
            progress.stale = error
            return
        except EvictionRefused as error:  # one budget must not keep the other pods in place
            progress.refused[ref] = str(error)
            return
        if written is None or written.action == "unchanged":
            return
        progress.done.add((ref, type(intent)))
        progress.written.append(written)
        if written.action == "created" or not isinstance(intent, Merge):
            progress.originals.setdefault(ref, original)
        if written.after:
            progress.latest[ref] = written.after
            if memory_limit():
                size = await _run(partial(weight, written.after))
                await keep(progress.memory, size)


async def decide_only(
    program: Program,
    reader: Reader,
    inputs: Inputs,
    watched: Obj,
    conclude: Callable[[Decision], T],
) -> T:
    """Runs a rule's statement and writes nothing. `conclude` may take long, as deciding may."""
    decision = Decision(program, reader, inputs, watched)

    def run() -> T:
        decision.decide()
        return conclude(decision)

    with RunMemory(program.statement) as memory:
        return await _run(run, memory)


class _WritesSoFar:
    """What a statement has written so far, over all its attempts."""

    def __init__(self, memory: RunMemory) -> None:
        self.memory = memory
        self.done: set[tuple[Ref, type]] = set()
        self.written: list[Written] = []
        self.originals: dict[Ref, Obj | None] = {}
        self.latest: dict[Ref, Obj] = {}
        self.stale: Stale | None = None
        self.refused: dict[Ref, str] = {}


async def _run(function: Callable[[], T], memory: RunMemory | None = None) -> T:
    try:
        return await run_paced(function, memory)
    except RecursionError:
        raise LimitExceeded("a value in this statement nests too deeply") from None
