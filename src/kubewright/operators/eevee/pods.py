"""Pieces of pod templates."""

import kubewright as kw
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import BotModule

DATA = "module-data"
NO_API_ACCESS = {"automountServiceAccountToken": False}


def data_volume(module: BotModule) -> kw.JsonDict:
    return {"name": DATA, "persistentVolumeClaim": {"claimName": names.claim(module.name)}}


def same_node(module: BotModule) -> kw.JsonDict:
    """An affinity to the pods that share its volume. With none running, any node will do."""
    term = {
        "labelSelector": {"matchLabels": {names.SHARES_VOLUME: module.name}},
        "topologyKey": "kubernetes.io/hostname",
    }
    return {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
