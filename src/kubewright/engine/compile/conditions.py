"""Places each condition of a WHERE as early in a search as it can safely be decided."""

from kubewright.engine.compile.steps import NodeStep, Search
from kubewright.language.evaluator import Expression
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import SHORTHANDS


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
        if binding and isinstance(condition, s.Compare) and condition.operator == "=":
            _narrow(step, condition.left, condition.right, constants)
            _narrow(step, condition.right, condition.left, constants)


def _narrow(step: NodeStep, field: s.Expr, value: s.Expr, constants: set[str]) -> None:
    if not isinstance(field, s.Path) or s.variables_in(field) != {step.slot}:
        return
    if step.bound or step.hops:  # a path also passes through objects that it does not end at
        return
    needs = s.variables_in(value)
    spreads = isinstance(value, s.Path) and value.spreads
    keys = tuple(key for key in field.steps if isinstance(key, str))
    if needs.intersection(step.new_slots) or spreads or len(keys) != len(field.steps):
        return
    if needs <= constants:
        step.hints[("metadata", *keys) if keys[0] in SHORTHANDS else keys] = Expression(value)
    elif not step.near:
        step.joins.append((keys, Expression(field), Expression(value)))


def _cannot_fail(expr: s.Expr) -> bool:
    match expr:
        case s.And() | s.Or():
            return all(map(_cannot_fail, expr.operands))
        case s.Not():
            return _cannot_fail(expr.operand)
        case s.IsNull():
            return _is_plain(expr.operand)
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
