"""Whether a statement is valid Cyphernetes, where unconnected chains are independent sets."""

from kubewright.language import syntax as s

_SHAPES: set[tuple[type[s.Clause], ...]] = {
    (s.Create,),
    (s.Create, s.Return),
    (s.Match, s.Return),
    (s.Match, s.Set),
    (s.Match, s.Set, s.Return),
    (s.Match, s.Create),
    (s.Match, s.Create, s.Return),
    (s.Match, s.Delete),
}
_OPERATORS = {"=", "!=", "<", "<=", ">", ">=", "=~", "CONTAINS"}


def is_classic(statement: s.Statement) -> bool:
    if tuple(map(type, statement.clauses)) not in _SHAPES:
        return False
    if statement.has_self and s.SELF in s.variables_in(statement):
        return False
    return all(map(_clause, statement.clauses))


def _clause(clause: s.Clause) -> bool:
    match clause:
        case s.Match():
            conditions = s.conjuncts(clause.where)
            return (
                not clause.optional
                and all(map(_chain, clause.chains))
                and all(map(_condition, conditions))
            )
        case s.Create():
            return not clause.merge and all(map(_chain, clause.chains))
        case s.Set():
            values = (assignment.value for assignment in clause.assignments)
            return not clause.keep and all(value is None or _value(value) for value in values)
        case s.Return(projection=projection):
            return (
                not projection.distinct
                and not projection.star
                and all(isinstance(i.expr, s.Total) or _path(i.expr) for i in projection.items)
                and all(_path(key.expr) for key in projection.order)
                and all(_value(count) for count in (projection.skip, projection.limit) if count)
            )
    return True


def _chain(chain: s.Chain) -> bool:
    return all(node.properties is None or _value(node.properties) for node in chain.nodes)


def _condition(expr: s.Expr) -> bool:
    match expr.operand if isinstance(expr, s.Not) else expr:
        case s.Compare(operator=operator, left=left, right=right):
            return operator in _OPERATORS and _path(left) and (_value(right) or _path(right))
        case s.IsNull(operand=operand):
            return _path(operand)
        case s.PatternTest(chain=chain):
            return _chain(chain) and sum(bool(node.variable) for node in chain.nodes) == 1
    return False


def _path(expr: s.Expr) -> bool:
    return isinstance(expr.base if isinstance(expr, s.Path) else expr, s.Variable)


def _value(expr: s.Expr) -> bool:
    match expr:
        case s.MapOf():
            return all(_value(value) for _, value in expr.entries)
        case s.ListOf():
            return all(map(_value, expr.items))
        case s.Call(name="datetime" | "duration"):
            return all(isinstance(argument, s.Literal | s.Text) for argument in expr.arguments)
        case s.Arithmetic(first=s.Call(name="datetime"), rest=(("+" | "-", s.Call() as length),)):
            return _value(expr.first) and _value(length)
    return isinstance(expr, s.Literal | s.Text | s.Template)
