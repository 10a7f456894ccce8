"""A compiled statement: the steps to run, and all that can be told of it without running them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from kubewright.engine.compile.steps import (
    CompiledClause,
    DeleteStep,
    NodeStep,
    ProjectStep,
    Search,
    SubqueryPlan,
    UnwindStep,
)
from kubewright.language.syntax.nodes import StatementTree
from kubewright.language.syntax.statement import Statement
from kubewright.model.fields import IDENTITY, Fields, Tree
from kubewright.model.kinds import Kind
from kubewright.model.schema.sensitivity import is_sensitive, sensitive_fields

WriteVerb: TypeAlias = Literal["CREATE", "MERGE", "SET", "KEEP", "OVERRIDE", "DELETE", "EVICT"]


class KindRead(NamedTuple):
    """The objects of one kind that a node of a pattern looks among."""

    kind: Kind
    fields: Fields
    namespace: str | None
    """Empty for all namespaces. None where it is computed, or is the one that the run is in."""
    name: str | None
    """None unless the statement spells it out."""


class KindWrite(NamedTuple):
    """What a clause may do to objects of one kind. REMOVE counts as SET."""

    verb: WriteVerb
    kind: Kind
    name: str | None = None
    """A new object's, where the statement spells it out and so no other object can choose it."""


@dataclass(frozen=True, eq=False)
class Program:
    """Holds for the catalog and schemas that it was compiled against. Runs never change it."""

    statement: Statement
    watched: Kind | None
    """In a rule, the kind of `self`."""
    clauses: Sequence[CompiledClause]
    returns: ProjectStep | None
    fields: Mapping[Kind, Fields]
    """What it needs of each kind, also of one that a relationship only passes through."""
    writes: Sequence[KindWrite]
    named_namespaces: frozenset[str]
    """Those that its nodes give as a literal or a parameter."""
    computes_with_sensitive: bool
    """Whether it does more with a Secret's values than return them or write them as values."""
    written_parts: Mapping[Kind, Collection[tuple[str, ...]]]
    """The fields in which it writes through a variable that holds a map, such as a container."""
    looked_up: Sequence[Kind]
    """The kinds that its functions read by themselves."""
    plain_columns: frozenset[str]
    """The columns that cannot hold a sensitive value, even if the statement handles some."""
    watched_parts: Tree
    """All that its expressions look at of `self`, which may leave out even its name."""
    notices: Sequence[str] = ()
    """What compiling it found that the user must be told."""
    tree: StatementTree | None = None
    """For the compiler only: the statement's, with the dots of each key joined."""

    def fields_of(self, kind: Kind) -> Fields:
        return self.fields.get(kind, IDENTITY)

    @cached_property
    def all_clauses(self) -> list[CompiledClause]:
        """Those of its subqueries too."""
        return [each for clause in self.clauses for each in clause.with_nested()]

    @cached_property
    def subqueries(self) -> dict[int, SubqueryPlan]:
        """Those that stand as expressions, by their offset in the text."""
        return {at: plan for each in self.all_clauses for at, plan in each.subqueries.items()}

    @cached_property
    def patterns(self) -> dict[int, Search]:
        """The patterns that stand as conditions, by their offset in the text."""
        return {at: search for each in self.all_clauses for at, search in each.patterns.items()}

    @cached_property
    def stated_kinds(self) -> frozenset[Kind]:
        """Those of which it may make objects."""
        return frozenset(each.kind for each in self.writes if each.verb in ("CREATE", "MERGE"))

    @cached_property
    def nodes(self) -> list[NodeStep]:
        searches = (search for clause in self.all_clauses for search in clause.searches)
        return [node for search in searches for node in search.steps]

    @cached_property
    def reads(self) -> list[KindRead]:
        """Which kinds a path of variable length passes through, only a run can tell."""
        return [
            KindRead(kind, self.fields_of(kind), node.fixed_namespace, node.fixed_name)
            for node in self.nodes
            for kind in (() if node.bound else node.kinds)
        ] + [KindRead(kind, self.fields_of(kind), None, None) for kind in self.looked_up]

    @cached_property
    def kinds(self) -> frozenset[Kind]:
        """Those that it matches or writes."""
        matched = (kind for node in self.nodes for kind in node.kinds)
        return frozenset([*matched, *self.looked_up, *(write.kind for write in self.writes)])

    @property
    def matches_any_kind(self) -> bool:
        """Whether it has a node such as `()`, or a path, which a new CRD gives more to match."""
        return any(node.hops or not (node.names_kind or node.bound) for node in self.nodes)

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self.returns.columns] if self.returns else []

    @property
    def uses_clock(self) -> bool:
        """Whether the same objects may give another answer later."""
        return "clock" in self.statement.purities

    @property
    def uses_randomness(self) -> bool:
        return "random" in self.statement.purities

    @property
    def uses_watched(self) -> bool:
        return self.statement.uses_watched

    @cached_property
    def reads_other_objects(self) -> bool:
        """False if the watched object is the only one that it looks at."""
        return bool(self.looked_up) or any(node.near or not node.bound for node in self.nodes)

    @cached_property
    def deletes_rest_on_target(self) -> bool:
        """Whether each delete follows from that object alone, which its precondition covers."""
        if self.looked_up or len(self.all_clauses) > len(self.clauses):
            return False
        steps = [step for clause in self.clauses for step in clause.steps]
        if any(isinstance(step, ProjectStep | UnwindStep) for step in steps):
            return False
        found = {node.slot for node in self.nodes if not node.bound}
        deleted = {n for step in steps if isinstance(step, DeleteStep) for n in step.variables}
        alone = not found or (len(found) == 1 and found == deleted)
        return alone and not any(node.near for node in self.nodes)

    @cached_property
    def sensitive_reads(self) -> list[tuple[Kind, tuple[str, ...]]]:
        """The sensitive fields, such as a Secret's `data`, of which it reads any part."""
        return [
            (kind, field.path)
            for kind, fields in self.fields.items()
            for field in sensitive_fields(kind)
            if fields.reaches(*field.path)
        ]

    @cached_property
    def sensitive(self) -> bool:
        """Whether it handles Secret values or random tokens, so that none may be reported."""
        makes_some = any(map(is_sensitive, self.stated_kinds))
        return self.uses_randomness or bool(self.sensitive_reads) or makes_some
