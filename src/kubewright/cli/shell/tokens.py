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
    """Each token, and the role that a word there has: kind, field, alias or none."""
    brackets: list[str] = []
    previous = role = ""
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "comment":
            yield token, ""
            continue
        if previous == ":" and brackets[-1:] in (["("], ["["]):
            role = "kind"
        elif previous == ".":
            role = "kind" if role == "kind" else "field"
        elif previous.lower() == "as" and not role:
            role = "alias"
        elif token[0] != ".":
            role = ""
        yield token, role
        previous = token[0]
        if previous in ("(", "[", "{"):
            brackets.append(previous)
        elif previous in _CLOSERS and brackets:
            brackets.pop()


def significant(text: str) -> list[re.Match[str]]:
    return [token for token, _ in tokens(text) if token.lastgroup != "comment"]


def is_command(text: str) -> bool:
    """A backslash command, or one of the words that need no backslash."""
    word = text.strip().rstrip("; ").lower()
    return word.startswith("\\") or word in ("help", "exit", "quit")


def is_macro_call(text: str) -> bool:
    return text.lstrip().startswith(":")


def is_complete(text: str) -> bool:
    """A `;` in a string or a comment ends nothing."""
    if is_command(text) or is_macro_call(text):
        return True
    found = significant(text)
    return not found or found[-1][0] == ";"


def split_entries(text: str) -> tuple[list[str], str]:
    """The commands, macro calls and queries in some lines, and what is left unfinished."""
    entries, pending = [], ""
    for line in text.split("\n"):
        is_first = not pending
        pending += f"{line}\n"
        if (is_first or ";" in line or "*/" in line) and is_complete(pending):
            entries.append(pending.strip())
            pending = ""
    return [entry for entry in entries if entry], pending
