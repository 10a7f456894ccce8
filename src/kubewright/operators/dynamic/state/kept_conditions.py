"""The conditions that `reconcile` states with KEEP on `status.conditions`, each by its type.

Most CRDs make that list one value to a server-side apply. So it is read, changed and written back,
guarded by its version.
"""

from collections import defaultdict
from typing import Any

from kubewright.engine.execute.intents import Keep
from kubewright.model.changes import Patch, Written
from kubewright.model.errors import Invalid, Stale
from kubewright.model.fields import Fields
from kubewright.model.objects import Obj, Ref, uid_of
from kubewright.model.reader import Reader, read_one
from kubewright.model.values.patches import nest, same, value_at, without_nulls
from kubewright.operators.dynamic.state.owner import Owner, key_for, locate
from kubewright.operators.dynamic.state.records import Key
from kubewright.runtime.cache.write_order import agree_on
from kubewright.runtime.controller.status import with_conditions

CONDITIONS = "conditions"
"""Group (CONDITIONS, resource, namespace, name of the watched object).

Resource, namespace, name -> the target's uid, and each type.
"""
PATH = ("status", "conditions")
_FIELDS = Fields.of(PATH)


def conditions_in(fields: Obj) -> list[Obj] | None:
    """None unless that field is a list of what Kubernetes calls conditions."""
    found: Any = value_at(fields, PATH)
    is_list = isinstance(found, list) and all(
        isinstance(value_at(each, ("type",)), str) and "status" in each for each in found
    )
    return found if is_list else None


class KeptConditions:
    """It lives for one run. A recorded type that the run has not stated by its end is surplus."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._records = owner.records
        self._group = (CONDITIONS, *owner.watched)
        self._wanted: dict[Key, set[str]] = defaultdict(set)

    async def keep(
        self, intent: Keep, stated: list[Obj], read: Fields, reader: Reader
    ) -> Written | None:
        """`stated` are the intent's conditions. `read` is what the statement read of the object."""
        ref, key, types = intent.ref, key_for(intent.ref), {each["type"] for each in stated}
        self._wanted[key] |= types
        live = await read_one(reader, ref, read | _FIELDS)
        if not live or not agree_on(read, intent.before, live):
            raise Stale(f"{ref} changed after it was read")
        if not types <= (recorded := self._recorded(key, live)):
            await self._owner.record_intent(
                self._group, key, [uid_of(live), *sorted(recorded | types)]
            )
        conditions = with_conditions(
            _present(live), stated, (), stamps=await _has_times(ref, reader)
        )
        return await self._write(ref, live, conditions, read, sensitive=intent.sensitive)

    def surplus(self) -> list[Key]:
        records = self._records.group(self._group).items()
        return [key for key, (_, *types) in records if not self._wanted[key].issuperset(types)]

    async def withdraw(self, live: Reader) -> None:
        for key in self.surplus():
            ref = await locate(key, live)
            staying: set[str] = set()
            if ref and (obj := await read_one(live, ref, _FIELDS)):
                recorded = self._recorded(key, obj)
                staying = recorded & self._wanted[key]
                rest = with_conditions(_present(obj), [], recorded - staying)
                await self._write(ref, obj, rest, _FIELDS, sensitive=True)
            record = [self._records.get(self._group, key)[0], *sorted(staying)]
            self._records.put(self._group, key, record if staying else None)

    def _recorded(self, key: Key, obj: Obj) -> set[str]:
        uid, *types = self._records.get(self._group, key) or [None]
        return set(types) if uid == uid_of(obj) else set()

    async def _write(
        self, ref: Ref, live: Obj, conditions: list[Obj], read: Fields, *, sensitive: bool
    ) -> Written | None:
        if same(without_nulls(conditions), without_nulls(_present(live))):
            return None
        patch, manager = nest(PATH, conditions or None), self._owner.manager
        return await self._owner.writer.write(
            Patch(
                ref=ref,
                patch=patch,
                before=live,
                manager=manager,
                read=read | _FIELDS,
                sensitive=sensitive,
            )
        )


def _present(obj: Obj) -> list[Obj]:
    found = value_at(obj, PATH) or []
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise Invalid("status.conditions holds something other than conditions")
    return found


async def _has_times(ref: Ref, reader: Reader) -> bool:
    """Whether the kind's conditions may have a `lastTransitionTime`."""
    schema = await reader.schema(ref.kind)
    for key in PATH:
        schema = schema and schema.field(key)
    return not schema or schema.element.field("lastTransitionTime") is not None
