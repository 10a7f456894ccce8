"""Places each condition of a WHERE as early in a search as it can safely be decided."""

from kubewright.engine.compile.joins import facing, joins_in
from kubewright.engine.compile.steps import NodeStep, Search
from kubewright.language.evaluator import Expression
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import SHORTHANDS

_ALWAYS_SELECTED = {("metadata", key) for key in ("name", "namespace", "labels")}


def place(search: Search, conditions: list[s.Expr], constants: set[str]) -> None:
    """`constants` are the variables that are the same in every row."""
    positions = {slot: n for n, step in enumerate(search.steps) for slot in step.new_slots}
    for condition in conditions:
        joins, check = list(joins_in(condition, _cannot_fail)), Expression(condition)
        if _cannot_fail(condition):
            binding = [positions[name] for name in check.variables if name in positions]
            step = search.steps[max(binding, default=0)]
            step.checks.append(check)
            if isinstance(condition, s.Compare) and condition.operator == "=":
                hinted = _hint(step, condition.left, condition.right, constants)
                if hinted or _hint(step, condition.right, condition.left, constants):
                    continue
        else:
            # An error must not depend on the plan, so these see only complete matches.
            search.last_joins += [check] * bool(joins and search.last_checks)
            search.last_checks.append(check)
        for n, step in enumerate(search.steps):
            if not (step.bound or step.near):
                unknown = {slot for slot, position in positions.items() if position >= n}
                step.joins += filter(None, (facing(each, step.slot, unknown) for each in joins))


def _hint(step: NodeStep, field: s.Expr, value: s.Expr, constants: set[str]) -> bool:
    """Notes a field that is fixed to a constant. True if every reader selects by that field."""
    if not isinstance(field, s.Path) or s.variables_in(field) != {step.slot}:
        return False
    if step.bound or step.hops:  # a path also passes through objects that it does not end at
        return False
    keys = tuple(key for key in field.steps if isinstance(key, str))
    if len(keys) != len(field.steps) or _spreads(value) or not s.variables_in(value) <= constants:
        return False
    keys = ("metadata", *keys) if keys[0] in SHORTHANDS else keys
    step.hints[keys] = Expression(value)
    return keys[:2] in _ALWAYS_SELECTED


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
