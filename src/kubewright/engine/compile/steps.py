"""The steps that the planner makes of a statement's clauses, and that the executor runs.

A row maps each variable to its value. A step's `variables` are those that it reads, so that rows
of unconnected patterns need not be combined for it. None means that they all must be.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct, field

from kubewright.engine.relationships.kind_graph import EdgeFilter, LinksByKind
from kubewright.engine.relationships.links import Keys, Link
from kubewright.language.aggregation import Aggregator
from kubewright.language.environment import Env, Row
from kubewright.language.evaluator import Evaluator, Expression
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.values.basic import Wildcard
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj


class Hops(Struct, eq=False):
    """How an edge of variable length may lead from one node to the next."""

    least: int
    most: int
    edge: EdgeFilter
    links: LinksByKind
    """All but ownership, which any two kinds may have."""
    kinds: frozenset[Kind]
    """Those that it may pass through or end at."""
    shortest: Literal["one", "all"] | None = None
    ends_only: bool = False
    """It makes no difference by how many paths an object is reached."""


class PathSlots(NamedTuple):
    """A path's variable, and where a row keeps its nodes and edges, in the order written."""

    variable: str
    nodes: list[str]
    edges: list[str]


class JoinSide(NamedTuple):
    """One side of an equality. It has several values after a `[*]`, an IN or an any()."""

    text: str
    variables: set[str]
    values: Callable[[Row, Env], list[Any]]
    identity: Hashable
    """The same for sides that give the same for every object. None if it cannot be indexed."""


class Join(NamedTuple):
    """A condition that can hold only where one of these pairs has a value in common."""

    equalities: list[tuple[JoinSide, JoinSide]]
    """In a NodeStep, the first of a pair is about its object, and the second about earlier ones."""


class NodeStep(Struct, eq=False):
    """Finds the objects for one node of a pattern, or checks the one that the row already has."""

    span: Span
    slot: str
    """Where a row keeps its object: the variable, or a made-up name."""
    kinds: tuple[Kind, ...]
    names_kind: bool
    bound: bool
    """An earlier step has filled its slot."""
    name: Expression | None = None
    namespace: Expression | None = None
    labels: list[tuple[Expression, Expression]] = field(default_factory=list)
    varying: set[Expression] = field(default_factory=set)
    """Those of the name, namespace and label values that differ from row to row."""

    near: "NodeStep | None" = None
    """The neighbour that it is reached from. The root, where matching a chain starts, has none."""
    onward: list["NodeStep"] = field(default_factory=list)
    """The steps that are reached from it."""
    is_rightwards: bool = True
    """Whether that neighbour is written before it."""
    links: LinksByKind = field(default_factory=dict)
    """Those of a single edge from the neighbour."""
    hops: Hops | None = None
    edge_slot: str | None = None
    """Where a row keeps the edge, if the statement looks at it. Then each edge gives a row."""
    gives_list: bool = False
    """Whether that is a list of edges."""
    completes: PathSlots | None = None
    """It is the last node to be found of a path that has a variable."""
    namespace_from: "NodeStep | None" = None
    """The node whose namespace its objects will probably be in, so that they can be read ahead."""
    in_condition: bool = False
    """If no node of the pattern names a namespace, it looks in all, not just in the query's."""
    stays_in_namespace: bool = False
    """It is reached from Namespaces that the MATCH does not name, and keeps to the query's."""
    required: bool = False
    """In a MATCH that is not optional, where a rule waits for a named object that is missing."""
    unrelated: Callable[[], QueryError] | None = None
    """Where only ownership could link the two kinds: the error if no object shows that it does."""

    hints: dict[Keys, Expression] = field(default_factory=dict)
    """Fields that WHERE fixes to a constant, which the server may be able to select by."""
    joins: list[Join] = field(default_factory=list)
    checks: list[Expression] = field(default_factory=list)
    """Conditions that can be decided as soon as this node is found."""

    @property
    def new_slots(self) -> list[str]:
        own = None if self.bound else self.slot
        return list(filter(None, (own, self.edge_slot, self.completes and self.completes.variable)))

    @property
    def root(self) -> "NodeStep":
        step = self
        while step.near:
            step = step.near
        return step

    @property
    def fixed_name(self) -> str | None:
        return self.name.literal if self.name and isinstance(self.name.literal, str) else None

    @property
    def fixed_namespace(self) -> str | None:
        if written := self.namespace or (self.namespace_from and self.namespace_from.namespace):
            return written.literal if isinstance(written.literal, str) else None
        return "" if self.in_condition else None


class Search(Struct, eq=False):
    """The nodes of connected chains, in the order in which they are matched."""

    steps: list[NodeStep]
    chains: list[Span] = field(default_factory=list)
    variables: set[str] | None = None
    last_checks: list[Expression] = field(default_factory=list)
    """Conditions that may fail, and so see only complete matches."""
    last_joins: list[Expression] = field(default_factory=list)
    """Joins among those. The others see no match that one rejects, with an index or without."""

    @property
    def new_slots(self) -> list[str]:
        return [slot for step in self.steps for slot in step.new_slots]


class MatchStep(Struct, frozen=True):
    """A MATCH, with a search for each group of connected chains."""

    searches: list[Search]
    optional: bool


class UnwindStep(Struct, frozen=True):
    """An UNWIND, which makes a row for each element of a list."""

    source: Expression
    slot: str
    variables: set[str] | None


class CreateStep(Struct, frozen=True):
    """The new node of one chain of a CREATE or MERGE."""

    span: Span
    slot: str
    kind: Kind
    merge: bool
    default_name: str | None
    properties: Expression | None
    beside: Expression | None
    """The bound object that the new one is to be related to."""
    links: dict[Kind, Link]
    """By the kind of that object."""
    variables: set[str] | None
    fixed_name: str | None
    namespace: Expression | None
    """That which gives its namespace, or a map that may hold one."""
    spelt_out: Obj
    """Its map, with None for each value that is computed."""


class AssignStep(Struct, frozen=True):
    """One assignment of a SET, KEEP or OVERRIDE. With no value, it removes the field."""

    span: Span
    target: Expression
    path: list[str | int | Wildcard | Evaluator]
    value: Expression | None
    verb: Literal["SET", "KEEP", "OVERRIDE"]
    adds: bool
    """It sets each key of a map, and leaves the others."""
    variables: set[str]


class DeleteStep(Struct, frozen=True):
    """One variable of a DELETE or EVICT."""

    target: Expression
    variables: set[str]
    evict: bool


class WaitStep(Struct, frozen=True):
    """A WAIT UNTIL."""

    condition: Expression
    variables: set[str]
    """Those that it or a later clause reads."""


class ResultColumn(Struct, frozen=True, eq=False):
    """One item of a WITH or RETURN."""

    name: str
    value: Expression
    aggregates: dict[int, Aggregator]
    """Those in it. `value` finds the result of each in the group's row, under this key."""
    variable: str | None
    """The variable of a plain path, or of a COUNT{} or SUM{}."""
    is_variable: bool
    document_keys: list[str]
    """In a result by variable: its place in an object's entry, or in `aggregate`."""


class Ordering(NamedTuple):
    """One key of an ORDER BY."""

    value: Expression
    column: ResultColumn | None
    """The one that it repeats word for word."""
    descending: bool
    variables: set[str]
    is_total: bool
    """In a result by variable: it is the same for every row, and so orders nothing."""


class ProjectStep(Struct, frozen=True):
    """A WITH or RETURN."""

    columns: list[ResultColumn]
    order: list[Ordering]
    skip: Expression | None
    limit: Expression | None
    where: Expression | None
    distinct: bool
    groups: bool
    """It merges the rows that agree on every column that holds no aggregate."""
    by_variable: bool
    """It gives one list of objects for each variable, as Cyphernetes does, rather than rows."""
    independent: bool
    """It lists unconnected chains each on its own, so that an empty one leaves the others."""


class Block(NamedTuple):
    """The clauses of a statement, or of one part of a subquery."""

    clauses: Sequence["CompiledClause"]
    returns: ProjectStep | None
    imports: Sequence[str]
    keeps_imports: bool
    """Whether those stay in the rows after a WITH that does not list them."""


class SubqueryPlan(Struct, frozen=True, eq=False):
    """The parts of a subquery, with UNION between them."""

    blocks: list[Block]
    distinct: bool
    is_constant: bool
    """It gives the same for every row, and so runs once."""


class CallStep(Struct, frozen=True):
    """A CALL, which extends each row by each row of a subquery. With no columns it only writes."""

    subquery: SubqueryPlan
    columns: list[str]
    optional: bool


_WriteStep: TypeAlias = CreateStep | AssignStep | DeleteStep
ClauseStep: TypeAlias = MatchStep | UnwindStep | ProjectStep | CallStep | WaitStep | _WriteStep


class CompiledClause(NamedTuple):
    """The steps of one clause, and what its expressions match, by offset. RETURN has no steps."""

    span: Span
    steps: list[ClauseStep]
    patterns: dict[int, Search]
    subqueries: dict[int, SubqueryPlan]

    def with_nested(self) -> Iterator["CompiledClause"]:
        """Itself, and then the clauses of its subqueries, at any depth."""
        yield self
        called = (step.subquery for step in self.steps if isinstance(step, CallStep))
        for plan in (*called, *self.subqueries.values()):
            for block in plan.blocks:
                yield from (each for clause in block.clauses for each in clause.with_nested())

    @property
    def searches(self) -> list[Search]:
        own = (each for step in self.steps if isinstance(step, MatchStep) for each in step.searches)
        return [*own, *self.patterns.values()]
