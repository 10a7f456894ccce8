"""Changing the objects that exist, where Kubernetes forbids it or a database is at stake."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

import kubewright as kw
from kubewright.kinds import Deployment, PersistentVolumeClaim, StatefulSet
from kubewright.operators.kanidm import metrics
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server import names

T = TypeVar("T", bound=kw.Object)


async def replace(it: Kanidm, wanted: T, fixed: Callable[[T], object], cluster: kw.Cluster) -> T:
    """Applies a child that holds no data, in place of one whose `fixed` part is different."""
    existing = await cluster.get(type(wanted), wanted.name)
    if existing and existing.is_owned_by(it) and fixed(existing) != fixed(wanted):
        await _delete_to_recreate(existing, cluster)
    return await cluster.apply(wanted)


async def keep_only(
    it: Kanidm, kind: type[kw.Object], wanted: Collection[kw.Object], cluster: kw.Cluster
) -> None:
    """Prunes now. The runtime would wait for Ready, and would not know a child of Kaniop's."""
    if not await cluster.serves(kind):
        return
    kept = {each.name for each in wanted if isinstance(each, kind)}
    for each in await cluster.list(kind, labels={names.CLUSTER: it.name}):
        if each.is_owned_by(it) and each.name not in kept:
            await cluster.delete(each)


async def roll_out(it: Kanidm, wanted: StatefulSet, cluster: kw.Cluster) -> None:
    """Raises Stalled for what cannot be done without risk to the data, after doing the rest."""
    if not it.ready:
        await check_template(wanted, cluster)
    existing = await cluster.get(StatefulSet, wanted.name)
    if existing is None or existing.terminating or not existing.is_owned_by(it):
        await cluster.apply(wanted)
        return
    if existing.get("spec.replicas") < wanted.get("spec.replicas"):
        await _unless_restoring(it, cluster)
    old, new = (each.get("spec.volumeClaimTemplates") for each in (existing, wanted))
    storage_changed: kw.Stalled[None] = kw.Stalled(
        "StorageChanged",
        f"storage differs from that of StatefulSet {wanted.name}, which cannot change;"
        " undo that, or delete the StatefulSet with --cascade=orphan",
    )
    if new and not old and not (existing.get("spec.replicas") or existing.get("status.replicas")):
        await _delete_to_recreate(existing, cluster)  # with no pod, it has no database to lose
        await cluster.apply(wanted)
        return
    if bool(old) != bool(new):
        raise storage_changed
    if not old and await _is_left_running(existing, wanted, cluster):
        return

    # With all that cannot change as it is. So the rest has been accepted before any is deleted.
    kept = {key: existing["spec"].get(key) for key in ("podManagementPolicy", "serviceName")}
    kept |= {"volumeClaimTemplates": old}
    body = kw.merge_patch(wanted.to_dict(), {"spec": kept})
    body["spec"]["selector"] = selector = existing.get("spec.selector")
    body["spec"]["template"]["metadata"]["labels"] |= selector.get("matchLabels", {})
    applied = await cluster.apply(StatefulSet.from_dict(body))
    is_stated = it.spec.storage and it.spec.storage.volume_claim_template
    if old and is_stated and not _asks_the_same(old[0]["spec"], new[0]["spec"]):
        raise storage_changed
    if any(applied["spec"].get(key) != wanted["spec"][key] for key in ("selector", "serviceName")):
        if applied.get("spec.persistentVolumeClaimRetentionPolicy.whenDeleted") == "Delete":
            raise kw.Stalled(
                "CannotRecreate",
                f"StatefulSet {wanted.name} has to be made again, and its claims would go with it;"
                " set persistentVolumeClaimRetentionPolicy.whenDeleted to Retain",
            )
        await _delete_to_recreate(applied, cluster)
        await cluster.apply(wanted)


async def check_a_server_stays(it: Kanidm, cluster: kw.Cluster) -> None:
    """Raises Stalled if groups that have databases are to be replaced by ones that have none."""
    groups = it.spec.replica_groups
    kept = {names.stateful_set(it, group) for group in groups}
    leaving = [
        each.name
        for each in await cluster.list(StatefulSet, labels=names.labels(it))
        if each.name not in kept and each.get("spec.volumeClaimTemplates") and not each.terminating
    ]
    claims = [names.claim(names.pod(it, group)) for group in groups]
    if leaving and not any([await cluster.get(PersistentVolumeClaim, each) for each in claims]):
        raise kw.Stalled(
            "DatabaseLeftBehind",
            f"the new replica groups would start empty; keep the group of StatefulSet {leaving[0]},"
            " with primaryNode, until they have copied it, or delete the StatefulSet to start anew",
        )


async def check_template(wanted: StatefulSet, cluster: kw.Cluster) -> None:
    """Kubernetes 1.31 takes any template in a StatefulSet, and stops a pod that it cannot replace.

    It does check a Deployment's. Whatever else is said of one has no bearing on the servers.
    """
    spec = {key: wanted["spec"][key] for key in ("selector", "template")}
    volumes = spec["template"]["spec"]["volumes"]
    if all(each.get("name") != names.DATA_VOLUME for each in volumes):  # it is on a claim
        volumes.append({"name": names.DATA_VOLUME, "emptyDir": {}})
    try:
        await cluster.validate(Deployment(wanted.name, spec=spec))
    except kw.ApiError as error:
        _, is_invalid, faults = str(error).partition(" is invalid: ")
        if is_invalid:
            raise kw.Invalid(f"StatefulSet {wanted.name} is invalid: {faults}") from None


async def _unless_restoring(it: Kanidm, cluster: kw.Cluster) -> None:
    """A restore may have stopped the servers since this run read its Kanidm."""
    cluster.insist_on_live_reads()
    if (await cluster.need(Kanidm, it.name)).restoring:
        raise kw.Stale(f"a restore of {it.name} has begun")


async def _is_left_running(existing: StatefulSet, wanted: StatefulSet, cluster: kw.Cluster) -> bool:
    """Kaniop's pod, whose database would go with it, stays until there is a reason to restart."""
    if names.OWNER in existing.metadata.annotations:
        return False
    asked = kw.digest(wanted.to_dict())
    if existing.metadata.annotations.get(names.LEFT_AS, asked) != asked:
        return False
    await cluster.patch(existing, {"metadata": {"annotations": {names.LEFT_AS: asked}}})
    return True


def _asks_the_same(stored: Any, stated: Any, key: str = "") -> bool:
    """The server adds defaults to a claim's spec, drops empty lists, and writes 1024Mi as 1Gi."""
    if isinstance(stated, dict):
        return all(_asks_the_same((stored or {}).get(k), v, k) for k, v in stated.items())
    if key == "storage":
        return kw.Quantity.parse(str(stored)) == kw.Quantity.parse(str(stated))
    return bool(stored == stated or (stored is None and stated == []))


async def _delete_to_recreate(existing: kw.Object, cluster: kw.Cluster) -> None:
    if not existing.terminating:
        await cluster.delete(existing)
        metrics.RECREATED.labels("kanidm", existing.kind, "immutable_field").inc()
