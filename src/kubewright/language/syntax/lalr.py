"""Runs the LALR tables that `make crdgen` makes from `grammar.lark`.

Loading the library that makes them, and its own form of them, would take longer than a small query.
"""

from functools import cache
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

END = "$END"
TABLES_FILE = Path(__file__).with_name("grammar.json")


class Terminal(Struct, array_like=True):
    name: str
    regex: str
    text: str
    """All that it matches, if that is one fixed text."""


class Production(Struct, array_like=True):
    """One alternative of one of the grammar's rules."""

    rule: str
    size: int
    kept: list[int | None]
    """The positions of the symbols that become children. None stands for an absent `[option]`."""
    node: str
    """The name of the node that it makes. If empty, its children go straight into the parent."""


class GrammarTables(Struct):
    gap: str
    """Matches white space and comments."""
    terminals: list[Terminal]
    """In the order in which they are tried."""
    productions: list[Production]
    states: list[dict[str, int]]
    """For each symbol, the next state, or the complement of a production to reduce by."""
    last_state: int


@cache
def tables() -> GrammarTables:
    return msgspec.json.decode(TABLES_FILE.read_bytes(), type=GrammarTables)


class QueryToken(str):
    type: str
    start_pos: int
    end_pos: int

    def __new__(cls, terminal: str, text: str, start: int) -> Self:
        token = super().__new__(cls, text)
        token.type, token.start_pos, token.end_pos = terminal, start, start + len(text)
        return token


class ParseNode(Struct, eq=False):
    """Its children are nodes, tokens, and None for options that are absent."""

    name: str
    children: list[Any]
    start: int
    end: int


class UnexpectedToken(Exception):
    """The parser cannot take it where it stands."""


class LalrParser:
    """For one text, which it is given token by token."""

    def __init__(self) -> None:
        self._tables = tables()
        self._states = [0]
        self._values: list[tuple[list[Any], int, int]] = []
        """For each symbol on the stack: what it adds to its parent, and where it is written."""

    @property
    def state(self) -> int:
        return self._states[-1]

    def feed(self, token: QueryToken) -> None:
        self._states.append(self._reduce(token.type))
        self._values.append(([token], token.start_pos, token.end_pos))

    def finish(self) -> ParseNode:
        self._reduce(END)
        root: ParseNode = self._values[0][0][0]
        return root

    def accepts(self) -> set[str]:
        """The terminals that could come next. A state lists more: it stands for several places."""
        found = set()
        for terminal in filter(str.isupper, self._tables.states[self.state]):
            trial = LalrParser()
            trial._states, trial._values = [*self._states], [([], 0, 0) for _ in self._values]
            try:
                trial._reduce(terminal)
            except UnexpectedToken:
                continue
            found.add(terminal)
        return found

    def _reduce(self, terminal: str) -> int:
        """As far as this next terminal calls for. Returns the state that it leads to."""
        states, stack = self._tables.states, self._states
        while not (terminal == END and stack[-1] == self._tables.last_state):
            action = states[stack[-1]].get(terminal)
            if action is None:
                raise UnexpectedToken
            if action >= 0:
                return action
            production = self._tables.productions[~action]
            self._combine(production)
            del stack[len(stack) - production.size :]
            stack.append(states[stack[-1]][production.rule])
        return stack[-1]

    def _combine(self, production: Production) -> None:
        first = len(self._values) - production.size
        parts = self._values[first:]
        written = [each for each in parts if each[2]] or [([], 0, 0)]
        start, end = written[0][1], written[-1][2]
        children: list[Any] = []
        for position in production.kept:
            more = [None] if position is None else parts[position][0]
            if children:
                children += more
            else:
                children = more  # a long list grows in place
        value = [ParseNode(production.node, children, start, end)] if production.node else children
        self._values[first:] = [(value, start, end)]
