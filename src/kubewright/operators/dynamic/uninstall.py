"""Letting go of everything, for when the operator is being uninstalled.

Rules and ledgers stay, so an operator that is installed later carries on from here.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from kubewright.model.changes import Delete
from kubewright.model.errors import KubewrightError, NotFound, Stale
from kubewright.model.fields import IDENTITY, Fields
from kubewright.model.kinds import Kind
from kubewright.model.objects import Obj, Ref, labels_of, uid_of
from kubewright.model.reader import Reader, Selection, read_one
from kubewright.model.values.selectors import Requirement, Selector
from kubewright.operators.dynamic.api import LEDGERS, RULES
from kubewright.operators.dynamic.ha.liveness import UNINSTALLED
from kubewright.operators.dynamic.ha.shards import holder_of, shard_of
from kubewright.operators.dynamic.installation import GENERATED_KINDS, WEBHOOK_KINDS, WEBHOOKS_LABEL
from kubewright.operators.dynamic.rule import identity_of
from kubewright.operators.dynamic.state.finalizers import (
    RULE_FINALIZER,
    UPSTREAM_FINALIZER,
    ReadersAndWriters,
    Releaser,
)
from kubewright.operators.dynamic.state.ledger import RULE_LABEL, read_records
from kubewright.operators.dynamic.state.own_writes import OwnFinalizerWrites
from kubewright.operators.dynamic.state.records import Records
from kubewright.runtime.controller.finalizers import release_object
from kubewright.runtime.controller.outcomes import Waiting
from kubewright.runtime.controller.status import status_after, write_status

_RULE_FIELDS = Fields.of(
    *(("metadata", key) for key in ("finalizers", "generation", "labels")),
    "spec.serviceAccountName",
    "status",
)


async def disarm(
    cluster: ReadersAndWriters,
    shard: str | None = None,
    kinds: Iterable[Kind] = (*WEBHOOK_KINDS.values(), *GENERATED_KINDS),
) -> int:
    """Deletes the webhook configurations and generated policies, or one shard's. Counts them."""
    labelled = Requirement(WEBHOOKS_LABEL, "In" if shard else "Exists", (shard,) if shard else ())
    deleted = 0
    for kind in kinds:
        selection = Selection(kind, labels=Selector((labelled,)), fields=IDENTITY)
        for listed in (await cluster.live().open(selection)).all():
            ref = Ref.to(kind, listed)
            while stored := await read_one(cluster.live(), ref, IDENTITY):
                with suppress(Stale):
                    await cluster.writer().write(Delete(ref=ref, before=stored))
                    break
            deleted += 1
    return deleted


async def release_everything(
    cluster: ReadersAndWriters,
    *,
    shard: str | None = None,
    known: Mapping[str, Records] | None = None,
) -> None:
    """Takes our finalizers off every rule, or a shard's, and off what each holds or created.

    No operator may be running those rules. `known` has ledgers by rule uid, from the memory of an
    operator that has just stopped, since the RuleLedger CRD may have been deleted with it.
    One rule's failure does not stop the others, and all are raised together at the end.
    """
    known = known or {}
    rules = {uid_of(rule): rule for rule in await _all(cluster.live(), RULES, _RULE_FIELDS)}
    chunks = await _all(cluster.live(), LEDGERS, Fields.of("metadata.labels", "spec.rule"))
    names = {uid: uid for uid in known}  # also of rules that are gone
    names |= {labels_of(chunk).get(RULE_LABEL, ""): chunk["spec"]["rule"] for chunk in chunks}
    for uid, rule in list(rules.items()):
        if shard and (holder_of(rule) or shard_of(rule)) != shard:
            names.pop(uid, None)
            del rules[uid]
    failures = []
    for uid, name in names.items():
        try:
            await release_objects(cluster, uid, rules.get(uid), known.get(uid))
        except KubewrightError as error:
            failures.append(f"what the rule {name} holds: {error}")
    for rule in rules.values():
        try:
            with suppress(NotFound):  # its CRD has gone
                await _release_rule(rule, cluster)
        except KubewrightError as error:
            failures.append(f"{Ref.to(RULES, rule)}: {error}")
    if failures:
        raise KubewrightError("\n  ".join(["could not release every finalizer", *failures]))


async def release_objects(
    cluster: ReadersAndWriters,
    uid: str,
    rule: Obj | None,
    records: Records | None,
) -> None:
    """Takes one rule's finalizer off what it holds or created. It reads a ledger not given."""
    if records is None:
        try:
            records = await read_records(cluster.live(), uid)
        except NotFound:
            return
    releaser = Releaser(uid, records, cluster, OwnFinalizerWrites())
    if rule:
        account = rule["spec"].get("serviceAccountName")
        releaser.identity = identity_of(rule["metadata"]["namespace"], account)
    await releaser.release_all()


async def _all(reader: Reader, kind: Kind, fields: Fields) -> Sequence[Obj]:
    try:
        return (await reader.open(Selection(kind, fields=fields))).all()
    except NotFound:
        return []


async def _release_rule(rule: Obj, cluster: ReadersAndWriters) -> None:
    """Leaves no shard's claim on it, since the next installation may have other shards."""
    writer, is_ours = cluster.writer(), (RULE_FINALIZER, UPSTREAM_FINALIZER).__contains__
    left = await release_object(cluster.live, writer, RULES, rule, is_ours)
    if left and (before := left.get("status")):
        message = "the operator was removed; the rule carries on once it is installed again"
        said = status_after(Waiting(UNINSTALLED, message), before, rule["metadata"]["generation"])
        status = before | {"activeWatchers": 0, "conditions": said["conditions"]}
        status.pop("shard", None)
        with suppress(Stale):  # it has gone
            await write_status(writer, RULES, left, status)
