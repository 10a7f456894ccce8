"""From the rows that a `validate` returns to findings, which hold no Secret's value."""

from collections.abc import Iterable
from typing import Any

from kubewright.engine.compile.program import Program
from kubewright.engine.execute.results import Result
from kubewright.language.messages import UNKNOWN_SEVERITY
from kubewright.language.syntax.source import QueryError
from kubewright.language.values.basic import to_text
from kubewright.model.findings import SEVERITIES, Finding, Severity
from kubewright.model.limits.pacing import paced
from kubewright.model.values.text import printable

HIDDEN = "(hidden)"
LONGEST_MESSAGE = 1024
LONGEST_PROPERTY = 256
_LONGEST_KEY = 63
MOST_PROPERTIES = 16
MOST_SHOWN = 10


def hidden_columns(program: Program) -> set[str]:
    return set(program.columns) - program.plain_columns if program.sensitive else set()


def findings_in(result: Result, program: Program, default: Severity) -> list[Finding]:
    hidden, findings = hidden_columns(program), []
    for row in paced(result.rows):
        cells = dict(zip(result.columns, row, strict=True))
        message = cells.pop("message")
        # A null is still a finding, as when the field that the message quotes is missing.
        if message is None or "message" in hidden:
            blank = HIDDEN if "message" in hidden else "null"
            message = program.statement.outline("message", blank)
        severity = to_text(cells.pop("severity", None) or default).lower()
        if severity not in SEVERITIES:
            raise QueryError(UNKNOWN_SEVERITY, program.statement.span)
        texts = {
            name[:_LONGEST_KEY]: HIDDEN if name in hidden else clipped(cell)
            for name, cell in cells.items()
            if cell is not None
        }
        path, properties = texts.pop("path", ""), tuple(texts.items())[:MOST_PROPERTIES]
        message = clipped(message, LONGEST_MESSAGE)
        findings.append(Finding("fail", severity, message, path, properties))
    return findings


def first_texts(texts: Iterable[str]) -> list[str]:
    """For the answer to a write. They are sorted, since the API server knows no order of rows."""
    found = sorted(texts)
    more = len(found) - MOST_SHOWN
    return [*found[:MOST_SHOWN], f"and {more} more"] if more > 0 else found


def clipped(value: Any, longest: int = LONGEST_PROPERTY) -> str:
    """As one line of text."""
    text = printable(to_text(value)[: longest + 1])
    return text if len(text) <= longest else text[: longest - 3] + "..."
