"""The defaults of Kubernetes' own kinds, by the name of the definition that they belong to.

The server publishes few of them, so they are listed here, and a test holds the list to a real
server's answers. What admission plugins and controllers add later, such as a Service's cluster IP,
is no default.
"""

from base64 import b64encode
from collections.abc import Callable

from kubewright.model.objects import Obj
from kubewright.model.values.patches import value_at

_FILES = {"defaultMode": 0o644}
_TCP = {"protocol": "TCP"}
_CONTAINER = {
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "resources": {},
}
_WEBHOOK = {
    "failurePolicy": "Fail",
    "matchPolicy": "Equivalent",
    "namespaceSelector": {},
    "objectSelector": {},
    "timeoutSeconds": 10,
}
_RBAC = "rbac.authorization.k8s.io"
CONSTANT: dict[str, Obj] = {
    "admissionregistration.v1.MatchResources": {
        key: _WEBHOOK[key] for key in ("matchPolicy", "namespaceSelector", "objectSelector")
    },
    "admissionregistration.v1.MutatingWebhook": _WEBHOOK | {"reinvocationPolicy": "Never"},
    "admissionregistration.v1.NamedRuleWithOperations": {"scope": "*"},
    "admissionregistration.v1.RuleWithOperations": {"scope": "*"},
    "admissionregistration.v1.ServiceReference": {"port": 443},
    "admissionregistration.v1.ValidatingAdmissionPolicySpec": {"failurePolicy": "Fail"},
    "admissionregistration.v1.ValidatingWebhook": _WEBHOOK,
    "apiextensions.v1.CustomResourceDefinitionSpec": {"conversion": {"strategy": "None"}},
    "apiextensions.v1.ServiceReference": {"port": 443},
    "apiregistration.v1.ServiceReference": {"port": 443},
    "apps.v1.DaemonSetSpec": {"revisionHistoryLimit": 10, "updateStrategy": {}},
    "apps.v1.DeploymentSpec": {
        "replicas": 1,
        "revisionHistoryLimit": 10,
        "progressDeadlineSeconds": 600,
        "strategy": {},
    },
    "apps.v1.ReplicaSetSpec": {"replicas": 1},
    "apps.v1.RollingUpdateDaemonSet": {"maxUnavailable": 1, "maxSurge": 0},
    "apps.v1.RollingUpdateDeployment": {"maxUnavailable": "25%", "maxSurge": "25%"},
    "apps.v1.RollingUpdateStatefulSetStrategy": {"partition": 0},
    "apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy": {
        "whenDeleted": "Retain",
        "whenScaled": "Retain",
    },
    "apps.v1.StatefulSetSpec": {
        "replicas": 1,
        "revisionHistoryLimit": 10,
        "podManagementPolicy": "OrderedReady",
        "persistentVolumeClaimRetentionPolicy": {},
        "updateStrategy": {},
    },
    "autoscaling.v1.HorizontalPodAutoscalerSpec": {"minReplicas": 1},
    "autoscaling.v2.HorizontalPodAutoscalerSpec": {
        "minReplicas": 1,
        "metrics": [
            {
                "type": "Resource",
                "resource": {
                    "name": "cpu",
                    "target": {"type": "Utilization", "averageUtilization": 80},
                },
            }
        ],
    },
    "batch.v1.CronJobSpec": {
        "concurrencyPolicy": "Allow",
        "suspend": False,
        "successfulJobsHistoryLimit": 3,
        "failedJobsHistoryLimit": 1,
    },
    "batch.v1.PodFailurePolicyOnPodConditionsPattern": {"status": "True"},
    "core.v1.AzureDiskVolumeSource": {
        "cachingMode": "ReadWrite",
        "fsType": "ext4",
        "kind": "Shared",
        "readOnly": False,
    },
    "core.v1.ConfigMapVolumeSource": _FILES,
    "core.v1.Container": _CONTAINER,
    "core.v1.ContainerPort": _TCP,
    "core.v1.DownwardAPIVolumeSource": _FILES,
    "core.v1.EndpointPort": _TCP,
    "core.v1.EphemeralContainer": _CONTAINER,
    "core.v1.GRPCAction": {"service": ""},
    "core.v1.HostPathVolumeSource": {"type": ""},
    "core.v1.HTTPGetAction": {"path": "/", "scheme": "HTTP"},
    "core.v1.ISCSIPersistentVolumeSource": {"iscsiInterface": "default"},
    "core.v1.ISCSIVolumeSource": {"iscsiInterface": "default"},
    "core.v1.ObjectFieldSelector": {"apiVersion": "v1"},
    "core.v1.PersistentVolumeClaimSpec": {"volumeMode": "Filesystem"},
    "core.v1.PersistentVolumeSpec": {
        "persistentVolumeReclaimPolicy": "Retain",
        "volumeMode": "Filesystem",
    },
    "core.v1.PodSpec": {
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    },
    "core.v1.Probe": {
        "timeoutSeconds": 1,
        "periodSeconds": 10,
        "successThreshold": 1,
        "failureThreshold": 3,
    },
    "core.v1.ProjectedVolumeSource": _FILES,
    "core.v1.ReplicationControllerSpec": {"replicas": 1},
    "core.v1.ResourceFieldSelector": {"divisor": "0"},
    "core.v1.Secret": {"type": "Opaque"},
    "core.v1.SecretVolumeSource": _FILES,
    "core.v1.ServiceAccountTokenProjection": {"expirationSeconds": 3600},
    "core.v1.ServicePort": _TCP,
    "core.v1.ServiceSpec": {"type": "ClusterIP", "sessionAffinity": "None"},
    "discovery.v1.EndpointPort": _TCP | {"name": ""},
    "networking.v1.IngressClassParametersReference": {"scope": "Cluster"},
    "networking.v1.NetworkPolicy": {"spec": {}},
    "networking.v1.NetworkPolicyPort": _TCP,
    "networking.v1.NetworkPolicySpec": {"podSelector": {}},
    "rbac.v1.RoleRef": {"apiGroup": _RBAC},
    "scheduling.v1.PriorityClass": {"preemptionPolicy": "PreemptLowerPriority"},
    "storage.v1.CSIDriverSpec": {
        "attachRequired": True,
        "fsGroupPolicy": "ReadWriteOnceWithFSType",
        "podInfoOnMount": False,
        "requiresRepublish": False,
        "seLinuxMount": False,
        "storageCapacity": False,
        "volumeLifecycleModes": ["Persistent"],
    },
    "storage.v1.StorageClass": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
}


def _pull_policy(container: Obj) -> Obj:
    name, _, digest = (container.get("image") or "").partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    moves = tag == "latest" or (name and not tag and not digest)
    return {"imagePullPolicy": "Always" if moves else "IfNotPresent"}


def _rolling(strategy: Obj) -> Obj:
    rolls = strategy.get("type") in (None, "", "RollingUpdate")
    return {"type": "RollingUpdate", "rollingUpdate": {} if rolls else None}


def _service(spec: Obj) -> Obj:
    kind = spec.get("type") or "ClusterIP"
    external = kind in ("NodePort", "LoadBalancer") or (
        kind == "ClusterIP" and spec.get("externalIPs")
    )
    sticky = spec.get("sessionAffinity") == "ClientIP"
    return {
        "internalTrafficPolicy": None if kind == "ExternalName" else "Cluster",
        "externalTrafficPolicy": "Cluster" if external else None,
        "allocateLoadBalancerNodePorts": kind == "LoadBalancer" or None,
        "sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 10800}} if sticky else None,
    }


DERIVED: dict[str, Callable[[Obj], Obj]] = {
    "apiextensions.v1.CustomResourceDefinitionNames": lambda names: {
        "singular": (names.get("kind") or "").lower(),
        "listKind": f"{names.get('kind')}List",
    },
    "apps.v1.DaemonSetUpdateStrategy": _rolling,
    "apps.v1.DeploymentStrategy": _rolling,
    # Unlike the other two, one that names this type gets no partition.
    "apps.v1.StatefulSetUpdateStrategy": lambda given: {} if given.get("type") else _rolling({}),
    "core.v1.Container": _pull_policy,
    "core.v1.EphemeralContainer": _pull_policy,
    "core.v1.PodSpec": lambda spec: {
        "serviceAccountName": spec.get("serviceAccount") or None,
        "serviceAccount": spec.get("serviceAccountName") or None,
    },
    "core.v1.ServicePort": lambda port: {"targetPort": port.get("port")},
    "core.v1.ServiceSpec": _service,
    "core.v1.Volume": lambda volume: {"emptyDir": {} if volume.keys() <= {"name"} else None},
    "networking.v1.NetworkPolicySpec": lambda spec: {
        "policyTypes": ["Ingress", "Egress"] if spec.get("egress") else ["Ingress"]
    },
    "rbac.v1.Subject": lambda subject: {
        "apiGroup": _RBAC if subject.get("kind") in ("User", "Group") else None
    },
}
"""Defaults that depend on the fields beside them. None stands for no default."""


def _fill(obj: Obj, key: str, defaults: Obj) -> None:
    """Lays the map under `key` over these, leaving out a map that would be empty."""
    if merged := defaults | {k: v for k, v in (obj.get(key) or {}).items() if v is not None}:
        obj[key] = merged


def finish_pod(pod: Obj) -> None:
    _fill(pod, "spec", {"enableServiceLinks": True})
    spec = pod["spec"]
    containers = (spec.get("containers") or []) + (spec.get("initContainers") or [])
    for container in filter(None, containers):
        _fill(container["resources"], "requests", container["resources"].get("limits") or {})
        for port in filter(None, container.get("ports") or ()) if spec.get("hostNetwork") else ():
            port["hostPort"] = port.get("hostPort") or port.get("containerPort")


def _labels_of_pods(holder: Obj) -> Obj:
    return value_at(holder, ("spec", "template", "metadata", "labels")) or {}


def _inherit_labels(holder: Obj) -> None:
    if not (holder.get("metadata") or {}).get("labels") and (labels := _labels_of_pods(holder)):
        holder["metadata"] = (holder.get("metadata") or {}) | {"labels": labels}


def _finish_job(job: Obj) -> None:
    """A CronJob's template gets none of these."""
    spec = job.get("spec") or {}
    defaults = {
        "parallelism": 1,
        "backoffLimit": 6 if spec.get("backoffLimitPerIndex") is None else 2**31 - 1,
        "completionMode": "NonIndexed",
        "suspend": False,
        "manualSelector": False,
        "podReplacementPolicy": "Failed" if spec.get("podFailurePolicy") else "TerminatingOrFailed",
    }
    _fill(job, "spec", defaults | ({"completions": 1} if spec.get("parallelism") is None else {}))
    _inherit_labels(job)


def _finish_replication_controller(controller: Obj) -> None:
    if labels := _labels_of_pods(controller):
        controller["spec"]["selector"] = controller["spec"].get("selector") or labels
    _inherit_labels(controller)


def _finish_claim_templates(spec: Obj) -> None:
    for claim in filter(None, spec.get("volumeClaimTemplates") or ()):
        claim.update(apiVersion="v1", kind="PersistentVolumeClaim")
        _fill(claim, "status", {"phase": "Pending"})


def _finish_secret(secret: Obj) -> None:
    """`stringData` stays too, so that a query can find a Secret that is written that way."""
    if text := secret.get("stringData"):
        encoded = {
            key: b64encode((value or "").encode(errors="replace")).decode()
            for key, value in text.items()
        }
        secret["data"] = (secret.get("data") or {}) | encoded


def _finish_namespace(namespace: Obj) -> None:
    metadata = namespace.get("metadata") or {}
    if name := metadata.get("name"):
        metadata["labels"] = (metadata.get("labels") or {}) | {"kubernetes.io/metadata.name": name}


def _finish_limit(limit: Obj) -> None:
    if limit.get("type") == "Container":
        _fill(limit, "default", limit.get("max") or {})
        _fill(limit, "defaultRequest", (limit.get("min") or {}) | (limit.get("default") or {}))


def _finish_scaling(behavior: Obj) -> None:
    double = {"type": "Percent", "value": 100, "periodSeconds": 15}
    four = {"type": "Pods", "value": 4, "periodSeconds": 15}
    up = {"stabilizationWindowSeconds": 0, "selectPolicy": "Max", "policies": [four, double]}
    _fill(behavior, "scaleUp", up)
    _fill(behavior, "scaleDown", {"selectPolicy": "Max", "policies": [double]})


FINISHED: dict[str, Callable[[Obj], None]] = {
    "apps.v1.StatefulSetSpec": _finish_claim_templates,
    "autoscaling.v2.HorizontalPodAutoscalerBehavior": _finish_scaling,
    "batch.v1.Job": _finish_job,
    "core.v1.LimitRangeItem": _finish_limit,
    "core.v1.Namespace": _finish_namespace,
    "core.v1.Pod": finish_pod,
    "core.v1.ReplicationController": _finish_replication_controller,
    "core.v1.Secret": _finish_secret,
}
"""Defaults that reach below the object. Each changes the copy that has the other defaults."""
