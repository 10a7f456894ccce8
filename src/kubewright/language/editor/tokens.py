"""A rough reading of query text that never fails, for text that is still being typed."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""(?P<comment> //[^\n]* | /\*.*?\*/ )
      | (?P<string> "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' )
      | (?P<quoted_name> `[^`\n]+` )
      | (?P<unclosed> (?:/\*|["']).* )
      | (?P<word> (?:[\w$]|\\\.) (?:[\w$]|(?:-++|/)[\w$]|\\\.)*+ )
      | (?P<mark> \S )""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = (")", "]", "}")


def tokens(text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each token, and the role that a word there has: kind, edge, field, alias or none."""
    brackets: list[str] = []
    previous = role = ""
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "comment":
            yield token, ""
            continue
        if previous == "|" and role in ("kind", "edge"):
            pass
        elif previous == ":" and brackets[-1:] in (["("], ["["], ["-["]):
            role = "edge" if brackets[-1] == "-[" else "kind"
        elif previous == ".":
            role = "kind" if role == "kind" else "field"
        elif previous.lower() == "as" and not role:
            role = "alias"
        elif token[0] != "." and not (token[0] == "|" and brackets[-1:] in (["("], ["-["])):
            role = ""
        yield token, role
        before, previous = previous, token[0]
        if previous in ("(", "[", "{"):
            brackets.append("-[" if (before, previous) == ("-", "[") else previous)
        elif previous in _CLOSERS and brackets:
            brackets.pop()


def significant(text: str) -> list[re.Match[str]]:
    return [token for token, _ in tokens(text) if token.lastgroup != "comment"]
