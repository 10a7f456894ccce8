"""Rows as CSV that a spreadsheet opens as text."""

import csv
import io
import re
from collections.abc import Iterable

_FORMULA = re.compile(r"[\t\r]|\s*[-=+@]")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?([eE][-+]?\d+|[numkMGTPE]|[KMGTPE]i)?", re.ASCII)


def to_csv(rows: Iterable[Iterable[str]]) -> str:
    lines = []
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(map(_cell, row))  # its CRLF makes it quote both of those
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)


def _cell(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text
