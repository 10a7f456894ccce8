"""Decoding only the fields that a reader needs: the parser skips the rest."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias, TypedDict, TypeVar

import msgspec

from kubewright.model.errors import Unavailable
from kubewright.model.fields import Fields, Tree, project
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj

T = TypeVar("T")

_Json: TypeAlias = bytes | bytearray | msgspec.Raw
_SCALAR = str | int | float | bool | None


def decode(data: _Json, model: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=model)
    except ValueError:
        raise Unavailable("the server's answer is not what a Kubernetes API server sends") from None


def decode_objects(data: _Json, fields: Fields) -> Any:
    """An object or a list of them, equal to what `fields.project` makes of each."""
    return object_decoder(fields)(data)


# Few, since one takes tens of KiB and may be for a rule that has gone. A watch holds its own.
@lru_cache(maxsize=16)
def object_decoder(fields: Fields) -> Callable[[_Json], Any]:
    """`decode_objects` for one set of fields."""

    def decode_whole(data: _Json) -> Any:
        return project(decode(data, object), fields.tree)

    if not all(key.isascii() for path in fields.paths() for key in path):
        return decode_whole  # msgspec would silently fail to match such a key
    decoder = msgspec.json.Decoder(_type_of(fields.tree))

    def decode_wanted(data: _Json) -> Any:
        try:
            return decoder.decode(data)
        except ValueError:  # a list directly inside a list, which the types leave out
            return decode_whole(data)

    return decode_wanted


def stamp(obj: Obj, kind: Kind) -> Obj:
    """List items and metadata-only answers do not say what they are."""
    obj["apiVersion"], obj["kind"] = kind.api_version, kind.name
    return obj


def _type_of(tree: Tree) -> Any:
    if tree is None:
        return Any
    keys = {key: _type_of(below) for key, below in tree.items()}
    one = TypedDict("Wanted", keys, total=False) | _SCALAR  # type: ignore[operator]
    return one | list[one]  # type: ignore[valid-type]
