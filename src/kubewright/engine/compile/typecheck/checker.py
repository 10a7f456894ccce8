"""The pass that gives each expression of a planned statement its type, and so checks it."""

from collections.abc import Iterable
from typing import Any, TypeAlias, assert_never

from kubewright.engine.compile.context import CompileContext
from kubewright.engine.compile.typecheck import types as t
from kubewright.engine.compile.typecheck.conditions import comparison_errors, written_errors
from kubewright.engine.compile.typecheck.paths import Paths, PathStep
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import Span
from kubewright.language.syntax.templates import TemplatePath
from kubewright.language.values.basic import Wildcard
from kubewright.language.values.times import Duration, Time
from kubewright.model.limits.pacing import pace
from kubewright.model.schema.types import Schema

Scope: TypeAlias = dict[str, t.Type]

_SYMMETRIC = ("=", "!=", "<", "<=", ">", ">=")
"""Whether these can ever hold does not depend on which side the field is."""
_TEMPORAL: dict[object, object] = {Time: Time(0), Duration: Duration(1)}
"""Of the types that functions declare for their results, those that comparisons are checked by."""


class TypeChecker:
    """Goes through one statement's clauses in order. It reads schemas, so it needs `run_paced`."""

    def __init__(self, context: CompileContext) -> None:
        self._context = context
        self._paths = Paths(context)
        self._watched = t.nodes_of([context.watched_kind]) if context.watched_kind else t.UNKNOWN
        self._constants: Scope = {
            name: frozenset([t.REQUEST]) if name == s.REQUEST else self._watched
            for name in context.tree.constants
        }
        self._conforming: set[tuple[t.Possibility, t.Type]] = set()

    def run(self) -> None:
        self._block(self._context.tree, {})
        for kind, why in self._paths.unchecked.items():
            self._context.notices.append(f"the fields of {kind} were not checked: {why}")

    def _block(self, tree: s.StatementTree, outer: Scope) -> Scope:
        """Gives the types of what it returns."""
        scope = self._constants | {name: outer.get(name, t.UNKNOWN) for name in tree.imports or ()}
        kept = dict(scope if tree.keeps_imports else self._constants)
        for clause in tree.clauses:
            scope = self._clause(clause, scope, kept)
        return scope if tree.returns else {}

    def _union(self, body: s.Union, scope: Scope) -> Scope:
        parts = [self._block(part, scope) for part in body.parts]
        return {name: t.union(each.get(name, t.NULL) for each in parts) for name in parts[0]}

    def _clause(self, clause: s.Clause, scope: Scope, kept: Scope) -> Scope:
        match clause:
            case s.MatchClause():
                for slot, kinds in self._context.bindings[clause].items():
                    scope[slot] = t.nodes_of(kinds)
                for chain in clause.chains:
                    self._bind_edges(chain, scope)
                self._check(s.operands(clause), scope)
            case s.UnwindClause():
                scope[clause.variable.name] = t.unwound(self._type(clause.source, scope))
            case s.WithClause():
                columns = self._projection(clause.projection, scope)
                self._check([clause.where], scope | columns)
                return kept | columns
            case s.ReturnClause():
                return self._projection(clause.projection, scope)
            case s.CallClause():
                scope |= self._union(clause.body, scope)
            case s.CreateClause():
                for chain in clause.chains:
                    self._create(chain, scope)
            case s.SetClause():
                for assignment in clause.assignments:
                    target = self._compared(assignment.target, scope)
                    value = self._type(assignment.value, scope) if assignment.value else t.NULL
                    self._conform(value, target, assignment.target.span.text)
            case s.WaitClause():
                self._check([clause.condition], scope)
            case s.DeleteClause():
                pass
            case _:
                assert_never(clause)
        return scope

    def _bind_edges(self, chain: s.Chain, scope: Scope) -> None:
        lists = {edge.variable for edge in chain.edges if edge.hops}
        for variable in chain.edge_variables:
            schema = t.PATH if variable is chain.variable else t.EDGE
            found = t.graph_of(schema, t.nodes_of(self._context.ends[variable]))
            scope[variable.name] = t.list_of(found) if variable in lists else found

    def _projection(self, projection: s.Projection, scope: Scope) -> Scope:
        columns = {item.column: self._type(item.expr, scope) for item in projection.items}
        keys = [key.expr for key in projection.order if projection.item_for(key) is None]
        self._check(keys, scope | columns)
        self._check((projection.skip, projection.limit), scope)
        return columns

    def _create(self, chain: s.Chain, scope: Scope) -> None:
        node = next(each for each in chain.nodes if each.kind)
        (kind,), stated = self._context.bindings[chain][node.slot], node.properties
        for key, value in stated.entries if stated else ():
            if s.constant(key) == "apiVersion" and isinstance(written := s.constant(value), str):
                group, _, version = written.rpartition("/")
                kind = kind.at(version) if group == kind.group and version.isalnum() else kind
        self._check([node.kind], scope)
        if stated:
            self._conform(self._type(stated, scope), t.nodes_of([kind]), "")
        scope[node.slot] = t.nodes_of([kind])

    def _conform(self, value: t.Type, target: t.Type, name: str) -> None:
        """Checks the keys and constants that the query writes to a place called `name`."""
        for each in value:
            if (each, target) in self._conforming:
                continue
            self._conforming.add((each, target))
            if isinstance(each, t.Constant):
                for error in written_errors(name, target, each):
                    self._context.errors.add(error)
            elif isinstance(each, t.ListType):
                self._conform(each.items, t.elements(target), f"{name}[*]")
            elif isinstance(each, t.MapType):
                for key, (span, below) in each.entries.items():
                    field = self._paths.field(target, key, span, name, None)
                    self._conform(below, field, f"{name}.{key}".lstrip("."))

    def _check(self, nodes: Iterable[s.Expr | None], scope: Scope) -> None:
        for node in filter(None, nodes):
            self._type(node, scope)

    def _type(self, node: s.Expr, scope: Scope) -> t.Type:
        pace()
        match node:
            case s.Literal():
                return _constant(node.value, node.span)
            case s.Parameter() if node.name in self._context.parameters:
                return _constant(self._context.parameters[node.name], node.span)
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
            case s.Call() | s.Aggregate():
                return self._call(node, scope)
            case s.Arithmetic():
                return _sum([self._type(each, scope) for each in s.operands(node)], node.span)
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
            case s.Reduce():
                self._check([node.initial], scope)
                items = t.elements(self._type(node.source, scope))
                self._type(node.result, scope | {node.variable: items, node.accumulator: t.UNKNOWN})
            case s.Subquery():
                returned = t.union(self._union(node.body, scope).values())
                return t.list_of(returned) if node.form == "collect" else t.UNKNOWN
            case s.Text() | s.Parameter() | s.Total() | s.PatternTest():
                self._check(s.operands(node), scope)
            case s.Not() | s.And() | s.Or() | s.IsNull():
                self._check(s.operands(node), scope)
            case _:
                assert_never(node)
        return t.UNKNOWN

    def _call(self, call: s.Call | s.Aggregate, scope: Scope) -> t.Type:
        arguments = [self._type(each, scope) for each in s.operands(call)]
        function, first = call.function, arguments[0] if arguments else t.UNKNOWN
        if function.schema and not function.parts:
            return frozenset([function.schema])
        match result := function.result:
            case "an argument":
                return _branches(arguments) if isinstance(call, s.Call) else t.union(arguments)
            case "a list of arguments":
                return t.list_of(t.union(arguments))
            case "an element":
                return _branches([t.elements(first)]) or t.UNKNOWN
            case "the same type":
                return t.list_of(items) if (items := t.elements(first)) else t.UNKNOWN
            case "a part" | "a list of parts" if function.parts:
                part = self._paths.part(first, function.parts, call.span)
                if function.schema:
                    part = frozenset(t.overridden(each, function.schema) for each in part)
                return part if result == "a part" else t.list_of(part)
            case "an object":
                return t.nodes_in(first)
            case "a list of objects":
                return t.list_of(t.nodes_in(first))
            case "a list of edges":
                return t.list_of(t.graph_of(t.EDGE, t.nodes_in(first)))
        return _constant(_TEMPORAL.get(result), call.span) or t.UNKNOWN

    def _path(self, path: s.Path, scope: Scope) -> t.Type:
        """With `[*]`, the type of each element."""
        start = self._type(path.base, scope)
        self._check((step for step in path.steps if isinstance(step, s.Expr)), scope)
        if not path.steps:
            return start
        steps = list(map(_step, path.steps, path.spans))
        followed = self._paths.follow(start, steps, path.span, path.base.span.text)
        if followed.keys:
            self._context.dotted_paths[path] = followed.keys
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
            self._context.dotted_templates.setdefault(node, []).extend(dots)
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
            catalog = self._context.catalog
            for error in comparison_errors(side.span.text, field, operator, other, catalog):
                self._context.errors.add(error)

    def _case(self, node: s.Case, scope: Scope) -> t.Type:
        subject = self._type(node.subject, scope) if node.subject else t.UNKNOWN
        for when, _ in node.branches:
            self._check_field(node.subject or when, subject, "=", self._type(when, scope))
        results = filter(None, (*(then for _, then in node.branches), node.otherwise))
        return _branches(self._type(each, scope) for each in results)


def _step(step: s.Step, span: Span) -> PathStep:
    if isinstance(step, int | Wildcard):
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
        return frozenset([t.Constant(_TEMPORAL[Time], span)])
    return t.union(
        t.UNKNOWN
        if isinstance(each, t.Constant) or (isinstance(each, Schema) and each.is_scalar)
        else frozenset([each])
        for each in merged
    )
