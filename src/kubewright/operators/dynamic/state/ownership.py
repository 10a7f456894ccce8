"""What `reconcile` owns for one watched object, through MERGE, KEEP and OVERRIDE."""

from kubewright.model.objects import Ref
from kubewright.operators.dynamic.state.kept_conditions import CONDITIONS, KeptConditions
from kubewright.operators.dynamic.state.kept_fields import KEEPS, KeptFields
from kubewright.operators.dynamic.state.overridden_fields import OVERRIDES, OverriddenFields
from kubewright.operators.dynamic.state.owned_objects import OWNS, OwnedObjects
from kubewright.operators.dynamic.state.owner import Owner, key_for
from kubewright.operators.dynamic.state.records import Key
from kubewright.runtime.cache.live import Reads

SECTIONS = (OWNS, KEEPS, CONDITIONS, OVERRIDES)
"""The first parts of the ledger's groups of what is owned."""


def groups_for(watched: Ref) -> list[Key]:
    """Those groups, for one watched object."""
    return [(section, *key_for(watched)) for section in SECTIONS]


class Ownership:
    """For one run. What is recorded and not stated by the run's end is surplus."""

    def __init__(self, owner: Owner) -> None:
        self.owner = owner
        self.objects = OwnedObjects(owner)
        self.fields = KeptFields(owner)
        self.conditions = KeptConditions(owner)
        self.overrides = OverriddenFields(owner)

    @property
    def has_surplus(self) -> bool:
        parts = (self.objects, self.fields, self.conditions, self.overrides)
        return any(each.surplus() for each in parts)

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
