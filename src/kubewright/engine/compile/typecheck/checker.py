"""The pass that gives each expression of a planned statement its type, and so checks it."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from kubewright.engine.compile.steps import Plan
from kubewright.engine.compile.typecheck import types as t
from kubewright.engine.compile.typecheck.conditions import check_comparison, check_written
from kubewright.engine.compile.typecheck.paths import Paths, PathStep
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import Span
from kubewright.language.syntax.templates import TemplatePath
from kubewright.language.values.times import Duration, Time
from kubewright.model.kinds import Catalog
from kubewright.model.limits.pacing import pace
from kubewright.model.schemas import Schema

Scope: TypeAlias = dict[str, t.Type]

_SYMMETRIC = ("=", "!=", "<", "<=", ">", ">=")
"""Whether these can ever hold does not depend on which side the field is."""
_TEMPORAL = {"datetime": Time(0), "duration": Duration(1)}


class TypeChecker:
    """Runs under `run_paced`, and raises SchemaMismatch at the first fault."""

    def __init__(
        self, plan: Plan, paths: Paths, catalog: Catalog, parameters: Mapping[str, Any]
    ) -> None:
        self.dotted_paths: dict[s.Path, list[range]] = {}
        self.dotted_templates: dict[s.Template, list[int]] = {}
        """Where dots belong to a key, as `with_keys_joined` takes them."""
        self._plan = plan
        self._paths = paths
        self._catalog = catalog
        self._parameters = parameters
        self._watched = t.nodes_of([plan.watched]) if plan.watched else t.UNKNOWN
        self._lasting: Scope = {s.SELF: self._watched} if plan.statement.has_self else {}
        self._conforming: set[tuple[t.Possibility, t.Type]] = set()

    def run(self) -> None:
        scope = dict(self._lasting)
        for clause in self._plan.statement.clauses:
            scope = self._clause(clause, scope)

    def _clause(self, clause: s.Clause, scope: Scope) -> Scope:
        match clause:
            case s.MatchClause():
                for search in self._plan.searches[clause]:
                    for step in search.steps:
                        if not step.bound or (step.node.kind and not clause.optional):
                            scope[step.slot] = t.nodes_of(step.kinds)
                self._check((*clause.chains, clause.where), scope)
            case s.UnwindClause():
                scope[clause.variable.name] = t.unwound(self._type(clause.source, scope))
            case s.WithClause():
                columns = self._projection(clause.projection, scope)
                self._check([clause.where], scope | columns)
                return self._lasting | columns
            case s.ReturnClause():
                self._projection(clause.projection, scope)
            case s.CreateClause():
                for chain in clause.chains:
                    self._create(chain, scope)
            case s.SetClause():
                for assignment in clause.assignments:
                    target = self._compared(assignment.target, scope)
                    value = self._type(assignment.value, scope) if assignment.value else t.NULL
                    self._conform(value, target, assignment.target.span.text)
        return scope

    def _projection(self, projection: s.Projection, scope: Scope) -> Scope:
        columns = {item.column: self._type(item.expr, scope) for item in projection.items}
        keys = [key.expr for key in projection.order if projection.item_for(key) is None]
        self._check(keys, scope | columns)
        self._check((projection.skip, projection.limit), scope)
        return columns

    def _create(self, chain: s.Chain, scope: Scope) -> None:
        making = self._plan.creates[chain]
        kind, stated = making.kind, making.node.properties
        for key, value in stated.entries if stated else ():
            if s.constant(key) == "apiVersion" and isinstance(written := s.constant(value), str):
                group, _, version = written.rpartition("/")
                kind = kind.at(version) if group == kind.group and version.isalnum() else kind
        self._check([making.node.kind], scope)
        if stated:
            self._conform(self._type(stated, scope), t.nodes_of([kind]), "")
        scope[making.node.slot] = t.nodes_of([kind])

    def _conform(self, value: t.Type, target: t.Type, name: str) -> None:
        """Checks the keys and constants that the query writes to a place called `name`."""
        for each in value:
            if (each, target) in self._conforming:
                continue
            self._conforming.add((each, target))
            if isinstance(each, t.Constant):
                check_written(name, target, each)
            elif isinstance(each, t.ListType):
                self._conform(each.items, t.elements(target), f"{name}[*]")
            elif isinstance(each, t.MapType):
                for key, (span, below) in each.entries.items():
                    field = self._paths.field(target, key, span, name, None)
                    self._conform(below, field, f"{name}.{key}".lstrip("."))

    def _check(self, nodes: Iterable[s.Syntax | None], scope: Scope) -> None:
        for node in filter(None, nodes):
            self._type(node, scope)

    def _type(self, node: s.Syntax, scope: Scope) -> t.Type:
        pace()
        match node:
            case s.Literal():
                return _constant(node.value, node.span)
            case s.Parameter() if node.name in self._parameters:
                return _constant(self._parameters[node.name], node.span)
            case s.Identifier():
                return scope.get(node.name, t.UNKNOWN)
            case s.Path():
                found = self._path(node, scope)
                return t.list_of(found) if node.spreads else found
            case s.Template():
                self._template(node, node.path, self._watched, node.span.text.index("$"))
            case s.ListOf():
                return t.list_of(t.union(self._type(item, scope) for item in node.items))
            case s.MapOf():
                return self._map(node, scope)
            case s.Call(name="coalesce"):
                return _branches(self._type(each, scope) for each in node.arguments)
            case s.Call(name="datetime" | "duration"):
                self._check(node.arguments, scope)
                return frozenset([t.Constant(_TEMPORAL[node.name], node.span)])
            case s.Aggregate(name="collect" | "min" | "max", argument=s.Expr() as argument):
                found = self._type(argument, scope)
                return t.list_of(found) if node.name == "collect" else found
            case s.Arithmetic():
                return _sum([self._type(each, scope) for each in node.children()], node.span)
            case s.Compare():
                self._compare(node, scope)
            case s.Case():
                return self._case(node, scope)
            case s.Comprehension():
                items = t.elements(self._type(node.source, scope))
                inner = scope | {node.variable: items}
                self._check([node.where], inner)
                if not node.quantifier:
                    return t.list_of(self._type(node.result, inner) if node.result else items)
            case _:
                self._check(node.children(), scope)
        return t.UNKNOWN

    def _path(self, path: s.Path, scope: Scope) -> t.Type:
        """With `[*]`, the type of each element."""
        start = self._type(path.base, scope)
        self._check((step for step in path.steps if isinstance(step, s.Expr)), scope)
        followed = self._paths.follow(start, list(map(_step, path.steps, path.spans)), path.span)
        if followed.keys:
            self.dotted_paths[path] = followed.keys
        return followed.types[-1]

    def _template(self, node: s.Template, path: TemplatePath, start: t.Type, begins: int) -> None:
        def span(first: int, last: int) -> Span:
            return Span(node.span.source, node.span.start + first, node.span.start + last)

        steps = [
            PathStep(each.form, each.name, span(each.start + (each.form == "field"), each.end))
            for each in path.written
        ]
        followed = self._paths.follow(start, steps, span(begins, begins))
        if dots := [path.written[n].start for run in followed.keys for n in run[1:]]:
            self.dotted_templates.setdefault(node, []).extend(dots)
        for step, found in zip(path.written, followed.types, strict=True):
            for test in step.tests:
                if test.written:
                    self._template(node, test, found, test.written[0].start - 1)

    def _map(self, node: s.MapOf, scope: Scope) -> t.Type:
        entries, computed = {}, t.NULL
        for key, value in node.entries:
            below = self._type(value, scope)
            if isinstance(key, s.Literal):
                entries[str(key.value)] = key.span, below
            else:
                computed = self._type(key, scope)
        return t.container(t.MapType(entries)) | computed

    def _compared(self, side: s.Expr, scope: Scope) -> t.Type:
        """A comparison or an assignment takes the elements of `[*]` one by one."""
        return self._path(side, scope) if isinstance(side, s.Path) else self._type(side, scope)

    def _compare(self, node: s.Compare, scope: Scope) -> None:
        left, operator = self._compared(node.left, scope), node.operator
        if operator == "IN":
            right, operator = t.elements(self._type(node.right, scope)), "="
        else:
            right = self._compared(node.right, scope)
        self._check_field(node.left, left, operator, right)
        if operator in _SYMMETRIC:
            self._check_field(node.right, right, operator, left)

    def _check_field(self, side: s.Expr, field: t.Type, operator: str, other: t.Type) -> None:
        steps = map(_step, side.steps, side.spans) if isinstance(side, s.Path) else ()
        if not isinstance(side, s.ListOf) and not any(step.form == "key" for step in steps):
            check_comparison(side.span.text, field, operator, other, self._catalog)

    def _case(self, node: s.Case, scope: Scope) -> t.Type:
        subject = self._type(node.subject, scope) if node.subject else t.UNKNOWN
        for when, _ in node.branches:
            self._check_field(node.subject or when, subject, "=", self._type(when, scope))
        results = filter(None, (*(then for _, then in node.branches), node.otherwise))
        return _branches(self._type(each, scope) for each in results)


def _step(step: s.Step, span: Span) -> PathStep:
    if isinstance(step, int | s.Wildcard):
        return PathStep("element", None, span)
    form: Any = "key" if span.source[span.start] == "[" else "field"
    return PathStep(form, step if isinstance(step, str) else None, span)


def _constant(value: Any, span: Span) -> t.Type:
    if isinstance(value, list):
        return t.list_of(
            t.union(t.UNKNOWN if type(each) is list else _constant(each, span) for each in value)
        )
    if isinstance(value, dict):
        return t.UNKNOWN
    return t.NULL if value is None else frozenset([t.Constant(value, span)])


def _branches(types: Iterable[t.Type]) -> t.Type:
    return frozenset(
        t.Constant(each.value, each.span, is_fallback=True)
        if isinstance(each, t.Constant)
        else each
        for each in t.union(types)
    )


def _sum(operands: list[t.Type], span: Span) -> t.Type:
    """Joined lists and maps keep their parts. Of other results, only a time's type is known."""
    merged = t.union(operands)
    if any(t.items_of(each) is not None for each in merged):
        return t.list_of(t.unwound(merged))
    constants = [type(each.value) for each in merged if isinstance(each, t.Constant)]
    if len(merged) == 2 and set(constants) == {Time, Duration}:
        return frozenset([t.Constant(_TEMPORAL["datetime"], span)])
    return t.union(
        t.UNKNOWN
        if isinstance(each, t.Constant) or (isinstance(each, Schema) and each.is_scalar)
        else frozenset([each])
        for each in merged
    )
