"""Which rules watch, own or hold an object, what they did to it, and why they did not.

All of it is read from the API server, so it needs no running operator.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from kubewright.engine.relationships.custom_file import CustomRelationship
from kubewright.model.errors import Forbidden, KubewrightError, NotFound
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, finalizers_of, key_of, labels_of, uid_of
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.model.values.selectors import Selector
from kubewright.operators.dynamic.api import LEDGERS, RULES, DynamicOperator
from kubewright.operators.dynamic.enforcement.report_entries import SOURCE
from kubewright.operators.dynamic.enforcement.report_kinds import CLUSTER_REPORTS, REPORTS
from kubewright.operators.dynamic.ha.liveness import NO_OPERATOR, RuleState, RuleStates
from kubewright.operators.dynamic.policies.policy import template_kinds
from kubewright.operators.dynamic.rule import CompiledRule, RuleTarget, prepare
from kubewright.operators.dynamic.state.finalizers import finalizer_of
from kubewright.operators.dynamic.state.ledger import read_records
from kubewright.operators.dynamic.state.records import Records
from kubewright.operators.dynamic.why import traces
from kubewright.operators.dynamic.why.conditions import failed_conditions
from kubewright.runtime.telemetry.events import EVENTS


@dataclass
class RulePart:
    """One rule's, as sentences. They hold names, paths and the rule's text, and no values."""

    relations: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)
    """What keeps it from doing more."""


@dataclass
class Explanation:
    exists: bool
    rules: dict[str, RulePart]
    """By `namespace/name`."""
    unread: list[str]
    """The resources that the caller may not list, and so tell nothing here."""


async def explain(ref: Ref, reader: Reader, custom: Sequence[CustomRelationship]) -> Explanation:
    obj = await read_one(reader, ref)
    inquiry = _Inquiry(ref, obj, reader, custom)
    rules = {"/".join(key_of(each)): each for each in await inquiry.listed(RULES, ref.namespace)}
    for name, rule in rules.items():
        await inquiry.add_rule(name, rule)
    for name in traces.rules_that_wrote(obj) - rules.keys() if obj else ():
        if RULES.resource not in inquiry.unread:
            inquiry.parts[name].relations.append("no longer exists")
        await inquiry.add_writes(name, Records(), [])
    await inquiry.add_findings()
    parts = {name: part for name, part in sorted(inquiry.parts.items()) if part != RulePart()}
    return Explanation(bool(obj), parts, list(inquiry.unread))


class _Inquiry:
    def __init__(
        self, ref: Ref, obj: Obj | None, reader: Reader, custom: Sequence[CustomRelationship]
    ) -> None:
        self.parts: dict[str, RulePart] = defaultdict(RulePart)
        self.unread: dict[str, None] = {}
        self._ref = ref
        self._obj = obj
        self._reader = reader
        self._custom = custom
        self._states = RuleStates(reader)

    async def listed(self, kind: Kind, fallback: str = "", namespace: str = "") -> Sequence[Obj]:
        """`fallback` is the namespace to make do with, for whoever may not list in all."""
        for place in dict.fromkeys((namespace, fallback or namespace)):
            try:
                return (await self._reader.open(Selection(kind, place))).all()
            except Forbidden:
                self.unread[kind.resource] = None
            except NotFound:
                break
        return []

    async def add_rule(self, name: str, rule: Obj) -> None:
        part, obj, ref = self.parts[name], self._obj, self._ref
        target = RuleTarget(DynamicOperator.from_dict(rule | {"status": {}}))
        events = await self.listed(EVENTS, namespace=target.resource.namespace)
        own = [each for each in events if each["involvedObject"].get("uid") == uid_of(rule)]
        part.changes += traces.changes_told(rule, own, ref)
        status = rule.get("status") or {}
        failures = (e for e in status.get("recentFailures", ()) if e["object"] == str(ref))
        part.stops += (f"{each['time']} {each['reason']}: {each['message']}" for each in failures)
        if not obj:
            return
        compiled: list[CompiledRule] = []
        with suppress(KubewrightError):  # its status tells of that
            compiled = await prepare(target, self._reader, self._custom, [])
        if is_watched := await self._is_watched(target, obj):
            part.stops += _state_of(target, await self._states.of(rule))
            for each in (each for each in compiled if each.kind == ref.kind):
                part.stops += await failed_conditions(each, obj, self._reader)
        if finalizer_of(uid_of(rule)) in finalizers_of(obj):
            part.relations.append("holds it with a finalizer")
        await self.add_writes(name, await self._records(rule), compiled)
        if part.relations and not is_watched:
            state = await self._states.of(rule)
            part.stops += [state.message] * (state.reason == NO_OPERATOR)

    async def _is_watched(self, target: RuleTarget, obj: Obj) -> bool:
        catalog, kinds, part = await self._reader.catalog(), [], self.parts[target.name]
        for spelling in target.spellings:
            with suppress(KubewrightError):
                kinds.append(catalog.resolve(spelling))
        judged = [each for kind in kinds for each in template_kinds(kind, catalog)]
        if self._ref.kind not in kinds:
            if target.spec.validate_ and self._ref.kind in judged:
                part.relations += ["judges its pods"] * target.covers(self._ref.namespace)
            return False
        unmet = tuple(e for e in target.selector.requirements if not e.matches(labels_of(obj)))
        if not target.covers(self._ref.namespace):
            part.stops.append(f"it watches only the namespace {target.spec.namespace}")
        elif unmet:
            part.stops.append(f"its selector needs the label {Selector(unmet).query()}")
        else:
            part.relations.append("watches it")
        return target.selects(obj)

    async def _records(self, rule: Obj) -> Records:
        try:
            return await read_records(self._reader, uid_of(rule))
        except KubewrightError:
            self.unread[LEDGERS.resource] = None
            return Records()

    async def add_writes(self, name: str, records: Records, rules: list[CompiledRule]) -> None:
        assert self._obj
        part, catalog = self.parts[name], await self._reader.catalog()
        held = traces.holdings(name, records, self._ref, self._obj, catalog)
        part.relations += (f"{each.what}, for {each.watched}" for each in held)
        writers = dict.fromkeys(
            query
            for rule in rules
            for query, statements in rule.queries.items()
            for program in filter(None, map(rule.programs.get, statements))
            if any(each.kind == self._ref.kind for each in program.writes)
        )
        part.changes += traces.fields_written(name, self._obj, held, list(writers))
        part.changes.sort()

    async def add_findings(self) -> None:
        namespace = self._ref.namespace
        reports = await self.listed(REPORTS if namespace else CLUSTER_REPORTS, namespace=namespace)
        for result in (each for report in reports for each in report.get("results") or ()):
            about = (each.get("uid") for each in result.get("resources") or ())
            if self._obj and result.get("source") == SOURCE and uid_of(self._obj) in about:
                text = f"{result['result']} ({result['severity']}): {result['message']}"
                self.parts[result["policy"]].findings.append(text)


def _state_of(target: RuleTarget, state: RuleState) -> list[str]:
    """What keeps the whole rule from acting."""
    if target.spec.suspend or target.spec.dry_run:
        return [f"{'suspend' if target.spec.suspend else 'dryRun'} is set"]
    if state.ready is None or state.reason == NO_OPERATOR:
        return [state.message]
    return [] if state.ready else [f"it is not ready, {state.reason}: {state.message}"]
