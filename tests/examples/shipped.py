"""Applies an example as it is shipped, and holds it to what every example promises."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import yaml

from kubewright.cli.commands.granting import rbac_for
from kubewright.cli.options import GlobalFlags
from tests.operators.dynamic.lab import WRITES, workload
from tests.support import apply, install

EXAMPLES = Path(__file__).parents[2] / "examples"
READS = {"get", "list", "watch"}
OWN_KINDS = {"dynamicoperator", "serviceaccount", "secret"}
OWN_KINDS |= {"clusterrole", "clusterrolebinding", "role", "rolebinding"}


@cache
def documents(name, kind):
    found = yaml.safe_load_all((EXAMPLES / f"{name}.yaml").read_text())
    return [each for each in found if each["kind"] == kind]


@cache
def rights(name):
    """What `kubewright rbac` prints for it."""
    files = [EXAMPLES / f"{name}.yaml", EXAMPLES / "crds"]
    with ThreadPoolExecutor() as pool:  # its caller may have an event loop of its own
        return pool.submit(asyncio.run, rbac_for(GlobalFlags(), list(map(str, files)))).result()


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
        """The cache asks for a wide watch first, and a live read for a get, and both make do."""
        made = self.requests()
        listed = {each.resource for each in made if (each.verb, each.code) == ("list", 200)}
        refused = [each for each in made if each.code == 403]
        tried = [r for r in refused if r.verb == "get" or (r.verb == "list" and not r.name)]
        assert refused == [r for r in tried if r.resource in listed]
        return True


def install_crd(sandbox, name):
    install(sandbox, *documents(f"crds/{name}", "CustomResourceDefinition"))


@asynccontextmanager
async def shipped(lab, name):
    """With the rights that `kubewright rbac` prints. The block must leave the rule settled.

    Then the example is deleted, which must remove only the rule and its account.
    """
    example = Example(lab, name)
    apply(
        lab.sandbox, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "automation"}}
    )
    file = ["--filename", str(EXAMPLES / f"{name}.yaml")]
    lab.sandbox.kubectl("apply", "--filename=-", *file, input=rights(name))
    await lab.judged(example.rule)
    yield example
    await example.check_settled()
    example.check_nothing_refused()

    await lab.at_rest()
    before = example.writes()
    deleted = await asyncio.to_thread(
        lab.sandbox.kubectl, "delete", *file, "-f-", "--timeout=30s", "-oname", input=rights(name)
    )
    assert {re.split("[./]", line)[0] for line in deleted.stdout.split()} <= OWN_KINDS
    assert all(line.endswith(name) for line in deleted.stdout.split())
    assert example.writes() == before
