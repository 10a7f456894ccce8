"""The harness with the rule operator in it, and rules and workloads to give it."""

import asyncio
import json
import subprocess
import sys
from functools import partial

from kubewright.model.objects import name_of
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.operator import dynamic_operator
from kubewright.operators.dynamic.settings import Settings
from tests.harness.server import WRITES, Harness, ready_condition
from tests.support import eventually

__all__ = ["WRITES", "Lab", "job", "pod", "ready_condition", "workload"]


def pod(name, labels=None, **container):
    containers = [{"name": "main", "image": "app:1"} | container]
    return {"metadata": {"name": name, "labels": labels}, "spec": {"containers": containers}}


def workload(name, replicas=1, annotations=None, **pod_spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(name)["spec"] | pod_spec}
    return {
        "metadata": {"name": name, "annotations": annotations},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": template,
        },
    }


def job(name):
    return {
        "metadata": {"name": name},
        "spec": {"template": {"spec": pod(name)["spec"] | {"restartPolicy": "Never"}}},
    }


class Lab(Harness):
    def operator(self, context, **settings):
        return dynamic_operator(context, Settings(**settings))

    async def close(self):
        """The next test's operator would run any rule that was left."""
        if not self.context:
            await self.start(max_hold=0)
        for rule in (await self.client.list(Selection(RULES))).items:
            await self.delete("dynamicoperator", f"{rule['metadata']['namespace']}/{name_of(rule)}")
        try:
            await eventually(self._no_rules)
        finally:
            await self.stop()

    async def _no_rules(self):
        return not (await self.client.list(Selection(RULES))).items

    async def rule(self, name="rule", reason=None, **spec):
        """Creates a rule on this lab's namespace, and waits until the operator has judged it."""
        await self.create("dynamicoperator", name, spec={"namespace": self.namespace} | spec)
        return await self.judged(name, reason)

    async def edit(self, name="rule", reason=None, **spec):
        await self.patch("dynamicoperator", name, spec=spec)
        return await self.judged(name, reason)

    async def judged(self, name="rule", reason=None):
        def is_judged(rule):
            current = rule["status"]["observedGeneration"] == rule["metadata"]["generation"]
            return current and reason in (None, ready_condition(rule).get("reason"))

        return await self.until("dynamicoperator", name, is_judged)

    async def status(self, check, name="rule"):
        return (await self.until("dynamicoperator", name, lambda rule: check(rule["status"])))[
            "status"
        ]

    async def runs(self, at_least, name="rule"):
        return await self.status(lambda status: status["runs"] >= at_least, name)

    async def kubewright(self, *arguments, name="rule", **spec):
        """Runs `check` or `plan` on a rule for this namespace. Returns all that it prints."""
        rule = {"apiVersion": RULES.api_version, "kind": RULES.name, "spec": spec}
        rule["metadata"] = {"name": name, "namespace": self.namespace}
        spec.setdefault("namespace", self.namespace)
        command = [sys.executable, "-m", "kubewright", *arguments, "-"]
        command += ["--kubeconfig", self.sandbox.kubeconfig]
        run = partial(subprocess.run, input=json.dumps(rule), text=True, capture_output=True)
        ran = await asyncio.to_thread(run, command)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout + ran.stderr

    async def events(self, name="rule"):
        return await super().events(name)

    async def account(self, name, *rules, cluster_wide=False):
        """A ServiceAccount here with these (group, resource, verbs) rights."""
        await self.create("serviceaccount", name)
        role = "ClusterRole" if cluster_wide else "Role"
        title = f"{self.namespace}-{name}"
        rules = [{"apiGroups": [g], "resources": [r], "verbs": v.split()} for g, r, v in rules]
        subject = {"kind": "ServiceAccount", "name": name, "namespace": self.namespace}
        await self.bind(role, title, rules, subject)
