"""Which fields of which kinds a statement looks at, so that no others are decoded or cached."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias, assert_never

from kubewright.engine.relationships.links import Keys
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import SHORTHANDS
from kubewright.model.fields import Fields, merge_trees, tree_of
from kubewright.model.kinds import Kind
from kubewright.model.schema.sensitivity import sensitive_fields

Origins: TypeAlias = frozenset[tuple[Kind, Keys]]
"""The parts of objects that a value, or its elements, may be."""

Scope: TypeAlias = dict[str, Origins]

NOWHERE: Origins = frozenset()
_DEEPEST = 12
"""Below this many keys, all is kept: a decoder takes several stack frames for each."""
_MOST_ORIGINS = 4096


def whole(kinds: Iterable[Kind]) -> Origins:
    return frozenset((kind, ()) for kind in kinds)


class Usage:
    """Follows values through paths, lists and aliases until something looks inside them."""

    def __init__(
        self, watched: Kind | None, on_pattern: Callable[[s.PatternTest, Scope], None]
    ) -> None:
        self.computes_with_sensitive = False
        self._only_copying = False
        self._watched = watched
        self._on_pattern = on_pattern
        self._paths: dict[Kind, dict[bool, set[Keys]]] = defaultdict(lambda: defaultdict(set))

    def fields(self) -> dict[Kind, Fields]:
        return {
            kind: Fields(
                merge_trees(
                    tree_of(sorted(paths[True])), tree_of(sorted(paths[False]), whole=False)
                )
            )
            for kind, paths in self._paths.items()
        }

    def need(self, origins: Iterable[tuple[Kind, Keys]], *, whole: bool = True) -> None:
        """Notes that these parts must be fetched: whole, or just enough to see they are set."""
        for kind, keys in origins:
            self._paths[kind][whole or len(keys) > _DEEPEST].add(keys[:_DEEPEST])
            if whole and not self._only_copying and _holds_sensitive_value(kind, keys):
                self.computes_with_sensitive = True

    @contextmanager
    def copying(self) -> Iterator[None]:
        """Within it, what is read is only passed on: to the result, or as the value of a field."""
        self._only_copying = True
        yield
        self._only_copying = False

    def read(self, expr: s.Expr | None, scope: Scope) -> None:
        if expr:
            self.need(self.trace(expr, scope))

    def compare(self, origins: Origins) -> None:
        """For comparing, counting or sorting, an object's identity is enough."""
        self.need(origin for origin in origins if origin[1])

    def trace(self, expr: s.Expr, scope: Scope) -> Origins:
        """Notes what evaluating it looks inside, and returns what its value may be."""
        match expr:
            case s.Identifier():
                return scope.get(expr.name, NOWHERE)
            case s.Path():
                return self._path(expr, scope)
            case s.Template():
                self.need([(self._watched, expr.path.keys)] if self._watched else ())
            case s.PatternTest():
                self._on_pattern(expr, scope)
            case s.ListOf():
                return self._union(expr.items, scope)
            case s.Arithmetic():
                origins = self._union(s.operands(expr), scope)
                self.compare(origins)
                return origins
            case s.Total() if expr.function.reads == "content":
                self.read(expr.argument, scope)
            case s.Call() | s.Aggregate() | s.Total():
                return self._call(expr, scope)
            case s.IsNull():
                self.trace(expr.operand, scope)
            case s.Compare(operator="=" | "!=" | "IN"):
                sides = [self.trace(side, scope) for side in (expr.left, expr.right)]
                objects = all(side and not any(keys for _, keys in side) for side in sides)
                if not objects:
                    self.need(sides[0] | sides[1])
            case s.Case():
                for condition in (expr.subject, *(when for when, _ in expr.branches)):
                    self.read(condition, scope)
                results = (*(then for _, then in expr.branches), expr.otherwise)
                return self._union(filter(None, results), scope)
            case s.Comprehension():
                items = self.trace(expr.source, scope)
                inner = scope | {expr.variable: items}
                self.read(expr.where, inner)
                if not expr.quantifier:
                    return self.trace(expr.result, inner) if expr.result else items
            case s.Text() | s.MapOf() | s.Compare() | s.Not() | s.And() | s.Or():
                self.need(self._union(s.operands(expr), scope))
            case s.Literal() | s.Parameter():
                pass
            case _:
                assert_never(expr)
        return NOWHERE

    def _call(self, call: s.Call | s.Aggregate | s.Total, scope: Scope) -> Origins:
        function, origins = call.function, self._union(s.operands(call), scope)
        if function.reads == "content":
            self.need(origins)
        elif function.reads == "identity" or (isinstance(call, s.Aggregate) and call.distinct):
            self.compare(origins)
        return NOWHERE if isinstance(function.result, type) else origins

    def _union(self, exprs: Iterable[s.Expr], scope: Scope) -> Origins:
        origins = NOWHERE.union(*[self.trace(expr, scope) for expr in exprs])
        if len(origins) <= _MOST_ORIGINS:
            return origins
        # `[x.a, x.b] AS x` doubles them each time: keep all, and follow only the objects.
        self.need(origins)
        return frozenset(origin for origin in origins if not origin[1])

    def _path(self, path: s.Path, scope: Scope) -> Origins:
        origins = self.trace(path.base, scope)
        for step in path.steps:
            if isinstance(step, str):
                origins = frozenset(
                    (kind, (*keys, step) if keys or step not in SHORTHANDS else ("metadata", step))
                    for kind, keys in origins
                )
            elif isinstance(step, s.Expr):
                self.read(step, scope)
                self.need(origins)
            else:
                self.need(origins, whole=False)
        self.need(origins, whole=False)
        return origins


def _holds_sensitive_value(kind: Kind, keys: Keys) -> bool:
    """Whether the keys lead to a sensitive field, to a value in it, or to a map around it."""
    return any(
        keys == field.path[: len(keys)] or keys[:-1] == field.path
        for field in sensitive_fields(kind)
        if not field.write_only
    )
