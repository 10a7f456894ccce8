"""Comparing two values. The answer is true, false, or None for unknown, which never matches."""

import math
import operator
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeAlias

from kubewright.language.values.basic import (
    BadValue,
    GraphNode,
    TypedValue,
    as_number,
    as_quantity,
    identity,
    is_number,
    plain,
    printed,
)
from kubewright.language.values.networks import AddressRange
from kubewright.language.values.times import (
    FIRST_SECOND,
    LAST_SECOND,
    Duration,
    StatementTime,
    Time,
)
from kubewright.language.values.versions import SemanticVersion
from kubewright.model.limits.pacing import pace, paced, reserve
from kubewright.model.values.quantities import Quantity

Comparison: TypeAlias = Callable[[Any, Any, StatementTime], bool | None]
_Test: TypeAlias = Callable[[Any, Any], bool]
_TEMPORAL = (Time, Duration)
_MOST_GROUPS = 32
_LONG_KEY = 256


@lru_cache(maxsize=256)
def compile_regex(pattern: str, *, groups: bool = False) -> Any:
    """RE2 runs in linear time, so no pattern can hang a rule."""
    import re2  # most queries have no regex

    options = re2.Options()
    options.log_errors = False
    options.never_capture = not groups  # finding where many groups matched is not linear
    try:
        regex = re2.compile(pattern, options)
    except (re2.error, UnicodeError):
        raise BadValue("this is not an RE2 regular expression:", pattern) from None
    if regex.groups > _MOST_GROUPS:
        raise BadValue(f"a regular expression may capture at most {_MOST_GROUPS} groups")
    return regex


def equal(a: Any, b: Any, clock: StatementTime) -> bool | None:
    if a is None or b is None:
        return None
    kind_a, kind_b = type(a), type(b)
    if kind_a is str and kind_b is str:
        return bool(a == b)
    if kind_a in _TEMPORAL or kind_b in _TEMPORAL:
        return _temporal(operator.eq, a, b, clock)
    if kind_a is Quantity or kind_b is Quantity:
        return _quantities(operator.eq, a, b)
    if kind_a is GraphNode and kind_b is GraphNode:
        return bool(a == b)
    if isinstance(a, TypedValue) or isinstance(b, TypedValue):
        return _typed(operator.eq, a, b)
    if is_number(a) or is_number(b):
        return as_number(a) == as_number(b)
    if kind_a is kind_b:
        return identity(plain(a)) == identity(plain(b))
    return printed(a) == printed(b)


def equality_key(value: Any) -> Hashable | None:
    """The same for JSON values or nodes that could be equal, to index them by. Else None."""
    if type(value) is GraphNode:
        return value
    if (number := as_number(value)) is not None:
        return number
    if type(value) is not str:
        is_whole_object = type(value) is dict and "apiVersion" in value  # it may equal its node
        if value is None or is_whole_object or not _is_json(value):
            return None
        value = printed(value)
    return value if len(value) < _LONG_KEY else hash(value)


def _is_json(value: Any) -> bool:
    pace()
    if type(value) is dict or type(value) is list:
        return all(map(_is_json, value.values() if type(value) is dict else value))
    return value is None or type(value) in (str, int, float, bool)


def _unequal(a: Any, b: Any, clock: StatementTime) -> bool | None:
    same = equal(a, b, clock)
    return None if same is None else not same


def _ordering(test: _Test) -> Comparison:
    def compare(a: Any, b: Any, clock: StatementTime) -> bool | None:
        if a is None or b is None:
            return None
        if is_number(a) and is_number(b):
            return test(a, b)
        if type(a) in _TEMPORAL or type(b) in _TEMPORAL:
            return _temporal(test, a, b, clock)
        if type(a) is str and type(b) is str:
            return _texts(test, a, b, clock)
        if type(a) is bool and type(b) is bool:
            return test(a, b)
        if type(a) is list and type(b) is list:
            for x, y in paced(zip(a, b, strict=False)):
                if not equal(x, y, clock):
                    return compare(x, y, clock)
            return test(len(a), len(b))
        if isinstance(a, TypedValue) or isinstance(b, TypedValue):
            return _typed(test, a, b)
        return _quantities(test, a, b)

    return compare


def _typed(test: _Test, a: Any, b: Any) -> bool | None:
    """Text stands for the value that it spells, as in `semver(tag) < "1.25"`."""
    own = type(a if isinstance(a, TypedValue) else b)
    left, right = (own.parse(side) if type(side) is str else side for side in (a, b))
    if left and right and type(left) is type(right):
        return test(left.order, right.order)
    if own is SemanticVersion:  # as a number, 1.30 would be 1.3
        other = b if type(a) is own else a
        raise BadValue('a version compares with one in quotes, such as "1.30", not', other)
    return None


def _texts(test: _Test, a: str, b: str, clock: StatementTime) -> bool | None:
    """Two strings order by what both spell. If neither spells a size or a time, bytewise."""
    sizes = Quantity.parse(a), Quantity.parse(b)
    if sizes[0] and sizes[1]:
        return test(sizes[0].amount, sizes[1].amount)
    times = Time.parse(a, clock.zone), Time.parse(b, clock.zone)
    if times[0] and times[1]:
        return test(times[0].seconds, times[1].seconds)
    if (left := Duration.parse(a)) and (right := Duration.parse(b)):
        return test(left.seconds, right.seconds)
    return None if any(sizes) or any(times) else test(a, b)


def misread(value: Any, other: Any, clock: StatementTime) -> str | None:
    """What `value` should have been, if `other` is a time or a duration and it is not."""
    if value is None or type(value) in _TEMPORAL:
        return None
    if type(other) is str and not Quantity.parse(other):
        other = Time.parse(other, clock.zone)
    if type(other) not in _TEMPORAL or (type(value) is str and Time.parse(value, clock.zone)):
        return None
    if type(other) is Time:
        return 'a time such as "2030-01-01" or "2030-01-01T12:00:00Z"'
    return None if type(value) is str and Duration.parse(value) else "a time or a duration"


def _quantities(test: _Test, a: Any, b: Any) -> bool | None:
    left, right = as_quantity(a), as_quantity(b)
    return None if left is None or right is None else test(left.amount, right.amount)


def _temporal(test: _Test, a: Any, b: Any, clock: StatementTime) -> bool | None:
    left, right = (
        (Time.parse(side, clock.zone) or Duration.parse(side)) if type(side) is str else side
        for side in (a, b)
    )
    if not isinstance(left, _TEMPORAL) or not isinstance(right, _TEMPORAL):
        return None
    if type(left) is not type(right):
        if isinstance(a if type(left) is Duration else b, str):
            return None  # a field that holds "7d" is not a time
        left = ago(left, clock) if isinstance(left, Duration) else left
        right = ago(right, clock) if isinstance(right, Duration) else right
    gap, closing = right.seconds - left.seconds, left.drift - right.drift
    answer = test(0, gap)
    if closing:
        meets = math.floor(gap / closing)
        for seconds in (meets, meets + 1):
            if test(closing * seconds, gap) != answer:
                clock.wake(clock.now + seconds)
    return answer


def ago(length: Duration, clock: StatementTime) -> Time:
    """Where a time is called for, a duration means that long ago."""
    seconds = max(FIRST_SECOND, min(math.floor(clock.now - length.seconds), LAST_SECOND))
    return Time(seconds, 1 - length.drift)


def _within(value: Any, items: Any, clock: StatementTime) -> bool | None:
    if items is None:
        return None
    if type(items) is AddressRange:
        return items.holds(value)
    if type(items) is not list:
        raise BadValue("IN needs a list on its right, not", items)
    answer: bool | None = False
    for item in items:
        pace()
        same = item.holds(value) if type(item) is AddressRange else equal(value, item, clock)
        if same:
            return True
        if same is None:
            answer = None
    return answer


class Members:
    """Narrows a list to the items that a value could be `IN`, once the same list comes again."""

    def __init__(self) -> None:
        self._items: Any = None
        self._by_key: dict[Hashable, list[Any]] = {}

    def candidates(self, value: Any, items: Any) -> Any:
        if items is not self._items:
            self._items, self._by_key = items, {}
            return items
        if type(items) is not list or value is None:
            return items[:1] if type(items) is list else items
        key = equality_key(value)
        if key is None:
            return items
        if not self._by_key:
            for item in paced(items):
                self._by_key.setdefault(equality_key(item), []).append(item)
        return [*self._by_key.get(key, ()), *self._by_key.get(None, ())]


def _search(text: str, pattern: str) -> object:
    reserve(len(text))  # RE2 searches a copy in UTF-8
    return compile_regex(pattern).search(text)


def _textual(test: Callable[[str, str], object]) -> Comparison:
    return lambda a, b, _: None if a is None or b is None else bool(test(printed(a), printed(b)))


COMPARISONS: dict[str, Comparison] = {
    "=": equal,
    "!=": _unequal,
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "IN": _within,
    "CONTAINS": _textual(operator.contains),
    "STARTS WITH": _textual(str.startswith),
    "ENDS WITH": _textual(str.endswith),
    "=~": _textual(_search),
}
