"""The pass that holds a policy's statements to what `validate` and `mutate` may do."""

from collections.abc import Iterator

from kubewright.language import messages as m
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import Errors, QueryError, Span
from kubewright.language.syntax.statement import Dialect
from kubewright.model.findings import SEVERITIES

_Faults = Iterator[tuple[str, Span]]


def check_policy(statement: s.StatementTree, dialect: Dialect, errors: Errors) -> None:
    if not dialect.is_policy:
        return
    own = _of_validate if dialect is Dialect.VALIDATE else _of_mutate
    for message, span in (*_of_both(statement), *own(statement)):
        errors.add(QueryError(message, span))


def _of_both(statement: s.StatementTree) -> _Faults:
    for node in statement.walk():
        match node:
            case s.WaitClause():
                yield m.WAIT_IN_POLICY, node.span
            case s.Call() if node.function.purity == "random":
                yield m.RANDOM_IN_POLICY.format(node.function.name), node.span
            case s.NodePattern() if node.slot == s.REQUEST:
                yield m.REQUEST_AS_NODE, node.span
            case s.NodePattern() if any(isinstance(kind, s.Text) for kind in node.kinds):
                yield m.TEMPLATE_KIND_IN_POLICY, node.span


def _of_validate(statement: s.StatementTree) -> _Faults:
    for node in statement.walk():
        if isinstance(node, s.CreateClause | s.SetClause | s.DeleteClause):
            yield m.WRITE_IN_VALIDATE, node.span
    items = statement.returns.items if statement.returns else ()
    if statement.returns and not any(item.column == "message" for item in items):
        yield m.NEEDS_MESSAGE, statement.returns.span
    for item in items:
        is_fixed = item.column == "severity" and isinstance(item.expr, s.Literal)
        if is_fixed and str(s.constant(item.expr)).lower() not in SEVERITIES:
            yield m.UNKNOWN_SEVERITY, item.span


def _of_mutate(statement: s.StatementTree) -> _Faults:
    """A variable that holds a part of another object shows only in a run, which checks it too."""
    everything = list(statement.walk())
    others = {each.slot for each in everything if isinstance(each, s.NodePattern)} - {s.SELF}
    for node in everything:
        match node:
            case s.CreateClause() | s.DeleteClause():
                yield m.ONLY_SELF_IN_MUTATE, node.span
            case s.Assignment(target=s.Path(base=s.Identifier(name=name))):
                if name in (*others, s.OLD_SELF, s.REQUEST):
                    yield m.ONLY_SELF_IN_MUTATE, node.span
    if statement.returns:
        yield m.RETURN_IN_MUTATE, statement.returns.span
