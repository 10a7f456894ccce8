"""What an expression of the query is in CEL, with all that is known of its value."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from kubewright.engine.compile.cel.text import (
    FALSE,
    MOST_COPIES,
    NULL,
    TOO_LONG,
    TRUE,
    CelStep,
    Untranslatable,
    all_of,
    any_of,
    either_of,
    negated,
    quoted,
)
from kubewright.model.kinds import Kind
from kubewright.model.schema.types import ANY, FieldType, Schema

OperandType: TypeAlias = FieldType | Literal["null", "amount", "record"]
"""A `quantity` is a field's text, and an `amount` what quantity() makes of it. A `record` has
fields, but no value of its own in CEL.
"""
STRINGS = ("string", "quantity")
PRINTABLE = (*STRINGS, "integer", "boolean", "int-or-string")
_KEYWORDS = re.compile(
    "as|break|const|continue|else|false|for|function|if|import|in|let|loop|namespace|null|package"
    "|return|true|var|void|while"
)


class Answers(NamedTuple):
    """When a condition is true, and when it is false. If neither holds, it is unknown."""

    true: str
    false: str

    def inverted(self) -> "Answers":
        return Answers(self.false, self.true)

    def given(self, condition: str) -> "Answers":
        return Answers(all_of(condition, self.true), all_of(condition, self.false))


def decided(condition: str) -> Answers:
    return Answers(condition, negated(condition))


class Nesting(NamedTuple):
    """The comprehensions around a piece of CEL. Variables are named for their depth."""

    depth: int = 0
    loop: str = ""
    """The variable of the innermost loop."""

    @property
    def variable(self) -> str:
        return f"x{self.depth}"

    def bound(self) -> "Nesting":
        return Nesting(self.depth + 1, self.loop)

    def looping(self, over: str) -> "Nesting":
        """An inner loop must be over a part of the outer one's item, so that cost stays linear."""
        if self.loop and not re.search(rf"\b{self.loop}\b", over):
            raise Untranslatable(
                "it pairs the items of two lists, which could pass the server's cost limit"
            )
        return Nesting(self.depth + 1, self.variable)


class Elements(NamedTuple):
    """Some of a list's elements: `item`, once for each way through the steps."""

    steps: tuple[CelStep, ...]
    item: "Operand"
    nesting: Nesting

    def where(self, condition: str) -> "Elements":
        return self._replace(steps=(*self.steps, CelStep(condition)))

    def after(self, steps: Sequence[CelStep]) -> "Elements":
        return self._replace(steps=(*steps, *self.steps))


Lookup: TypeAlias = Callable[["Operand", "Operand"], "Operand"]


@dataclass(frozen=True)
class Operand:
    type: OperandType
    text: str = ""
    """Empty for a list or a record that exists only as its parts."""
    guards: tuple[str, ...] = ()
    """Unless all hold, it is null and `text` must not be evaluated."""
    may_be_null: bool = False
    """Whether `text` itself may give null."""
    optional: str = ""
    """For a path: the same as a CEL optional, to go on from."""
    schema: Schema = ANY
    literal: Any = None
    bits: int = 64
    """Of an integer, with its sign."""
    answers: Answers | None = None
    parts: Callable[[Nesting], list[Elements]] | None = None
    """Of a list that the query makes."""
    is_ordered: bool = True
    """False for a map's keys, which CEL gives in no fixed order."""
    lookup: Lookup | None = None
    """Finds its fields, in place of `field`. What is below it inherits this."""
    kind: Kind | None = None
    """Of a whole object."""

    @property
    def present(self) -> str:
        return all_of(*self.guards, *[f"({self.text} != null)"] * self.may_be_null)

    @property
    def or_null(self) -> str:
        guard = all_of(*self.guards)
        return either_of(guard, self.text if self.may_be_null else f"dyn({self.text})", NULL)

    def expect(self, what: str, *types: OperandType | str) -> "Operand":
        if self.type not in types:
            raise Untranslatable(f"CEL cannot do {what} in the same way for this type of value")
        return self

    def condition(self) -> Answers:
        if self.expect("a condition", "boolean", "null").answers:
            assert self.answers
            return self.answers
        guard = all_of(*self.guards)
        return Answers(f"({self.text} == true)", f"({self.text} == false)").given(guard)

    def printed(self) -> str:
        """Where it is present."""
        self.expect("text", *PRINTABLE, "null")
        return self.text if self.type in STRINGS else f"string({self.text})"

    def get(self, key: "Operand | str") -> "Operand":
        key = literal(key) if isinstance(key, str) else key
        if "null" in (self.type, key.type):
            return NOTHING
        if self.type == "array":
            return _element(self, key) if key.type == "integer" else _of_each(self, key)
        return (self.lookup or field)(self, key.expect("a subscript", *STRINGS))

    def elements(self, nesting: Nesting) -> list[Elements]:
        """None where it is null."""
        if self.expect("a loop", "array", "null").type == "null":
            return []
        if self.parts:
            found = self.parts(nesting)
        else:
            schema = self.schema.rest or ANY
            item = stored(nesting.variable, schema, self.lookup, may_be_null=True)
            step = CelStep(self.text, nesting.variable)
            found = [Elements((step,), item, nesting.looping(self.text))]
        if len(found) > MOST_COPIES:
            raise Untranslatable(TOO_LONG)
        return [each.after([CelStep(self.present)]) for each in found]


NOTHING = Operand("null", NULL, guards=(FALSE,), answers=Answers(FALSE, FALSE))


def literal(value: str | int | float | bool | None) -> Operand:
    if value is None:
        return NOTHING
    if isinstance(value, str):
        return Operand("string", quoted(value), literal=value)
    if isinstance(value, bool):
        return replace(from_answers(decided(TRUE if value else FALSE)), literal=value)
    if isinstance(value, int):
        return Operand("integer", f"({value})", literal=value, bits=value.bit_length() + 1)
    return Operand("number", f"({value!r})", literal=value)


def from_answers(answers: Answers) -> Operand:
    is_known = answers.false == negated(answers.true) or answers.true == negated(answers.false)
    guards = () if is_known else (any_of(*answers),)
    return Operand("boolean", f"({answers.true})", guards, answers=answers)


def stored(
    text: str, schema: Schema, lookup: Lookup | None = None, *, may_be_null: bool = False
) -> Operand:
    """A part of an object."""
    bits = 32 if schema.format == "int32" or schema.type == "int-or-string" else 64
    return Operand(schema.type, text, (), may_be_null, schema=schema, bits=bits, lookup=lookup)


def record(find: Callable[[Operand], Operand], present: str = TRUE) -> Operand:
    return Operand("record", guards=(present,), lookup=lambda _, key: find(key))


def field(holder: Operand, key: Operand) -> Operand:
    """As the object has it."""
    schema, name = holder.expect("a path", "object", "any").schema, key.literal
    if name is None and schema.fields:
        raise Untranslatable("a computed field may have any type")
    if schema.fields and not schema.field(name):
        return NOTHING  # the server drops what its schema does not have
    is_plain = name and re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)
    step = f".?{name}" if is_plain and not _KEYWORDS.fullmatch(name) else f"[?{key.text}]"
    path = (holder.optional or holder.text) + step
    below = schema.field(name or "") or ANY
    found = stored(f"{path}.orValue({NULL})", below, holder.lookup, may_be_null=True)
    return replace(found, guards=(*holder.guards, key.present), optional=path)


def _of_each(items: Operand, key: Operand) -> Operand:
    def parts(nesting: Nesting) -> list[Elements]:
        found = (each._replace(item=each.item.get(key)) for each in items.elements(nesting))
        return [each.where(each.item.present) for each in found]

    return Operand("array", guards=(items.present,), parts=parts, is_ordered=items.is_ordered)


def _element(items: Operand, index: Operand) -> Operand:
    if not items.text or not items.is_ordered or index.literal is None:
        raise Untranslatable("CEL can index only a stored list, and by a fixed number")
    size, at = f"size({items.text})", index.literal
    text = f"{items.text}[{at if at >= 0 else f'{size} - {-at}'}]"
    schema = items.schema.rest or ANY
    found = stored(text, schema, items.lookup, may_be_null=True)
    return replace(found, guards=(items.present, f"({size} > {at if at >= 0 else -at - 1})"))


def first_of(choices: Sequence[tuple[str, Operand]]) -> Operand:
    """The value beside the first condition that holds; null if none does."""
    taken: list[tuple[str, Operand]] = []
    for position, (condition, value) in enumerate(choices):
        only = all_of(*(negated(each) for each, _ in choices[:position]), condition)
        taken += [(only, value)] if value.type != "null" else []
    types = {value.type for _, value in taken}
    present = any_of(*(all_of(only, value.present) for only, value in taken))
    if not types:
        return NOTHING
    if types == {"boolean"}:
        answers = zip(*(value.condition().given(only) for only, value in taken), strict=True)
        return from_answers(Answers(*(any_of(*each) for each in answers)))
    if types <= {"object", "record"}:
        return record(lambda key: first_of([(c, v.get(key)) for c, v in choices]), present)
    if types == {"array"}:

        def parts(nesting: Nesting) -> list[Elements]:
            return [e.after([CelStep(only)]) for only, v in taken for e in v.elements(nesting)]

        is_ordered = all(value.is_ordered for _, value in taken)
        return Operand("array", guards=(present,), parts=parts, is_ordered=is_ordered)
    text = NULL
    for condition, value in reversed(choices):
        text = either_of(condition, value.or_null, text)
    bits = max(value.bits for _, value in taken)
    return Operand(_common(types), text, may_be_null=True, bits=bits)


def _common(types: set[OperandType]) -> OperandType:
    if len(types) == 1 and types <= {*PRINTABLE, "number", "amount"}:
        return next(iter(types))
    if types <= {*STRINGS}:
        return "string"
    if types <= {*STRINGS, "integer", "int-or-string"}:
        return "int-or-string"
    raise Untranslatable("a value may have one of several types")


def coalesced(*values: Operand) -> Operand:
    return first_of([(each.present, each) for each in values])
