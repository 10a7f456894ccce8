"""A parsed statement, as code outside the compiler sees it."""

from enum import Enum

from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import Span


class Dialect(Enum):
    """Where a statement runs, which decides what it may say."""

    QUERY = "a query"
    HANDLER = "an event handler"
    SCHEDULE = "onSchedule"
    RECONCILE = "reconcile"
    VALIDATE = "validate"
    MUTATE = "mutate"

    @property
    def is_policy(self) -> bool:
        return self in (Dialect.VALIDATE, Dialect.MUTATE)


class Statement:
    """What the text alone tells. What depends on a cluster's kinds is in the compiled Program."""

    def __init__(self, tree: s.StatementTree) -> None:
        nodes = list(tree.walk())
        self.tree = tree
        """For the compiler only."""
        self.span = tree.span
        self.explain = tree.explain
        self.contexts = tree.contexts
        """The kubeconfig contexts that its `IN` names."""
        self.watched_variable = s.SELF if tree.has_self else None
        self.writes = tree.writes
        self.returns = tree.returns is not None
        self.waits = any(isinstance(each, s.WaitClause) for each in tree.clauses)
        self.warnings = tree.warnings
        """What is allowed in a rule, and seldom meant."""
        self.has_paths = any(isinstance(each, s.EdgePattern) and each.hops for each in nodes)
        """Whether it has an edge of variable length."""
        self.parameters: list[Span] = [each.span for each in nodes if isinstance(each, s.Parameter)]
        """Each `$name`, in the order written."""
        self.purities = {each.function.purity for each in nodes if isinstance(each, s.Call)}
        """Those of the functions that it calls."""
        self.uses_watched = any(
            isinstance(each, s.Template)
            or (tree.has_self and isinstance(each, s.Identifier) and each.name == s.SELF)
            for each in nodes
        )
        """Whether it names a rule's watched object, as `self` or in a template."""
        self.needs_admission = bool({s.OLD_SELF, s.REQUEST}.intersection(tree.constants))
        """Whether it is a policy's, and names `oldSelf` or `request`."""
        self.names_operation = s.REQUEST in tree.constants and any(map(_is_operation, nodes))

    def admission_variables(self, old: object, request: object) -> dict[str, object]:
        return {s.OLD_SELF: old, s.REQUEST: request} if self.needs_admission else {}

    def outline(self, column: str, blank: str) -> str:
        """The text that the statement spells out of a column, with `blank` for the rest."""
        items = self.tree.returns.items if self.tree.returns else ()
        expr = next(item.expr for item in items if item.column == column)
        parts = s.operands(expr) if isinstance(expr, s.Arithmetic) else [expr]
        return "".join(text if isinstance(text := s.constant(p), str) else blank for p in parts)


def _is_operation(node: s.Syntax) -> bool:
    match node:
        case s.Path(base=s.Identifier(name=s.REQUEST), steps=("operation", *_)):
            return True
    return False
