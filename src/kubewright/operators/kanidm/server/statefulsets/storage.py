"""Servers that keep the only copy of a database inside their pod, though the spec did not ask to.

Kaniop, and Kubewright 0.1.0, gave a Kanidm with no `storage` an emptyDir. Any change to such a
StatefulSet would empty it, so none is made until its user has moved the database to a claim. The
image holds nothing but kanidmd, so the database travels as a backup, from the server's standard
output to a Job's standard input.
"""

from dataclasses import dataclass
from typing import Self

import kubewright as kw
from kubewright.kinds import Job, PersistentVolumeClaim, Pod, StatefulSet
from kubewright.operators.kanidm.api.server import MOVE_TO_CLAIM, Kanidm
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd import jobs
from kubewright.operators.kanidm.server.kanidmd.commands import server_in, server_status
from kubewright.operators.kanidm.server.kanidmd.databases import is_on_claim
from kubewright.operators.kanidm.server.kanidmd.releases import Reference
from kubewright.operators.kanidm.server.replication.traffic import is_open

_GIVE_UP = f"to give up, remove the annotation {MOVE_TO_CLAIM}"
_SETTINGS = ("DOMAIN", "ORIGIN", "DB_PATH", "TLS_CHAIN", "TLS_KEY")


@dataclass(frozen=True)
class WithoutClaim:
    """The pods count too, since one may have outlived its StatefulSet."""

    sets: list[StatefulSet]
    pods: list[Pod]

    @classmethod
    async def find(cls, it: Kanidm, cluster: kw.Cluster) -> Self | None:
        if it.claim_template is None:
            return None
        sets = [
            each
            for each in await cluster.list(StatefulSet, labels=names.labels(it))
            if each.get("spec.replicas")
            and not (each.terminating or each.get("spec.volumeClaimTemplates"))
        ]
        pods = [
            each
            for each in await cluster.list(Pod, labels=names.labels(it))
            if not (each.terminating or each.finished or is_on_claim(each))
        ]
        return cls(sets, pods) if sets or pods else None

    @property
    def name(self) -> str:
        return self.pods[0].name if self.pods else f"{self.sets[0].name}-0"

    def explained(self, it: Kanidm) -> kw.Stalled[None]:
        return kw.Stalled(
            "DatabaseNotOnClaim",
            f"{self.name} would lose its database if it restarted, so no change to the spec or the"
            f" TLS Secret reaches it; to move the database to a claim, with an outage, run `kubectl"
            f" -n {it.namespace} annotate kanidm {it.name} {MOVE_TO_CLAIM}=now` and do as this"
            " message then says; to accept the loss, set storage.emptyDir to {}",
        )

    async def move(
        self, it: Kanidm, wanted: list[StatefulSet], cluster: kw.Cluster
    ) -> kw.Unready[None]:
        """Takes a step, and says what it waits for. It is over once `find` finds nothing."""
        own = next((each for each in wanted if f"{each.name}-0" == self.name), None)
        if own is None or len(self.pods) > 1 or len(self.sets) > 1:
            why = "only a lone server can be moved, and its replica group has to keep its name"
            return kw.Stalled("MoveFailed", f"{why}; {_GIVE_UP}")
        if await is_open(it, cluster):
            return kw.Progressing(
                "Moving", f"waiting for Service {it.name} to let go of the server"
            )
        claim = await _claim(it, own, cluster)
        job = await cluster.get(Job, names.move_job(it))
        if job is None:
            if not self.pods:
                return kw.Progressing("Moving", f"waiting for Pod {self.name}")
            job = await cluster.create(_job(it, self.pods[0], claim.name), owner=it)
        if not job.is_owned_by(it):
            return kw.Waiting("NameTaken", f"Job {job.name} belongs to something else")
        if job.succeeded:
            for each in self.sets:
                await cluster.delete(each)
            why = f"{claim.name} has the database; if Pod {self.name} does not stop, delete it"
            return kw.Progressing("Moving", why)
        if job.finished:
            return kw.Stalled(
                "MoveFailed",
                f"the copy failed, and {self.name} still has its database; see `kubectl logs"
                f" job/{job.name} --all-containers`, and delete the Job to try again; {_GIVE_UP}",
            )
        return await _follow(it, job, self.name, cluster)


async def end_move(it: Kanidm, cluster: kw.Cluster) -> Kanidm:
    """The Job goes before the server gets traffic again, after which its copy is out of date."""
    if it.moving:
        pods = await cluster.list(Pod, labels=names.labels(it))
        if any(each.terminating for each in pods) or await WithoutClaim.find(it, cluster):
            return it
        cluster.insist_on_live_reads()
    job = await cluster.get(Job, names.move_job(it))
    if job and job.is_owned_by(it):
        await cluster.delete(job)
    if it.moving:
        return await cluster.patch(it, {"metadata": {"annotations": {MOVE_TO_CLAIM: None}}})
    return it


async def _claim(it: Kanidm, own: StatefulSet, cluster: kw.Cluster) -> PersistentVolumeClaim:
    """As the StatefulSet would make it. One that is there already may hold another database."""
    name = names.claim(f"{own.name}-0")
    claim = await cluster.get(PersistentVolumeClaim, name)
    if claim is None:
        [template] = own.get("spec.volumeClaimTemplates")
        labels = (template["metadata"].get("labels") or {}) | own.metadata.labels
        notes = (template["metadata"].get("annotations") or {}) | {names.MADE_FOR: it.metadata.uid}
        new = PersistentVolumeClaim(name, labels=labels, annotations=notes, spec=template["spec"])
        return await cluster.create(new)
    if claim.terminating:
        why = f"PersistentVolumeClaim {name} is being deleted, for which Job {names.move_job(it)}"
        raise kw.Waiting("MoveFailed", f"{why} has to go too; {_GIVE_UP}")
    if claim.metadata.annotations.get(names.MADE_FOR) != it.metadata.uid:
        raise kw.Stalled(
            "MoveFailed",
            f"PersistentVolumeClaim {name} may hold another database; to overwrite that, annotate"
            f" it with {names.MADE_FOR}={it.metadata.uid}; {_GIVE_UP}",
        )
    return claim


def _job(it: Kanidm, pod: Pod, claim: str) -> Job:
    server = server_in(pod.get("spec.containers"))
    image = server["image"]
    # Only the release that wrote a backup reads it, and a tag such as `latest` may have moved on.
    release, pulled = Reference.parse(image).release, server_status(pod).get("imageID", "")
    if (release is None or release.patch is None) and "@" in pulled:
        image = pulled.rpartition("://")[2]
    wanted = {f"KANIDM_{each}" for each in _SETTINGS}
    env = [each for each in server.get("env", ()) if each["name"] in wanted]
    places = {"data": names.DATA, "scratch": jobs.SCRATCH}
    mounts = [{"name": name, "mountPath": path} for name, path in places.items()]
    load = jobs.step(server, "restore", "database", "restore", "/dev/stdin")
    load |= {"stdin": True, "stdinOnce": True, "env": env}
    steps = [load, *jobs.verification(server, server["image"], "", env)]
    steps = [each | {"image": image, "volumeMounts": mounts} for each in steps]
    return jobs.job(names.move_job(it), pod["spec"], claim, steps)


async def _follow(it: Kanidm, job: Job, server: str, cluster: kw.Cluster) -> kw.Unready[None]:
    pods = await cluster.list(Pod, labels={"job-name": job.name})
    loaders = [each for pod in pods for each in pod.get("status.initContainerStatuses", ())]
    if not any("running" in each["state"] for each in loaders if each["name"] == "restore"):
        return kw.Progressing("Moving", f"{jobs.progress_of(job, pods)}; {_GIVE_UP}")
    kubectl = f"kubectl -n {it.namespace}"
    return kw.Waiting(
        "WaitingForCopy",
        f"{server} gets no traffic until you run `{kubectl} exec {server} -c {names.CONTAINER} --"
        f" kanidmd scripting backup | gunzip | {kubectl} attach -i job/{job.name} -c restore`;"
        f" {_GIVE_UP}",
    )
