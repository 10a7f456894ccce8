"""Random objects and random graph policies: a scan, admission and audit find the same."""

import asyncio
import json
import random
import re
from collections import Counter

import pytest
import yaml

from tests.policies.lab import policy, stored_reports
from tests.support import eventually

APPS, TIERS, KEYS = ("red", "green", "blue"), ("front", "back"), ("a", "b", "c")
VERSIONS = {"Deployment": "apps/v1", "Ingress": "networking.k8s.io/v1"}
KINDS = ("ConfigMap", "Secret", "Service", "Ingress", "Pod", "Deployment")
EDGES = [
    ("Service", "Pod"),
    ("Service", "Deployment"),
    ("Ingress", "Service"),
    ("Pod", "ConfigMap"),
    ("Pod", "Secret"),
    ("Deployment", "ConfigMap"),
]
OF_EACH_KIND, ROUNDS = 3, 3


class World:
    """Two namespaces of objects that refer to each other by chance, and sometimes to nothing."""

    def __init__(self, seed, namespaces):
        self.chance = random.Random(seed)
        self.namespaces = namespaces
        self.mark = {"world": namespaces[0]}

    def places(self):
        return [(k, ns, n) for k in KINDS for ns in self.namespaces for n in range(OF_EACH_KIND)]

    def name(self, kind):
        return f"{kind.lower()}-{self.chance.randrange(OF_EACH_KIND + 1)}"

    def some(self, choices):
        return self.chance.sample(choices, self.chance.randrange(len(choices)))

    def labels(self):
        return self.mark | {"app": self.chance.choice(APPS), "tier": self.chance.choice(TIERS)}

    def obj(self, kind, namespace, number):
        labels = self.labels()
        metadata = {"name": f"{kind.lower()}-{number}", "namespace": namespace, "labels": labels}
        head = {"apiVersion": VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata}
        return head | getattr(self, kind.lower())(labels)

    def configmap(self, labels):
        return {"data": {key: self.chance.choice(APPS) for key in self.some(KEYS)}}

    def secret(self, labels):
        return {"stringData": dict.fromkeys(self.some(KEYS), "hunter2")}

    def service(self, labels):
        return {"spec": {"selector": {"app": self.chance.choice(APPS)}, "ports": [{"port": 80}]}}

    def ingress(self, labels):
        def rule(app):
            backend = {"service": {"name": self.name("Service"), "port": {"number": 80}}}
            path = {"path": "/", "pathType": "Prefix", "backend": backend}
            return {"host": f"{app}.{self.namespaces[0]}.example", "http": {"paths": [path]}}

        return {"spec": {"rules": list(map(rule, self.some(APPS) or APPS[:1]))}}

    def pod(self, labels):
        def container(name):
            sources = [
                {"configMapRef": {"name": self.name("ConfigMap")}},
                {"secretRef": {"name": self.name("Secret")}},
            ]
            image = self.chance.choice(["app", "app:latest", "app:1"])
            limits = self.chance.choice([{}, {"cpu": "0.5"}, {"cpu": "2000m"}])
            stated = {"envFrom": self.some(sources), "resources": {"limits": limits}}
            return {"name": name, "image": image} | stated

        return {"spec": {"containers": list(map(container, self.some(KEYS) or KEYS[:1]))}}

    def deployment(self, labels):
        template = {"metadata": {"labels": labels}} | self.pod(labels)
        return {"spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}}

    def statements(self):
        """Each as the kind that it judges, its clauses, and what its message says."""
        pick = self.chance.choice
        for shape in range(6):
            own, other = self.chance.sample(pick(EDGES), 2)
            test = pick(["=", "<>"]) + pick([" self.metadata.labels.tier", ' "front"'])
            near = f"MATCH (self)--(o:{other}) WHERE o.metadata.labels.tier {test}"
            yield [
                (own, f"MATCH (self) WHERE NOT (self)--(:{other})", '"alone"'),
                (own, near, "o.name"),
                (own, f"{near} WITH count(o) AS n WHERE n >= {pick([1, 2])}", "toString(n)"),
            ][shape % 3]
        hosts = "UNWIND self.spec.rules AS r MATCH (o:Ingress {namespace: ''}) WHERE r.host IN "
        hosts += f"o.spec.rules[*].host AND o.name {pick(['<', '>'])} self.name"
        yield "Ingress", hosts, 'o.metadata.namespace + "/" + o.name + " " + r.host'
        chain = "MATCH (self)->(:Service)->(p:Pod) WITH DISTINCT p WHERE "
        yield "Ingress", chain + f'p.metadata.labels.tier = "{pick(TIERS)}"', "p.name"
        key = pick(KEYS)
        same = f"MATCH (o:ConfigMap) WHERE o.data.{key} = self.data.{key} AND o.name <> self.name"
        yield "ConfigMap", same, "o.name"
        yield "Secret", f'WITH self WHERE NOT "{pick(KEYS)}" IN keys(self.data)', '"lacks a key"'
        defaulted = ['c.imagePullPolicy = "Always"', 'c.resources.requests.cpu > "1"']
        for test in defaulted:
            yield "Pod", f"UNWIND containers(self) AS c WITH c WHERE {test}", "c.name"

    def policies(self):
        for number, (kind, clauses, said) in enumerate(self.statements()):
            narrowed = self.chance.choice([{}, {}, {"tier": self.chance.choice(TIERS)}])
            # Warnings do not say what they are about.
            message = f'self.metadata.namespace + "/" + self.name + " " + {said}'
            yield policy(
                f"policy-{number}",
                resourceKind=kind,
                namespace="",
                selector={"matchLabels": self.mark | narrowed},
                enforcement="Warn",
                validate=f"{clauses} RETURN {message} AS message",
            )


async def by_scan(lab, manifests, rules):
    ran = await lab.program("scan", "-f", str(rules), "--from", str(manifests), "-o", "json")
    assert ran.returncode == 0, ran.stderr
    found = json.loads(ran.stdout)["findings"]
    return Counter((each["rule"], each["kind"], each["name"], each["message"]) for each in found)


async def by_audit(lab):
    results = (each for report in await stored_reports(lab.client) for each in report["results"])
    return Counter(
        (each["rule"], each["resources"][0]["kind"], each["resources"][0]["name"], each["message"])
        for each in results
    )


def by_admission(lab, manifests):
    """Each is reviewed as new, before the server finds that its name is taken."""
    said = lab.sandbox.kubectl("create", "--dry-run=server", "-f", str(manifests), check=False)
    return set(re.findall(rf"Warning: {lab.namespace}/(\S+): (.*) \(medium\)", said.stderr))


@pytest.mark.parametrize("seed", range(2))
async def test_a_scan_admission_and_audit_give_the_same_findings(lab, seed, tmp_path):
    world = World(seed, [lab.namespace, await lab.new_namespace("other")])
    manifests, rules = tmp_path / "manifests.yaml", tmp_path / "rules.yaml"
    policies, objects = list(world.policies()), {}
    rules.write_text(yaml.safe_dump_all(policies))
    for namespace in world.namespaces:
        await lab.until("serviceaccount", f"{namespace}/default")
    for each in policies:
        await lab.create("dynamicoperator", each)
    for each in policies:
        await lab.judged(each["metadata"]["name"], "Watching")
    await lab.in_effect()

    places, with_findings = world.places(), set()
    for changed in [places, *(world.chance.sample(places, 12) for _ in range(ROUNDS - 1))]:
        for kind, namespace, number in changed:
            place, made = (kind, namespace, number), world.obj(kind, namespace, number)
            name = f"{namespace}/{made['metadata']['name']}"
            if place in objects and world.chance.random() < 0.4:
                labels = objects[place]["metadata"]["labels"] = made["metadata"]["labels"]
                await lab.patch(kind, name, labels=labels)
                continue
            if objects.pop(place, None):
                await lab.delete(kind, name)
            if world.chance.random() < 0.85:
                objects[place] = made
                await lab.create(kind, made | {"metadata": made["metadata"] | {"name": name}})
        manifests.write_text("\n---\n".join(map(json.dumps, objects.values())))
        scanned = await by_scan(lab, manifests, rules)
        with_findings |= {rule for rule, *_ in scanned}

        async def agree(scanned=scanned):
            assert await by_audit(lab) == scanned
            warned = await asyncio.to_thread(by_admission, lab, manifests)
            assert warned == {(rule, message) for rule, _, _, message in scanned}
            return True

        await eventually(agree)
    assert len(with_findings) > len(policies) / 2
