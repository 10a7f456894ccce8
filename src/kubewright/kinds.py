"""Common built-in kinds. Declare any other in the same way."""

from base64 import b64decode

from kubewright.runtime.objects import Object


class Secret(Object, api="v1"):
    def text(self, key: str) -> str | None:
        """One value of `data`, decoded."""
        encoded = self.get("data", {}).get(key)
        return None if encoded is None else b64decode(encoded).decode()


class ConfigMap(Object, api="v1"): ...


class Namespace(Object, api="v1"): ...


class Node(Object, api="v1"): ...


class PersistentVolumeClaim(Object, api="v1"): ...


class Pod(Object, api="v1"): ...


class Service(Object, api="v1"): ...


class ServiceAccount(Object, api="v1"): ...


class DaemonSet(Object, api="apps/v1"): ...


class Deployment(Object, api="apps/v1"): ...


class StatefulSet(Object, api="apps/v1"): ...


class CronJob(Object, api="batch/v1"): ...


class Job(Object, api="batch/v1"): ...


class Ingress(Object, api="networking.k8s.io/v1"): ...


class NetworkPolicy(Object, api="networking.k8s.io/v1"): ...
