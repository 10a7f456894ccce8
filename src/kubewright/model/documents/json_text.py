"""A value as indented JSON that is safe to print."""

import json
from typing import Any

import msgspec

from kubewright.model.values.text import escape_unsafe


def to_json(data: Any) -> str:
    # The standard library indents in Python, many times slower.
    compact = json.dumps(data, ensure_ascii=False, sort_keys=True).encode(errors="replace")
    return escape_unsafe(msgspec.json.format(compact, indent=2).decode())
