"""The StatefulSet that a replica group asks for."""

import json
from hashlib import sha256

import kubewright as kw
from kubewright.kinds import Secret, StatefulSet
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.api.server_fields import Placement, ReplicaGroup, Storage
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd.config import listening

KANIOPS_INIT_CONTAINER = "kanidm-generate-replication-config"
_PASSED_TO_POD = {
    *("security_context", "dns_policy", "dns_config", "host_aliases", "host_network"),
    *("host_users", "runtime_class_name", "automount_service_account_token"),
    "enable_service_links",
}
_OWNER_READS = 0o400


def stateful_set_for(
    it: Kanidm, group: ReplicaGroup, config: Secret | None, tls_hash: str
) -> StatefulSet:
    labels = names.labels(it) | {names.GROUP: group.name}
    config_hash = kw.digest(config["stringData"]) if config else None
    annotations = {names.TLS_HASH: tls_hash, names.CONFIG_HASH: config_hash}
    spec = {
        "replicas": group.replicas,
        "serviceName": it.name,
        # In order, a pod that cannot start would hold up the very change that repairs it.
        "podManagementPolicy": "Parallel",
        "minReadySeconds": it.spec.min_ready_seconds,
        "persistentVolumeClaimRetentionPolicy": it.spec.persistent_volume_claim_retention_policy,
        "selector": {"matchLabels": labels},
        "template": {
            "metadata": {"labels": labels, "annotations": annotations},
            "spec": _pod(it, group, config),
        },
        "volumeClaimTemplates": _claims(it),
    }
    name = names.stateful_set(it, group)
    return StatefulSet(name, labels=labels, annotations=group.stateful_set_annotations, spec=spec)


async def tls_hash_of(it: Kanidm, cluster: kw.Cluster) -> str:
    """Raises Waiting if pods could not start with the Secret, so that none is replaced."""
    secret = await cluster.get(Secret, it.tls_secret_name)
    if secret is None:
        raise kw.Waiting("TlsSecretNotFound", f"there is no Secret {it.tls_secret_name}")
    data = secret.get("data", {})
    if not (data.get("tls.crt") and data.get("tls.key")):
        raise kw.Waiting("TlsSecretInvalid", f"Secret {secret.name} needs tls.crt and tls.key")
    return sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def wanted_image(it: Kanidm) -> str:
    return str(_users_patch(it).get("image") or it.spec.image)


def placed(placement: Placement) -> kw.JsonDict:
    """The part that goes into a pod's spec."""
    return placement.model_dump(include={"node_selector", "affinity", "tolerations"})


def ports(it: Kanidm) -> dict[str, int]:
    ldap = {it.spec.ldap_port_name: names.LDAP_PORT} if it.spec.ldap_port_name else {}
    return {it.spec.port_name: names.HTTPS_PORT} | ldap


def _pod(it: Kanidm, group: ReplicaGroup, config: Secret | None) -> kw.JsonDict:
    spec = it.spec
    server = kw.merge_patch(_server(it, group, configured=config is not None), _users_patch(it))
    others = [each for each in spec.containers or () if each.get("name") != names.CONTAINER]
    first = [c for c in spec.init_containers or () if c.get("name") != KANIOPS_INIT_CONTAINER]
    volumes = [_secret_volume("kanidm-certs", it.tls_secret_name)]
    if config:
        volumes.append(_secret_volume("kanidm-config", config.name))
    if it.claim_template is None:
        storage = spec.storage or Storage()
        source: kw.JsonDict = {"emptyDir": storage.empty_dir or {}}
        if storage.empty_dir is None and storage.ephemeral is not None:
            source = {"ephemeral": storage.ephemeral}
        volumes.append({"name": names.DATA_VOLUME} | source)
    return {
        "dnsPolicy": "ClusterFirstWithHostNet" if spec.host_network else None,
        **spec.model_dump(include=_PASSED_TO_POD, exclude_none=True),
        **placed(group),
        "topologySpreadConstraints": group.topology_spread_constraints,
        "initContainers": first or None,
        "containers": [server, *others],
        "volumes": _by("name", *spec.volumes or (), *volumes),
    }


def _server(it: Kanidm, group: ReplicaGroup, *, configured: bool) -> kw.JsonDict:
    spec = it.spec
    settings = {
        "DOMAIN": spec.domain,
        "ORIGIN": it.origin,
        "DB_PATH": names.DATABASE,
        "TLS_CHAIN": f"{names.TLS}/tls.crt",
        "TLS_KEY": f"{names.TLS}/tls.key",
        "BINDADDRESS": listening(it, names.HTTPS_PORT),
        "ROLE": group.role,
        "LOG_LEVEL": spec.log_level,
        "LDAPBINDADDRESS": spec.ldap_port_name and listening(it, names.LDAP_PORT),
    }
    env: list[kw.JsonDict] = [{"name": f"KANIDM_{k}", "value": v} for k, v in settings.items() if v]
    mounts: list[kw.JsonDict] = [
        {"name": names.DATA_VOLUME, "mountPath": names.DATA},
        {"name": "kanidm-certs", "mountPath": names.TLS, "readOnly": True},
    ]
    if configured:
        env.append({"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}})
        own_file = {"subPathExpr": "$(POD_NAME).toml", "readOnly": True}
        mounts.append({"name": "kanidm-config", "mountPath": names.CONFIG} | own_file)
    numbers = ports(it) | ({"replication": names.REPLICATION_PORT} if it.replicated else {})
    status = {"scheme": "HTTPS", "path": "/status", "port": spec.port_name}
    probe = {"httpGet": status, "timeoutSeconds": 5}
    return {
        "name": names.CONTAINER,
        "image": spec.image,
        "imagePullPolicy": spec.image_pull_policy,
        "command": ["kanidmd", "server", *(["-c", names.CONFIG] if configured else [])],
        "env": _by("name", *spec.env or (), *env),
        "ports": [{"name": name, "containerPort": port} for name, port in numbers.items()],
        "volumeMounts": _by("mountPath", *spec.volume_mounts or (), *mounts),
        "resources": group.resources,
        # An upgrade migrates the database before it listens, and must not be killed for that.
        "startupProbe": probe | {"periodSeconds": 2, "failureThreshold": 900},
        "readinessProbe": probe,
        "livenessProbe": probe,
    }


def _users_patch(it: Kanidm) -> kw.JsonDict:
    return next((c for c in it.spec.containers or () if c.get("name") == names.CONTAINER), {})


def _claims(it: Kanidm) -> list[kw.JsonDict] | None:
    if (template := it.claim_template) is None:
        return None
    metadata = (template.metadata or {}) | {"name": names.DATA_VOLUME}
    spec = {"accessModes": ["ReadWriteOnce"]} | (template.spec or {})
    return [{"metadata": metadata, "spec": spec}]


def _secret_volume(name: str, secret: str) -> kw.JsonDict:
    return {"name": name, "secret": {"secretName": secret, "defaultMode": _OWNER_READS}}


def _by(key: str, *items: kw.JsonDict) -> list[kw.JsonDict]:
    """The last of each, since the server refuses to apply a list that repeats a key."""
    return list({item.get(key): item for item in items}.values())
