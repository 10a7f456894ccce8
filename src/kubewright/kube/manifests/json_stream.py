"""JSON documents, one after another."""

import json
import re
from contextlib import suppress
from typing import NoReturn

import msgspec

from kubewright.model.documents.limits import MAX_NESTING, TOO_DEEP, FileError
from kubewright.model.documents.yaml_stream import Document

_GAP = re.compile(r"\s*")
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')
_AS_PARENTHESES = bytes.maketrans(b"[{]}", b"(())")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def json_documents(text: str, origin: str) -> list[Document]:
    """Raises JSONDecodeError for text that is not JSON, and so may still be YAML."""
    try:
        documents = _decode(text)
    except RecursionError:
        documents = None
    if documents is None or nests_too_deep(text):
        raise FileError(origin, _first_deep_line(text), TOO_DEEP)
    return documents


def _decode(text: str) -> list[Document]:
    position = _skip_gap(text, 0)
    line = text.count("\n", 0, position) + 1
    with suppress(msgspec.DecodeError):  # faster, but it reads one document and names no line
        return [Document(msgspec.json.decode(text), line, {})]
    decoder, documents = json.JSONDecoder(parse_constant=_refuse), []
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError:
            raise
        except ValueError:
            raise json.JSONDecodeError("a number is out of range", text, position) from None
        documents.append(Document(value, line, {}))
        end = _skip_gap(text, end)
        line += text.count("\n", position, end)
        position = end
    return documents


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    assert gap
    return gap.end()


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def nests_too_deep(text: str) -> bool:
    """For valid JSON. Walking the values would take longer than decoding them did."""
    unescaped = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(_AS_PARENTHESES, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(structure.split(b'"')[::2])
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"()", b"")  # the innermost level
    return bool(brackets)


def _first_deep_line(text: str) -> int:
    depth = 0
    for token in _TOKEN.finditer(text):
        depth += bool(token[1]) - bool(token[2])
        if depth > MAX_NESTING:
            return text.count("\n", 0, token.start()) + 1
    return 1
