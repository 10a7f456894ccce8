"""What a policy finds in an object."""

from collections import Counter
from typing import Literal, NamedTuple, TypeAlias, get_args

Severity: TypeAlias = Literal["info", "low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""The least first."""
FindingResult: TypeAlias = Literal["fail", "skip", "error"]


class Finding(NamedTuple):
    """One row of a `validate`, or with the result `error` a statement that gave no verdict.

    All but `cause` may be shown to whoever writes the object.
    """

    result: FindingResult
    severity: Severity
    message: str
    path: str = ""
    properties: tuple[tuple[str, str], ...] = ()
    cause: str = ""
    """Of an error, for the policy's owner. It may name objects that the writer cannot read."""


def united(earlier: list[Finding], more: list[Finding]) -> list[Finding]:
    """What both have is listed once."""
    return [*earlier, *(Counter(more) - Counter(earlier)).elements()] if earlier else more
