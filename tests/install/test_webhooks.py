"""The policies' webhooks, under the installation's rights. No way of uninstalling leaves one."""

import pytest

from tests.install.scenario import (
    PATIENCE,
    WEBHOOKS,
    install_yaml,
    names,
    reasons,
    rule,
    until_watching,
)
from tests.support import apply, wait_for

KINDS = {"managedKinds": ["configmaps"]}


def enforce(stage, namespace):
    spec = {"resourceKind": "configmaps", "namespace": namespace, "enforcement": "Deny"}
    spec |= {"validate": 'RETURN "never" AS message', "mutate": 'SET self.data.a = "b"'}
    apply(
        stage,
        rule("policy", **spec),
        rule("in-cel", **spec | {"mutate": None}),
        namespace=namespace,
    )
    until_watching(stage, namespace, 2)
    wait_for(lambda: len(webhooks(stage)) == 4)


def webhooks(stage):
    """And the generated policies."""
    generated = "validatingadmissionpolicies,validatingadmissionpolicybindings"
    return stage.get(f"{WEBHOOKS},{generated}", "-l", "kubewright.dev/policies")["items"]


def reports(stage, namespace):
    listed = ["get", "reports.openreports.io", "-oname", "-n", namespace]
    return stage.kubectl(*listed, check=False).stdout


def test_the_chart_lets_it_register_and_report_and_helm_uninstall_removes_them(
    stage, home, namespace
):
    stage.kubectl("create", "configmap", "old", "-n", namespace)
    stage.install(home, KINDS)
    with stage.process(home):
        enforce(stage, namespace)
        wait_for(lambda: reports(stage, namespace), PATIENCE)
    services = [each["webhooks"][0]["clientConfig"]["service"] for each in webhooks(stage)[:2]]
    assert [(each["namespace"], each["name"]) for each in services] == [
        (home, "kw-kubewright-dynamic")
    ] * 2
    assert "kw-kubewright-dynamic" in names(stage, "services", "-n", home)
    stage.uninstall(home)
    assert webhooks(stage) == []
    wait_for(lambda: not names(stage, "secrets", "-n", home), PATIENCE)


@pytest.mark.parametrize("way", ["--no-hooks", "remove", "kubectl delete"])
def test_they_go_with_an_operator_that_is_down(stage, home, namespace, way):
    manifests = install_yaml(home)
    if way == "--no-hooks":
        stage.install(home, KINDS)
    else:
        apply(stage, manifests)
    with stage.process(home):
        enforce(stage, namespace)
    assert len(webhooks(stage)) == 4
    if way == "--no-hooks":
        stage.helm("uninstall", "kw", "-n", home, way)
    elif way == "remove":
        stage.kubewright("operator", "remove", "-n", home)
    else:
        stage.kubectl("delete", "--filename=-", "--wait=false", input=manifests)
    wait_for(lambda: not webhooks(stage), PATIENCE)


def test_they_go_with_its_deployment(stage, home, namespace):
    stage.install(home, KINDS)
    with stage.process(home) as operator:
        enforce(stage, namespace)
        stage.kubectl("delete", "deployment", "kw-kubewright-dynamic", "-n", home)
        assert operator.wait(PATIENCE) == 0
    assert webhooks(stage) == []


def test_they_go_when_an_upgrade_turns_admission_off(stage, home, namespace):
    stage.install(home, KINDS)
    with stage.process(home):
        enforce(stage, namespace)
    stage.install(home, KINDS | {"dynamic": {"admission": {"enabled": False}}})
    wait_for(lambda: not webhooks(stage), PATIENCE)
    old = stage.pod(home, "app.kubernetes.io/component=dynamic")
    stage.kubectl("scale", "deployment", "kw-kubewright-dynamic", "--replicas=0", "-n", home)
    stage.kubectl("wait", "--for=delete", f"pod/{old['metadata']['name']}", "-n", home)
    wait_for(lambda: not names(stage, "pods", "-n", home))
    stage.kubectl("scale", "deployment", "kw-kubewright-dynamic", "--replicas=1", "-n", home)
    with stage.process(home):
        wait_for(lambda: set(reasons(stage, namespace).values()) == {"NotEnforced"}, PATIENCE)
