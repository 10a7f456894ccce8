"""The syntax tree, which only the compiler sees. Nodes compare by identity.

`Expr` and `Clause` are closed unions, so mypy names each `match` that forgets a new member.
"""

from __future__ import annotations

import typing
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import astuple

from kubewright.language.functions.declaration import Function
from kubewright.language.syntax.source import Span
from kubewright.language.syntax.templates import TemplatePath
from kubewright.language.values.basic import Wildcard
from kubewright.model.limits.pacing import pace

SELF = "self"
"""The variable that holds a rule's watched object."""
OLD_SELF, REQUEST = "oldSelf", "request"
"""What a policy is also given at admission."""


class Syntax(Struct, eq=False):
    """A node. Its children are the nodes in its fields, also inside tuples."""

    span: Span

    def children(self) -> list[Syntax]:
        pace()
        return _nodes_in(astuple(self))

    def walk(self) -> Iterator[Syntax]:
        """This node and all below it, in the order written."""
        pending: list[Syntax] = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children())


def _nodes_in(values: tuple[Any, ...]) -> list[Syntax]:
    found = []
    for value in values:
        if type(value) is tuple:
            found += _nodes_in(value)
        elif isinstance(value, Syntax):
            found.append(value)
    return found


class Literal(Syntax):
    value: str | int | float | bool | None


class Parameter(Syntax):
    name: str


class Identifier(Syntax):
    name: str


class Template(Syntax):
    """`{{$.path}}` outside quotes, or one piece of a `Text`."""

    path: TemplatePath


class Text(Syntax):
    """A string, or a kind or field name, with templates in it."""

    parts: tuple[str | Template, ...]
    is_name: bool


class ListOf(Syntax):
    items: tuple[Expr, ...]


class MapOf(Syntax):
    entries: tuple[tuple[Literal | Text, Expr], ...]


class Path(Syntax):
    base: Expr
    steps: tuple[Step, ...]
    spans: tuple[Span, ...] = ()
    """Where each step is written: from its `[`, or after its dot. Empty for a made-up path."""

    @property
    def spreads(self) -> bool:
        """Whether a comparison with it asks about any element."""
        return Wildcard.EACH in self.steps


class Call(Syntax):
    function: Function
    arguments: tuple[Expr, ...]


class Aggregate(Syntax):
    """`count(x)` and its like, over the rows of a group. No argument means `count(*)`."""

    function: Function
    argument: Expr | None
    distinct: bool
    options: tuple[Expr, ...] = ()
    """Its further arguments, such as a percentile."""


class Total(Syntax):
    """`COUNT{path}` or `SUM{path}`, over the distinct objects of the path's variable."""

    function: Function
    variable: Identifier
    argument: Expr


class Not(Syntax):
    operand: Expr


class And(Syntax):
    operands: tuple[Expr, ...]


class Or(Syntax):
    operands: tuple[Expr, ...]


class Compare(Syntax):
    operator: str
    left: Expr
    right: Expr


class IsNull(Syntax):
    """Also `= NULL`, `!= NULL` and `EXISTS(path)`."""

    operand: Expr
    negated: bool


class Arithmetic(Syntax):
    first: Expr
    rest: tuple[tuple[str, Expr], ...]


class Case(Syntax):
    subject: Expr | None
    branches: tuple[tuple[Expr, Expr], ...]
    otherwise: Expr | None


class Comprehension(Syntax):
    """`[x IN list WHERE .. | ..]`, or with a quantifier `any(x IN list WHERE ..)`."""

    variable: str
    source: Expr
    where: Expr | None
    result: Expr | None
    quantifier: str | None


class Reduce(Syntax):
    """`reduce(total = initial, x IN list | result)`."""

    accumulator: str
    initial: Expr
    variable: str
    source: Expr
    result: Expr


class NodePattern(Syntax):
    variable: Identifier | None
    kinds: tuple[Literal | Text, ...]
    properties: MapOf | None
    is_any_kind: bool = False
    """Once the statement is checked: it has no kind, and its variable gets none elsewhere."""

    @property
    def kind(self) -> Literal | Text | None:
        return self.kinds[0] if self.kinds else None

    @property
    def slot(self) -> str:
        """Where a row keeps this node's object. No query can spell an anonymous node's."""
        return self.variable.name if self.variable else f"\n{self.span.start}"


class EdgePattern(Syntax):
    variable: Identifier | None
    """None, once the statement is checked, if nothing reads it."""
    types: tuple[Literal, ...]
    """As written. Once the statement is checked, only those that Kubewright defines."""
    direction: int
    """1 if it points to the right, -1 if to the left, and 0 for either."""
    hops: tuple[int, int] | None
    """The least and the most edges of a `*`."""
    has_map: bool = False

    @property
    def slot(self) -> str:
        return self.variable.name if self.variable else f"\n{self.span.start}"


class Chain(Syntax):
    nodes: tuple[NodePattern, ...]
    edges: tuple[EdgePattern, ...] = ()
    variable: Identifier | None = None
    """That of the whole path."""
    shortest: typing.Literal["one", "all"] | None = None

    @property
    def edge_variables(self) -> list[Identifier]:
        """Those of its edges, and its own."""
        return list(filter(None, (*(edge.variable for edge in self.edges), self.variable)))


class PatternTest(Syntax):
    """A pattern as a condition. `x:Pod` is one with a single node."""

    chain: Chain


class Union(Syntax):
    """The body of a subquery: one or more statements, with UNION between them."""

    parts: tuple[StatementTree, ...]
    distinct: bool


class Subquery(Syntax):
    """`EXISTS { }`, `COUNT { }` or `COLLECT { }`. A pattern comprehension is one of the last."""

    form: typing.Literal["exists", "count", "collect"]
    body: Union


class Item(Syntax, dict=True):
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
    adds: bool = False
    """It is a `+=`, which sets each key of a map."""

    @property
    def variable(self) -> str:
        assert isinstance(self.target.base, Identifier)
        return self.target.base.name


class MatchClause(Syntax):
    optional: bool
    chains: tuple[Chain, ...]
    where: Expr | None


class UnwindClause(Syntax):
    source: Expr
    variable: Identifier


class WithClause(Syntax):
    projection: Projection
    where: Expr | None


class ReturnClause(Syntax):
    projection: Projection


class CreateClause(Syntax):
    chains: tuple[Chain, ...]
    merge: bool


class SetClause(Syntax):
    """REMOVE counts as SET."""

    assignments: tuple[Assignment, ...]
    verb: typing.Literal["SET", "KEEP", "OVERRIDE"] = "SET"


class WaitClause(Syntax):
    condition: Expr


class DeleteClause(Syntax):
    variables: tuple[Identifier, ...]
    evict: bool = False


class CallClause(Syntax):
    """`CALL { }`. A statement with UNION is one of these, and then `RETURN *`."""

    body: Union
    optional: bool = False
    imported: tuple[Identifier, ...] | typing.Literal["*"] | None = None
    """What `CALL (a, b) { }` lists. With None, each part imports by its first WITH."""
    is_whole_statement: bool = False

    @property
    def columns(self) -> list[str]:
        returns = self.body.parts[0].returns
        return [item.column for item in returns.items] if returns else []


class StatementTree(Syntax):
    explain: bool
    contexts: tuple[str, ...]
    clauses: tuple[Clause, ...]
    constants: tuple[str, ...] = ()
    """The variables that a rule gives it, which are the same in every row."""
    can_be_planned: bool = True
    """False after an error that leaves unclear what its variables stand for."""
    imports: tuple[str, ...] | None = None
    """In a subquery: the outer variables that it sees. None in a whole statement."""
    keeps_imports: bool = True
    """Whether they stay visible after a WITH that does not list them."""
    notices: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def has_self(self) -> bool:
        """Whether `self` is the watched object."""
        return SELF in self.constants

    @property
    def writes(self) -> bool:
        return any(
            isinstance(clause, _Write)
            or (isinstance(clause, CallClause) and any(part.writes for part in clause.body.parts))
            for clause in self.clauses
        )

    @property
    def returns(self) -> Projection | None:
        last = self.clauses[-1]
        return last.projection if isinstance(last, ReturnClause) else None


_Leaf: TypeAlias = Literal | Parameter | Identifier | Template
_Value: TypeAlias = Text | ListOf | MapOf | Path | Arithmetic | Case | Comprehension | Reduce
_Condition: TypeAlias = Not | And | Or | Compare | IsNull | PatternTest
Expr: TypeAlias = _Leaf | _Value | _Condition | Call | Aggregate | Total | Subquery
Step: TypeAlias = str | int | Wildcard | Expr
_Write: TypeAlias = CreateClause | SetClause | DeleteClause
_Rows: TypeAlias = MatchClause | UnwindClause | WithClause | ReturnClause | CallClause
Clause: TypeAlias = _Rows | _Write | WaitClause


def operands(node: Syntax) -> Iterator[Expr]:
    """The outermost expressions below this node, but none in a subquery."""
    for child in () if isinstance(node, Union) else node.children():
        yield from [child] if isinstance(child, Expr) else operands(child)


def conjuncts(expr: Expr | None) -> list[Expr]:
    """The conditions that must all hold, in the order written."""
    if isinstance(expr, And):
        return [each for operand in expr.operands for each in conjuncts(operand)]
    return [expr] if expr else []


def variables_in(node: Syntax) -> set[str]:
    """The variables that this piece needs from outside itself."""
    if isinstance(node, Identifier):
        return {node.name}
    if isinstance(node, Union):
        return {name for part in node.parts for name in part.imports or ()}
    names: set[str] = set()
    for child in node.children():
        names |= variables_in(child) - bound_for(node, child)
    return names


def bound_for(node: Syntax, child: Syntax) -> set[str]:
    """The variables that an expression itself gives to one of its parts."""
    if isinstance(node, Comprehension) and child is not node.source:
        return own_variables(node)
    return own_variables(node) if isinstance(node, Reduce) and child is node.result else set()


def own_variables(node: Comprehension | Reduce) -> set[str]:
    return {node.variable, node.accumulator} if isinstance(node, Reduce) else {node.variable}


def constant(expr: Expr | None) -> Any:
    """A literal's value; None for anything else."""
    return expr.value if isinstance(expr, Literal) else None


def is_random(node: Syntax) -> bool:
    return any(isinstance(each, Call) and each.function.purity == "random" for each in node.walk())


def reads_objects(node: Syntax) -> bool:
    """Whether it reads objects that no variable holds, and so is no constant."""
    return any(
        isinstance(each, Subquery) or (isinstance(each, Call) and each.function.purity == "cluster")
        for each in node.walk()
    )


def aggregates_in(node: Syntax) -> list[Aggregate | Total]:
    """Not those of a subquery, which are over its own rows."""
    if isinstance(node, Aggregate | Total):
        return [node]
    return [each for operand in operands(node) for each in aggregates_in(operand)]
