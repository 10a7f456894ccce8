"""From text to syntax trees. A syntax error ends the parse: what follows it has no sure meaning."""

import re
from collections import Counter
from collections.abc import Iterable, Sized
from functools import cache
from typing import get_args

from kubewright.language import messages as m
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.builder import TreeBuilder
from kubewright.language.syntax.lalr import LalrParser, ParseNode, UnexpectedToken, tables
from kubewright.language.syntax.lexer import NoToken, QueryLexer
from kubewright.language.syntax.source import Errors, QueryError, Span
from kubewright.language.syntax.statement import Dialect
from kubewright.language.syntax.templates import TEMPLATE
from kubewright.model.errors import did_you_mean
from kubewright.model.limits.pacing import pace

MAX_QUERY_BYTES = 1 << 20
MAX_NESTING = 100
MAX_PARTS = 1000
"""Of each sort in `_PARTS`, in one statement. Work grows with the square of these."""

_TOO_DEEP = m.TOO_DEEP.format(MAX_NESTING)
_MAX_TREE_DEPTH = 2 * MAX_NESTING + 10
_PARTS: dict[type, str] = {
    s.NodePattern: "nodes",
    s.Item: "columns",
    s.SortKey: "sort keys",
    s.Assignment: "assignments",
} | dict.fromkeys(get_args(s.Clause), "clauses")
_SURROGATE = re.compile("[\ud800-\udfff]")
_OPENERS = {"LPAR", "LSQB", "LBRACE", "_PATTERN_START", "_COMPREHENSION_START", "_CASE"}
_OPENERS |= {"_NAMED_PATTERN_START"}
_CLOSERS = {"RPAR", "RSQB", "RBRACE", "_END"}
_NOT_KEYWORDS = {"NAME", "FIELD", "PARAMETER", "NUMBER", "STRING", "COMPARISON", "MATCHES"}
_NOT_KEYWORDS |= {"PLUS", "MINUS", "STAR", "SLASH", "PERCENT", "QUANTIFIER", "TOTAL", "DASHES"}
_NOT_KEYWORDS |= {"_PATTERN_START", "_COMPREHENSION_START", "_NAMED_PATTERN_START", "$END"}
_NOT_KEYWORDS |= {"PLUS_EQUAL", "CARET", "_TO", "HOPS", "REDUCE", "SHORTEST", "SUBQUERY"}
_PUNCTUATION = {
    "LPAR": "(",
    "RPAR": ")",
    "LSQB": "[",
    "RSQB": "]",
    "LBRACE": "{",
    "RBRACE": "}",
    "COLON": ":",
    "COMMA": ",",
    "DOT": ".",
    "EQUAL": "=",
    "SEMICOLON": ";",
    "VBAR": "|",
}

_PART_OF_A_VALUE = ("'.'", "'['", "'('", "'='", "'{'", "':'")


@cache
def _lexer() -> QueryLexer:
    names = {terminal.name for terminal in tables().terminals}
    return QueryLexer(names - _NOT_KEYWORDS - _PUNCTUATION.keys())


def parse_trees(text: str, dialect: Dialect, errors: Errors) -> list[s.StatementTree]:
    """A tree for each statement. `check_size` must pass it before anything recurses on it."""
    source = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if len(source.encode(errors="replace")) > MAX_QUERY_BYTES:
        raise QueryError(m.TOO_LONG, Span(source[:80], 0, 0))
    if found := _SURROGATE.search(source):
        raise QueryError(m.NOT_UTF8, Span(_SURROGATE.sub("?", source), *found.span()))
    templates = [] if dialect is Dialect.QUERY else list(TEMPLATE.finditer(source))
    tree = _parse_tree(source, masked=bool(templates))
    return TreeBuilder(source, templates, errors).build(tree)


def next_keywords(text: str) -> list[str]:
    """The keywords that could follow `text`, for completion. None if it already holds a fault."""
    parser = LalrParser()
    try:
        list(_lexer().feed(text, parser))
    except NoToken:
        return []
    return _keywords(parser.accepts())


def _parse_tree(source: str, *, masked: bool) -> ParseNode:
    # A template may hold quotes and brackets, so the lexer sees filler of the same length.
    text = TEMPLATE.sub(lambda found: "\ue000" * len(found[0]), source) if masked else source
    parser = LalrParser()
    depth = end = 0
    try:
        for token in _lexer().feed(text, parser):
            pace()
            depth += (token.type in _OPENERS) - (token.type in _CLOSERS)
            end = token.end_pos
            if depth > MAX_NESTING:
                raise QueryError(_TOO_DEEP, Span(source, end - 1, end))
    except NoToken as error:
        raise _syntax_error(source, error.offset, parser) from None
    try:
        return parser.finish()
    except UnexpectedToken:
        message = m.ENDS_EARLY.format(_expected(parser.accepts()))
        raise QueryError(message, Span(source, end, end)) from None


def _syntax_error(source: str, offset: int, parser: LalrParser) -> QueryError:
    found = re.compile(r"\w+|/\*|\{\{\s*\$|.", re.DOTALL).match(source, offset)
    word = found[0] if found else ""
    accepted = parser.accepts()
    if word == "/*":
        message = m.OPEN_COMMENT
    elif word in ("'", '"') and "STRING" in accepted:
        message = m.OPEN_STRING
    elif word in "“”‘’":  # noqa: RUF001
        message = m.TYPOGRAPHIC_QUOTE
    elif source.startswith("{{$", max(0, offset - 1)):
        message = m.STRAY_TEMPLATE
    else:
        hint = did_you_mean(word, _keywords(accepted)) if len(word) > 2 else ""
        message = m.UNEXPECTED.format(word[:40], hint or f"; {_expected(accepted)}")
    return QueryError(message, Span(source, offset, offset + len(word)))


def _keywords(terminals: Iterable[str]) -> list[str]:
    words = set(terminals) - _NOT_KEYWORDS - _PUNCTUATION.keys()
    return sorted(word.strip("_") for word in words)


def _expected(terminals: set[str]) -> str:
    if "NUMBER" in terminals:
        return "expected a value"
    options = [repr(_PUNCTUATION[name]) for name in sorted(terminals & _PUNCTUATION.keys())]
    if terminals & {"NAME", "FIELD"}:
        options.insert(0, "a name")
    if "DASHES" in terminals:
        options.append("'->'")
    if "COMPARISON" in terminals:
        options = [option for option in options if option not in _PART_OF_A_VALUE]
        options.insert(0, "an operator")
        terminals = terminals - {"_CONTAINS", "_STARTS", "_ENDS", "_IN", "_IS", "_AND", "_OR"}
        terminals.discard("_XOR")
    *others, last = options + _keywords(terminals)
    return f"expected {', '.join(others)} or {last}" if others else f"expected {last}"


def _steps(node: s.Syntax) -> Sized:
    match node:
        case s.Path():
            return node.steps
        case s.Template():
            return node.path.steps
        case s.PatternTest():
            return node.chain.nodes[1:]
    return ()


def check_size(statement: s.StatementTree, dialect: Dialect, errors: Errors) -> None:
    """Raises at once, since later passes recurse. Operators and paths nest without brackets."""
    pending: list[tuple[s.Syntax, int]] = [(statement, 0)]
    parts: Counter[str] = Counter()
    # `a < b < c` holds `b` twice, so nesting that form doubles the tree at each level.
    visits_left = 10 * (statement.span.end - statement.span.start)
    while pending:
        pace()
        node, depth = pending.pop()
        visits_left -= 1
        if depth > _MAX_TREE_DEPTH or visits_left < 0 or len(_steps(node)) > MAX_NESTING:
            raise QueryError(_TOO_DEEP, node.span)
        if isinstance(node, s.Arithmetic) and len(node.rest) > MAX_PARTS:
            raise QueryError(m.TOO_MANY_OPERATORS.format(MAX_PARTS), node.span)
        if sort := _PARTS.get(type(node)):
            parts[sort] += 1
            if parts[sort] > MAX_PARTS:
                raise QueryError(m.TOO_MANY_PARTS.format(MAX_PARTS, sort), node.span)
        pending.extend((child, depth + 1) for child in node.children())
