"""What the API server fills into an object as it takes it in, and the types that it insists on."""

from typing import Any

from kubewright.model.objects import Obj
from kubewright.model.schema.builtin_defaults import CONSTANT, DERIVED, FINISHED
from kubewright.model.schema.types import FieldType, Schema

_ACCEPTED: dict[FieldType, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "int-or-string": (int, str),
    "quantity": (int, float, str),
}
_FOUND = {dict: "a map", list: "a list", str: "a string", bool: "a boolean", int: "an integer"}


class WrongType(Exception):
    """Names the field and both types, and never the value, which may be a Secret's."""

    def __init__(self, schema: Schema, value: Any) -> None:
        super().__init__()
        self.path = ""
        self._problem = f"must be {schema.described}, not {_FOUND.get(type(value), 'a decimal')}"
        if schema.type == "string" and not isinstance(value, dict | list):
            self._problem += "; put it in quotes"
        elif schema.type in ("integer", "number", "boolean") and type(value) is str:
            self._problem += "; remove its quotes"

    def __str__(self) -> str:
        return f"{self.path.removeprefix('.')} {self._problem}"


def with_defaults(value: Any, schema: Schema) -> Any:
    """A copy of `value` as a server would store it. Raises WrongType."""
    if value is None or schema.type == "any":
        return value
    if type(value) not in _ACCEPTED[schema.type]:
        if schema.type == "integer" and type(value) is float and value.is_integer():
            return int(value)
        raise WrongType(schema, value)
    if type(value) is dict:
        return _object(value, schema)
    if type(value) is list and schema.rest:
        return [_below(item, schema.rest, position) for position, item in enumerate(value)]
    return value


def _below(value: Any, schema: Schema, key: str | int) -> Any:
    try:
        return with_defaults(value, schema)
    except WrongType as error:
        error.path = (f"[{key}]" if type(key) is int else f".{key}") + error.path
        raise


def _object(given: Obj, schema: Schema) -> Obj:
    fields, rest = schema.fields, schema.rest
    obj = {
        key: _below(value, below, key) if (below := fields.get(key, rest)) else value
        for key, value in given.items()
    }
    defaults: Obj
    if schema.name:
        defaults = CONSTANT.get(schema.name, {})
        if derive := DERIVED.get(schema.name):
            defaults = defaults | derive(obj)
    else:
        defaults = {
            key: each.default
            for key, each in fields.items()
            if each.default is not None and not (each.nullable and key in obj)
        }
    for key, default in defaults.items():
        # Go cannot tell an empty string from a field that was left out.
        if default is not None and (obj.get(key) is None or (schema.name and obj[key] == "")):
            obj[key] = with_defaults(default, fields[key])
    if finish := FINISHED.get(schema.name):
        finish(obj)
    return obj
