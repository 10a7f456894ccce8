"""Cuts text into the grammar's tokens. Only those that the parser could take next are tried."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from kubewright.language.syntax.lalr import (
    LalrParser,
    QueryToken,
    Terminal,
    UnexpectedToken,
    tables,
)

_STARTS: dict[str, str | tuple[str, ...]] = {
    "_PATTERN_START": "(",
    "_NAMED_PATTERN_START": "[",
    "_COMPREHENSION_START": "[",
    "SUBQUERY": ("exists", "collect", "count"),
}
"""How the terminals with the longest expressions begin."""


class NoToken(Exception):
    """Nothing that may stand at this offset does."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


class _LazyTerminal:
    """Compiling every expression would take longer than all the rest of compiling a query.

    So each is compiled only once some text begins as it must.
    """

    def __init__(self, definition: Terminal, *, is_keyword: bool) -> None:
        self.name, self._pattern = definition.name, definition.regex
        self.start = definition.text or _STARTS.get(
            self.name, self.name.strip("_").lower() * is_keyword
        )

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self._pattern)


class QueryLexer:
    """A terminal among `keywords` must begin with the word that it is named after."""

    def __init__(self, keywords: Collection[str]) -> None:
        self._terminals = [
            _LazyTerminal(each, is_keyword=each.name in keywords) for each in tables().terminals
        ]
        self._gap = re.compile(f"(?:{tables().gap})?")
        self._candidates: dict[int, list[_LazyTerminal]] = {}

    def feed(self, text: str, parser: LalrParser) -> Iterator[QueryToken]:
        """Gives each token once the parser has taken it. Raises NoToken."""
        at = 0
        while (gap := self._gap.match(text, at)) and (at := gap.end()) < len(text):
            token = self._token(text, at, parser.state)
            try:
                parser.feed(token)
            except UnexpectedToken:
                raise NoToken(at) from None
            yield token
            at += len(token)

    def _token(self, text: str, at: int, state: int) -> QueryToken:
        if state not in self._candidates:
            choices = tables().states[state]
            self._candidates[state] = [each for each in self._terminals if each.name in choices]
        ahead = text[at : at + 12].lower()
        for each in self._candidates[state]:
            if ahead.startswith(each.start) and (found := each.regex.match(text, at)):
                return QueryToken(each.name, found[0], at)
        raise NoToken(at)
