"""Places each condition of a WHERE as early in a search as it can safely be decided."""

from kubewright.engine.compile.steps import Join, NodeStep, Search
from kubewright.language.evaluator import Expression
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import SHORTHANDS, Wildcard

_ALWAYS_SELECTED = {("metadata", key) for key in ("name", "namespace", "labels")}


def place(search: Search, conditions: list[s.Expr], constants: set[str]) -> None:
    """`constants` are the variables that are the same in every row."""
    positions = {slot: n for n, step in enumerate(search.steps) for slot in step.new_slots}
    for condition in conditions:
        if not _cannot_fail(condition):
            # An error must not depend on the plan, so these see only complete matches.
            search.last_checks.append(Expression(condition))
            continue
        binding = [positions[name] for name in s.variables_in(condition) if name in positions]
        step = search.steps[max(binding, default=0)]
        step.checks.append(Expression(condition))
        if not binding or not isinstance(condition, s.Compare):
            continue
        if condition.operator == "=":
            _narrow(step, condition.left, condition.right, constants)
        if condition.operator == "=" or (condition.operator == "IN" and _spreads(condition.right)):
            _narrow(step, condition.right, condition.left, constants)


def _narrow(step: NodeStep, field: s.Expr, value: s.Expr, constants: set[str]) -> None:
    if not isinstance(field, s.Path) or s.variables_in(field) != {step.slot}:
        return
    if step.bound or step.hops:  # a path also passes through objects that it does not end at
        return
    needs = s.variables_in(value)
    keys = tuple(key for key in field.steps if isinstance(key, str))
    if needs.intersection(step.new_slots) or _spreads(value) or not keys:
        return
    if len(keys) + field.steps.count(Wildcard.EACH) != len(field.steps):
        return
    keys = ("metadata", *keys) if keys[0] in SHORTHANDS else keys
    if needs <= constants and not field.spreads:
        step.hints[keys] = Expression(value)
        if keys[:2] in _ALWAYS_SELECTED:
            return
    # A value from a rule's watched object is one for each run, and the runs share the index.
    if needs and not step.near:
        step.joins.append(Join(field.steps, Expression(field), Expression(value), field.spreads))


def _spreads(expr: s.Expr) -> bool:
    return isinstance(expr, s.Path) and expr.spreads


def _cannot_fail(expr: s.Expr) -> bool:
    match expr:
        case s.And() | s.Or():
            return all(map(_cannot_fail, expr.operands))
        case s.Not():
            return _cannot_fail(expr.operand)
        case s.IsNull():
            return _is_plain(expr.operand)
        case s.Compare(operator="IN") if _spreads(expr.right):  # which is a list, or null
            return _is_plain(expr.left) and _is_plain(expr.right)
        case s.Compare(operator="=~" | "IN"):
            return _is_plain(expr.left) and not s.variables_in(expr.right) and _is_plain(expr.right)
        case s.Compare():
            return _is_plain(expr.left) and _is_plain(expr.right)
    return False


def _is_plain(expr: s.Expr) -> bool:
    """A path, or a value that is the same for every row."""
    if isinstance(expr, s.Path) and isinstance(expr.base, s.Identifier):
        return not any(isinstance(step, s.Expr) for step in expr.steps)
    varies = s.variables_in(expr) or s.is_random(expr) or s.reads_objects(expr)
    return isinstance(expr, s.Identifier) or not varies
