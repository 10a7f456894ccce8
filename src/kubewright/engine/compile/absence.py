"""Finding that nothing uses an object, as in `WHERE NOT (s)->()`, errs towards "in use".

A reference that is missed there deletes something that is needed. So such a node also stands for
the signs of use in `relationships/possible_uses.py`, which are too unsure to follow in
`MATCH (s)->(x) DELETE x`.
"""

from collections.abc import Iterator

from kubewright.language.syntax import nodes as s


def absence_tests(statement: s.StatementTree) -> set[s.NodePattern]:
    """The nodes with no kind whose absence could matter, and that the statement does not write."""
    clauses = statement.clauses
    wheres = [each.where for each in clauses if isinstance(each, s.MatchClause | s.WithClause)]
    required = {part for where in wheres for part in _required(where)}
    tests = {each for each in statement.walk() if isinstance(each, s.PatternTest)} - required
    optional = [each for each in clauses if isinstance(each, s.MatchClause) and each.optional]
    chains = [test.chain for test in tests] + [chain for each in optional for chain in each.chains]
    found = {node for chain in chains for node in chain.nodes if node.kind is None}
    if not found:
        return found
    typed = {n.slot for n in statement.walk() if isinstance(n, s.NodePattern) and n.kind}
    known = typed | _written(statement) | {s.SELF}
    return {node for node in found if node.slot not in known}


def _required(condition: s.Expr | None) -> Iterator[s.Expr]:
    """The parts of a WHERE that can keep a row only by being true."""
    if isinstance(condition, s.And | s.Or):
        for operand in condition.operands:
            yield from _required(operand)
    elif condition:
        yield condition


def _written(statement: s.StatementTree) -> set[str]:
    """The variables whose objects may be changed or deleted, under any name."""
    names: set[str] = set()
    for clause in reversed(statement.clauses):
        match clause:
            case s.DeleteClause():
                names |= {variable.name for variable in clause.variables}
            case s.SetClause():
                names |= {assignment.variable for assignment in clause.assignments}
            case s.UnwindClause() if clause.variable.name in names:
                names |= s.variables_in(clause.source)
            case s.WithClause():
                for item in clause.projection.items:
                    names |= s.variables_in(item.expr) if item.column in names else set()
    return names
