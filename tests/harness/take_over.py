"""`kubewright plan --take-over`, and what then happened, as sets that can be compared."""

import asyncio
import re
import subprocess
import sys

from kubewright.kube.api.paths import collection_path

KINDS = ["secret", "configmap", "service", "deployment", "statefulset", "cronjob", "pvc"]


async def snapshot(lab):
    found = {}
    for kind in KINDS:
        ref = await lab.ref(kind)
        listing = await lab.client.request("GET", collection_path(ref.kind, lab.namespace))
        found |= {(ref.kind.name, each["metadata"]["name"]): each for each in listing["items"]}
    found.pop(("ConfigMap", "kube-root-ca.crt"), None)
    return found


class Plan:
    def __init__(self, ended, before):
        self.code, self.text, self.before = ended.returncode, ended.stdout, before
        steps = re.findall(r"^  (\w+) +(\w+) [\w-]+/([\w.-]+)", self.text, re.MULTILINE)
        self.steps = {each for each in steps if each[0] not in ("run", "differs", "stalls")}

    @classmethod
    async def of(cls, lab):
        """Fails if planning has changed anything."""
        before, where = (
            await snapshot(lab),
            ["-n", lab.namespace, "--kubeconfig", lab.sandbox.kubeconfig],
        )
        command = [sys.executable, "-m", "kubewright", "plan", "--take-over", *where]
        ended = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        assert ended.returncode in (0, 1) and "Traceback" not in ended.stderr, ended.stderr
        assert steps_between(before, await snapshot(lab)) == set()
        return cls(ended, before)

    async def happened(self, lab):
        return steps_between(self.before, await snapshot(lab))


def steps_between(before, after):
    verbs = {key: _verb(before.get(key), after.get(key)) for key in before.keys() | after.keys()}
    return {(verb, *key) for key, verb in verbs.items() if verb}


def _verb(old, new):
    if not (old and new):
        return "create" if new else "delete"
    if old["metadata"]["uid"] != new["metadata"]["uid"]:
        return "replace"
    if old.get("spec", {}).get("template") != new.get("spec", {}).get("template"):
        return "restart"
    if any(old.get(key) != new.get(key) for key in ("spec", "data")):
        return "change"
    marks = ("labels", "annotations", "finalizers", "ownerReferences")
    return "adopt" if any(old["metadata"].get(k) != new["metadata"].get(k) for k in marks) else None
