"""Each random policy runs on the webhook in one namespace, and as CEL in another.

`make integration-test` runs this on the oldest Kubernetes too. KUBEWRIGHT_SEEDS asks for more.
"""

import os
import random
from collections import Counter

import pytest

from kubewright.kube.api.live import LiveReader
from kubewright.kube.api.paths import object_path
from kubewright.model.errors import ApiError, KubewrightError
from kubewright.operators.dynamic.api import DynamicOperator
from kubewright.operators.dynamic.policies.generated.manifests import Translation, manifests_of
from kubewright.operators.dynamic.policies.policy import Policy, template_kinds
from kubewright.operators.dynamic.rule import RuleTarget, prepare
from tests.policies.lab import GENERATED_KINDS, reason_in
from tests.policies.random_policies import SAMPLES, Objects, Statements
from tests.support import install

POLICIES, WRITES = 12, 8
LONGEST_REFUSAL = 5 * 1024


@pytest.fixture(scope="module", autouse=True)
def samples(sandbox):
    install(sandbox, SAMPLES)


async def translated(client, namespace, name, spec):
    """None if the compiler or the translator refuses it."""
    reader = LiveReader(client)
    resource = {"metadata": {"name": name, "namespace": namespace}}
    target = RuleTarget(
        DynamicOperator.from_dict(resource | {"spec": spec | {"namespace": namespace}})
    )
    try:
        (rule,) = await prepare(target, reader, ())
        policy = Policy(rule, template_kinds(rule.kind, await reader.catalog()))
        return manifests_of([await Translation.of(policy, reader)], ["kube-system"])
    except KubewrightError:
        return None


class Writes:
    def __init__(self, lab, chance, kind):
        self.lab, self.chance, self.is_pod = lab, chance, kind == "pods"
        self.objects = Objects(chance)
        self.stored_kind = "deployment" if self.is_pod else "sample"

    def made(self, policy, name, kind):
        labels = {"policy": policy} if self.chance.random() < 0.9 else {}
        labels |= {"app": "app"} | ({"spared": "yes"} if self.chance.random() < 0.1 else {})
        if not self.is_pod:
            return self.objects.sample() | {"metadata": {"name": name, "labels": labels}}
        pod = self.objects.pod()
        pod["metadata"]["labels"] = labels
        if kind == "pod":
            return pod | {"metadata": pod["metadata"] | {"name": name}}
        spec = {"replicas": 0, "selector": {"matchLabels": {"app": "app"}}, "template": pod}
        return {"metadata": {"name": name}, "spec": spec}

    def changed(self, old, policy):
        """Often only in part, so that some findings stay."""
        new = self.made(policy, old["metadata"]["name"], self.stored_kind)
        if self.is_pod and self.chance.random() < 0.6:
            before = old["spec"]["template"]["spec"]["containers"]
            spec = new["spec"]["template"]["spec"]
            spec["containers"] = [self.objects.container("z")][: self.chance.randrange(2)] + before
        elif not self.is_pod and old.get("spec") and self.chance.random() < 0.6:
            parts = [self.objects.part(), *old["spec"].get("parts", [])[1:]]
            new["spec"] = old["spec"] | {"parts": parts * self.chance.choice([1, 1, 2])}
        return new

    def placed(self, obj, namespace):
        name = f"{namespace}/{obj['metadata']['name']}"
        return obj | {"metadata": obj["metadata"] | {"name": name}}

    async def create(self, namespace, kind, obj):
        return reason_in(await self.lab.refusal(kind, self.placed(obj, namespace)))

    async def update(self, namespace, kind, obj):
        ref = await self.lab.ref(kind, f"{namespace}/{obj['metadata']['name']}")
        patch = [{"op": "add", "path": "/spec", "value": obj.get("spec")}]
        patch += [{"op": "add", "path": "/metadata/labels", "value": obj["metadata"].get("labels")}]
        options = {"params": {"dryRun": "All"}, "content_type": "application/json-patch+json"}
        try:
            await self.lab.client.request("PATCH", object_path(ref), body=patch, **options)
        except ApiError as error:
            return reason_in(error.message)
        return ""


@pytest.mark.parametrize("kind", ["samples", "pods"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("KUBEWRIGHT_SEEDS", "1"))))
async def test_the_api_server_gives_the_engines_verdicts_and_messages(lab, client, kind, seed):
    chance = random.Random(seed)
    statements, writes = Statements(chance, kind), Writes(lab, chance, kind)
    namespaces = on_webhook, as_cel = [await lab.new_namespace(each, team="7") for each in "wc"]
    specs, stored, generated, tried = {}, {}, [], 0
    for each in namespaces:
        await lab.until("serviceaccount", f"{each}/default")
    while len(specs) < POLICIES:
        name, tried = f"p{len(specs)}", tried + 1
        spec = {
            "resourceKind": kind,
            "selector": {"matchLabels": {"policy": name}},
            "enforcement": "Deny",
            "validate": ";\n".join(statements.statement() for _ in range(chance.choice([1, 1, 2]))),
            "exemptions": chance.choice([None, [{"selector": {"matchLabels": {"spared": "yes"}}}]]),
            "description": chance.choice([None, 'Says "why".']),
        }
        if manifests := await translated(client, as_cel, name, spec):
            specs[name], generated = spec, generated + manifests
            stored[name] = [writes.made(name, f"{name}-{n}", writes.stored_kind) for n in range(2)]
    assert tried < 3 * POLICIES
    for obj in (each for objects in stored.values() for each in objects):
        for namespace in namespaces:
            await lab.create(writes.stored_kind, writes.placed(obj, namespace))
    for name, spec in specs.items():
        await lab.create("dynamicoperator", name, spec=spec | {"namespace": on_webhook})
    for manifest in generated:
        await lab.create(manifest["kind"], manifest)
    for name in specs:
        await lab.status(lambda status: status.get("admission") == "Webhook", name)
    await lab.in_effect()
    await lab.generated_in_effect()

    outcomes = Counter()
    for name, spec in specs.items():
        for _ in range(WRITES):
            of_kind = chance.choice(["pod", "deployment"]) if writes.is_pod else "sample"
            updated = writes.changed(chance.choice(stored[name]), name)
            for write, written_kind, obj in (
                (writes.create, of_kind, writes.made(name, "new", of_kind)),
                (writes.update, writes.stored_kind, updated),
            ):
                engine, server = [await write(each, written_kind, obj) for each in namespaces]
                if len(engine.encode()) > LONGEST_REFUSAL:
                    assert "kubewright scan lists the findings" in server
                else:
                    assert server == engine, f"{spec['validate']}\n{write.__name__} {obj}"
                outcomes[write.__name__, "(medium" in engine or "(high" in engine] += 1
    assert len(outcomes) == 4 and min(outcomes.values()) > 2, outcomes
    for each in GENERATED_KINDS:
        for manifest in generated[::2]:
            await lab.delete(each, manifest["metadata"]["name"])
