"""Cuts text into the grammar's tokens. Only those that the parser could take next are tried.

lark's own contextual lexer does the same, but compiles one regular expression for each state of
the parser, with every keyword in it. That took longer than all the rest of compiling a query.
"""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

from lark import Lark, Token
from lark.lexer import TerminalDef
from lark.parsers.lalr_interactive_parser import InteractiveParser


class NoToken(Exception):
    """Nothing that may stand at this offset does."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


class _Terminal:
    """Its regular expression is compiled only once some text begins as it must."""

    def __init__(self, definition: TerminalDef, *, is_keyword: bool) -> None:
        self.name, self._pattern = definition.name, definition.pattern
        is_text = self._pattern.type == "str"
        self.start = self._pattern.value if is_text else self.name.strip("_").lower() * is_keyword

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self._pattern.to_regexp())


class QueryLexer:
    """A terminal among `keywords` must begin with the word that it is named after."""

    def __init__(self, grammar: Lark, keywords: Collection[str]) -> None:
        ranked = sorted(grammar.terminals, key=lambda t: (-t.priority, -t.pattern.max_width))
        self._terminals = [_Terminal(each, is_keyword=each.name in keywords) for each in ranked]
        self._gap = re.compile(f"(?:{grammar.get_terminal('_GAP').pattern.to_regexp()})?")
        self._candidates: dict[tuple[str, ...], list[_Terminal]] = {}

    def feed(self, text: str, parser: InteractiveParser) -> Iterator[Token]:
        """Gives each token once the parser has taken it. Raises NoToken, or the parser's error."""
        at = 0
        while (gap := self._gap.match(text, at)) and (at := gap.end()) < len(text):
            token = self._token(text, at, tuple(parser.choices()))
            parser.feed_token(token)
            yield token
            at += len(token)

    def _token(self, text: str, at: int, choices: tuple[str, ...]) -> Token:
        if choices not in self._candidates:
            self._candidates[choices] = [each for each in self._terminals if each.name in choices]
        ahead = text[at : at + 12].lower()
        for each in self._candidates[choices]:
            if ahead.startswith(each.start) and (found := each.regex.match(text, at)):
                return Token(each.name, found[0], at, end_pos=found.end())
        raise NoToken(at)
