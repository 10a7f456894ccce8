"""What the chart renders, with no cluster."""

import json
import sys

import pytest
import yaml

from kubewright.operators.dynamic.settings import lease_of
from tests.e2e.harness.cluster import helm_path
from tests.e2e.harness.programs import CHECKOUT, HarnessError, run
from tests.install.scenario import CHART


def render(values, release="kw"):
    command = [helm_path(), "template", release, CHART, "-n", "ops", "--values=-"]
    printed = run(*command, input=json.dumps(values)).stdout
    objects = [each for each in yaml.load_all(printed, yaml.CSafeLoader) if each]
    by_name = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    assert len(by_name) == len(objects)
    return by_name


def test_no_generated_file_is_stale():
    run(sys.executable, "-m", "scripts.generate", "--check", cwd=CHECKOUT)


def test_helm_finds_no_fault():
    run(helm_path(), "lint", "--strict", CHART, "--set=eevee.enabled=true,kanidm.enabled=true")


def test_each_of_cyphernetes_values_has_its_effect():
    placed = {
        "imagePullSecrets": [{"name": "pull"}],
        "nodeSelector": {"pool": "ops"},
        "tolerations": [{"key": "ops", "operator": "Exists"}],
        "affinity": {"podAffinity": {}},
    }
    values = placed | {
        "replicaCount": 3,
        "image": {"repository": "example.com/kw", "tag": "7", "pullPolicy": "Always"},
        "nameOverride": "robot",
        "fullnameOverride": "ops",
        "resources": {"limits": {"memory": "1Gi"}},
        "managedKinds": ["widgets.acme.io"],
        "extraPermissions": [{"kind": "nodes", "verbs": ["get"]}],
        "installCRDs": False,
        "serviceAccount": {"create": True, "name": "bot", "annotations": {"role": "a: b"}},
        "podAnnotations": {"note": "yes"},
        "podSecurityContext": {"fsGroup": 7},
        "securityContext": {"runAsUser": 8},
    }
    objects = render(values)
    assert not any(kind == "CustomResourceDefinition" for kind, _ in objects)
    assert objects["ServiceAccount", "bot"]["metadata"]["annotations"] == {"role": "a: b"}
    granted = objects["ClusterRole", "ops-dynamic-kinds"]["rules"]
    assert [(*each["apiGroups"], *each["resources"]) for each in granted] == [
        ("acme.io", "widgets"),
        ("acme.io", "widgets/status"),
        ("", "nodes"),
    ]
    assert objects["Deployment", "ops-dynamic"]["spec"]["replicas"] == 3
    for key in (("Deployment", "ops-dynamic"), ("Job", "ops-uninstall")):
        template = objects[key]["spec"]["template"]
        assert template["metadata"]["annotations"] == {"note": "yes"}
        assert template["metadata"]["labels"]["app.kubernetes.io/name"] == "robot"
        assert template["spec"].items() >= (placed | {"serviceAccountName": "bot"}).items()
        assert template["spec"]["securityContext"]["fsGroup"] == 7
        (container,) = template["spec"]["containers"]
        assert (container["image"], container["imagePullPolicy"]) == ("example.com/kw:7", "Always")
        assert container["resources"]["limits"] == {"cpu": "500m", "memory": "1Gi"}
        assert container["securityContext"].items() >= {"runAsUser": 8}.items()


def test_each_operator_can_be_switched_off():
    def parts(**enabled):
        objects = render({name: {"enabled": on} for name, on in enabled.items()})
        return {name for kind, name in objects if kind in ("Deployment", "ServiceAccount", "Job")}

    assert parts() == {"kw-kubewright-dynamic", "kw-kubewright-uninstall"}
    assert parts(dynamic=False, eevee=True) == {"kw-kubewright-eevee"}


def test_each_shard_has_a_deployment_and_a_lease_and_the_extras_reach_them():
    shards, variable = ["default", "b" * 20], {"name": "A", "value": "1"}
    dynamic = {"shards": shards, "extraArgs": ["--max-rows=5", "a: #b"], "extraEnv": [variable]}
    objects = render({"dynamic": dynamic, "otlp": {"endpoint": "http://t:4318"}}, "r" * 53)
    assert max(len(name) for kind, name in objects if "Role" not in kind) <= 63  # RBAC takes 253
    deployments = [(n, each["spec"]) for (kind, n), each in objects.items() if kind == "Deployment"]
    for shard, (name, spec) in zip(shards, deployments, strict=True):
        assert spec["selector"]["matchLabels"]["kubewright.dev/shard"] == shard
        (container,) = spec["template"]["spec"]["containers"]
        own = [f"--shard={shard}", f"--admission-service={name}"]
        assert container["args"][-4:] == [*own, *dynamic["extraArgs"]]
        endpoint = {"name": "OTEL_EXPORTER_OTLP_ENDPOINT", "value": "http://t:4318"}
        installation, grants, *others = container["env"]
        assert installation["value"].startswith(f"Deployment/ops/{name},")
        assert (grants["name"], others) == ("KUBEWRIGHT_GRANTS", [endpoint, variable])
    (election,) = [o for (k, n), o in objects.items() if k == "Role" and n.endswith("election")]
    assert election["rules"][1]["resourceNames"] == list(map(lease_of, shards))


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"managedKind": ["pods"]}, "managedKind"),
        ({"managedKinds": ["Deployment"]}, "managedKinds"),
        ({"managedKinds": ["*"]}, "managedKinds"),
        ({"extraPermissions": [{"kind": "users", "verbs": ["impersonate"]}]}, "verbs"),
        ({"dynamic": {"shards": []}}, "shards"),
        ({"serviceAccount": {"create": False}}, "name the dynamic operator's ServiceAccount"),
        ({"metrics": {"enabled": False, "alerts": {"enabled": True}}}, "need metrics.enabled"),
    ],
)
def test_a_mistake_in_the_values_is_refused(values, complaint):
    with pytest.raises(HarnessError, match=complaint):
        render(values)


def _kanidm(**values):
    objects = render({"dynamic": {"enabled": False}, "kanidm": {"enabled": True} | values})
    pod = objects["Deployment", "kw-kubewright-kanidm"]["spec"]["template"]["spec"]
    return objects, pod, pod["containers"][0]


def test_the_kanidm_operator_gets_its_values_as_flags():
    objects, _, container = _kanidm(
        clusterDomain="k8s.test", idmReconcileIntervalSeconds=1_000_000, resetLinksInEvents=True
    )
    assert container["args"][-3:] == [
        "--cluster-domain=k8s.test",
        "--idm-reconcile-interval-seconds=1000000",
        "--reset-links-in-events=true",
    ]
    assert not any("webhook" in name for _, name in objects)


@pytest.mark.parametrize("managed", [False, True])
def test_the_webhooks_certificate_comes_from_the_chart_or_from_cert_manager(managed):
    objects, pod, container = _kanidm(webhook={"enabled": True, "certManager": managed})
    name = "kw-kubewright-kanidm-webhook"
    assert [each["secret"]["secretName"] for each in pod["volumes"] if "secret" in each] == [name]
    assert {"name": "webhook", "containerPort": 9443} in container["ports"]
    assert (("Certificate", name) in objects, ("Secret", name) in objects) == (managed, not managed)
    registration = objects["ValidatingWebhookConfiguration", name]
    assert ("annotations" in registration["metadata"]) == managed
    assert all(("caBundle" in each["clientConfig"]) != managed for each in registration["webhooks"])


def test_neither_helm_nor_argo_cd_deletes_what_holds_users_data():
    objects = render({"eevee": {"enabled": True}, "kanidm": {"enabled": True}})
    kept = [each for (kind, _), each in objects.items() if kind == "CustomResourceDefinition"]
    assert len(kept) == 13
    for each in [*kept, objects["Secret", "eevee-operator-api-token"]]:
        assert each["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
        options = each["metadata"]["annotations"]["argocd.argoproj.io/sync-options"]
        assert set(options.split(",")) == {"Prune=false", "Delete=false"}
