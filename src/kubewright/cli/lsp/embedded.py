"""The queries in a file, and where each of their characters stands in it."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import yaml

from kubewright.operators.dynamic.api import RULES

_PROPERTIES = r"(?:[&!]\S*\s+)*"
_OPENINGS: dict[str | None, re.Pattern[str]] = {
    None: re.compile(_PROPERTIES),
    **dict.fromkeys("'\"", re.compile(_PROPERTIES + ".")),
    **dict.fromkeys("|>", re.compile(_PROPERTIES + ".*")),
}
_ANY_CHARACTER = re.compile(r"[^\s\ufeff]")
_CHARACTERS = {
    "'": re.compile(r"''|\S"),
    '"': re.compile(r"\\(?:x..|u....|U........|.)|\S", re.DOTALL),
}


@dataclass(frozen=True)
class EmbeddedText:
    """`value` as it is spelt from `start` to `end` of `source`.

    YAML adds, drops and folds white space, and nothing else. So the other characters of the two
    correspond one to one, in order.
    """

    source: str
    start: int
    end: int
    value: str
    style: str | None = None

    @cached_property
    def _in_value(self) -> list[int]:
        return [each.start() for each in _ANY_CHARACTER.finditer(self.value)]

    @cached_property
    def _in_source(self) -> list[tuple[int, int]]:
        pattern = _CHARACTERS.get(self.style or "", _ANY_CHARACTER)
        found = pattern.finditer(self.source, self.start, self.end)
        return [each.span() for each in found if self.style != '"' or not _is_blank(each[0])]

    def span_of(self, start: int, end: int) -> tuple[int, int]:
        """From offsets in the value to offsets in the source."""
        first, after = bisect_left(self._in_value, start), bisect_left(self._in_value, end)
        spans = self._in_source[: len(self._in_value)]
        if first < min(after, len(spans)):
            return spans[first][0], spans[min(after, len(spans)) - 1][1]
        point = spans[:first][-1][1] if first and spans else self.start
        return point, point

    def around(self, offset: int) -> tuple[str, str]:
        """The value before and after this offset in the source."""
        passed = min(bisect_left(self._in_source, (offset, 0)), len(self._in_value))
        cut = self._in_value[passed - 1] + 1 if passed else 0
        gap = self.source[self._in_source[passed - 1][1] if passed else self.start : offset]
        return self.value[:cut] + gap.replace("\\n", "\n"), self.value[cut:]

    def holds(self, offset: int) -> bool:
        """Also in the spaces after it, where its next word is about to be typed."""
        is_open = self.style not in _CHARACTERS
        return self.start <= offset and not (
            self.source[self.end : offset].strip() if is_open else offset > self.end
        )


def _is_blank(spelt: str) -> bool:
    return spelt[0] == "\\" and not str(yaml.safe_load(f'"{spelt}"')).strip()


def whole_file(source: str) -> EmbeddedText:
    return EmbeddedText(source, 0, len(source), source.removeprefix("\ufeff").replace("\r\n", "\n"))


class WrittenField(NamedTuple):
    key: EmbeddedText
    values: list[EmbeddedText]
    """The text that it has, or the texts in its list."""


@dataclass
class _YamlCollection:
    is_map: bool
    items: list[Any] = field(default_factory=list)

    def pairs(self) -> dict[str, tuple[EmbeddedText, Any]]:
        pairs = zip(self.items[::2], self.items[1::2], strict=False) if self.is_map else ()
        return {key.value: (key, value) for key, value in pairs if isinstance(key, EmbeddedText)}


def rules_in(source: str) -> tuple[list[dict[str, WrittenField]], yaml.YAMLError | None]:
    """The spec of each rule, as far as the text is YAML, and the error at which it stops being."""
    collections, opened, failure = [], [_YamlCollection(is_map=False)], None
    try:
        for event in yaml.parse(source, yaml.BaseLoader):  # the C parser does not count characters
            if isinstance(event, yaml.CollectionEndEvent):
                opened.pop()
            elif isinstance(event, yaml.CollectionStartEvent):
                collections.append(_YamlCollection(isinstance(event, yaml.MappingStartEvent)))
                opened[-1].items.append(collections[-1])
                opened.append(collections[-1])
            elif isinstance(event, yaml.NodeEvent):
                opened[-1].items.append(_text_of(event, source))
    except yaml.YAMLError as error:
        failure = error
    return [spec for each in collections for spec in _spec_in(each)], failure


def _text_of(event: Any, source: str) -> EmbeddedText | None:
    if not isinstance(event, yaml.ScalarEvent) or not (event.start_mark and event.end_mark):
        return None
    start, end = event.start_mark.index, event.end_mark.index
    opening = _OPENINGS[event.style].match(source, start, end)
    end -= event.style in _CHARACTERS
    value = event.value.replace("\r\n", "\n")
    return EmbeddedText(source, opening.end() if opening else start, end, value, event.style)


def _spec_in(collection: _YamlCollection) -> Iterator[dict[str, WrittenField]]:
    pairs = collection.pairs()
    kind, spec = (pairs.get(key, (None, None))[1] for key in ("kind", "spec"))
    is_rule = isinstance(kind, EmbeddedText) and kind.value.lower() == RULES.name.lower()
    if is_rule and isinstance(spec, _YamlCollection):
        yield {
            name: WrittenField(key, _texts(value)) for name, (key, value) in spec.pairs().items()
        }


def _texts(value: object) -> list[EmbeddedText]:
    is_list = isinstance(value, _YamlCollection) and not value.is_map
    items = value.items if isinstance(value, _YamlCollection) and is_list else [value]
    return [each for each in items if isinstance(each, EmbeddedText)]
