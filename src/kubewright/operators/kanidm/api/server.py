"""The Kanidm kind. Its CRD and its example are generated from these classes."""

from datetime import datetime
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

import kubewright as kw
from kubewright.operators.kanidm.api.server_fields import (
    Appearance,
    Backup,
    ClaimTemplate,
    ExternalNode,
    GatewaySpec,
    IngressSpec,
    MailSender,
    Objects,
    RegionIngress,
    ReplicaGroup,
    ServiceSpec,
    Storage,
    Subdomain,
)
from kubewright.operators.kanidm.images import ImageStatus

RESTORE_IN_PROGRESS = "kanidm.kaniop.rs/restore-in-progress"
MOVE_TO_CLAIM = "kanidm.kaniop.rs/move-to-claim"

ReplicaState: TypeAlias = Literal[
    "ready", "pending", "certificateExpiring", "certificateHostInvalid"
]

_TEAM = {"matchLabels": {"team": "identity"}}
_DEFAULT_CLAIM = {"resources": {"requests": {"storage": "1Gi"}}}


class KanidmSpec(kw.Model):
    """The servers of one Kanidm domain."""

    rules = (
        kw.Rule(
            "!has(self.backup) || has(self.storage) && has(self.storage.volumeClaimTemplate)"
            " && !has(self.storage.emptyDir) && !has(self.storage.ephemeral)",
            "backup needs storage.volumeClaimTemplate, and no other storage",
        ),
        kw.Rule(
            "!has(self.backup) || self.replicaGroups.exists_one(g, g.primaryNode)",
            "backup needs exactly one of replicaGroups with primaryNode: true",
        ),
    )

    domain: Annotated[Subdomain, kw.Rule("self == oldSelf", "domain cannot be changed")] = Field(
        examples=["idm.example.com"]
    )
    """The DNS name that accounts and passkeys belong to. It cannot be changed."""
    origin: str | None = Field(default=None, examples=["https://idm.example.com"])
    """The address that people use; `https://<domain>` if left out."""
    replica_groups: list[ReplicaGroup] = Field(min_length=1, max_length=100)
    """The servers. They replicate if there is more than one."""
    external_replication_nodes: list[ExternalNode] = Field(default_factory=list, max_length=100)
    """Servers elsewhere to replicate with."""
    image: str = "kanidm/server:latest"
    """The server's image. Name a release, so that upgrades can be checked and backups restored."""
    image_pull_policy: str | None = Field(default=None, examples=["IfNotPresent"])
    """As in a container."""
    disable_upgrade_checks: bool = False
    """Rolls out any image, even one that the database may not survive."""
    log_level: Literal["trace", "debug", "info"] = "info"
    """How much the servers log."""
    port_name: str = "https"
    """The name of port 8443."""
    ldap_port_name: str | None = Field(default=None, examples=["ldaps"])
    """Turns LDAP on, and names port 3636."""
    tls_secret_name: Subdomain | None = Field(default=None, examples=["idm-tls"])
    """Your Secret with tls.crt and tls.key. If left out, the Ingress's, or else `<name>-tls`."""
    ip_family: Literal["ipv4", "ipv6"] = "ipv4"
    """Which addresses the servers listen on."""

    person_namespace_selector: kw.LabelSelector | None = Field(default=None, examples=[_TEAM])
    """The namespaces whose people are managed. Left out: only this one. Empty: all."""
    group_namespace_selector: kw.LabelSelector | None = Field(default=None, examples=[_TEAM])
    """The same for groups."""
    oauth2_client_namespace_selector: kw.LabelSelector | None = Field(
        default=None, examples=[_TEAM]
    )
    """The same for OAuth2 clients."""
    service_account_namespace_selector: kw.LabelSelector | None = Field(
        default=None, examples=[_TEAM]
    )
    """The same for service accounts."""

    storage: Storage | None = None
    backup: Backup | None = None
    service: ServiceSpec | None = None
    ingress: IngressSpec | None = None
    region_ingress: RegionIngress | None = None
    gateway: GatewaySpec | None = None
    domain_appearance: Appearance | None = None
    mail_sender: MailSender | None = None

    env: Objects | None = Field(
        default=None, examples=[[{"name": "KANIDM_DB_ARC_SIZE", "value": "2048"}]]
    )
    """More variables for the server. Those that the operator sets win."""
    volumes: Objects | None = Field(default=None, examples=[[{"name": "scratch", "emptyDir": {}}]])
    """More volumes for the pod."""
    volume_mounts: Objects | None = Field(
        default=None, examples=[[{"name": "scratch", "mountPath": "/tmp"}]]
    )
    """More mounts for the server."""
    containers: Objects | None = Field(
        default=None,
        examples=[[{"name": "kanidm", "securityContext": {"readOnlyRootFilesystem": True}}]],
    )
    """More containers. One named `kanidm` is a JSON merge patch to the server's."""
    init_containers: Objects | None = Field(
        default=None, examples=[[{"name": "prepare", "image": "busybox", "command": ["true"]}]]
    )
    """Containers that run before the server."""
    security_context: kw.JsonDict | None = Field(
        default=None, examples=[{"runAsUser": 389, "runAsGroup": 389, "fsGroup": 389}]
    )
    """As in a pod. With runAsUser, give fsGroup too, so that the server can read its key."""
    persistent_volume_claim_retention_policy: kw.JsonDict | None = Field(
        default=None, examples=[{"whenDeleted": "Retain", "whenScaled": "Retain"}]
    )
    """As in a StatefulSet."""
    min_ready_seconds: int | None = Field(default=None, ge=0, examples=[10])
    """As in a StatefulSet."""
    dns_policy: str | None = Field(default=None, examples=["ClusterFirst"])
    """As in a pod."""
    dns_config: kw.JsonDict | None = Field(
        default=None, examples=[{"options": [{"name": "ndots", "value": "2"}]}]
    )
    """As in a pod."""
    host_aliases: Objects | None = Field(
        default=None, examples=[[{"ip": "192.0.2.10", "hostnames": ["idm.other.example.com"]}]]
    )
    """As in a pod."""
    host_network: bool | None = Field(default=None, examples=[False])
    """As in a pod."""
    host_users: bool | None = Field(default=None, examples=[True])
    """As in a pod."""
    runtime_class_name: str | None = Field(default=None, examples=["gvisor"])
    """As in a pod."""
    automount_service_account_token: bool | None = Field(default=None, examples=[False])
    """As in a pod."""
    enable_service_links: bool = False
    """As in a pod."""


class ReplicaStatus(kw.Model):
    """Where one server stands in replication."""

    pod_name: str = ""
    statefulset_name: str = ""
    state: ReplicaState = "pending"


class VersionStatus(kw.Model):
    """The running release, and whether the one that the spec names may follow it."""

    image_tag: str = ""
    upgrade_check_result: Literal["passed", "failed"] | None = None
    compatibility_result: Literal["compatible", "incompatible"] | None = None


class MailSenderStatus(kw.Model):
    """What was made for the mail sender."""

    service_account_name: str | None = None
    deployment_name: str | None = None
    token_secret_name: str | None = None
    config_map_name: str | None = None
    """The same Secret as tokenSecretName."""
    token_id: str | None = None
    ready: bool = False


class BackupStatus(kw.Model):
    """How copying the backups to S3 has gone."""

    latest: str | None = None
    """The newest of the volume's backups that the bucket has."""
    last_copy_time: datetime | None = None
    """When the last copy that succeeded began."""
    failure: str | None = None
    """Why the last one failed, if it did."""
    failing_since: datetime | None = None
    last_failure_time: datetime | None = None
    store_digest: str | None = None
    """Of the settings that the last copy had. When they change, one is made at once."""


class KanidmStatus(kw.Status):
    """What the operator last saw and did."""

    replicas: int = 0
    available_replicas: int = 0
    unavailable_replicas: int = 0
    updated_replicas: int = 0
    replica_column: str | None = None
    """Available replicas, and all of them."""
    secret_name: str | None = None
    """The Secret with the passwords of admin and idm_admin."""
    replica_statuses: list[ReplicaStatus] = Field(default_factory=list)
    version: VersionStatus | None = None
    domain_appearance_image: ImageStatus | None = None
    mail_sender: MailSenderStatus | None = None
    backup: BackupStatus | None = None
    last_restore_uid: str | None = None
    """The KanidmRestore that last paused the servers."""
    domain_uuid: str | None = None
    """Under replication, the domain that a server has to hold before it gets traffic."""
    domain_source: str | None = None
    """The pod or external node whose domain that is."""


class Kanidm(
    kw.Resource[KanidmSpec, KanidmStatus],
    api="kaniop.rs/v1beta1",
    short_names=["idm"],
    categories=["kaniop"],
    columns=[
        kw.Column("Replicas", ".status.replicaColumn"),
        kw.Column("Domain", ".spec.domain"),
        kw.Column("Secret", ".status.secretName"),
        kw.Column("Age", ".metadata.creationTimestamp", "date"),
    ],
):
    """Runs the Kanidm servers of one domain."""

    @property
    def origin(self) -> str:
        return self.spec.origin or f"https://{self.spec.domain}"

    @property
    def tls_secret_name(self) -> str:
        of_ingress = self.spec.ingress.tls_secret_name if self.spec.ingress else None
        return self.spec.tls_secret_name or of_ingress or f"{self.name}-tls"

    @property
    def admin_secret_name(self) -> str:
        return f"{self.name}-admin-passwords"

    @property
    def restoring(self) -> bool:
        return RESTORE_IN_PROGRESS in self.metadata.annotations

    @property
    def moving(self) -> bool:
        return MOVE_TO_CLAIM in self.metadata.annotations

    @property
    def primary_group(self) -> ReplicaGroup | None:
        return next((each for each in self.spec.replica_groups if each.primary_node), None)

    @property
    def replicated(self) -> bool:
        first, *others = self.spec.replica_groups
        return bool(first.replicas > 1 or others or self.spec.external_replication_nodes)

    @property
    def has_writers(self) -> bool:
        """Whether any group's changes reach all the domain's servers."""
        groups = self.spec.replica_groups
        return not self.replicated or any(each.role != "read_only_replica" for each in groups)

    @property
    def claim_template(self) -> ClaimTemplate | None:
        """None only if the spec asks for databases that go with their pods."""
        storage = self.spec.storage or Storage()
        if storage.empty_dir is not None or storage.ephemeral is not None:
            return None
        return storage.volume_claim_template or ClaimTemplate(spec=_DEFAULT_CLAIM)
