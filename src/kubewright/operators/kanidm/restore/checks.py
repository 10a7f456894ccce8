"""What must hold before a restore touches anything."""

import kubewright as kw
from kubewright.kinds import PersistentVolumeClaim, StatefulSet
from kubewright.operators.kanidm.api.restore import KanidmRestore
from kubewright.operators.kanidm.restore.jobs import LONGEST_NAME
from kubewright.operators.kanidm.restore.target import Target
from kubewright.operators.kanidm.server.kanidmd.releases import Reference
from kubewright.operators.kanidm.server.statefulsets.storage import WithoutClaim


async def objection_to(it: KanidmRestore, target: Target, cluster: kw.Cluster) -> str | None:
    kanidm, source, file = target.kanidm, it.spec.source, it.spec.source.file_name
    image = Reference.parse(it.spec.restore_image)
    if len(it.name) > LONGEST_NAME:
        return f"metadata.name is at most {LONGEST_NAME} characters, since it names Jobs"
    if file in ("", ".", "..") or "/" in file or "\\" in file or not file.isprintable():
        if source.s3:
            return "source.s3.fileName is the name of a backup, with no folder"
        return "source.local.fileName is the name of a file in /data/backups, with no folder"
    if it.spec.restore_image != kanidm.spec.image:
        return f"restoreImage differs from the Kanidm's spec.image, {kanidm.spec.image}"
    if image.tag in ("", "latest") and not image.digest:
        return "restoreImage needs a digest, or a tag other than latest"
    if kanidm.claim_template is None:
        return "the Kanidm needs storage.volumeClaimTemplate"
    if unsaved := await WithoutClaim.find(kanidm, cluster):
        return f"{unsaved.name} has no claim, and would lose its database; see the Kanidm's Ready"
    if kanidm.primary_group is None or not kanidm.primary_group.replicas:
        return "the Kanidm needs a replica group with primaryNode: true, and a replica in it"
    for other in await cluster.list(KanidmRestore):
        goes_first = _turn(other, target) < _turn(it, target)
        if other.spec.target_ref == it.spec.target_ref and not other.finished and goes_first:
            return f"the restore {other.name} of this Kanidm has not finished"
    if not await cluster.get(StatefulSet, target.primary_set):
        return f"there is no StatefulSet {target.primary_set}"
    claim = await cluster.get(PersistentVolumeClaim, target.primary_claim)
    if claim is None or claim.terminating:
        return f"there is no PersistentVolumeClaim {target.primary_claim}"
    return None


def _turn(restore: KanidmRestore, target: Target) -> tuple[object, ...]:
    return restore.metadata.uid != target.holder, restore.metadata.creation_timestamp, restore.name
