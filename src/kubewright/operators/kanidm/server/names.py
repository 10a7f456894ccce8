"""Names, labels and paths. Clusters hold objects under them: never change one."""

from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.api.server_fields import ReplicaGroup

CLUSTER = "kanidm.kaniop.rs/cluster"
GROUP = "kanidm.kaniop.rs/replica-group"
REPLICA = "kanidm.kaniop.rs/replica"
SECRET_TYPE = "kaniop.rs/secret-type"
OWNER = "kubewright.dev/owner"
"""On each child that a reconciler has applied, and so on none that Kaniop left."""
TLS_HASH = "kanidm.kaniop.rs/tls-secret-hash"
CONFIG_HASH = "kanidm.kaniop.rs/config-hash"
READ_FROM = "kanidm.kaniop.rs/read-from"
"""On a Secret: the database that its values belong to."""
JOINED = "kanidm.kaniop.rs/joined"
"""On a replica's certificate: whether its database is a copy of the primary's."""
DOMAIN = "kanidm.kaniop.rs/domain-uuid"
"""On a replica's certificate: the domain that its database held."""
SERVING = "kanidm.kaniop.rs/serving"
"""On a pod whose server has the domain's data, for a Service to select. It is one of these two."""
WRITER, READER = "true", "read-only"
CHECKED = "kanidm.kaniop.rs/checked"
"""On a pod that is serving: the domain that it showed, and its count of restarts then."""
MADE_FOR = "kanidm.kaniop.rs/made-for"
"""On a claim that a database is being moved to: the Kanidm's uid."""
LEFT_AS = "kanidm.kaniop.rs/left-as"
"""On a StatefulSet of Kaniop's that is left running: a digest of what would replace it."""

CONTAINER = "kanidm"
DATA_VOLUME = "kanidm-data"
DATA = "/data"
DATABASE = f"{DATA}/kanidm.db"
BACKUPS = f"{DATA}/backups"
FETCHED = "from-s3-"
"""Starts the name of a backup that a restore has put there. The server never rotates it away."""
TLS = "/etc/kanidm/tls"
CONFIG = "/run/kanidm/server.toml"

HTTPS_PORT, LDAP_PORT, REPLICATION_PORT = 8443, 3636, 8444


def labels(kanidm: Kanidm) -> dict[str, str]:
    """They select the servers' pods, and no others."""
    return {
        "app.kubernetes.io/name": "kanidm",
        "app.kubernetes.io/managed-by": "kaniop-kanidm",
        "app.kubernetes.io/instance": kanidm.name,
        CLUSTER: kanidm.name,
    }


def stateful_set(kanidm: Kanidm, group: ReplicaGroup) -> str:
    return f"{kanidm.name}-{group.name}"


def pod(kanidm: Kanidm, group: ReplicaGroup, index: int = 0) -> str:
    return f"{stateful_set(kanidm, group)}-{index}"


def pods(kanidm: Kanidm, group: ReplicaGroup) -> list[str]:
    return [pod(kanidm, group, index) for index in range(group.replicas)]


def claim(pod_name: str) -> str:
    return f"{DATA_VOLUME}-{pod_name}"


def config(kanidm: Kanidm, group: ReplicaGroup) -> str:
    return f"{stateful_set(kanidm, group)}-server-config"


def move_job(kanidm: Kanidm) -> str:
    return f"{kanidm.name}-move"


def copy_job(kanidm: Kanidm) -> str:
    return f"{kanidm.name}-backup-copy"


def readers_service(kanidm: Kanidm) -> str:
    return f"{kanidm.name}-read-only"


def certificate(pod_name: str) -> str:
    return f"{pod_name}-cert"


def mail_sender(kanidm: Kanidm) -> str:
    """Its Deployment, and its service account in Kanidm."""
    return f"{kanidm.name}-mail-sender"
