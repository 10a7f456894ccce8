"""The places at which a statement can lose all its rows, each as a statement that counts them."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import Span
from kubewright.language.syntax.statement import Statement


class RowFilter(NamedTuple):
    form: Literal["pattern", "condition", "list", "wait"]
    span: Span
    counting: str
    """The statement up to here, returning how many rows it has."""


def filters_of(statement: Statement) -> Iterator[RowFilter]:
    """In the order written. Each condition that AND joins is one of its own."""
    source, start = statement.span.source, statement.span.start

    def counting(end: int, conditions: list[s.Expr]) -> str:
        where = " AND ".join(f"({each.span.text}\n)" for each in conditions)
        return f"{source[start:end]}\n{where and f'WHERE {where}'} RETURN count(*) AS found"

    for clause in statement.tree.clauses:
        if isinstance(clause, s.MatchClause) and not clause.optional:
            end = clause.chains[-1].span.end
            pattern = Span(source, clause.chains[0].span.start, end)
            yield RowFilter("pattern", pattern, counting(end, []))
        elif isinstance(clause, s.WithClause):
            end = clause.projection.span.end
        else:
            if isinstance(clause, s.UnwindClause):
                yield RowFilter("list", clause.source.span, counting(clause.span.end, []))
            elif isinstance(clause, s.WaitClause):
                yield RowFilter("wait", clause.condition.span, counting(clause.span.end, []))
            continue
        conditions = s.conjuncts(clause.where)
        for count, condition in enumerate(conditions, 1):
            yield RowFilter("condition", condition.span, counting(end, conditions[:count]))
