"""What MERGE, KEEP and OVERRIDE share: for whom they write, and the keys of the ledger."""

import re
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from kubewright.model.changes import Writer
from kubewright.model.errors import Unavailable
from kubewright.model.objects import Ref
from kubewright.model.reader import Reader, find_kind
from kubewright.model.values.patches import short_digest
from kubewright.operators.dynamic.problems import Problem
from kubewright.operators.dynamic.state.records import Key, Records
from kubewright.runtime.ownership.inventory import Announce

RuleExists: TypeAlias = Callable[[str], Awaitable[bool]]
"""For a rule's `namespace/name`."""


class OwnerContext(NamedTuple):
    """What an owner needs besides its name."""

    records: Records
    writer: Writer
    live: Callable[[], Reader]
    announce: Announce
    rule_exists: RuleExists | None = None
    """None unless the rule adopts."""
    finalizer_for: Callable[[Ref], Awaitable[str | None]] | None = None
    reads_status: bool = False
    """Whether the readiness of the stated objects is wanted."""


class Owner:
    """A rule together with one watched object: the name under which `reconcile` writes."""

    def __init__(self, rule: str, watched: Key, context: OwnerContext) -> None:
        """`watched` is the object's resource, namespace and name."""
        self._rule = rule
        self.watched = watched
        self.context = context
        self.records = context.records
        self.writer = context.writer
        self.notes: dict[Ref, Problem] = {}
        """What was left alone, and why."""

    @cached_property
    def mark(self) -> str:
        return mark_of(self._rule, self.watched, self.records)

    @cached_property
    def manager(self) -> str:
        return manager_of(self.mark)

    async def record_intent(self, group: Key, key: Key, record: list[Any]) -> None:
        """Before the write, or a crash or a lost answer would leave what nobody ever prunes."""
        self.records.put(group, key, record)
        await self.records.flush()

    def leave(self, ref: Ref, message: str) -> None:
        self.notes[ref] = Problem("Conflict", message)


def mark_of(rule: str, watched: Key, records: Records) -> str:
    kind = f"{watched[0]} " * records.is_named_in_marks(watched[0])
    return f"rule {rule} for {kind}{'/'.join(filter(None, watched[1:]))}"


def rule_in(mark: str) -> str:
    """Empty if the mark is not a rule's."""
    found = re.match(r"rule (\S+/\S+) for ", mark)
    return found[1] if found else ""


def manager_of(mark: str) -> str:
    return f"kubewright/{rule_in(mark)[:90]}/{short_digest(mark)}"


def rule_behind(manager: str) -> str:
    """Empty if the field manager is no owner's, or holds only a part of its rule's name."""
    found = re.fullmatch(r"kubewright/([^/]+/[^/]+)/[0-9a-f]+", manager)
    return found[1] if found and len(found[1]) < 90 else ""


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
