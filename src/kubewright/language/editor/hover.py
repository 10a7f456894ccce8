"""What the word under the cursor means: a kind, a field or a function."""

import re
from collections.abc import Sequence

from kubewright.language.editor.suggestions import cursor_in, fields_before, kind_before
from kubewright.language.functions.declaration import FUNCTIONS
from kubewright.model.kinds import Kind
from kubewright.model.reader import Reader
from kubewright.model.schema.types import ANY

_REST_OF_WORD = re.compile(r"\w*")
_REST_OF_KIND = re.compile(r"[\w.-]*")


async def describe(before: str, after: str, reader: Reader, watched: Sequence[Kind] = ()) -> str:
    """Empty if there is nothing to tell. The arguments are those of `suggest`."""
    if not (cursor := cursor_in(before, after)):
        return ""
    found = (_REST_OF_KIND if cursor.role == "kind" else _REST_OF_WORD).match(after)
    rest = found[0] if found else ""
    word = cursor.typed + rest
    if cursor.role == "kind":
        kind = (await reader.catalog()).resolve(kind_before(before) + rest)
        about = (await reader.schema(kind) or ANY).description
        return f"{kind.name} ({kind.api_version})\n\n{about}".strip()
    if cursor.role == "field" and (
        field := (await fields_before(cursor, reader, watched)).get(word)
    ):
        values = f", one of {', '.join(map(str, field.enum))}" if field.enum else ""
        return f"{word}: {field.described}{values}\n\n{field.description}".strip()
    is_call = not cursor.role and after[len(rest) :].lstrip().startswith("(")
    if is_call and (function := FUNCTIONS.get(word.lower())):
        return f"{function.signature}\n\n{function.help}"
    return ""
