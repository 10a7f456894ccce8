import pytest

from kubewright.kinds import ConfigMap, Deployment, PersistentVolumeClaim, Secret
from kubewright.operators.eevee.api import BotModule, IpcConfig
from tests.operators.eevee.world import FIXTURES, NIGHTLY, VOLUME, container_of, env_of

crds, world, stocked = FIXTURES

CLAIM = "eevee-echo-module-pvc"
CONFIG = "eevee-echo-module-config"
MANAGED = {"nats": {"managed": {"enabled": True}, "token": {"generate": True}}}


async def test_a_module_with_no_spec_gets_the_defaults_and_follows_its_pods(world):
    await world.add(BotModule, "echo")
    async with world.running():
        assert (await world.says(BotModule, "echo", "UnavailableReplicas")).status == "False"
        await world.become_ready()
        await world.says(BotModule, "echo", "AvailableReplicas", message="1 of 1")
        await world.edit(BotModule, "echo", spec={"size": 0})
        await world.says(BotModule, "echo", "AvailableReplicas", message="0 of 0")
    deployment = await world.deployment()
    container = container_of(deployment)
    assert deployment.get("spec.selector") == {"matchLabels": {"eevee.bot/module": "echo"}}
    assert (container["image"], container["imagePullPolicy"], container.get("ports")) == (
        "ghcr.io/eeveebot/echo:latest",
        "Always",
        None,
    )
    timing = ("initialDelaySeconds", "periodSeconds", "timeoutSeconds", "failureThreshold")
    for probe, numbers in {
        "livenessProbe": [10, 30, 5, 3],
        "readinessProbe": [5, 10, 3, 3],
    }.items():
        assert container[probe]["httpGet"] == {"path": "/health", "port": 9000, "scheme": "HTTP"}
        assert [container[probe][key] for key in timing] == numbers
    assert env_of(deployment) == {
        "NAMESPACE": world.namespace,
        "RESOURCE_NAME": "echo",
        "HTTP_API_PORT": "9000",
    }
    assert container["securityContext"]["allowPrivilegeEscalation"] is False
    assert deployment.get("spec.template.spec.automountServiceAccountToken") is False


async def test_what_is_added_to_a_spec_appears_and_what_is_removed_goes_but_the_claim(world):
    extras = NIGHTLY | {
        "persistentVolumeClaim": {"resources": {"requests": {"storage": "3Gi"}}},
        "volumeMountPath": "/var/$(HOME)",
        "ipcConfig": "ipc",
        "moduleConfig": "a: 1\r\n",
        "mountOperatorApiToken": True,
        "metrics": True,
        "metricsPort": 8080,
        "imagePullPolicy": "Never",
        "envSecret": {"name": "extra"},
        "livenessProbe": {"tcpSocket": {"port": 80}},
        "startupProbe": {"httpGet": {"port": "metrics"}},
        "resources": {"limits": {"cpu": 1, "memory": "64Mi"}},
    }
    await world.add(IpcConfig, "ipc", MANAGED)
    await world.add(BotModule, "echo", {"size": 0})
    async with world.running():
        await world.says(BotModule, "echo", "AvailableReplicas")
        plain = await world.deployment()
        await world.edit(BotModule, "echo", spec=extras)
        await world.says(BotModule, "echo", "AvailableReplicas")
        full, claim = await world.deployment(), await world.until(PersistentVolumeClaim, CLAIM)
        assert env_of(full) == env_of(plain) | {
            "HTTP_API_PORT": "8080",
            "METRICS_ENABLED": "true",
            "METRICS_PORT": "8080",
            "NATS_HOST": f"eevee-ipc-nats.{world.namespace}.svc.cluster.local",
            "NATS_TOKEN": ("nats-token", "token"),
            "MODULE_DATA": "/var/$$(HOME)",
            "MODULE_CONFIG_PATH": "/etc/module-config/config.yaml",
            "EEVEE_OPERATOR_API_TOKEN": ("eevee-echo-module-api-token", "token"),
            "EEVEE_OPERATOR_API_URL": (
                f"http://eevee-eevee-operator-service.{world.namespace}.svc.cluster.local.:9000"
            ),
        }
        container = container_of(full)
        assert container["envFrom"] == [{"secretRef": {"name": "extra"}}]
        assert container["imagePullPolicy"] == "Never"
        assert "httpGet" not in container["livenessProbe"]
        assert container["startupProbe"]["httpGet"]["port"] == "metrics"
        assert container["resources"] == {"limits": {"cpu": "1", "memory": "64Mi"}}
        assert full.get("spec.strategy") == {"type": "Recreate"}
        assert full.get("spec.template.spec.securityContext.fsGroup") == 1000
        assert (await world.get(ConfigMap, CONFIG))["data"] == {"config.yaml": "a: 1\r\n"}
        token = await world.get(Secret, "eevee-echo-module-api-token")
        assert token.text("token") == "open-sesame"
        assert claim.get("spec.resources.requests.storage") == "3Gi"
        for labelled in (claim, await world.get(BotModule, "echo")):
            assert labelled.metadata.labels["eevee.bot/backup-schedule"] == "nightly"

        await world.edit(BotModule, "echo", spec=dict.fromkeys(extras))
        await world.gone(ConfigMap, CONFIG)
        await world.gone(Secret, token.name)
    assert (await world.deployment())["spec"] == plain["spec"]
    kept = await world.get(PersistentVolumeClaim, CLAIM)
    assert not kept.terminating and not kept.metadata.owner_references


async def test_pods_roll_when_the_config_or_the_token_changes(world):
    async def rolls(before):
        template = before.get("spec.template")
        return await world.until(
            Deployment, before.name, lambda d: d.get("spec.template") != template
        )

    await world.add(IpcConfig, "ipc", MANAGED)
    await world.add(BotModule, "echo", {"ipcConfig": "ipc", "moduleConfig": "a: 1"})
    async with world.running():
        module, nats = await world.deployment(), await world.until(Deployment, "eevee-ipc-nats")
        await world.edit(BotModule, "echo", spec={"moduleConfig": "a: 2"})
        module = await rolls(module)
        await world.edit(Secret, "nats-token", stringData={"token": "another"})
        await rolls(module)
        await rolls(nats)


async def test_a_config_map_stays_until_no_pod_mounts_it(world):
    await world.add(BotModule, "echo", {"moduleConfig": "a: 1"})
    async with world.running():
        await world.become_ready()
        await world.edit(BotModule, "echo", spec={"moduleConfig": None})
        assert (await world.says(BotModule, "echo", "Updating")).status == "Unknown"
        assert await world.get(ConfigMap, CONFIG)
        await world.become_ready()
        await world.gone(ConfigMap, CONFIG)


async def test_disabling_removes_only_the_deployment_and_the_claim_is_never_changed(world):
    await world.add(BotModule, "echo", VOLUME | {"moduleConfig": "a: 1"})
    async with world.running():
        await world.deployment()
        claim = await world.get(PersistentVolumeClaim, CLAIM)
        bigger = {"resources": {"requests": {"storage": "9Gi"}}}
        await world.edit(
            BotModule, "echo", spec={"enabled": False, "persistentVolumeClaim": bigger}
        )
        await world.says(BotModule, "echo", "Disabled")
        assert not await world.list(Deployment) and await world.get(ConfigMap, CONFIG)
        await world.edit(BotModule, "echo", spec={"enabled": True})
        await world.deployment()
    assert (await world.get(PersistentVolumeClaim, CLAIM))["spec"] == claim["spec"]
    assert claim.get("spec.resources.requests.storage") == "1Gi"


async def test_a_module_that_cannot_work_says_why_and_gets_no_deployment(world):
    cases = {
        "far": ({"envSecret": {"name": "s", "namespace": "other"}}, "InvalidSpec", "other"),
        "probe": ({"livenessProbe": {"periodSeconds": 1}}, "InvalidSpec", "must specify a handler"),
        "claim": (
            {"persistentVolumeClaim": {"accessModes": ["All"]}},
            "InvalidSpec",
            "accessModes",
        ),
        "admin": ({"mountOperatorApiToken": True}, "InvalidSpec", "EEVEE_OPERATOR_API_TOKEN"),
        "alone": ({"ipcConfig": "absent"}, "IpcConfigNotFound", "absent"),
    }
    async with world.running(api_token=""):
        for name, (spec, reason, message) in cases.items():
            await world.add(BotModule, name, spec)
            await world.says(BotModule, name, reason, message=message)
    assert not await world.list(Deployment)


@pytest.mark.parametrize(("enabled", "reason"), [(True, "NameTaken"), (False, "Disabled")])
async def test_someone_elses_deployment_of_that_name_is_left_alone(world, enabled, reason):
    labels = {"app": "theirs"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}
    await world.create(Deployment("eevee-echo-module", spec=spec))
    await world.add(BotModule, "echo", {"enabled": enabled})
    async with world.running():
        await world.says(BotModule, "echo", reason)
    assert not world.writes("deployments")
