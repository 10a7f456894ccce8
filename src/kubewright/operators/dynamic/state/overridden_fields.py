"""The fields that `reconcile` states with OVERRIDE, with their earlier values in the ledger."""

from kubewright.model.objects import Obj, Ref, uid_of
from kubewright.model.reader import Reader, read_one
from kubewright.operators.dynamic.state.owner import Owner, key_for, locate
from kubewright.operators.dynamic.state.records import Key
from kubewright.runtime.ownership.overrides import Overridden, Overrides

OVERRIDES = "overrides"
"""Group (OVERRIDES, resource, namespace, name of the watched object).

Resource, namespace, name -> the target's uid, and an `Overridden` for each field.
"""


class OverriddenFields(Overrides):
    """It lives for one run. A recorded field that the run has not stated by its end is surplus."""

    def __init__(self, owner: Owner) -> None:
        super().__init__(owner.writer, owner.manager, owner.context.live)
        self._records = owner.records
        self._group = (OVERRIDES, *owner.watched)

    def _recorded(self, ref: Ref, obj: Obj) -> list[Overridden]:
        uid, *fields = self._records.get(self._group, key_for(ref)) or [None]
        return [Overridden(*each) for each in fields] if uid == uid_of(obj) else []

    async def _record(self, ref: Ref, obj: Obj, fields: list[Overridden]) -> Obj:
        record = [uid_of(obj), *map(list, fields)] if fields else None
        self._records.put(self._group, key_for(ref), record)
        if not all(each.is_written for each in fields):
            await self._records.flush()
        return obj

    def surplus(self) -> list[Key]:
        wanted = {key_for(ref): paths for ref, paths in self._wanted.items()}
        return [
            key
            for key, (_, *fields) in self._records.group(self._group).items()
            if not {tuple(each[0]) for each in fields} <= wanted.get(key, set())
        ]

    async def give_back_surplus(self, live: Reader) -> None:
        for key in self.surplus():
            if (ref := await locate(key, live)) and (obj := await read_one(live, ref)):
                await self.give_back(ref, obj)
            else:
                self._records.put(self._group, key, None)
