"""Builds the leaves of the syntax tree: names, numbers and strings, with their templates."""

import math
import re
from bisect import bisect_left

from kubewright.language import messages as m
from kubewright.language.functions.declaration import UNDECLARED
from kubewright.language.syntax import nodes as s
from kubewright.language.syntax.lalr import QueryToken
from kubewright.language.syntax.source import Errors, QueryError, Span
from kubewright.language.syntax.templates import parse_template
from kubewright.language.values.basic import MAX_INTEGER, BadValue

_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})++|\\U[0-9a-fA-F]{8}|\\(.)", re.DOTALL)
_ESCAPES = {'"': '"', "\\": "\\", "n": "\n", "t": "\t", "r": "\r", "f": "\f"}
"""Any other backslash stays, for regular expressions: there `\\b` is the edge of a word."""


class TokenBuilder:
    """For one text. `templates` are the places of its `{{$.path}}`."""

    def __init__(self, source: str, templates: list[re.Match[str]], errors: Errors) -> None:
        self._source = source
        self._templates = templates
        self._errors = errors

    def _invalid(self, message: str, span: Span) -> s.Expr:
        self._errors.add(QueryError(message, span))
        return s.Call(span, UNDECLARED, ())

    def _span(self, token: QueryToken) -> Span:
        return Span(self._source, token.start_pos, token.end_pos)

    def _variable(self, span: Span, _: QueryToken) -> s.Expr:
        name = self._name(span)
        if isinstance(name, s.Literal):
            return s.Identifier(span, str(name.value))
        first, *rest = name.parts
        if isinstance(first, s.Template) and not rest:
            return first
        return s.Text(span, name.parts, is_name=False)

    def _declared(self, token: QueryToken) -> s.Identifier:
        return only_variable(self._variable(self._span(token), token))

    def _number(self, span: Span, token: QueryToken) -> s.Expr:
        if token[:2] in ("0x", "0o"):
            if (integer := int(token, 0)) > MAX_INTEGER + 1:
                return self._invalid(m.NUMBER_TOO_LARGE, span)
            return s.Literal(span, integer)
        number = float(token)
        if math.isinf(number) or (token.isdigit() and number > MAX_INTEGER + 1):
            return self._invalid(m.NUMBER_TOO_LARGE, span)
        return s.Literal(span, int(token.lstrip("0") or 0) if token.isdigit() else number)

    def _string(self, span: Span, token: QueryToken) -> s.Literal | s.Text:
        escapes = _ESCAPES | {token[0]: token[0]}

        def unescaped(found: re.Match[str]) -> str:
            if found[1]:
                return escapes.get(found[1], found[0])
            try:
                digits = bytes.fromhex(re.sub(r"\\.", "", found[0]))
                return digits.decode("utf-16-be" if found[0][1] == "u" else "utf-32-be")
            except UnicodeError:
                raise QueryError(m.NO_SUCH_CHARACTER.format(found[0][:12]), span) from None

        parts = [
            _ESCAPE.sub(unescaped, part) if isinstance(part, str) else part
            for part in self._pieces(span.start + 1, span.end - 1)
        ]
        return _text(span, parts, is_name=False)

    def _name(self, span: Span) -> s.Literal | s.Text:
        if span.text[0] == "`" == span.text[-1]:
            return s.Literal(span, span.text[1:-1].replace("``", "`"))
        parts = [
            part.replace("\\.", ".") if isinstance(part, str) else part
            for part in self._pieces(span.start, span.end)
        ]
        return _text(span, parts, is_name=True)

    def _key(self, span: Span, *tokens: QueryToken) -> s.Literal | s.Text:
        if tokens[0].type == "STRING":
            return self._string(span, tokens[0])
        return self._name(span)

    def _pieces(self, start: int, end: int) -> list[str | s.Template]:
        """The text between two offsets, cut at its templates."""
        pieces: list[str | s.Template] = []
        first, last = (bisect_left(self._templates, at, key=re.Match.start) for at in (start, end))
        for found in self._templates[first:last]:
            span = Span(self._source, *found.span())
            try:
                template = s.Template(span, parse_template(found[0]))
            except BadValue as error:
                raise QueryError(error.describe(), span) from None
            pieces += [self._source[start : found.start()], template]
            start = found.end()
        return [piece for piece in (*pieces, self._source[start:end]) if piece]


def only_variable(expr: s.Expr) -> s.Identifier:
    if not isinstance(expr, s.Identifier):
        raise QueryError(m.TEMPLATE_AS_VARIABLE, expr.span)
    return expr


def _text(span: Span, parts: list[str | s.Template], *, is_name: bool) -> s.Literal | s.Text:
    if all(isinstance(part, str) for part in parts):
        return s.Literal(span, "".join(map(str, parts)))
    return s.Text(span, tuple(parts), is_name)
