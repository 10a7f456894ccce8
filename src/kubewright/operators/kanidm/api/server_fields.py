"""The parts of a Kanidm's spec. The CRD and the examples are generated from these classes."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

import kubewright as kw
from kubewright.operators.kanidm.images import Image

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"

Label: TypeAlias = Annotated[str, Field(max_length=63, pattern=f"^{_LABEL}$")]
Subdomain: TypeAlias = Annotated[str, Field(max_length=253, pattern=rf"^{_LABEL}(\.{_LABEL})*$")]
Text: TypeAlias = Annotated[str, Field(min_length=1)]
Port: TypeAlias = Annotated[int, Field(ge=1, le=65535)]
Objects: TypeAlias = Annotated[list[kw.JsonDict], Field(max_length=1000)]
Texts: TypeAlias = dict[str, str]
Role: TypeAlias = Literal["write_replica", "write_replica_no_ui", "read_only_replica"]
Link: TypeAlias = Literal["mutual-pull", "allow-pull", "pull"]

_LINUX = {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}
_ON_LINUX = {"weight": 1, "preference": {"matchExpressions": [_LINUX]}}
_ISSUER = {"cert-manager.io/cluster-issuer": "letsencrypt"}
_TEAM = {"team": "identity"}


class Placement(kw.Model):
    resources: kw.JsonDict | None = Field(
        default=None, examples=[{"requests": {"cpu": "100m", "memory": "128Mi"}}]
    )
    """The container's requests and limits."""
    node_selector: Texts | None = Field(default=None, examples=[{"kubernetes.io/os": "linux"}])
    """As in a pod."""
    affinity: kw.JsonDict | None = Field(
        default=None,
        examples=[
            {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [_ON_LINUX]}}
        ],
    )
    """As in a pod."""
    tolerations: Objects | None = Field(
        default=None, examples=[[{"key": "dedicated", "operator": "Exists"}]]
    )
    """As in a pod."""


class ReplicaServices(kw.Model):
    """A LoadBalancer Service for each pod, for replication with other clusters.

    The templates may hold {pod_name}, {replica_index} and {domain}.
    """

    annotations_template: Texts | None = Field(
        default=None,
        examples=[{"external-dns.alpha.kubernetes.io/hostname": "{pod_name}.{domain}"}],
    )
    """Annotations of each Service."""
    replication_hostname_template: str | None = Field(
        default=None, examples=["{pod_name}.{domain}"]
    )
    """The name at which peers reach the pod. If left out, its name inside the cluster."""
    additional_labels: Texts | None = Field(default=None, examples=[_TEAM])
    """Labels of each Service."""


class ReplicaGroup(Placement):
    """Servers that are alike. Each group is one StatefulSet."""

    name: Label = Field(examples=["default"])
    """The end of the StatefulSet's name."""
    replicas: int = Field(ge=0, examples=[1])
    """How many servers. More than one in all needs storage.volumeClaimTemplate."""
    role: Role = "write_replica"
    """Whether the servers accept writes, and whether they serve the web interface."""
    primary_node: bool = False
    """Makes the group's first pod the one that takes backups, and wins if databases diverge."""
    stateful_set_annotations: Texts | None = Field(default=None, examples=[_TEAM])
    """Annotations of the StatefulSet."""
    services: ReplicaServices | None = None
    topology_spread_constraints: Objects | None = Field(
        default=None,
        examples=[
            [
                {
                    "maxSkew": 1,
                    "topologyKey": "kubernetes.io/hostname",
                    "whenUnsatisfiable": "ScheduleAnyway",
                }
            ]
        ],
    )
    """As in a pod."""


class SecretKeySelector(kw.Model):
    """One value of a Secret in the same namespace."""

    name: str = Field(examples=["other-site-cert"])
    """The Secret."""
    key: str = Field(examples=["tls.der.b64url"])
    """The key that holds what `kanidmd show-replication-certificate` printed on that node."""
    optional: bool | None = Field(default=None, examples=[False])
    """Whether to go on without the node while the value is missing."""


class ExternalNode(kw.Model):
    """A Kanidm server that this resource does not run."""

    name: str = Field(max_length=253, examples=["other-site"])
    """What messages call it."""
    hostname: Text = Field(examples=["idm.other.example.com"])
    """Where its replication port is reached."""
    port: Port = Field(examples=[8444])
    """Its replication port."""
    certificate: SecretKeySelector
    type: Link = "mutual-pull"
    """`pull` takes its changes, `allow-pull` lets it take ours, and `mutual-pull` does both."""
    automatic_refresh: bool = False
    """Whether its database replaces ours if they diverge."""


class ClaimTemplate(kw.Model):
    """A PersistentVolumeClaim for each server."""

    metadata: kw.JsonDict | None = Field(default=None, examples=[{"labels": _TEAM}])
    """Labels and annotations of each claim."""
    spec: kw.JsonDict | None = Field(
        default=None,
        examples=[
            {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        ],
    )
    """As in a PersistentVolumeClaim. It cannot change once the servers exist."""


class Storage(kw.Model):
    """Where the database is. The first that is given is used; with none, a claim of 1Gi."""

    empty_dir: kw.JsonDict | None = Field(default=None, examples=[{"sizeLimit": "1Gi"}])
    """As in a pod's volume. The database is lost with the pod."""
    ephemeral: kw.JsonDict | None = Field(
        default=None,
        examples=[
            {
                "volumeClaimTemplate": {
                    "spec": {
                        "accessModes": ["ReadWriteOnce"],
                        "resources": {"requests": {"storage": "1Gi"}},
                    }
                }
            }
        ],
    )
    """As in a pod's volume. The database is lost with the pod."""
    volume_claim_template: ClaimTemplate | None = None


class StoreCredentials(kw.Model):
    """A Secret in the same namespace, with the store's two keys."""

    name: Text = Field(examples=["s3"])
    """The Secret."""
    access_key_id_key: Text = "AWS_ACCESS_KEY_ID"
    """The key of the access key ID."""
    secret_access_key_key: Text = "AWS_SECRET_ACCESS_KEY"
    """The key of the secret access key."""


class BackupStore(kw.Model):
    """An S3 bucket, which holds each backup as `<prefix>/<domain>/<file>`."""

    endpoint: str = Field(
        max_length=2000, pattern="^https?://", examples=["https://s3.example.com"]
    )
    """The server's URL."""
    bucket: str = Field(min_length=1, max_length=255, examples=["backups"])
    """The bucket."""
    credentials_secret: StoreCredentials
    prefix: str | None = Field(default=None, max_length=500, examples=["kanidm"])
    """A folder of the bucket. The credentials need no rights outside it."""
    region: str = Field(default="us-east-1", max_length=100)
    """As the store names it."""
    path_style: bool = False
    """Whether the bucket goes in the URL's path, as MinIO needs, or else in its host name."""
    ca_bundle: str | None = Field(default=None, max_length=100_000)
    """Certificates in PEM, to trust in place of the usual ones."""
    image: str | None = Field(default=None, max_length=1000)
    """Kubewright's image, for the Jobs that reach the store. The operator's own if left out."""
    resources: kw.JsonDict | None = Field(
        default=None, examples=[{"requests": {"cpu": "100m", "memory": "128Mi"}}]
    )
    """Those Jobs' requests and limits."""


class Backup(kw.Model):
    """Backups that the primary server writes to /data/backups on its own volume."""

    schedule: Text = Field(examples=["0 2 * * *"])
    """When, as a cron expression in UTC. Name the days of the week: to Kanidm, 1 is Sunday."""
    versions: int = Field(default=7, ge=1)
    """How many are kept on the volume."""
    s3: BackupStore | None = None


class ServiceSpec(kw.Model):
    """The Service in front of the servers that take writes."""

    type: str | None = Field(default=None, examples=["ClusterIP"])
    """As in a Service. Under replication, a ClusterIP Service is headless."""
    annotations: Texts | None = Field(default=None, examples=[_TEAM])
    """Annotations of the Service."""
    additional_labels: Texts | None = Field(default=None, examples=[_TEAM])
    """Labels of the Service."""


class _Entrance(kw.Model):
    annotations: Texts | None = Field(
        default=None, examples=[_ISSUER | {"nginx.ingress.kubernetes.io/backend-protocol": "HTTPS"}]
    )
    """Annotations of the Ingress. Its controller has to speak HTTPS to the servers."""
    ingress_class_name: str | None = Field(default=None, examples=["nginx"])
    """As in an Ingress."""


class IngressSpec(_Entrance):
    """An Ingress for the domain."""

    tls_secret_name: Subdomain | None = Field(default=None, examples=["idm-tls"])
    """The Secret with its certificate; `<name>-tls` if left out."""
    extra_tls_hosts: list[Annotated[str, Field(max_length=253)]] | None = Field(
        default=None, max_length=100, examples=[["ldap.idm.example.com"]]
    )
    """More names for the certificate."""


class RegionIngress(_Entrance):
    """A second Ingress, for `<region>.<domain>`."""

    region: Subdomain = Field(examples=["eu-west"])
    """What goes before the domain."""
    tls_secret_name: Subdomain | None = Field(default=None, examples=["idm-region-tls"])
    """The Secret with its certificate; `<name>-region-tls` if left out."""


class ParentRef(kw.Model):
    """A Gateway that the route attaches to."""

    name: str = Field(examples=["public"])
    """Its name."""
    namespace: str | None = Field(default=None, examples=["gateways"])
    """Its namespace, if that is another."""
    section_name: str | None = Field(default=None, examples=["https"])
    """One of its listeners."""
    port: Port | None = Field(default=None, examples=[443])
    """One of its ports."""
    group: str = "gateway.networking.k8s.io"
    """Its API group."""
    kind: str = "Gateway"
    """Its kind."""


class CertificateRef(kw.Model):
    """An object that holds a certificate authority."""

    name: str = Field(examples=["idm-ca"])
    """Its name."""
    group: str = ""
    """Its API group."""
    kind: str = "Secret"
    """Its kind."""


class BackendValidation(kw.Model):
    """How the Gateway checks the servers' certificate."""

    hostname: str | None = Field(default=None, examples=["idm.example.com"])
    """The name that it expects; the domain if left out."""
    well_known_ca_certificates: str | None = Field(default=None, examples=["System"])
    """`System` trusts public authorities. Give this or caCertificateRefs."""
    ca_certificate_refs: list[CertificateRef] | None = Field(default=None, max_length=8)
    """The authorities to trust."""


class BackendTlsPolicy(kw.Model):
    """A BackendTLSPolicy, which makes the Gateway speak HTTPS to the servers."""

    annotations: Texts | None = Field(default=None, examples=[_TEAM])
    """Annotations of the policy."""
    validation: BackendValidation


class GatewaySpec(kw.Model):
    """An HTTPRoute for the domain."""

    parent_refs: list[ParentRef] = Field(min_length=1, max_length=32)
    """The Gateways that serve it."""
    hostnames: list[str] | None = Field(default=None, max_length=16, examples=[["idm.example.com"]])
    """The domain if left out."""
    annotations: Texts | None = Field(default=None, examples=[_TEAM])
    """Annotations of the route."""
    route_rules: Objects | None = Field(
        default=None, alias="rules", examples=[[{"backendRefs": [{"name": "idm", "port": 8443}]}]]
    )
    """As in an HTTPRoute. If left out, everything goes to the servers."""
    backend_tls_policy: BackendTlsPolicy | None = None


class Appearance(kw.Model):
    """How the sign-in pages look."""

    display_name: str | None = Field(default=None, examples=["Example Identity"])
    """The name at the top of each page."""
    image: Image | None = None
    """The logo."""


class MailCredentials(kw.Model):
    """A Secret in the same namespace, with the relay's user name and password."""

    name: str = Field(examples=["smtp"])
    """The Secret."""
    username_key: str = "username"
    """The key of the user name."""
    password_key: str = "password"
    """The key of the password."""


class MailSender(Placement):
    """A Deployment that sends the mail that Kanidm queues."""

    relay: Text = Field(examples=["smtp.example.com"])
    """The SMTP server: a host, or a URL with `smtps://` for TLS or `smtp://` for STARTTLS."""
    from_address: Text = Field(examples=["idm@example.com"])
    """The sender of each mail."""
    credentials_secret: MailCredentials
    reply_to_address: str | None = Field(default=None, examples=["help@example.com"])
    """fromAddress if left out."""
    queue_poll_interval_seconds: int = Field(default=5, ge=1)
    """How often the queue is read."""
    connect_timeout_seconds: int = Field(default=15, ge=1)
    """How long the relay has to answer."""
    image: str | None = Field(default=None, examples=["kanidm/tools:1.10.5"])
    """If left out, the server's image with `tools` in place of `server`."""
