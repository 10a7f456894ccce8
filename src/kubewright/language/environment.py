"""What an expression is evaluated with, and how it tells of a value that it cannot use."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Protocol, TypeAlias

from msgspec import Struct, field

from kubewright.language import messages as m
from kubewright.language.functions.declaration import ObjectLookup
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import QueryError, Span, parameter_name
from kubewright.language.values.basic import BadValue, GraphNode
from kubewright.language.values.comparisons import Members, misread
from kubewright.language.values.times import StatementTime
from kubewright.model.errors import did_you_mean
from kubewright.model.objects import Obj

Row: TypeAlias = dict[Any, Any]
"""Values by variable name. A group's row also holds each aggregate's, under its offset."""


class GraphAccess(Protocol):
    """The parts of an expression that read objects. Each is known by where it is written."""

    @property
    def objects(self) -> ObjectLookup: ...

    def exists(self, pattern: Span, row: Row) -> bool | None:
        """Whether the pattern has a match."""

    def subquery(self, written: Span, row: Row) -> list[list[Any]]:
        """The cells of each row that it gives."""


class Env(Struct):
    """What an expression can reach besides its row."""

    clock: StatementTime
    parameters: Mapping[str, Any] = field(default_factory=dict)
    watched: Obj | None = None
    conceal: bool = False
    """Errors name types, never values."""
    graph: GraphAccess | None = None
    """None where only constants and plain paths are evaluated."""
    tokens: dict[Hashable, Any] = field(default_factory=dict)
    """What randomToken() gave to each row. Deciding again with these gives each the same."""
    draws: Counter[Hashable] = field(default_factory=Counter)
    members: dict[s.Compare, Members] = field(default_factory=lambda: defaultdict(Members))
    notices: dict[str, None] = field(default_factory=dict)
    """What the user must be told although nothing failed, in order and each once."""

    def graph_for(self, span: Span) -> GraphAccess:
        if self.graph is None:
            raise QueryError("nothing can be read here", span)
        return self.graph


def parameter(written: Span, values: Mapping[str, Any]) -> Any:
    """The value of the `$name` that is written there."""
    name = parameter_name(written)
    if name not in values:
        raise QueryError(m.MISSING_PARAMETER.format(name, did_you_mean(name, values)), written)
    return values[name]


def located(error: BadValue, span: Span, env: Env) -> QueryError:
    return QueryError(error.describe(conceal=env.conceal), span)


def about_objects(text: str, variables: Iterable[str], row: Row) -> str:
    """The text, after the names of the objects that these variables hold."""
    read = [row.get(name) for name in sorted(variables)]
    # An alias or an element of a list does not say which object it came from.
    objects = [each for each in read if type(each) is GraphNode] or [
        each for each in row.values() if read and type(each) is GraphNode
    ]
    return f"{', '.join(str(each.ref) for each in objects)}: {text}" if objects else text


def report_misread(node: s.Compare, a: Any, b: Any, row: Row, env: Env) -> None:
    """An expiry date with a typo never comes, so its object is named. Its text may be secret."""
    for side, value, other in ((node.left, a, b), (node.right, b, a)):
        if wanted := misread(value, other, env.clock):
            text = f"{' '.join(side.span.text.split())} is not {wanted}, so it does not compare"
            env.notices[about_objects(text, _named_in(side), row)] = None


def failed_call(call: s.Call, error: BadValue, row: Row, env: Env) -> QueryError:
    """Names the object whose value a function could not use."""
    text = error.describe(conceal=env.conceal)
    return QueryError(about_objects(text, _named_in(call), row), call.span)


def _named_in(node: s.Expr) -> set[str]:
    is_templated = any(isinstance(each, s.Template) for each in node.walk())
    return s.variables_in(node) | ({s.SELF} if is_templated else set())
