"""What `reconcile` owns for one watched object: the objects of MERGE and the fields of KEEP."""

from collections.abc import Callable
from typing import TypeAlias

from kubewright.model.changes import Writer
from kubewright.model.reader import Reader
from kubewright.operators.dynamic.state.kept_fields import KEEPS, KeptFields, fields_around
from kubewright.operators.dynamic.state.owned_objects import OWNS, OwnedObjects
from kubewright.operators.dynamic.state.owner import Owner, locate, namespace_key
from kubewright.operators.dynamic.state.records import Records
from kubewright.runtime.ownership.namespaces import LEFT, left_note

__all__ = ["KEEPS", "OWNS", "Announce", "Ownership", "fields_around", "locate"]

Announce: TypeAlias = Callable[[str, str], None]
"""Records an Event on the rule, from a reason and a note."""


class Ownership:
    """Lives for one run. What the run has not stated by its end is surplus."""

    def __init__(
        self,
        rule: str,
        watched: tuple[str, str],
        records: Records,
        writer: Writer,
        announce: Announce = lambda reason, note: None,
    ) -> None:
        self.owner = Owner(rule, watched, records, writer)
        self.objects = OwnedObjects(self.owner)
        self.fields = KeptFields(self.owner)
        self._announce = announce

    @property
    def has_surplus(self) -> bool:
        return bool(self.objects.surplus() or self.fields.surplus())

    async def prune(self, live: Reader) -> None:
        """Deletes the surplus objects and withdraws the surplus fields, each by recorded uid.

        The statement that made them may have read a Secret, so their values are never shown.
        """
        await self._leave_namespaces(live)
        await self.objects.prune(live)
        await self.fields.withdraw(live)
        await self._forget_empty_namespaces()

    async def _leave_namespaces(self, live: Reader) -> None:
        """Forgets the surplus in each Namespace that is no longer stated, so that it stays."""
        for namespace in self.objects.unstated_namespaces():
            objects, fields = (
                [key for key in part.surplus() if namespace_key(key) == namespace]
                for part in (self.objects, self.fields)
            )
            if (objects or fields) and await self.objects.leave_namespace(namespace, live):
                for key in set(objects) - {namespace}:
                    self.objects.forget(key)
                for key in fields:
                    self.fields.forget(key)
                self._announce(LEFT, left_note(namespace[2]))

    async def _forget_empty_namespaces(self) -> None:
        left = set(self.objects.unstated_namespaces())
        contents = [*{*self.objects.recorded()} - left, *self.fields.recorded()]
        if empty := left - set(map(namespace_key, contents)):
            await self.owner.records.flush()  # or a crash could leave contents to be pruned
            for key in empty:
                self.objects.forget(key)
