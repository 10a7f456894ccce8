"""What the four kinds share: read the entry, compare it, write what differs, and look again."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar, Generic, TypeAlias

import kubewright as kw
from kubewright.operators.kanidm.api.identities import Identity, SpecT, StatusT
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.identities.secrets import Secrets
from kubewright.operators.kanidm.identities.values import is_uuid, same_mail, short_name
from kubewright.operators.kanidm.images import ImageError
from kubewright.operators.kanidm.rest.client import Collection, KanidmClient, KanidmEntry
from kubewright.operators.kanidm.rest.session import Refused
from kubewright.operators.kanidm.settings import KanidmSettings

Write: TypeAlias = Callable[[], Awaitable[None]]
Differences: TypeAlias = dict[str, list[Write]]
"""For each condition, the writes that would make it true, in order."""

REFUSALS = (Refused, ImageError, kw.Invalid, kw.Forbidden, kw.NameTaken, kw.ChildTerminating)
"""Errors that concern one condition, and after which nothing was written."""

_FAULTS_NAMED = 5
_INFORMATIVE = ("PosixInitialized", "Valid", "Credential", "AccountPolicyEnabled")


class EntrySync(ABC, Generic[SpecT, StatusT]):
    """One pass over one resource. A refused write holds up no other, least of all a removal."""

    resource: ClassVar[type[Identity[Any, Any]]]
    manager: ClassVar[str]
    """Kaniop's, so that its finalizers and its fields are ours."""
    collection: ClassVar[Collection]
    selector: ClassVar[str]
    """The field of a Kanidm's spec that admits other namespaces."""

    def __init__(
        self,
        it: Identity[SpecT, StatusT],
        kanidm: Kanidm,
        client: KanidmClient,
        cluster: kw.Cluster,
        settings: KanidmSettings,
        peers: Callable[[], Awaitable[list[Identity[SpecT, StatusT]]]],
    ) -> None:
        """`peers` finds the other resources that are in charge of the same entry."""
        self.peers = peers
        self.it, self.spec, self.name = it, it.spec, it.server_name
        self.kanidm, self.client, self.cluster, self.settings = kanidm, client, cluster, settings
        self.status = it.status.model_copy(deep=True, update={"conditions": []})
        self.secrets = Secrets(it, self.manager, cluster)

    @abstractmethod
    async def create(self) -> None:
        """Makes the entry with no more than Kanidm insists on."""

    @abstractmethod
    async def compare(self, entry: KanidmEntry) -> Differences: ...

    @abstractmethod
    async def finish(self, entry: KanidmEntry) -> None:
        """Fills in the status, and sees to the Secrets."""

    def objection(self, entry: KanidmEntry) -> str | None:
        """Why this resource may not take charge of an entry that exists."""
        if self.name in (*entry["name"], *entry["spn"]):
            return None
        return f"{self.name} is the UUID of {entry.one('name')}, not an entry's name"

    async def leave(self) -> None:
        """The resource is going, and another one keeps the entry."""
        return

    async def run(self) -> None:
        entry = await self.client.get(self.collection, self.name)
        if entry and (objection := self.objection(entry)):
            raise kw.Stalled("NotAdoptable", objection)
        if not self.status.kanidm_ref:
            # From here on, deleting the resource deletes the entry.
            self.status.kanidm_ref = "/".join(self.it.kanidm_key)
            await self.save_status()
        with self.reporting("Exists"):
            if entry is None:
                await self.create()
                entry = await self.read()
        if entry is None:
            return
        differences = await self.compare(entry)
        faults = {type: await attempt(writes) for type, writes in differences.items()}
        if any(differences.values()):
            entry = await self.read()
            differences = await self.compare(entry)
        for type, writes in differences.items():
            fault = faults[type] or "Kanidm took the change, and still holds something else"
            self.say(type, not writes, fault if writes else "")
        await self.finish(entry)

    async def read(self) -> KanidmEntry:
        entry = await self.client.get(self.collection, self.name)
        if entry is None:
            raise kw.Waiting("EntryNotFound", f"Kanidm does not show {self.name}")
        return entry

    async def save_status(self) -> None:
        self.it = await self.cluster.save_status(self.it, self.status)

    def say(self, type: str, holds: bool, message: str = "", reason: str = "") -> None:
        reason = reason or (type if holds else f"Not{type}")
        said = kw.Condition(
            type=type, status="True" if holds else "False", reason=reason, message=message
        )
        self.status.conditions.append(said)

    @contextmanager
    def reporting(self, *types: str) -> Iterator[None]:
        """Makes conditions of how the block went."""
        fault = ""
        try:
            yield
        except REFUSALS as error:
            fault = str(error)
        for type in types:
            self.say(type, not fault, fault)

    @property
    def unmet(self) -> list[kw.Condition]:
        conditions = self.status.conditions
        return [c for c in conditions if c.status != "True" and c.type not in _INFORMATIVE]

    def set(self, attribute: str, *values: str) -> Write:
        return partial(self.client.update, self.collection, self.name, {attribute: values})

    def to_text(self, entry: KanidmEntry, attribute: str, wanted: str | None) -> list[Write]:
        """This and those below leave alone what the spec leaves out."""
        return [] if wanted in (None, entry.one(attribute)) else [self.set(attribute, wanted or "")]

    def to_mail(self, entry: KanidmEntry, wanted: list[str] | None) -> list[Write]:
        is_fine = wanted is None or same_mail(entry["mail"], wanted)
        return [] if is_fine else [self.set("mail", *wanted or ())]

    async def to_manager(self, entry: KanidmEntry, wanted: str) -> list[Write]:
        [name] = await self.names([wanted])
        is_fine = name == short_name(entry.one("entry_managed_by") or "")
        return [] if is_fine else [self.set("entry_managed_by", name)]

    def to_exactly(self, attribute: str, held: Iterable[str], wanted: Iterable[str]) -> list[Write]:
        held, wanted = set(held), set(wanted)
        place = self.collection, self.name, attribute
        writes: list[Write] = []
        if surplus := sorted(held - wanted):
            writes.append(partial(self.client.remove_values, *place, surplus))
        if missing := sorted(wanted - held):
            writes.append(partial(self._add, attribute, missing))
        return writes

    async def _add(self, attribute: str, values: Sequence[str]) -> None:
        """Kanidm refuses all for one bad value, and does not say which."""
        try:
            await self.client.add_values(self.collection, self.name, attribute, values)
        except Refused as error:
            if len(values) == 1:
                raise Refused(f"{values[0]}: {error}", error.code) from None
            if error.code == 403:
                raise
            halves = values[: len(values) // 2], values[len(values) // 2 :]
            if faults := await attempt(partial(self._add, attribute, half) for half in halves):
                raise Refused(faults, error.code) from None

    async def names(self, references: Iterable[str]) -> list[str]:
        """Short names, as which Kanidm also prints a reference that was given as a UUID."""
        names = []
        for name in map(short_name, references):
            entry = await self.client.find(name) if is_uuid(name) else None
            names.append((entry and entry.one("name")) or name)
        return names


async def attempt(writes: Iterable[Write]) -> str:
    """Tries each, and returns what was refused."""
    faults = []
    for write in writes:
        try:
            await write()
        except REFUSALS as error:
            faults += str(error).split("; ")
    return "; ".join(faults[:_FAULTS_NAMED])
