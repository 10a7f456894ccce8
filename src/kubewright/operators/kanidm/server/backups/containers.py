"""Containers that run this package's programs, from Kubewright's own image."""

from dataclasses import dataclass
from typing import Self

import kubewright as kw
from kubewright.kinds import Secret
from kubewright.operators.containers import confined, environment, from_secret
from kubewright.operators.kanidm.api.server_fields import BackupStore
from kubewright.operators.kanidm.server.kanidmd.commands import server_in
from kubewright.operators.kanidm.settings import KanidmSettings
from kubewright.operators.s3.variables import store_variables


@dataclass(frozen=True)
class StoreAccess:
    store: BackupStore
    domain: str
    image: str
    digest: str
    """Changes with anything that could make another try end differently."""

    @classmethod
    async def to(
        cls, store: BackupStore, domain: str, cluster: kw.Cluster, settings: KanidmSettings
    ) -> Self:
        """Raises Unready if a pod could not start."""
        image = store.image or settings.image
        if not image:
            why = "the S3 store names no image, and the operator has no KUBEWRIGHT_IMAGE"
            raise kw.Stalled("ImageUnknown", why)
        source = store.credentials_secret
        secret = await cluster.need(Secret, source.name)
        for key in (source.access_key_id_key, source.secret_access_key_key):
            if not secret.text(key):
                raise kw.Waiting("SecretKeyNotFound", f"Secret {source.name} needs the key {key}")
        version = secret.metadata.resource_version
        return cls(store, domain, image, kw.digest([store.to_dict(), image, version]))

    def container(self, program: str, servers_pod: kw.JsonDict, **variables: str) -> kw.JsonDict:
        """It runs as the server's user, whose files these are, and still needs mounts."""
        source = self.store.credentials_secret
        keys = (source.access_key_id_key, source.secret_access_key_key)
        shared = store_variables(self.store, *(from_secret(source.name, key) for key in keys))
        return {
            "name": program,
            "image": self.image,
            "imagePullPolicy": "IfNotPresent",
            "command": ["python", "-P", "-m", __package__, program],
            "env": environment(shared | {"BACKUP_DOMAIN": self.domain} | variables),
            "resources": self.store.resources,
            "securityContext": confined() | _user_of(servers_pod),
        }


def _user_of(servers_pod: kw.JsonDict) -> kw.JsonDict:
    """Kanidm's image runs as root, and ours does not."""
    stated = (servers_pod.get("securityContext") or {}) | (
        server_in(servers_pod["containers"]).get("securityContext") or {}
    )
    user = {key: stated.get(key) for key in ("runAsUser", "runAsGroup", "runAsNonRoot")}
    return user if user["runAsUser"] or user["runAsNonRoot"] else user | {"runAsUser": 0}
