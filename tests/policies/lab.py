"""The rule operator with its webhook on loopback, and ways to see what it admits and reports."""

import asyncio
import json
import re
import subprocess
import sys
from functools import partial
from secrets import token_hex

from kubewright.kube.api.paths import collection_path, object_path
from kubewright.model.errors import ApiError, NotFound
from kubewright.model.reader import Selection
from kubewright.operators.dynamic.api import RULES
from kubewright.operators.dynamic.enforcement.report_kinds import CLUSTER_REPORTS, REPORTS
from kubewright.operators.dynamic.settings import WebhookEndpoint
from tests.operators.dynamic.lab import Lab
from tests.support import eventually, free_port

CONFIGURATION = "kubewright-policies"
WEBHOOK_KINDS = ("validatingwebhookconfiguration", "mutatingwebhookconfiguration")
GENERATED_KINDS = ("validatingadmissionpolicy", "validatingadmissionpolicybinding")

NO_LATEST = """
UNWIND containers(self) AS c
WITH c WHERE c.image ENDS WITH ":latest"
RETURN c.name + " runs " + c.image AS message, "spec.containers" AS path
"""
NO_BAD_KEYS = """
UNWIND keys(self.data) AS key
WITH key WHERE key STARTS WITH "bad"
RETURN key + " is bad" AS message
"""
UNIQUE_HOSTS = """
UNWIND self.spec.rules AS rule
MATCH (other:Ingress)
WHERE other.name != self.name AND rule.host IN other.spec.rules[*].host
RETURN rule.host + " belongs to " + other.name AS message
"""


def ingress(name, *hosts):
    return {"metadata": {"name": name}, "spec": {"rules": [{"host": each} for each in hosts]}}


def configmap(name, *keys, labels=None):
    return {"metadata": {"name": name, "labels": labels}, "data": dict.fromkeys(keys, "x")}


def policy(name="policy", **spec):
    head = {"apiVersion": RULES.api_version, "kind": RULES.name}
    return head | {"metadata": {"name": name}, "spec": spec}


async def stored_reports(client, namespace=None):
    try:
        listings = [await client.list(Selection(kind)) for kind in (REPORTS, CLUSTER_REPORTS)]
    except NotFound:
        return []
    found = [each for listing in listings for each in listing.items]
    return [each for each in found if namespace in (None, each["metadata"].get("namespace", ""))]


class PolicyLab(Lab):
    generates = False
    """Whether what compiles to CEL leaves the webhook."""

    def __init__(self, sandbox, client, namespace):
        super().__init__(sandbox, client, namespace)
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"https://{self.address}"

    def operator(self, context, **settings):
        endpoint = WebhookEndpoint(bind_address=self.address, namespace="default", url=self.url)
        usual = {"webhook": endpoint, "generate_policies": self.generates}
        return super().operator(context, **usual | settings)

    async def rule(self, name="rule", reason="Watching", **spec):
        """Returns once the API server calls whatever webhook it has."""
        rule = await super().rule(name, reason, **spec)
        await self.in_effect()
        return rule

    async def edit(self, name="rule", reason="Watching", **spec):
        rule = await super().edit(name, reason, **spec)
        await self.in_effect()
        return rule

    async def in_effect(self):
        """The server takes in configurations in order, so a later one shows that it has ours."""
        if self.generates:
            await self.generated_in_effect()
        for kind in WEBHOOK_KINDS:
            name = f"marker-{token_hex(4)}"
            covered = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["limitranges"]}
            entry = {
                "name": f"{name}.example.dev",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"url": self.url},
                "rules": [covered | {"operations": ["CREATE"]}],
                "objectSelector": {"matchLabels": {"marker": name}},
            }
            await self.create(kind, name, webhooks=[entry])
            marked = {"metadata": {"name": "marker", "labels": {"marker": name}}}

            async def is_called(name=name, marked=marked):
                return name in await self.refusal("limitrange", marked)

            await eventually(is_called)
            await self.delete(kind, name)

    async def generated_in_effect(self):
        name = f"marker-{token_hex(4)}"
        marked = {"metadata": {"name": "marker", "labels": {"marker": name}}}
        covered = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["limitranges"]}
        matched = {"resourceRules": [covered | {"operations": ["CREATE"]}]}
        matched["objectSelector"] = {"matchLabels": {"marker": name}}
        specs = [
            {"matchConstraints": matched, "validations": [{"expression": "false"}]},
            {"policyName": name, "validationActions": ["Deny"]},
        ]
        for kind, spec in zip(GENERATED_KINDS, specs, strict=True):
            await self.create(kind, name, spec=spec)

        async def is_run():
            return name in await self.refusal("limitrange", marked)

        await eventually(is_run)
        for kind in GENERATED_KINDS:
            await self.delete(kind, name)

    async def refusal(self, kind, obj, *, keep=False, client=None):
        """Of a creation, which is a dry run unless `keep`. Empty if it is admitted."""
        ref = await self.ref(kind, obj["metadata"]["name"])
        body = obj | {"apiVersion": ref.kind.api_version, "kind": ref.kind.name}
        body["metadata"] = obj["metadata"] | {"name": ref.name}
        path, params = collection_path(ref.kind, ref.namespace), {} if keep else {"dryRun": "All"}
        return await _refusal(
            (client or self.client).request("POST", path, params=params, body=body)
        )

    async def patch_refusal(self, kind, name, patch, below=""):
        path, merge = object_path(await self.ref(kind, name)), "application/merge-patch+json"
        return await _refusal(
            self.client.request("PATCH", path + below, body=patch, content_type=merge)
        )

    async def delete_refusal(self, kind, name):
        return await _refusal(self.delete(kind, name))

    async def kubectl(self, *arguments, obj=None):
        """For warnings, which it prints on stderr."""
        run = partial(self.sandbox.kubectl, *arguments, "-n", self.namespace, check=False)
        return await asyncio.to_thread(run, input=obj and json.dumps(obj))

    async def warnings(self, obj):
        """At the creation of a ConfigMap, which must be admitted."""
        ran = await self.kubectl(
            "create", "-f-", obj=obj | {"apiVersion": "v1", "kind": "ConfigMap"}
        )
        assert ran.returncode == 0, ran.stderr
        return ran.stderr

    async def entries(self, kind=WEBHOOK_KINDS[0]):
        found = await self.get(kind, CONFIGURATION)
        return {each["name"].partition(".")[0]: each for each in (found or {}).get("webhooks", ())}

    async def results(self, namespace=None):
        reports = await stored_reports(
            self.client, self.namespace if namespace is None else namespace
        )
        return [each for report in reports for each in report["results"]]

    async def reported(self, *expected, namespace=None):
        """Waits for exactly these, each as `result Kind name: message`."""

        async def are_reported():
            results = await self.results(namespace)
            assert sorted(map(summary_of, results)) == sorted(expected)
            return results or True

        return await eventually(are_reported)

    async def counted(self, name="rule", **expected):
        wanted = {key.rstrip("_"): value for key, value in expected.items()}.items()
        return await self.status(lambda status: wanted <= status["findings"].items(), name)

    async def program(self, *arguments, stdin=None, user=None):
        command = [sys.executable, "-m", "kubewright", *arguments]
        kubeconfig = self.sandbox.kubeconfig_for(user) if user else self.sandbox.kubeconfig
        command += ["--kubeconfig", kubeconfig]
        run = partial(subprocess.run, input=stdin, text=True, capture_output=True)
        return await asyncio.to_thread(run, command)


def reason_in(refusal):
    """Without the words that say whether a webhook or a generated policy refused."""
    return re.sub(r"^.*? denied (the )?request: ", "", refusal)


def summary_of(result):
    (about,) = result["resources"]
    return f"{result['result']} {about['kind']} {about['name']}: {result['message']}"


async def _refusal(request):
    try:
        await request
    except ApiError as error:
        return error.message
    return ""
