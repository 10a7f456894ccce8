"""Scenarios for the examples that wait, run a Job once, offboard and override."""

import kubewright as kw
from tests.examples.tenants import archive_of, environments, tenants, whole
from tests.examples.test_workloads import zone_where_it_is
from tests.faults.rules import RuleScenario, shipped_spec
from tests.faults.trials import Scenario
from tests.harness.kubelet import end_job, report_pods
from tests.operators.dynamic.lab import ready_condition, workload


class Reporting(Scenario):
    async def reaches(self, kind, name, reason, message=""):
        """Until the object's Ready condition says this of its present spec."""

        async def says():
            obj = {"status": {}} | await self.lab.get(kind, name)
            ready = ready_condition(obj)
            current = ready.get("observedGeneration") == obj["metadata"]["generation"]
            return current and message in ready["message"] and ready["reason"]

        await self.trial.reaches(says, reason)


class Tenancy(Reporting):
    """A typo is mended, the tenant is deleted, and its namespaces go only after the archive."""

    is_archived = False

    async def tenancy(self):
        lab, name = self.lab, self.namespace
        spec = {"envs": ["Dev", "prod"], "admins": ["shop"]}
        tenant = await lab.create("tenant", name, labels={"trial": name}, spec=spec)
        await self.reaches("tenant", name, "Invalid")
        await self.trial.reaches(self.end_state, whole("prod"))
        await lab.patch("tenant", name, spec={"envs": ["dev", "prod"]})
        await self.reaches("tenant", name, "Reconciled")
        assert await self.end_state() == whole("dev", "prod"), "it was Ready too early"

        await lab.delete("tenant", name)
        await self.reaches("tenant", name, "Waiting")
        self.is_archived = True
        await end_job(lab, archive_of(tenant))
        await self.trial.reaches(lambda: lab.get("tenant", name), None)

    def check(self, write, code):
        if write.method == "DELETE" and write.resource != "ruleledgers":
            assert self.is_archived, "it deleted that before the archive was made"

    async def end_state(self):
        return await environments(self.lab, self.namespace)


class Tenant(Tenancy, RuleScenario):
    async def story(self):
        selector = {"matchLabels": {"trial": self.namespace}}
        await self.install(**shipped_spec("tenants"), selector=selector)
        await self.tenancy()


class PythonTenant(Tenancy):
    side_by_side = 1

    def operator(self, context):
        return kw.Manager(context).reconciling(tenants)

    async def play(self):
        await self.tenancy()


class Application(Reporting, RuleScenario):
    """The migration ends and is deleted at once, so a crashed operator sees neither."""

    migrations = 0

    async def story(self):
        lab = self.lab
        await self.install(**shipped_spec("application"), namespace=self.namespace)
        await lab.create("application", "shop", spec={"image": "shop:1", "replicas": 1})
        await self.reaches("application", "shop", "Waiting", "ready(database)")
        await report_pods(lab, {"app": "shop-db"})
        await self.trial.reaches(self.jobs, ["shop-migrate"])
        await end_job(lab, "shop-migrate")
        await lab.delete("job", "shop-migrate")
        await self.reaches("application", "shop", "ChildNotReady", "Deployment")
        await report_pods(lab, {"app": "shop"})
        await self.reaches("application", "shop", "Reconciled")

        await report_pods(lab, {"app": "shop-db"}, ready=False)
        await self.reaches("application", "shop", "Waiting", "ready(database)")
        await report_pods(lab, {"app": "shop-db"})
        await self.reaches("application", "shop", "Reconciled")
        await self.trial.reaches(self.jobs, [])

    async def jobs(self):
        return sorted(await self.objects("job"))

    def check(self, write, code):
        super().check(write, code)
        self.migrations += (write.resource, code) == ("jobs", 201)
        assert self.migrations <= 1, "the migration runs again"

    async def end_state(self):
        return [await self.contents(kind) for kind in ("statefulset", "deployment", "job")]


class Override(RuleScenario):
    """The size comes back when the label goes, and the manager's latest when the rule does."""

    async def size(self):
        return (await self.lab.get("deployment", "web"))["spec"]["replicas"]

    async def sync(self, size):
        await self.lab.force("flux", "deployment", "web", spec=workload("web", size)["spec"])

    async def story(self):
        reaches, night = self.trial.reaches, {"timeZone": zone_where_it_is(1)}
        await self.sync(1)
        await self.install(**shipped_spec("sleep-at-night") | night, namespace=self.namespace)
        for label, size in [("true", 0), (None, 1), ("true", 0)]:
            labels = {"example.com/sleep-at-night": label}
            await self.lab.patch("deployment", "web", labels=labels)
            await reaches(self.size, size)
        await self.sync(2)
        await reaches(self.size, 0)

    async def play(self):
        await super().play()
        assert await self.size() == 2, "that is not the manager's latest value"

    async def end_state(self):
        return await self.contents("deployment")
