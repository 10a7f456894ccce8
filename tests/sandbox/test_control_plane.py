import json
import re
import ssl
import stat
import subprocess
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path

import pytest
import yaml

from kubewright.sandbox.audit import AuditedRequest
from kubewright.sandbox.control_plane import Sandbox
from kubewright.sandbox.errors import SandboxError
from tests.sandbox.processes import processes_naming
from tests.support import apply, wait_for


def test_the_admin_context_is_named_after_the_sandbox(sandbox):
    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    assert config["current-context"] == "kubewright-sandbox"
    assert config["clusters"][0]["cluster"]["server"] == sandbox.server


def test_the_garbage_collector_removes_a_deleted_jobs_pods(kubectl, namespace):
    def pods():
        return kubectl("get", "pods", "-n", namespace, "-o", "name").stdout

    kubectl("create", "job", "work", "--image=busybox", "-n", namespace)
    assert wait_for(pods).startswith("pod/work-")
    kubectl("delete", "job", "work", "-n", namespace)
    wait_for(lambda: not pods())


def test_objects_and_yaml_can_be_applied_together(sandbox, kubectl, namespace):
    one = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "one"}}
    two = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: two}"
    apply(sandbox, one, two, namespace=namespace)
    listed = kubectl("get", "secrets", "-n", namespace, "-o", "name").stdout
    assert listed.split() == ["secret/one", "secret/two"]


def test_a_failed_kubectl_says_why(kubectl):
    with pytest.raises(SandboxError, match='configmaps "absent" not found'):
        kubectl("get", "configmap", "absent")
    assert kubectl("get", "configmap", "absent", check=False).returncode == 1


def test_another_user_has_only_the_rights_that_rbac_grants(sandbox, kubectl, namespace):
    user = f"system:serviceaccount:{namespace}:{'long' * 15}"
    as_user = f"--kubeconfig={sandbox.kubeconfig_for(user, ['readers'])}"

    def list_pods():
        return kubectl("get", "pods", "-n", namespace, as_user, check=False)

    assert f'User "{user}" cannot list' in list_pods().stderr
    kubectl("create", "rolebinding", "r", "--clusterrole=view", "--group=readers", "-n", namespace)
    wait_for(lambda: list_pods().returncode == 0)


def test_credentials_are_private(sandbox):
    folder = sandbox.kubeconfig.parents[1]
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE(sandbox.kubeconfig.stat().st_mode) == 0o600


@pytest.mark.parametrize("listener", ["client", "peer"])
def test_etcd_admits_only_the_api_servers_certificate(sandbox, listener):
    flags = " ".join(processes_naming(sandbox.kubeconfig.parents[1]).values())
    port = int(re.search(rf"--listen-{listener}-urls=https://127.0.0.1:(\d+)", flags)[1])
    trusted, *own = (
        Path(re.search(rf"--etcd-{part}file=(\S+)", flags)[1]) for part in ("ca", "cert", "key")
    )

    def version(*certificate):
        tls = ssl.create_default_context(cafile=trusted)
        if certificate:
            tls.load_cert_chain(*certificate)
        with closing(HTTPSConnection("127.0.0.1", port, context=tls, timeout=10)) as connection:
            connection.request("GET", "/version")
            return json.load(connection.getresponse())

    assert "etcdserver" in version(*own)
    with pytest.raises(OSError):
        version()
    with pytest.raises(OSError):
        version(sandbox.kubeconfig.with_suffix(".crt"), sandbox.kubeconfig.with_suffix(".key"))


def test_requests_are_recorded_with_who_asked_for_what(sandbox, kubectl, namespace):
    uri = f"/api/v1/namespaces/{namespace}/pods/web/status"
    as_admin = f"--kubeconfig={sandbox.kubeconfig_for(namespace, ['system:masters'])}"
    kubectl("get", "--raw", uri, "--as=guest", as_admin, check=False)
    assert wait_for(lambda: sandbox.requests(namespace)) == [
        AuditedRequest("get", "pods", "status", namespace, "web", namespace, "guest", uri, 403)
    ]
    everyone = {request.user for request in sandbox.requests()}
    assert not [user for user in everyone if re.fullmatch("system:(kube|apiserver).*", user)]


def test_a_watch_is_recorded_once_from_when_it_starts(sandbox, namespace):
    uri = f"/api/v1/namespaces/{namespace}/pods?watch=1&resourceVersion=0"
    kubeconfig = sandbox.kubeconfig_for(namespace, ["system:masters"])
    command = [sandbox.kubectl_path, "get", "--raw", uri, f"--kubeconfig={kubeconfig}"]
    with subprocess.Popen(command) as watch:
        try:
            wait_for(lambda: sandbox.requests(namespace))
            assert watch.poll() is None
        finally:
            watch.kill()
    log = sandbox.kubeconfig.parents[1] / "audit.log"
    wait_for(lambda: log.read_text().count(f'"username":"{namespace}"') == 2)
    assert [request.verb for request in sandbox.requests(namespace)] == ["watch"]


def test_asking_for_requests_that_were_not_recorded_is_an_error():
    with pytest.raises(SandboxError, match="audit=True"):
        Sandbox().requests()
