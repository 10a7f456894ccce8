"""Text from objects, made fit to show: it can neither command a terminal nor reorder itself."""

import re

_UNSAFE = "\x7f-\x9f\u2028-\u202e\u2066-\u2069"
UNSAFE = re.compile(f"[{_UNSAFE}]")
"""What JSON and YAML leave as it is, though it commands a terminal or reorders its text."""
_CONTROL = re.compile(f"[\x00-\x1f{_UNSAFE}\ud800-\udfff]")


def printable(text: str) -> str:
    """On one line, with control characters spelt out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def escape_unsafe(text: str) -> str:
    """For JSON or YAML that has those characters only between double quotes."""
    if text.isascii() and "\x7f" not in text:
        return text
    return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
