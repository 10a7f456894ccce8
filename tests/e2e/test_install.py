"""Each way of installing, with real pods under the default limits."""

import json
import sys
from importlib.metadata import version

import pytest
import yaml

from kubewright.cli.install.names import NAMESPACE
from tests.e2e.harness import images
from tests.e2e.harness.programs import CHECKOUT, run
from tests.e2e.pods import finish, pod, python, settled_pods
from tests.install.scenario import (
    CHART,
    INSTALL_YAML,
    WEBHOOKS,
    Holding,
    check_the_guides_rules,
    install_yaml,
    names,
    rule,
)
from tests.support import apply, wait_for

OURS = "--selector=app.kubernetes.io/part-of=kubewright"
KINDS = {"managedKinds": ["configmaps", "secrets"]}


@pytest.fixture
def home(cluster):
    name = cluster.new_namespace()
    cluster.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
    yield name
    cluster.helm("uninstall", "kw", "-n", name, "--ignore-not-found")
    cluster.kubectl("delete", "namespace", name, "--wait=false", "--ignore-not-found")


def helm_install(cluster, home, values):
    repository, _, tag = cluster.image.rpartition(":")
    values = values | {"image": {"repository": repository, "tag": tag}}
    # An earlier test's CRDs are still there.
    flags = ["--take-ownership", "--force-conflicts", "--wait", "--timeout=3m", "--values=-"]
    cluster.helm("upgrade", "--install", "kw", CHART, "-n", home, *flags, input=json.dumps(values))


def kubewright(cluster, *arguments):
    return run(sys.executable, "-m", "kubewright", *arguments, "--kubeconfig", cluster.kubeconfig)


def check_pods_are_well(cluster, home, count):
    pods = settled_pods(cluster, home, count, OURS)
    statuses = [each["status"]["containerStatuses"][0] for each in pods]
    assert [(each["ready"], each["restartCount"]) for each in statuses] == [(True, 0)] * count


def check_the_library_is_quiet(cluster, home):
    """About the cluster's own objects and the chart's. Earlier tests have left others."""
    scanned = json.loads(kubewright(cluster, "scan", "--library=default", "-ojson").stdout)
    found = [each for each in scanned["findings"] if each["result"] != "skip"]
    own = [f for f in found if f["namespace"] in ("", "default", home) or "kube-" in f["namespace"]]
    assert own == []


def test_helm_installs_uninstalls_and_reinstalls(cluster, kubectl, home, namespace):
    helm_install(cluster, home, {})
    check_the_library_is_quiet(cluster, home)
    check_the_guides_rules(cluster, namespace)
    check_pods_are_well(cluster, home, 1)

    helm_install(cluster, home, KINDS | {"replicaCount": 2})
    check_pods_are_well(cluster, home, 2)
    holding = Holding(cluster, namespace)
    check_pods_are_well(cluster, home, 2)
    cluster.helm("uninstall", "kw", "-n", home)
    assert names(cluster, "pods", "-n", home, "--field-selector=status.phase=Running") == set()
    holding.check_released()

    helm_install(cluster, home, KINDS)
    holding.check_resumed()
    cluster.helm("uninstall", "kw", "-n", home)
    kubectl("delete", "namespace", namespace, "--timeout=1m")


def test_install_yaml_runs_the_guide_and_remove_leaves_nothing_held(cluster, kubectl, namespace):
    default_image = f"localhost/kubewright:{version('kubewright')}"
    ready = ["rollout", "status", "deployment/kubewright-dynamic", "-n", NAMESPACE, "--timeout=3m"]
    try:
        apply(cluster, INSTALL_YAML.read_text().replace(default_image, cluster.image))
        kubectl(*ready)
        check_the_guides_rules(cluster, namespace)
        kubewright(cluster, "operator", "deploy", "-k", "cm,secret", "--image", cluster.image)
        holding = Holding(cluster, namespace)
        check_pods_are_well(cluster, NAMESPACE, 1)
    finally:
        kubewright(cluster, "operator", "remove")
    assert names(cluster, "pods", "-n", NAMESPACE, "--field-selector=status.phase=Running") == set()
    holding.check_released()
    kubectl("delete", "namespace", namespace, NAMESPACE, "--timeout=1m")


def test_kubectl_delete_of_install_yaml_leaves_nothing_held(cluster, kubectl, home, namespace):
    """Its namespace goes at once with its roles, its ledgers and the account of the pods' token."""
    default_image = f"localhost/kubewright:{version('kubewright')}"
    manifests = install_yaml(home).replace(default_image, cluster.image)
    apply(cluster, manifests.replace("replicas: 1", "replicas: 2"))
    kubectl("rollout", "status", "deployment/kubewright-dynamic", "-n", home, "--timeout=3m")
    holding = Holding(cluster, namespace)
    kubectl("delete", "--filename=-", "--timeout=2m", input=manifests)
    assert holding.finalizers("secrets,configmaps") == {}
    assert names(cluster, "clusterroles,clusterrolebindings", OURS) == set()


def test_helm_template_applied_and_then_pruned_releases_only_at_the_end(
    cluster, kubectl, home, namespace
):
    """Argo CD prunes in the foreground, which stops the pods before their Deployment goes."""
    repository, _, tag = cluster.image.rpartition(":")
    values = json.dumps(KINDS | {"image": {"repository": repository, "tag": tag}})
    apply(cluster, cluster.helm("template", "kw", CHART, "-n", home, "-f-", input=values).stdout)
    job, operator = ["job/kw-kubewright-uninstall", "-n", home], "deploy/kw-kubewright-dynamic"
    kubectl("wait", "--for=condition=Complete", "--timeout=2m", *job)
    assert "Helm is not uninstalling" in kubectl("logs", *job).stdout
    kubectl("delete", *job)
    holding = Holding(cluster, namespace)
    before = holding.finalizers()
    kubectl("scale", operator, "--replicas=0", "-n", home)
    wait_for(lambda: not names(cluster, "pods", "-n", home), 90)
    assert holding.finalizers() == before

    kubectl("scale", operator, "--replicas=1", "-n", home)
    holding.add("second")
    holding.until_held("second")
    pruned = "deployments,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings"
    pruned += ",validatingadmissionpolicies,validatingadmissionpolicybindings"
    kubectl("delete", pruned, OURS, "-n", home, "--cascade=foreground", "--timeout=2m")
    holding.check_released()
    kubectl("delete", "namespace", namespace, "--timeout=1m")


def test_a_cluster_with_a_deny_rule_on_all_pods_comes_back_from_losing_every_pod(
    cluster, kubectl, home, namespace
):
    def running():
        """The uids of the ready pods that a controller keeps, in the whole cluster."""
        return {
            each["metadata"]["uid"]: each["metadata"]["namespace"]
            for each in cluster.get("pods", "-A")["items"]
            if "ownerReferences" in each["metadata"] and "deletionTimestamp" not in each["metadata"]
            if all(c["ready"] for c in each["status"].get("containerStatuses", [{"ready": False}]))
        }

    def refusal(name):
        create = ["create", "--dry-run=server", "-n", namespace, "-f-"]
        return kubectl(*create, input=json.dumps(pod(name, cluster.image)), check=False).stderr

    helm_install(cluster, home, {})
    # toLower() keeps it on the webhook.
    validate = 'WITH self WHERE toLower(self.name) = "bad" RETURN "not that name" AS message'
    policy = rule("all-pods", resourceKind="pods", namespace="", enforcement="Deny")
    policy["spec"]["validate"] = validate
    apply(cluster, policy, namespace=home)
    wait_for(lambda: "not that name" in refusal("bad"), 90)

    template = pod("app", cluster.image, command=python("import signal; signal.pause()"))
    template["spec"]["restartPolicy"] = "Always"
    app = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "app"}}
    app["spec"] = {"selector": {"matchLabels": {"app": "app"}}, "template": template}
    del template["apiVersion"], template["kind"]
    for each in (namespace, "kube-system"):
        apply(cluster, app, namespace=each)
        kubectl("rollout", "status", "deployment/app", "-n", each, "--timeout=1m")

    def comes_back(before):
        def is_back():
            now = running()
            assert not now.keys() & before.keys()
            return {home, namespace, "kube-system"} <= set(now.values())

        wait_for(is_back, 180)

    kill = ["delete", "pods", "--all", "-A", "--force", "--grace-period=0"]
    scale = ["scale", "deployment/kw-kubewright-dynamic", "-n", home]
    try:
        before = running()
        kubectl(*kill)
        comes_back(before)

        # A stopping operator answers for a while. This time the webhook is surely down.
        before = running()
        kubectl(*scale, "--replicas=0")
        wait_for(lambda: "failed calling webhook" in refusal("good"), 90)
        kubectl(*kill)
        kubectl(*scale, "--replicas=1")
        comes_back(before)
    finally:
        kubectl("delete", "deployment/app", "-n", "kube-system")
    assert ("not that name" in refusal("bad"), refusal("good")) == (True, "")
    cluster.helm("uninstall", "kw", "-n", home)
    assert names(cluster, WEBHOOKS) == set()


def test_eevee_answers_at_its_service_to_the_bearer_of_its_token(cluster, home, image):
    helm_install(cluster, home, {"dynamic": {"enabled": False}, "eevee": {"enabled": True}})
    script = f"""if True:
        import os, time, urllib.request as http
        url = "http://eevee-eevee-operator-service.{home}.svc.cluster.local.:9000/api/bot-modules"
        request = http.Request(url, headers={{"Authorization": "Bearer " + os.environ["token"]}})
        for _ in range(30):  # until the node routes to the Service
            try:
                print(http.urlopen(request, timeout=2).read().decode())
                break
            except OSError:
                time.sleep(1)
    """
    token = [{"secretRef": {"name": "eevee-operator-api-token"}}]
    caller = pod("caller", image, command=python(script), envFrom=token)
    assert json.loads(finish(cluster, home, caller)) == []
    check_pods_are_well(cluster, home, 1)


def test_the_installers_image_works_as_a_job_and_with_a_kubeconfig(cluster, kubectl, namespace):
    installer = images.family(cluster.image)["crds"]
    text = (CHECKOUT / "deploy/crds-job.yaml").read_text()
    objects = list(yaml.safe_load_all(text.replace("namespace: eevee", f"namespace: {namespace}")))
    objects[-1]["spec"]["template"]["spec"]["containers"][0]["image"] = installer
    for each in objects:
        each["metadata"]["labels"] = {"kubewright.dev/e2e": "true"}
    here = ["--namespace", namespace]

    refused = finish(cluster, namespace, pod("no-rights", installer), "Failed")
    assert f"system:serviceaccount:{namespace}:default" in refused
    apply(cluster, *objects)
    wait_for(lambda: cluster.get("job", "install-crds", *here)["status"].get("succeeded"), 90)
    assert kubectl("logs", "job/install-crds", *here).stdout.count(".eevee.bot") == 5

    config = json.loads(kubectl("config", "view", "--raw", "--flatten", "-ojson").stdout)
    config["clusters"][0]["cluster"]["server"] = "https://kubernetes.default.svc"
    config["users"][0]["user"] = {
        "token": kubectl("create", "token", "install-crds", *here).stdout.strip()
    }
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kubeconfig"}}
    apply(cluster, secret | {"stringData": {"config": json.dumps(config)}}, namespace=namespace)
    volumes = [{"name": "config", "secret": {"secretName": "kubeconfig"}}]
    spec = {"automountServiceAccountToken": False, "volumes": volumes}
    for name, folder in {"guide": "/home/kubectl/.kube", "image": "/crds/.kube"}.items():
        mounts = [{"name": "config", "mountPath": folder}]
        log = finish(cluster, namespace, pod(name, installer, spec=spec, volumeMounts=mounts))
        assert log.count(".eevee.bot unchanged") == 5
