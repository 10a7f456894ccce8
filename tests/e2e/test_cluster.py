"""What the other end-to-end tests expect of the cluster."""

import json

from kubewright.kube.api.live import LiveReader
from tests.e2e.pods import finish, pod, python
from tests.engine.paths import accept_all_stored
from tests.harness.server import connect
from tests.support import apply, wait_for


def test_a_pod_reaches_another_by_the_name_of_its_service(cluster, kubectl, namespace, image):
    here = f"--namespace={namespace}"
    serve = ["python3", "-m", "http.server", "8080", "--directory", "/etc"]
    probe = {"tcpSocket": {"port": 8080}, "periodSeconds": 1}
    server, client = (pod(name, image, command=serve, readinessProbe=probe) for name in "ab")
    apply(cluster, server, client, namespace=namespace)
    kubectl("expose", "pod", "a", "--name=web", "--port=80", "--target-port=8080", here)
    kubectl("wait", "--for=condition=Ready", "pod/a", "pod/b", "--timeout=90s", here)

    def answered_by(host):
        url = f"http://{host}/hostname"
        script = f"import urllib.request as r; print(r.urlopen({url!r}, timeout=2).read().decode())"
        return kubectl("exec", "b", here, "--", *python(script), check=False).stdout.strip()

    assert wait_for(lambda: answered_by("web")) == "a"
    assert answered_by(f"web.{namespace}.svc.cluster.local") == "a"


def test_a_claim_keeps_data_between_pods_and_takes_its_volume_with_it(cluster, namespace, image):
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
    }
    apply(cluster, claim, namespace=namespace)

    def with_claim(name, script):
        spec = {
            "securityContext": {"fsGroup": 2000},
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        }
        mounts = [{"name": "data", "mountPath": "/data"}]
        manifest = pod(name, image, command=python(script), volumeMounts=mounts, spec=spec)
        return finish(cluster, namespace, manifest)

    write = "import os; open('/data/note', 'w').write('kept'); print(os.stat('/data/note').st_gid)"
    assert with_claim("writer", write) == "2000\n"
    assert with_claim("reader", "print(open('/data/note').read())") == "kept\n"

    volume = cluster.get("pvc", "data", "--namespace", namespace)["spec"]["volumeName"]
    cluster.kubectl("delete", "pod/writer", "pod/reader", "pvc/data", "--namespace", namespace)
    wait_for(lambda: not cluster.kubectl("get", "pv", volume, "--ignore-not-found").stdout, 60)


def test_a_restart_replaces_the_pods_of_a_helm_release(cluster, namespace, image, tmp_path):
    template = pod("idle", image, command=python("import signal; signal.pause()"))
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "idle"},
        "spec": {
            "selector": {"matchLabels": template["metadata"]["labels"]},
            "template": {
                "metadata": template["metadata"],
                "spec": template["spec"] | {"restartPolicy": "Always"},
            },
        },
    }
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: idle, version: 1.0.0}")
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/idle.yaml").write_text(json.dumps(deployment, indent=1))
    cluster.helm("install", "idle", tmp_path, "--namespace", namespace, "--wait", "--timeout=90s")

    def running():
        pods = cluster.get("pods", "--namespace", namespace)["items"]
        return [each["metadata"]["name"] for each in pods if each["status"]["phase"] == "Running"]

    [before] = running()
    cluster.restart()
    assert set(running()) - {before}
    wait_for(lambda: before not in running())


async def test_the_field_check_accepts_all_that_a_kubelet_reports(cluster, namespace, image):
    running = pod("running", image, command=python("import time; time.sleep(600)"))
    apply(cluster, running, namespace=namespace)
    cluster.kubectl(
        "wait", "--for=condition=Ready", "pod/running", "--timeout=90s", "-n", namespace
    )
    async with connect(cluster.kubeconfig) as client:
        counts = await accept_all_stored(LiveReader(client))
    assert min(counts["Node"], counts["Pod"]) > 50
