"""Scenarios for KanidmRestore. With KANIDMD, the Jobs work on a real database."""

from abc import abstractmethod
from typing import get_args

import kubewright as kw
from kubewright.operators.kanidm.api.restore import Phase
from kubewright.operators.kanidm.restore.reconciler import restores
from tests.faults.trials import Scenario
from tests.operators.kanidm.restore.site import PRIMARY_CLAIM, SETTINGS, Site
from tests.operators.kanidm.restore.volume import BACKUP

PHASES = get_args(Phase)


class RestoreScenario(Scenario):
    """One Job replaces the database, once, with every server stopped and the status saying so."""

    new_volume = minio = bucket = None
    """Set by the test."""

    def __init__(self, trial):
        super().__init__(trial)
        self.site = Site(self.lab, type(self).new_volume(), trial.reaches)
        self.status = {"phase": "Pending"}
        self.made = []

    def operator(self, context):
        return kw.Manager(context).reconciling(restores(SETTINGS), namespace=self.namespace)

    def check(self, write, code):
        before, spec = self.status, write.body.get("spec", {})
        if write.resource == "kanidmrestores/status":
            self.status = before | write.body["status"]
            went = [PHASES.index(each["phase"]) for each in (before, self.status)]
            assert went == sorted(went), "it went back a phase"
        elif write.resource == "jobs" and write.method == "POST":
            self.made.append(write.body["metadata"]["name"])
            assert len(set(self.made)) == len(self.made), "it made a Job again"
            assert spec["suspend"] or not self.made[-1].endswith("-restore"), "it starts unrecorded"
        elif write.resource == "jobs":
            assert before.get("databaseMutationStarted"), "it starts unrecorded"
            assert before.get("restoreJobName"), "it starts unrecorded"
            assert not self.site.serving, "it restores under a server"
        elif write.resource == "persistentvolumeclaims":
            assert write.name != PRIMARY_CLAIM, "it deleted the primary's claim"
            assert "verify" in self.site.volume.steps, "it cleared a replica before verifying"
            assert not before.get("replicasCleared"), "it cleared a replica again"
        elif write.resource == "statefulsets":
            assert bool(spec["replicas"]) == bool(before.get("replicasCleared")), "out of turn"

    @abstractmethod
    async def story(self): ...

    async def play(self):
        await self.site.build()
        await self.story()

    async def end_state(self):
        site = self.site
        await site.advance()
        found = (await site.all("kanidmrestore")).values()
        unsettled = {"conditions": None, "observedTargetUid": None}
        return {
            "restores": [each["status"] | unsettled for each in found],
            "steps": site.volume.steps,
            "restored": await site.volume.holds_the_backup(),
            "serving": sorted(site.serving),
            "paused": bool(await site.holder()),
            "kept": await site.kept_claims(),
        }


class Whole(RestoreScenario):
    """One server is slow to stop."""

    async def story(self):
        site = self.site
        site.held.add("idm-far-0")
        await site.ask()
        await site.says("Quiescing", "idm-far-0")
        site.held.clear()
        await site.says("Completed")
        assert await site.volume.holds_the_backup() is not False


class FromStore(RestoreScenario):
    """The backup is only in S3, whose credentials go once the servers are stopping."""

    async def story(self):
        site = self.site
        source = {"fileName": BACKUP, "store": await site.add_store(self.minio, self.bucket)}
        site.held.add("idm-far-0")
        await site.ask(source={"s3": source})
        await site.says("Quiescing", "idm-far-0")
        await self.lab.delete("secret", "s3")
        site.held.clear()
        await site.says("Completed")
        assert await site.volume.holds_the_backup() is not False

    def check(self, write, code):
        super().check(write, code)
        if write.resource in ("kanidms", "statefulsets"):
            assert self.site.volume.steps.count("fetch") == 2, "it stops servers for a download"


class Deleted(RestoreScenario):
    """The restore is deleted while its Job runs, and must go on to the end."""

    async def story(self):
        site = self.site
        site.held.add("undo-restore")
        await site.ask()
        await site.says("RestoringPrimary", "waiting for Job undo-restore")
        await self.lab.delete("kanidmrestore", "undo")
        site.held.clear()
        await site.is_gone()
        await site.reaches(site.all_serve, True)
        assert await site.volume.holds_the_backup() is not False


class LostJob(RestoreScenario):
    """Someone deletes the Job that replaces the database. The servers must stay down."""

    async def story(self):
        site = self.site
        site.held.add("undo-restore")
        await site.ask()
        await site.says("RestoringPrimary", "waiting for Job undo-restore")
        await self.lab.delete("job", "undo-restore")
        await site.says("Failed", "The servers stay stopped")
