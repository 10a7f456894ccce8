"""The objects that one owner has made: bringing each to what is stated, and pruning the rest.

An owner is a reconciler's object, or a rule together with one watched object. The steps and their
safeguards are the same for both, and are here. Only the record of what is owned differs: a rule
has a ledger, and a reconciler has the annotations on its children.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TypeAlias

from msgspec.structs import replace

from kubewright.model.changes import Apply, Writer, Written
from kubewright.model.fields import EVERYTHING, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, is_terminating
from kubewright.model.reader import Reader, Selection, Table
from kubewright.runtime.cache.live import Reads
from kubewright.runtime.ownership.marks import check_prune_policy
from kubewright.runtime.ownership.namespaces import StatedNamespaces, is_namespace
from kubewright.runtime.ownership.repair import Repair

Announce: TypeAlias = Callable[[str, str], None]
"""Records an Event on the owner, from a reason and a note."""


def is_job(kind: Kind) -> bool:
    return kind.resource == "jobs.batch"


def _as_ended(change: Apply, result: str) -> Obj:
    count = "succeeded" if result == "Complete" else "failed"
    status = {"conditions": [{"type": result, "status": "True"}], count: 1}
    place = {"namespace": change.ref.namespace, "name": change.ref.name}
    return change.body | {"metadata": change.body["metadata"] | place, "status": status}


class Inventory(ABC):
    """Lives for one run. A subclass reads and keeps the record."""

    def __init__(self, writer: Writer, announce: Announce) -> None:
        self.namespaces = StatedNamespaces()
        self.ended_jobs: dict[Ref, Obj] = {}
        """Stated Jobs that have ended and gone, each as it would look if it were still there."""
        self._writer = writer
        self._announce = announce
        self._left: dict[str, bool] = {}

    async def ensure(self, change: Apply, reads: Reads, irreplaceable: str = "") -> Written:
        """Makes or repairs one stated object. One that is settled or terminating gets no write.

        `change.before` is the version to write over, or None for the current one.
        `irreplaceable` is the owner's reason, if it has one, why the object must not be deleted
        and made again. Raises NameTaken if the object is someone else's.
        """
        ref, fields = change.ref, self._compared_fields(change)
        with self.namespaces.stating(ref):
            check_prune_policy(change.body)
            table = await reads.current.open(Selection.one(ref, fields))
            found = table.all()  # in any case, so that a change to it causes a run
            live = change.before or (found[0] if found else None)
            change = replace(change, before=live)
            if live:
                await self._check_ownership(ref, live)
                self.namespaces.own(ref)
            result = await self._job_result(change) if is_job(ref.kind) else ""
            if result and (not live or is_terminating(live)):
                self.ended_jobs[ref] = _as_ended(change, result)
                return Written(change, "unchanged", self.ended_jobs[ref])
            if live and (is_terminating(live) or await self._is_settled(change, live, reads)):
                return Written(change, "unchanged", live)
            is_whole = fields == EVERYTHING
            repair = Repair(change, self._writer, reads, irreplaceable, is_whole=is_whole)
            return await self._repair(repair, table)

    async def prune(self, surplus: Iterable[Ref], reads: Reads) -> None:
        """Deletes these objects, unless they may not be pruned or are in a Namespace that is left.

        "No longer stated" may be a cache's lag, so the run must have decided on live reads.
        """
        reads.insist_on_live()
        live = reads.current
        for ref in surplus:
            if await self.is_left(ref, live):
                await self._disown(ref)
            else:
                await self._delete(ref, live)

    async def is_left(self, ref: Ref, live: Reader) -> bool:
        """Whether it is, or is in, an owned Namespace that is no longer stated and so stays."""
        name = ref.name if is_namespace(ref) else ref.namespace
        if name not in self._left:
            self._left[name] = await self._leave_namespace(name, live)
            if self._left[name]:
                note = "is no longer stated. It stays, with all that was put in it"
                self._announce(
                    "NamespaceLeft", f"Namespace {name} {note}, until someone deletes it"
                )
        return self._left[name]

    def _compared_fields(self, change: Apply) -> Fields:
        """What `_check_ownership` and `_is_settled` look at."""
        return EVERYTHING

    @abstractmethod
    async def _check_ownership(self, ref: Ref, live: Obj) -> None:
        """Raises NameTaken unless the owner may write this object."""

    @abstractmethod
    async def _job_result(self, change: Apply) -> str:
        """How the Job ended that was made from this very body; empty if none has."""

    @abstractmethod
    async def _is_settled(self, change: Apply, live: Obj, reads: Reads) -> bool:
        """Whether this body was the last to be applied, and the object has not drifted since."""

    @abstractmethod
    async def _repair(self, repair: Repair, table: Table) -> Written:
        """Runs the repair, and records its result. `table` is where the object was read."""

    @abstractmethod
    async def _leave_namespace(self, name: str, live: Reader) -> bool:
        """Whether the Namespace is owned and no longer stated, and yet stays."""

    @abstractmethod
    async def _disown(self, ref: Ref) -> None:
        """Takes the object out of the record, and leaves it in the cluster."""

    @abstractmethod
    async def _delete(self, ref: Ref, live: Reader) -> None:
        """Deletes the recorded object, and never another that has its name by now."""
