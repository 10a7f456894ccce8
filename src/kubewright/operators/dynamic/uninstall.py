"""Letting go of everything, for when the operator is being uninstalled.

Rules and ledgers stay, so an operator that is installed later carries on from here.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from kubewright.model.changes import Patch, Writer
from kubewright.model.errors import KubewrightError, NotFound, Stale
from kubewright.model.fields import Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, labels_of, uid_of
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.operators.dynamic.api import LEDGERS, RULES
from kubewright.operators.dynamic.ha.shards import holder_of, shard_of
from kubewright.operators.dynamic.rule import identity_of
from kubewright.operators.dynamic.state.finalizers import (
    RULE_FINALIZER,
    UPSTREAM_FINALIZER,
    Releaser,
)
from kubewright.operators.dynamic.state.ledger import RULE_LABEL, read_records
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites
from kubewright.operators.dynamic.state.records import Records
from kubewright.runtime.controller.conditions import conditions_for
from kubewright.runtime.controller.finalizers import remove_finalizers

_RULE_FIELDS = Fields.of(
    *(("metadata", key) for key in ("finalizers", "generation", "labels")),
    "spec.serviceAccountName",
    "status",
)


async def release_everything(
    live: Callable[[str], Reader],
    writer: Callable[[str], Writer],
    *,
    shard: str | None = None,
    known: Mapping[str, Records] | None = None,
) -> None:
    """Takes our finalizers off every rule, or a shard's, and off what each holds or created.

    No operator may be running those rules. `live` and `writer` take an identity, as those of
    `Caches` do. `known` has ledgers by rule uid, from the memory of an operator that has just
    stopped, since the RuleLedger CRD may have been deleted with it.
    One rule's failure does not stop the others, and all are raised together at the end.
    """
    known = known or {}
    rules = {uid_of(rule): rule for rule in await _all(live(""), RULES, _RULE_FIELDS)}
    chunks = await _all(live(""), LEDGERS, Fields.of("metadata.labels", "spec.rule"))
    names = {uid: uid for uid in known}  # also of rules that are gone
    names |= {labels_of(chunk).get(RULE_LABEL, ""): chunk["spec"]["rule"] for chunk in chunks}
    for uid, rule in list(rules.items()):
        if shard and (holder_of(rule) or shard_of(rule)) != shard:
            names.pop(uid, None)
            del rules[uid]
    failures = []
    for uid, name in names.items():
        try:
            await release_objects(live, writer, uid, rules.get(uid), known.get(uid))
        except KubewrightError as error:
            failures.append(f"what the rule {name} holds: {error}")
    for rule in rules.values():
        try:
            with suppress(NotFound):  # its CRD has gone
                await _release_rule(rule, live, writer(""))
        except KubewrightError as error:
            failures.append(f"{Ref.to(RULES, rule)}: {error}")
    if failures:
        raise KubewrightError("\n  ".join(["could not release every finalizer", *failures]))


async def release_objects(
    live: Callable[[str], Reader],
    writer: Callable[[str], Writer],
    uid: str,
    rule: Obj | None,
    records: Records | None,
) -> None:
    """Takes one rule's finalizer off what it holds or created. It reads a ledger not given."""
    if records is None:
        try:
            records = await read_records(live(""), uid)
        except NotFound:
            return
    releaser = Releaser(uid, records, live, writer, OwnFinalizerWrites())
    if rule:
        account = rule["spec"].get("serviceAccountName")
        releaser.fall_back_on(identity_of(rule["metadata"]["namespace"], account))
    await releaser.release_all()


async def _all(reader: Reader, kind: Kind, fields: Fields) -> Sequence[Obj]:
    try:
        return (await reader.open(Selection(kind, fields=fields))).all()
    except NotFound:
        return []


async def _release_rule(found: Obj, live: Callable[[str], Reader], writer: Writer) -> None:
    ref = Ref.to(RULES, found)
    rule: Obj | None = found
    while rule:
        with suppress(Stale):
            ours = [RULE_FINALIZER, UPSTREAM_FINALIZER]
            rule = await remove_finalizers(writer, RULES, rule, ours)
            if rule and rule.get("status"):
                await writer.write(Patch(ref=ref, patch=_not_running(rule), before=rule))
            return
        rule = await read_one(live(""), ref, _RULE_FIELDS)


def _not_running(rule: Obj) -> Obj:
    """With no shard's claim left, since the next installation may have other shards."""
    conditions = conditions_for(
        rule["status"].get("conditions", []),
        rule["metadata"]["generation"],
        "Reconciling",
        "Uninstalled",
        "the operator was removed; the rule carries on once it is installed again",
    )
    return {"status": {"activeWatchers": 0, "shard": None, "conditions": conditions}}
