"""Functions of text. Positions count characters, from 0."""

import base64
import re
import string
from collections.abc import Callable
from typing import Any

from kubewright.language.functions.declaration import declare
from kubewright.language.values.basic import (
    SMALL_OBJECT,
    TEXT_COPIES,
    BadValue,
    sized,
    to_text,
    width,
)
from kubewright.language.values.comparisons import compile_regex
from kubewright.model.limits.pacing import pace, paced, reserve

_GROUP = re.compile(r"\$(\$|\d{1,2}|\{\d{1,2}\})", re.ASCII)


def _changed(change: Callable[[str], str], text: str) -> str:
    reserve(len(text) * width(text) ** 2)  # beyond ASCII, a letter may become several
    return change(text)


def _declare_change(name: str, change: Callable[[str], str], help: str) -> None:
    declare(name, {"s": str}, str, help)(lambda text: _changed(change, text))


_declare_change("toLower", str.lower, "In lower case")
_declare_change("toUpper", str.upper, "In upper case")
_declare_change("trim", str.strip, "Without white space at either end")
_declare_change("lTrim", str.lstrip, "Without white space at its start")
_declare_change("rTrim", str.rstrip, "Without white space at its end")


@declare(
    "substring",
    {"s": str, "start": int, "length": int},
    str,
    "From `start`, and at most `length` long",
    optional=1,
)
def _substring(text: str, start: int, length: int | None = None) -> str:
    if (least := min(start, length or 0)) < 0:
        raise BadValue("a position or length in text is 0 or more, not", least)
    reserve(len(text) * width(text))
    return text[start : None if length is None else start + length]


@declare("left", {"s": str, "n": int}, str, "The first `n` characters")
def _left(text: str, length: int) -> str:
    return _substring(text, 0, length)


@declare("right", {"s": str, "n": int}, str, "The last `n` characters")
def _right(text: str, length: int) -> str:
    return _substring(text, max(0, len(text) - length), length)


@declare("split", {"s": str, "sep": str}, list, "The parts between the separators")
def _split(text: str, separator: str) -> list[str]:
    parts = text.count(separator) + 1
    reserve(SMALL_OBJECT * parts + len(text) * width(text))
    return text.split(separator) if separator else list(text)


@declare("join", {"list": list, "sep": str}, str, "The elements as text, with `sep` between them")
def _join(items: list[Any], separator: str) -> str:
    texts = [to_text(item) for item in paced(items) if item is not None]
    sized(sum(map(len, texts)) + len(separator) * len(texts), width(separator, *texts))
    return separator.join(texts)


@declare("replace", {"s": str, "old": str, "new": str}, str, "With `new` for each `old`")
def _replace(text: str, old: str, new: str) -> str:
    sized(len(text) + text.count(old) * (len(new) - len(old)), width(text, new))
    return text.replace(old, new)


@declare("base64Encode", {"s": str}, str, "The base64 of UTF-8 text")
def _base64_encode(text: str) -> str:
    sized(len(text) * 4 // 3, TEXT_COPIES * width(text))
    return base64.b64encode(text.encode(errors="replace")).decode()


@declare("base64Decode", {"s": str}, str, "The UTF-8 text that base64 stands for")
def _base64_decode(text: str) -> str:
    reserve(TEXT_COPIES * len(text) + SMALL_OBJECT * sum(map(text.count, string.whitespace)))
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode()
    except ValueError:
        raise BadValue("base64Decode() needs base64 of UTF-8 text, not", text) from None


@declare(
    "regexCapture",
    {"s": str, "regex": str},
    list,
    "The first match and then each of its groups, or null with no match",
)
def _regex_capture(text: str, pattern: str) -> list[str | None] | None:
    regex = compile_regex(pattern, groups=True)
    reserve((regex.groups + TEXT_COPIES) * len(text) * width(text))
    found = regex.search(text)
    return [found.group(), *found.groups()] if found else None


@declare(
    "regexReplace",
    {"s": str, "regex": str, "new": str},
    str,
    "With `new` for each match. In `new`, `$1` or `${1}` is a group, and `$$` is `$`",
)
def _regex_replace(text: str, pattern: str, new: str) -> str:
    regex, size = compile_regex(pattern, groups=True), len(text)
    pieces = _GROUP.split(new)
    numbers = [None if each == "$" else int(each.strip("{}")) for each in pieces[1::2]]
    if (last := max(filter(None, numbers), default=0)) > regex.groups:
        raise BadValue("the regular expression has no group", last)
    reserve(TEXT_COPIES * size * width(text))

    def replacement(found: Any) -> str:
        nonlocal size
        pace()
        parts = list(pieces)
        parts[1::2] = ("$" if n is None else found.group(n) or "" for n in numbers)
        added = sum(map(len, parts))
        size += added - len(found.group())
        sized(size, 0)
        reserve(SMALL_OBJECT + added * width(*parts))
        return "".join(parts)

    replaced: str = regex.sub(replacement, text)
    return replaced
