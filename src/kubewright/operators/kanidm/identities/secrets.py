"""The Secrets that a resource owns, and the rotation state that they carry."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import kubewright as kw
from kubewright.kinds import Secret
from kubewright.operators.kanidm.api.identities import Identity, Rotation
from kubewright.operators.kanidm.identities.values import time_in, time_text
from kubewright.operators.kanidm.server.names import OWNER

_ENABLED = "kaniop.rs/rotation-enabled"
_PERIOD = "kaniop.rs/rotation-period-days"
_ROTATED_AT = "kaniop.rs/last-rotation-time"
ROTATION_KEYS = (_ENABLED, _PERIOD, _ROTATED_AT)

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_PART = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME = re.compile(rf"(?=.{{1,253}}$){_PART}(\.{_PART})*")


class Secrets:
    """Raises Stale if one changes during the pass: it may have been lost, or asked to rotate."""

    def __init__(self, owner: Identity[Any, Any], manager: str, cluster: kw.Cluster) -> None:
        self._owner = owner
        self._mark = f"{manager}/{owner.namespace}/{owner.name}"
        self._cluster = cluster
        self._versions: dict[str, str | None] = {}

    def is_ours(self, secret: Secret) -> bool:
        """Those that Kaniop made have no mark yet."""
        mark = secret.metadata.annotations.get(OWNER)
        return mark == self._mark if mark else secret.is_owned_by(self._owner)

    async def find(self, name: str) -> Secret | None:
        """The Secret, if it exists and is ours."""
        secret = await self._get(name) if _NAME.fullmatch(name) else None
        return secret if secret and self.is_ours(secret) else None

    async def labelled(self, labels: Mapping[str, str]) -> list[Secret]:
        found = list(filter(self.is_ours, await self._cluster.list(Secret, labels=labels)))
        for each in found:
            self._note(each.name, each.metadata.resource_version)
        return found

    async def writable(self, name: str) -> Secret | None:
        """As it stands. Raises if it cannot be written: ask before issuing what it is to hold."""
        if not _NAME.fullmatch(name):
            raise kw.Invalid(f"a Secret cannot be named {name!r}")
        secret = await self._get(name)
        if secret and not self.is_ours(secret):
            raise kw.NameTaken(f"Secret {name} belongs to someone else")
        if secret and secret.terminating:
            raise kw.ChildTerminating(f"Secret {name} is being deleted")
        return secret

    async def write(
        self,
        name: str,
        texts: Mapping[str, str],
        labels: Mapping[str, str],
        annotations: Mapping[str, str],
    ) -> Secret:
        await self._get(name)
        secret = Secret(name, labels=labels, annotations=annotations, stringData=texts)
        secret = await self._cluster.apply(secret)
        self._versions[name] = secret.metadata.resource_version
        return secret

    async def _get(self, name: str) -> Secret | None:
        secret = await self._cluster.get(Secret, name)
        self._note(name, secret.metadata.resource_version if secret else None)
        return secret

    def _note(self, name: str, version: str | None) -> None:
        if self._versions.setdefault(name, version) != version:
            raise kw.Stale(f"Secret {name} changed after it was read")


def labels_for(managed_by: str, instance: str, more: Mapping[str, str] = {}) -> dict[str, str]:
    """A value that no label can have is left out."""
    labels = {
        "app.kubernetes.io/name": "kanidm",
        "app.kubernetes.io/instance": instance,
        "app.kubernetes.io/managed-by": managed_by,
        **more,
    }
    return {key: value for key, value in labels.items() if _LABEL_VALUE.fullmatch(value)}


def is_due(rotation: Rotation | None, secret: Secret) -> bool:
    if not (rotation and rotation.enabled):
        return False
    last = time_in(secret.metadata.annotations.get(_ROTATED_AT))
    return last is None or kw.now() - last >= timedelta(days=rotation.period_days)


def rotation_state(rotation: Rotation | None, kept: Secret | None) -> dict[str, str]:
    """Annotations for a credential that stays as in `kept`, or else is new."""
    if not (rotation and rotation.enabled):
        return {}
    last = kept.metadata.annotations.get(_ROTATED_AT, "") if kept else time_text(kw.now())
    return {_ENABLED: "true", _PERIOD: str(rotation.period_days), _ROTATED_AT: last}
