"""Comparing and merging JSON values."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kubewright.model.objects import Obj

SHORT_DIGITS = 16
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def merge_patch(value: Any, patch: Any) -> Any:
    """RFC 7386: maps merge, null removes, anything else replaces. Changes neither argument."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(value) if isinstance(value, dict) else {}
    for key, below in patch.items():
        if below is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), below)
    return merged


def alters(value: Any, patch: Obj) -> bool:
    """Whether a merge patch does anything. Removing a key from a missing map does not."""
    present = value if isinstance(value, dict) else {}
    return any(
        alters(present.get(key), below)
        if isinstance(below, dict) and below
        else not same(merge_patch(present.get(key), below), present.get(key))
        for key, below in patch.items()
    )


def patch_between(before: Obj, after: Obj) -> Obj:
    """The smallest merge patch that turns one into the other."""
    patch: Obj = {key: None for key in before if key not in after}
    for key, new in after.items():
        old = before.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            if below := patch_between(old, new):
                patch[key] = below
        elif not same(old, new):
            patch[key] = new
    return patch


def same(a: Any, b: Any) -> bool:
    """JSON equality, in which `true` is not `1`."""
    if a is b:
        return True
    if a != b or isinstance(a, bool) != isinstance(b, bool):
        return False
    if isinstance(a, dict):
        return all(same(value, b[key]) for key, value in a.items())
    return not isinstance(a, list) or all(map(same, a, b))


def leaves(value: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each path through maps, with the value at its end. A list is a leaf."""
    if not isinstance(value, dict) or not value:
        yield above, value
        return
    for key, below in value.items():
        yield from leaves(below, (*above, key))


def value_at(value: Any, path: Iterable[str]) -> Any:
    """None where the path leads through anything but maps."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def nest(path: Sequence[str], value: Any) -> Any:
    """The value, inside a map for each key of the path."""
    return {path[0]: nest(path[1:], value)} if path else value


def without_nulls(value: Any) -> Any:
    """With no key whose value is null, at any depth."""
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def restrict(live: Any, stated: Any) -> Any:
    """The part of `live` that `stated` speaks of. Lists count whole."""
    if not isinstance(live, dict) or not isinstance(stated, dict):
        return live
    return {key: restrict(live[key], below) for key, below in stated.items() if key in live}


def digest(value: Any) -> str:
    """32 hex digits of SHA-256 over canonical JSON. Users store these: never change it."""
    text = _CANONICAL.encode(value)
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def short_digest(value: Any) -> str:
    """For records and names, where room counts. These are stored too."""
    return digest(value)[:SHORT_DIGITS]


def blend(base: Any, given: Any) -> Any:
    """`given` laid over `base`: maps merge by key, lists by position, and `given` wins."""
    if isinstance(base, dict) and isinstance(given, dict):
        return base | {key: blend(base.get(key), value) for key, value in given.items()}
    if isinstance(base, list) and isinstance(given, list):
        return [*map(blend, base, given), *given[len(base) :]]
    return given
