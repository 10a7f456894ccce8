"""What expressions evaluate to: JSON values, nodes, times, durations and quantities."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum
from fractions import Fraction
from typing import Any, Self, TypeVar

from kubewright.language.values.times import TIME_PARTS, Duration, StatementTime, Time
from kubewright.model.kinds import Kind
from kubewright.model.limits.pacing import pace, reserve
from kubewright.model.objects import Obj, Ref, key_of
from kubewright.model.values.quantities import Quantity

T = TypeVar("T")

MAX_INTEGER = 2**63 - 1
MAX_SIZE = 1 << 24
"""Characters or elements in one computed string or list."""
SHORTHANDS = ("name", "namespace")
"""Fields of `metadata` that a node also has at its top, as in `p.name`."""
POINTER = 8
SMALL_OBJECT = 72
"""Bytes for a short string, a tuple or an entry of a map, and the pointer to it."""
TEXT_COPIES = 4
"""Turning a value into JSON holds its parts, their sum and its encoding at once."""
_MAX_WEIGHT = 1 << 28
_ELEMENT_WEIGHT = 16
_MAX_DEPTH = 200

NUMBER_PATTERN = r"[+-]?(?:(\d{1,19})|(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d{1,2})?)"
_NUMBER = re.compile(NUMBER_PATTERN, re.ASCII)
_NO_VALUE: Any = object()
_JSON_SCALARS = frozenset((str, int, float, bool, type(None)))


class Wildcard(Enum):
    """The step of a path that takes each element of a list."""

    EACH = "[*]"


class BadValue(Exception):
    """An expression met a value that it cannot use. The evaluator adds where."""

    def __init__(self, message: str, value: Any = _NO_VALUE) -> None:
        super().__init__(message)
        self._message = message
        self._value = value

    def describe(self, *, conceal: bool = False) -> str:
        """With `conceal`, names the value's type in place of the value."""
        value = self._value
        if value is _NO_VALUE:
            return self._message
        if conceal or isinstance(value, GraphNode | dict | list):
            return f"{self._message} {type_name(value)}"
        shown = json.dumps(plain(value), ensure_ascii=False)
        return f"{self._message} {shown if len(shown) <= 80 else shown[:77] + '...'}"


class GraphNode:
    """An object that a pattern matched or a statement creates."""

    __slots__ = ("kind", "obj")

    def __init__(self, kind: Kind, obj: Obj) -> None:
        self.kind = kind
        self.obj = obj

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, *key_of(self.obj))

    def __eq__(self, other: object) -> bool:
        return (
            type(other) is GraphNode
            and (self.obj is other.obj or key_of(self.obj) == key_of(other.obj))
            and (self.kind is other.kind or self.kind == other.kind)
        )

    def __hash__(self) -> int:
        return hash(key_of(self.obj))

    def __repr__(self) -> str:
        return f"GraphNode({self.ref})"


TYPE_NAMES: dict[type, str] = {
    type(None): "null",
    bool: "a boolean",
    int: "an integer",
    float: "a decimal",
    str: "a string",
    list: "a list",
    dict: "a map",
    GraphNode: "an object",
    Time: "a time",
    Duration: "a duration",
    Quantity: "a quantity",
}


class TypedValue(ABC):
    """A value with no JSON of its own, such as a version or a path. `str` gives it as text."""

    __slots__ = ()

    def __init_subclass__(cls, described: str) -> None:
        TYPE_NAMES[cls] = described

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """The value that this text stands for when it is compared with one; None if it is none."""
        return None

    @property
    @abstractmethod
    def order(self) -> tuple[Any, ...]:
        """What values of one type compare, sort and hash by."""

    def members(self) -> Obj:
        """What `.key` reads."""
        return {}

    def as_json(self) -> Any:
        return str(self)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.order == other.order

    def __hash__(self) -> int:
        return hash(self.order)


def type_name(value: Any) -> str:
    return TYPE_NAMES[type(value)]


def is_number(value: Any) -> bool:
    return type(value) is int or type(value) is float


def as_number(value: Any) -> int | float | None:
    """A number, or the one that a string spells."""
    if type(value) is str:
        found = _NUMBER.fullmatch(value) if len(value) < 100 else None
        return None if not found else int(value) if found[1] else float(value)
    return value if is_number(value) else None


def as_quantity(value: Any) -> Quantity | None:
    if type(value) is str:
        return Quantity.parse(value)
    if is_number(value):
        return Quantity(Fraction(str(value)))
    return value if type(value) is Quantity else None


def sized(size: int, bytes_each: int) -> None:
    """Call before building a string or list, so that doubling cannot exhaust memory."""
    if size > MAX_SIZE:
        raise BadValue(f"a value may hold at most {MAX_SIZE:,} characters or elements")
    reserve(size * bytes_each)


def width(*texts: str) -> int:
    """The most bytes that a character takes in a string made of these."""
    return 1 if all(map(str.isascii, texts)) else 4


def weight(value: list[Any] | dict[str, Any]) -> int:
    """About the bytes that it takes when spelt out, with each part as often as it occurs."""
    return _measure(value, {})[0]


def bounded(value: Any) -> Any:
    """A new list or map, if it is small enough to spell out. `[a, a]` doubles at no cost."""
    size, depth = _measure(value, {})
    if size > _MAX_WEIGHT or depth > _MAX_DEPTH:
        raise BadValue(f"a value may take at most 256 MiB, and nest {_MAX_DEPTH} deep")
    return value


def _measure(value: Any, known: dict[int, tuple[int, int]]) -> tuple[int, int]:
    if id(value) not in known:
        pace()
        size, depth = _ELEMENT_WEIGHT * len(value), 0
        if type(value) is dict:
            size += sum(map(len, value))
        for item in value.values() if type(value) is dict else value:
            if type(item) is str:
                size += len(item)
            elif type(item) is list or type(item) is dict:
                item_size, item_depth = _measure(item, known)
                size, depth = size + item_size, max(depth, item_depth)
        known[id(value)] = size, depth + 1
    return known[id(value)]


def member(value: Any, key: str, clock: StatementTime) -> Any:
    kind = type(value)
    if kind is dict:
        return value.get(key)
    if kind is GraphNode:
        return (value.obj["metadata"] if key in SHORTHANDS else value.obj).get(key)
    if kind is list:
        reserve(POINTER * len(value))
        return [found for item in value if (found := member(item, key, clock)) is not None]
    if kind is Time:
        if key not in TIME_PARTS:
            raise BadValue(f"a time has {', '.join(TIME_PARTS)}, not", key)
        return clock.part_of(value, key)
    return value.members().get(key) if isinstance(value, TypedValue) else None


def subscript(value: Any, key: Any, clock: StatementTime) -> Any:
    if type(key) is str:
        return member(value, key, clock)
    if type(key) is int:
        return value[key] if type(value) is list and -len(value) <= key < len(value) else None
    if key is None:
        return None
    raise BadValue("a subscript is a string or an integer, not", key)


def identifies_object(steps: Sequence[object]) -> bool:
    """Whether this path leads to a field that no write may change."""
    match steps:
        case (
            ["name" | "namespace" | "kind" | "apiVersion", *_]
            | ["metadata"]
            | ["metadata", "name" | "namespace" | "uid" | "resourceVersion", *_]
        ):
            return True
    return False


def plain(value: Any, spell: Callable[[Quantity], str] = str) -> Any:
    """As JSON. Nothing is rounded."""
    kind = type(value)
    if kind is GraphNode:
        return value.obj
    if kind is list:
        reserve(POINTER * len(value))
        return [plain(item, spell) for item in value]
    if kind is dict:
        reserve(SMALL_OBJECT * len(value))
        return {key: plain(item, spell) for key, item in value.items()}
    if kind is Quantity:
        return spell(value)
    if kind in _JSON_SCALARS:
        return value
    return value.as_json() if isinstance(value, TypedValue) else str(value)


def stored(value: Any) -> Any:
    """As JSON to write to an object, where memory is a whole number of bytes."""
    return plain(value, Quantity.stored)


def to_text(value: Any) -> str:
    """A string as it is; anything else as JSON."""
    value = plain(value)
    if type(value) is str:
        return value
    if type(value) is list or type(value) is dict:
        reserve(TEXT_COPIES * weight(value))
    return json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def printed(value: Any) -> str:
    """The form that mixed types compare by and CONTAINS searches. Lists and maps print as in Go."""
    kind = type(value)
    if kind is str:
        text: str = value
        return text
    pace()
    if kind is GraphNode:
        return printed(value.obj)
    if kind is list:
        return _joined("[", list(map(printed, value)))
    if kind is dict:
        pairs = [(key, printed(value[key])) for key in sorted(value)]
        reserve(sum(len(text) * width(key, text) for key, text in pairs))
        return _joined("map[", [f"{key}:{text}" for key, text in pairs])
    return to_text(int(value) if kind is float and value.is_integer() else value)


def _joined(opening: str, parts: list[str]) -> str:
    reserve(2 * (sum(map(len, parts)) + len(parts)) * width(*parts))
    return f"{opening}{' '.join(parts)}]"


def identity(value: Any) -> Hashable:
    """Equal for values that DISTINCT and grouping count as one."""
    kind = type(value)
    if kind is list:
        reserve(2 * POINTER * len(value))
        return (list, *map(identity, value))
    if kind is dict:
        reserve(2 * SMALL_OBJECT * len(value))
        return frozenset((key, identity(item)) for key, item in value.items())
    hashable: Hashable = (bool, value) if kind is bool else value
    return hashable


def unique(keyed: Iterable[tuple[Hashable, T]]) -> list[T]:
    """The first value for each key."""
    seen: dict[Hashable, T] = {}
    for key, value in keyed:
        seen.setdefault(key, value)
    return list(seen.values())


def sort_key(value: Any) -> tuple[Any, ...]:
    """One order over all values: nulls first, numbers by size, strings bytewise."""
    kind = type(value)
    if value is None:
        return (0,)
    if kind is str:
        return (5, value)
    if kind is int or kind is float:
        return (2, value)
    if kind is Quantity:
        return (2, value.amount)
    if kind is bool:
        return (1, value)
    if kind is Duration or kind is Time:
        return (3 if kind is Duration else 4, value.seconds)
    if kind is GraphNode:
        return (6, *key_of(value.obj), value.kind.resource)
    if isinstance(value, TypedValue):
        return (9, type_name(value), value.order)
    reserve(SMALL_OBJECT * len(value))
    if kind is list:
        return (7, *map(sort_key, value))
    return (8, *((key, sort_key(value[key])) for key in sorted(value)))
