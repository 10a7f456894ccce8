"""Common built-in kinds. Declare any other in the same way."""

from base64 import b64decode

from kubewright.model.errors import Invalid
from kubewright.runtime.resources.objects import Object


def _is_true(obj: Object, type: str) -> bool:
    said = obj.condition(type)
    return said is not None and said.status == "True"


class Secret(Object, api="v1"):
    def text(self, key: str) -> str | None:
        """One value of `data`, decoded."""
        encoded = self.get("data", {}).get(key)
        try:
            return None if encoded is None else b64decode(encoded).decode()
        except UnicodeDecodeError:  # which would quote a byte of it
            raise Invalid(f"the key {key} of Secret {self.name} is not UTF-8 text") from None


class ConfigMap(Object, api="v1"): ...


class Namespace(Object, api="v1"): ...


class Node(Object, api="v1"): ...


class PersistentVolumeClaim(Object, api="v1"): ...


class Pod(Object, api="v1"):
    @property
    def ready(self) -> bool:
        return _is_true(self, "Ready")

    @property
    def finished(self) -> bool:
        return self.get("status.phase") in ("Succeeded", "Failed")


class Service(Object, api="v1"): ...


class ServiceAccount(Object, api="v1"): ...


class DaemonSet(Object, api="apps/v1"): ...


class Deployment(Object, api="apps/v1"): ...


class StatefulSet(Object, api="apps/v1"): ...


class CronJob(Object, api="batch/v1"): ...


class Job(Object, api="batch/v1"):
    @property
    def succeeded(self) -> bool:
        return _is_true(self, "Complete")

    @property
    def finished(self) -> bool:
        return self.succeeded or _is_true(self, "Failed")


class Ingress(Object, api="networking.k8s.io/v1"): ...


class NetworkPolicy(Object, api="networking.k8s.io/v1"): ...


class LimitRange(Object, api="v1"): ...


class PersistentVolume(Object, api="v1"): ...


class ResourceQuota(Object, api="v1"): ...


class ReplicaSet(Object, api="apps/v1"): ...


class HorizontalPodAutoscaler(Object, api="autoscaling/v2"): ...


class PodDisruptionBudget(Object, api="policy/v1"): ...


class ClusterRole(Object, api="rbac.authorization.k8s.io/v1"): ...


class ClusterRoleBinding(Object, api="rbac.authorization.k8s.io/v1"): ...


class Role(Object, api="rbac.authorization.k8s.io/v1"): ...


class RoleBinding(Object, api="rbac.authorization.k8s.io/v1"): ...


class EndpointSlice(Object, api="discovery.k8s.io/v1"): ...


class StorageClass(Object, api="storage.k8s.io/v1"): ...


class PriorityClass(Object, api="scheduling.k8s.io/v1"): ...


class CustomResourceDefinition(Object, api="apiextensions.k8s.io/v1"): ...
