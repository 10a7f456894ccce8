"""The wording of each fault that a schema reveals. None quotes a value, which may be secret."""

from collections import deque
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from kubewright.model.errors import did_you_mean
from kubewright.model.schemas import Schema

_LISTED = 8
_VERY_NEAR = 0.8


def unknown_field(holder: str, schemas: Sequence[Schema], key: str, elsewhere: str = "") -> str:
    """`holder` is what the query calls the value. `elsewhere` is a path that has such a key."""
    names = sorted({name for schema in schemas for name in schema.fields})
    if not names:
        return f"{holder} is {_described(schemas)}, and has no field {key}"
    if key.partition("-")[0] in names:
        hint = "; to subtract, put spaces around the -"
    elif elsewhere and not get_close_matches(key, names, 1, _VERY_NEAR):
        hint = f"; did you mean {elsewhere}?"
    else:
        hint = did_you_mean(key, names) or f"; it has {_listed(names)}" * (len(names) <= _LISTED)
    return f"{holder} has no field {key}{hint}"


def path_to(key: str, schemas: Iterable[Schema]) -> str:
    """The shortest way down to a field of this name, as in `.template.spec.containers`."""
    pending = deque((schema, "") for schema in schemas)
    seen: set[Schema] = set()
    while pending:
        schema, path = pending.popleft()
        if key in schema.fields:
            return f"{path}.{key}"
        for name, below in sorted(schema.fields.items(), key=lambda each: each[0] != "spec"):
            if below.element not in seen and name != "managedFields":
                seen.add(below.element)
                pending.append((below.element, f"{path}.{name}{'[*]' * (below.type == 'array')}"))
    return ""


def not_a_list(holder: str, schemas: Sequence[Schema]) -> str:
    return f"{holder} is {_described(schemas)}, not a list"


def impossible(field: str, schemas: Sequence[Schema], value: object) -> str:
    """For a value that the field cannot have, or cannot be compared with."""
    allowed = sorted({str(each) for schema in schemas for each in schema.enum} - {""})
    if allowed:
        hint = did_you_mean(value, allowed) if isinstance(value, str) else ""
        return f"{field} never has this value{hint or f'; it is one of {_listed(allowed)}'}"
    lists = any(schema.type == "array" for schema in schemas)
    hint = "; to test its elements, put [*] after the list" if lists else ""
    return f"{field} is {_described(schemas)}, so this comparison can never hold{hint}"


def _described(schemas: Iterable[Schema]) -> str:
    words = {"a time" if each.format == "date-time" else each.described for each in schemas}
    return " or ".join(sorted(words))


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
