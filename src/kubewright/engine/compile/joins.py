"""Finds the equalities in a condition by which an index can give a node's objects."""

from collections.abc import Callable, Hashable, Iterator
from itertools import chain
from typing import Any

from kubewright.engine.compile.steps import Join, JoinSide
from kubewright.language.environment import Env, Row
from kubewright.language.evaluator import compiled
from kubewright.language.syntax import nodes as s
from kubewright.language.values.basic import BadValue

CannotFail = Callable[[s.Expr], bool]


def joins_in(condition: s.Expr, cannot_fail: CannotFail) -> Iterator[Join]:
    """Each way to tell, from equalities alone, that the condition neither holds nor fails."""
    match condition:
        case s.Compare(operator="=" | "IN", left=left, right=right):
            sides = _side(left), _side(right, is_list=condition.operator == "IN")
            if all(side.variables for side in sides) and not _has_effects(condition):
                yield Join([sides])
        case s.And():
            risky = [each for each in s.conjuncts(condition) if not cannot_fail(each)]
            for each in (risky or s.conjuncts(condition)) if len(risky) < 2 else ():
                yield from joins_in(each, cannot_fail)
        case s.Or():
            firsts = [next(joins_in(each, cannot_fail), None) for each in condition.operands]
            if all(firsts):
                yield Join([sides for each in firsts if each for sides in each.equalities])
        case s.Comprehension(quantifier="any" | "single", where=where) if where:
            for inner in () if _has_effects(condition) else joins_in(where, cannot_fail):
                name = condition.variable
                if all((name in a.variables) != (name in b.variables) for a, b in inner.equalities):
                    yield Join(
                        [
                            (_for_each(condition, a), _for_each(condition, b))
                            for a, b in inner.equalities
                        ]
                    )


def facing(join: Join, slot: str, unknown: set[str]) -> Join | None:
    """With the side about `slot` first, if each equality has one and needs nothing `unknown`."""
    turned = [(a, b) if slot in a.variables else (b, a) for a, b in join.equalities]
    fits = all(
        own.variables == {slot} and own.identity and unknown.isdisjoint(other.variables)
        for own, other in turned
    )
    return Join(turned) if fits else None


def _has_effects(expr: s.Expr) -> bool:
    has_pattern = any(isinstance(each, s.PatternTest) for each in expr.walk())
    return has_pattern or s.is_random(expr) or s.reads_objects(expr)


def _side(expr: s.Expr, *, is_list: bool = False) -> JoinSide:
    evaluate = compiled(expr)
    is_list |= isinstance(expr, s.Path) and expr.spreads

    def values(row: Row, env: Env) -> list[Any]:
        value = evaluate(row, env)
        if value is None:
            return []
        if not is_list:
            return [value]
        if type(value) is not list:
            raise BadValue("this is no list:", value)
        return value

    identity = _identity(expr)
    return JoinSide(expr.span.text, s.variables_in(expr), values, identity and (identity, is_list))


def _identity(expr: s.Expr) -> Hashable:
    """None if it takes more than its variables to evaluate it."""
    if any(isinstance(each, s.Parameter | s.Template) for each in expr.walk()):
        return None
    is_field = isinstance(expr, s.Path) and isinstance(expr.base, s.Identifier)
    if isinstance(expr, s.Path) and is_field and not any(isinstance(x, s.Expr) for x in expr.steps):
        return expr.steps  # so rules share the index, whatever they call the variable
    return expr.span.text, *sorted(s.variables_in(expr))


def _for_each(loop: s.Comprehension, side: JoinSide) -> JoinSide:
    """The side's values for all the elements that the loop goes through."""
    if loop.variable not in side.variables:
        return side
    source = _side(loop.source, is_list=True)

    def values(row: Row, env: Env) -> list[Any]:
        rows = (row | {loop.variable: item} for item in source.values(row, env))
        return list(chain.from_iterable(side.values(each, env) for each in rows))

    text = f"{side.text} for {loop.variable} in {source.text}"
    variables = source.variables | (side.variables - {loop.variable})
    identity = source.identity and side.identity and (text, side.identity, *sorted(variables))
    return JoinSide(text, variables, values, identity)
