"""Finding that nothing uses an object, as in `WHERE NOT (s)->()`, errs towards "in use".

A reference that is missed there deletes something that is needed. So such a node also stands for
the signs of use in `relationships/possible_uses.py`, which are too unsure to follow in
`MATCH (s)->(x) DELETE x`.
"""

from collections.abc import Iterator

from kubewright.language.syntax import nodes as s


def absence_tests(statement: s.StatementTree) -> set[s.NodePattern]:
    """The nodes with no kind whose absence could matter, and that the statement does not write."""
    everything = list(statement.walk())
    wheres = [each.where for each in everything if isinstance(each, s.MatchClause | s.WithClause)]
    required = {part for where in wheres for part in _required(where)}
    tests = (each for each in everything if each not in required and _shows_absence(each))
    found = {node for test in tests for node in _of_any_kind(test)}
    if not found:
        return found
    # Whatever their names, no object gets out of these.
    closed = (
        each for each in everything if isinstance(each, s.Subquery) and each.form != "collect"
    )
    inside = {node for each in closed for node in _of_any_kind(each)}
    written = _written(everything)
    return {node for node in found if node in inside or node.slot not in written}


def _of_any_kind(piece: s.Syntax) -> Iterator[s.NodePattern]:
    return (node for node in piece.walk() if isinstance(node, s.NodePattern) and node.is_any_kind)


def _shows_absence(node: s.Syntax) -> bool:
    """Whether a row goes on when a pattern in this piece has no match."""
    match node:
        case s.MatchClause():
            return node.optional
        case s.CallClause():
            return node.optional or any(
                isinstance(each, s.Projection) and each.groups for each in node.body.walk()
            )
    return isinstance(node, s.PatternTest | s.Subquery)


def _required(condition: s.Expr | None) -> Iterator[s.Expr]:
    """The parts of a WHERE that can keep a row only by having a match."""
    if isinstance(condition, s.And | s.Or):
        for operand in condition.operands:
            yield from _required(operand)
    elif isinstance(condition, s.PatternTest) or (
        isinstance(condition, s.Subquery)
        and not any(isinstance(each, s.Projection) and each.groups for each in condition.walk())
    ):
        yield condition


def _written(everything: list[s.Syntax]) -> set[str]:
    """The variables whose objects may be changed or deleted, under any name."""
    names: set[str] = set()
    count = -1
    while count < len(names):  # once more for each level of subqueries
        count = len(names)
        for node in reversed(everything):
            match node:
                case s.DeleteClause():
                    names |= {variable.name for variable in node.variables}
                case s.Assignment():
                    names.add(node.variable)
                case s.UnwindClause() if node.variable.name in names:
                    names |= _sources_of(node.source)
                case s.Item() if node.column in names:
                    names |= _sources_of(node)
                case s.Chain() if any(each.name in names for each in node.edge_variables):
                    names |= {each.slot for each in node.nodes}
    return names


def _sources_of(value: s.Syntax) -> set[str]:
    """The variables that it reads, and those that a COLLECT in it returns."""
    collects = (each for each in value.walk() if isinstance(each, s.Subquery))
    parts = (part for each in collects if each.form == "collect" for part in each.body.parts)
    returned = (item for part in parts if part.returns for item in part.returns.items)
    return s.variables_in(value).union(*map(s.variables_in, returned))
