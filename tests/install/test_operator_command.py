"""`kubewright operator`, and deploy/install.yaml."""

import json

import yaml

from kubewright.cli.install.names import NAMESPACE
from tests.install.scenario import CHART, INSTALL_YAML, Holding, names
from tests.install.stage import EVERYTHING, OURS
from tests.support import apply


def test_remove_works_with_the_operator_gone_and_a_new_deploy_carries_on(stage, home, namespace):
    deploy = ["operator", "deploy", "-n", home, "-k", "cm", "--kind=Secret"]
    stage.kubewright(*deploy)
    with stage.running(home):
        holding = Holding(stage, namespace)
        holding.add("doomed")
        holding.until_held("doomed", "for-doomed")
    here = ["--namespace", namespace]
    theirs = '[{"op": "add", "path": "/metadata/finalizers/-", "value": "acme.io/keep"}]'
    stage.kubectl("patch", "configmap", "for-first", "--type=json", "-p", theirs, *here)
    stage.kubectl("delete", "secret", "doomed", "--wait=false", *here)

    before = holding.finalizers(), names(stage, EVERYTHING, *OURS)
    preview = stage.kubewright("operator", "remove", "-n", home, "--dry-run").stdout
    assert f"Secret {namespace}/first patched (dry run)" in preview
    elsewhere = stage.kubewright("operator", "remove", check=False)
    assert f"`kubewright operator remove -n {home}` removes it" in elsewhere.stderr
    assert (holding.finalizers(), names(stage, EVERYTHING, *OURS)) == before

    stage.kubectl("delete", "deployments", "--all", "-n", home)
    stage.kubewright("operator", "remove", "-n", home)
    assert holding.finalizers() == {"for-first": ["acme.io/keep"]}
    assert names(stage, "secrets", *here) == {"first"}
    assert names(stage, EVERYTHING, *OURS) == set()
    assert stage.kubewright("operator", "remove", "-n", home).stdout == ""

    stage.kubewright(*deploy)
    with stage.running(home):
        holding.until_held("holder", "first")
        holding.add("second")
        holding.until_held("for-second")
    assert holding.log("created") == ["first", "doomed", "second"]


def test_deploy_makes_what_the_chart_would(stage, home):
    kinds = ["--kind=sts,po", "--kind=Ingress", "-k", "pods"]
    stage.kubewright("operator", "deploy", "-n", home, *kinds, "--image=example.com/kw:7")
    values = {
        "managedKinds": ["statefulsets.apps", "pods", "ingresses.networking.k8s.io"],
        "extraPermissions": [],
        "installCRDs": False,
        "image": {"repository": "example.com/kw", "tag": "7"},
    }
    template = ["template", "kubewright", CHART, "-n", home, "--no-hooks", "--values=-"]
    chart = stage.helm(*template, input=json.dumps(values)).stdout
    chart = chart.replace("managed-by: Helm", "managed-by: kubewright")
    chart = chart.replace(" --helm-release kubewright", "")  # from the command in a warning
    difference = stage.kubectl("diff", "--server-side", "-f", "-", input=chart, check=False)
    assert (difference.returncode, difference.stdout, difference.stderr) == (0, "", "")


def test_a_deploy_that_is_refused_or_a_dry_run_changes_nothing(stage):
    def deploy(*flags):
        return stage.kubewright("operator", "deploy", "-n", "unmade", *flags, check=False)

    assert "did you mean deployments?" in deploy("-k", "deploymnts").stderr
    preview = deploy("-k", "pods", "--dry-run")
    assert "Deployment unmade/kubewright-dynamic created (dry run)" in preview.stdout
    assert names(stage, EVERYTHING, *OURS) | names(stage, "crds") == set()

    stage.kubectl("apply", "-f", INSTALL_YAML)
    assert "two would run each rule twice" in deploy("-k", "pods").stderr
    assert "unmade" not in names(stage, "namespaces")

    stage.pod(NAMESPACE, "app.kubernetes.io/component=dynamic")
    stage.kubewright("operator", "remove")
    assert names(stage, EVERYTHING, *OURS) | names(stage, "pods", "-n", NAMESPACE) == set()
    assert len(names(stage, "crds")) == 2


def test_create_prints_a_rule_that_the_server_takes(stage, namespace):
    stage.kubewright("crds", "--install", "--operators=dynamic")
    plain = stage.kubewright("operator", "create", "plain").stdout
    assert set(yaml.safe_load(plain)["spec"]) > {"onCreate", "onUpdate", "onDelete"}
    assert yaml.safe_load(plain)["spec"]["namespace"] == "default"
    query = 'MATCH (p:Pod {name: "{{$.metadata.name}}"}) // a: #b\nDELETE p;'
    apply(stage, stage.kubewright("operator", "create", "no", "-u", query, "-n", namespace).stdout)
    spec = stage.get("dynamicoperator", "no", "-n", namespace)["spec"]
    assert (spec["resourceKind"], spec["onUpdate"], spec.get("onCreate")) == ("pods", query, None)
