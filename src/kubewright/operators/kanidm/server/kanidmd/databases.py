"""Telling when a server's database is no longer the one that a Secret was read from."""

import kubewright as kw
from kubewright.kinds import PersistentVolumeClaim, Pod
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server import names


def is_on_claim(pod: Pod) -> bool:
    return any(
        each["name"] == names.DATA_VOLUME and "persistentVolumeClaim" in each
        for each in pod.get("spec.volumes", ())
    )


async def database_of(it: Kanidm, pod_name: str, cluster: kw.Cluster) -> str | None:
    """A mark that changes with the volume and with each restore. None while there is no volume."""
    pod = await cluster.get(Pod, pod_name)
    on_claim = is_on_claim(pod) if pod else it.claim_template is not None
    holder = await cluster.get(PersistentVolumeClaim, names.claim(pod_name)) if on_claim else pod
    if holder is None:
        return None
    return "/".join(filter(None, (holder.metadata.uid, it.status.last_restore_uid)))
