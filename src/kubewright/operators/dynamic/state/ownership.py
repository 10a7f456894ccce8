"""What `reconcile` owns for one watched object, through MERGE, KEEP and OVERRIDE."""

from functools import cached_property

from msgspec.structs import replace

from kubewright.engine.execute.intents import Keep, Override
from kubewright.model.changes import Written
from kubewright.model.errors import Stale
from kubewright.model.fields import Fields
from kubewright.model.objects import Ref, uid_of
from kubewright.model.reader import Reader, read_one
from kubewright.model.values.patches import leaves, merge_patch, nest
from kubewright.operators.dynamic.state.jobs import JOBS
from kubewright.operators.dynamic.state.kept_conditions import (
    CONDITIONS,
    PATH,
    KeptConditions,
    conditions_in,
)
from kubewright.operators.dynamic.state.kept_fields import KEEPS, KeptFields
from kubewright.operators.dynamic.state.overridden_fields import OVERRIDES, OverriddenFields
from kubewright.operators.dynamic.state.owned_objects import OWNS, OwnedObjects
from kubewright.operators.dynamic.state.owner import Owner, key_for
from kubewright.operators.dynamic.state.records import Key, Records, kind_group
from kubewright.runtime.cache.live import Reads
from kubewright.runtime.ownership.overrides import stated_fields

SECTIONS = (OWNS, KEEPS, CONDITIONS, OVERRIDES)
"""The first parts of the ledger's groups of what is owned."""


def groups_for(watched: Ref) -> list[Key]:
    """Those groups, for one watched object."""
    return [(section, *key_for(watched)) for section in SECTIONS]


def trial_records(records: Records, watched: Ref) -> Records:
    """A copy of all that a run for this object looks at, so that the run leaves no trace."""
    return records.copy([*groups_for(watched), kind_group(watched.kind), JOBS])


class Ownership:
    """For one run. What is recorded and not stated by the run's end is surplus."""

    def __init__(self, owner: Owner) -> None:
        self.owner = owner
        self.objects = OwnedObjects(owner)

    @cached_property
    def fields(self) -> KeptFields:
        return KeptFields(self.owner)

    @cached_property
    def conditions(self) -> KeptConditions:
        return KeptConditions(self.owner)

    @cached_property
    def overrides(self) -> OverriddenFields:
        return OverriddenFields(self.owner)

    async def keep(
        self, intent: Keep, read: Fields, reads: Reads, statement: object
    ) -> Written | None:
        """`read` is what the statement has read of the object."""
        written = None
        if (conditions := conditions_in(intent.fields)) is not None:
            written = await self.conditions.keep(intent, conditions, read, reads.current)
            rest = merge_patch(intent.fields, nest(PATH, None))
            if all(value == {} for _, value in leaves(rest)):
                return written
            before = (written and written.after) or intent.before
            intent = replace(intent, fields=rest, before=before)
        return await self.fields.keep(intent, read, reads, statement) or written

    async def override(self, intent: Override, read: Fields, reader: Reader) -> Written | None:
        ref, stated = intent.ref, stated_fields(intent.ref, intent.fields)
        seen = await read_one(reader, ref, read | Fields.of(*stated))
        if not seen or uid_of(seen) != uid_of(intent.before):
            raise Stale(f"{ref} changed after it was read")
        written = await self.overrides.hold(ref, seen, stated, sensitive=intent.sensitive)
        if rival := self.overrides.contested.get(ref):
            self.owner.leave(ref, rival)
        return written

    @property
    def has_surplus(self) -> bool:
        records, watched = self.owner.records, self.owner.watched
        return bool(
            self.objects.surplus()
            or ((KEEPS, *watched) in records and self.fields.surplus())
            or ((CONDITIONS, *watched) in records and self.conditions.surplus())
            or ((OVERRIDES, *watched) in records and self.overrides.surplus())
        )

    async def prune(self) -> None:
        """Deletes the surplus objects and gives up the surplus fields, each by recorded uid.

        The caller must have decided from live reads what is stated.
        """
        live = self.owner.context.live
        reads = Reads(live(), True, live)
        await self.overrides.give_back_surplus(live())  # first, so no delete limit is in its way
        await self.objects.prune_surplus(reads)
        await self.fields.withdraw(live(), self.objects)
        await self.conditions.withdraw(live())
        await self.objects.forget_empty_namespaces(self.fields.recorded())
