"""A plan: a statement with its kinds resolved, its joins ordered and its fields known."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kubewright.engine.relationships.links import Keys, Link
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import QueryError
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Kind


@dataclass(eq=False)
class NodeStep:
    """Finds one node's objects for each row, or checks the one that the row already has."""

    node: s.NodePattern
    kinds: tuple[Kind, ...]
    bound: bool
    name: s.Expr | None = None
    namespace: s.Expr | None = None
    labels: list[tuple[s.Expr, s.Expr]] = field(default_factory=list)

    near: "NodeStep | None" = None
    """The neighbour that it is reached from. The root of a chain has none."""
    onward: list["NodeStep"] = field(default_factory=list)
    """The steps that are reached from it."""
    links: dict[Kind, dict[Kind, list[Link]]] = field(default_factory=dict)
    """By the kind of the near object, then by this node's kind."""
    home: "NodeStep | None" = None
    """The root whose namespace its objects will probably be in, to fetch them ahead."""
    everywhere: bool = False
    """In a condition: a namespace that nothing names is not the query's, but any."""
    confined: bool = False
    """Reached from a Namespace that this MATCH did not name, so it stays in the query's."""
    required: bool = False
    """In a plain MATCH: a named object that is missing is waited for."""
    unproven: Callable[[], QueryError] | None = None
    """Only ownership could link these kinds. The error to raise if no object shows that it does."""

    hints: dict[Keys, s.Expr] = field(default_factory=dict)
    """Fields that WHERE fixes to a constant, which the server may be able to select by."""
    joins: list[tuple[s.Path, s.Expr]] = field(default_factory=list)
    """Fields that WHERE equates with values from earlier nodes."""
    checks: list[s.Expr] = field(default_factory=list)
    """Conditions that can be decided as soon as this node is found."""
    varying: set[s.Expr] = field(default_factory=set)
    """Those of its properties that differ from row to row."""

    @property
    def slot(self) -> str:
        return self.node.slot

    @property
    def root(self) -> "NodeStep":
        step = self
        while step.near:
            step = step.near
        return step


@dataclass(eq=False)
class Search:
    """Steps that together give rows, and the conditions left to check on each row."""

    steps: list[NodeStep]
    finally_: list[s.Expr] = field(default_factory=list)
    chains: list[s.Chain] = field(default_factory=list)
    variables: set[str] | None = None
    """All that it binds or reads. None if it must see every combination of the earlier rows."""

    @property
    def new_slots(self) -> list[str]:
        return [step.slot for step in self.steps if not step.bound]


@dataclass(eq=False)
class CreateStep:
    """One chain of a CREATE or MERGE."""

    node: s.NodePattern
    kind: Kind
    beside: s.Identifier | None = None
    links: dict[Kind, Link] = field(default_factory=dict)
    """By the kind of the object that it is made beside."""

    @property
    def fixed_name(self) -> str | None:
        """The new object's name, where the statement spells it out and no object can choose it."""
        given = _entries(self.node.properties)
        if "name" not in given and "metadata" in given:
            if not isinstance(metadata := given["metadata"], s.MapOf):
                return None
            given = _entries(metadata)
        if None in given:  # a computed key may be `name`
            return None
        if "name" in given:
            return name if isinstance(name := s.constant(given["name"]), str) else None
        return self.node.variable.name if self.node.variable and not self.beside else None


def _entries(written: s.MapOf | None) -> dict[str | None, s.Expr]:
    return {s.constant(key): value for key, value in written.entries} if written else {}


@dataclass(eq=False)
class Plan:
    statement: s.Statement
    watched: Kind | None
    searches: dict[s.MatchClause | s.PatternTest, list[Search]] = field(default_factory=dict)
    """One for each group of connected chains."""
    independent: bool = False
    """RETURN lists each group on its own. Unless it writes, an empty one leaves the others."""
    creates: dict[s.Chain, CreateStep] = field(default_factory=dict)
    fields: dict[Kind, Fields] = field(default_factory=dict)
    sensitive: bool = False
    """It touches Secret data or random tokens, so nothing may report its values."""
    uses_watched: bool = False
    notices: list[str] = field(default_factory=list)
    """What compiling it found that the user must be told."""

    def fields_of(self, kind: Kind) -> Fields:
        return self.fields.get(kind, IDENTITY)

    @property
    def steps(self) -> list[NodeStep]:
        return [step for each in self.searches.values() for search in each for step in search.steps]
