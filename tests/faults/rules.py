"""Scenarios for the DynamicOperator. Each has a shard of its own, and so its own operator."""

import base64
from abc import abstractmethod

from kubewright.model.values.patches import merge_patch
from kubewright.operators.dynamic.api import SHARD_LABEL
from kubewright.operators.dynamic.operator import dynamic_operator
from kubewright.operators.dynamic.settings import Settings
from tests.examples.shipped import documents
from tests.faults.trials import Scenario
from tests.operators.dynamic.lab import job, ready_condition, workload


class RuleScenario(Scenario):
    """Ends by deleting the rule, which must leave no finalizer and no ledger behind."""

    reports = ("events", "dynamicoperators/status")
    bookkeeping = ("ruleledgers", "dynamicoperators")
    ends_as = "Watching"

    def __init__(self, trial):
        super().__init__(trial)
        self.rule = f"automation/{self.namespace}"
        self.may_delete = set()
        """The (resource, namespace, name) of what the story has given the rule cause to delete."""

    def operator(self, context):
        return dynamic_operator(context, Settings(shard=self.namespace))

    @abstractmethod
    async def story(self): ...

    async def install(self, **spec):
        labels = {SHARD_LABEL: self.namespace}
        await self.lab.create("dynamicoperator", self.rule, labels=labels, spec=spec)

    async def play(self):
        await self.story()
        await self.trial.reaches(self._reason, self.ends_as)
        await self.lab.delete("dynamicoperator", self.rule)
        await self.trial.reaches(self._reason, "gone")
        await self.trial.reaches(self._ledgers, [])

    async def _reason(self):
        rule = await self.lab.get("dynamicoperator", self.rule)
        return ready_condition({"status": {}} | rule).get("reason") if rule else "gone"

    async def _ledgers(self):
        chunks = await self.objects("ruleledger")
        return [name for name, chunk in chunks.items() if chunk["spec"]["rule"] == self.rule]

    def check(self, write, code):
        if write.method == "DELETE" and write.resource != "ruleledgers":
            assert write[1:4] in self.may_delete, "it had no cause to delete that"


class Handlers(RuleScenario):
    """Each event leaves a mark that no other event could make up for."""

    async def values(self):
        found = await self.objects("configmap")
        return {name: obj["data"]["value"] for name, obj in found.items() if "-" in name}

    async def story(self):
        lab, reaches, watched = self.lab, self.trial.reaches, {"watched": "true"}
        await lab.create("configmap", "a", labels=watched, data={"value": "1"})
        await self.install(
            resourceKind="configmaps",
            namespace=self.namespace,
            selector={"matchLabels": watched},
            onCreate='CREATE (:ConfigMap {name: self.name + "-copy", data: self.data})',
            onUpdate='MATCH (c:ConfigMap {name: self.name + "-copy"}) SET c.data = self.data',
            onDelete='CREATE (:ConfigMap {name: self.name + "-last", data: self.data})',
        )
        await reaches(self.values, {"a-copy": "1"})
        await lab.create("configmap", "b", labels=watched, data={"value": "1"})
        await reaches(self.values, {"a-copy": "1", "b-copy": "1"})
        for name in "ab":
            await lab.patch("configmap", name, data={"value": "2"})
        await reaches(self.values, {"a-copy": "2", "b-copy": "2"})
        await lab.delete("configmap", "a")
        await reaches(self.values, {"a-last": "2", "b-copy": "2"})

    async def end_state(self):
        return await self.contents("configmap")


class DeleteLimit(RuleScenario):
    """A fault may use up budget with no delete to show for it, so fewer may go, and never more."""

    ends_as = "DeleteLimitReached"
    deletes = 0

    async def story(self):
        """One at a time, so that a fault can come between any two."""
        await self.lab.create("configmap", "spared")
        await self.install(
            resourceKind="configmaps",
            namespace=self.namespace,
            deleteLimit={"count": 2, "per": "1h"},
            reconcile='MATCH (self) WHERE self.name STARTS WITH "old" DELETE self',
        )
        for name in ("old-1", "old-2", "old-3", "old-4"):
            self.may_delete.add(("configmaps", self.namespace, name))
            await self.lab.create("configmap", name)
            await self.trial.reaches(self._has_decided, True)

    async def _has_decided(self):
        nothing_left = set(await self.objects("configmap")) == {"spared"}
        return nothing_left or await self._reason() == self.ends_as

    def check(self, write, code):
        super().check(write, code)
        self.deletes += write[:2] == ("DELETE", "configmaps")
        assert self.deletes <= 2, "that is past the delete limit"

    async def end_state(self):
        return (await self.contents("configmap")).get("spared")


class KeptLabel(RuleScenario):
    async def labels(self):
        return (await self.lab.get("configmap", "a"))["metadata"].get("labels")

    async def story(self):
        await self.lab.create("configmap", "a", data={"team": "web"})
        query = "KEEP self.metadata.labels.team = self.data.team"
        await self.install(resourceKind="configmaps", namespace=self.namespace, reconcile=query)
        await self.trial.reaches(self.labels, {"team": "web"})
        await self.lab.patch("configmap", "a", data={"team": None})
        await self.trial.reaches(self.labels, None)

    async def end_state(self):
        return await self.contents("configmap")


def shipped_spec(example):
    (rule,) = documents(example, "DynamicOperator")
    return rule["spec"]


class TimeToLive(RuleScenario):
    """Each kind has an object of each name, so that a mix-up of kinds would show."""

    BODIES = (
        ("deployments", workload("a", 0)),
        ("statefulsets", workload("a", 0)),
        ("jobs", merge_patch(job("a"), {"spec": {"suspend": True}})),
        ("services", {"spec": {"clusterIP": "None"}}),
        ("configmaps", {}),
    )

    async def left(self):
        return [sorted(await self.objects(kind)) for kind, _ in self.BODIES]

    async def story(self):
        lab, key = self.lab, "example.com/ttl"
        for kind, body in self.BODIES:
            self.may_delete.add((kind, self.namespace, "brief"))
            for name, ttl in (("brief", "1s"), ("lasting", "7d")):
                await lab.create(
                    kind, body | {"metadata": {"name": name, "annotations": {key: ttl}}}
                )
        await self.install(**shipped_spec("ttl"), namespace=self.namespace)
        await self.trial.reaches(self.left, [["lasting"]] * 5)
        self.may_delete = {("services", self.namespace, "lasting")}
        await lab.patch("services", "lasting", annotations={key: "1s"})
        await self.trial.reaches(self.left, [["lasting"]] * 3 + [[], ["lasting"]])

    async def end_state(self):
        return await self.left()


class PullSecret(RuleScenario):
    """The source's own namespace is selected too, so there the Secret is someone else's."""

    ends_as = "Conflict"

    async def copies(self):
        found = {s: await self.lab.get("secret", f"{self.namespace}-{s}/pull-secret") for s in "ab"}
        return {s: base64.b64decode(c["data"]["key"]).decode() for s, c in found.items() if c}

    async def story(self):
        lab, reaches, wants = self.lab, self.trial.reaches, {"wants": self.namespace}
        spec = shipped_spec("pull-secret")
        await lab.create("secret", "pull-secret", stringData={"key": "1"})
        await lab.patch("namespace", self.namespace, labels=wants)
        first = await lab.new_namespace("a", **wants)
        query = spec["reconcile"].replace('"automation"', f'"{self.namespace}"')
        await self.install(**spec | {"selector": {"matchLabels": wants}, "reconcile": query})
        await reaches(self.copies, {"a": "1"})

        await lab.delete("secret", "pull-secret")
        await reaches(self._reason, "Waiting")
        await lab.create("secret", "pull-secret", stringData={"key": "2"})
        await reaches(self.copies, {"a": "2"})
        await lab.patch("secret", f"{first}/pull-secret", stringData={"key": "edited"})
        await reaches(self.copies, {"a": "2"})
        await lab.delete("secret", f"{first}/pull-secret")
        await reaches(self.copies, {"a": "2"})

        second = await lab.new_namespace("b", **wants)
        await reaches(self.copies, {"a": "2", "b": "2"})
        self.may_delete.add(("secrets", second, "pull-secret"))
        await lab.patch("namespace", second, labels={"wants": None})
        await reaches(self.copies, {"a": "2"})

    def check(self, write, code):
        super().check(write, code)
        assert write[1:3] != ("secrets", self.namespace), "that Secret is not the rule's"

    async def end_state(self):
        return [await self.contents("secret", self.namespace + end) for end in ("", "-a", "-b")]


class MySQL(RuleScenario):
    NAME = "shop-mysql"
    OWNED = ("services", "statefulsets", "cronjobs")
    passwords = 0

    async def children(self):
        """Those that the present MySQL owns, or any when there is none."""
        mysql = await self.lab.get("mysql", "shop")
        found = {kind: await self.lab.get(kind, self.NAME) for kind in self.OWNED}
        return [
            kind
            for kind, child in found.items()
            if child and (not mysql or mysql["metadata"]["uid"] in str(child["metadata"]))
        ]

    async def status(self):
        status = (await self.lab.get("mysql", "shop")).get("status", {})
        said = {each["type"]: each["status"] for each in status.get("conditions", ())}
        return status | {"conditions": said}

    async def story(self):
        lab, reaches, name = self.lab, self.trial.reaches, self.NAME
        spec = {"version": "8.4", "backupSchedule": "0 3 29 2 *"}
        await self.install(**shipped_spec("mysql"), namespace=self.namespace)
        await lab.create("mysql", "shop", spec=spec)
        await reaches(self.children, list(self.OWNED))

        self.may_delete = {("cronjobs", self.namespace, name)}
        await lab.patch("mysql", "shop", spec={"version": "9.1", "backupSchedule": None})
        await reaches(self.children, ["services", "statefulsets"])

        self.may_delete = {(kind, self.namespace, name) for kind in self.OWNED}
        await lab.delete("mysql", "shop")
        await reaches(self.children, [])
        await lab.create("mysql", "shop", spec=spec | {"port": 3307})
        await reaches(self.children, list(self.OWNED))
        self.may_delete = set()
        endpoint = f"{name}-0.{name}.{self.namespace}.svc:3307"
        said = {"Ready": "Unknown", "Reconciling": "True", "BackupFailed": "False"}
        status = {"readyReplicas": 0, "endpoint": endpoint, "observedGeneration": 1}
        await reaches(self.status, status | {"conditions": said})
        await reaches(self.claims, ["data-shop-mysql-0", "shop-mysql-backups"])

    async def claims(self):
        return sorted(await self.objects("pvc"))

    def check(self, write, code):
        super().check(write, code)
        self.passwords += write.resource == "secrets" and set(write.body) > {"metadata"}
        assert self.passwords <= 1, "that is a second password"

    async def end_state(self):
        state = {kind: await self.contents(kind) for kind in (*self.OWNED, "pvc", "secret")}
        for secret in state["secret"].values():
            secret["data"] = list(secret["data"])
        return state | {"status": await self.status()}
