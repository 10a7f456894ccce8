"""The comparisons of `language/values/comparisons.py` in CEL, for two values that are no lists."""

from dataclasses import replace
from itertools import product

from kubewright.engine.compile.cel.operands import PRINTABLE, STRINGS, Answers, Operand, decided
from kubewright.engine.compile.cel.text import FALSE, TRUE, Untranslatable, all_of, any_of, quoted
from kubewright.language.values.basic import NUMBER_PATTERN, as_number, as_quantity, printed
from kubewright.language.values.comparisons import COMPARISONS
from kubewright.language.values.times import Duration, StatementTime
from kubewright.model.values.quantities import QUANTITY_PATTERN

_METHODS = {
    "CONTAINS": "contains",
    "STARTS WITH": "startsWith",
    "ENDS WITH": "endsWith",
    "=~": "matches",
}
_NUMBERS = ("integer", "number")
_UNKNOWN = Answers(FALSE, FALSE)


def compared(operator: str, a: Operand, b: Operand) -> Answers:
    if operator == "!=":
        return compared("=", a, b).inverted()
    if "null" in (a.type, b.type):
        return _UNKNOWN
    present = all_of(a.present, b.present)
    if operator in _METHODS:
        if operator == "=~" and b.literal is None:
            raise Untranslatable("a computed regular expression may be malformed")
        return decided(f"{a.printed()}.{_METHODS[operator]}({b.printed()})").given(present)
    if a.literal is not None and b.literal is not None:
        answer = COMPARISONS[operator](a.literal, b.literal, StatementTime(0))
        return _UNKNOWN if answer is None else decided(TRUE if answer else FALSE).given(present)
    cases = [
        _of_one_type_each(operator, left, right).given(all_of(is_left, is_right))
        for (is_left, left), (is_right, right) in product(_types_of(a), _types_of(b))
    ]
    true, false = (any_of(*each) for each in zip(*cases, strict=True))
    if operator == "=" and (a.type == b.type in PRINTABLE) and b.literal is not None:
        # The usual case: CEL finds null unequal, so the field is looked up only once.
        return Answers(all_of(*a.guards, b.present, true), all_of(present, false))
    return Answers(true, false).given(present)


def _types_of(value: Operand) -> list[tuple[str, Operand]]:
    if value.type != "int-or-string":
        return [(TRUE, value)]
    is_int, is_string = (f"(type({value.text}) == {each})" for each in ("int", "string"))
    return [(is_int, replace(value, type="integer")), (is_string, replace(value, type="string"))]


def _of_one_type_each(operator: str, a: Operand, b: Operand) -> Answers:
    for each in (a, b):
        each.expect("a comparison", *PRINTABLE, "number", "amount")
    types, symbol = {a.type, b.type}, "==" if operator == "=" else operator
    if types <= {*_NUMBERS}:
        return decided(f"(dyn({a.text}) {symbol} {b.text})")
    if operator != "=" or "amount" in types:
        return _as_quantities(symbol, a, b)
    if types <= {*STRINGS} or types == {"boolean"}:
        return decided(f"({a.text} == {b.text})")
    if "boolean" in types:
        is_number = not types.isdisjoint(_NUMBERS)
        return decided(FALSE if is_number else f"({a.printed()} == {b.printed()})")
    return decided(_spells(*((a, b) if a.type in STRINGS else (b, a))))


def _spells(string: Operand, number: Operand) -> str:
    if string.literal is not None:
        value = as_number(string.literal)
        is_finite = value is not None and abs(value) < 2**63
        return f"(dyn({number.text}) == {value!r})" if is_finite else FALSE
    text = string.text
    as_int, as_double = (f"dyn({each}({text})) == {number.text}" for each in ("int", "double"))
    is_number = f"size({text}) < 100 && {_matches(text, NUMBER_PATTERN)}"
    is_int = _matches(text, r"[+-]?\d{1,18}")
    return f"({is_int} ? {as_int} : {is_number} && {as_double})"


def _matches(text: str, pattern: str) -> str:
    """RE2 never backtracks, and so has no possessive repeats."""
    pattern = pattern.replace("++", "+").replace("*+", "*")
    return f"{text}.matches({quoted(f'^(?:{pattern})$')})"


def _as_quantities(symbol: str, a: Operand, b: Operand) -> Answers:
    if a.type in STRINGS and b.type in STRINGS and not _order_by_size(a, b):
        raise Untranslatable("two strings may order as times or durations; use quantity()")
    (is_left, left), (is_right, right) = amount_of(a), amount_of(b)
    return decided(f"({left}.compareTo({right}) {symbol} 0)").given(all_of(is_left, is_right))


def _order_by_size(a: Operand, b: Operand) -> bool:
    """Whether two strings order as quantities, or else not at all."""
    sure = [e for e in (a, b) if e.type == "quantity" or as_quantity(e.literal) is not None]
    return len(sure) == 2 or any(e.literal and not Duration.parse(e.literal) for e in sure)


def amount_of(value: Operand) -> tuple[str, str]:
    """Whether it is a quantity, and then that quantity."""
    if (
        value.expect("a quantity", *STRINGS, "integer", "amount", *_literals(value)).type
        == "amount"
    ):
        return TRUE, value.text
    if value.literal is not None:
        found = as_quantity(value.literal)
        if found and ((found.amount * 10**9).denominator > 1 or abs(found.amount) >= 2**63):
            raise Untranslatable("Kubernetes would round a quantity")
        return (TRUE, f"quantity({quoted(printed(value.literal))})") if found else (FALSE, "")
    text = value.printed()
    is_quantity = _matches(text, QUANTITY_PATTERN) if value.type == "string" else TRUE
    return is_quantity, f"quantity({text})"


def _literals(value: Operand) -> list[str]:
    return ["number"] if value.literal is not None else []
