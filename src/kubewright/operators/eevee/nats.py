"""ipcconfig: the token that modules share, and the NATS server that checks it."""

import re
from secrets import token_hex
from typing import NamedTuple

import kubewright as kw
from kubewright.kinds import Deployment, Secret, Service
from kubewright.operators import containers
from kubewright.operators.eevee import names, pods
from kubewright.operators.eevee.api import (
    IpcConfig,
    IpcConfigStatus,
    ManagedNatsConfig,
    NatsConfig,
    NatsTokenConfig,
    SecretReference,
)
from kubewright.operators.eevee.references import fingerprint, secret_name, value_of

_PORTS = {"client": 4222, "management": 8222, "cluster": 6222}


class NatsAccess(NamedTuple):
    """How a module reaches NATS."""

    variables: dict[str, str | kw.JsonDict]
    fingerprints: list[str]


@kw.reconciler(
    IpcConfig,
    owns=[Deployment, Service, Secret],
    adopts=lambda it, existing: existing.is_owned_by(it),
)
async def ipc_configs(it: IpcConfig, cluster: kw.Cluster) -> kw.Outcome[IpcConfigStatus]:
    managed = _managed(it)
    name, key = _token_place(it)
    if _token(it).generate and not await cluster.get(Secret, name):
        values = ({"host": _host(it)} if managed else {}) | {key: token_hex(16)}
        await cluster.create(Secret(name, stringData=values), owner=it)
    if not managed:
        await access_to(it, cluster)
        return kw.Ready(reason="ExternalNats", message=f"Secret {name} names the server")
    secret = await cluster.need(Secret, name)
    text = nats_conf(it.name, value_of(secret, key))
    config = Secret(f"{_name(it)}-config", labels=names.APP, stringData={"nats.conf": text})
    deployment = _deployment(it, managed, config, fingerprint(secret, key))
    return kw.Ready(children=[config, _service(it), deployment], reason="NatsDeployed")


async def access_to(it: IpcConfig, cluster: kw.Cluster) -> NatsAccess:
    """Raises Waiting unless both the host and the token are known."""
    name, key = _token_place(it)
    secret = await cluster.need(Secret, name)
    keys = {"NATS_TOKEN": key} | ({} if _managed(it) else {"NATS_HOST": "host"})
    variables: dict[str, str | kw.JsonDict] = {"NATS_HOST": _host(it)}
    for variable, each in keys.items():
        value_of(secret, each)
        variables[variable] = containers.from_secret(name, each)
    return NatsAccess(variables, [fingerprint(secret, each) for each in keys.values()])


def nats_conf(server_name: str, token: str) -> str:
    if re.match(r"\$2[abxy]\$\d\d\$", token):
        raise kw.Stalled("InvalidSpec", "NATS would take this token for a bcrypt hash")
    return (
        f"server_name: {_quoted(server_name)}\n"
        f"port: {_PORTS['client']}\n"
        f"monitor_port: {_PORTS['management']}\n"
        f"authorization {{ token: {_quoted(token)} }}\n"
        'store_dir: "/tmp/nats"\n'
        "debug: true\n"
        "trace: false\n"
        "logtime: false\n"
    )


def _quoted(text: str) -> str:
    escaped = re.sub(rb"[^A-Za-z0-9._-]", lambda found: b"\\x%02x" % found[0][0], text.encode())
    return f'"{escaped.decode()}"'


def _managed(it: IpcConfig) -> ManagedNatsConfig | None:
    managed = (it.spec.nats or NatsConfig()).managed
    return managed if managed and managed.enabled else None


def _token(it: IpcConfig) -> NatsTokenConfig:
    return (it.spec.nats or NatsConfig()).token or NatsTokenConfig(generate=False)


def _token_place(it: IpcConfig) -> tuple[str, str]:
    """A Secret's name and a key."""
    reference = _token(it).secret_key_ref
    secret, key = (reference.secret, reference.key) if reference else (SecretReference(), "")
    return secret_name(secret, it.namespace, "nats-token"), key or "token"


def _name(it: IpcConfig) -> str:
    return f"eevee-{it.name}-nats"


def _host(it: IpcConfig) -> str:
    return f"{_name(it)}.{it.namespace}.svc.cluster.local"


def _selector(it: IpcConfig) -> dict[str, str]:
    return {"eevee.bot/nats-server": "true", "eevee.bot/ipcconfig": it.name}


def _service(it: IpcConfig) -> Service:
    ports = [{"name": name, "port": port, "targetPort": port} for name, port in _PORTS.items()]
    spec = {"type": "ClusterIP", "selector": _selector(it), "ports": ports}
    return Service(_name(it), labels=names.APP | _selector(it), spec=spec)


def _deployment(
    it: IpcConfig, managed: ManagedNatsConfig, config: Secret, token_fingerprint: str
) -> Deployment:
    labels = names.APP | _selector(it)
    container = {
        "name": "nats-server",
        "image": managed.image,
        "imagePullPolicy": managed.image_pull_policy,
        "command": ["nats-server", "--config", "/etc/nats-config/nats.conf"],
        "env": containers.environment({"NATS_TOKEN": containers.from_secret(*_token_place(it))}),
        "ports": [{"name": name, "containerPort": port} for name, port in _PORTS.items()],
        "resources": managed.resources,
        "securityContext": containers.confined() | {"readOnlyRootFilesystem": True},
        "volumeMounts": [
            {"name": "nats-config-volume", "mountPath": "/etc/nats-config", "readOnly": True}
        ],
    }
    user = dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), 1000) | {"runAsNonRoot": True}
    pod = {
        **pods.NO_API_ACCESS,
        "securityContext": user,
        "containers": [container],
        "volumes": [{"name": "nats-config-volume", "secret": {"secretName": config.name}}],
    }
    metadata = {"labels": labels, "annotations": {names.CONFIG_DIGEST: token_fingerprint}}
    spec = {
        "replicas": 1,
        "selector": {"matchLabels": _selector(it)},
        "template": {"metadata": metadata, "spec": pod},
    }
    return Deployment(_name(it), labels=labels, spec=spec)
