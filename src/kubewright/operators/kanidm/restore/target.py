"""What a restore does to the Kanidm: it locks it, and stops, empties and starts its servers."""

from typing import Self

import kubewright as kw
from kubewright.kinds import PersistentVolumeClaim, Pod, Secret, StatefulSet
from kubewright.operators.kanidm.api.restore import KanidmRestore
from kubewright.operators.kanidm.api.server import RESTORE_IN_PROGRESS, Kanidm
from kubewright.operators.kanidm.restore import jobs
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd.commands import is_ready
from kubewright.operators.kanidm.server.kanidmd.jobs import LABELS


class VolumeAttachment(kw.Object, api="storage.k8s.io/v1"): ...


class Target:
    """A method that has to wait for the cluster raises Progressing."""

    def __init__(self, kanidm: Kanidm, cluster: kw.Cluster) -> None:
        self.kanidm = kanidm
        self._cluster = cluster
        self._labels = names.labels(kanidm)
        group = kanidm.primary_group
        self.primary_set = names.stateful_set(kanidm, group) if group else ""
        self.primary_pod = f"{self.primary_set}-0"
        self.primary_claim = names.claim(self.primary_pod)

    @classmethod
    async def of(cls, it: KanidmRestore, cluster: kw.Cluster) -> Self | None:
        kanidm = await cluster.get(Kanidm, it.spec.target_ref.name)
        if kanidm is None or kanidm.terminating or kanidm.metadata.uid != it.spec.target_ref.uid:
            return None
        return cls(kanidm, cluster)

    @property
    def holder(self) -> str | None:
        """The uid of the restore that has paused it."""
        return self.kanidm.metadata.annotations.get(RESTORE_IN_PROGRESS)

    async def hand_to(self, holder: str | None) -> None:
        """Raises Stale if someone else was quicker."""
        patch = {"metadata": {"annotations": {RESTORE_IN_PROGRESS: holder}}}
        self.kanidm = await self._cluster.patch(self.kanidm, patch)

    async def stop_servers(self) -> None:
        # Under whenScaled: Delete, scaling down would delete the volume that holds the backup.
        stopped = {"replicas": 0, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Retain"}}
        sets = [
            await self._cluster.patch(each, {"spec": stopped})
            for each in await self._cluster.list(StatefulSet, labels=self._labels)
        ]
        # Until its controller has seen the change, a StatefulSet may yet make a pod.
        unseen = [s for s in sets if not s.observed]
        left = [*await self._cluster.list(Pod, labels=self._labels), *unseen]
        if left:
            raise kw.Progressing("Stopping", f"waiting for {left[0].kind} {left[0].name} to stop")

    async def wait_for_volume(self) -> None:
        """The pod of an earlier restore may outlive its Job, and still be writing."""
        for pod in await self._cluster.list(Pod, labels=LABELS):
            if not pod.finished and jobs.claim_of(pod) == self.primary_claim:
                raise kw.Progressing("Stopping", f"waiting for Pod {pod.name} to stop")
        claim = await self._cluster.need(PersistentVolumeClaim, self.primary_claim)
        volume = claim.get("spec.volumeName")
        for each in await self._cluster.list(VolumeAttachment):
            if volume and each.get("spec.source.persistentVolumeName") == volume:
                raise kw.Progressing("Stopping", f"waiting for volume {volume} to be detached")

    async def clear_replicas(self) -> None:
        """Also those of an earlier, larger size, which could bring newer data back."""
        groups = self.kanidm.spec.replica_groups
        in_use = {names.claim(pod) for group in groups for pod in names.pods(self.kanidm, group)}
        others = [
            claim
            for claim in await self._cluster.list(PersistentVolumeClaim)
            if claim.name != self.primary_claim
            and (claim.name in in_use or self._is_data_claim(claim))
        ]
        # Each server's replication key is in its database, so all have to be read again.
        certificates = self._labels | {names.SECRET_TYPE: "replica-cert"}
        for each in (*others, *await self._cluster.list(Secret, labels=certificates)):
            await self._cluster.delete(each)
        if others:
            raise kw.Progressing("Clearing", f"waiting for the claim {others[0].name} to go")

    def _is_data_claim(self, claim: PersistentVolumeClaim) -> bool:
        group = claim.metadata.labels.get(names.GROUP)
        made_by_us = self._labels.items() <= claim.metadata.labels.items()
        return made_by_us and claim.name.startswith(names.claim(f"{self.kanidm.name}-{group}-"))

    async def start_primary(self) -> None:
        primary = await self._cluster.need(StatefulSet, self.primary_set)
        await self._cluster.patch(primary, {"spec": {"replicas": 1}})
        pod = await self._cluster.get(Pod, self.primary_pod)
        if not (pod and is_ready(pod)):
            raise kw.Progressing("Starting", f"waiting for Pod {self.primary_pod} to be ready")

    def wait_until_serving(self) -> None:
        """The Kanidm's own reconciler starts the other servers, and introduces them again."""
        for type, wanted in (("Available", "True"), ("Progressing", "False")):
            said = self.kanidm.status.condition(type)
            if said is None or said.status != wanted:
                raise kw.Progressing("Starting", f"waiting for the servers of {self.kanidm.name}")
