"""What `reconcile` owns for one watched object: the objects of MERGE and the fields of KEEP."""

from collections.abc import Callable

from kubewright.model.changes import Writer
from kubewright.model.objects import Ref
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.state.kept_fields import KEEPS, KeptFields
from kubewright.operators.dynamic.state.owned_objects import OWNS, OwnedObjects
from kubewright.operators.dynamic.state.owner import Owner, key_for
from kubewright.operators.dynamic.state.records import Key, Records
from kubewright.runtime.cache.live import Reads
from kubewright.runtime.ownership.inventory import Announce


def groups_for(watched: Ref) -> list[Key]:
    """The ledger's groups of what is owned for one watched object."""
    return [(section, *key_for(watched)) for section in (OWNS, KEEPS)]


class Ownership:
    """Both of those, for one run. What is recorded and not stated by the run's end is surplus."""

    def __init__(
        self, rule: str, watched: Key, records: Records, writer: Writer, announce: Announce
    ) -> None:
        self.owner = Owner(rule, watched, records, writer)
        self.objects = OwnedObjects(self.owner, announce)
        self.fields = KeptFields(self.owner)

    @property
    def has_surplus(self) -> bool:
        return bool(self.objects.surplus() or self.fields.surplus())

    async def prune(self, live: Callable[[], Reader]) -> None:
        """Deletes the surplus objects and withdraws the surplus fields, each by recorded uid.

        The caller must have decided from live reads what is stated.
        """
        reads = Reads(live(), True, live)
        await self.objects.prune_surplus(reads)
        await self.fields.withdraw(reads.current, self.objects)
        await self.objects.forget_empty_namespaces(self.fields.recorded())
