"""The syntax tree. Nodes compare by identity, so they can key a table of facts about them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, TypeAlias, dataclass_transform

from kubewright.language.syntax.source import Span
from kubewright.language.syntax.templates import TemplatePath
from kubewright.model.limits.pacing import pace

SELF = "self"
"""The variable that holds a rule's watched object."""


class Dialect(Enum):
    """Where a statement runs, which decides what it may say."""

    QUERY = "a query"
    HANDLER = "an event handler"
    SCHEDULE = "onSchedule"
    RECONCILE = "reconcile"


@dataclass_transform(eq_default=False, field_specifiers=(field,))
class _Dataclass:
    def __init_subclass__(cls) -> None:
        # For a class with no docstring, `dataclass` would work out one, at every start.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclass(cls, eq=False, repr=False)


class Syntax(_Dataclass):
    span: Span

    def children(self) -> Iterator["Syntax"]:
        pace()
        pending = list(vars(self).values())[:0:-1]
        while pending:
            value = pending.pop()
            if isinstance(value, Syntax):
                yield value
            elif type(value) is tuple:
                pending.extend(reversed(value))

    def walk(self) -> Iterator["Syntax"]:
        """This node and all below it, in the order written."""
        pending: list[Syntax] = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(list(node.children())))


class Expr(Syntax):
    evaluator: Any = field(default=None, init=False)
    """Its compiled form, kept here by the evaluator."""


class Literal(Expr):
    value: str | int | float | bool | None


class Parameter(Expr):
    name: str


class Identifier(Expr):
    name: str


class Template(Expr):
    """`{{$.path}}` outside quotes, or one piece of a `Text`."""

    path: TemplatePath


class Text(Expr):
    """A string, or a kind or field name, with templates in it."""

    parts: tuple[str | Template, ...]
    is_name: bool


class ListOf(Expr):
    items: tuple[Expr, ...]


class MapOf(Expr):
    entries: tuple[tuple[Literal | Text, Expr], ...]


class Wildcard(Enum):
    EACH = "[*]"


Step: TypeAlias = str | int | Wildcard | Expr


class Path(Expr):
    base: Expr
    steps: tuple[Step, ...]
    spans: tuple[Span, ...] = ()
    """Where each step is written: from its `[`, or after its dot. Empty for a made-up path."""

    @property
    def spreads(self) -> bool:
        """Whether a comparison with it asks about any element."""
        return Wildcard.EACH in self.steps


class Call(Expr):
    name: str
    """In lower case."""
    arguments: tuple[Expr, ...]


class Aggregate(Expr):
    """`count(x)` and its like, over the rows of a group. No argument means `count(*)`."""

    name: str
    argument: Expr | None
    distinct: bool


class Total(Expr):
    """`COUNT{path}` or `SUM{path}`, over the distinct objects of the path's variable."""

    name: str
    variable: Identifier
    argument: Expr


class Not(Expr):
    operand: Expr


class And(Expr):
    operands: tuple[Expr, ...]


class Or(Expr):
    operands: tuple[Expr, ...]


class Compare(Expr):
    operator: str
    left: Expr
    right: Expr


class IsNull(Expr):
    """Also `= NULL`, `!= NULL` and `EXISTS(path)`."""

    operand: Expr
    negated: bool


class Arithmetic(Expr):
    first: Expr
    rest: tuple[tuple[str, Expr], ...]


class Case(Expr):
    subject: Expr | None
    branches: tuple[tuple[Expr, Expr], ...]
    otherwise: Expr | None


class Comprehension(Expr):
    """`[x IN list WHERE .. | ..]`, or with a quantifier `any(x IN list WHERE ..)`."""

    variable: str
    source: Expr
    where: Expr | None
    result: Expr | None
    quantifier: str | None


class NodePattern(Syntax):
    variable: Identifier | None
    kind: Literal | Text | None
    properties: MapOf | None

    @property
    def slot(self) -> str:
        """Where a row keeps this node's object. No query can spell an anonymous node's."""
        return self.variable.name if self.variable else f"`{self.span.start}"


class Chain(Syntax):
    nodes: tuple[NodePattern, ...]


class PatternTest(Expr):
    chain: Chain


class Item(Syntax):
    expr: Expr
    alias: str | None

    @cached_property
    def spelling(self) -> str:
        return self.expr.span.text

    @property
    def variable(self) -> str | None:
        """The variable of a plain path, or of a COUNT{} or SUM{}."""
        expr = self.expr
        if isinstance(expr, Total):
            return expr.variable.name
        if isinstance(expr, Path) and not any(isinstance(step, Expr) for step in expr.steps):
            expr = expr.base
        return expr.name if isinstance(expr, Identifier) else None

    @cached_property
    def column(self) -> str:
        if self.alias is None and isinstance(self.expr, Identifier):
            return self.expr.name
        return self.alias or self.span.text


class SortKey(Syntax):
    expr: Expr
    descending: bool


class Projection(Syntax):
    distinct: bool
    star: bool
    items: tuple[Item, ...]
    """With `*` spelled out, once the statement is checked."""
    order: tuple[SortKey, ...]
    skip: Expr | None
    limit: Expr | None
    by_variable: bool = False
    """It gives one list of objects for each variable, as Cyphernetes does, rather than rows."""
    groups: bool = False
    """It merges the rows that agree on every item that holds no aggregate."""

    def item_for(self, key: SortKey) -> int | None:
        """The position of the item that this key repeats word for word."""
        text = key.expr.span.text
        if any(item.alias == text for item in self.items):
            return None
        return next((n for n, item in enumerate(self.items) if item.spelling == text), None)


class Assignment(Syntax):
    target: Path
    value: Expr | None
    """None removes the field."""

    @property
    def variable(self) -> str:
        assert isinstance(self.target.base, Identifier)
        return self.target.base.name


class Clause(Syntax):
    pass


class MatchClause(Clause):
    optional: bool
    chains: tuple[Chain, ...]
    where: Expr | None


class UnwindClause(Clause):
    source: Expr
    variable: Identifier


class WithClause(Clause):
    projection: Projection
    where: Expr | None


class ReturnClause(Clause):
    projection: Projection


class CreateClause(Clause):
    chains: tuple[Chain, ...]
    merge: bool


class SetClause(Clause):
    """SET, REMOVE or KEEP."""

    assignments: tuple[Assignment, ...]
    keep: bool


class DeleteClause(Clause):
    variables: tuple[Identifier, ...]


class Statement(Syntax):
    explain: bool
    contexts: tuple[str, ...]
    clauses: tuple[Clause, ...]
    has_self: bool = False
    """Whether `self` is the watched object."""

    @property
    def writes(self) -> bool:
        return any(
            isinstance(clause, CreateClause | SetClause | DeleteClause) for clause in self.clauses
        )

    @property
    def returns(self) -> Projection | None:
        last = self.clauses[-1]
        return last.projection if isinstance(last, ReturnClause) else None


def conjuncts(expr: Expr | None) -> list[Expr]:
    """The conditions that must all hold, in the order written."""
    if isinstance(expr, And):
        return [each for operand in expr.operands for each in conjuncts(operand)]
    return [expr] if expr else []


def variables_in(node: Syntax) -> set[str]:
    """The variables that this piece needs from outside itself."""
    if isinstance(node, Identifier):
        return {node.name}
    names: set[str] = set()
    for child in node.children():
        inner = variables_in(child)
        if isinstance(node, Comprehension) and child is not node.source:
            inner.discard(node.variable)
        names |= inner
    return names


def constant(expr: Expr | None) -> Any:
    """A literal's value; None for anything else."""
    return expr.value if isinstance(expr, Literal) else None


def is_random(node: Syntax) -> bool:
    return any(isinstance(each, Call) and each.name == "randomtoken" for each in node.walk())


def aggregates_in(node: Syntax) -> list[Aggregate | Total]:
    return [each for each in node.walk() if isinstance(each, Aggregate | Total)]
