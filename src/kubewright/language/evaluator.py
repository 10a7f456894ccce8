"""Compiles an expression, once, into a function of a row."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, assert_never

from kubewright.language.environment import (
    Env,
    Row,
    failed_call,
    located,
    parameter,
    report_misread,
)
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.source import QueryError, Span
from kubewright.language.values.arithmetic import calculate
from kubewright.language.values.basic import (
    POINTER,
    BadValue,
    Wildcard,
    as_number,
    bounded,
    identity,
    member,
    sized,
    subscript,
    to_text,
    width,
)
from kubewright.language.values.comparisons import COMPARISONS, equal
from kubewright.model.limits.pacing import pace, paced, reserve

_VALID_NAME = re.compile(r"[\w./-]+")

Evaluator: TypeAlias = Callable[[Row, Env], Any]


class Expression:
    """A compiled expression, which is all that the executor gets of one."""

    __slots__ = ("evaluate", "literal", "span", "variables")

    def __init__(self, node: s.Expr) -> None:
        self.evaluate = compiled(node)
        self.literal = s.constant(node)
        """Its value if the query spells that out, else None."""
        self.span = node.span
        self.variables = s.variables_in(node)

    @staticmethod
    def of(node: s.Expr | None) -> "Expression | None":
        return Expression(node) if node else None

    def holds(self, row: Row, env: Env) -> bool:
        value = self.evaluate(row, env)
        return value is True or _truth(value, self.span, env) is True


def compiled(node: s.Expr) -> Evaluator:
    match node:
        case s.Literal(value=value):
            return lambda row, env: value
        case s.Identifier(name=name):
            return lambda row, env: row[name]
        case s.Aggregate(span=span) | s.Total(span=span):
            return lambda row, env: row[span.start]
        case s.Parameter(span=span):
            return lambda row, env: parameter(span, env.parameters)
        case s.PatternTest(span=span):
            return lambda row, env: env.graph_for(span).exists(span, row)
        case s.Subquery():
            return _subquery(node)
        case s.Path():
            return _path(node)
        case s.Compare():
            return _in(node) if node.operator == "IN" else _compare(node)
        case s.Template():
            return _template(node)
        case s.Text():
            return _text(node)
        case s.ListOf():
            return _list(node)
        case s.MapOf():
            return _map(node)
        case s.IsNull():
            return _is_null(node)
        case s.Not():
            return _not(node)
        case s.And() | s.Or():
            return _logic(node)
        case s.Arithmetic():
            return _arithmetic(node)
        case s.Call():
            return _call(node)
        case s.Case():
            return _case(node)
        case s.Comprehension():
            return _comprehension(node)
        case s.Reduce():
            return _reduce(node)
    assert_never(node)


def compiled_steps(steps: Iterable[s.Step]) -> list[str | int | Wildcard | Evaluator]:
    return [step if isinstance(step, str | int | Wildcard) else compiled(step) for step in steps]


def _locating(node: s.Expr, evaluator: Evaluator) -> Evaluator:
    def run(row: Row, env: Env) -> Any:
        try:
            return evaluator(row, env)
        except BadValue as error:
            raise located(error, node.span, env) from None

    return run


def _truth(value: Any, span: Span, env: Env) -> bool | None:
    if value is None or type(value) is bool:
        return value
    raise located(BadValue("a condition is true or false, not", value), span, env)


def _read_template(node: s.Template, env: Env) -> Any:
    value = node.path.read(env.watched)
    if value is None:
        raise QueryError(f"the watched object has no {node.span.text[2:-2].strip()}", node.span)
    return value


def _template(node: s.Template) -> Evaluator:
    def run(row: Row, env: Env) -> Any:
        value = _read_template(node, env)
        # Outside quotes, "3" and "true" stand for the literals that they spell.
        if type(value) is str:
            literal = {"true": True, "false": False}.get(value, as_number(value))
            if literal is not None and to_text(literal) == value:
                return literal
        return value

    return run


def _text(node: s.Text) -> Evaluator:
    def run(row: Row, env: Env) -> str:
        parts = [p if isinstance(p, str) else to_text(_read_template(p, env)) for p in node.parts]
        sized(sum(map(len, parts)), width(*parts))
        text = "".join(parts)
        if node.is_name and not _VALID_NAME.fullmatch(text):
            raise BadValue("only a valid name may stand as a kind or field, not", text)
        return text

    return _locating(node, run)


def _list(node: s.ListOf) -> Evaluator:
    if all(isinstance(item, s.Literal) for item in node.items):
        values = [s.constant(item) for item in node.items]
        return lambda row, env: values
    items = list(map(compiled, node.items))
    return _locating(node, lambda row, env: bounded([item(row, env) for item in items]))


def _map(node: s.MapOf) -> Evaluator:
    entries = [(compiled(key), compiled(value)) for key, value in node.entries]
    return _locating(
        node, lambda row, env: bounded({key(row, env): value(row, env) for key, value in entries})
    )


def _path(node: s.Path) -> Evaluator:
    if node.spreads:
        elements = _elements(node)

        def present(row: Row, env: Env) -> list[Any] | None:
            found = elements(row, env)
            return None if found is None else [value for value in found if value is not None]

        return present
    base, steps = compiled(node.base), compiled_steps(node.steps)

    def run(row: Row, env: Env) -> Any:
        value = base(row, env)
        try:
            for step in steps:
                if type(step) is not str:
                    key = step(row, env) if callable(step) else step
                    value = subscript(value, key, env.clock)
                elif type(value) is dict:
                    value = value.get(step)
                else:
                    value = member(value, step, env.clock)
        except BadValue as error:
            raise located(error, node.span, env) from None
        return value

    return run


def _elements(node: s.Path) -> Evaluator:
    """One value, maybe null, for each element that `[*]` reaches; None if there is no list."""
    base, steps = compiled(node.base), compiled_steps(node.steps)

    def run(row: Row, env: Env) -> list[Any] | None:
        values, has_list = [base(row, env)], False
        for step in steps:
            pace()
            if step is Wildcard.EACH:
                lists = [value for value in values if type(value) is list]
                has_list |= bool(lists)
                reserve(3 * POINTER * sum(map(len, lists)))  # each later step copies them
                values = [item for value in lists for item in value]
            else:
                key = step(row, env) if callable(step) else step
                values = [subscript(value, key, env.clock) for value in values]
        return values if has_list else None

    return _locating(node, run)


def _spreads(node: s.Expr) -> bool:
    return isinstance(node, s.Path) and node.spreads


def _candidates(node: s.Expr) -> Evaluator:
    """The values that a comparison tries: each element of a `[*]`, else the only one."""
    if isinstance(node, s.Path) and node.spreads:
        elements = _elements(node)
        return lambda row, env: elements(row, env) or ()
    value = compiled(node)
    return lambda row, env: (value(row, env),)


def _compare(node: s.Compare) -> Evaluator:
    test = COMPARISONS[node.operator]
    if not _spreads(node.left) and not _spreads(node.right):
        left, right = compiled(node.left), compiled(node.right)

        def single(row: Row, env: Env) -> bool | None:
            a, b = left(row, env), right(row, env)
            try:
                answer = test(a, b, env.clock)
            except BadValue as error:
                raise located(error, node.span, env) from None
            if answer is None and a is not None and b is not None:
                report_misread(node, a, b, row, env)
            return answer

        return single
    lefts, rights = _candidates(node.left), _candidates(node.right)

    def any_element(row: Row, env: Env) -> bool | None:
        these, those = lefts(row, env), rights(row, env)
        if (None,) in (these, those):  # the side without [*] is missing
            return None
        for a in these:
            pace()
            for b in those:
                if answer := test(a, b, env.clock):
                    return True
                if answer is None:
                    report_misread(node, a, b, row, env)
        return False

    return _locating(node, any_element)


def _in(node: s.Compare) -> Evaluator:
    spreads, within = _spreads(node.left), COMPARISONS["IN"]
    left, right = _candidates(node.left), compiled(node.right)

    def run(row: Row, env: Env) -> bool | None:
        values, items, narrow = left(row, env), right(row, env), env.members[node].candidates
        answers = (within(value, narrow(value, items), env.clock) for value in values)
        return next(answers) if not spreads else None if items is None else any(answers)

    return _locating(node, run)


def _is_null(node: s.IsNull) -> Evaluator:
    values = _candidates(node.operand)
    return lambda row, env: any((value is None) != node.negated for value in values(row, env))


def _not(node: s.Not) -> Evaluator:
    operand = compiled(node.operand)

    def run(row: Row, env: Env) -> bool | None:
        value = _truth(operand(row, env), node.operand.span, env)
        return None if value is None else not value

    return run


def _logic(node: s.And | s.Or) -> Evaluator:
    decisive = isinstance(node, s.Or)
    operands = [(operand.span, compiled(operand)) for operand in node.operands]

    def run(row: Row, env: Env) -> bool | None:
        answer: bool | None = not decisive
        for span, operand in operands:
            value = _truth(operand(row, env), span, env)
            if value is decisive:
                return decisive
            if value is None:
                answer = None
        return answer

    return run


def _arithmetic(node: s.Arithmetic) -> Evaluator:
    first = compiled(node.first)
    rest = [(symbol, compiled(operand)) for symbol, operand in node.rest]

    def run(row: Row, env: Env) -> Any:
        value = first(row, env)
        for symbol, operand in rest:
            pace()
            value = calculate(symbol, value, operand(row, env), env.clock)
        return value

    return _locating(node, run)


def _call(node: s.Call) -> Evaluator:
    call, reads_cluster = node.function.call, node.function.purity == "cluster"
    arguments = [compiled(argument) for argument in node.arguments]

    def run(row: Row, env: Env) -> Any:
        pace()
        values = [argument(row, env) for argument in arguments]
        try:
            return call(env.graph_for(node.span).objects if reads_cluster else env.clock, values)
        except BadValue as error:
            raise failed_call(node, error, row, env) from None

    def draw(row: Row, env: Env) -> Any:
        place = node, identity(list(row.values()))
        env.draws[place] += 1
        return env.tokens.setdefault((place, env.draws[place]), run(row, env))

    return draw if node.function.purity == "random" else run


def _subquery(node: s.Subquery) -> Evaluator:
    def run(row: Row, env: Env) -> Any:
        rows = env.graph_for(node.span).subquery(node.span, row)
        if node.form == "collect":
            return bounded([cells[0] for cells in rows])
        return len(rows) if node.form == "count" else bool(rows)

    return _locating(node, run)


def _case(node: s.Case) -> Evaluator:
    subject, otherwise = (part and compiled(part) for part in (node.subject, node.otherwise))
    branches = [(when.span, compiled(when), compiled(then)) for when, then in node.branches]

    def run(row: Row, env: Env) -> Any:
        wanted = subject(row, env) if subject else None
        for span, when, then in branches:
            value = when(row, env)
            if equal(wanted, value, env.clock) if subject else _truth(value, span, env):
                return then(row, env)
        return otherwise(row, env) if otherwise else None

    return run


def _source(node: s.Expr) -> Evaluator:
    evaluate = compiled(node)

    def run(row: Row, env: Env) -> list[Any] | None:
        items = evaluate(row, env)
        if items is not None and type(items) is not list:
            raise located(BadValue("this must be a list, not", items), node.span, env)
        return items

    return run


def _reduce(node: s.Reduce) -> Evaluator:
    initial, source, result = compiled(node.initial), _source(node.source), compiled(node.result)

    def run(row: Row, env: Env) -> Any:
        items = source(row, env)
        if items is None:
            return None
        inner = {**row, node.accumulator: initial(row, env)}
        for inner[node.variable] in paced(items):
            inner[node.accumulator] = result(inner, env)
        return inner[node.accumulator]

    return run


def _comprehension(node: s.Comprehension) -> Evaluator:
    source, where_span = _source(node.source), (node.where or node).span
    where, result = (part and compiled(part) for part in (node.where, node.result))

    def run(row: Row, env: Env) -> Any:
        items = source(row, env)
        if items is None:
            return None
        inner, unknown = dict(row), False
        kept: list[Any] = []
        for item in items:
            pace()
            inner[node.variable] = item
            passes = not where or _truth(where(inner, env), where_span, env)
            if node.quantifier is None:
                if passes:
                    kept.append(result(inner, env) if result else item)
            elif passes is None:
                unknown = True
            elif node.quantifier == "single":
                if passes and kept:
                    return False
                kept += [item] * passes
            elif passes != (node.quantifier == "all"):
                return node.quantifier == "any"
        if node.quantifier is None:
            return bounded(kept) if node.result else kept
        if unknown:
            return None
        return bool(kept) if node.quantifier == "single" else node.quantifier != "any"

    return _locating(node, run)
