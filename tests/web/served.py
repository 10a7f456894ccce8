"""`kubewright web` as a real process, and a small shop for it to show."""

import http.client
import json
import os
import subprocess
import sys
from base64 import b64encode
from contextlib import closing, contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tests.support import apply, wait_for

PASSWORD = "hunter2-not-for-eyes"
ENCODED = b64encode(PASSWORD.encode()).decode()

SHOP = f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  replicas: 2
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      containers:
      - name: web
        image: web:latest
        envFrom: [{{secretRef: {{name: login}}}}, {{configMapRef: {{name: settings}}}}]
---
apiVersion: v1
kind: Service
metadata: {{name: web}}
spec: {{clusterIP: None, selector: {{app: web}}}}
---
apiVersion: v1
kind: Secret
metadata: {{name: login}}
stringData: {{password: {PASSWORD}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {{name: settings}}
data: {{colour: red}}
"""


def open_shop(sandbox, namespace):
    """Gives the names of its pods, once the controllers have nothing more to write."""
    apply(sandbox, SHOP, namespace=namespace)
    sandbox.kubectl(
        "wait", "-n", namespace, "deployment/web", "--for=jsonpath={.status.updatedReplicas}=2"
    )
    return sorted(names(sandbox, namespace, "pods"))


def names(sandbox, namespace, kind):
    listed = sandbox.kubectl("get", kind, "-n", namespace, "-o=jsonpath={.items[*].metadata.name}")
    return listed.stdout.split()


def stored(sandbox, namespace, kind, name):
    return json.loads(sandbox.kubectl("get", kind, name, "-n", namespace, "-o=json").stdout)


def start_pod(sandbox, namespace, name):
    """As a kubelet would report it."""
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    patch = json.dumps({"status": status})
    sandbox.kubectl("patch", "pod", name, "-n", namespace, "--subresource=status", "-p", patch)


def has_secret(text):
    return PASSWORD in text or ENCODED in text


class Reply(NamedTuple):
    status: int
    text: str
    headers: Any

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def ok(self):
        assert self.status == 200, self.text
        return self.json


class Served:
    def __init__(
        self,
        kubeconfig,
        *flags,
        env=None,
        program=(sys.executable, "-m", "kubewright"),
        stderr=None,
    ):
        self.process = subprocess.Popen(
            [*program, "web", "--port=0", *flags],
            env=os.environ | {"KUBECONFIG": str(kubeconfig)} | (env or {}),
            cwd=kubeconfig.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )
        self.link = self.process.stdout.readline().strip()
        assert self.link, "the console did not start"
        self.url, _, self.token = self.link.partition("/#token=")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    @contextmanager
    def _open(self, path, body, headers):
        sent = body if isinstance(body, bytes | None) else json.dumps(body)
        usual = {"Content-Type": "application/json", "Authorization": f"Bearer {self.token}"}
        headers = {
            name: text for name, text in (usual | (headers or {})).items() if text is not None
        }
        with closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)) as link:
            link.request("GET" if body is None else "POST", path, sent, headers)
            yield link.getresponse()

    def ask(self, path, body=None, headers=None):
        """A POST if there is a body, else a GET."""
        with self._open(path, body, headers) as answer:
            return Reply(answer.status, answer.read().decode(), answer.headers)

    def page(self, route, **body):
        return self.ask(f"/api/page/{route}", body)

    @contextmanager
    def live(self, route="live", **body):
        """Gives the states of a live result, each as it comes."""
        with self._open(f"/api/page/{route}", body, None) as answer:
            assert answer.status == 200, answer.read()
            yield map(json.loads, answer)

    def rule(self, namespace, name, holds):
        def listed():
            rules = self.ask("/api/page/rules").ok["rules"]
            mine = (
                each for each in rules if (each["namespace"], each["name"]) == (namespace, name)
            )
            return next(filter(holds, mine), None)

        return wait_for(listed, timeout=60)
