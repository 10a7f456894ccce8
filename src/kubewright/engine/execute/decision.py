"""Runs a Program's steps: it reads objects and works out the writes, but makes none."""

import weakref
from collections.abc import Container, Mapping
from datetime import UTC, tzinfo
from functools import partial
from typing import Any

from msgspec import Struct, field

from kubewright.engine.compile.program import Program
from kubewright.engine.execute.clauses import ClauseRunner, StatementRun
from kubewright.engine.execute.intents import Intent, Intents, Keep, Merge
from kubewright.engine.execute.matcher import Matcher
from kubewright.engine.execute.places import Places
from kubewright.engine.execute.results import Result, shape_result
from kubewright.engine.execute.subgraph import Subgraph
from kubewright.engine.execute.tables import Tables
from kubewright.engine.execute.waits import Stop, Waits
from kubewright.engine.execute.write_rows import WriteRows
from kubewright.language.environment import Env, Row
from kubewright.language.values.basic import TEXT_COPIES, GraphNode, weight
from kubewright.language.values.times import StatementTime
from kubewright.model.changes import Create, Patch
from kubewright.model.clock import clock
from kubewright.model.limits.container import memory_limit
from kubewright.model.limits.pacing import paced, reserve
from kubewright.model.objects import Obj, Ref
from kubewright.model.reader import Reader

MAX_ROWS = 1_000_000
_MOST_NOTICES = 100


class Inputs(Struct, frozen=True):
    """What one run of a statement is given, besides the objects that it reads."""

    namespace: str = "default"
    """Empty for all namespaces."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    zone: tzinfo = UTC
    max_rows: int = MAX_ROWS
    conceal: bool = False
    """Treat every value as secret, whatever the statement reads."""
    graph: bool = False
    """Also give `Result.graph`, which costs a note for each relationship that is followed."""
    write_rows: bool = False
    """Also fill `Decision.write_rows`."""
    written_until: int = 0
    unsettled: Container[Ref] = ()
    """These two are for a statement that waits, as `Waits` describes."""
    now: int | None = None
    """The statement's present, where several runs must agree on it."""
    old: Obj | None = None
    request: Obj | None = None
    """These two are `oldSelf` and `request`, for a policy at admission."""
    prefetch: bool = True
    """Read the kinds side by side, which only costs time where the reader has them all."""


class Decision:
    """One attempt at a statement: `decide` fills `intents`, and `result` gives what RETURN shows.

    Both wait for reads, so they must be called under `run_paced`.
    """

    def __init__(
        self, program: Program, reader: Reader, inputs: Inputs, watched: Obj | None
    ) -> None:
        self.program = program
        self.intents: list[Intent] = []
        self.clock = StatementTime(inputs.now or int(clock.now()), inputs.zone)
        self._prefetch = inputs.prefetch
        self._constants: Row = {}
        places = Places(program.written_parts)
        self._env = env = Env(
            self.clock, inputs.parameters, watched, program.sensitive or inputs.conceal
        )
        self._intents = Intents(program, env, inputs.namespace, places)
        make_node = self._intents.noting_originals(
            places.node if program.written_parts else GraphNode
        )
        if (variable := program.statement.watched_variable) and program.watched and watched:
            self._constants[variable] = make_node(program.watched, watched)
            if inputs.request:
                old = inputs.old and GraphNode(program.watched, inputs.old)
                self._constants |= program.statement.admission_variables(old, inputs.request)
        self.tables = Tables(program, reader, inputs.namespace, self._constants, env)
        self._graph = Subgraph() if inputs.graph else None
        self._matcher = Matcher(self.tables, env, inputs.max_rows, self._graph, make_node)
        self.write_rows = WriteRows() if inputs.write_rows else None
        run = StatementRun(
            self.tables,
            self._matcher,
            self._intents,
            env,
            self._constants,
            inputs.max_rows,
            self.write_rows,
        )
        # Weakly: a reference cycle would keep all that was read until a collection.
        env.graph = weakref.proxy(run)
        writes, returns = program.statement.writes, program.returns
        all_or_none = writes or not (returns and returns.independent)
        waits = None
        if program.statement.waits:
            waits = Waits(self.tables, self._intents, env, inputs.written_until, inputs.unsettled)
        self._clauses = ClauseRunner(
            run, self._constants, all_or_none=all_or_none, explains=writes, waits=waits
        )
        self._rows = self._clauses.rows

    @property
    def awaited(self) -> list[Ref]:
        """The objects that a MATCH which is not optional names, and that do not exist."""
        return list(self._matcher.awaited)

    @property
    def stop(self) -> Stop | None:
        """The WAIT UNTIL at which it ended, if it did."""
        return self._clauses.stop

    @property
    def notices(self) -> list[str]:
        """What the user must be told although the statement did not fail, one sentence each."""
        notices = [*self.program.notices, *self._env.notices]
        if (more := len(notices) - _MOST_NOTICES) > 1:
            return [*notices[:_MOST_NOTICES], f"{more:,} more notices are left out"]
        return notices

    def with_tokens_of(self, earlier: "Decision | None") -> "Decision":
        """Keeps the random tokens of an earlier attempt, some of which may be written already."""
        if earlier:
            self._env.tokens = earlier._env.tokens
        return self

    def decide(self) -> None:
        if self._prefetch:
            self.tables.prefetch()
        self._clauses.run(self.program.clauses)
        if self.program.statement.writes:
            self._matcher.check_relationships()
        self.intents = self._intents.all()
        if self.stop and not self.stop.is_false:
            # A clause after the wait may keep another value in the same field.
            self.intents = [each for each in self.intents if not isinstance(each, Keep)]
        if self.intents and memory_limit():
            reserve(TEXT_COPIES * max(weight(_sent(each)) for each in paced(self.intents)))
        if self._clauses.partial_match and self._rows.empty and not self.stop:
            outcome = "nothing more was written" if self.intents else "nothing was written"
            advice = "to act on each alone, write two statements"
            self._env.notices = {
                f"{outcome}: {self._clauses.partial_match}; {advice}": None
            } | self._env.notices

    def result(self, written: Mapping[Ref, Obj]) -> Result:
        """What RETURN gives, with these objects as they stand after the statement's writes."""
        if self.stop:
            return Result()
        if written and self.program.returns:
            for each in self._rows.sets:
                current = partial(self._as_written, written, {})
                each.rows = [{k: current(v) for k, v in row.items()} for row in paced(each.rows)]
        result = shape_result(
            self.program,
            self._rows,
            self._constants,
            self._env,
            self._graph,
            ordered=self._clauses.ordered,
        )
        self._matcher.check_relationships()  # only now, since RETURN may hold a pattern
        result.notices, result.wake_at = self.notices, self.clock.wake_at
        self._rows.clear()  # callers keep the decision while their next statement runs
        return result

    def _as_written(
        self, written: Mapping[Ref, Obj], lists: dict[int, list[Any]], value: Any
    ) -> Any:
        """`lists` holds those that are done, since many rows may share one."""
        if type(value) is GraphNode:
            return GraphNode(value.kind, written.get(value.ref, value.obj))
        if type(value) is dict:
            return self._intents.as_assigned(value)
        if type(value) is not list:
            return value
        if id(value) not in lists:
            lists[id(value)] = [self._as_written(written, lists, item) for item in paced(value)]
        return lists[id(value)]


def _sent(intent: Intent) -> Obj:
    """What its request spells out. A string that is held once may be there many times."""
    if isinstance(intent, Create | Merge):
        return intent.body
    if isinstance(intent, Patch):
        return intent.patch
    return intent.fields if isinstance(intent, Keep) else {}
