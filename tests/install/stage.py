"""A sandbox with helm. It has no kubelet, so this runs a pod's program in place of one."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.programs import run
from tests.install.scenario import CHART, WEBHOOKS
from tests.support import free_port, wait_for

PROGRAM = [sys.executable, "-m", "kubewright"]
OURS = ["--all-namespaces", "--selector=app.kubernetes.io/part-of=kubewright"]
EVERYTHING = (
    "clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,services,deployments"
)


def _variables(container):
    return {each["name"]: each.get("value", "a-token") for each in container.get("env", ())}


class Stage(Cluster):
    def __init__(self, sandbox):
        super().__init__(sandbox.kubeconfig, "localhost/kubewright:test")
        self.sandbox = sandbox

    def kubewright(self, *arguments, check=True):
        return run(*PROGRAM, *arguments, f"--kubeconfig={self.kubeconfig}", check=check)

    def install(self, namespace, values=None, *flags, check=True):
        """Installs or upgrades the release `kw`."""
        command = ["upgrade", "--install", "kw", CHART, "-n", namespace, "--values=-", *flags]
        return self.helm(*command, input=json.dumps(values or {}), check=check)

    def uninstall(self, namespace, job="uninstall"):
        """With the chart's hook."""
        with ThreadPoolExecutor() as pool:
            helm = pool.submit(self.helm, "uninstall", "kw", "-n", namespace, "--timeout=40s")
            self.run_job(namespace, job)
            helm.result()

    def run_job(self, namespace, component):
        """Under the rights that it really has. Returns what it said."""
        selector = f"app.kubernetes.io/component={component}"
        spec = self.pod(namespace, selector)["spec"]
        (container,) = spec["containers"]
        variables = [f"{name}={value}" for name, value in _variables(container).items()]
        said = run("env", *variables, *self._command(namespace, spec), *container["args"]).stderr
        self.end_pod(namespace, selector, "Succeeded")
        return said

    def pod(self, namespace, selector):
        return wait_for(lambda: self.get("pods", "-n", namespace, "-l", selector)["items"])[0]

    def end_pod(self, namespace, selector, phase):
        name = self.pod(namespace, selector)["metadata"]["name"]
        patch = json.dumps({"status": {"phase": phase}})
        self.kubectl("patch", "pod", name, "-n", namespace, "--subresource=status", "-p", patch)

    @contextmanager
    def running(self, namespace, selector="app.kubernetes.io/component=dynamic", *flags):
        """Gives the port of its metrics."""
        port = free_port()
        metrics = f"--metrics-bind-address=127.0.0.1:{port}"
        with self.process(namespace, selector, metrics, *flags):
            yield port

    @contextmanager
    def process(self, namespace, selector="app.kubernetes.io/component=dynamic", *flags):
        """A pod's arguments, variables and account, on loopback. It ends as a pod does."""
        spec = self.pod(namespace, selector)["spec"]
        (container,) = spec["containers"]
        variables = _variables(container)
        variables |= {"HTTP_API_HOST": "127.0.0.1", "HTTP_API_PORT": str(free_port())}
        local = ["--health-probe-bind-address=0", "--metrics-bind-address=127.0.0.1:0"]
        if any(each.startswith("--admission-service") for each in container["args"]):
            local += ["--admission-bind-address=127.0.0.1:0"]
        command = [*self._command(namespace, spec), *container["args"], *local, *flags]
        with subprocess.Popen(command, env=os.environ | variables) as process:
            try:
                yield process
            finally:
                process.terminate()
        assert process.returncode == 0

    def _command(self, namespace, spec):
        user = f"system:serviceaccount:{namespace}:{spec['serviceAccountName']}"
        return [*PROGRAM, f"--kubeconfig={self.sandbox.kubeconfig_for(user)}"]

    def may(self, account, verb, resource, namespace=""):
        """`account` is namespace:name, and `resource` is plural[/subresource][.group]."""
        name, _, group = resource.partition(".")
        plural, _, subresource = name.partition("/")
        asked = {"verb": verb, "group": group, "resource": plural, "subresource": subresource}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "spec": {
                "user": f"system:serviceaccount:{account}",
                "resourceAttributes": asked | {"namespace": namespace},
            },
        }
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        answer = self.kubectl("create", "--raw", path, "-f", "-", input=json.dumps(review))
        return json.loads(answer.stdout)["status"]["allowed"]

    def reset(self):
        """Removes every installation. Rules go too, whatever still holds them."""
        self.kubectl("delete", EVERYTHING, *OURS, "--wait=false")
        for held in (["dynamicoperators", "-A"], [EVERYTHING, *OURS]):
            found = self.kubectl("get", *held, "-ojson", check=False).stdout
            if json.loads(found or "{}").get("items"):
                patch = ["--type=merge", '--patch={"metadata": {"finalizers": null}}']
                self.kubectl("patch", "--filename=-", *patch, input=found)
        policies = "validatingadmissionpolicies,validatingadmissionpolicybindings"
        self.kubectl("delete", f"crds,{policies},{WEBHOOKS}", "--all", "--wait=false")
        wait_for(lambda: not self.get("crds")["items"])
