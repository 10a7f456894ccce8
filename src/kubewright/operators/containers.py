"""Pieces of a container's spec."""

from collections.abc import Mapping
from typing import TypeAlias

import kubewright as kw

Variables: TypeAlias = Mapping[str, str | int | kw.JsonDict]
"""A dict is where a value comes from."""


def confined(*capabilities: str) -> kw.JsonDict:
    """A container's securityContext."""
    return {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"], "add": capabilities or None},
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def from_secret(name: str, key: str) -> kw.JsonDict:
    return {"secretKeyRef": {"name": name, "key": key}}


def environment(variables: Variables) -> list[kw.JsonDict]:
    """Empty values are left out."""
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
