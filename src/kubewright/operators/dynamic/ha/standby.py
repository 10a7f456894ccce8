"""What a standby does for a rule: it opens the watches that a leader would, and writes nothing."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import structlog

from kubewright.engine.compile.program import KindWrite, Program
from kubewright.model.errors import Forbidden
from kubewright.model.fields import Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, name_of, namespace_of
from kubewright.model.reader import BY_KEY, Selection
from kubewright.model.readiness import READINESS_FIELDS
from kubewright.model.schema.types import ANY
from kubewright.operators.dynamic.api import DynamicOperator
from kubewright.operators.dynamic.ha.missed_events import MissedEvents
from kubewright.operators.dynamic.installation import check_installation
from kubewright.operators.dynamic.rule import CompiledRule, RuleTarget, prepare
from kubewright.operators.dynamic.settings import Settings
from kubewright.operators.dynamic.state.finalizers import HELD_FIELDS
from kubewright.operators.dynamic.state.kept_fields import fields_around
from kubewright.operators.dynamic.triggers.reconcile import Reconcile
from kubewright.runtime.cache.caches import Caches, Subscription, Tracker
from kubewright.runtime.cache.tracking import Transition
from kubewright.runtime.ownership.inventory import is_job

log = structlog.get_logger()

_REMEMBERED_LEASES = 4
"""How many lease durations a standby remembers objects that came and went."""
_STATED = ("labels", "annotations", "ownerReferences")


class _Read(NamedTuple):
    """A watch that the rule's runs would open."""

    kind: Kind
    fields: Fields
    namespace: str | None = None
    """None for each namespace in which the rule runs."""
    name: str | None = None
    as_operator: bool = False


class StandbyCache:
    """Keeps the watches of one rule open, so that a takeover needs no list.

    `again` is called when `warm` should be called again.
    """

    def __init__(self, caches: Caches, settings: Settings, again: Callable[[], None]) -> None:
        self._caches = caches
        self._settings = settings
        self._again = again
        self._tracker = Tracker(again)
        self._watches: dict[Kind, Subscription] = {}
        self._history: MissedEvents | None = None
        self._generation = 0

    async def warm(self, resource: Obj) -> None:
        self._tracker.clear()
        if (generation := resource["metadata"]["generation"]) != self._generation:
            self.close()
            self._generation = generation
        caches, settings = self._caches, self._settings
        await check_installation(caches.reader("", self._tracker), policy=settings.require_policy)
        target = RuleTarget(DynamicOperator.from_dict(resource | {"status": {}}))
        rules = await prepare(target, caches.reader(target.identity), settings.relationships, [])
        if target.spec.suspend or not rules[0].triggers:
            return
        warming = asyncio.gather(*map(self._warm_kind, rules), return_exceptions=True)
        for failure in filter(None, await warming):
            raise failure
        log.info("warm", rule=target.name)

    async def _warm_kind(self, rule: CompiledRule) -> None:
        caches, target = self._caches, rule.target
        namespaces = await self._follow(rule)
        reads = [*_matched(rule), *_finalized(rule), *await self._merged(rule)]
        for kind, fields, namespace, name, as_operator in reads:
            reader = caches.reader("" if as_operator else target.identity, self._tracker)
            places = namespaces if namespace is None else [namespace]
            for place in places if kind.namespaced else [""]:
                with suppress(Forbidden):  # the leader says so, if a run ever needs it
                    table = await reader.open(Selection(kind, place, name, fields=fields))
                    table.find(BY_KEY, ("", ""))  # keeps the watch open, and no change wakes it

    def missed(self, resource: Obj, since: float) -> Iterator[Transition]:
        if self._history and resource["metadata"]["generation"] == self._generation:
            yield from self._history.missed(since)

    def close(self) -> None:
        """The watches stay open for a few minutes more, which is how a new leader finds them."""
        self._tracker.clear()
        while self._watches:
            self._watches.popitem()[1].close()
        self._history = None

    async def _follow(self, rule: CompiledRule) -> list[str]:
        """Watches the rule's kind, and returns the namespaces in which its queries now run."""
        target, namespaces = rule.target, set[str]()
        seconds = _REMEMBERED_LEASES * self._settings.election.lease_duration
        history = self._history = self._history or MissedEvents(target.selects, seconds)
        synced = False

        def saw(old: Obj | None, new: Obj | None, listed: bool) -> None:
            if not all(each.reconciles for each in rule.triggers):
                history.saw(old, new, listed)
            if new and target.selects(new):
                own = name_of(new) if rule.kind.resource == "namespaces" else namespace_of(new)
                if (namespace := own or target.spec.namespace or "") not in namespaces:
                    namespaces.add(namespace)
                    if synced:
                        self._again()

        watch = await self._caches.subscribe(
            rule.selection, saw, lambda _: self._again(), target.watch_identity
        )
        if rule.kind in self._watches:  # only now, so that the history has no hole
            self._watches[rule.kind].close()
        self._watches[rule.kind], synced = watch, True
        return sorted(namespaces)

    async def _merged(self, rule: CompiledRule) -> list[_Read]:
        """MERGE compares what it states with what is there, and `reconcile` looks before CREATE."""
        reads = []
        for field, (verb, kind, _) in _writes(rule):
            if verb == "MERGE":
                schema = await self._caches.reader(rule.target.identity).schema(kind) or ANY
                tops = [(top,) for top in schema.fields if top not in ("metadata", "status")]
                fields = Fields.of(*tops, *(("metadata", k) for k in _STATED))
                reads_status = rule.target.spec.report_status or is_job(kind)
                reads.append(_Read(kind, fields | READINESS_FIELDS if reads_status else fields))
            elif verb == "CREATE" and field == Reconcile.field:
                reads.append(_Read(kind, Fields.of()))
        return reads


def _writes(rule: CompiledRule) -> Iterator[tuple[str, KindWrite]]:
    for field, statements in rule.queries.items():
        for program in filter(None, map(rule.programs.get, statements)):
            yield from ((field, write) for write in program.writes)


def _matched(rule: CompiledRule) -> Iterator[_Read]:
    for program in rule.programs.values():
        if rule.kind in program.fields:
            yield _Read(rule.kind, _fields_of(program, rule.kind), rule.selection.namespace)
        for read in program.reads:
            yield _Read(read.kind, _fields_of(program, read.kind), read.namespace, read.name)


def _fields_of(program: Program, kind: Kind) -> Fields:
    fields = program.fields_of(kind)
    if any(write.verb in ("KEEP", "OVERRIDE") for write in program.writes):
        return fields | fields_around([path for path in fields.paths() if path])
    return fields


def _finalized(rule: CompiledRule) -> Iterator[_Read]:
    """Where the rule's finalizer goes, the operator itself watches in order to release it."""
    target = rule.target
    kinds = [write.kind for _, write in _writes(rule) if write.verb == "CREATE"]
    kinds += [rule.kind] if rule.handles_deletion else []
    for kind in () if target.spec.dry_run else kinds:
        fields = HELD_FIELDS | target.selector_fields
        yield _Read(kind, fields, target.spec.namespace or "", as_operator=True)
