"""Scenarios for the eevee operator. The story plays the kubelet, so it knows when a pod runs."""

from abc import abstractmethod

import kubewright as kw
from kubewright.operators.eevee.operator import EeveeSettings, eevee_operator
from tests.faults.trials import Scenario
from tests.harness.kubelet import place_on_node, see_off
from tests.operators.dynamic.lab import ready_condition
from tests.operators.eevee.world import (
    BOOTSTRAP,
    NEVER,
    NIGHTLY,
    RECOVERY_JOB,
    STORE,
    VOLUME,
    credential,
)

RUNNING = {"replicas": 1, "backups": True}


class VolumeScenario(Scenario):
    """One module, whose volume one Job may write to, once, while nothing else can use it."""

    reports = ("events", "botmodules/status", "s3stores/status", "backupschedules/status")
    bookkeeping = ("botmodules", "cronjobs")
    minio = bucket = None
    """Set by the test."""

    def __init__(self, trial):
        super().__init__(trial)
        self.replicas = self.jobs_made = self.jobs_started = 0
        self.backups_are_on = self.job_has_volume = self.pod_has_volume = False
        self.may_be_mixed = False

    def operator(self, context):
        return eevee_operator(
            kw.Manager(context), EeveeSettings(namespace=self.namespace, image="kubewright:test")
        )

    def check(self, write, code):
        spec = write.body.get("spec", {})
        if write.resource == "persistentvolumeclaims":
            assert write.method != "DELETE", "it deleted a claim"
            assert "ownerReferences" not in write.body["metadata"], "the claim would be collected"
        elif write.resource == "deployments":
            self.replicas = 0 if write.method == "DELETE" else spec.get("replicas", self.replicas)
        elif write.resource == "cronjobs" and "suspend" in spec:
            self.backups_are_on = not spec["suspend"]
        elif (
            write.resource == "jobs" and write.body.get("metadata", {}).get("name") == RECOVERY_JOB
        ):
            assert not (self.job_has_volume or self.replicas), "it recovers a volume that is in use"
        elif write.resource == "jobs" and spec:
            self.jobs_made += write.method == "POST"
            if not spec.get("suspend"):
                self.jobs_started += 1
                self.job_has_volume = True
            assert max(self.jobs_made, self.jobs_started) == 1, "it restores a second time"
        if self.job_has_volume or self.may_be_mixed:
            assert not (self.replicas or self.pod_has_volume), "it restores under the module"
            assert not self.backups_are_on, "a backup could start during the restore"

    @abstractmethod
    async def story(self): ...

    async def play(self):
        lab, minio = self.lab, self.minio
        minio.s3.put_object(Bucket=self.bucket, Key=f"{self.namespace}/echo/b1.tar.gz", Body=b"")
        await lab.create(
            "secret", "s3", stringData={"id": minio.access_id, "key": minio.secret_key}
        )
        place = {"endpoint": minio.endpoint, "bucket": self.bucket, "pathStyle": True}
        credentials = {"accessId": credential("id"), "accessKey": credential("key")}
        await lab.create("s3store", "store", spec=place | credentials)
        await lab.create(
            "backupschedule", "nightly", spec=STORE | {"schedule": NEVER, "image": "b"}
        )
        await lab.create("node", self.namespace)
        await self.story()

    async def end_state(self):
        (claim,) = (await self.contents("persistentvolumeclaim")).values()
        restores = await self.objects("backuprestore")
        return {
            "module": await self.module(),
            "claim": claim,
            "jobs": [self.jobs_started, list(await self.objects("job"))],
            "restores": [each["status"] | {"conditions": None} for each in restores.values()],
        }

    async def module(self):
        deployment = await self.lab.get("deployment", "eevee-echo-module")
        cron_job = await self.lab.get("cronjob", "nightly-echo-backup")
        return {
            "replicas": deployment and deployment["spec"]["replicas"],
            "backups": cron_job and not cron_job["spec"]["suspend"],
        }

    async def pod(self, container):
        """The name of the pod with this container, once there is one."""
        found = []

        async def count():
            pods = (await self.objects("pod")).items()
            found[:] = [n for n, pod in pods if pod["spec"]["containers"][0]["name"] == container]
            return len(found)

        await self.trial.reaches(count, 1)
        return found[0]

    async def says(self, kind, name, reason, words=""):
        async def said():
            obj = await self.lab.get(kind, name)
            ready = ready_condition({"status": {}} | obj)
            is_current = ready.get("observedGeneration") == obj["metadata"]["generation"]
            return is_current and words in ready.get("message", "") and ready["reason"]

        await self.trial.reaches(said, reason)

    async def let_the_job_succeed(self):
        pod = await self.pod("restore")
        self.job_has_volume = False
        await self.lab.patch("pod", pod, status={"phase": "Succeeded"})

    async def ask_for_a_restore(self):
        spec = STORE | {"botModule": {"name": "echo"}, "image": "r"}
        await self.lab.create("backuprestore", "undo", spec=spec)


class Restore(VolumeScenario):
    """The module's pod is slow to stop. Afterwards the Job is deleted and the restore edited."""

    async def story(self):
        lab, reaches = self.lab, self.trial.reaches
        await lab.create("botmodule", "echo", spec=VOLUME | NIGHTLY)
        pod = await self.pod("module")
        await place_on_node(lab.client, self.namespace, pod)
        self.pod_has_volume = True
        await reaches(self.module, RUNNING)

        async def is_stopping():
            status = (await lab.get("deployment", "eevee-echo-module"))["status"]
            return status.get("observedGeneration", 0) > 1 and not status.get("replicas")

        await self.ask_for_a_restore()
        await reaches(is_stopping, True)
        # An answer to this edit shows that the operator has seen that, and still waits.
        await lab.patch("botmodule", "echo", spec={"pullPolicy": "Never"})
        await self.says("botmodule", "echo", "Restoring", "stopping")
        self.pod_has_volume = False
        await see_off(lab.client, self.namespace, pod)
        await self.let_the_job_succeed()
        await self.says("backuprestore", "undo", "Succeeded")

        await lab.delete("job", "undo-restore")
        await lab.patch("backuprestore", "undo", spec={"image": "another"})
        await self.says("backuprestore", "undo", "Succeeded")
        await reaches(self.module, RUNNING)


class LostJob(VolumeScenario):
    """Someone deletes the running Job, and its pod outlives it. The volume is then recovered."""

    async def story(self):
        lab = self.lab
        await lab.create("botmodule", "echo", spec=VOLUME)
        await self.pod("module")
        await self.ask_for_a_restore()
        pod = await self.pod("restore")
        await place_on_node(lab.client, self.namespace, pod)
        await lab.delete("job", "undo-restore")
        await self.says("backuprestore", "undo", "Failed", "may have run")
        self.job_has_volume, self.may_be_mixed = False, True
        await see_off(lab.client, self.namespace, pod)
        await self.pod("recover")
        self.may_be_mixed = False
        await self.trial.reaches(self.recovered, {"replicas": 1, "backups": None})

    async def recovered(self):
        """The Job is deleted before the claim's mark, so a fault between the two repeats it."""
        for name, pod in (await self.objects("pod")).items():
            is_pending = pod["status"]["phase"] == "Pending"
            if is_pending and pod["spec"]["containers"][0]["name"] == "recover":
                await self.lab.patch("pod", name, status={"phase": "Succeeded"})
        return await self.module()


class Bootstrap(VolumeScenario):
    """As soon as the module has a Deployment it is deleted, and then made again."""

    async def story(self):
        lab, reaches = self.lab, self.trial.reaches

        async def deployed():
            return (await self.module())["replicas"]

        await lab.create("botmodule", "echo", spec=BOOTSTRAP | NIGHTLY)
        await self.let_the_job_succeed()
        await reaches(deployed, 1)
        await lab.delete("botmodule", "echo")
        await reaches(self.module, {"replicas": None, "backups": None})
        await lab.create("botmodule", "echo", spec=BOOTSTRAP | NIGHTLY)
        await reaches(self.module, RUNNING)

    def check(self, write, code):
        super().check(write, code)
        assert self.jobs_started or not self.replicas, "the module starts on an empty volume"
        assert self.jobs_started or not self.backups_are_on, "an empty volume could be backed up"
