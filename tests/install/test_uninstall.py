"""An installation that is deleted by something other than its own uninstaller."""

import json
import os
import subprocess
import sys

from tests.install.scenario import CHART, PATIENCE, Holding, install_yaml, names, reasons
from tests.install.stage import EVERYTHING, OURS
from tests.support import apply, wait_for

OBJECTS = "secrets,configmaps"
KINDS = {"managedKinds": ["secrets", "configmaps"]}
MERGES = 'MERGE (:ConfigMap {name: "merged"})'


def held_rbac(stage):
    found = stage.get(EVERYTHING, *OURS)["items"]
    return [each["metadata"]["finalizers"] for each in found if "finalizers" in each["metadata"]]


def test_deleting_install_yaml_releases_everything_and_prunes_nothing(stage, home, namespace):
    manifests = install_yaml(home)
    apply(stage, manifests)
    with stage.process(home) as operator:
        holding = Holding(stage, namespace, reconcile=MERGES, deletionPolicy="Delete")
        wait_for(lambda: "merged" in names(stage, "configmaps", "-n", namespace))
        stage.kubectl("delete", "--filename=-", f"--timeout={PATIENCE}s", input=manifests)
        assert operator.wait(PATIENCE) == 0
    assert holding.finalizers(OBJECTS) == {}
    assert names(stage, OBJECTS, "-n", namespace) >= {"first", "for-first", "merged"}
    assert names(stage, EVERYTHING, *OURS) | names(stage, "crds") == set()


def test_whoever_deletes_a_dead_operator_is_told_the_way_out(stage, home, namespace):
    manifests = install_yaml(home)
    apply(stage, manifests)
    with stage.running(home):
        holding = Holding(stage, namespace)
    delete = ["delete", "secret", "first", "-n", namespace, "--wait=false"]
    command = f"kubewright operator remove -n {home}"
    assert stage.kubectl(*delete).stderr == ""
    assert stage.kubectl(*delete).stderr.endswith(f"{command}\n")

    said = stage.kubectl("delete", "--filename=-", "--wait=false", input=manifests).stderr
    assert f"{command}\n" in said
    wait_for(lambda: "ruleledgers.kubewright.dev" not in names(stage, "crds"))
    hint = "if-stuck-run-kubewright-operator-remove"
    wait_for(lambda: hint in json.dumps(stage.get("namespace", home)["status"]), PATIENCE)

    stage.kubewright(*command.split()[1:])
    assert holding.finalizers(OBJECTS) == {}
    assert names(stage, "secrets", "-n", namespace) | names(stage, EVERYTHING, *OURS) == set()
    wait_for(lambda: not names(stage, "crds"))


def test_a_shard_releases_its_own_rules_when_its_deployment_goes_and_at_no_other_stop(
    stage, home, namespace
):
    stage.install(home, KINDS | {"dynamic": {"shards": ["default", "blue"]}})
    blue = ["deployment", "kw-kubewright-dynamic-blue", "-n", home]
    with stage.process(home, "kubewright.dev/shard=default") as default:
        other = Holding(stage, stage.sandbox.new_namespace())
        with stage.process(home, "kubewright.dev/shard=blue"):
            holding = Holding(stage, namespace, "blue")
            before = holding.finalizers()
            stage.kubectl("rollout", "restart", *blue)
            stage.kubectl("scale", "--replicas=0", *blue)
        assert holding.finalizers() == before
        assert [len(each) for each in held_rbac(stage)] == [2] * 7

        stage.kubectl("scale", "--replicas=1", *blue)
        with stage.process(home, "kubewright.dev/shard=blue"):
            holding.add("second")
            holding.until_held("second")
            stage.kubectl("delete", *blue)
        holding.check_released()
        assert set(other.finalizers()) == {"holder", "first", "for-first"}
        assert [len(each) for each in held_rbac(stage)] == [1] * 7

        stage.kubectl("delete", "clusterrolebinding", "kw-kubewright-dynamic", "--timeout=60s")
        assert default.wait(PATIENCE) == 0
    other.check_released()
    assert held_rbac(stage) == []


def test_a_namespace_that_stops_its_pods_first_counts_as_an_uninstall(stage, home, namespace):
    stage.install(home, KINDS)
    with stage.process(home):
        holding = Holding(stage, namespace)
        stage.kubectl("delete", "namespace", home, "--wait=false")
    holding.check_released()
    assert held_rbac(stage) == []


def test_a_grant_that_is_revoked_first_releases_what_rests_on_it(stage, home, namespace):
    here = ["--namespace", namespace]
    stage.kubectl("create", "role", "all", "--verb=*", f"--resource={OBJECTS}", *here)
    account = f"--serviceaccount={namespace}:default"
    stage.kubectl("create", "rolebinding", "all", "--role=all", account, *here)
    stage.install(home, KINDS | {"dynamic": {"impersonateIn": [namespace]}})
    with stage.process(home) as operator:
        tenant = Holding(stage, namespace, serviceAccountName="default")
        plain = Holding(stage, stage.sandbox.new_namespace())
        stage.kubectl("delete", "clusterrole", "kw-kubewright-dynamic-kinds", "--timeout=60s")
        assert plain.finalizers(OBJECTS) == {}
        tenant.until_held("first")

        grant = ["rolebinding", "kw-kubewright-dynamic-impersonate", *here]
        stage.kubectl("delete", *grant, "--timeout=60s")
        wait_for(lambda: reasons(stage, namespace) == {"holder": "Forbidden"}, PATIENCE)
        assert tenant.finalizers(OBJECTS) == plain.finalizers(OBJECTS) == {}
        assert operator.poll() is None


def test_the_hook_in_the_output_of_helm_template_does_nothing(stage, home, namespace):
    template = ["template", "kw", CHART, "-n", home, "--values=-"]
    apply(stage, stage.helm(*template, input=json.dumps(KINDS)).stdout)
    with stage.running(home):
        holding = Holding(stage, namespace)
    before = holding.finalizers(), held_rbac(stage)
    assert "Helm is not uninstalling" in stage.run_job(home, "uninstall")
    assert names(stage, "deployments", "-n", home) == {"kw-kubewright-dynamic"}
    assert (holding.finalizers(), held_rbac(stage)) == before


def test_the_kanidm_operator_releases_its_finalizers_and_so_does_its_hook(stage, home, namespace):
    def finalizers():
        return stage.get("kanidmgroup", "staff", "-n", namespace)["metadata"].get("finalizers")

    values = {"dynamic": {"enabled": False}, "kanidm": {"enabled": True}}
    stage.install(home, values)
    group = {"apiVersion": "kaniop.rs/v1beta1", "kind": "KanidmGroup"}
    group |= {"metadata": {"name": "staff"}, "spec": {"kanidmRef": {"name": "absent"}}}
    apply(stage, group, namespace=namespace)
    kanidm = "app.kubernetes.io/component=kanidm"
    with stage.process(home, kanidm) as operator:
        assert wait_for(finalizers, PATIENCE) == ["kanidmgroups.kaniop.rs/finalizer"]
        stage.kubectl("delete", "serviceaccount", "kw-kubewright-kanidm", "-n", home)
        assert operator.wait(PATIENCE) == 0
    assert (finalizers(), held_rbac(stage)) == (None, [])

    stage.install(home, values)
    stage.helm("rollback", "kw", "1", "-n", home)  # so that the hook is of an earlier revision
    with stage.process(home, kanidm):
        wait_for(finalizers, PATIENCE)
    stage.uninstall(home, "uninstall-kanidm")
    assert finalizers() is None
    assert names(stage, EVERYTHING, *OURS) == set()


PYTHON_OPERATOR = """
import sys
import kubewright as kw
from kubewright.kinds import Secret

@kw.reconciler(Secret, name="keeper.example.dev")
async def keep(it, cluster):
    return kw.Ready()

@keep.finalize
async def never_done(it, cluster):
    return kw.Waiting("Busy", "never done")

kw.run(keep, kubeconfig=sys.argv[1], namespace=sys.argv[2])
"""


def test_a_python_operator_that_is_told_its_installation_releases_its_finalizer(stage, namespace):
    def finalizers(kind):
        return stage.get(kind, "keeper", *here)["metadata"].get("finalizers")

    here = ["--namespace", namespace]
    stage.kubectl("create", "deployment", "keeper", "--image=none", "--replicas=0", *here)
    stage.kubectl("create", "serviceaccount", "keeper", *here)
    stage.kubectl("create", "secret", "generic", "keeper", *here)
    named = f"Deployment/{namespace}/keeper, serviceaccount/{namespace}/keeper"
    command = [sys.executable, "-c", PYTHON_OPERATOR, stage.kubeconfig, namespace]
    with subprocess.Popen(command, env=os.environ | {"KUBEWRIGHT_INSTALLATION": named}) as operator:
        try:
            wait_for(lambda: finalizers("secret") and finalizers("serviceaccount"), PATIENCE)
            stage.kubectl("delete", "deployment", "keeper", *here)
            assert operator.wait(PATIENCE) == 0
        finally:
            operator.kill()
    assert (finalizers("secret"), finalizers("serviceaccount")) == (None, None)
