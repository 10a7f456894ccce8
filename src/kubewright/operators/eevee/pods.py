"""Pieces of pod templates."""

from collections.abc import Mapping

import kubewright as kw
from kubewright.operators.eevee import names
from kubewright.operators.eevee.api import BotModule

DATA = "module-data"
NO_API_ACCESS = {"automountServiceAccountToken": False}


def confined(*capabilities: str) -> kw.JsonDict:
    """A container's securityContext."""
    return {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"], "add": capabilities or None},
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def from_secret(name: str, key: str) -> kw.JsonDict:
    return {"secretKeyRef": {"name": name, "key": key}}


def environment(variables: Mapping[str, str | int | kw.JsonDict]) -> list[kw.JsonDict]:
    """A dict is where a value comes from. Empty values are left out."""
    return [
        {"name": name, "valueFrom": value}
        if isinstance(value, dict)
        else {"name": name, "value": _literal(value)}
        for name, value in variables.items()
        if value != ""
    ]


def _literal(value: str | int) -> str:
    # The kubelet would replace $(S3_SECRET_KEY) with that variable's value.
    return str(value).lower() if isinstance(value, bool) else str(value).replace("$", "$$")


def data_volume(module: BotModule) -> kw.JsonDict:
    return {"name": DATA, "persistentVolumeClaim": {"claimName": names.claim(module.name)}}


def same_node(module: BotModule) -> kw.JsonDict:
    """An affinity to the pods that share its volume. With none running, any node will do."""
    term = {
        "labelSelector": {"matchLabels": {names.SHARES_VOLUME: module.name}},
        "topologyKey": "kubernetes.io/hostname",
    }
    return {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
