"""YAML documents as JSON values, built straight from the parser's events.

PyYAML's own loader recurses in C, so a deep file would crash it, and it cannot say how far
aliases expand. Here every limit is checked as the events arrive.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from kubewright.model.documents.limits import MAX_NESTING, TOO_DEEP, AliasBudget, FileError
from kubewright.model.documents.yaml_scalars import as_key, as_number, tagged, unquoted

_SLIPS = {
    r"^ *\t": "indent with spaces, not tabs",
    "\xa0": "there is a no-break space here or just above",
    "^```": "remove the Markdown fence",
    r"^\s*//": "a comment starts with #",
}
_NO_KEY: Any = object()
_MERGE_KEY: Any = object()


class Document(NamedTuple):
    value: Any
    line: int
    item_lines: dict[int, int]
    """Where the maps in its top-level lists start, by `id`; empty if that is not known."""


class _Anchored(NamedTuple):
    """A value, and its size with the aliases in it expanded."""

    value: Any
    values: int
    characters: int
    height: int


@dataclass(slots=True)
class _Open:
    """A map or list that is being filled."""

    value: Any
    anchor: str | None = None
    values_before: int = 0
    characters_before: int = 0
    height: int = 0
    key: Any = _NO_KEY


def yaml_documents(text: str, origin: str, budget: AliasBudget) -> Iterator[Document]:
    """Each document that is not empty."""
    builder = _DocumentBuilder(budget)
    try:
        yield from builder.documents(yaml.CBaseLoader(text))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        problem = f"not valid YAML: {error.problem}"
        if "nesting depth" in problem:  # libyaml reads ahead, and may reach its own limit first
            problem = TOO_DEEP
        elif error.context_mark and mark and error.context_mark.line != mark.line:
            problem += f" ({error.context} from line {error.context_mark.line + 1})"
        line = mark.line + 1 if mark else 1
        raise FileError(origin, line, problem + _likely_cause(text, line)) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(0, text.find(chr(error.character)))) + 1
        raise FileError(origin, line, f"not valid YAML: {error.reason}") from None
    except ValueError as error:
        raise FileError(origin, builder.line, str(error)) from None


def _likely_cause(text: str, line: int) -> str:
    """The parser often notices a line late."""
    lines = "\n".join(text.split("\n", line)[max(0, line - 3) : line])
    causes = (cause for sign, cause in _SLIPS.items() if re.search(sign, lines, re.MULTILINE))
    return next((f"; {cause}" for cause in causes), "")


class _DocumentBuilder:
    def __init__(self, budget: AliasBudget) -> None:
        self._budget = budget
        self._event: Any = None
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = 0

    @property
    def line(self) -> int:
        return int(self._event.start_mark.line) + 1

    def documents(self, parser: Any) -> Iterator[Document]:
        while event := parser.get_event():
            if type(event) is yaml.DocumentStartEvent:
                self._anchors.clear()
                document = self._document(parser)
                if document.value is not None:
                    yield document

    def _document(self, parser: Any) -> Document:
        line = parser.peek_event().start_mark.line + 1
        item_lines: dict[int, int] = {}
        stack = [root := _Open([])]
        while not root.value:
            event = self._event = parser.get_event()
            happened = type(event)
            if happened is yaml.ScalarEvent:
                _put(stack[-1], self._scalar(event, stack[-1]))
            elif happened is yaml.MappingStartEvent or happened is yaml.SequenceStartEvent:
                if len(stack) > MAX_NESTING:
                    raise ValueError(TOO_DEEP)
                value: Any = {} if happened is yaml.MappingStartEvent else []
                if len(stack) == 3:
                    item_lines[id(value)] = self.line
                stack.append(_Open(value, event.anchor, self._values, self._characters))
                self._values += 1
            else:
                whole = self._alias(event) if happened is yaml.AliasEvent else self._close(stack)
                if len(stack) - 1 + whole.height > MAX_NESTING:
                    raise ValueError(TOO_DEEP)
                stack[-1].height = max(stack[-1].height, whole.height)
                _put(stack[-1], whole.value)
        return Document(root.value[0], line, item_lines)

    def _scalar(self, event: Any, parent: _Open) -> Any:
        value = text = event.value
        self._values += 1
        self._characters += len(text)
        if event.tag:
            value = tagged(text, event.tag)
        elif not event.style:
            if text == "<<" and parent.key is _NO_KEY and type(parent.value) is dict:
                return _MERGE_KEY
            value = unquoted(text)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, 1, len(text), 0)
        return value

    def _alias(self, event: Any) -> _Anchored:
        if event.anchor not in self._anchors:
            raise ValueError("this alias names no earlier anchor; quote text that starts with *")
        anchored = self._anchors[event.anchor]
        self._budget.spend(anchored.values, anchored.characters)
        self._values += anchored.values
        self._characters += anchored.characters
        return anchored

    def _close(self, stack: list[_Open]) -> _Anchored:
        closed = stack.pop()
        size = self._values - closed.values_before, self._characters - closed.characters_before
        whole = _Anchored(closed.value, *size, closed.height + 1)
        if closed.anchor:
            self._anchors[closed.anchor] = whole
        return whole


def _put(parent: _Open, value: Any) -> None:
    key = parent.key
    if key is _NO_KEY and type(parent.value) is dict:
        parent.key = value if type(value) is str or value is _MERGE_KEY else as_key(value)
        return
    if type(value) is float:
        value = as_number(value)
    parent.key = _NO_KEY
    if key is _NO_KEY:
        parent.value.append(value)
    elif key is not _MERGE_KEY:
        parent.value[key] = value
    else:
        # As in kubectl, what is merged replaces the keys above it, unlike in the YAML standard.
        for merged in reversed(value) if type(value) is list else [value]:
            if type(merged) is not dict:
                raise ValueError("<< needs a map, or a list of maps")
            parent.value.update(merged)
