"""What MERGE and KEEP share: the rule and watched object for which they write, and ledger keys."""

from typing import Any

from kubewright.model.changes import Writer
from kubewright.model.errors import Unavailable
from kubewright.model.objects import (
    Ref,
)
from kubewright.model.reader import Reader, find_kind
from kubewright.model.values.patches import digest
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.state.records import Key, Records

DIGITS = 16
"""The length of a digest in the ledger."""


class Owner:
    """A rule together with one watched object: the name under which MERGE and KEEP write."""

    def __init__(self, rule: str, watched: Key, records: Records, writer: Writer) -> None:
        """`watched` is the object's resource, namespace and name."""
        self.mark = f"rule {rule} for {'/'.join(filter(None, watched[1:]))}"
        self.manager = f"kubewright/{rule[:90]}/{short(self.mark)}"
        self.watched = watched
        self.records = records
        self.writer = writer
        self.notes: dict[Ref, Problem] = {}
        """What was left alone, and why."""

    async def record_intent(self, group: Key, key: Key, record: list[Any]) -> None:
        """Before the write, or a crash or a lost answer would leave what nobody ever prunes."""
        self.records.put(group, key, record)
        await self.records.flush()

    def leave(self, ref: Ref, message: str) -> None:
        self.notes[ref] = Problem("Conflict", message)


def short(value: Any) -> str:
    return digest(value)[:DIGITS]


def key_for(ref: Ref) -> Key:
    return ref.kind.resource, ref.namespace, ref.name


def namespace_key(key: Key) -> Key:
    """The key of the Namespace that an object is in, or that it is."""
    return key if key[0] == "namespaces" else ("namespaces", "", key[1])


async def locate(key: Key, reader: Reader) -> Ref | None:
    """None if the cluster no longer has the kind, and so none of its objects."""
    resource, namespace, name = key
    if kind := await find_kind(reader, lambda catalog: catalog.get(resource)):
        return Ref(kind, namespace, name)
    catalog = await reader.catalog()
    if any(group.partition("/")[0] == resource.partition(".")[2] for group in catalog.unavailable):
        raise Unavailable(f"the API of {resource} does not answer")
    return None
