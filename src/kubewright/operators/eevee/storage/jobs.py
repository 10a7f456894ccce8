"""The Jobs that run the backup and restore programs, and what they say when they fail."""

import kubewright as kw
from kubewright.kinds import Job, PersistentVolumeClaim, Pod
from kubewright.operators import containers
from kubewright.operators.eevee import names, pods
from kubewright.operators.eevee.api import (
    BackupRestoreSpec,
    BackupScheduleSpec,
    BotModule,
    S3SecretKeyRef,
    S3Store,
)
from kubewright.operators.eevee.references import secret_name
from kubewright.operators.eevee.settings import EeveeSettings
from kubewright.operators.eevee.storage.volumes import is_single_node
from kubewright.operators.s3.variables import store_variables

_TRIES = 3
_BACKUP_SECONDS = 3600
_RIGHTS_TO_WRITE = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID")


def backup_spec(
    schedule: BackupScheduleSpec,
    module: BotModule,
    claim: PersistentVolumeClaim | None,
    store: S3Store,
    settings: EeveeSettings,
) -> kw.JsonDict:
    variables = {"BACKUP_NAMESPACE": module.namespace, "BACKUP_MODULE": module.module_name}
    container = _container("backup", schedule, module, store, variables, "DAC_OVERRIDE")
    container["volumeMounts"][0]["readOnly"] = True
    beside = {"podAffinity": pods.same_node(module)} if claim and is_single_node(claim) else None
    seconds = max(_BACKUP_SECONDS, _TRIES * settings.restore_seconds)
    return _spec(module, names.SHARES_VOLUME, seconds, containers=[container], affinity=beside)


def restore_spec(
    restore: BackupRestoreSpec,
    backup_id: str,
    module: BotModule,
    store: S3Store,
    settings: EeveeSettings,
) -> kw.JsonDict:
    variables = {
        "RESTORE_NAMESPACE": module.namespace,
        "RESTORE_MODULE": module.module_name,
        "RESTORE_BACKUP_ID": backup_id,
        "RESTORE_CLEAN": str(restore.clean_restore).lower(),
    }
    container = _container("restore", restore, module, store, variables, *_RIGHTS_TO_WRITE)
    return _writing_spec(container, module, settings)


def recovery_spec(image: str, module: BotModule, settings: EeveeSettings) -> kw.JsonDict:
    """It needs no store, so it works when the store or its credentials are what went wrong."""
    path = module.spec.volume_mount_path
    container = _program("recover", module, {"BACKUP_PVC_PATH": path}, *_RIGHTS_TO_WRITE)
    return _writing_spec(container | {"image": image}, module, settings)


def _writing_spec(
    container: kw.JsonDict, module: BotModule, settings: EeveeSettings
) -> kw.JsonDict:
    return _spec(
        module,
        names.RESTORES_VOLUME,
        _TRIES * settings.restore_seconds,
        containers=[container],
        activeDeadlineSeconds=settings.restore_seconds,
        # The scheduler then also keeps away a backup that someone starts by hand.
        affinity={"podAntiAffinity": pods.same_node(module)},
    )


def backup_id_of(job: Job) -> str | None:
    for variable in job.get("spec.template.spec.containers")[0].get("env", ()):
        if variable["name"] == "RESTORE_BACKUP_ID":
            return str(variable.get("value", "")).replace("$$", "$")
    return None


async def own(module: BotModule, name: str, cluster: kw.Cluster) -> Job | None:
    job = await cluster.get(Job, name)
    return job if job and job.is_owned_by(module) else None


async def failure_of(job: Job, cluster: kw.Cluster) -> str:
    """In the program's own words, while a pod is left that has them."""
    its_pods = await cluster.list(Pod, labels={"job-name": job.name})
    ends = [
        status["state"]["terminated"]
        for pod in its_pods
        if pod.is_owned_by(job)
        for status in pod.get("status.containerStatuses", ())
        if status.get("state", {}).get("terminated", {}).get("message")
    ]
    if ends:
        why = max(ends, key=lambda end: end.get("finishedAt") or "")["message"].strip()
    else:
        why = (job.condition("Failed") or kw.Condition(type="Failed", status="True")).message
    return f"Job {job.name} failed: {why}"


async def why_pending(job_name: str, cluster: kw.Cluster) -> str | None:
    """Why its pod does not start, such as an image that cannot be pulled."""
    for pod in await cluster.list(Pod, labels={"job-name": job_name}):
        for status in () if pod.finished else pod.get("status.containerStatuses", ()):
            if why := status.get("state", {}).get("waiting", {}).get("message"):
                return f"Job {job_name} cannot start: {why}"
    return None


def _spec(module: BotModule, label: str, seconds: int, **pod: object) -> kw.JsonDict:
    # With OnFailure, the pod and its last words would be deleted when the Job gives up.
    common = {"restartPolicy": "Never", "volumes": [pods.data_volume(module)]}
    return {
        "backoffLimit": _TRIES - 1,
        "activeDeadlineSeconds": seconds,
        "podReplacementPolicy": "Failed",  # never two pods at once
        "template": {
            "metadata": {"labels": {label: module.name}},
            "spec": pods.NO_API_ACCESS | common | pod,
        },
    }


def _container(
    program: str,
    spec: BackupScheduleSpec | BackupRestoreSpec,
    module: BotModule,
    store: S3Store,
    variables: dict[str, str],
    *capabilities: str,
) -> kw.JsonDict:
    def credential(held: S3SecretKeyRef) -> kw.JsonDict:
        reference = held.secret_key_ref
        return containers.from_secret(secret_name(reference.secret, store.namespace), reference.key)

    keys = map(credential, (store.spec.access_id, store.spec.access_key))
    shared = store_variables(store.spec, *keys, signature_v2=store.spec.signature_v2)
    shared["BACKUP_PVC_PATH"] = module.spec.volume_mount_path
    image = {"image": spec.image, "imagePullPolicy": spec.image_pull_policy}
    return _program(program, module, shared | variables, *capabilities) | image


def _program(
    program: str,
    module: BotModule,
    variables: dict[str, str | int | kw.JsonDict],
    *capabilities: str,
) -> kw.JsonDict:
    return {
        "name": program,
        "command": [f"/usr/local/bin/{program}.sh"],
        "env": containers.environment(variables),
        # Root, since the files belong to whichever user the module's image runs as.
        "securityContext": containers.confined(*capabilities) | {"runAsUser": 0},
        "volumeMounts": [{"name": pods.DATA, "mountPath": module.spec.volume_mount_path}],
    }
