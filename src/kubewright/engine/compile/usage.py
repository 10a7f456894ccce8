"""Which fields of which kinds a statement looks at, so that no others are decoded or cached."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeAlias, assert_never

from kubewright.engine.relationships.links import Keys
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import SHORTHANDS
from kubewright.model.fields import IDENTITY, Fields, Tree, merge_trees, tree_of
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.schema.sensitivity import sensitive_fields

Origins: TypeAlias = frozenset[tuple[Kind, Keys]]
"""The parts of objects that a value, or its elements, may be."""

Scope: TypeAlias = dict[str, Origins]

NOWHERE: Origins = frozenset()
_DEEPEST = 12
"""Below this many keys, all is kept: a decoder takes several stack frames for each."""
_MOST_ORIGINS = 4096
_ENDS = "\n"
"""As a first key, it stands for an edge or a path that holds objects of the kind."""


def whole(kinds: Iterable[Kind]) -> Origins:
    return frozenset((kind, ()) for kind in kinds)


def ends_of(kinds: Iterable[Kind]) -> Origins:
    """An edge or a path between objects of these kinds."""
    return frozenset((kind, (_ENDS,)) for kind in kinds)


def object_kinds(origins: Origins) -> tuple[Kind, ...]:
    return tuple(sorted((kind for kind, keys in origins if not keys), key=lambda k: k.resource))


class Usage:
    """Follows values through paths, lists and aliases until something looks inside them."""

    def __init__(
        self,
        watched: Kind | None,
        catalog: Catalog,
        on_pattern: Callable[[s.PatternTest, Scope], None],
        on_subquery: Callable[[s.Subquery, Scope], Origins],
    ) -> None:
        self.looked_up: dict[Kind, None] = {}
        """The kinds that functions read by themselves."""
        self.computes_with_sensitive = False
        self._only_copying = False
        self._watched = watched
        self._catalog = catalog
        self._on_pattern = on_pattern
        self._on_subquery = on_subquery
        self._paths: dict[Kind, dict[bool, set[Keys]]] = defaultdict(lambda: defaultdict(set))

    def fields(self) -> dict[Kind, Fields]:
        return {kind: Fields(self.tree(kind)) for kind in self._paths}

    def tree(self, kind: Kind | None) -> Tree:
        """Unlike `fields`, it has a name or uid only if the statement looks at that."""
        if kind not in self._paths:
            return {}
        paths = self._paths[kind]
        return merge_trees(tree_of(sorted(paths[True])), tree_of(sorted(paths[False]), whole=False))

    def need(self, origins: Iterable[tuple[Kind, Keys]], *, whole: bool = True) -> None:
        """Notes that these parts must be fetched: whole, or just enough to see they are set."""
        for kind, keys in origins:
            if keys[:1] == (_ENDS,):
                # An edge prints only the names of its ends, but from a map they could be taken out.
                if len(keys) == 1 and whole and not self._only_copying:
                    self.need([(kind, ())])
                continue
            self._paths[kind][whole or len(keys) > _DEEPEST].add(keys[:_DEEPEST])
            if whole and not self._only_copying and _holds_sensitive_value(kind, keys):
                self.computes_with_sensitive = True

    @contextmanager
    def copying(self, only: bool = True) -> Iterator[None]:
        """Within it, what is read is only passed on: to the result, or as the value of a field."""
        outer, self._only_copying = self._only_copying, only
        yield
        self._only_copying = outer

    def holding_parts(self, origins: Origins) -> set[tuple[Kind, Keys]]:
        """The top fields around these parts. Each is read whole, since a list may be on the way."""
        tops = {
            (kind, keys[: 2 if keys[0] == "metadata" else 1])
            for kind, keys in origins
            if keys and keys[0] != _ENDS
        }
        self.need(tops)
        return tops

    def read(self, expr: s.Expr | None, scope: Scope) -> None:
        if expr:
            self.need(self.trace(expr, scope))

    def compare(self, origins: Origins) -> None:
        """For comparing, counting or sorting, an object's identity is enough."""
        self.need(origin for origin in origins if origin[1] not in ((), (_ENDS,)))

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
            case s.Subquery():
                return self._on_subquery(expr, scope)
            case s.Reduce():
                return self._reduce(expr, scope)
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
                objects = all(
                    side and {keys for _, keys in side} <= {(), (_ENDS,)} for side in sides
                )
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
        function, arguments = call.function, list(s.operands(call))
        for resource, paths in function.looks_up.items():
            if kind := self._catalog.get(resource):
                self.looked_up[kind] = None
                self.need((kind, path) for path in paths)
        if function.result != "an argument":
            for other in arguments[1:] if function.reads == "nothing" else ():
                self.read(other, scope)
            arguments = arguments[:1] if function.reads == "nothing" else arguments
        if function.parts:
            self.need(self._union(arguments[1:], scope))
            given = self._union(arguments[:1], scope)
            self.compare(given)
            kinds = object_kinds(given)
            origins = frozenset((kind, path) for kind in kinds for path in function.parts(kind))
            self.need(origins, whole=False)
        else:
            origins = self._union(arguments, scope)
        if isinstance(function.result, type):  # such as id() or ready()
            kinds = object_kinds(origins) + tuple(kind for kind, _ in origins if function.parts)
            self.need((kind, path) for kind in kinds for path in IDENTITY.paths())
        if function.result in ("an object", "a list of objects"):
            return whole(kind for kind, keys in origins if keys == (_ENDS,))
        if function.reads == "content":
            self.need(origins)
        elif function.reads == "identity" or (isinstance(call, s.Aggregate) and call.distinct):
            self.compare(origins)
        return NOWHERE if isinstance(function.result, type) else origins

    def _reduce(self, node: s.Reduce, scope: Scope) -> Origins:
        """The total may come to hold any object in reach. Any part that it holds is read whole."""
        initial, items = self.trace(node.initial, scope), self.trace(node.source, scope)
        named = (scope.get(name, NOWHERE) for name in s.variables_in(node))
        total = frozenset(
            each for each in initial.union(items, *named) if each[1] in ((), (_ENDS,))
        )
        result = self.trace(node.result, scope | {node.variable: items, node.accumulator: total})
        self.need((initial | result) - total)
        return initial | result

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
