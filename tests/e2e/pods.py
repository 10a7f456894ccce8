"""Pods of Kubewright's image, as locked down as the `restricted` standard asks, and read-only."""

from tests.support import apply, wait_for


def pod(name, image, *, spec=None, **container):
    """A pod with one container. Keywords add to the container, and `spec` to the pod."""
    security = {
        "runAsNonRoot": True,
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    main = {"name": "main", "image": image, "imagePullPolicy": "IfNotPresent"}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "containers": [main | {"securityContext": security} | container],
            **(spec or {}),
        },
    }


def python(script):
    """A container's `command` that runs a script."""
    return ["python3", "-c", script]


def settled_pods(cluster, namespace, count, *flags):
    """The pods, once there are `count` and none is being deleted.

    A rollout counts as complete while the pods that it replaced are still ending.
    """

    def settled():
        pods = cluster.get("pods", "--namespace", namespace, *flags)["items"]
        ending = ["deletionTimestamp" in each["metadata"] for each in pods]
        assert ending == [False] * count
        return pods

    return wait_for(settled, timeout=90)


def finish(cluster, namespace, manifest, phase="Succeeded"):
    """Runs a pod to its end, asserts how it ended, and returns its log."""
    name = manifest["metadata"]["name"]
    apply(cluster, manifest, namespace=namespace)

    def ended():
        now = cluster.get("pod", name, "--namespace", namespace)["status"]["phase"]
        return now in ("Succeeded", "Failed") and now

    assert wait_for(ended, timeout=90) == phase
    return cluster.kubectl("logs", name, "--namespace", namespace).stdout
