"""From a file, or standard input, to text and to documents."""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any, BinaryIO

from kubewright.kube.manifests.json_stream import json_documents
from kubewright.model.documents.limits import MAX_BYTES, TOO_LARGE, AliasBudget, FileError
from kubewright.model.documents.yaml_stream import Document, yaml_documents
from kubewright.model.errors import KubewrightError, LimitExceeded

STDIN = "-"
_JSON_START = re.compile(r'\s*\{\s*"')
_SMALL_FILE = 1 << 16
_SURELY_JSON = 1 << 20
"""Text that is good JSON this far is not worth a second, far slower, try as YAML."""


def origin_of(path: str | Path) -> str:
    return "<stdin>" if path == STDIN else str(path)


def read_text(path: str | Path) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark. The string `-` is standard input."""
    origin = origin_of(path)
    try:
        if path == STDIN:
            content = _read_within_limit(sys.stdin.buffer, origin)
        else:
            with Path(path).open("rb") as file:
                if os.fstat(file.fileno()).st_size > MAX_BYTES:
                    raise LimitExceeded(f"{origin}: {TOO_LARGE}")
                content = _read_within_limit(file, origin)
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise KubewrightError(f"cannot read {origin}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(origin, line, f"not {error.encoding} text; save it as UTF-8") from None


def _read_within_limit(stream: BinaryIO, origin: str) -> bytes:
    content = stream.read(_SMALL_FILE)  # a read allocates all that it asks for
    if len(content) == _SMALL_FILE:
        content += stream.read(MAX_BYTES + 1 - _SMALL_FILE)
    if len(content) > MAX_BYTES:
        raise LimitExceeded(f"{origin}: {TOO_LARGE}")
    return content


def read_documents(path: str | Path) -> list[Any]:
    """The value of each YAML or JSON document that is not empty."""
    return [document.value for document in located_documents(read_text(path), origin_of(path))]


def located_documents(text: str, origin: str, budget: AliasBudget | None = None) -> list[Document]:
    """Files that are read together share one `budget`."""
    as_json = None
    if _JSON_START.match(text):
        try:
            return json_documents(text, origin)
        except json.JSONDecodeError as error:
            as_json = FileError(origin, error.lineno, f"not valid JSON: {error.msg}")
            if error.pos > _SURELY_JSON:
                raise as_json from None
    try:
        # Files that were joined end to end keep their byte order marks.
        return list(yaml_documents(text.replace("\n\ufeff", "\n"), origin, budget or AliasBudget()))
    except FileError as error:
        raise (as_json if as_json and "\n---" not in text else error) from None
