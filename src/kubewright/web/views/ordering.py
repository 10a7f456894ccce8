"""A result in the order of one of its columns, as people would sort it."""

import re
from dataclasses import replace
from typing import Any

from kubewright.engine.execute.results import Result
from kubewright.language.values.basic import to_text
from kubewright.model.objects import name_of, namespace_of
from kubewright.model.values.quantities import Quantity
from kubewright.web.messages import Refusal

_DIGITS = re.compile(r"([0-9]{1,100})")


def in_order(result: Result, column: int | None, *, descending: bool) -> Result:
    """Numbers and quantities go by size, if the column holds nothing else. Blanks come first."""
    if column is None:
        return result
    if not 0 <= column < len(result.columns):
        raise Refusal(400, "the result has no such column")
    values = [row[column] for row in result.rows]
    keys: list[Any] = list(map(_size, values))
    if None in keys:
        keys = list(map(_words, values))
    order = sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)
    cells = result.cells and [result.cells[n] for n in order]
    return replace(result, rows=[result.rows[n] for n in order], cells=cells)


def _size(value: Any) -> tuple[Any, ...] | None:
    if value is None or value == "":
        return ()
    if type(value) in (int, float):
        return (value,)
    quantity = Quantity.parse(value) if isinstance(value, str) else None
    return (quantity.amount,) if quantity else None


def _words(value: Any) -> list[str | int]:
    """Text and numbers take turns, so that pod-2 comes before pod-10."""
    match value:
        case None:
            text = ""
        case {"metadata": {"uid": str()}}:
            text = f"{namespace_of(value)}/{name_of(value)}"
        case _:
            text = to_text(value)
    return [int(each) if n % 2 else each for n, each in enumerate(_DIGITS.split(text.casefold()))]
