"""Jobs that run `kanidmd database` on a server's claim, with that server's user and placement."""

from collections.abc import Sequence

import kubewright as kw
from kubewright.kinds import Job, Pod
from kubewright.operators.kanidm.server.kanidmd.releases import Reference

# Not the servers' labels, or their Service would send these pods requests.
LABELS = {"app.kubernetes.io/name": "kanidm-restore", "app.kubernetes.io/managed-by": "kaniop"}
SCRATCH = "/scratch"
_AS_THE_SERVERS = (
    *("securityContext", "imagePullSecrets", "runtimeClassName", "hostUsers"),
    *("nodeSelector", "tolerations"),
)


def step(server: kw.JsonDict, name: str, *arguments: str) -> kw.JsonDict:
    """A container, which still needs an image and mounts."""
    return {
        "name": name,
        "command": ["kanidmd", *arguments],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        **{key: server.get(key) for key in ("imagePullPolicy", "securityContext", "resources")},
    }


def verification(
    server: kw.JsonDict, image: str, suffix: str, env: list[kw.JsonDict], *options: str
) -> list[kw.JsonDict]:
    """Steps that fail unless the database is whole and of this domain. They need SCRATCH.

    `database restore` reports success for a missing file and for another domain's backup.
    """
    if not Reference.parse(image).is_at_least(1, 11):  # whose `configtest` never fails
        return [
            step(server, f"verify{suffix}", "database", "verify", *options) | {"env": env or None}
        ]
    # In 1.11 `database verify` fails on every database. An export fails on one that is empty or
    # unreadable, and `configtest` opens it as a server would, for which it wants a certificate.
    tls = {"KANIDM_TLS_CHAIN": f"{SCRATCH}/tls.crt", "KANIDM_TLS_KEY": f"{SCRATCH}/tls.key"}
    env = [each for each in env if each["name"] not in tls]
    env += [{"name": name, "value": path} for name, path in tls.items()]
    steps = [
        step(
            server, f"export{suffix}", "database", "backup", *options, f"{SCRATCH}/export.json.gz"
        ),
        step(server, f"certify{suffix}", "cert-generate", *options),
        step(server, f"verify{suffix}", "configtest", *options),
    ]
    return [each | {"env": env} for each in steps]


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
    """Runs each step once. Its volumes `data` and `scratch` are the claim and an empty one."""
    data = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}] if claim else []
    pod = {key: servers_pod.get(key) for key in _AS_THE_SERVERS} | {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "affinity": {"nodeAffinity": servers_pod.get("affinity", {}).get("nodeAffinity")},
        "initContainers": steps[:-1],
        "containers": steps[-1:],
        "volumes": [*data, *volumes, {"name": "scratch", "emptyDir": {}}],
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
