"""A module's Deployment, and what it needs beside it."""

import kubewright as kw
from kubewright.kinds import ConfigMap, Deployment, PersistentVolumeClaim, Secret
from kubewright.operators import containers
from kubewright.operators.eevee import names, pods
from kubewright.operators.eevee.api import BotModule, IpcConfig
from kubewright.operators.eevee.nats import access_to
from kubewright.operators.eevee.references import fingerprint, secret_name
from kubewright.operators.eevee.settings import EeveeSettings
from kubewright.operators.eevee.storage.volumes import is_single_node

_CONFIG_FOLDER = "/etc/module-config"
_CONFIG_FILE = "config.yaml"
# Stated in full, since the server's own defaults would stay and contradict a later Recreate.
_ROLLING = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
# A new volume is root's, and modules run as `node`, whose group this is.
_WRITABLE = {"fsGroup": 1000, "fsGroupChangePolicy": "OnRootMismatch"}


def belongs_to(it: BotModule, existing: kw.Object) -> bool:
    """For an object with a child's name: whether it is what eevee's own operator makes."""
    if existing.get("kind") == "ConfigMap":
        return list(existing.get("data", {})) == [_CONFIG_FILE]
    return bool(existing.get("spec.selector.matchLabels") == {names.MODULE: it.name})


async def deployment_of(it: BotModule, cluster: kw.Cluster) -> Deployment | None:
    found = await cluster.get(Deployment, names.deployment(it.name))
    return found if found and belongs_to(it, found) else None


async def deployment_for(
    it: BotModule, claim: PersistentVolumeClaim | None, cluster: kw.Cluster, settings: EeveeSettings
) -> Deployment:
    """Applies what it mounts and reads first. Its pods roll when any of that changes."""
    spec, name = it.spec, names.deployment(it.name)
    labels = names.APP | {names.MODULE: it.name}
    env_from = spec.env_secret and [
        {"secretRef": {"name": secret_name(spec.env_secret, it.namespace)}}
    ]
    variables: dict[str, str | int | kw.JsonDict] = {
        "NAMESPACE": it.namespace,
        "RESOURCE_NAME": it.name,
        "HTTP_API_PORT": spec.metrics_port,
    }
    volumes: list[kw.JsonDict] = []
    mounts: list[kw.JsonDict] = []
    inputs: list[str] = []

    if spec.metrics:
        variables |= {"METRICS_ENABLED": True, "METRICS_PORT": spec.metrics_port}
    if spec.ipc_config:
        access = await access_to(await cluster.need(IpcConfig, spec.ipc_config), cluster)
        variables |= access.variables
        inputs += access.fingerprints
    if claim:
        variables["MODULE_DATA"] = spec.volume_mount_path
        volumes.append(pods.data_volume(it))
        mounts.append({"name": pods.DATA, "mountPath": spec.volume_mount_path})
    if spec.module_config:
        data = {_CONFIG_FILE: spec.module_config}
        config = await cluster.apply(ConfigMap(f"{name}-config", labels=labels, data=data))
        variables["MODULE_CONFIG_PATH"] = f"{_CONFIG_FOLDER}/{_CONFIG_FILE}"
        volumes.append({"name": "module-config", "configMap": {"name": config.name}})
        mounts.append({"name": "module-config", "mountPath": _CONFIG_FOLDER})
        inputs.append(spec.module_config)
    if spec.mount_operator_api_token:
        if not settings.api_token:
            raise kw.Stalled("InvalidSpec", "the operator has no EEVEE_OPERATOR_API_TOKEN to give")
        data = {"token": settings.api_token}
        secret = await cluster.apply(Secret(f"{name}-api-token", labels=labels, stringData=data))
        variables["EEVEE_OPERATOR_API_TOKEN"] = containers.from_secret(secret.name, "token")
        variables["EEVEE_OPERATOR_API_URL"] = settings.api_url
        inputs.append(fingerprint(secret, "token"))

    container = _container(it) | {
        "env": containers.environment(variables),
        "envFrom": env_from,
        "volumeMounts": mounts or None,
    }
    exclusive = claim is not None and is_single_node(claim)
    template = {
        "metadata": {
            "labels": labels | ({names.SHARES_VOLUME: it.name} if claim else {}),
            "annotations": {names.CONFIG_DIGEST: kw.digest(inputs)},
        },
        "spec": {
            **pods.NO_API_ACCESS,
            "securityContext": _WRITABLE if claim else None,
            "containers": [container],
            "volumes": volumes or None,
            "affinity": {"podAffinity": pods.same_node(it)} if exclusive else None,
        },
    }
    return Deployment(
        name,
        labels=labels,
        spec={
            "replicas": spec.size,
            "selector": {"matchLabels": {names.MODULE: it.name}},
            "strategy": {"type": "Recreate"} if exclusive else _ROLLING,
            "template": template,
        },
    )


def _container(it: BotModule) -> kw.JsonDict:
    spec = it.spec

    def health(delay: int, period: int, timeout: int) -> kw.JsonDict:
        return {
            "httpGet": {"path": "/health", "port": spec.metrics_port},
            "initialDelaySeconds": delay,
            "periodSeconds": period,
            "timeoutSeconds": timeout,
            "failureThreshold": 3,
        }

    port = {"name": "metrics", "containerPort": spec.metrics_port, "protocol": "TCP"}
    return {
        "name": "module",
        "image": spec.image,
        "imagePullPolicy": spec.image_pull_policy or spec.pull_policy,
        "ports": [port] if spec.metrics else None,
        "livenessProbe": spec.liveness_probe or health(10, 30, 5),
        "readinessProbe": spec.readiness_probe or health(5, 10, 3),
        "startupProbe": spec.startup_probe,
        "resources": spec.resources,
        "securityContext": containers.confined(),
    }
