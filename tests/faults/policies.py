"""A policy's reports, webhook configurations and certificate."""

from kubewright.model.errors import ApiError
from kubewright.operators.dynamic.installation import GENERATED_KINDS as KINDS
from kubewright.operators.dynamic.operator import dynamic_operator
from kubewright.operators.dynamic.settings import Settings, WebhookEndpoint
from tests.faults.rules import RuleScenario
from tests.policies.lab import CONFIGURATION, GENERATED_KINDS, WEBHOOK_KINDS, stored_reports
from tests.support import free_port

VALIDATE = """
WITH self WHERE NOT EXISTS { MATCH (s:Secret) WHERE s.name = self.data.needs }
RETURN "lacks " + self.data.needs AS message
"""
IN_CEL = 'WITH self WHERE self.data.needs != "present" RETURN "lacks " + self.data.needs AS message'
MUTATE = 'SET self.data.seen = "yes"'
JUDGED = {"judged": "true"}
ENFORCED = ["lacks other (medium)", "yes"]


class Policy(RuleScenario):
    """A configuration may go only when the story has turned admission off."""

    def __init__(self, trial):
        super().__init__(trial)
        self.configuration = f"{CONFIGURATION}-{self.namespace}"
        self.configurations = {(f"{kind}s", "", self.configuration) for kind in WEBHOOK_KINDS}

    def operator(self, context):
        """On a new port each time, since the one that crashed may still hold its own."""
        address = f"127.0.0.1:{free_port()}"
        endpoint = WebhookEndpoint(
            bind_address=address, namespace=self.namespace, url=f"https://{address}"
        )
        return dynamic_operator(context, Settings(shard=self.namespace, webhook=endpoint))

    async def findings(self):
        reports = await stored_reports(self.lab.client, self.namespace)
        return sorted(each["message"] for report in reports for each in report["results"])

    async def answers(self):
        """To a bad write and to a good one."""
        return [await self._answer("other"), await self._answer("present")]

    async def _answer(self, needs):
        body = {"metadata": {"name": "new", "labels": JUDGED}, "data": {"needs": needs}}
        path = f"/api/v1/namespaces/{self.namespace}/configmaps"
        try:
            made = await self.lab.client.request("POST", path, params={"dryRun": "All"}, body=body)
        except ApiError as error:
            return error.message.rpartition(": ")[2]
        return made["data"].get("seen")

    async def registered(self):
        return [kind for kind in WEBHOOK_KINDS if await self.lab.get(kind, self.configuration)]

    async def story(self):
        lab, reaches = self.lab, self.trial.reaches
        await lab.create("secret", "present")
        for name in "ab":
            await lab.create("configmap", name, labels=JUDGED, data={"needs": name})
        enforced = {"enforcement": "Deny", "validate": VALIDATE, "mutate": MUTATE}
        watched = {"namespace": self.namespace, "selector": {"matchLabels": JUDGED}}
        await self.install(resourceKind="configmaps", **watched, **enforced)
        await reaches(self.findings, ["lacks a", "lacks b"])
        await reaches(self.answers, ENFORCED)

        await lab.patch("dynamicoperator", self.rule, spec={"validate": "RETURN"})
        await reaches(self._reason, "InvalidQuery")
        await lab.create("secret", "a")
        await reaches(self.findings, ["lacks b"])
        await reaches(self.answers, ENFORCED)

        self.may_delete |= self.configurations
        audited = enforced | {"enforcement": "Audit", "mutate": None}
        await lab.patch("dynamicoperator", self.rule, spec=audited)
        await reaches(self.registered, [])
        await lab.create("secret", "b")
        await reaches(self.findings, [])

        await lab.patch("dynamicoperator", self.rule, spec={"enforcement": "Deny"})
        await lab.delete("secret", "a")
        await reaches(self.findings, ["lacks a"])
        await reaches(self.answers, [ENFORCED[0], None])

    def check(self, write, code):
        if write.resource == "reports":
            assert write.namespace == self.namespace
            messages = [each["message"] for each in write.body.get("results", ())]
            assert len(messages) == len(set(messages)), "a finding is listed twice"
        else:
            super().check(write, code)

    async def end_state(self):
        return [await self.findings(), await self.registered(), await self.contents("configmap")]


class GeneratedPolicy(Policy):
    """It moves from the API server to the webhook and back."""

    async def registered(self):
        name = f"{self.namespace}.automation.kubewright.dev"
        generated = [kind for kind in GENERATED_KINDS if await self.lab.get(kind, name)]
        return generated + await super().registered()

    async def story(self):
        lab, reaches, refused = self.lab, self.trial.reaches, [ENFORCED[0], None]
        name = f"{self.namespace}.automation.kubewright.dev"
        self.may_delete |= self.configurations | {(e.plural, "", name) for e in KINDS}
        await lab.create("secret", "present")
        watched = {"namespace": self.namespace, "selector": {"matchLabels": JUDGED}}
        await self.install(
            resourceKind="configmaps", **watched, enforcement="Deny", validate=IN_CEL
        )
        await reaches(self.answers, refused)
        for validate, where in ((VALIDATE, WEBHOOK_KINDS[:1]), (IN_CEL, GENERATED_KINDS)):
            await lab.patch("dynamicoperator", self.rule, spec={"validate": validate})
            await reaches(self._registered_with_no_gap, list(where))
            await reaches(self.answers, refused)

    async def _registered_with_no_gap(self):
        if await self._answer("other") is None:
            self.trial.failure = "a bad write was let in"
        return await self.registered()
