"""What every installation must do, whether its pods are real or not."""

import json

import yaml

from kubewright.cli.install.names import NAMESPACE
from tests.e2e.harness.programs import CHECKOUT
from tests.e2e.pods import pod
from tests.operators.dynamic.guide import GUIDE
from tests.support import apply, wait_for

CHART = CHECKOUT / "charts/kubewright"
INSTALL_YAML = CHECKOUT / "deploy/install.yaml"
PATIENCE = 90
WEBHOOKS = "validatingwebhookconfigurations,mutatingwebhookconfigurations"

_LIMITS = {"limits": {"memory": "128Mi"}}
_LOG = 'MATCH (log:ConfigMap {name: "log"}) SET log.data.%s = log.data.%s + self.name + " ";'


def rule(name, **spec):
    return {
        "apiVersion": "cyphernetes-operator.cyphernet.es/v1",
        "kind": "DynamicOperator",
        "metadata": {"name": name},
        "spec": spec,
    }


def install_yaml(home):
    """For the namespace `home`, and with rights to what `Holding` needs."""
    objects = list(yaml.safe_load_all(INSTALL_YAML.read_text().replace(NAMESPACE, home)))
    (role,) = [o for o in objects if "rules" in o and o["metadata"]["name"].endswith("-kinds")]
    role["rules"] = [role["rules"][0] | {"apiGroups": [""], "resources": ["secrets", "configmaps"]}]
    return yaml.safe_dump_all(objects)


def names(cluster, kind, *flags):
    return {each["metadata"]["name"] for each in cluster.get(kind, *flags)["items"]}


def reasons(cluster, namespace):
    """Each rule's Ready reason, by name."""
    return {
        each["metadata"]["name"]: condition["reason"]
        for each in cluster.get("dynamicoperators", "-n", namespace)["items"]
        for condition in each.get("status", {}).get("conditions", ())
        if condition["type"] == "Ready"
    }


def until_watching(cluster, namespace, count):
    def watching():
        assert list(reasons(cluster, namespace).values()) == ["Watching"] * count
        return True

    wait_for(watching, PATIENCE)


def check_the_guides_rules(cluster, namespace, end_pod=None):
    """Where no kubelet runs pods, `end_pod(selector, phase)` must end them."""
    here = ["--namespace", namespace]
    rules = [each.replace("namespace: default", f"namespace: {namespace}") for each in GUIDE]
    apply(cluster, *rules)
    until_watching(cluster, namespace, len(rules))

    def ends(name, *args):
        return pod(name, cluster.image, args=list(args), resources=_LIMITS)

    def service(name, **spec):
        spec = {"ports": [{"port": 80}]} | spec
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}

    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "done"}}
    template = ends("done", "version")
    job["spec"] = {"template": {"metadata": template["metadata"], "spec": template["spec"]}}
    pods = [ends("fine", "version"), ends("fails", "nonsense"), pod("greedy", cluster.image)]
    services = [service("backed", selector={"app": "web"}), service("bare")]
    apply(cluster, *pods, job, *services, namespace=namespace)
    if end_pod:
        for name, phase in {"fine": "Succeeded", "fails": "Failed", "done": "Succeeded"}.items():
            end_pod(namespace, f"app={name}", phase)
    cluster.kubectl("wait", "--for=create", "endpoints/backed", *here)
    cluster.kubectl("label", "services", "--all", "touched=yes", *here)

    def cleaned():
        assert names(cluster, "pods,jobs,services", *here) == {"fine", "backed"}
        return True

    wait_for(cleaned, PATIENCE)
    cluster.kubectl("delete", "dynamicoperators", "--all", "--timeout=30s", *here)


class Holding:
    """A rule that holds a Secret, and logs its events. It needs configmaps and secrets."""

    def __init__(self, cluster, namespace, shard=None, **spec):
        self._cluster = cluster
        self._namespace = namespace
        self._here = ["--namespace", namespace]
        literals = ["--from-literal=created=", "--from-literal=deleted="]
        cluster.kubectl("create", "configmap", "log", *literals, *self._here)
        self.add("first")
        make = 'CREATE (c:ConfigMap {"metadata": {"name": "for-{{$.metadata.name}}"}});'
        events = {
            "onCreate": _LOG % ("created", "created") + make,
            "onDelete": _LOG % ("deleted", "deleted"),
        }
        watch = {"resourceKind": "secrets", "namespace": namespace}
        selector = {"selector": {"matchLabels": {"held": "yes"}}}
        holder = rule("holder", **watch, **selector, **events, **spec)
        holder["metadata"]["labels"] = shard and {"kubewright.dev/shard": shard}
        apply(cluster, holder, namespace=namespace)
        self.until_held("holder", "first", "for-first")
        wait_for(lambda: "true" in json.dumps(self.ledgers()), PATIENCE)

    def add(self, name):
        metadata = {"name": name, "labels": {"held": "yes"}}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
        apply(self._cluster, secret, namespace=self._namespace)

    def log(self, event):
        return self._cluster.get("configmap", "log", *self._here)["data"][event].split()

    def ledgers(self):
        found = self._cluster.get("ruleledgers")["items"]
        return [each for each in found if each["spec"]["rule"] == f"{self._namespace}/holder"]

    def finalizers(self, kinds="dynamicoperators,secrets,configmaps"):
        found = self._cluster.get(kinds, *self._here)["items"]
        metadata = [each["metadata"] for each in found]
        return {each["name"]: each["finalizers"] for each in metadata if "finalizers" in each}

    def until_held(self, *wanted):
        def held():
            assert set(wanted) <= set(self.finalizers())
            return True

        wait_for(held, PATIENCE)

    def check_released(self):
        assert self.finalizers() == {}
        assert reasons(self._cluster, self._namespace) == {"holder": "Uninstalled"}
        kept = names(self._cluster, "secrets,configmaps", *self._here)
        assert kept >= {"first", "for-first", "log"}
        assert self.ledgers()

    def check_resumed(self):
        self.until_held("holder", "first")
        self.add("second")
        self.until_held("second", "for-second")
        self._cluster.kubectl("delete", "secret", "first", "--timeout=30s", *self._here)
        assert (self.log("created"), self.log("deleted")) == (["first", "second"], ["first"])
