"""The Jobs of a restore. Kanidm's image holds no program but kanidmd, so each step is a container.

`kanidmd database restore` exits with 0 if it cannot open the backup. So a restore is rehearsed on
a scratch database, which then has to pass `database verify`, as an empty one does not.
"""

import kubewright as kw
from kubewright.kinds import ConfigMap, Job, Pod, StatefulSet
from kubewright.operators.kanidm.api.restore import KanidmRestore
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.kanidmd import toml
from kubewright.operators.kanidm.server.kanidmd.commands import server_in
from kubewright.operators.kanidm.server.kanidmd.jobs import LABELS, container_statuses, job, step

LONGEST_NAME = 63 - len("-restore")

_SCRATCH = "/scratch"
_FAULTS = {
    "load-copy": "the backup is damaged, or is of another Kanidm release",
    "verify-copy": "the backup is missing, unreadable or inconsistent",
    "restore": "the database could not be replaced",
    "verify": "the restored database is inconsistent",
}


def config(it: KanidmRestore, kanidm: Kanidm) -> ConfigMap:
    settings = {
        "version": "2",
        "domain": kanidm.spec.domain,
        "origin": kanidm.origin,
        "db_path": names.DATABASE,
        # kanidmd insists on these two, and opens them only to serve.
        "tls_chain": f"{names.TLS}/tls.crt",
        "tls_key": f"{names.TLS}/tls.key",
    }
    return ConfigMap(_config_name(it), labels=LABELS, data={"server.toml": toml.dumps(settings)})


def _config_name(it: KanidmRestore) -> str:
    return f"{it.name}-config"


class Jobs:
    """For the volume of the first pod of `primary`, with that pod's user and placement."""

    def __init__(self, it: KanidmRestore, primary: StatefulSet) -> None:
        self._it = it
        self._claim = names.claim(f"{primary.name}-0")
        self._pod: kw.JsonDict = primary.get("spec.template.spec")
        # Kubernetes would expand $(NAME) in an argument.
        self._backup = f"{names.BACKUPS}/{it.spec.source.local.file_name}".replace("$", "$$")

    def check(self, beside: Pod | None) -> Job:
        """Changes nothing, so it can run beside the server."""
        node = beside and beside.get("spec.nodeName")
        return self._job("check", self._rehearsal(), nodeName=node)

    def restore(self) -> Job:
        """Suspended. It rehearses again, as the server may have rotated the file away since."""
        steps = [*self._rehearsal(), self._step("restore", "restore", self._backup)]
        return self._job("restore", steps, suspend=True)

    def verify(self) -> Job:
        return self._job("verify", [self._step("verify", "verify")])

    def _rehearsal(self) -> list[kw.JsonDict]:
        return [
            self._step("load-copy", "restore", self._backup, on_copy=True),
            self._step("verify-copy", "verify", on_copy=True),
        ]

    def _step(self, name: str, action: str, *arguments: str, on_copy: bool = False) -> kw.JsonDict:
        mounts: list[kw.JsonDict] = [
            {"name": "data", "mountPath": names.DATA, "readOnly": on_copy},
            {"name": "config", "mountPath": names.CONFIG.rpartition("/")[0], "readOnly": True},
            {"name": "scratch", "mountPath": _SCRATCH},
        ]
        server = server_in(self._pod["containers"])
        scratch = [{"name": "KANIDM_DB_PATH", "value": f"{_SCRATCH}/copy.db"}]
        return step(server, name, action, "-c", names.CONFIG, *arguments) | {
            "image": self._it.spec.restore_image,
            "env": scratch if on_copy else None,
            "volumeMounts": mounts,
        }

    def _job(
        self, role: str, steps: list[kw.JsonDict], *, suspend: bool = False, **more: object
    ) -> Job:
        volumes: list[kw.JsonDict] = [
            {"name": "config", "configMap": {"name": _config_name(self._it)}},
            {"name": "scratch", "emptyDir": {}},
        ]
        name = f"{self._it.name}-{role}"
        return job(name, self._pod, self._claim, steps, volumes, suspend=suspend, **more)


def claim_of(pod: Pod) -> str | None:
    claims = (each.get("persistentVolumeClaim") for each in pod.get("spec.volumes", ()))
    return next((each["claimName"] for each in claims if each), None)


def failure_of(job: Job, pods: list[Pod]) -> str:
    """Not in kanidmd's words, which may quote the database."""
    for each in container_statuses(pods):
        if each["name"] in _FAULTS and each["state"].get("terminated", {}).get("exitCode"):
            log = f"kubectl logs job/{job.name} -c {each['name']}"
            return f"{_FAULTS[each['name']]}; see `{log}`"
    said = job.condition("Failed")
    return f"Job {job.name} failed: {said.message if said else 'no reason given'}"
