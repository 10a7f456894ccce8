"""The pass that finds where a `reconcile` would undo its own work."""

from collections.abc import Iterator

from kubewright.language import messages as m
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import Errors, QueryError
from kubewright.language.syntax.statement import Dialect


def check_stability(statement: s.StatementTree, dialect: Dialect, errors: Errors) -> None:
    if dialect is Dialect.RECONCILE and statement.can_be_planned:
        for path in _reads_of_overridden(statement):
            errors.add(QueryError(m.READS_OVERRIDDEN, path.span))
        statement.warnings = tuple(dict.fromkeys(_merges_on_status(statement, set(), None)))


def _reads_of_overridden(statement: s.StatementTree) -> Iterator[s.Path]:
    """`WHERE d.spec.replicas > 0 OVERRIDE d.spec.replicas = 0` would switch on and off for ever."""
    everything = list(statement.walk())
    clauses = [c for c in everything if isinstance(c, s.SetClause) and c.verb == "OVERRIDE"]
    ends = {_spelling(each.target): each.span.end for c in clauses for each in c.assignments}
    targets = {each.target for each in everything if isinstance(each, s.Assignment)}
    reads = (each for each in everything if isinstance(each, s.Path) and each not in targets)
    return (path for path in reads if ends and path.span.start < ends.get(_spelling(path), 0))


def _spelling(path: s.Path) -> tuple[object, ...]:
    return path.base.span.text, *(e.span.text if isinstance(e, s.Expr) else e for e in path.steps)


def _merges_on_status(
    part: s.StatementTree, aliases: set[str], condition: s.Syntax | None
) -> Iterator[str]:
    """`aliases` hold something of another object's status. `condition` has dropped rows by one."""
    aliases = set(aliases)
    for clause in part.clauses:
        decides: s.Expr | None = None
        match clause:
            case s.MatchClause(optional=False):
                decides = clause.where
            case s.UnwindClause():
                decides = clause.source
            case s.WithClause():
                items = clause.projection.items
                aliases |= {item.column for item in items if _status_in(item.expr, aliases)}
                decides = clause.where
            case s.WaitClause():
                condition = None  # with no row the run waits, and prunes nothing
            case s.CallClause():
                for each in clause.body.parts:
                    yield from _merges_on_status(each, aliases, condition)
            case s.CreateClause(merge=True) if condition:
                line = QueryError("", clause.span).line
                yield m.MERGE_ON_STATUS.format(line, " ".join(condition.span.text.split())[:100])
                condition = None
        condition = condition or (decides and _status_in(decides, aliases))


def _status_in(expr: s.Expr, aliases: set[str]) -> s.Syntax | None:
    """The first part that reads the status of an object other than `self`."""
    for node in expr.walk():
        match node:
            case s.Identifier(name=name) if name in aliases:
                return node
            case s.Path(base=s.Identifier(name=name), steps=("status", *_)) if name != s.SELF:
                return node
            case s.Call(arguments=(s.Identifier(name=name), *_)) if name != s.SELF:
                if node.function.name in ("ready", "condition"):
                    return node
    return None
