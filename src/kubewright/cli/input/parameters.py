"""Values given on the command line or to a macro."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from kubewright.language.syntax.parser import MAX_NESTING
from kubewright.language.values.basic import MAX_INTEGER
from kubewright.model.errors import KubewrightError, LimitExceeded

_ASSIGNMENT = re.compile(r"\$?(\w+)=(.*)", re.DOTALL)
_UNDECODED = re.compile("[\udc80-\udcff]")
_TOO_DEEP = f"a parameter may nest at most {MAX_NESTING} deep"


def typed(text: str) -> Any:
    """The JSON value that the text spells, else the text.

    A number must print back as it was typed, so `007`, `1.10` and `1e3` stay text.
    """
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError):
        return text
    except RecursionError:
        raise LimitExceeded(_TOO_DEEP) from None
    if isinstance(value, list | dict):
        from kubewright.kube.manifests.json_stream import nests_too_deep

        if nests_too_deep(text):
            raise LimitExceeded(_TOO_DEEP)
    elif text != text.strip() or (type(value) is int and abs(value) > MAX_INTEGER):
        return text
    return text if type(value) in (int, float) and str(value) != text else value


def parse_parameters(values: Sequence[str], strings: Sequence[str]) -> dict[str, Any]:
    parameters: dict[str, Any] = {}
    for flag, given, convert in (("--param", values, typed), ("--param-string", strings, str)):
        for assignment in given:
            found = _ASSIGNMENT.fullmatch(assignment)
            if not found:  # not quoted in the message: it may be a secret whose name was left out
                raise KubewrightError(f"{flag} takes NAME=VALUE, with letters, digits or _ in NAME")
            if _UNDECODED.search(assignment):
                raise KubewrightError(f"parameter {found[1]} is not valid UTF-8")
            if found[1] in parameters:
                raise KubewrightError(f"parameter {found[1]} is given twice")
            parameters[found[1]] = convert(found[2])
    return parameters
