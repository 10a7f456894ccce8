"""Query text, and errors that point into it."""

from typing import NamedTuple

from kubewright.model.errors import KubewrightError

_EXCERPT_WIDTH = 100


class Span(NamedTuple):
    """A stretch of the text that was parsed."""

    source: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.count("\n", 0, self.start) + 1

    def __repr__(self) -> str:
        return f"Span({self.text!r})"


def parameter_name(written: Span) -> str:
    """Of `$name`, or of one in backticks."""
    name = written.text[1:]
    return name[1:-1].replace("``", "`") if name[0] == "`" else name


class QueryError(KubewrightError):
    """A fault at a known place in a query. Prints as the message, the line and a caret."""

    def __init__(self, message: str, span: Span) -> None:
        self.message = message
        line_start = span.source.rfind("\n", 0, span.start) + 1
        self.line = span.line
        self.column = span.start - line_start + 1
        self.length = max(1, span.end - span.start)
        line = span.source[line_start:].partition("\n")[0].replace("\t", " ")
        left = max(0, self.column - 1 - _EXCERPT_WIDTH * 2 // 3) * (len(line) > _EXCERPT_WIDTH)
        excerpt = line[left : left + _EXCERPT_WIDTH]
        indent = self.column - 1 - left
        carets = "^" * max(1, min(self.length, len(excerpt) - indent))
        super().__init__(f"{self.summary}\n  {excerpt}\n  {' ' * indent}{carets}")

    @property
    def summary(self) -> str:
        """On one line, for a status or a log."""
        return f"line {self.line}, column {self.column}: {self.message}"


class Errors:
    """Collects what the compiler's passes find. On reaching `limit`, it raises the first.

    So by default compiling stops at the first error, and only `kubewright check` goes on.
    """

    def __init__(self, limit: int = 1) -> None:
        self.found: list[QueryError] = []
        self._limit = limit

    def add(self, error: QueryError) -> None:
        """A second error at one place follows from the first, and is dropped."""
        if all((each.line, each.column) != (error.line, error.column) for each in self.found):
            self.found.append(error)
        if len(self.found) >= self._limit:
            raise self.found[0]
