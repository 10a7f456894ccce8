"""What a rule has left of its work on one object: in its ledger, in Events, and on the object."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from kubewright.model.kinds import Catalog
from kubewright.model.objects import Obj, Ref, annotations_of, uid_of
from kubewright.model.values.patches import leaves
from kubewright.operators.dynamic.state.kept_conditions import CONDITIONS
from kubewright.operators.dynamic.state.kept_fields import KEEPS
from kubewright.operators.dynamic.state.overridden_fields import OVERRIDES
from kubewright.operators.dynamic.state.owned_objects import OWNS
from kubewright.operators.dynamic.state.owner import key_for, manager_of, mark_of, rule_in
from kubewright.operators.dynamic.state.ownership import SECTIONS
from kubewright.operators.dynamic.state.records import Key, Records
from kubewright.runtime.ownership.marks import OWNER

_MOST_PATHS = 8
_MANAGER = re.compile(r"kubewright/([^/]+/[^/]+)(/[0-9a-f]+)?(?:/override|/restore)?")
_OWN_METADATA = re.compile(r"metadata\.(ownerReferences|finalizers|annotations\.kubewright\.dev/)")


class Holding(NamedTuple):
    """What a rule's `reconcile` holds of the object, and under which field manager."""

    what: str
    watched: str
    manager: str


def holdings(rule: str, records: Records, ref: Ref, obj: Obj, catalog: Catalog) -> list[Holding]:
    found = []
    for section, *watched in records.groups(*SECTIONS):
        uid, *parts = records.get((section, *watched), key_for(ref)) or [None]
        if uid == uid_of(obj):
            manager = manager_of(mark_of(rule, tuple(watched), records))
            found.append(Holding(_held(section, parts), _spelt(tuple(watched), catalog), manager))
    mark = annotations_of(obj).get(OWNER, "")
    if rule_in(mark) == rule and not any(each.what == _held(OWNS, []) for each in found):
        watched_name = mark.partition(" for ")[2]
        found.append(Holding("is named as its owner", watched_name, manager_of(mark)))
    return found


def _held(section: str, parts: list[Any]) -> str:
    if section == OWNS:
        return "owns it"
    if section == CONDITIONS:
        return f"keeps its condition {', '.join(parts)}"
    verb = {KEEPS: "keeps", OVERRIDES: "overrides"}[section]
    return f"{verb} {_listed(['.'.join(each[0]) for each in parts])}"


def _spelt(watched: Key, catalog: Catalog) -> str:
    kind = catalog.get(watched[0])
    return str(Ref(kind, *watched[1:])) if kind else "/".join(filter(None, watched))


def rules_that_wrote(obj: Obj) -> set[str]:
    """By `namespace/name`, whether or not they still exist."""
    managers = (each.get("manager", "") for each in obj["metadata"].get("managedFields", ()))
    named = {found[1] for found in map(_MANAGER.fullmatch, managers) if found}
    return (named | {rule_in(annotations_of(obj).get(OWNER, ""))}) - {""}


def fields_written(
    rule: str, obj: Obj, held: Sequence[Holding], handlers: Sequence[str]
) -> Iterator[str]:
    """Those that nobody has changed since. `handlers` are the queries that may write its kind."""
    for entry in obj["metadata"].get("managedFields", ()):
        manager = _MANAGER.fullmatch(entry.get("manager", ""))
        if not manager or manager[1] != rule:
            continue
        names = (path for path, _ in leaves(entry.get("fieldsV1") or {}))
        paths = (".".join(key[2:] for key in takewhile(_is_field, path)) for path in names)
        if own := [each for each in dict.fromkeys(paths) if not _OWN_METADATA.match(each)]:
            watched = (each.watched for each in held if manager[0].startswith(each.manager))
            cause = f"reconcile{next((f' for {each}' for each in watched), '')}"
            cause = cause if manager[2] else " or ".join(handlers)
            yield f"{entry.get('time', '')} set {_listed(own)}" + f" ({cause})" * bool(cause)


def _is_field(name: str) -> bool:
    return name.startswith("f:")


def _listed(paths: Sequence[str]) -> str:
    inner = [each for each in paths if not any(other.startswith(f"{each}.") for other in paths)]
    more = len(inner) - _MOST_PATHS
    return ", ".join(inner[:_MOST_PATHS]) + f" and {more} more" * (more > 0)


def changes_told(rule: Obj, events: Sequence[Obj], ref: Ref) -> list[str]:
    """The rule's writes to the object, and those that it made for it. `events` are the rule's."""
    told = {
        (each["reason"].lower(), *found.groups("")): each.get("lastTimestamp") or ""
        for each in events
        if (found := re.fullmatch(r"(\w+ \S+), for (\w+ \S+)(?: \((\w+)\))?", each["message"]))
    }
    for each in reversed((rule.get("status") or {}).get("recentChanges", ())):
        told[each["action"], each["object"], each["trigger"], each.get("query", "")] = each["time"]
    return sorted(
        f"{time} {action} {'it' if changed == str(ref) else changed} "
        f"({f'{query} for {watched}'.strip()})"
        for (action, changed, watched, query), time in told.items()
        if str(ref) in (changed, watched)
    )
