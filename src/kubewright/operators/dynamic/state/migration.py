"""Reads the records of a ledger in format 1, whose keys do not hold the watched kind.

Such a ledger names its one kind in a record of its own. The names here are spelt out, since they
are those of that format, whatever the rest of the code calls them.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

from kubewright.operators.dynamic.state.records import Key

Record: TypeAlias = tuple[Key, Key, Any]
"""A group, a key and a value."""
_PROGRESS = ("onUpdate", "onCreate", "deleted", "onSchedule")


def kind_named_in(records: Iterable[Record]) -> str:
    """The watched resource; empty if these records do not say."""
    return next((value for *at, value in records if at == [("rule",), ("watches",)]), "")


def from_format_1(record: Record, resource: str) -> Record:
    group, key, value = record
    match group, key:
        case ("rule",), ("watches",):
            return ("kind", resource), ("watched",), True
        case ("rule",), ("updatesSince",):
            return ("kind", resource), key, value
        case ("seen", *_), _:
            value = {name: each for name, each in zip(_PROGRESS, value, strict=True) if each}
    if group[0] in ("seen", "owns", "keeps", "pendingPrunes"):
        group = group[0], resource, *group[1:]
    return group, key, value
