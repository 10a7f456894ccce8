"""Pieces of CEL. Each function's result can stand anywhere with no more brackets."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from kubewright.model.errors import KubewrightError
from kubewright.model.values.text import escape_unsafe

TRUE, FALSE, NULL = "true", "false", "dyn(null)"
TOO_LONG = "it is too long in CEL"
MOST_COPIES = 64
"""Of what follows a loop over a list that the query spells out."""
_LONGEST = 30_000
"""The server takes 100,000 characters, and a policy holds each statement up to twice."""


class Untranslatable(KubewrightError):
    """Its message says what keeps the policy on the webhook."""


def checked(text: str) -> str:
    if len(text) > _LONGEST:
        raise Untranslatable(TOO_LONG)
    return text


def quoted(text: str) -> str:
    if any("\ud800" <= each <= "\udfff" for each in text):
        raise Untranslatable("a string is not Unicode")
    return escape_unsafe(json.dumps(text, ensure_ascii=False))


def _joined(symbol: str, neutral: str, decisive: str, conditions: Sequence[str]) -> str:
    left = [each for each in dict.fromkeys(conditions) if each != neutral]
    if decisive in left:
        return decisive
    return checked(f"({f' {symbol} '.join(left)})") if len(left) > 1 else (left or [neutral])[0]


def all_of(*conditions: str) -> str:
    return _joined("&&", TRUE, FALSE, conditions)


def any_of(*conditions: str) -> str:
    return _joined("||", FALSE, TRUE, conditions)


def negated(condition: str) -> str:
    return {TRUE: FALSE, FALSE: TRUE}.get(condition) or f"!({condition})"


def either_of(condition: str, then: str, otherwise: str) -> str:
    known = {TRUE: then, FALSE: otherwise}.get(condition)
    return known or checked(f"({condition} ? {then} : {otherwise})")


class CelStep(NamedTuple):
    """One level of a comprehension: a loop over the list `text`, or with no variable a test."""

    text: str
    variable: str = ""


def exists(steps: Sequence[CelStep], condition: str) -> str:
    for text, variable in reversed(steps):
        if variable and condition != FALSE:
            condition = f"{text}.exists({variable}, {condition})"
        elif not variable:
            condition = all_of(text, condition)
    return checked(condition)


def _folded(steps: Sequence[CelStep], value: str, nothing: str, fold: str) -> str:
    for text, variable in reversed(steps):
        looped = f"{text}.map({variable}, {value}).{fold}"
        value = looped if variable else either_of(text, value, nothing)
    return checked(value)


def concatenated(steps: Sequence[CelStep], string: str) -> str:
    """Kubernetes 1.31 cannot flatten a list, so the rows of nested loops make one string."""
    return _folded(steps, f"string({string})", '""', "join()")


def counted(steps: Sequence[CelStep]) -> str:
    return _folded(steps, "1", "0", "sum()")
