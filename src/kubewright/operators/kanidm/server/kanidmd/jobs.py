"""Jobs that run `kanidmd database` on a server's claim, with that server's user and placement."""

from collections.abc import Sequence

import kubewright as kw
from kubewright.kinds import Job, Pod

# Not the servers' labels, or their Service would send these pods requests.
LABELS = {"app.kubernetes.io/name": "kanidm-restore", "app.kubernetes.io/managed-by": "kaniop"}
_AS_THE_SERVERS = (
    *("securityContext", "imagePullSecrets", "runtimeClassName", "hostUsers"),
    *("nodeSelector", "tolerations"),
)


def step(server: kw.JsonDict, name: str, *arguments: str) -> kw.JsonDict:
    """A container, which still needs an image and mounts."""
    return {
        "name": name,
        "command": ["kanidmd", "database", *arguments],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        **{key: server.get(key) for key in ("imagePullPolicy", "securityContext", "resources")},
    }


def job(
    name: str,
    servers_pod: kw.JsonDict,
    claim: str | None,
    steps: list[kw.JsonDict],
    volumes: Sequence[kw.JsonDict] = (),
    *,
    suspend: bool = False,
    **more: object,
) -> Job:
    """It runs the steps in turn, once. The claim is its volume `data`."""
    data = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}] if claim else []
    pod = {key: servers_pod.get(key) for key in _AS_THE_SERVERS} | {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "affinity": {"nodeAffinity": servers_pod.get("affinity", {}).get("nodeAffinity")},
        "initContainers": steps[:-1],
        "containers": steps[-1:],
        "volumes": [*data, *volumes],
    }
    template = {"metadata": {"labels": LABELS}, "spec": pod | more}
    spec = {"backoffLimit": 0, "suspend": suspend, "template": template}
    return Job(name, labels=LABELS, spec=spec)


def container_statuses(pods: list[Pod]) -> list[kw.JsonDict]:
    kinds = ("initContainerStatuses", "containerStatuses")
    return [each for pod in pods for kind in kinds for each in pod.get(f"status.{kind}", ())]


def progress_of(job: Job, pods: list[Pod]) -> str:
    return why_waiting(job, pods) or f"waiting for Job {job.name}"


def why_waiting(job: Job, pods: list[Pod]) -> str | None:
    """Why a container does not start, such as an image that cannot be pulled."""
    for each in container_statuses(pods):
        if why := each["state"].get("waiting", {}).get("message"):
            return f"Job {job.name} cannot start: {why}"
    return None


def why_failed(job: Job) -> str:
    said = job.condition("Failed")
    return f"Job {job.name} failed: {said.message if said else 'no reason given'}"


def last_words(pods: list[Pod], container: str) -> str:
    """Its termination message. Not for kanidmd's, which is a log and may quote the database."""
    named = (each for each in container_statuses(pods) if each["name"] == container)
    return next((e["state"].get("terminated", {}).get("message", "").strip() for e in named), "")
