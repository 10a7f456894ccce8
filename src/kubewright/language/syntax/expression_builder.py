"""Builds expressions: one method for each of their rules in the grammar.

Forms that others can stand for, such as a slice or a map projection, become those here.
"""

from functools import reduce
from typing import Any

from msgspec.structs import replace

from kubewright.language import messages as m
from kubewright.language.functions.collections import SLICE
from kubewright.language.functions.declaration import FUNCTIONS, UNDECLARED
from kubewright.language.functions.scalars import XOR
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.lalr import QueryToken
from kubewright.language.syntax.source import QueryError, Span, parameter_name
from kubewright.language.syntax.token_builder import TokenBuilder, only_variable
from kubewright.language.values.basic import MAX_INTEGER, Wildcard


class ExpressionBuilder(TokenBuilder):
    def _or_(self, span: Span, *operands: s.Expr) -> s.Expr:
        return s.Or(span, operands) if len(operands) > 1 else operands[0]

    def _and_(self, span: Span, *operands: s.Expr) -> s.Expr:
        return s.And(span, operands) if len(operands) > 1 else operands[0]

    _where = _and_

    def _xor(self, span: Span, *operands: s.Expr) -> s.Expr:
        return reduce(lambda left, right: s.Call(span, XOR, (left, right)), operands)

    def _not_(self, span: Span, operand: s.Expr) -> s.Not:
        return s.Not(span, operand)

    def _comparison(self, span: Span, *parts: Any) -> Any:
        tests: list[s.Expr] = []
        for left, token, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
            operator = "!=" if token == "<>" else str(token)
            own = span if len(parts) == 3 else Span(span.source, left.span.start, right.span.end)
            if operator in ("=", "!=") and (is_null(left) or is_null(right)):
                tests.append(s.IsNull(own, right if is_null(left) else left, operator == "!="))
            else:
                tests.append(s.Compare(own, operator, left, right))
        return self._and_(span, *tests) if tests else parts[0]

    def _is_null(self, span: Span, operand: s.Expr, negated: Any) -> s.IsNull:
        return s.IsNull(span, operand, bool(negated))

    def _matches(self, span: Span, left: s.Expr, _: QueryToken, right: s.Expr) -> s.Compare:
        return s.Compare(span, "=~", left, right)

    def _contains(self, span: Span, left: s.Expr, right: s.Expr) -> s.Compare:
        return s.Compare(span, "CONTAINS", left, right)

    def _starts_with(self, span: Span, left: s.Expr, right: s.Expr) -> s.Compare:
        return s.Compare(span, "STARTS WITH", left, right)

    def _ends_with(self, span: Span, left: s.Expr, right: s.Expr) -> s.Compare:
        return s.Compare(span, "ENDS WITH", left, right)

    def _in_(self, span: Span, left: s.Expr, right: s.Expr) -> s.Compare:
        return s.Compare(span, "IN", left, right)

    def _arithmetic(self, span: Span, first: s.Expr, *rest: Any) -> s.Expr:
        if not rest:
            return first
        return s.Arithmetic(span, first, tuple(zip(map(str, rest[::2]), rest[1::2], strict=True)))

    def _signed(self, span: Span, sign: QueryToken, operand: s.Expr) -> s.Expr:
        value, factor = s.constant(operand), int(f"{sign}1")
        if type(value) in (int, float):
            return s.Literal(span, factor * value)
        return s.Arithmetic(span, operand, (("*", s.Literal(span, factor)),))

    def _slice(self, span: Span, start: s.Expr | None, end: s.Expr | None) -> s.Call:
        """`_path` puts the list in front of these arguments."""
        return s.Call(
            span, SLICE, (start or s.Literal(span, 0), end or s.Literal(span, MAX_INTEGER))
        )

    def _path(self, span: Span, base: s.Expr, *steps: Any) -> s.Expr:
        pending: list[Any] = []
        for step in steps:
            if isinstance(step, s.Call):
                whole = self._steps(span._replace(end=step.span.start), base, pending)
                base = s.Call(span._replace(end=step.span.end), SLICE, (whole, *step.arguments))
                pending = []
            else:
                pending.append(step)
        return self._steps(span, base, pending)

    def _steps(self, span: Span, base: s.Expr, steps: list[Any]) -> s.Expr:
        if not steps:
            return base
        placed = [self._field(step) if type(step) is QueryToken else step for step in steps]
        if isinstance(base, s.Path) and not base.spreads:  # `(p.a).b` is `p.a.b`
            placed[:0] = zip(base.steps, base.spans, strict=True)
            base = base.base
        return s.Path(span, base, *zip(*placed, strict=True))

    def _field(self, token: QueryToken) -> tuple[s.Step, Span]:
        name = self._name(self._span(token))
        return s.constant(name) or name, name.span

    def _wildcard(self, span: Span, _: QueryToken) -> tuple[s.Step, Span]:
        return Wildcard.EACH, span

    def _subscript(self, span: Span, key: s.Expr) -> tuple[s.Step, Span]:
        value = s.constant(key)
        step: s.Step = value if type(value) in (int, str) else key
        return step, span

    def _true(self, span: Span) -> s.Literal:
        return s.Literal(span, True)

    def _false(self, span: Span) -> s.Literal:
        return s.Literal(span, False)

    def _null(self, span: Span) -> s.Literal:
        return s.Literal(span, None)

    def _parameter(self, span: Span, token: QueryToken) -> s.Parameter:
        return s.Parameter(span, parameter_name(span))

    def _list(self, span: Span, *items: s.Expr) -> s.ListOf:
        return s.ListOf(span, items)

    def _map(self, span: Span, *entries: Any) -> s.MapOf:
        return s.MapOf(span, entries)

    def _group(self, span: Span, inner: s.Expr) -> s.Expr:
        return inner

    def _call(self, span: Span, token: QueryToken, distinct: Any, *arguments: Any) -> s.Expr:
        function = FUNCTIONS.get(token.lower(), UNDECLARED)
        star = bool(arguments) and isinstance(arguments[0], QueryToken)
        if star and (distinct or not function.takes_star):
            return self._invalid(m.misplaced_star(), span)
        if distinct and function.form != "aggregate":
            return self._invalid(m.misplaced_distinct(), span)
        if function.name == "size" and [type(each) for each in arguments] == [s.PatternTest]:
            return subquery_of(span, "count", (arguments[0].chain,), None, None)
        if function.form == "scalar":
            return s.Call(span, function, arguments)
        if not function.accepts(len(arguments)):
            return self._invalid(m.argument_count(token, function), span)
        if function.form == "aggregate":
            first = None if star else arguments[0]
            return s.Aggregate(span, function, first, bool(distinct), arguments[1:])
        if isinstance(arguments[0], s.PatternTest):
            return arguments[0]
        return s.IsNull(span, arguments[0], negated=True)

    def _total(self, span: Span, name: QueryToken, argument: s.Expr) -> s.Expr:
        base = argument.base if isinstance(argument, s.Path) else argument
        if not isinstance(base, s.Identifier):
            message = m.TOTAL_NEEDS_PATH.format(name.upper(), name.lower())
            return self._invalid(message, argument.span)
        return s.Total(span, FUNCTIONS[name.lower()], base, argument)

    def _quantifier(
        self, span: Span, word: QueryToken, name: QueryToken, source: Any, where: Any
    ) -> s.Expr:
        return s.Comprehension(span, self._declared(name).name, source, where, None, word.lower())

    def _comprehension(
        self, span: Span, name: QueryToken, source: s.Expr, where: Any, result: Any
    ) -> s.Expr:
        return s.Comprehension(span, self._declared(name).name, source, where, result, None)

    def _list_after_in(
        self, span: Span, name: QueryToken, first: s.Expr, *others: s.Expr
    ) -> s.Expr:
        """`[x IN a, b]` begins as a comprehension does."""
        try:
            return s.ListOf(span, (_tested_in(span, self._declared(name), first), *others))
        except RecursionError:  # sizes are checked only once the tree is built
            raise QueryError(m.TOO_DEEP.format(100), first.span) from None

    def _reduce(
        self, span: Span, _: QueryToken, total: QueryToken, __: QueryToken, *rest: Any
    ) -> s.Reduce:
        initial, name, source, result = rest
        names = self._declared(total).name, self._declared(name).name
        return s.Reduce(span, names[0], initial, names[1], source, result)

    def _selected(self, span: Span, part: Any) -> tuple[Span, Any]:
        return span, part

    def _map_projection(self, span: Span, variable: s.Expr, *selected: tuple[Span, Any]) -> s.Expr:
        base, entries, has_all = only_variable(variable), [], False
        for written, part in selected:
            if type(part) is tuple:
                entries.append(part)
            elif not isinstance(part, QueryToken):
                entries.append((part, s.Identifier(written, s.constant(part) or written.text)))
            elif part.type == "STAR":
                has_all = True
            else:
                entries.append((self._name(self._span(part)), self._steps(written, base, [part])))
        made: s.Expr = s.MapOf(span, tuple(entries))
        if has_all:
            made = s.Arithmetic(
                span, s.Call(span, FUNCTIONS["properties"], (base,)), (("+", made),)
            )
        return s.Case(span, None, ((s.IsNull(base.span, base, negated=True), made),), None)

    def _pattern_test(self, span: Span, chain: s.Chain) -> s.PatternTest:
        return s.PatternTest(span, chain)

    def _has_kind(self, span: Span, variable: s.Expr, kind: s.Literal | s.Text) -> s.PatternTest:
        node = s.NodePattern(span, only_variable(variable), (kind,), None)
        return s.PatternTest(span, s.Chain(span, (node,)))

    def _subquery(self, span: Span, word: QueryToken, body: s.Union) -> s.Subquery:
        form: Any = word.lower()
        return s.Subquery(span, form, body)

    def _pattern_subquery(
        self, span: Span, word: QueryToken, chains: Any, where: Any
    ) -> s.Subquery:
        return subquery_of(span, word.lower(), chains, where, None)

    def _pattern_comprehension(self, span: Span, chain: Any, where: Any, result: Any) -> s.Subquery:
        return subquery_of(span, "collect", (chain,), where, result)

    def _shortest_paths(self, span: Span, chain: s.Chain) -> s.Expr:
        path = s.Identifier(span, f"\n{span.start}")
        paths = subquery_of(span, "collect", (replace(chain, variable=path),), None, path)
        return paths if chain.shortest == "all" else s.Call(span, FUNCTIONS["head"], (paths,))

    def _case(self, span: Span, subject: Any, *rest: Any) -> s.Case:
        return s.Case(span, subject, rest[:-1], rest[-1])


def is_null(expr: s.Expr) -> bool:
    return isinstance(expr, s.Literal) and expr.value is None


def _tested_in(span: Span, element: s.Expr, rest: s.Expr) -> s.Expr:
    """`element IN rest`, where `rest` was parsed alone but may go on with looser operators."""
    match rest:
        case s.And(operands=(first, *others)) | s.Or(operands=(first, *others)):
            return replace(rest, operands=(_tested_in(span, element, first), *others))
        case s.Call(arguments=(first, other)) if rest.function is XOR:
            return replace(rest, arguments=(_tested_in(span, element, first), other))
        case s.Compare():
            return replace(rest, left=_tested_in(span, element, rest.left))
        case s.IsNull():
            return replace(rest, operand=_tested_in(span, element, rest.operand))
    return s.Compare(
        span._replace(start=element.span.start, end=rest.span.end), "IN", element, rest
    )


def subquery_of(
    span: Span, form: Any, chains: tuple[s.Chain, ...], where: s.Expr | None, result: s.Expr | None
) -> s.Subquery:
    """`FORM { MATCH chains WHERE where RETURN result }`."""
    clauses: list[s.Clause] = [s.MatchClause(span, False, chains, where)]
    if result:
        items = (s.Item(result.span, result, None),)
        clauses.append(
            s.ReturnClause(span, s.Projection(span, False, False, items, (), None, None))
        )
    part = s.StatementTree(span, False, (), tuple(clauses))
    return s.Subquery(span, form, s.Union(span, (part,), distinct=False))
