"""`onUpdate` runs after any change to an object, except to Kubewright's own finalizers.

It records the last resourceVersion that needs no run.
"""

from typing import Any

from kubewright.model.clock import clock
from kubewright.model.fields import Fields
from kubewright.model.objects import Obj, Ref, version_of
from kubewright.model.reader import read_one
from kubewright.operators.dynamic.state.records import kind_group
from kubewright.operators.dynamic.triggers.base import Trigger, TriggerContext, created_at

_SINCE = ("updatesSince",)
"""In the ledger's group for the kind: the second since when the rule has had an `onUpdate`."""
_UNKNOWN = "?"
"""The version of an object that was created while no operator watched."""
_HISTORY = Fields.of("metadata.generation", "metadata.creationTimestamp", "metadata.managedFields")


class OnUpdate(Trigger):
    """The ledger also notes since when the rule has had this field, to tell what it can have
    missed.
    """

    counts_versions = True

    def __init__(self, context: TriggerContext) -> None:
        super().__init__(context)
        self._since: int | None = context.records.get(kind_group(context.kind), _SINCE)

    @classmethod
    def absent(cls, context: TriggerContext) -> None:
        if context.records.get(kind_group(context.kind), _SINCE):
            context.progress.drop(cls.field)
            context.records.put(kind_group(context.kind), _SINCE, None)

    def start(self) -> None:
        self._since = self._since or int(clock.now())
        self.context.records.put(kind_group(self.context.kind), _SINCE, self._since)

    def seen(self, obj: Obj, recorded: Any, *, missed: bool) -> Any:
        """The first version, since the object may change before its turn comes."""
        if missed and self._since is not None and created_at(obj) >= self._since:
            return _UNKNOWN
        return recorded or version_of(obj)

    def is_due(self, obj: Obj, recorded: Any) -> bool:
        # Only the running operator knows which new versions are just its own finalizers.
        return bool(self.context.loop) and recorded not in (None, version_of(obj))

    async def confirm(self, obj: Obj, recorded: Any) -> bool:
        if recorded != _UNKNOWN:
            return await self.context.own_writes.changed_since(recorded, obj)
        found = await read_one(self.context.live(), Ref.to(self.context.kind, obj), _HISTORY)
        return bool(found and _shows_a_second_write(found["metadata"]))

    def done(self, obj: Obj) -> str:
        return version_of(obj)


def _shows_a_second_write(metadata: Obj) -> bool:
    writes = [
        entry
        for entry in metadata.get("managedFields", ())
        if set(entry.get("fieldsV1", {}).get("f:metadata", ())) != {"f:finalizers"}
        or len(entry["fieldsV1"]) > 1
    ]
    return (
        metadata.get("generation", 1) > 1
        or len(writes) > 1
        or any(
            w.get("subresource") or w.get("time", "") > metadata["creationTimestamp"]
            for w in writes
        )
    )


TRIGGER = OnUpdate
