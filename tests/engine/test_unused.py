"""`NOT (x)->()` deletes only what nothing could be using."""

import json
import re
from pathlib import Path

import pytest
import yaml

from kubewright.kube.api.client import Client
from kubewright.kube.auth.config import load_config
from kubewright.model.errors import Forbidden, Unavailable
from kubewright.model.kinds import Kind
from kubewright.sandbox.control_plane import Sandbox
from tests.engine.helpers import live, names
from tests.engine.test_docs import RECIPES
from tests.harness.offline import ask, checked_files, obj, previewing, run
from tests.harness.server import connect
from tests.kube.helpers import crd
from tests.support import apply, eventually, wait_for

ROOT = Path(__file__).parents[2]
USERS = yaml.safe_load("""
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "@daily",
   jobTemplate: {spec: {template: {spec: {restartPolicy: Never,
     containers: [{name: a, image: a, envFrom: [{secretRef: {name: cron}}]}],
     volumes: [{name: a, persistentVolumeClaim: {claimName: cron}}]}}}}}}
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: asleep}, spec: {replicas: 0,
   serviceName: a, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {
     containers: [{name: a, image: a}], imagePullSecrets: [{name: at-zero}],
     volumes: [{name: a, csi: {driver: a.test, nodePublishSecretRef: {name: inline-csi}}},
               {name: b, azureFile: {secretName: azure, shareName: a}}]}},
   volumeClaimTemplates: [{metadata: {name: data}, spec: &claim {accessModes: [ReadWriteOnce],
     storageClassName: fast, resources: {requests: {storage: 1Gi}}}}]}}
- {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: shop}, spec: {
   tls: [{secretName: ingress}], defaultBackend: {service: {name: a, port: {number: 80}}}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, imagePullSecrets: [{name: account}]}
- {apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
   metadata: {name: token, annotations: {kubernetes.io/service-account.name: robot}}}
- {apiVersion: v1, kind: Secret, type: helm.sh/release.v1, metadata: {name: sh.helm.release.v1.a.v1}}
- {apiVersion: v1, kind: Secret, type: bootstrap.kubernetes.io/token, metadata: {name: bootstrap}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: sh.helm.release.v1.b.v1, labels: {owner: helm}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: unused}}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: a.test/a,
   parameters: {csi.storage.k8s.io/provisioner-secret-name: class,
     csi.storage.k8s.io/provisioner-secret-namespace: default,
     csi.storage.k8s.io/node-stage-secret-name: "key-${pvc.name}",
     csi.storage.k8s.io/node-stage-secret-namespace: "${pvc.namespace}",
     adminSecretName: unused, adminSecretNamespace: elsewhere}}
- {apiVersion: v1, kind: PersistentVolume, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
   storageClassName: fast, claimRef: {name: unused, namespace: default},
   csi: {driver: a.test, volumeHandle: a, nodeStageSecretRef: {name: volume, namespace: default}}},
   metadata: {name: disk, annotations: {
     volume.kubernetes.io/provisioner-deletion-secret-name: deletion,
     volume.kubernetes.io/provisioner-deletion-secret-namespace: default}}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}, rules: [
   {apiGroups: [""], resources: [secrets], resourceNames: [by-role], verbs: [get]},
   {apiGroups: [""], resources: [pods], resourceNames: [unused], verbs: [get]}]}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: cron}, spec: *claim}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-asleep-0}, spec: *claim}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unused}, spec: *claim}
""")  # noqa: E501
USED = "cron at-zero inline-csi azure ingress account class key-data volume deletion by-role"
GADGETS = Kind("gadgets.test", "v1", "Gadget", "gadgets")
DELETE = "MATCH (s:Secret) WHERE NOT (s)->() DELETE s"


@pytest.fixture(scope="module")
def cluster(servers):
    """Of its own, since every CRD and every aggregated API in it counts."""
    with Sandbox() as cluster:
        wait_for(lambda: cluster.kubectl("get", "cm", "--output=name").stdout)
        apply(cluster, *USERS, *(obj("Secret", name) for name in [*USED.split(), "unused"]))
        yield cluster


async def test_the_manuals_queries_find_only_what_is_unused(cluster):
    (readme,) = re.findall(r"'(MATCH \(s:Secret\) WHERE NOT.*)'", (ROOT / "README.md").read_text())
    recipes = [text for title, (text,) in RECIPES.items() if "that nothing refers to" in title]
    assert len(recipes) == 2
    async with connect(cluster.kubeconfig) as client:
        for text in (readme, *recipes, "MATCH (c:cm) WHERE NOT (c)->() RETURN c.name"):
            assert [row[0] for row in (await run(live(client), text)).rows] == ["unused"], text


async def test_a_delete_counts_the_custom_resources_of_a_crd_installed_just_now(cluster, tmp_path):
    for name in ("team", "gateways"):
        cluster.kubectl("create", "namespace", name)
    kept = ["existing", "listed", "qualified", "referred"]
    apply(cluster, *(obj("Secret", f"team/{name}") for name in [*kept, "namesake", "unused"]))
    definition = crd(GADGETS)
    schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    specs = {
        "team/near": {"existingSecret": "existing", "values": {"from": ["listed"]}},
        "gateways/far": {"certificateRefs": [{"name": "referred", "namespace": "team"}]},
        "gateways/short": {"certificate": "team/qualified", "secret": "namesake"},
    }
    async with Client(load_config(cluster.kubeconfig), cache_dir=tmp_path) as client:
        await client.catalog()
        apply(cluster, definition)
        wait_for(lambda: cluster.kubectl("get", "gadgets", check=False).returncode == 0)
        for place, spec in specs.items():
            apply(cluster, obj("Gadget", place, spec=spec) | {"apiVersion": GADGETS.api_version})
        await run(live(client), DELETE, "team")
        assert names(await run(live(client), "MATCH (s:Secret) RETURN s", "team"), "s") == kept


async def test_a_delete_is_refused_if_some_kind_cannot_be_read(cluster):
    hidden = Kind("hidden.test", "v1", "Hidden", "hiddens")
    apply(cluster, crd(hidden))
    wait_for(lambda: cluster.kubectl("get", "hiddens", check=False).returncode == 0)
    groups = [
        each["name"] for each in json.loads(cluster.kubectl("get", "--raw=/apis").stdout)["groups"]
    ]
    allowed = ["", *(group for group in groups if group != hidden.group)]
    role = obj(
        "ClusterRole", "most", rules=[{"apiGroups": allowed, "resources": ["*"], "verbs": ["*"]}]
    )
    apply(cluster, role | {"apiVersion": "rbac.authorization.k8s.io/v1"})
    cluster.kubectl("create", "clusterrolebinding", "most", "--clusterrole=most", "--user=most")
    wait_for(lambda: not cluster.kubectl("get", "secrets", "--as=most", check=False).returncode)
    async with connect(cluster.kubeconfig_for("most")) as client:
        with pytest.raises(Forbidden, match="hiddens"):
            await run(live(client), DELETE)

    spec = {"group": "down.test", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"name": "absent", "namespace": "default"}
    down = obj("APIService", "v1.down.test", spec=spec)
    apply(cluster, down | {"apiVersion": "apiregistration.k8s.io/v1"})
    try:
        async with connect(cluster.kubeconfig) as client:

            async def is_noticed():
                return (await client.catalog(refresh=True)).unavailable

            await eventually(is_noticed)
            with pytest.raises(Unavailable, match=r"do not answer: down\.test"):
                await run(live(client), DELETE)
    finally:
        cluster.kubectl("delete", "apiservice", "v1.down.test")
    cluster.kubectl("get", "secret", "unused")


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("WHERE NOT (s)->() RETURN s.name", ["unused"]),
        ("WITH s, (s)->() AS used WHERE NOT used RETURN s.name", ["unused"]),
        ("OPTIONAL MATCH (s)->(x) WITH s, count(x) AS n WHERE n = 0 RETURN s.name", ["unused"]),
        ('OPTIONAL MATCH (s)->(x) WHERE x.kind = "Widget" RETURN x.name', [None, "w"]),
        ("WHERE (s)->() RETURN s.name", []),
        ("MATCH (s)->(x) RETURN x.name", []),
    ],
)
async def test_a_vague_use_counts_only_where_missing_it_would_do_harm(text, found):
    objects = [obj("Secret", name) for name in ("named", "unused")]
    objects += [obj("Secret", "helm", type="helm.sh/release.v1")]
    objects += [obj("Widget", "w", spec={"login": "named"})]
    assert [
        row[0] for row in (await ask(objects, f"MATCH (s:Secret) {text}", read=checked_files)).rows
    ] == found


@pytest.mark.parametrize("ending", ["DELETE x", "WITH collect(x) AS all UNWIND all AS y DELETE y"])
async def test_a_vague_use_never_gets_the_user_deleted(ending):
    reader = checked_files([obj("Secret", "named"), obj("Widget", "w", spec={"login": "named"})])
    session, preview = previewing(lambda: reader)
    await run(session, f"MATCH (s:Secret) OPTIONAL MATCH (s)->(x) {ending}")
    assert preview.differences == []
