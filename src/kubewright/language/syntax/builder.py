"""Turns the parser's tree into the syntax tree: one method for each rule of the grammar."""

import math
import re
from bisect import bisect_left
from typing import Any

from lark import Token, Tree

from kubewright.language import messages as m
from kubewright.language.functions.declaration import FUNCTIONS, UNDECLARED
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import Errors, QueryError, Span
from kubewright.language.syntax.templates import parse_template
from kubewright.language.values.basic import MAX_INTEGER, BadValue, Wildcard
from kubewright.model.limits.pacing import pace

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPES = {'"': '"', "\\": "\\", "n": "\n", "t": "\t"}


class TreeBuilder:
    """Builds the statements of one text. `templates` are the places of its `{{$.path}}`."""

    def __init__(self, source: str, templates: list[re.Match[str]], errors: Errors) -> None:
        self._source = source
        self._templates = templates
        self._errors = errors

    def build(self, root: Tree[Token]) -> list[s.StatementTree]:
        """Children first and without recursion, since the depth has not been checked yet."""
        trees, pending = [], [root]
        while pending:
            trees.append(pending.pop())
            pending += (child for child in trees[-1].children if isinstance(child, Tree))
        built: dict[int, Any] = {}
        for tree in reversed(trees):
            pace()
            meta = tree.meta
            span = Span(self._source, *((0, 0) if meta.empty else (meta.start_pos, meta.end_pos)))
            parts = (built.pop(id(c)) if isinstance(c, Tree) else c for c in tree.children)
            built[id(tree)] = getattr(self, f"_{tree.data}")(span, *parts)
        return list(built[id(root)])

    def _invalid(self, message: str, span: Span) -> s.Expr:
        self._errors.add(QueryError(message, span))
        return s.Call(span, UNDECLARED, ())

    def _span(self, token: Token) -> Span:
        return Span(self._source, token.start_pos or 0, token.end_pos or 0)

    def _statement(self, span: Span, explain: Any, contexts: Any, *clauses: Any) -> s.StatementTree:
        return s.StatementTree(span, bool(explain), contexts or (), clauses)

    def _contexts(self, span: Span, *names: s.Expr) -> tuple[str, ...]:
        return tuple(dict.fromkeys(s.constant(name) or name.span.text for name in names))

    def _match(self, span: Span, optional: Any, chains: Any, where: Any) -> s.MatchClause:
        return s.MatchClause(span, bool(optional), chains, where)

    def _unwind(self, span: Span, source: s.Expr, name: Token) -> s.UnwindClause:
        return s.UnwindClause(span, source, self._declared(name))

    def _create(self, span: Span, chains: Any) -> s.CreateClause:
        return s.CreateClause(span, chains, merge=False)

    def _merge(self, span: Span, chains: Any) -> s.CreateClause:
        return s.CreateClause(span, chains, merge=True)

    def _set(self, span: Span, *assignments: s.Assignment) -> s.SetClause:
        return s.SetClause(span, assignments, keep=False)

    def _keep(self, span: Span, *assignments: s.Assignment) -> s.SetClause:
        return s.SetClause(span, assignments, keep=True)

    def _assignment(self, span: Span, target: s.Path, _: Token, value: s.Expr) -> s.Assignment:
        return s.Assignment(span, target, None if _is_null(value) else value)

    def _remove(self, span: Span, *targets: s.Path) -> s.SetClause:
        return s.SetClause(span, tuple(s.Assignment(t.span, t, None) for t in targets), keep=False)

    def _delete(self, span: Span, *variables: s.Expr) -> s.DeleteClause:
        return s.DeleteClause(span, tuple(map(_only_variable, variables)))

    def _with_(self, span: Span, projection: s.Projection, where: Any) -> s.WithClause:
        return s.WithClause(span, projection, where)

    def _return_(self, span: Span, projection: s.Projection) -> s.ReturnClause:
        return s.ReturnClause(span, projection)

    def _projection(
        self, span: Span, distinct: Any, items: Any, order: Any, *paging: tuple[str, s.Expr]
    ) -> s.Projection:
        star = isinstance(items[0], Token)
        page = dict(paging)
        return s.Projection(
            span,
            bool(distinct),
            star,
            items[star:],
            order or (),
            page.get("skip"),
            page.get("limit"),
        )

    def _item(self, span: Span, expr: s.Expr, alias: Token | None) -> s.Item:
        return s.Item(span, expr, self._declared(alias).name if alias else None)

    def _sort_key(self, span: Span, expr: s.Expr, direction: Token | None) -> s.SortKey:
        return s.SortKey(span, expr, direction is not None and direction.type == "DESC")

    def _skip(self, span: Span, count: s.Expr) -> tuple[str, s.Expr]:
        return "skip", count

    def _limit(self, span: Span, count: s.Expr) -> tuple[str, s.Expr]:
        return "limit", count

    def _tuple(self, span: Span, *children: Any) -> tuple[Any, ...]:
        return children

    _start = _chains = _items = _order = _branch = _entry = _tuple

    def _chain(self, span: Span, *parts: s.NodePattern | None) -> s.Chain:
        return s.Chain(span, tuple(filter(None, parts)))

    def _node(self, span: Span, name: Token | None, kind: Any, properties: Any) -> s.NodePattern:
        return s.NodePattern(span, self._declared(name) if name else None, kind, properties)

    def _edge_label(self, span: Span, *parts: Any) -> None:
        """An edge's variable, type and direction have no effect."""

    def _pattern(self, span: Span, *parts: s.NodePattern | None) -> s.PatternTest:
        return s.PatternTest(span, self._chain(span, *parts))

    def _or_(self, span: Span, *operands: s.Expr) -> s.Expr:
        return s.Or(span, operands) if len(operands) > 1 else operands[0]

    def _and_(self, span: Span, *operands: s.Expr) -> s.Expr:
        return s.And(span, operands) if len(operands) > 1 else operands[0]

    _where = _and_

    def _not_(self, span: Span, operand: s.Expr) -> s.Not:
        return s.Not(span, operand)

    def _comparison(self, span: Span, *parts: Any) -> Any:
        tests: list[s.Expr] = []
        for left, token, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
            operator = "!=" if token == "<>" else str(token)
            own = span if len(parts) == 3 else Span(span.source, left.span.start, right.span.end)
            if operator in ("=", "!=") and (_is_null(left) or _is_null(right)):
                tests.append(s.IsNull(own, right if _is_null(left) else left, operator == "!="))
            else:
                tests.append(s.Compare(own, operator, left, right))
        return self._and_(span, *tests) if tests else parts[0]

    def _is_null(self, span: Span, operand: s.Expr, negated: Any) -> s.IsNull:
        return s.IsNull(span, operand, bool(negated))

    def _matches(self, span: Span, left: s.Expr, _: Token, right: s.Expr) -> s.Compare:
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

    def _negative(self, span: Span, _: Token, operand: s.Expr) -> s.Expr:
        value = s.constant(operand)
        if type(value) in (int, float):
            return s.Literal(span, -value)
        return s.Arithmetic(span, operand, (("*", s.Literal(span, -1)),))

    def _path(self, span: Span, base: s.Expr, *steps: Any) -> s.Expr:
        if not steps:
            return base
        placed = [self._field(step) if type(step) is Token else step for step in steps]
        if isinstance(base, s.Path) and not base.spreads:  # `(p.a).b` is `p.a.b`
            placed[:0] = zip(base.steps, base.spans, strict=True)
            base = base.base
        return s.Path(span, base, *zip(*placed, strict=True))

    def _field(self, token: Token) -> tuple[s.Step, Span]:
        name = self._name(self._span(token))
        return s.constant(name) or name, name.span

    def _wildcard(self, span: Span, _: Token) -> tuple[s.Step, Span]:
        return Wildcard.EACH, span

    def _subscript(self, span: Span, key: s.Expr) -> tuple[s.Step, Span]:
        value = s.constant(key)
        step: s.Step = value if type(value) in (int, str) else key
        return step, span

    def _variable(self, span: Span, _: Token) -> s.Expr:
        name = self._name(span)
        if isinstance(name, s.Literal):
            return s.Identifier(span, str(name.value))
        first, *rest = name.parts
        if isinstance(first, s.Template) and not rest:
            return first
        return s.Text(span, name.parts, is_name=False)

    def _declared(self, token: Token) -> s.Identifier:
        return _only_variable(self._variable(self._span(token), token))

    def _number(self, span: Span, token: Token) -> s.Expr:
        number = float(token)
        if math.isinf(number) or (token.isdigit() and number > MAX_INTEGER + 1):
            return self._invalid(m.NUMBER_TOO_LARGE, span)
        return s.Literal(span, int(token.lstrip("0") or 0) if token.isdigit() else number)

    def _string(self, span: Span, token: Token) -> s.Literal | s.Text:
        escapes = _ESCAPES | {token[0]: token[0]}
        parts = [
            _ESCAPE.sub(lambda found: escapes.get(found[1], found[0]), part)
            if isinstance(part, str)
            else part
            for part in self._pieces(span.start + 1, span.end - 1)
        ]
        return _text(span, parts, is_name=False)

    def _name(self, span: Span) -> s.Literal | s.Text:
        if span.text[0] == "`" == span.text[-1]:
            return s.Literal(span, span.text[1:-1])
        parts = [
            part.replace("\\.", ".") if isinstance(part, str) else part
            for part in self._pieces(span.start, span.end)
        ]
        return _text(span, parts, is_name=True)

    def _key(self, span: Span, *tokens: Token) -> s.Literal | s.Text:
        if tokens[0].type == "STRING":
            return self._string(span, tokens[0])
        return self._name(span)

    def _pieces(self, start: int, end: int) -> list[str | s.Template]:
        """The text between two offsets, cut at its templates."""
        pieces: list[str | s.Template] = []
        first, last = (bisect_left(self._templates, at, key=re.Match.start) for at in (start, end))
        for found in self._templates[first:last]:
            span = Span(self._source, *found.span())
            try:
                template = s.Template(span, parse_template(found[0]))
            except BadValue as error:
                raise QueryError(error.describe(), span) from None
            pieces += [self._source[start : found.start()], template]
            start = found.end()
        return [piece for piece in (*pieces, self._source[start:end]) if piece]

    def _true(self, span: Span) -> s.Literal:
        return s.Literal(span, True)

    def _false(self, span: Span) -> s.Literal:
        return s.Literal(span, False)

    def _null(self, span: Span) -> s.Literal:
        return s.Literal(span, None)

    def _parameter(self, span: Span, token: Token) -> s.Parameter:
        return s.Parameter(span, token[1:])

    def _list(self, span: Span, *items: s.Expr) -> s.ListOf:
        return s.ListOf(span, items)

    def _map(self, span: Span, *entries: Any) -> s.MapOf:
        return s.MapOf(span, entries)

    def _group(self, span: Span, inner: s.Expr) -> s.Expr:
        return inner

    def _call(self, span: Span, token: Token, distinct: Any, *arguments: Any) -> s.Expr:
        function = FUNCTIONS.get(token.lower(), UNDECLARED)
        star = bool(arguments) and isinstance(arguments[0], Token)
        if star and (distinct or not function.takes_star):
            return self._invalid(m.misplaced_star(), span)
        if distinct and function.form != "aggregate":
            return self._invalid(m.misplaced_distinct(), span)
        if function.form == "scalar":
            return s.Call(span, function, arguments)
        if len(arguments) != 1:
            return self._invalid(m.argument_count(token, function), span)
        if function.form == "aggregate":
            return s.Aggregate(span, function, None if star else arguments[0], bool(distinct))
        if isinstance(arguments[0], s.PatternTest):
            return arguments[0]
        return s.IsNull(span, arguments[0], negated=True)

    def _total(self, span: Span, name: Token, argument: s.Expr) -> s.Expr:
        base = argument.base if isinstance(argument, s.Path) else argument
        if not isinstance(base, s.Identifier):
            message = m.TOTAL_NEEDS_PATH.format(name.upper(), name.lower())
            return self._invalid(message, argument.span)
        return s.Total(span, FUNCTIONS[name.lower()], base, argument)

    def _quantifier(self, span: Span, word: Token, name: Token, source: Any, where: Any) -> s.Expr:
        return s.Comprehension(span, self._declared(name).name, source, where, None, word.lower())

    def _comprehension(
        self, span: Span, name: Token, source: s.Expr, where: Any, result: Any
    ) -> s.Expr:
        return s.Comprehension(span, self._declared(name).name, source, where, result, None)

    def _case(self, span: Span, subject: Any, *rest: Any) -> s.Case:
        return s.Case(span, subject, rest[:-1], rest[-1])


def _is_null(expr: s.Expr) -> bool:
    return isinstance(expr, s.Literal) and expr.value is None


def _only_variable(expr: s.Expr) -> s.Identifier:
    if not isinstance(expr, s.Identifier):
        raise QueryError(m.TEMPLATE_AS_VARIABLE, expr.span)
    return expr


def _text(span: Span, parts: list[str | s.Template], *, is_name: bool) -> s.Literal | s.Text:
    if all(isinstance(part, str) for part in parts):
        return s.Literal(span, "".join(map(str, parts)))
    return s.Text(span, tuple(parts), is_name)
