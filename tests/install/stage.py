"""A sandbox with helm. It has no kubelet, so this runs a pod's program in place of one."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.programs import run
from tests.install.scenario import CHART
from tests.support import wait_for

PROGRAM = [sys.executable, "-m", "kubewright"]
OURS = ["--all-namespaces", "--selector=app.kubernetes.io/part-of=kubewright"]
EVERYTHING = (
    "clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,services,deployments"
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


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

    def uninstall(self, namespace):
        """With the chart's hook, run under the rights that it really has."""
        with ThreadPoolExecutor() as pool:
            helm = pool.submit(self.helm, "uninstall", "kw", "-n", namespace, "--timeout=40s")
            selector = "app.kubernetes.io/component=uninstall"
            spec = self.pod(namespace, selector)["spec"]
            run(*self._command(namespace, spec), *spec["containers"][0]["args"])
            self.end_pod(namespace, selector, "Succeeded")
            helm.result()

    def pod(self, namespace, selector):
        return wait_for(lambda: self.get("pods", "-n", namespace, "-l", selector)["items"])[0]

    def end_pod(self, namespace, selector, phase):
        name = self.pod(namespace, selector)["metadata"]["name"]
        patch = json.dumps({"status": {"phase": phase}})
        self.kubectl("patch", "pod", name, "-n", namespace, "--subresource=status", "-p", patch)

    @contextmanager
    def running(self, namespace, selector="app.kubernetes.io/component=dynamic", *flags):
        """A pod's arguments, variables and account, on loopback. Gives the port of its metrics."""
        spec = self.pod(namespace, selector)["spec"]
        (container,) = spec["containers"]
        variables = {
            each["name"]: each.get("value", "a-token") for each in container.get("env", ())
        }
        variables |= {"HTTP_API_HOST": "127.0.0.1", "HTTP_API_PORT": str(free_port())}
        port = free_port()
        local = ["--health-probe-bind-address=0", f"--metrics-bind-address=127.0.0.1:{port}"]
        command = [*self._command(namespace, spec), *container["args"], *local, *flags]
        with subprocess.Popen(command, env=os.environ | variables) as process:
            try:
                yield port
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
        found = self.kubectl("get", "dynamicoperators", "-A", "-ojson", check=False).stdout
        for each in json.loads(found or "{}").get("items", ()):
            address = [each["metadata"]["name"], "-n", each["metadata"]["namespace"]]
            patch = ["--type=merge", '--patch={"metadata": {"finalizers": null}}']
            self.kubectl("patch", "dynamicoperator", *address, *patch)
        policies = "validatingadmissionpolicies,validatingadmissionpolicybindings"
        self.kubectl("delete", f"crds,{policies}", "--all", "--wait=false")
        wait_for(lambda: not self.get("crds")["items"])
