from tests.support import apply, wait_for


def config_map(name, **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}}


def test_the_garbage_collector_removes_what_a_deleted_job_owned(sandbox, kubectl, namespace):
    def pods():
        return kubectl("get", "pods", "-n", namespace, "-o", "name").stdout

    apply(sandbox, config_map("a"), config_map("b"), namespace=namespace)
    kubectl("create", "job", "work", "--image=busybox", "-n", namespace)
    assert wait_for(pods).startswith("pod/work-")
    kubectl("delete", "job", "work", "-n", namespace)
    wait_for(lambda: not pods())
    assert sandbox.requests()
