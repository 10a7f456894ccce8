"""How a function is declared. The compiler, completion and the manual know only what is here."""

from collections.abc import Callable, Hashable
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

from msgspec import Struct

from kubewright.language.values.basic import TYPE_NAMES, BadValue
from kubewright.language.values.times import StatementTime
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.reader import Table
from kubewright.model.schema.types import Schema

_Body = TypeVar("_Body", bound=Callable[..., Any])

_PassedOn: TypeAlias = Literal[
    "an argument",
    "a list of arguments",
    "an element",
    "the same type",
    "a part",
    "a list of parts",
    "an object",
    "a list of objects",
    "a list of edges",
]
"""A result that is taken from the arguments, so that its fields are checked and fetched as theirs.

From "an element" on, it comes from the first argument. A part is one of the function's `parts`;
objects and edges are those of an edge or a path.
"""
ResultType: TypeAlias = type | _PassedOn
Purity: TypeAlias = Literal["pure", "clock", "random", "cluster"]


class ObjectLookup(Protocol):
    """The objects that a function may read besides its arguments. Rules track these reads too."""

    memo: dict[Hashable, Any]
    """Where a function may keep what it has worked out about them."""

    @property
    def catalog(self) -> Catalog: ...

    def table(self, resource: str, namespace: str) -> Table:
        """Holds at least the objects in this namespace."""


class Function(Struct, frozen=True, eq=False):
    """All that is known of one function. As a type, `object` means any value."""

    name: str
    parameters: dict[str, type]
    result: ResultType
    help: str
    body: Callable[..., Any]
    """Raises BadValue for input that it cannot use. An aggregate's gets a list without nulls."""
    purity: Purity = "pure"
    """Before the arguments, the body gets a StatementTime with "clock", and an ObjectLookup with
    "cluster"."""
    form: Literal["scalar", "aggregate", "null test"] = "scalar"
    """A null test is compiled as `x IS NOT NULL`, and also takes a pattern."""
    reads: Literal["content", "identity", "nothing"] = "content"
    """How much of an object that is an argument must be fetched for it."""
    parts: Callable[[Kind], list[tuple[str, ...]]] | None = None
    """The only paths that it looks at in an object that is its first argument."""
    looks_up: dict[str, list[tuple[str, ...]]] = {}
    """With "cluster": the resources that it reads, and the paths that it needs of each."""
    schema: Schema | None = None
    """The result's, so that paths into it are checked. Its fields override those of a part."""
    may_be_large: bool = False
    """Its result may dwarf its arguments, so the compiler does not try it on constants."""
    optional: int = 0
    """How many of the last parameters may be left out."""
    variadic: bool = False
    takes_null: bool = False
    """Otherwise a null argument makes the result null."""
    takes_star: bool = False
    """Of an aggregate: with `*` as its argument, the body gets the rows."""
    keeps_order: bool = False
    """Of an aggregate: its result shows the order of the rows."""
    total: Callable[[list[Any], Callable[[Any], Any], object], Any] | None = None
    """Its form `NAME{x.path}`, from a row for each `x`, the path's reader and its last key."""

    @property
    def signature(self) -> str:
        names = [*self.parameters, *["..."] * self.variadic]
        required = len(names) - self.optional
        return f"{self.name}({', '.join(names[:required] + [f'[{n}]' for n in names[required:]])})"

    def accepts(self, count: int) -> bool:
        most = len(self.parameters)
        return most - self.optional <= count and (self.variadic or count <= most)

    def call(self, context: StatementTime | ObjectLookup | None, arguments: list[Any]) -> Any:
        if not self.takes_null and any(argument is None for argument in arguments):
            return None
        for argument, wanted in zip(arguments, self.parameters.values(), strict=False):
            if wanted is not object and type(argument) is not wanted and argument is not None:
                raise BadValue(f"{self.name}() needs {TYPE_NAMES[wanted]}, not", argument)
        if self.purity in ("clock", "cluster"):
            return self.body(context, *arguments)
        return self.body(*arguments)


FUNCTIONS: dict[str, Function] = {}
"""By name in lower case, since a query may spell it in any."""

UNDECLARED = Function("", {}, object, "", lambda *_: None, variadic=True)
"""Stands in for a call that has an error, so that the rest of its statement can be checked."""


def declare(
    name: str, parameters: dict[str, type], result: ResultType, help: str, **traits: Any
) -> Callable[[_Body], _Body]:
    """Makes the decorated body callable from queries. `traits` are the other fields of Function."""

    def register(body: _Body) -> _Body:
        FUNCTIONS[name.lower()] = Function(name, parameters, result, help, body, **traits)
        return body

    return register
