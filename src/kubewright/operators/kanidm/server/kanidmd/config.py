"""Each server's server.toml. The image has nothing that could write it, so it is in a Secret."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import kubewright as kw
from kubewright.kinds import Secret
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.api.server_fields import Link, ReplicaGroup
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd import toml

_ROLES = {
    "write_replica": "WriteReplica",
    "write_replica_no_ui": "WriteReplicaNoUI",
    "read_only_replica": "ReadOnlyReplica",
}
_LINKS: dict[tuple[bool, bool], Link] = {
    (True, True): "mutual-pull",
    (True, False): "allow-pull",
    (False, True): "pull",
}
"""By whether a server writes, and whether its peer does."""
_CERTIFICATE_KEYS = {
    "mutual-pull": "partner_cert",
    "allow-pull": "consumer_cert",
    "pull": "supplier_cert",
}


@dataclass(frozen=True)
class Replica:
    pod: str
    host: str
    group: ReplicaGroup
    index: int

    @property
    def writes(self) -> bool:
        return self.group.role != "read_only_replica"

    @property
    def is_primary(self) -> bool:
        return self.group.primary_node and self.index == 0

    @property
    def origin(self) -> str:
        return f"repl://{self.host}:{names.REPLICATION_PORT}"


def replicas_of(it: Kanidm, cluster_domain: str) -> Iterator[Replica]:
    inside = f"{{pod_name}}.{it.name}.{it.namespace}.svc.{cluster_domain}"
    for group in it.spec.replica_groups:
        template = (group.services and group.services.replication_hostname_template) or inside
        for index, pod in enumerate(names.pods(it, group)):
            yield Replica(pod, expand(template, it, group, index).lower(), group, index)


def expand(template: str, it: Kanidm, group: ReplicaGroup, index: int) -> str:
    return (
        template.replace("{pod_name}", names.pod(it, group, index))
        .replace("{replica_index}", str(index))
        .replace("{domain}", it.spec.domain)
    )


def listening(it: Kanidm, port: int) -> str:
    return f"[::]:{port}" if it.spec.ip_family == "ipv6" else f"0.0.0.0:{port}"


def peer(link: Link, certificate: str, *, refresh: bool) -> kw.JsonDict:
    table = {"type": link, _CERTIFICATE_KEYS[link]: certificate}
    return table if link == "allow-pull" else table | {"automatic_refresh": refresh}


def config_for(
    it: Kanidm,
    group: ReplicaGroup,
    replicas: list[Replica],
    certificates: Mapping[str, str],
    external_peers: kw.JsonDict,
) -> Secret | None:
    """None if variables say it all. `certificates` are by pod, and the others by origin."""
    has_default_role = group.role == "write_replica"  # 1.11 reads no variable for any other
    if not (it.replicated or it.spec.backup) and has_default_role:
        return None
    files = {
        f"{own.pod}.toml": _file(
            it, own, dict(_peers(own, replicas, certificates)) | external_peers
        )
        for own in replicas
        if own.group.name == group.name
    }
    labels = names.labels(it) | {names.GROUP: group.name, names.SECRET_TYPE: "server-config"}
    return Secret(names.config(it, group), labels=labels, stringData=files)


def _peers(
    own: Replica, replicas: list[Replica], certificates: Mapping[str, str]
) -> Iterator[tuple[str, kw.JsonDict]]:
    for other in replicas:
        link = _LINKS.get((own.writes, other.writes))
        if link and other is not own and other.pod in certificates:
            yield other.origin, peer(link, certificates[other.pod], refresh=other.is_primary)


def _file(it: Kanidm, own: Replica, peers: kw.JsonDict) -> str:
    settings: kw.JsonDict = {"version": "2", "role": _ROLES[own.group.role]}
    if it.spec.backup and own.is_primary:
        kept = it.spec.backup.model_dump(include={"schedule", "versions"})
        settings["online_backup"] = {"path": names.BACKUPS} | kept
    if it.replicated:
        address = listening(it, names.REPLICATION_PORT)
        settings["replication"] = {"origin": own.origin, "bindaddress": address} | peers
    return toml.dumps(settings)
