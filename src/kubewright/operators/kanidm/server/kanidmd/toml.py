"""Writing the TOML that Kanidm's programs read."""

import json
from collections.abc import Mapping
from typing import Any


def dumps(table: Mapping[str, Any], *path: str) -> str:
    """Values are text, whole numbers, booleans and tables. A None is left out."""
    text = f"\n[{'.'.join(map(_key, path))}]\n" if path else ""
    tables = ""
    for key, value in table.items():
        if isinstance(value, Mapping):
            tables += dumps(value, *path, key)
        elif value is not None:
            text += f"{_key(key)} = {_value(value)}\n"
    return text + tables


def _key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else _value(key)


def _value(value: object) -> str:
    # TOML has JSON's escapes, and needs one more.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
