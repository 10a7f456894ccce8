"""A result as JSON, YAML, a table, CSV or names."""

import io
import re
import shutil
import sys
from collections.abc import Sequence
from typing import Any

from kubewright.cli.options import Format
from kubewright.cli.output.terminal import Style, has_colour, is_terminal, printable_lines, say
from kubewright.engine.execute.results import Result
from kubewright.language.values.basic import to_text
from kubewright.model.documents.json_text import to_json
from kubewright.model.errors import KubewrightError
from kubewright.model.values.text import printable

_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(:)?|[-\w.+]+')
_YAML_KEY = re.compile(r"^([ -]*)([\w$./\[\]*-]+)(?=:(?: |$))", re.MULTILINE)
_GUTTER = 3
_NARROWEST = 6
_MAX_WRAPPED_ROWS = 1000
"""Wrapping is slow, and nobody reads more than this on a screen."""


class Printer:
    """Prints one result after another to stdout, with whatever keeps them apart."""

    def __init__(self, form: Format, *, raw: bool, watching: bool = False) -> None:
        """While `watching`, one list of names must be told from the next."""
        apart = {Format.JSON: "", Format.YAML: "---\n", Format.NAME: "\n" * watching}
        self._between = apart.get(form, "\n")
        self._form = form
        self._colour = has_colour(sys.stdout) and not raw
        self._is_first = True

    def print(self, result: Result) -> None:
        """Prints nothing for a statement with no RETURN."""
        if not result.columns and not result.data:
            return
        text = self.spell(result)
        if not self._is_first:
            sys.stdout.write(self._between)
        self._is_first = False
        sys.stdout.write(text)
        sys.stdout.flush()
        if self._form is Format.TABLE and not result.rows:
            say("No rows.")

    def spell(self, result: Result) -> str:
        match self._form:
            case Format.JSON:
                return _json(result.data, self._colour)
            case Format.YAML:
                return _yaml(result.data, self._colour)
            case Format.TABLE:
                return table(result.columns, result.for_people(), self._colour)
            case Format.CSV:
                return _csv(result)
            case Format.NAME:
                return _names(result)


def _names(result: Result) -> str:
    """As kubectl prints them. The result must have been asked for its graph."""
    refs = result.graph.nodes if result.graph else {}
    if result.matched and not refs:
        raise KubewrightError("-o name prints objects, and this result has none; RETURN a node")
    lines = (
        f"{'.'.join(filter(None, (kind.name.lower(), kind.group)))}/{name}"
        for kind, _, name in refs
    )
    return "".join(f"{printable(line)}\n" for line in lines)


def _json(data: Any, colour: bool) -> str:
    text = to_json(data)
    return (_JSON_TOKEN.sub(_paint_json, text) if colour else text) + "\n"


def _paint_json(token: re.Match[str]) -> str:
    if token[2]:
        return Style.BLUE.on(token[1]) + ":"
    return (Style.GREEN if token[1] else Style.YELLOW).on(token[0])


def _yaml(data: Any, colour: bool) -> str:
    from kubewright.model.documents.yaml_text import to_yaml

    text = to_yaml(data)
    return _YAML_KEY.sub(lambda key: key[1] + Style.BLUE.on(key[2]), text) if colour else text


def table(columns: Sequence[str], rows: Sequence[Sequence[Any]], colour: bool) -> str:
    """Aligned columns. Nothing is cut short; only a terminal that is too narrow wraps cells."""
    lines = [
        ["<none>" if value is None else printable(to_text(value)) for value in row]
        for row in (columns, *rows)
    ]
    widths = [max(map(width_of, column)) + _GUTTER for column in zip(*lines, strict=True)]
    room = shutil.get_terminal_size().columns
    if is_terminal(sys.stdout) and sum(widths) - _GUTTER > room and len(rows) <= _MAX_WRAPPED_ROWS:
        return _wrapped(lines, room, colour)

    def aligned(cells: list[str]) -> str:
        padded = (cell + " " * (widths[n] - width_of(cell)) for n, cell in enumerate(cells[:-1]))
        line = "".join(padded) + cells[-1]
        return line if cells[-1] else line.rstrip(" ")

    header, *body = map(aligned, lines)
    return "\n".join([Style.BOLD.on(header, colour), *body, ""])


def _wrapped(lines: list[list[str]], room: int, colour: bool) -> str:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    header, *body = ([Text(cell) for cell in line] for line in lines)
    columns = (Column(title, overflow="fold") for title in header)
    grid = Table(*columns, box=None, padding=(0, _GUTTER, 0, 0), pad_edge=False)
    for cells in body:
        grid.add_row(*cells)
    page = io.StringIO()
    width = max(room, len(header) * (_GUTTER + _NARROWEST))  # or it would leave columns out
    Console(file=page, width=width, force_terminal=colour).print(grid)
    return page.getvalue()


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _csv(result: Result) -> str:
    from kubewright.model.documents.csv_text import to_csv

    text = to_csv(result.as_text())
    return printable_lines(text) if sys.stdout.isatty() else text
