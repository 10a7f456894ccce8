"""Functions of lists and maps."""

from typing import Any

from kubewright.language.functions.declaration import Function, declare
from kubewright.language.values.basic import POINTER, SMALL_OBJECT, BadValue, GraphNode, width
from kubewright.model.limits.pacing import reserve

_LONGEST_RANGE = 1_000_000


@declare("size", {"x": object}, int, "The length of a string, list or map", reads="identity")
def _size(value: Any) -> int:
    if type(value) not in (str, list, dict):
        raise BadValue("size() needs a string, a list or a map, not", value)
    return len(value)


@declare("keys", {"map": object}, list, "The keys, sorted")
def _keys(value: Any) -> list[str]:
    if type(value) not in (dict, GraphNode):
        raise BadValue("keys() needs a map, not", value)
    fields = value.obj if type(value) is GraphNode else value
    reserve(POINTER * len(fields))
    return sorted(fields)


@declare(
    "isEmpty",
    {"x": object},
    bool,
    "Whether a string, list or map has nothing in it",
    reads="identity",
)
def _is_empty(value: Any) -> bool:
    if type(value) not in (str, list, dict):
        raise BadValue("isEmpty() needs a string, a list or a map, not", value)
    return not value


@declare("head", {"list": list}, "an element", "The first element", reads="nothing")
def _head(items: list[Any]) -> Any:
    return items[0] if items else None


@declare("last", {"list": list}, "an element", "The last element", reads="nothing")
def _last(items: list[Any]) -> Any:
    return items[-1] if items else None


@declare("tail", {"list": list}, "the same type", "All elements but the first", reads="nothing")
def _tail(items: list[Any]) -> list[Any]:
    return _slice(items, 1, len(items))


@declare(
    "reverse", {"x": object}, "the same type", "A list or a string, backwards", reads="nothing"
)
def _reverse(value: Any) -> Any:
    if type(value) not in (str, list):
        raise BadValue("reverse() needs a list or a string, not", value)
    reserve(len(value) * (POINTER if type(value) is list else width(value)))
    return value[::-1]


@declare(
    "range",
    {"first": int, "last": int, "step": int},
    list,
    "The integers from `first` to `last`, both included",
    optional=1,
    may_be_large=True,
)
def _range(first: int, last: int, step: int = 1) -> list[int]:
    if not step:
        raise BadValue("range() needs a step that is not", step)
    if (count := (last - first) // step + 1) > _LONGEST_RANGE:
        raise BadValue(f"range() may give at most {_LONGEST_RANGE:,} integers, not", count)
    reserve(SMALL_OBJECT * max(0, count))
    return list(range(first, last + (1 if step > 0 else -1), step))


def _slice(items: Any, start: Any, end: Any) -> list[Any]:
    if type(items) is not list:
        raise BadValue("only a list can be sliced, not", items)
    for bound in (start, end):
        if type(bound) is not int:
            raise BadValue("the bounds of a slice are integers, not", bound)
    reserve(POINTER * len(range(len(items))[start:end]))
    return items[start:end]


SLICE = Function("", {"list": object}, "the same type", "", _slice, reads="nothing", variadic=True)
"""What `list[a..b]` calls."""
