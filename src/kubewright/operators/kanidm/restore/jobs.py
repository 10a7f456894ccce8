"""The Jobs of a restore. Kanidm's image holds no program but kanidmd, so each step is a container.

`kanidmd database restore` exits with 0 if it cannot open the backup. So a restore is rehearsed on
a scratch database, which then has to pass `database verify`, as an empty one does not.

A backup in S3 is rehearsed without the server's volume, and only then fetched onto it. From there
on it is restored as any other, so the store is not needed once the servers have stopped.
"""

import kubewright as kw
from kubewright.kinds import ConfigMap, Job, Pod, StatefulSet
from kubewright.operators.kanidm.api.restore import KanidmRestore
from kubewright.operators.kanidm.api.server import Kanidm
from kubewright.operators.kanidm.server import names
from kubewright.operators.kanidm.server.backups.containers import StoreAccess
from kubewright.operators.kanidm.server.kanidmd import toml
from kubewright.operators.kanidm.server.kanidmd.commands import server_in
from kubewright.operators.kanidm.server.kanidmd.jobs import (
    LABELS,
    SCRATCH,
    container_statuses,
    job,
    last_words,
    step,
    verification,
    why_failed,
)

LONGEST_NAME = 63 - len("-restore")

_FAULTS = {
    "load-copy": "the backup is damaged, or is of another Kanidm release",
    "export-copy": "the backup is missing or unreadable",
    "verify-copy": "the backup is missing, unreadable, inconsistent or of another domain",
    "restore": "the database could not be replaced",
    "export": "the restored database is empty or unreadable",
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
        self._server = server_in(self._pod["containers"])
        self._source = source = it.spec.source
        suffix = ".json.gz" if source.file_name.endswith(".gz") else ".json"
        self._fetched = f"{names.FETCHED}{it.metadata.uid}{suffix}"
        # Kubernetes would expand $(NAME) in an argument.
        name = self._fetched if source.s3 else source.file_name.replace("$", "$$")
        self._backup = f"{names.BACKUPS}/{name}"

    def check(self, beside: Pod | None) -> Job:
        """Changes nothing, so it can run beside the server."""
        return self._job("check", self._rehearsal(self._backup), nodeName=_node_of(beside))

    def check_in_store(self, access: StoreAccess) -> Job:
        file = f"{SCRATCH}/{self._fetched}"
        steps = [self._fetch(access, file), *self._rehearsal(file)]
        for each in steps:
            each["volumeMounts"] = [m for m in each["volumeMounts"] if m["name"] != "data"]
        return self._job("check", steps, on_volume=False)

    def fetch(self, access: StoreAccess, beside: Pod | None) -> Job:
        """Adds one file to the server's backups, in place of any that was fetched before."""
        return self._job("fetch", [self._fetch(access, self._backup)], nodeName=_node_of(beside))

    def restore(self) -> Job:
        """Suspended. It rehearses again, as the server may have rotated the file away since."""
        steps = [*self._rehearsal(self._backup), self._placed(self._load("restore", self._backup))]
        return self._job("restore", steps, suspend=True)

    def verify(self) -> Job:
        return self._job("verify", list(map(self._placed, self._verification("", []))))

    def _fetch(self, access: StoreAccess, target: str) -> kw.JsonDict:
        variables = {"BACKUP_FILE": self._source.file_name, "BACKUP_TARGET": target}
        container = access.container("fetch", self._pod, **variables)
        return container | {"volumeMounts": _mounts(read_only=False)}

    def _rehearsal(self, file: str) -> list[kw.JsonDict]:
        env = [{"name": "KANIDM_DB_PATH", "value": f"{SCRATCH}/copy.db"}]
        steps = [self._load("load-copy", file) | {"env": env}, *self._verification("-copy", env)]
        return [self._placed(each, read_only=True) for each in steps]

    def _load(self, name: str, file: str) -> kw.JsonDict:
        return step(self._server, name, "database", "restore", "-c", names.CONFIG, file)

    def _verification(self, suffix: str, env: list[kw.JsonDict]) -> list[kw.JsonDict]:
        image = self._it.spec.restore_image
        return verification(self._server, image, suffix, env, "-c", names.CONFIG)

    def _placed(self, container: kw.JsonDict, *, read_only: bool = False) -> kw.JsonDict:
        mounts = _mounts(read_only=read_only)
        return container | {"image": self._it.spec.restore_image, "volumeMounts": mounts}

    def _job(
        self,
        role: str,
        steps: list[kw.JsonDict],
        *,
        suspend: bool = False,
        on_volume: bool = True,
        **more: object,
    ) -> Job:
        volumes = [{"name": "config", "configMap": {"name": _config_name(self._it)}}]
        name, claim = f"{self._it.name}-{role}", self._claim if on_volume else None
        return job(name, self._pod, claim, steps, volumes, suspend=suspend, **more)


def _mounts(*, read_only: bool) -> list[kw.JsonDict]:
    return [
        {"name": "data", "mountPath": names.DATA, "readOnly": read_only},
        {"name": "config", "mountPath": names.CONFIG.rpartition("/")[0], "readOnly": True},
        {"name": "scratch", "mountPath": SCRATCH},
    ]


def _node_of(pod: Pod | None) -> str | None:
    return pod.get("spec.nodeName") if pod else None


def claim_of(pod: Pod) -> str | None:
    claims = (each.get("persistentVolumeClaim") for each in pod.get("spec.volumes", ()))
    return next((each["claimName"] for each in claims if each), None)


def failure_of(job: Job, pods: list[Pod]) -> str:
    """Not in kanidmd's words, which may quote the database."""
    for each in container_statuses(pods):
        if each["name"] in _FAULTS and each["state"].get("terminated", {}).get("exitCode"):
            log = f"kubectl logs job/{job.name} -c {each['name']}"
            return f"{_FAULTS[each['name']]}; see `{log}`"
    return last_words(pods, "fetch") or why_failed(job)
