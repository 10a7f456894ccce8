"""The functions and operators that CEL can do exactly. Each takes arguments that may be null."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from kubewright.engine.compile.cel.comparisons import amount_of
from kubewright.engine.compile.cel.operands import (
    NOTHING,
    STRINGS,
    Elements,
    Nesting,
    Operand,
    coalesced,
    decided,
    from_answers,
    literal,
)
from kubewright.engine.compile.cel.text import TRUE, Untranslatable, all_of, counted, either_of
from kubewright.model.schema.types import Schema, either

_TEXTS = Schema("array", rest=Schema("string"))


def called(name: str, arguments: list[Operand], nesting: Nesting) -> Operand:
    if name == "coalesce":
        return coalesced(*arguments)
    if name not in _FUNCTIONS:
        raise Untranslatable(
            f"CEL has nothing that is the same as {name or 'a slice'}{'()' * bool(name)}"
        )
    if any(each.type == "null" for each in arguments):
        return NOTHING
    return _given(_FUNCTIONS[name](nesting, *arguments), *arguments)


def _given(result: Operand, *arguments: Operand) -> Operand:
    """Null in gives null out."""
    present = all_of(*(each.present for each in arguments))
    answers = result.answers and result.answers.given(present)
    return replace(result, guards=(present, *result.guards), answers=answers, literal=None)


def _open_map(value: Operand, what: str) -> Operand:
    if value.expect(what, "object").schema.fields:
        raise Untranslatable(f"{what} is translated only for a map such as labels")
    return value


def _size(nesting: Nesting, value: Operand) -> Operand:
    if value.parts:
        text = " + ".join([counted(each.steps) for each in value.elements(nesting)] or ["0"])
        return Operand("integer", f"({text})", bits=32)
    if value.type not in (*STRINGS, "array"):
        _open_map(value, "size()")
    return Operand("integer", f"size({value.text})", bits=32)


def _keys(_: Nesting, value: Operand) -> Operand:
    text = f"{_open_map(value, 'keys()').text}.map(k, k)"
    return Operand("array", text, schema=_TEXTS, is_ordered=False)


def _quantity(_: Nesting, value: Operand) -> Operand:
    is_quantity, text = amount_of(value)
    if is_quantity != TRUE:
        raise Untranslatable("quantity() of this could fail")
    return Operand("amount", text)


def _fixed(value: Operand, what: str) -> str:
    if value.type != "string" or not value.literal:
        raise Untranslatable(f"{what} is translated only with fixed text to look for")
    return value.text


def _split(_: Nesting, value: Operand, separator: Operand) -> Operand:
    text = f"dyn({value.expect('split()', *STRINGS).text}.split({_fixed(separator, 'split()')}))"
    return Operand("array", text, schema=_TEXTS)


def _replace(_: Nesting, value: Operand, old: Operand, new: Operand) -> Operand:
    text, by = (each.expect("replace()", *STRINGS).text for each in (value, new))
    return Operand("string", f"{text}.replace({_fixed(old, 'replace()')}, {by})")


def _join(_: Nesting, items: Operand, separator: Operand) -> Operand:
    item = items.expect("join()", "array").schema.rest
    if not (items.text and items.is_ordered and item and item.type == "string"):
        raise Untranslatable("join() is translated only for a stored list of strings")
    texts = f"{items.text}.filter(t, t != null).map(t, string(t))"
    return Operand("string", f"{texts}.join({separator.expect('join()', *STRINGS).text})")


def _xor(_: Nesting, a: Operand, b: Operand) -> Operand:
    left, right = (each.expect("XOR", "boolean").text for each in (a, b))
    return from_answers(decided(f"({left} != {right})"))


def containers_in(spec: Operand) -> Operand:
    """Never null."""
    lists = [spec.get(each) for each in ("initContainers", "containers", "ephemeralContainers")]
    lists = [each.expect("containers()", "array") for each in lists]
    if spec.schema.name:  # in a built-in kind, none of them is stored as null
        text = " + ".join(
            either_of(all_of(*e.guards), f"{e.optional}.orValue([])", "[]") for e in lists
        )
    else:
        text = " + ".join(either_of(each.present, each.text, "[]") for each in lists)
    schema = reduce(either, (each.schema for each in lists))
    return Operand("array", f"({text})", schema=schema, lookup=lists[0].lookup)


_FUNCTIONS: dict[str, Callable[..., Operand]] = {
    "size": _size,
    "isEmpty": lambda at, value: from_answers(decided(f"({_size(at, value).text} == 0)")),
    "keys": _keys,
    "head": lambda _, items: items.expect("head()", "array").get(literal(0)),
    "last": lambda _, items: items.expect("last()", "array").get(literal(-1)),
    "toString": lambda _, value: Operand("string", value.printed()),
    "quantity": _quantity,
    "split": _split,
    "replace": _replace,
    "join": _join,
    "XOR": _xor,
}


def list_of(items: list[Operand]) -> Operand:
    """A loop over it is written out for each item, so each keeps its own type."""
    return Operand("array", parts=lambda nesting: [Elements((), each, nesting) for each in items])


def calculated(symbol: str, a: Operand, b: Operand) -> Operand:
    types = {a.type, b.type}
    if "null" in types:
        return NOTHING
    if types == {"integer"}:
        return _given(_integers(symbol, a, b), a, b)
    if symbol == "+" and "array" in types and "any" not in types:
        left, right = (each if each.type == "array" else list_of([each]) for each in (a, b))
        joined = Operand(
            "array",
            parts=lambda nesting: left.elements(nesting) + right.elements(nesting),
            is_ordered=a.is_ordered and b.is_ordered,
        )
        return _given(joined, a, b)
    if symbol != "+" or types.isdisjoint(STRINGS):
        raise Untranslatable(f"{symbol} is translated only for integers, text and lists")
    if a.literal is not None and b.literal is not None and types == {"string"}:
        return literal(a.literal + b.literal)
    return _given(Operand("string", f"({a.printed()} + {b.printed()})"), a, b)


def _integers(symbol: str, a: Operand, b: Operand) -> Operand:
    if symbol == "^" or (symbol in "/%" and (b.literal or 0) <= 0):
        raise Untranslatable(f"{symbol} could fail")
    bits = {"*": a.bits + b.bits, "/": a.bits, "%": a.bits}.get(symbol, max(a.bits, b.bits) + 1)
    if bits > 64:
        raise Untranslatable(f"{symbol} could overflow")
    return Operand("integer", f"({a.text} {symbol} {b.text})", bits=bits)
