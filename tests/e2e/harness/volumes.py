"""A default StorageClass, whose volumes are folders on the node and go with their claims."""

import shutil
from pathlib import Path

_PROVISIONER = "kubewright.dev/e2e"
_FOLDER = Path("/var/lib/volumes")
_VOLUMES = "/api/v1/persistentvolumes"
_CLASS = "standard"

STORAGE_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {
        "name": _CLASS,
        "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
    },
    "provisioner": _PROVISIONER,
}


async def provision(api, node):
    """Gives each waiting claim a volume, and removes the volumes whose claims are gone."""
    for claim in await _listed(api, "/api/v1/persistentvolumeclaims", "Pending"):
        volume = _volume(claim, node)
        Path(volume["spec"]["local"]["path"]).mkdir(parents=True, exist_ok=True)
        # Whatever is refused here either exists already, or is tried again next time.
        (await api.post(_VOLUMES, json=volume)).release()
    for volume in await _listed(api, _VOLUMES, "Released"):
        if volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete":
            name = volume["metadata"]["name"]
            shutil.rmtree(_FOLDER / name, ignore_errors=True)
            (await api.delete(f"{_VOLUMES}/{name}")).release()


async def _listed(api, path, phase):
    async with api.get(path) as response:
        items = (await response.json()).get("items", [])
    return [
        each
        for each in items
        if each["status"].get("phase") == phase and each["spec"].get("storageClassName") == _CLASS
    ]


def _volume(claim, node):
    name = f"pvc-{claim['metadata']['uid']}"
    on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    return {
        "metadata": {
            "name": name,
            "annotations": {"pv.kubernetes.io/provisioned-by": _PROVISIONER},
        },
        "spec": {
            "storageClassName": _CLASS,
            "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "persistentVolumeReclaimPolicy": "Delete",
            # Unlike hostPath, `local` honours a pod's fsGroup.
            "local": {"path": str(_FOLDER / name)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
        },
    }
