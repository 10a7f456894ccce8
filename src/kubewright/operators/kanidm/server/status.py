"""What a Kanidm's StatefulSets and pods say of it."""

from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import Any

import kubewright as kw
from kubewright.kinds import Pod, Secret, StatefulSet
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd.commands import age_of, is_ready

_FAILURE = "ReplicaFailure"
_REVISION = "controller-revision-hash"
_STARTING = ("ContainerCreating", "PodInitializing")
_TIME_TO_SCHEDULE = timedelta(minutes=1)
"""A new pod cannot be scheduled until its volume has been made."""


async def stateful_sets(it: Kanidm, cluster: kw.Cluster) -> list[StatefulSet]:
    found = [
        await cluster.get(StatefulSet, names.stateful_set(it, group))
        for group in it.spec.replica_groups
    ]
    return [each for each in found if each and each.is_owned_by(it)]


async def observe(
    it: Kanidm, pods: Collection[Pod], cluster: kw.Cluster, kept_out: Collection[str] = ()
) -> kw.Unready[Any] | None:
    """Brings the counts of `it.status` up to date, and says what is amiss with the servers.

    The pods that are `kept_out` of the Service do not count as available.
    """
    status = it.status
    sets = await stateful_sets(it, cluster)
    wanted = sum(group.replicas for group in it.spec.replica_groups)
    status.replicas, status.available_replicas, status.updated_replicas = (
        sum(each.get(f"status.{count}", 0) for each in sets)
        for count in ("replicas", "availableReplicas", "updatedReplicas")
    )
    outside = [each.name for each in pods if each.name in kept_out]
    if outside:
        serving = sum(is_ready(each) and each.name not in outside for each in pods)
        status.available_replicas = min(status.available_replicas, serving)
    status.unavailable_replicas = max(wanted - status.available_replicas, 0)
    status.replica_column = f"{status.available_replicas}/{wanted}"
    if failure := next(_failures(pods), None):
        return kw.Waiting(_FAILURE, failure)
    all_there = len(sets) == len(it.spec.replica_groups) and status.replicas == wanted
    # The run read the pods before the StatefulSets, and all that it says of them may be older.
    revisions = {each.get("status.updateRevision") for each in sets}
    current = sum(each.metadata.labels.get(_REVISION) in revisions for each in pods)
    if not (all_there and current == wanted and all(map(_is_rolled_out, sets))):
        return kw.Progressing("RollingOut", counted(it), recheck=_TIME_TO_SCHEDULE)
    if behind := [each.pod_name for each in status.replica_statuses if each.state != "ready"]:
        return kw.Progressing("Replicating", f"waiting for {behind[0]} to replicate")
    if outside:
        return kw.Progressing("Replicating", f"waiting for {outside[0]} to show the domain's data")
    return None


async def conclude(it: Kanidm, amiss: kw.Unready[Any] | None, cluster: kw.Cluster) -> None:
    """Brings the conditions of `it.status` up to date."""
    status = it.status
    initialized = await cluster.get(Secret, it.admin_secret_name) is not None
    status.secret_name = it.admin_secret_name if initialized else None
    failure = amiss.message if amiss and amiss.reason == _FAILURE else ""
    available = status.available_replicas > 0
    status.conditions = [
        _said("Available", available, "ReplicaReady", "NoReplicaReady", counted(it)),
        _said("Initialized", initialized, "AdminSecretExists", "AdminSecretMissing"),
        _said("Progressing", amiss is not None, amiss.reason if amiss else "", "RolledOut"),
        _said(_FAILURE, bool(failure), "ReplicaFailing", "NoReplicaFailing", failure),
    ]


def counted(it: Kanidm) -> str:
    return f"{it.status.replica_column} replicas are available"


def _is_rolled_out(each: StatefulSet) -> bool:
    fields = ("replicas", "availableReplicas", "updatedReplicas")
    counts = {each.get(f"status.{field}", 0) for field in fields}
    return each.observed and counts == {each["spec"]["replicas"]}


def _failures(pods: Collection[Pod]) -> Iterator[str]:
    for pod in pods:
        for kind in ("initContainerStatuses", "containerStatuses"):
            for container in pod.get(f"status.{kind}", ()):
                reason = container.get("state", {}).get("waiting", {}).get("reason")
                if reason and reason not in _STARTING:
                    yield f"container {container['name']} of {pod.name} is in {reason}"
        scheduled = pod.condition("PodScheduled")
        if scheduled and scheduled.reason == "Unschedulable" and age_of(pod) > _TIME_TO_SCHEDULE:
            yield f"{pod.name} cannot be scheduled: {scheduled.message}"


def _said(type: str, holds: bool, if_so: str, if_not: str, message: str = "") -> kw.Condition:
    reason = if_so if holds else if_not
    return kw.Condition(
        type=type, status="True" if holds else "False", reason=reason, message=message
    )
