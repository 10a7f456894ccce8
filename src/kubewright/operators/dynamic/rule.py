"""A DynamicOperator, checked and ready to run."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cached_property
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo, available_timezones

from kubewright.engine.compile.compiler import compile_statement, parse
from kubewright.engine.compile.kinds import NeedsWatched
from kubewright.engine.compile.program import Program
from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.engine.relationships.links import is_custom
from kubewright.language.syntax.statement import Dialect, Statement
from kubewright.language.values.times import Duration
from kubewright.model.errors import KubewrightError, UnknownKind, did_you_mean
from kubewright.model.fields import EVERYTHING, IDENTITY, Fields
from kubewright.model.kinds import Catalog, Kind
from kubewright.model.objects import Obj, labels_of, name_of, namespace_of
from kubewright.model.reader import Reader, Selection, find_kind
from kubewright.model.values.selectors import Selector
from kubewright.operators.dynamic.api import (
    NEEDS_A_KIND,
    NEEDS_A_QUERY,
    ONE_WAY_TO_NAME_KINDS,
    POLICY_FIELDS,
    QUERY_FIELDS,
    RULES,
    STATEMENT_FIELDS,
    DynamicOperator,
)
from kubewright.operators.dynamic.exemptions import (
    CheckedExemption,
    check_scope,
    checked_exemptions,
)
from kubewright.operators.dynamic.problems import Problem, checking
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites
from kubewright.operators.dynamic.state.records import Records
from kubewright.operators.dynamic.triggers.base import Trigger, TriggerContext
from kubewright.operators.dynamic.triggers.registry import TRIGGERS

if TYPE_CHECKING:
    # It loads the HTTP client, which `kubewright check` does without.
    from kubewright.runtime.controller.loop import ControlLoop

REPORTED_FIELDS = Fields.of("metadata.generation", "status.conditions", "status.observedGeneration")
"""What `reportStatus` reads and writes of a watched object."""


def dialect_of(field: str) -> Dialect:
    if field in POLICY_FIELDS:
        return Dialect(field)
    return next(each.dialect for each in TRIGGERS if each.field == field)


def identity_of(namespace: str, account: str | None) -> str:
    """The user to impersonate; empty for the operator's own rights."""
    return f"system:serviceaccount:{namespace}:{account}" if account else ""


class RuleTarget:
    """What a rule watches, and as whom. This much is known even if its queries do not compile."""

    def __init__(self, resource: DynamicOperator) -> None:
        self.resource = resource
        self.spec = spec = resource.spec
        self.name = f"{resource.namespace}/{resource.name}"
        self.selector = Selector.parse(spec.selector.to_dict() if spec.selector else {})
        self.identity = identity_of(resource.namespace, spec.service_account_name)
        self.manager = f"kubewright/{self.name}"[:128]
        """The field manager of its writes that own nothing."""
        single = [] if spec.resource_kind is None else [spec.resource_kind]
        self.spellings = [each.strip() for each in spec.resource_kinds or single]
        """Of the kinds that it watches."""
        self.watches_itself = not self.spellings
        """It only has a schedule. So that it runs once for each tick, it is its own one object."""
        self.watch_identity = "" if self.watches_itself else self.identity
        self._namespace = "" if self.watches_itself else spec.namespace or ""

    def covers(self, namespace: str) -> bool:
        return not namespace or self._namespace in ("", namespace)

    def selects(self, obj: Obj) -> bool:
        return self.covers(namespace_of(obj)) and self.selector.matches(labels_of(obj))

    @cached_property
    def selector_fields(self) -> Fields:
        return Fields.of(*(("metadata", "labels", each.key) for each in self.selector.requirements))

    @cached_property
    def delete_limit(self) -> tuple[int, int] | None:
        """A count, and the seconds that it is for."""
        limit = self.spec.delete_limit
        with checking("deleteLimit.per"):
            return (limit.count, _seconds(limit.per)) if limit else None

    def max_hold(self, default: float) -> float:
        """In seconds. `prepare` reports a bad one, and until it is mended the default holds."""
        with suppress(KubewrightError):
            return _seconds(self.spec.max_hold) if self.spec.max_hold else default
        return default


@dataclass(frozen=True)
class CompiledRule:
    """One version of a rule, compiled for one of the kinds that it watches."""

    target: RuleTarget
    kind: Kind
    queries: dict[str, list[Statement]]
    """By field of the spec. A field that is not set has no entry."""
    programs: dict[Statement, Program]
    """A statement whose kind is a template has none: it is compiled for each run."""
    custom: Sequence[CustomRelationship]
    zone: tzinfo
    timeout: int
    exemptions: Sequence[CheckedExemption]

    @cached_property
    def triggers(self) -> list[type[Trigger]]:
        """Of the queries that it has, in the order in which they run."""
        present = (each for each in TRIGGERS if each.field in self.queries)
        return sorted(present, key=lambda each: each.reconciles)

    @property
    def reconciles(self) -> bool:
        return any(each.reconciles for each in self.triggers)

    @property
    def handles_deletion(self) -> bool:
        return any(each.on_deletion for each in self.triggers)

    def namespace_for(self, trigger: type[Trigger], watched: Obj) -> str:
        """That in which its query runs. Empty for all."""
        if self.kind.resource == "namespaces" and trigger.dialect is not Dialect.HANDLER:
            return name_of(watched)
        own = "" if self.target.watches_itself else namespace_of(watched)
        return own or self.target.spec.namespace or ""

    def trigger_context(
        self,
        records: Records,
        live: Callable[[], Reader],
        own_writes: OwnFinalizerWrites,
        loop: "ControlLoop | None" = None,
        show: Callable[[Obj], None] = lambda status: None,
    ) -> TriggerContext:
        spec = self.target.spec
        return TriggerContext(spec, self.zone, self.kind, records, live, own_writes, loop, show)

    @cached_property
    def waiting_queries(self) -> set[str]:
        return {field for field, query in self.queries.items() if any(s.waits for s in query)}

    @cached_property
    def warnings(self) -> list[str]:
        found = [
            f"{field}: {warning}"
            for field, statements in self.queries.items()
            for statement in statements
            for warning in statement.warnings
        ]
        handlers = (self.queries[each.field] for each in self.triggers if not each.reconciles)
        if self.target.spec.notify and not any(s.returns for query in handlers for s in query):
            found.append(
                "notify: no event handler or onSchedule has a RETURN, so nothing is posted"
            )
        spec, validations = self.target.spec, self.queries.get("validate", ())
        if spec.enforcement not in ("Warn", "Deny"):
            if any(each.needs_admission for each in validations):
                found.append("validate: oldSelf and request need the enforcement Warn or Deny")
        elif not validations:
            found.append("enforcement: there is no validate to enforce")
        return found

    def fields_for(self, query: str) -> Fields:
        """What one of its queries reads of the watched kind."""
        fields = IDENTITY
        for statement in self.queries.get(query, ()):
            program = self.programs.get(statement)
            fields |= program.fields_of(self.kind) if program else EVERYTHING
        return fields

    @cached_property
    def viewed_fields(self) -> dict[str, Fields]:
        """By query: what a run looks at of the watched object."""
        return {each: self.fields_for(each) | self.target.selector_fields for each in QUERY_FIELDS}

    @cached_property
    def kinds(self) -> set[Kind]:
        return {self.kind}.union(*(program.kinds for program in self.programs.values()))

    @property
    def matches_any_kind(self) -> bool:
        """Whether it has a node such as `()`, which a new CRD gives more to match."""
        return any(program.matches_any_kind for program in self.programs.values())

    def is_served_by(self, catalog: Catalog) -> bool:
        return all(
            (served := catalog.get(kind.resource)) and served.version == kind.version
            for kind in self.kinds
        )

    @cached_property
    def selection(self) -> Selection:
        """Labels are left to us, since leaving a watch's selector looks like being deleted."""
        fields = self.target.selector_fields | Fields.of(
            "metadata.finalizers",
            "metadata.creationTimestamp",
            "metadata.deletionGracePeriodSeconds",
        )
        for trigger in self.triggers:
            fields |= trigger.reads | self.fields_for(trigger.field)
        if any(kind.group for program in self.programs.values() for kind in program.stated_kinds):
            # To notice a loop through a controller: a Job for each Pod, say.
            fields |= Fields.of("metadata.ownerReferences")
        resource = self.target.resource
        if self.target.watches_itself:
            return Selection(self.kind, resource.namespace, resource.name, fields=fields)
        if self.target.spec.report_status:
            fields |= REPORTED_FIELDS
        namespace = self.target.spec.namespace if self.kind.namespaced else ""
        return Selection(self.kind, namespace or "", fields=fields)


def _parse_queries(target: RuleTarget) -> dict[str, list[Statement]]:
    spec, queries = target.spec.to_dict(), {}
    for field in STATEMENT_FIELDS:
        if spec.get(field):
            with checking(field):
                queries[field] = parse(spec[field], dialect_of(field))
    # The API server checks this too, but `check` and `plan` have none to ask.
    if not queries:
        raise Problem("InvalidSpec", NEEDS_A_QUERY, lasting=True)
    return queries


async def prepare(
    target: RuleTarget,
    reader: Reader,
    custom: Sequence[CustomRelationship],
    absent: list[Problem] | None = None,
) -> list[CompiledRule]:
    """For each watched kind. Raises a Problem for the first fault, those of spelling first.

    With `absent`, a kind whose CRD may be missing is noted there, as long as another is served.
    """
    spec = target.spec
    queries = _parse_queries(target)
    with checking("timeZone"):
        zone = _zone(spec.time_zone)
    for trigger in TRIGGERS:
        trigger.check(spec, zone)
    with checking("timeout"):
        timeout = _seconds(spec.timeout)
    _ = target.delete_limit
    with checking("maxHold"):
        _seconds(spec.max_hold or "1s")
    exemptions = checked_exemptions(spec.exemptions or (), zone)
    if not queries.keys().isdisjoint(POLICY_FIELDS):
        with checking("spec"):
            check_scope(spec.namespace or "", target.selector)
    compiled = []
    for kind in await _watched_kinds(target, queries, reader, absent):
        if spec.report_status and not (is_custom(kind) and kind.has_status and kind != RULES):
            message = "reportStatus needs a custom resource that has the status subresource"
            raise Problem("InvalidSpec", message, lasting=True)
        programs = {}
        for field, statements in queries.items():
            for each in statements:
                with suppress(NeedsWatched), checking(field):
                    programs[each] = await compile_statement(each, reader, custom, kind)
        compiled.append(
            CompiledRule(target, kind, queries, programs, custom, zone, timeout, exemptions)
        )
    return compiled


def kinds_used(rules: Sequence[CompiledRule]) -> set[Kind] | None:
    """None if a new CRD may give them more to match."""
    if any(each.matches_any_kind for each in rules):
        return None
    return {kind for each in rules for kind in each.kinds}


async def _watched_kinds(
    target: RuleTarget,
    queries: dict[str, list[Statement]],
    reader: Reader,
    absent: list[Problem] | None,
) -> list[Kind]:
    spec, kinds = target.spec, list[Kind]()
    if spec.resource_kinds and spec.resource_kind is not None:
        raise Problem("InvalidSpec", ONE_WAY_TO_NAME_KINDS, lasting=True)
    if target.watches_itself:
        if set(queries) != {"onSchedule"} or spec.selector:
            raise Problem("InvalidSpec", NEEDS_A_KIND, lasting=True)
        if any(each.uses_watched for each in queries["onSchedule"]):
            message = "resourceKind: there is none, and so onSchedule has no self"
            raise Problem("InvalidSpec", message, lasting=True)
        return [RULES]
    for spelling in target.spellings:
        try:
            with checking("resourceKinds" if spec.resource_kinds else "resourceKind"):
                kinds.append(await _watchable(spelling, reader))
        except Problem as problem:
            is_unknown = isinstance(problem.__cause__, UnknownKind)
            may_be_custom = (
                is_unknown and spelling and not (await reader.catalog()).is_typo(spelling)
            )
            if absent is None or not may_be_custom:
                raise
            absent.append(problem)
    if absent and not kinds:
        raise absent[0]
    return list(dict.fromkeys(kinds))


async def _watchable(spelling: str, reader: Reader) -> Kind:
    kind = await find_kind(reader, lambda catalog: catalog.resolve(spelling))
    if not kind.listable:
        raise KubewrightError(f"{kind.resource} cannot be watched")
    return kind


def _zone(name: str | None) -> tzinfo:
    if not name:
        return UTC
    known = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in known:
        raise KubewrightError(f"unknown time zone {name}{did_you_mean(name, known.values())}")
    return ZoneInfo(known[name.lower()])


def _seconds(text: str) -> int:
    length = Duration.parse(text.strip())
    if not length or length.seconds <= 0:
        raise KubewrightError(f"expected a duration such as 30s, 10m, 1h or 7d, not {text!r}")
    return math.ceil(length.seconds)
