"""The page on installing, on a cluster with real pods: `make try-manual`."""

import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.e2e.harness import images
from tests.e2e.harness.private import PrivateCluster
from tests.manual.checklists import INSTALLING, Checklist
from tests.manual.clones import in_a_clone

pytestmark = pytest.mark.timeout(1800)

HELM = "helm install kubewright charts/kubewright -n kubewright --create-namespace"
RELEASE = "kubewright charts/kubewright -n kubewright"


def test_each_way_of_installing_and_uninstalling(servers):
    with in_a_clone([Path(sys.executable).parent]) as terminal:
        cluster, image = (
            PrivateCluster(terminal.folder / "e2e"),
            f"localhost/kubewright:{version('kubewright')}",
        )
        images.build(image, images.LOCAL_BASE)
        with cluster.running(), Checklist(terminal, INSTALLING) as manual:
            for each in images.family(image).values():
                cluster.load(each)
            terminal.run(f'export KUBECONFIG={cluster.kubeconfig} PATH={cluster.bin}:"$PATH"')
            for way in (with_helm, with_kubectl, with_the_command_line, crds_alone):
                way(manual)


def first_rule_runs(manual, namespace):
    manual.terminal.run(
        f"kubectl wait deploy --all -n {namespace} --for=condition=Available --timeout=2m"
    )
    manual.run("kubewright operator create first | kubectl apply -f -")
    manual.terminal.shows(manual.take("kubewright rules -A"), "...\n... first ...Watching...")


def is_uninstalled(manual, namespace):
    manual.terminal.shows(f"kubectl get deploy -n {namespace}", "No resources found...")
    manual.terminal.shows("kubewright rules -A", "...\n... first ...was uninstalled...")


def with_helm(manual):
    assert "kind: Deployment" in manual.run("helm template", RELEASE)
    manual.run(HELM)
    first_rule_runs(manual, "kubewright")
    assert "REVISION: 2" in manual.run("helm upgrade", RELEASE)
    manual.run("kubectl get dynamicoperators -A -o yaml > rules.yaml")
    assert "name: first" in manual.terminal.run("cat rules.yaml")
    assert "default/first" in manual.run("kubewright plan --take-over")
    manual.run("kubewright operator disarm")
    manual.run("helm uninstall kubewright -n kubewright")
    is_uninstalled(manual, "kubewright")

    manual.run(HELM)
    first_rule_runs(manual, "kubewright")
    remove = "kubewright operator remove -n NAMESPACE --helm-release NAME"
    manual.run(remove, NAMESPACE="kubewright", NAME="kubewright")
    manual.run("helm uninstall --no-hooks", "kubewright -n kubewright")
    is_uninstalled(manual, "kubewright")
    manual.run("kubewright crds --operators dynamic | kubectl delete -f -")
    assert "dynamicoperators" not in manual.terminal.run("kubectl get crds")


def with_kubectl(manual):
    manual.run("kubectl apply -f deploy/install.yaml")
    first_rule_runs(manual, "cyphernetes-system")
    manual.run("kubectl delete -f deploy/install.yaml")
    assert "cyphernetes" not in manual.terminal.run("kubectl get crds,namespaces")


def with_the_command_line(manual):
    deploy = "kubewright operator deploy -k pods -k deployments"
    manual.run(deploy)
    first_rule_runs(manual, "cyphernetes-system")
    manual.run("kubewright operator remove")
    is_uninstalled(manual, "cyphernetes-system")

    manual.run(deploy, "-n operators")
    first_rule_runs(manual, "operators")
    manual.run("kubewright operator remove -n NAMESPACE", NAMESPACE="operators")
    is_uninstalled(manual, "operators")


def crds_alone(manual):
    terminal = manual.terminal
    terminal.run("kubectl create namespace eevee")
    manual.run("kubectl apply -f deploy/crds-job.yaml")
    terminal.run("kubectl wait job/install-crds -n eevee --for=condition=Complete --timeout=2m")
    terminal.run("kubectl get crd botmodules.eevee.bot")
    assert "kanidms.kaniop.rs" in manual.run("kubewright crds")
    assert "ruleledgers" in manual.run("kubewright crds --install --operators dynamic")
    manual.run("kubewright crds --install")
    terminal.run("kubectl get crd kanidms.kaniop.rs")
