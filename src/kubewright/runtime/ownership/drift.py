"""Whether an object still has all that a manager applied, judged with no request or memory.

Values cannot tell, since the server adds defaults and rewrites `0.5` as `500m`. But whoever
changes or removes a field takes it out of the manager's entry in `managedFields`.
"""

import json
from typing import Any

from kubewright.model.objects import Obj
from kubewright.model.values.patches import merge_patch, restrict, same


def is_applied_by(entry: Obj, manager: str) -> bool:
    """For an entry of `managedFields`."""
    applied = entry.get("operation") == "Apply" and not entry.get("subresource")
    return applied and entry.get("manager") == manager


def applied_entry(live: Obj, manager: str, fields: Obj) -> Obj:
    identity = {"manager": manager, "operation": "Apply", "apiVersion": live["apiVersion"]}
    return identity | {"fieldsType": "FieldsV1", "fieldsV1": fields}


def applied_fields(live: Obj, manager: str) -> Obj | None:
    """What `manager` holds by server-side apply; None if it never applied this object."""
    for entry in live["metadata"].get("managedFields") or ():
        if is_applied_by(entry, manager):
            fields: Obj = entry.get("fieldsV1") or {}
            return fields
    return None


def taken_over(live: Obj, manager: str) -> list[Obj]:
    """The object's `managedFields` as if `manager` had applied all but its metadata and status."""
    ours: Obj = {}
    entries = []
    for entry in live["metadata"].get("managedFields") or ():
        fields = entry.get("fieldsV1") or {}
        left = restrict(fields, {"f:metadata": None, "f:status": None})
        ours = merge_patch(ours, {key: fields[key] for key in fields if key not in left})
        if left:
            entries.append(entry | {"fieldsV1": left})
    return [*entries, applied_entry(live, manager, ours)]


def still_held(stated: Any, live: Any, fields: Obj | None) -> bool:
    """Whether a manager still holds every field that it last applied.

    `stated` is what it applied, `live` the object now, and `fields` its entry in `managedFields`.
    """
    if fields is None and not isinstance(stated, dict):
        return bool(stated == [])  # it leaves no trace
    if not fields:
        # A map is held as one value, perhaps by a controller that has added a key to it, or all
        # that was in it has been taken.
        return not isinstance(stated, dict) or not stated or same(restrict(live, stated), stated)
    if isinstance(stated, dict):
        below = live if isinstance(live, dict) else {}
        return all(
            still_held(value, below.get(key), fields.get(f"f:{key}"))
            for key, value in stated.items()
        )
    if isinstance(stated, list):
        items = [(json.loads(name[2:]), held) for name, held in fields.items() if name != "."]
        return len(items) >= len(stated) and all(
            any(_item_held(item, live or (), key, held) for key, held in items) for item in stated
        )
    return True


def _item_held(item: Any, live: Any, key: Any, fields: Obj) -> bool:
    if not isinstance(item, dict) or not isinstance(key, dict):
        return same(item, key)  # a member of a set
    # Part of a key may be a default, as a port's protocol is.
    return all(item.get(part, value) == value for part, value in key.items()) and any(
        same(restrict(each, key), key) and still_held(item, each, fields) for each in live
    )
