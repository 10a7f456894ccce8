"""Applies an example as it is shipped, and holds it to what every example promises."""

import asyncio
import re
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import yaml

from tests.operators.dynamic.lab import WRITES, workload
from tests.support import apply, eventually, install

EXAMPLES = Path(__file__).parents[2] / "examples"
READS = {"get", "list", "watch"}
OWN_KINDS = {"dynamicoperator", "serviceaccount", "secret"}
OWN_KINDS |= {"clusterrole", "clusterrolebinding", "role", "rolebinding"}


@cache
def documents(name, kind):
    found = yaml.safe_load_all((EXAMPLES / f"{name}.yaml").read_text())
    return [each for each in found if each["kind"] == kind]


def ago(**length):
    return (datetime.now(UTC) - timedelta(**length)).strftime("%Y-%m-%dT%H:%M:%SZ")


def labelled(obj, *keys):
    """With the opt-in labels of these names."""
    labels = {f"example.com/{key}": "true" for key in keys}
    return obj | {"metadata": obj["metadata"] | {"labels": labels}}


def statefulset(name, replicas=0, **spec):
    obj = workload(name, replicas)
    return obj | {"spec": obj["spec"] | spec}


def labels(obj):
    return obj["metadata"].get("labels", {})


def annotations(obj):
    return obj["metadata"].get("annotations", {})


class Example:
    def __init__(self, lab, name):
        self.rule = f"automation/{name}"
        self._lab = lab
        self._name = name
        self._began = len(lab.sandbox.requests(lab.user))

    def requests(self):
        account = f"system:serviceaccount:automation:{self._name}"
        made = self._lab.sandbox.requests(self._lab.user)[self._began :]
        return [each for each in made if each.impersonated == account]

    def writes(self):
        return [each for each in self.requests() if each.verb in WRITES and each.namespace]

    async def reports(self, reason, name):
        def is_reported(status):
            failures = status["recentFailures"]
            return any(each["reason"] == reason and name in each["object"] for each in failures)

        await self._lab.status(is_reported, self.rule)

    async def check_settled(self):
        """A restart runs it again for every object, and that must write nothing."""
        await self._lab.at_rest()
        await self._lab.stop()
        before = self.writes()
        status = await self._lab.status(lambda it: it.get("findings") or it["runs"], self.rule)
        await self._lab.start()
        if "findings" not in status:  # a policy counts no runs
            await self._lab.runs(status["runs"] + 1, self.rule)
        await self._lab.at_rest()
        assert self.writes() == before

    def check_nothing_refused(self):
        """The cache asks for a wide watch first, and then makes do with a narrower one."""
        made = self.requests()
        listed = {each.resource for each in made if (each.verb, each.code) == ("list", 200)}
        refused = [each for each in made if each.code == 403]
        assert not [r for r in refused if r.verb != "list" or r.name or r.resource not in listed]
        return True

    def check_every_right_used(self):
        granted = {
            (resource, verb)
            for role in documents(self._name, "ClusterRole")
            for rule in role["rules"]
            for resource in rule["resources"]
            for verb in rule["verbs"]
            if verb != "bind"  # it is asked for within another request
        }
        used = set()
        for each in self.requests():
            if each.code < 300:
                verbs = READS if each.verb in READS else {each.verb}
                verbs = verbs | {"create"} if each.code == 201 else verbs  # an apply that creates
                resource = "/".join(filter(None, (each.resource, each.subresource)))
                used |= {(resource, verb) for verb in verbs}
        assert not granted - used
        return True


def install_crd(sandbox, name):
    install(sandbox, *documents(f"crds/{name}", "CustomResourceDefinition"))


@asynccontextmanager
async def shipped(lab, name):
    """The block must give the rule cause to use each of its rights, and leave it settled.

    Then the example is deleted, which must remove only the rule and its account.
    """
    example = Example(lab, name)
    apply(
        lab.sandbox, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "automation"}}
    )
    file = ["--filename", str(EXAMPLES / f"{name}.yaml")]
    lab.sandbox.kubectl("apply", *file)
    await lab.judged(example.rule)
    yield example
    await example.check_settled()
    await eventually(example.check_every_right_used, timeout=2)
    example.check_nothing_refused()

    await lab.at_rest()
    before = example.writes()
    deleted = await asyncio.to_thread(
        lab.sandbox.kubectl, "delete", *file, "--timeout=30s", "-oname"
    )
    assert {re.split("[./]", line)[0] for line in deleted.stdout.split()} <= OWN_KINDS
    assert all(line.endswith(name) for line in deleted.stdout.split())
    assert example.writes() == before
