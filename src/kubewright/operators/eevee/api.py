"""The five kinds of `eevee.bot/v1`. The CRDs and the SDKs are generated from these classes."""

from datetime import datetime
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

import kubewright as kw

_API = "eevee.bot/v1"
_READY = kw.Column("Ready", '.status.conditions[?(@.type=="Ready")].status')
_REASON = kw.Column("Reason", '.status.conditions[?(@.type=="Ready")].reason')
_AGE = kw.Column("Age", ".metadata.creationTimestamp", "date")

Text: TypeAlias = Annotated[str, Field(min_length=1)]
PullPolicy: TypeAlias = Literal["Always", "IfNotPresent", "Never"]
Phase: TypeAlias = Literal["Pending", "Running", "Succeeded", "Failed"]
Quantities: TypeAlias = dict[str, int | str]


class SecretReference(kw.Model):
    """A Secret in this resource's own namespace."""

    name: str | None = None
    namespace: str | None = None
    """If given, it must be this resource's own."""


class SecretKeyRef(kw.Model):
    """One value of a Secret."""

    secret: SecretReference
    key: str


class S3StoreReference(kw.Model):
    """An s3store in the same namespace."""

    name: Text


class BotModuleReference(kw.Model):
    """A botmodule in the same namespace."""

    name: Text


class BackupScheduleReference(kw.Model):
    """A backupschedule in the same namespace."""

    name: Text


class ResourceRequirements(kw.Model):
    """Requests and limits, as in Kubernetes."""

    requests: Quantities | None = None
    limits: Quantities | None = None


class DataSource(kw.Model):
    """What a new volume is filled from."""

    api_group: str | None = None
    kind: str
    name: str
    namespace: str | None = None


class PersistentVolumeClaimSpec(kw.Model):
    """The spec of a PersistentVolumeClaim, as in Kubernetes."""

    access_modes: list[str] | None = None
    """ReadWriteOnce if left out."""
    resources: ResourceRequirements | None = None
    """Requests 1Gi of storage if left out."""
    storage_class_name: str | None = None
    selector: kw.LabelSelector | None = None
    volume_name: str | None = None
    volume_mode: str | None = None
    volume_attributes_class_name: str | None = None
    data_source: DataSource | None = None
    data_source_ref: DataSource | None = None


class ExecAction(kw.Model):
    command: list[str] | None = None


class HttpHeader(kw.Model):
    name: str
    value: str


class HttpGetAction(kw.Model):
    port: int | str
    path: str | None = None
    host: str | None = None
    scheme: str | None = None
    http_headers: list[HttpHeader] | None = None


class TcpSocketAction(kw.Model):
    port: int | str
    host: str | None = None


class GrpcAction(kw.Model):
    port: int
    service: str | None = None


class Probe(kw.Model):
    """A container's probe, as in Kubernetes."""

    exec: ExecAction | None = None
    http_get: HttpGetAction | None = None
    tcp_socket: TcpSocketAction | None = None
    grpc: GrpcAction | None = None
    initial_delay_seconds: int | None = None
    period_seconds: int | None = None
    timeout_seconds: int | None = None
    success_threshold: int | None = None
    failure_threshold: int | None = None
    termination_grace_period_seconds: int | None = None


class BootstrapFromBackup(kw.Model):
    """Fills a new volume from the latest backup before the module first starts."""

    s3_store: S3StoreReference
    image: str | None = None
    """The image that restores it. The operator's own if left out."""
    image_pull_policy: PullPolicy = "IfNotPresent"


class BotModuleSpec(kw.Model):
    size: int = Field(default=1, ge=0)
    """How many pods to run."""
    image: Text = "ghcr.io/eeveebot/echo:latest"
    pull_policy: PullPolicy = "Always"
    image_pull_policy: PullPolicy | None = None
    """Overrides pullPolicy."""
    metrics: bool = False
    """Whether the module serves metrics."""
    metrics_port: int = Field(default=9000, ge=1, le=65535)
    """The port of the module's metrics and health check."""
    ipc_config: str | None = None
    """The ipcconfig that gives the module its NATS host and token."""
    module_name: str | None = Field(default=None, pattern="^[^/]*$")
    """The name that its backups are stored under. The resource's name if left out."""
    persistent_volume_claim: PersistentVolumeClaimSpec | None = None
    """Asks for a volume. The claim is made once; its spec is never changed, nor is it deleted."""
    volume_mount_path: Text = "/data"
    """Where the volume is mounted."""
    module_config: str | None = None
    """YAML, given to the module unchanged as the file at MODULE_CONFIG_PATH."""
    mount_operator_api_token: bool = False
    """Whether the module gets the URL and token of the operator's HTTP API."""
    enabled: bool = True
    """A disabled module has no Deployment, and keeps its volume."""
    env_secret: SecretReference | None = None
    """A Secret whose keys become environment variables."""
    liveness_probe: Probe | None = None
    """Replaces the default, a GET of /health on metricsPort."""
    readiness_probe: Probe | None = None
    """Replaces the default, a GET of /health on metricsPort."""
    startup_probe: Probe | None = None
    resources: ResourceRequirements | None = None
    backup_schedule: BackupScheduleReference | None = None
    """The schedule on which the volume is backed up."""
    bootstrap_from_backup: BootstrapFromBackup | None = None


class BotModuleStatus(kw.Status):
    """The conditions Ready and, with bootstrapFromBackup, Bootstrapped."""


class BotModule(
    kw.Resource[BotModuleSpec, BotModuleStatus],
    api=_API,
    kind="botmodule",
    short_names=["botmodule"],
    columns=[
        kw.Column("Image", ".spec.image"),
        _READY,
        kw.Column("Size", ".spec.size", "integer"),
        _REASON,
        _AGE,
    ],
):
    """One module of a bot: its pods, configuration and volume."""

    @property
    def module_name(self) -> str:
        return self.spec.module_name or self.name


class ManagedNatsConfig(kw.Model):
    """A NATS server that the operator runs."""

    enabled: bool
    image: Text = "docker.io/nats:latest"
    image_pull_policy: PullPolicy = "IfNotPresent"
    resources: ResourceRequirements | None = None


class NatsTokenConfig(kw.Model):
    """The token that modules give to NATS."""

    generate: bool
    """Whether to make the Secret if there is none. An existing one is never changed."""
    secret_key_ref: SecretKeyRef | None = None
    """The key `token` of the Secret `nats-token` if left out."""


class NatsConfig(kw.Model):
    managed: ManagedNatsConfig | None = None
    """Unless this is enabled, the token's Secret must name a server in its key `host`."""
    token: NatsTokenConfig | None = None


class IpcConfigSpec(kw.Model):
    nats: NatsConfig | None = None


class IpcConfigStatus(kw.Status):
    """The condition Ready."""


class IpcConfig(
    kw.Resource[IpcConfigSpec, IpcConfigStatus],
    api=_API,
    kind="ipcconfig",
    short_names=["ipcconfig"],
):
    """How modules reach each other: a NATS server and its token."""


class S3SecretKeyRef(kw.Model):
    """A credential that is kept in a Secret."""

    secret_key_ref: SecretKeyRef


class S3StoreSpec(kw.Model):
    endpoint: Text
    """The server's URL, such as https://s3.example.com."""
    access_id: S3SecretKeyRef
    """The access key ID."""
    access_key: S3SecretKeyRef
    """The secret access key."""
    bucket: Text
    prefix: str | None = None
    """The folder of the bucket that holds the backups."""
    path_style: bool = False
    """Whether the bucket goes in the URL's path, as MinIO needs, or else in its host name."""
    region: str = "us-east-1"
    signature_v2: bool = False
    """Whether to sign requests in the old way, for a server that knows no other."""
    ca_bundle: str | None = Field(default=None, max_length=100_000)
    """Certificates in PEM, to trust in place of the usual ones."""


class S3StoreStatus(kw.Status):
    last_connection_test: datetime | None = None
    """When the bucket last answered a test."""


class S3Store(
    kw.Resource[S3StoreSpec, S3StoreStatus],
    api=_API,
    kind="s3store",
    short_names=["s3store"],
    columns=[
        kw.Column("Endpoint", ".spec.endpoint"),
        kw.Column("Bucket", ".spec.bucket"),
        _READY,
        _REASON,
        _AGE,
    ],
):
    """An S3 bucket that holds backups."""


class BackupScheduleSpec(kw.Model):
    schedule: Text
    """When to back up, in cron format."""
    s3_store: S3StoreReference
    image: Text
    """An image with /usr/local/bin/backup.sh, such as the operator's own."""
    image_pull_policy: PullPolicy = "IfNotPresent"


class BackupScheduleStatus(kw.Status):
    last_backup: datetime | None = None
    """When a backup last succeeded."""
    cron_job_name: str | None = None
    """Its CronJob; the first by name if there are several."""


class BackupSchedule(
    kw.Resource[BackupScheduleSpec, BackupScheduleStatus],
    api=_API,
    kind="backupschedule",
    short_names=["backupschedule"],
    columns=[
        kw.Column("Schedule", ".spec.schedule"),
        kw.Column("S3Store", ".spec.s3Store.name"),
        _READY,
        _REASON,
        _AGE,
    ],
):
    """Backs up the volume of each botmodule that names it."""


class BackupRestoreSpec(kw.Model):
    bot_module: Annotated[
        BotModuleReference, kw.Rule("self == oldSelf", "make a new backuprestore instead")
    ]
    """The module whose volume is restored. It is stopped meanwhile."""
    s3_store: S3StoreReference
    image: Text
    """An image with /usr/local/bin/restore.sh, such as the operator's own."""
    backup_id: str | None = Field(default=None, pattern="^[^/]*$")
    """The backup's UUID. The latest backup if left out."""
    clean_restore: bool = False
    """Whether to remove the files that the backup does not have."""
    image_pull_policy: PullPolicy = "IfNotPresent"


class BackupRestoreStatus(kw.Status):
    phase: Phase | None = None
    job_name: str | None = None
    """Its Job, once there is one."""
    restored_backup_id: str | None = None
    """The backup that was chosen."""


class BackupRestore(
    kw.Resource[BackupRestoreSpec, BackupRestoreStatus],
    api=_API,
    kind="backuprestore",
    short_names=["backuprestore"],
    columns=[kw.Column("Module", ".spec.botModule.name"), _READY, _REASON, _AGE],
):
    """Restores a module's volume from a backup, once."""


RESOURCES: tuple[type[kw.Resource[Any, Any]], ...] = (
    BotModule,
    IpcConfig,
    S3Store,
    BackupSchedule,
    BackupRestore,
)


def manifests(pascal_case: bool) -> list[kw.JsonDict]:
    """The five CRDs, with kinds such as `botmodule`, or else `BotModule`."""
    crds = [each.crd() for each in RESOURCES]
    if pascal_case:
        for each, crd in zip(RESOURCES, crds, strict=True):
            crd["spec"]["names"] |= {"kind": each.__name__, "listKind": f"{each.__name__}List"}
    return crds
