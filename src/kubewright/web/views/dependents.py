"""What the cluster removes along with deleted objects, although no query names it.

The garbage collector takes an object once all its owners have gone. A Namespace takes all that is
in it, and a CRD all objects of its kind.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from kubewright.model.errors import ApiError, NotFound
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, Ref, uid_of
from kubewright.model.preview import Difference, Preview
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.runtime.resources.crds import CRDS
from kubewright.web.views.graph import ref_view

_OWNERS = Fields.of("metadata.ownerReferences")
_MOST_NAMESPACES = 3
"""Past this many, one list of each kind in the whole cluster is cheaper."""
_NAMED = 50


class TakenAlong(NamedTuple):
    by_deleted: dict[Ref, list[Ref]]
    unread: list[str]
    """The resources that could not be listed, and may hold more."""

    def view(self, difference: Difference) -> Obj:
        """To add to the view of a difference."""
        if not (taken := self.by_deleted.get(difference.ref)):
            return {}
        kinds = Counter(each.kind.name for each in taken)
        return {"dependents": {"kinds": kinds, "named": list(map(ref_view, taken[:_NAMED]))}}

    @property
    def notices(self) -> list[str]:
        more = len(self.unread) - 5
        kinds = ", ".join(self.unread[:5]) + f" and {more} more" * (more > 0)
        return [f"These deletes may take more with them: cannot list {kinds}."] * bool(kinds)


async def dependents_of(preview: Preview, live: Reader) -> TakenAlong:
    """As the cluster is now, with the previewed changes: an owner may have been taken off."""
    deleted = [each.ref for each in preview.differences if each.action == "deleted"]
    if not deleted:
        return TakenAlong({}, [])
    catalog, after = await live.catalog(refresh=True), preview.over(live)
    objects, unread = await _possible_dependents(deleted, after, catalog)
    owned: dict[str, list[Ref]] = defaultdict(list)
    for ref, obj in objects.items():
        for owner in _owners(obj):
            owned[owner["uid"]].append(ref)
    gone: set[str] = set()
    taken: dict[Ref, list[Ref]] = {}
    stored = await asyncio.gather(*(read_one(live, each, IDENTITY) for each in deleted))
    for root, root_obj in zip(deleted, stored, strict=True):
        going = [(root, root_obj)] if root_obj else []
        for ref, obj in going:  # it grows meanwhile
            gone.add(uid_of(obj))
            inside = _contents(ref, objects)
            for each in dict.fromkeys([*owned.get(uid_of(obj), ()), *inside]):
                if each in objects and (
                    each in inside or await _has_no_owner_left(each, objects[each], gone, after)
                ):
                    going.append((each, objects.pop(each)))
        taken[root] = [ref for ref, _ in going[1:]]
    return TakenAlong(taken, unread)


async def _possible_dependents(
    deleted: Sequence[Ref], reader: Reader, catalog: Catalog
) -> tuple[dict[Ref, Obj], list[str]]:
    """What a namespaced object owns is in its namespace. Anything else may own anything."""
    namespaces = {each.namespace for each in deleted}
    if "" in namespaces or len(namespaces) > _MOST_NAMESPACES:
        namespaces = {""}
    objects, unread = dict[Ref, Obj](), set(catalog.unavailable)

    async def add(kind: Kind, namespace: str) -> None:
        try:
            for obj in (await reader.open(Selection(kind, namespace, fields=_OWNERS))).all():
                objects[Ref.to(kind, obj)] = obj
        except NotFound:
            pass  # its CRD has just gone
        except ApiError:
            unread.add(kind.resource)

    kinds = [each for each in catalog if each.listable and each.watchable and each.name != "Event"]
    await asyncio.gather(*(add(k, n) for k in kinds for n in namespaces if k.namespaced or not n))
    return {ref: objects[ref] for ref in sorted(objects, key=str)}, sorted(unread)


def _owners(obj: Obj) -> list[Obj]:
    return obj["metadata"].get("ownerReferences") or []


def _contents(ref: Ref, objects: dict[Ref, Obj]) -> dict[Ref, None]:
    if ref.kind.resource == "namespaces":
        return {each: None for each in objects if each.namespace == ref.name}
    if ref.kind == CRDS:
        return {each: None for each in objects if each.kind.resource == ref.name}
    return {}


async def _has_no_owner_left(ref: Ref, obj: Obj, gone: set[str], reader: Reader) -> bool:
    """An owner that cannot be read counts as gone, so that the list is never too short."""
    catalog = await reader.catalog()
    for owner in (each for each in _owners(obj) if each["uid"] not in gone):
        if not (kind := catalog.find(owner["apiVersion"], owner["kind"])):
            return False  # the garbage collector leaves alone what it cannot look up
        with suppress(ApiError):
            place = Ref(kind, ref.namespace if kind.namespaced else "", owner["name"])
            if (found := await read_one(reader, place, IDENTITY)) and uid_of(found) == owner["uid"]:
                return False
    return True
