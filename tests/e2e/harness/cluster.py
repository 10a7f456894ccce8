"""kubectl and helm, for one cluster and no other."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from secrets import token_hex

from kubewright.sandbox.binaries import find_binaries
from tests.e2e.harness.programs import downloaded, run

_LABEL = "kubewright.dev/e2e"


def helm_path():
    return downloaded("kubernetes-helm", "4.2.0") / "helm"


class Cluster:
    """The cluster of a kubeconfig that has one context."""

    def __init__(self, kubeconfig, image):
        self.kubeconfig = kubeconfig
        self.image = image
        self._kubectl = find_binaries() / "kubectl"
        self._helm = helm_path()
        # Taken now, since the tests hide HOME later and a credential plugin may need it.
        # helm's HELM_KUBE* variables would override the kubeconfig.
        self._environment = {
            name: value for name, value in os.environ.items() if not name.startswith("HELM_")
        } | {
            "KUBECONFIG": str(kubeconfig),
            "KUBECACHEDIR": str(kubeconfig.with_name("kubectl-cache")),
            "KUBERC": "off",
        }

    def kubectl(self, *arguments, input="", check=True):
        """Runs kubectl. With `check`, a failure raises and quotes its output."""
        return run(self._kubectl, *arguments, input=input, check=check, env=self._environment)

    def shell(self, script, namespace, folder, **variables):
        """Runs commands as a user would, whose context has this namespace."""
        kubeconfig = shutil.copy(self.kubeconfig, folder / "kubeconfig")
        path = f"{self._kubectl.parent}{os.pathsep}{self._environment['PATH']}"
        env = self._environment | {"KUBECONFIG": str(kubeconfig), "PATH": path} | variables
        run(
            self._kubectl, "config", "set-context", "--current", f"--namespace={namespace}", env=env
        )
        return run("bash", "-euo", "pipefail", "-c", script, cwd=folder, env=env).stdout

    @contextmanager
    def following(self, *arguments):
        """The output of a kubectl that runs until the block ends."""
        command, pipe = [self._kubectl, *arguments], subprocess.PIPE
        with subprocess.Popen(command, stdout=pipe, text=True, env=self._environment) as process:
            try:
                yield process.stdout
            finally:
                process.kill()

    def helm(self, *arguments, input="", check=True):
        """Runs helm. With `check`, a failure raises and quotes its output."""
        return run(self._helm, *arguments, input=input, check=check, env=self._environment)

    def get(self, *arguments):
        """What `kubectl get` finds, decoded."""
        return json.loads(self.kubectl("get", *arguments, "--output=json").stdout)

    def new_namespace(self):
        """Creates a namespace that `clean` will remove, and returns once it can take pods."""
        name = f"e2e-{token_hex(4)}"
        metadata = {"name": name, "labels": {_LABEL: "true"}}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        self.kubectl("create", "--filename=-", input=json.dumps(namespace))
        self.kubectl("wait", "--for=create", "serviceaccount/default", "--namespace", name)
        return name

    def clean(self):
        """Deletes every namespace and cluster-wide object that carries the tests' label."""
        kinds = self.kubectl("api-resources", "--namespaced=false", "--verbs=list,delete", "-oname")
        selection = [",".join(kinds.stdout.split()), f"--selector={_LABEL}=true"]
        return self.kubectl("delete", *selection, "--timeout=2m").stdout

    def restart(self):
        """Restarts each Deployment that runs the image, and returns once all have rolled out."""
        for deployment in self.get("deployments", "--all-namespaces")["items"]:
            if self._runs_image(deployment["spec"]["template"]):
                self.kubectl("rollout", "restart", "deployment", *_address(deployment))
                self.kubectl(
                    "rollout", "status", "deployment", *_address(deployment), "--timeout=2m"
                )

    def logs(self):
        """The state, events and recent logs of each pod that runs the image, by pod."""
        pods = self.get("pods", "--all-namespaces")["items"]
        return {
            "{namespace}/{name}".format_map(pod["metadata"]): self._story(pod)
            for pod in pods
            if self._runs_image(pod) and "deletionTimestamp" not in pod["metadata"]
        }

    def _story(self, pod):
        name, *where = _address(pod)
        logs = ["logs", name, "--all-containers", "--prefix", "--tail=200"]
        commands = [["get", "pod", name], ["events", f"--for=pod/{name}"], logs]
        if any(each["restartCount"] for each in pod["status"].get("containerStatuses", [])):
            commands.append([*logs, "--previous"])
        results = [self.kubectl(*command, *where, check=False) for command in commands]
        return "\n".join(result.stdout + result.stderr for result in results)

    def _runs_image(self, pod):
        return any(container["image"] == self.image for container in pod["spec"]["containers"])


def _address(item):
    return item["metadata"]["name"], "--namespace", item["metadata"]["namespace"]
