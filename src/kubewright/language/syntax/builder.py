"""Turns the parser's tree into the syntax tree: one method for each rule of the grammar."""

import re
from typing import Any

from msgspec.structs import replace

from kubewright.language import messages as m
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.expression_builder import ExpressionBuilder, is_null
from kubewright.language.syntax.lalr import ParseNode, QueryToken
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.syntax.token_builder import only_variable
from kubewright.model.limits.pacing import pace

DEFAULT_HOPS = 10
MAX_HOPS = 100


class TreeBuilder(ExpressionBuilder):
    """Builds the statements of one text: their clauses and patterns."""

    def build(self, root: ParseNode) -> list[s.StatementTree]:
        """Children first and without recursion, since the depth has not been checked yet."""
        trees, pending = [], [root]
        while pending:
            trees.append(pending.pop())
            pending += (child for child in trees[-1].children if isinstance(child, ParseNode))
        built: dict[int, Any] = {}
        for tree in reversed(trees):
            pace()
            span = Span(self._source, tree.start, tree.end)
            parts = (built.pop(id(c)) if isinstance(c, ParseNode) else c for c in tree.children)
            built[id(tree)] = getattr(self, f"_{tree.name}")(span, *parts)
        return list(built[id(root)])

    def _statement(self, span: Span, explain: Any, contexts: Any, body: s.Union) -> s.StatementTree:
        clauses = body.parts[0].clauses
        if len(body.parts) > 1:
            everything = s.Projection(body.span, False, True, (), (), None, None)
            call = s.CallClause(body.span, body, is_whole_statement=True)
            clauses = call, s.ReturnClause(body.span._replace(start=body.span.end), everything)
        return s.StatementTree(span, bool(explain), contexts or (), clauses)

    def _query(self, span: Span, *parts: Any) -> s.Union:
        keeps_all = {has_all for _, has_all in parts[1::2]}
        if len(keeps_all) > 1:
            raise QueryError(m.MIXED_UNIONS, parts[-2][0])
        return s.Union(span, parts[::2], distinct=False in keeps_all)

    def _part(self, span: Span, *clauses: s.Clause) -> s.StatementTree:
        return s.StatementTree(span, False, (), clauses)

    def _union(self, span: Span, keeps_all: QueryToken | None) -> tuple[Span, bool]:
        return span, bool(keeps_all)

    def _call_(self, span: Span, optional: Any, imported: Any, body: s.Union) -> s.CallClause:
        return s.CallClause(span, body, bool(optional), imported)

    def _imported(self, span: Span, *variables: Any) -> Any:
        is_star = variables and isinstance(variables[0], QueryToken)
        return "*" if is_star else tuple(map(only_variable, variables))

    def _contexts(self, span: Span, *names: s.Expr) -> tuple[str, ...]:
        return tuple(dict.fromkeys(s.constant(name) or name.span.text for name in names))

    def _match(self, span: Span, optional: Any, chains: Any, where: Any) -> s.MatchClause:
        return s.MatchClause(span, bool(optional), chains, where)

    def _unwind(self, span: Span, source: s.Expr, name: QueryToken) -> s.UnwindClause:
        return s.UnwindClause(span, source, self._declared(name))

    def _create(self, span: Span, chains: Any) -> s.CreateClause:
        return s.CreateClause(span, chains, merge=False)

    def _merge(self, span: Span, chains: Any) -> s.CreateClause:
        return s.CreateClause(span, chains, merge=True)

    def _set(self, span: Span, *groups: list[s.Assignment]) -> s.SetClause:
        return s.SetClause(span, tuple(each for group in groups for each in group))

    def _keep(self, span: Span, *groups: list[s.Assignment]) -> s.SetClause:
        return replace(self._set(span, *groups), verb="KEEP")

    def _override(self, span: Span, *groups: list[s.Assignment]) -> s.SetClause:
        return replace(self._set(span, *groups), verb="OVERRIDE")

    def _wait(self, span: Span, condition: s.Expr) -> s.WaitClause:
        return s.WaitClause(span, condition)

    def _assignment(self, span: Span, target: s.Path, sign: str, value: Any) -> list[s.Assignment]:
        if sign == "=":
            return [s.Assignment(span, target, None if is_null(value) else value)]
        if not isinstance(value, s.MapOf) or not value.entries:
            return [s.Assignment(span, target, value, adds=True)]
        # One for each key, so that a written null removes, and only those keys are read.
        assignments = []
        for key, below in value.entries:
            steps = *target.steps, str(key.value) if isinstance(key, s.Literal) else key
            longer = s.Path(target.span, target.base, steps, (*target.spans, key.span))
            assignments += self._assignment(span, longer, "=", below)
        return assignments

    def _target(self, span: Span, base: s.Expr, *steps: Any) -> s.Expr:
        return self._path(span, base, *steps) if steps else s.Path(span, base, ())

    def _remove(self, span: Span, *targets: s.Path) -> s.SetClause:
        return s.SetClause(span, tuple(s.Assignment(t.span, t, None) for t in targets))

    def _delete(self, span: Span, *variables: s.Expr) -> s.DeleteClause:
        return s.DeleteClause(span, tuple(map(only_variable, variables)))

    def _evict(self, span: Span, *variables: s.Expr) -> s.DeleteClause:
        return replace(self._delete(span, *variables), evict=True)

    def _with_(self, span: Span, projection: s.Projection, where: Any) -> s.WithClause:
        return s.WithClause(span, projection, where)

    def _return_(self, span: Span, projection: s.Projection) -> s.ReturnClause:
        return s.ReturnClause(span, projection)

    def _projection(
        self, span: Span, distinct: Any, items: Any, order: Any, *paging: tuple[str, s.Expr]
    ) -> s.Projection:
        star = isinstance(items[0], QueryToken)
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

    def _item(self, span: Span, expr: s.Expr, alias: QueryToken | None) -> s.Item:
        return s.Item(span, expr, self._declared(alias).name if alias else None)

    def _sort_key(self, span: Span, expr: s.Expr, direction: QueryToken | None) -> s.SortKey:
        return s.SortKey(span, expr, direction is not None and direction.type == "DESC")

    def _skip(self, span: Span, count: s.Expr) -> tuple[str, s.Expr]:
        return "skip", count

    def _limit(self, span: Span, count: s.Expr) -> tuple[str, s.Expr]:
        return "limit", count

    def _tuple(self, span: Span, *children: Any) -> tuple[Any, ...]:
        return children

    _start = _chains = _kinds = _items = _order = _branch = _entry = _tuple

    def _chain(self, span: Span, *parts: Any) -> s.Chain:
        chain: s.Chain = parts[-1]
        variable = self._declared(parts[0]) if len(parts) > 1 else None
        return replace(chain, span=span, variable=variable)

    def _nodes(self, span: Span, *parts: Any) -> s.Chain:
        return s.Chain(span, parts[::2], parts[1::2])

    def _shortest(self, span: Span, word: QueryToken, chain: s.Chain) -> s.Chain:
        hops = [edge.hops or (1, 1) for edge in chain.edges]
        if len(hops) != 1 or hops[0][0] > 1:
            raise QueryError(m.SHORTEST_NEEDS_ONE_EDGE, chain.span)
        return replace(chain, shortest="all" if word.lower().startswith("all") else "one")

    def _node(
        self, span: Span, name: QueryToken | None, kinds: Any, properties: Any
    ) -> s.NodePattern:
        return s.NodePattern(span, self._declared(name) if name else None, kinds or (), properties)

    def _edge(self, span: Span, *parts: Any) -> s.EdgePattern:
        edge: s.EdgePattern = parts[1] if len(parts) > 1 else s.EdgePattern(span, None, (), 0, None)
        return replace(
            edge, span=span, direction=parts[-1].endswith(">") - parts[0].startswith("<")
        )

    def _edge_label(self, span: Span, name: Any, types: Any, hops: Any, map: Any) -> s.EdgePattern:
        variable = self._declared(name) if name else None
        return s.EdgePattern(span, variable, types or (), 0, hops and self._hops(hops), bool(map))

    def _edge_types(self, span: Span, *names: QueryToken) -> tuple[s.Literal, ...]:
        return tuple(s.Literal(self._span(name), name.strip("`")) for name in names)

    def _hops(self, token: QueryToken) -> tuple[int, int]:
        low, dots, high = re.sub(r"[*\s]", "", token).partition("..")
        least, most = float(low or 1), float((high if dots else low) or DEFAULT_HOPS)
        if not least <= most <= MAX_HOPS:
            raise QueryError(m.BAD_HOPS.format(DEFAULT_HOPS, MAX_HOPS), self._span(token))
        return int(least), int(most)
